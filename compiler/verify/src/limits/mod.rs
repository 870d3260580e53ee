//! Holds a job to its time and its memory.
//!
//! Z3 does not always heed a time-out, and no thread can be stopped from outside. So a job runs in
//! a copy of this process, sends its results as it gets them, and is killed at a limit.

mod process;
pub(crate) mod wire;

use std::cell::RefCell;
use std::io::{self, PipeWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::process::Child;
use crate::{Error, Options};

/// Reads of memory recurse once for each write before them.
const STACK_BYTES: usize = 512 << 20;
/// How often the limits are looked at.
const POLL: Duration = Duration::from_millis(5);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(1 << 30);
/// How long a call may overstay its own time-out.
const GRACE: Duration = Duration::from_millis(500);

thread_local! {
    /// In a job, the way to its caller.
    static PIPE: RefCell<Option<PipeWriter>> = const { RefCell::new(None) };
}

/// Why a job was ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Time,
    Memory,
    Overstay,
    Crash,
}

impl Stop {
    pub fn reason(self) -> &'static str {
        match self {
            Stop::Time => "time ran out",
            Stop::Memory => "the memory limit was reached",
            Stop::Overstay => "the solver overran its share of the time",
            Stop::Crash => "the solver crashed",
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Message<T> {
    Result(T),
    /// How soon the next message is due, if it is.
    Due(Option<Duration>),
    Panic(String),
    End,
}

/// The limits of a job, or of several in a row.
pub(crate) struct Limits<'o> {
    options: &'o Options,
    end: Instant,
    /// When a job should give what it has. That is a little before the end.
    pub deadline: Instant,
    pub timeout: Duration,
}

impl<'o> Limits<'o> {
    pub fn new(options: &'o Options) -> Limits<'o> {
        let timeout = options.timeout.min(LONGEST_TIMEOUT);
        let end = Instant::now() + timeout;
        Limits { options, end, deadline: end - (timeout / 10).min(GRACE), timeout }
    }

    /// What the job has sent, and why it did not finish, if so. It must start no thread.
    pub fn run<T: Serialize + DeserializeOwned + Send>(
        &self,
        job: impl FnOnce(&dyn Fn(T)) + Send,
    ) -> Result<(Vec<T>, Option<Stop>), Error> {
        let work = |pipe| {
            PIPE.set(Some(pipe));
            let run = || job(&|result| send(&Message::Result(result)));
            send::<()>(&match catch_unwind(AssertUnwindSafe(run)) {
                Ok(()) => Message::End,
                Err(panic) => Message::Panic(match panic.downcast::<String>() {
                    Ok(text) => *text,
                    Err(panic) => panic.downcast_ref::<&str>().unwrap_or(&"").to_string(),
                }),
            });
        };
        on_large_stack(|| self.watch(Child::start(work)?))
    }

    fn watch<T: DeserializeOwned>(
        &self,
        mut child: Child,
    ) -> Result<(Vec<T>, Option<Stop>), Error> {
        let (mut results, mut bytes, mut due) = (Vec::new(), Vec::new(), None);
        let stop = 'watching: loop {
            let is_open = child.read(&mut bytes, POLL)?;
            while let Some(message) = take_message(&mut bytes) {
                match postcard::from_bytes(&message).map_err(io::Error::other)? {
                    Message::Result(result) => results.push(result),
                    Message::Due(time) => due = time.map(|time| Instant::now() + time),
                    Message::Panic(text) => resume_unwind(Box::new(text)),
                    Message::End => break 'watching None,
                }
            }
            let now = Instant::now();
            break Some(match () {
                _ if self.options.cancel.is_cancelled() => Stop::Time,
                _ if !is_open => Stop::Crash,
                _ if now > self.end => Stop::Time,
                _ if due.is_some_and(|due| now > due) => Stop::Overstay,
                _ if child.grown_bytes() > self.options.memory => Stop::Memory,
                _ => continue,
            });
        };
        if self.options.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok((results, stop)) }
    }
}

/// For a call to Z3 that was given this much time. The job is ended if it takes far more.
pub(crate) fn within<T>(time: Duration, call: impl FnOnce() -> T) -> T {
    send::<()>(&Message::Due(Some(time + time / 2 + GRACE)));
    let result = call();
    send::<()>(&Message::Due(None));
    result
}

pub(crate) fn on_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let worker =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        worker.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

/// Each message follows its length.
fn send<T: Serialize>(message: &Message<T>) {
    let body = postcard::to_extend(message, Vec::new()).expect("results are plain data");
    let bytes = [&body.len().to_le_bytes()[..], &body].concat();
    // It fails only if the caller has gone, which ends the job too.
    PIPE.with_borrow_mut(|pipe| _ = pipe.as_mut().map(|pipe| pipe.write_all(&bytes)));
}

fn take_message(bytes: &mut Vec<u8>) -> Option<Vec<u8>> {
    let (len, rest) = bytes.split_first_chunk()?;
    let message = rest.get(..usize::from_le_bytes(*len))?.to_vec();
    bytes.drain(..size_of::<usize>() + message.len());
    Some(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The job sends 1, does this, and sends 2.
    fn outcome(options: Options, work: fn()) -> (Vec<u8>, Option<Stop>) {
        let job = |send: &dyn Fn(u8)| (send(1), work(), send(2)).0;
        Limits::new(&options).run(job).unwrap()
    }

    fn hang() {
        std::thread::sleep(Duration::MAX);
    }

    #[test]
    fn a_job_that_ends_gives_all_its_results() {
        assert_eq!(outcome(Options::default(), || {}), (vec![1, 2], None));
    }

    #[test]
    fn a_job_that_heeds_nothing_is_stopped() {
        let brief = Options { timeout: Duration::from_millis(50), ..Options::default() };
        assert_eq!(outcome(brief, hang).1, Some(Stop::Time));
        let overstay = || within(Duration::ZERO, hang);
        assert_eq!(outcome(Options::default(), overstay), (vec![1], Some(Stop::Overstay)));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_job_that_grows_is_stopped() {
        let grow = || (std::hint::black_box(vec![1u8; 64 << 20]), hang()).1;
        let small = Options { memory: 16 << 20, ..Options::default() };
        assert_eq!(outcome(small, grow), (vec![1], Some(Stop::Memory)));
    }

    #[test]
    fn a_crash_is_not_the_callers() {
        let crash = || std::process::abort();
        assert_eq!(outcome(Options::default(), crash), (vec![1], Some(Stop::Crash)));
    }
}
