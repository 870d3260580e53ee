//! The state on disk.
//!
//! The file itself is only ever replaced whole, by a thread that waits for the disk, so a power cut
//! cannot tear it. The gate appends each change to a journal beside it without waiting for the disk,
//! which is enough to outlive the process. There are two journals, so that one can be emptied once
//! the file has caught up with it. Each line has a checksum, its run's mark and its number.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::saved::Saved;

const HEADER: &str = "wai gate state, format 1\n";
/// The least time between two writes of the whole file.
const PERIOD: Duration = Duration::from_millis(250);
/// How long the last write may take. The journals still have all if it takes longer.
const PATIENCE: Duration = Duration::from_secs(2);
/// A journal is left for the other once it is this long.
const JOURNAL_BYTES: usize = 64 << 10;

fn beside(path: &Path, suffix: &str) -> PathBuf {
    path.with_added_extension(suffix)
}

fn journals(path: &Path) -> [PathBuf; 2] {
    ["journal1", "journal2"].map(|suffix| beside(path, suffix))
}

fn seal(mut json: Json, run: u64, number: u64) -> String {
    (json["run"], json["number"]) = (json!(run), json!(number));
    let text = json.to_string();
    format!("{:08x} {text}\n", crc32fast::hash(text.as_bytes()))
}

fn unseal(line: &[u8]) -> Option<Json> {
    let (sum, text) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    (sum == format!("{:08x}", crc32fast::hash(text.as_bytes())))
        .then(|| serde_json::from_str(text).ok())?
}

/// The state in the file's `bytes` with the journals' changes, or why it cannot be trusted.
fn load(path: &Path, bytes: &[u8]) -> Result<Saved, &'static str> {
    const DAMAGED: &str = "it is damaged";
    let body = bytes.strip_prefix(HEADER.as_bytes()).ok_or("it is damaged, or not of format 1")?;
    let whole = unseal(body).ok_or(DAMAGED)?;
    let (mut saved, mut changes) = (Saved::from_json(&whole).ok_or(DAMAGED)?, Vec::new());
    for journal in journals(path) {
        let bytes = fs::read(journal).map_err(|_| "its journal cannot be read")?;
        // A last line with no end is one that the process or the power did not let finish.
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
        changes
            .extend(lines.map(unseal).collect::<Option<Vec<_>>>().ok_or("its journal is damaged")?);
    }
    let (number, first) = (|json: &Json| json["number"].as_u64(), whole["number"].as_u64());
    changes.retain(|change| change["run"] == whole["run"] && number(change) > first);
    changes.sort_by_key(number);
    for (expected, change) in (first.ok_or(DAMAGED)?.saturating_add(1)..=u64::MAX).zip(&changes) {
        let is_next = number(change) == Some(expected);
        saved.apply(change).filter(|()| is_next).ok_or("its journal has a gap")?;
    }
    Ok(saved)
}

