//! A copy of this process that runs one function. There may be no program to start instead, as in
//! Python.

#![allow(unsafe_code)]

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Keeps one job from inheriting the writing end of another's pipe.
static STARTING: Mutex<()> = Mutex::new(());

/// It is killed when this is dropped.
pub(super) struct Child {
    id: libc::pid_t,
    pipe: PipeReader,
    inherited_bytes: u64,
}

impl Child {
    /// Only the calling thread goes on in the copy, so `work` must not wait for any other.
    pub fn start(work: impl FnOnce(PipeWriter)) -> io::Result<Child> {
        let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        let ((pipe, writer), inherited_bytes) = (io::pipe()?, resident_bytes("self"));
        let parent = std::process::id();
        // SAFETY: the copy never returns from here. The C library keeps `malloc` usable in it, and
        // Z3 has no thread or lock to inherit, since only such copies call it.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                work(detach(writer, parent));
                // SAFETY: it ends the copy without running the host's exit handlers.
                unsafe { libc::_exit(0) }
            }
            id => Ok(Child { id, pipe, inherited_bytes }),
        }
    }

    /// Appends what it writes within that time. Says whether more may come.
    pub fn read(&mut self, bytes: &mut Vec<u8>, patience: Duration) -> io::Result<bool> {
        let mut wanted =
            libc::pollfd { fd: self.pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`.
        if unsafe { libc::poll(&raw mut wanted, 1, patience.as_millis() as libc::c_int) } <= 0 {
            return Ok(true);
        }
        let mut buffer = [0; 1 << 14];
        let count = self.pipe.read(&mut buffer)?;
        bytes.extend(&buffer[..count]);
        Ok(count > 0)
    }

    pub fn grown_bytes(&self) -> u64 {
        resident_bytes(&self.id.to_string()).saturating_sub(self.inherited_bytes)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let status = std::ptr::null_mut();
        // SAFETY: no status is asked for. It is killed only while it is a running child of ours.
        unsafe {
            if libc::waitpid(self.id, status, libc::WNOHANG) == 0 {
                libc::kill(self.id, libc::SIGKILL);
                while libc::waitpid(self.id, status, 0) == -1
                    && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
                {
                }
            }
        }
    }
}

/// Has the copy die with its parent, and let go of the parent's files, locks and sockets.
fn detach(writer: PipeWriter, parent: u32) -> PipeWriter {
    // SAFETY: nothing that owns one of the closed descriptors is used or dropped in the copy, and
    // descriptor 0 has no other owner.
    unsafe {
        libc::dup2(std::mem::ManuallyDrop::new(writer).as_raw_fd(), 0);
        libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
        #[cfg(target_os = "linux")]
        {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0);
        }
        if std::os::unix::process::parent_id() != parent {
            libc::_exit(0);
        }
        PipeWriter::from_raw_fd(0)
    }
}

/// A limit on address space would not do, since a gate reserves far more than it uses. Only Linux
/// tells.
fn resident_bytes(process: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
    line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok()).unwrap_or(0) << 10
}
