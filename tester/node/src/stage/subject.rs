//! The node's process, and waiting for it.

use std::ffi::OsString;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::lull::Threads;
use crate::letters::Trouble;

const GLANCE: Duration = Duration::from_micros(300);
/// How long it has to end by itself.
const FAREWELL: Duration = Duration::from_millis(200);

pub(super) struct Subject {
    child: Child,
    pub threads: Threads,
}

impl Subject {
    /// It stays in the stage's process group, which the tester ends as a whole.
    pub fn start(words: &[OsString]) -> Result<Subject, Trouble> {
        let (program, arguments) =
            words.split_first().ok_or_else(|| Trouble::Unusable("it has no command".into()))?;
        let child = Command::new(program).args(arguments).stdin(Stdio::null()).spawn();
        let child = child.map_err(|error| {
            Trouble::Unusable(format!("cannot start `{}`: {error}", program.display()))
        })?;
        Ok(Subject { child, threads: Threads::default() })
    }

    pub fn require_alive(&mut self) -> Result<(), Trouble> {
        match self.child.try_wait() {
            Ok(Some(status)) => Err(Trouble::Crash(format!("it ended with {status}"))),
            _ => Ok(()),
        }
    }

    /// Waits until it has nothing left to do, and says whether that came within the `limit`. One
    /// with a fast loop of its own is never quite still, so after `patience` a glimpse will do.
    pub fn rests(&mut self, patience: Duration, limit: Duration) -> Result<bool, Trouble> {
        let (began, mut before) = (Instant::now(), None);
        loop {
            let naps = self.threads.naps();
            self.require_alive()?;
            match naps {
                Some(_) if naps == before || began.elapsed() > patience && before.is_some() => {
                    return Ok(true);
                }
                None if began.elapsed() > limit => return Ok(false),
                None => sleep(GLANCE.max(began.elapsed() / 16)),
                Some(_) => {}
            }
            before = naps;
        }
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        let began = Instant::now();
        if self.require_alive().is_ok() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::INT);
        }
        while self.require_alive().is_ok() && began.elapsed() < FAREWELL {
            sleep(10 * GLANCE);
        }
    }
}
