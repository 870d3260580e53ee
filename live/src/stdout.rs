//! Standard output that waits for its reader, but not once the gate has been told to stop.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Error;
use crate::operator::Flag;
use crate::session::HEARTBEAT;

/// A pipe that is ready takes this much without blocking.
const PIPE_BYTES: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };
/// How long a reader has, after the signal, to take the last lines.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Stdout {
    file: File,
    is_regular: bool,
    shutdown: Flag,
    deadline: Option<Instant>,
}

impl Stdout {
    pub fn new() -> Result<Stdout, Error> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().map_err(Error::Output)?);
        let is_regular = file.metadata().map_err(Error::Output)?.is_file();
        Ok(Stdout { file, is_regular, shutdown: Flag::on_shutdown()?, deadline: None })
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_regular {
            return self.file.write(bytes);
        }
        loop {
            if self.shutdown.is_raised() {
                self.deadline.get_or_insert(Instant::now() + PATIENCE);
            }
            let is_over = self.deadline.is_some_and(|deadline| Instant::now() > deadline);
            if is_ready(
                &self.file,
                PollFlags::OUT,
                if is_over { Duration::ZERO } else { HEARTBEAT },
            )? {
                return self.file.write(&bytes[..bytes.len().min(PIPE_BYTES)]);
            } else if is_over {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `patience` is less than a second.
pub(crate) fn is_ready(file: &File, what: PollFlags, patience: Duration) -> io::Result<bool> {
    let timeout = Timespec { tv_sec: 0, tv_nsec: patience.subsec_nanos().into() };
    let ready = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(file, what)], Some(&timeout)));
    Ok(ready? > 0)
}
