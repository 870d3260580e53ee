//! Writing that never makes the gate wait.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

/// How often what has gathered is written. Waking the thread for each write would cost latency.
const PERIOD: Duration = Duration::from_millis(50);
/// How long the last write may take.
const PATIENCE: Duration = Duration::from_secs(2);

/// A large message is written in pieces, so that it keeps no core from a command for long.
const PIECE_BYTES: usize = 64 << 10;

/// Bytes that are too many to copy on the gate's thread.
pub(crate) type Shared = Arc<dyn AsRef<[u8]> + Send + Sync>;

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    /// Each goes before the byte with that index.
    shared: Vec<(usize, Shared)>,
    is_closed: bool,
    error: Option<String>,
}

/// Takes each write whole or refuses it, and passes it on from a thread of its own.
pub(crate) struct Spool {
    queue: Arc<Mutex<Queue>>,
    limit: usize,
    thread: Thread,
    /// Nothing is sent on it; it hangs up when the thread ends.
    ended: Receiver<()>,
}

fn lock(queue: &Mutex<Queue>) -> MutexGuard<'_, Queue> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Spool {
    /// At most `limit` bytes wait. Even opening is left to the thread, since a pipe may block there.
    pub fn new<W: Write>(
        limit: usize,
        open: impl FnOnce() -> io::Result<W> + Send + 'static,
    ) -> Spool {
        let (queue, (alive, ended)) = (Arc::<Mutex<Queue>>::default(), mpsc::channel());
        let shared = queue.clone();
        let thread = thread::spawn(move || {
            let result = open().and_then(|target| pump(&shared, target));
            lock(&shared).error = result.err().map(|error| error.to_string());
            drop(alive);
        });
        Spool { queue, limit, thread: thread.thread().clone(), ended }
    }

    /// Writes `bytes`, with each of `shared` before the byte with that index.
    pub fn write_with(
        &mut self,
        bytes: &[u8],
        shared: impl Iterator<Item = (usize, Shared)>,
    ) -> io::Result<()> {
        let mut queue = lock(&self.queue);
        if let Some(error) = &queue.error {
            return Err(io::Error::other(error.clone()));
        }
        let start = queue.bytes.len();
        if start + queue.shared.iter().map(|it| (*it.1).as_ref().len()).sum::<usize>() > self.limit
        {
            return Err(io::Error::other(format!("more than {} MiB wait", self.limit >> 20)));
        }
        queue.shared.extend(shared.map(|(index, shared)| (start + index, shared)));
        queue.bytes.extend_from_slice(bytes);
        Ok(())
    }

    pub fn close(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut lock(&self.queue).is_closed, true) {
            return Ok(());
        }
        self.thread.unpark();
        match self.ended.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => Err(io::Error::other("writing is blocked")),
            _ => self.flush(),
        }
    }
}

fn pump(queue: &Mutex<Queue>, mut target: impl Write) -> io::Result<()> {
    let mut bytes = Vec::new();
    loop {
        let (is_closed, shared) = {
            let mut queue = lock(queue);
            std::mem::swap(&mut queue.bytes, &mut bytes);
            (queue.is_closed, std::mem::take(&mut queue.shared))
        };
        let mut written = 0;
        for (index, shared) in shared {
            target.write_all(&bytes[written..index])?;
            for piece in (*shared).as_ref().chunks(PIECE_BYTES) {
                target.write_all(piece)?;
                thread::yield_now();
            }
            written = index;
        }
        if !bytes.is_empty() {
            target.write_all(&bytes[written..]).and_then(|()| target.flush())?;
            bytes.clear();
        }
        if is_closed {
            return Ok(());
        }
        thread::park_timeout(PERIOD);
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_with(bytes, std::iter::empty()).map(|()| bytes.len())
    }

    /// Only tells whether an earlier write failed.
    fn flush(&mut self) -> io::Result<()> {
        lock(&self.queue).error.clone().map_or(Ok(()), |error| Err(io::Error::other(error)))
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        // Whoever can report a failure has called `close` already.
        let _ = self.close();
    }
}