fn replace(path: &Path, saved: &Saved, run: u64, number: u64) -> io::Result<()> {
    let draft = beside(path, "new");
    let mut file = File::create(&draft)?;
    file.write_all([HEADER, &seal(saved.to_json(), run, number)].concat().as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

struct Journal {
    file: File,
    bytes: usize,
    /// The number of its last change.
    last: u64,
}

#[derive(Default)]
struct Progress {
    /// The number of the last change that the file itself has.
    durable: AtomicU64,
    failure: OnceLock<String>,
}

pub(super) struct Store {
    path: PathBuf,
    /// The first is the one in use.
    journals: [Journal; 2],
    run: u64,
    number: u64,
    changes: Sender<Json>,
    progress: Arc<Progress>,
    thread: Thread,
    /// Nothing is sent on it; it hangs up when the thread ends.
    ended: Receiver<()>,
}

impl Store {
    /// Takes the file for this process. `decide` is given what it holds, if it exists, and says
    /// what it is to hold from now on, and whether to keep a copy of what it held.
    pub fn open(
        path: &Path,
        decide: impl FnOnce(Option<Result<Saved, &'static str>>) -> (Saved, bool),
    ) -> io::Result<Store> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if path.metadata().is_ok_and(|it| !it.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        path.parent().map(fs::create_dir_all).transpose()?;
        let [first, second] =
            journals(&path).map(|it| File::options().create(true).append(true).open(it));
        let journals = [first?, second?].map(|file| Journal { file, bytes: 0, last: 0 });
        journals[0].file.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => io::Error::other("another gate is using it"),
            fs::TryLockError::Error(error) => error,
        })?;
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read?),
        };
        let (saved, keeps_copy) = decide(bytes.as_ref().map(|bytes| load(&path, bytes)));
        bytes
            .filter(|_| keeps_copy)
            .map(|it| fs::write(beside(&path, "rejected"), it))
            .transpose()?;
        let run = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), &path) >> 11;
        replace(&path, &saved, run, 0)?;
        journals.iter().try_for_each(|journal| journal.file.set_len(0))?;

        let ((changes, pending), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        let progress = Arc::<Progress>::default();
        let writer = Writer { path: path.clone(), saved, run, progress: progress.clone() };
        let thread = thread::Builder::new().spawn(move || {
            writer.serve(&pending);
            drop(alive);
        })?;
        let thread = thread.thread().clone();
        Ok(Store { path, journals, run, number: 0, changes, progress, thread, ended })
    }

    /// Once this returns, the change outlives the process.
    pub fn add(&mut self, change: Json) {
        if self.failure().is_some() {
            return;
        }
        if let Err(error) = self.append(change.clone()) {
            self.progress.failure.get_or_init(|| error.to_string());
            self.thread.unpark();
        }
        // If the thread has ended, it has left a failure.
        let _ = self.changes.send(change);
    }

    fn append(&mut self, change: Json) -> io::Result<()> {
        let [current, other] = &mut self.journals;
        if current.bytes > JOURNAL_BYTES
            && other.last <= self.progress.durable.load(Ordering::Acquire)
        {
            other.file.set_len(0)?;
            other.bytes = 0;
            std::mem::swap(current, other);
        }
        self.number += 1;
        let line = seal(change, self.run, self.number);
        (current.bytes, current.last) = (current.bytes + line.len(), self.number);
        current.file.write_all(line.as_bytes())
    }

    pub fn failure(&self) -> Option<&str> {
        self.progress.failure.get().map(String::as_str)
    }

    /// Leaves all in the file itself, and says why if that has failed.
    pub fn close(self) -> Option<String> {
        let Store { changes, thread, ended, progress, path, .. } = self;
        drop(changes);
        thread.unpark();
        let has_ended = ended.recv_timeout(PATIENCE) != Err(RecvTimeoutError::Timeout);
        if has_ended {
            // What they hold is in the file, so one that stays does no harm.
            journals(&path).iter().for_each(|journal| _ = fs::remove_file(journal));
        }
        progress.failure.get().cloned()
    }
}

struct Writer {
    path: PathBuf,
    saved: Saved,
    run: u64,
    progress: Arc<Progress>,
}

impl Writer {
    fn serve(mut self, pending: &Receiver<Json>) {
        let mut number = 0;
        while let Ok(first) = pending.recv() {
            for change in [first].into_iter().chain(pending.try_iter()) {
                self.saved.apply(&change);
                number += 1;
            }
            if let Err(error) = replace(&self.path, &self.saved, self.run, number) {
                self.progress.failure.get_or_init(|| error.to_string());
            }
            if self.progress.failure.get().is_some() {
                // An old state could lack a stop. An empty file needs no room, and starts a gate halted.
                let _ = self.path.parent().map(fs::create_dir_all);
                let _ = File::create(&self.path).and_then(|file| file.sync_all());
                return;
            }
            self.progress.durable.store(number, Ordering::Release);
            thread::park_timeout(PERIOD);
        }
    }
}
