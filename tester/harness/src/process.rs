//! A black box, be it a controller or a simulator: one line in, one line out.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

const MAX_ANSWER_BYTES: usize = 1 << 20;
/// How much of its standard error a fault quotes.
const KEPT_ERROR_BYTES: usize = 400;
/// A first answer includes the start-up, so it may take this many timeouts.
const START_UP: u32 = 3;
/// How often a wait looks whether it was interrupted.
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// How long it has to end by itself once its input is closed.
const FAREWELL: Duration = Duration::from_millis(300);
const NOT_ASKED_FOR: &str = "it wrote a line that was not asked for";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Hang,
    Crash,
    Flood,
    Garbage,
}

impl FaultKind {
    pub fn name(self) -> &'static str {
        ["hang", "crash", "flood", "garbage"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl ToString) -> Fault {
        Fault { kind, message: message.to_string() }
    }
}

pub trait Controller: Send {
    /// Sends a line, which ends in a newline, and gives the answer.
    fn ask(&mut self, stimulus: &[u8]) -> Result<Vec<u8>, Fault>;

    /// Waits for a line that was not asked for: about as long as two answers take, and `longer`.
    fn listen(&mut self, _longer: Duration) -> Result<(), Fault> {
        Ok(())
    }

    /// Called after a fault, so that the next stimulus meets a sound controller.
    fn restart(&mut self) {}

    /// How many stimuli it would like to have at once. More than one needs it to have no memory.
    fn batch(&self) -> usize {
        1
    }

    /// Says which lines are asked next, in order. Some of them may be left out.
    fn foresee(&mut self, _stimuli: Vec<Vec<u8>>) {}

    /// Says whether a tester is at work on it, so that copies can wait for each other's stimuli.
    fn set_busy(&mut self, _is_busy: bool) {}
}

/// A controller that is a program. It runs in its own process group, which ends with it.
pub struct Process {
    command: Command,
    timeout: Duration,
    stop: Arc<AtomicBool>,
    running: Option<Running>,
}

impl Process {
    /// Setting `stop` ends any wait for an answer.
    pub fn start(
        program: &OsString,
        arguments: &[OsString],
        timeout: Duration,
        stop: Arc<AtomicBool>,
    ) -> io::Result<Process> {
        let mut command = Command::new(program);
        command.args(arguments);
        Process::of(command, timeout, stop)
    }

    pub fn of(
        mut command: Command,
        timeout: Duration,
        stop: Arc<AtomicBool>,
    ) -> io::Result<Process> {
        command.process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let running = Some(Running::start(&mut command)?);
        Ok(Process { command, timeout, stop, running })
    }

    /// Ends it, and adds its last words to a fault that only the caller could tell.
    pub fn explain(mut self, fault: Fault) -> Fault {
        match self.running.take() {
            Some(running) => running.explain(fault),
            None => fault,
        }
    }
}

impl Controller for Process {
    fn ask(&mut self, stimulus: &[u8]) -> Result<Vec<u8>, Fault> {
        let mut running = match self.running.take() {
            Some(running) => running,
            None => Running::start(&mut self.command).map_err(crash)?,
        };
        let timeout = self.timeout.saturating_mul(if running.has_answered { 1 } else { START_UP });
        match running.exchange(stimulus, timeout, &self.stop) {
            Ok(answer) => {
                self.running = Some(running);
                Ok(answer)
            }
            Err(fault) => Err(running.explain(fault)),
        }
    }

    fn listen(&mut self, longer: Duration) -> Result<(), Fault> {
        let Some(running) = self.running.as_ref().filter(|it| it.has_answered) else {
            return Ok(());
        };
        let wait =
            Timespec::try_from((2 * running.pace + longer).min(self.timeout)).unwrap_or(GLANCE);
        // An end is left for the next stimulus to find.
        let is_ready =
            poll(&mut [PollFd::new(&running.output, PollFlags::IN)], Some(&wait)).is_ok();
        if is_ready && rustix::io::ioctl_fionread(&running.output).is_ok_and(|bytes| bytes > 0) {
            return Err(Fault::new(FaultKind::Flood, NOT_ASKED_FOR));
        }
        Ok(())
    }

    fn restart(&mut self) {
        self.running = None;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(running) = &mut self.running else { return };
        running.input = None;
        let began = Instant::now();
        while running.errors.is_some() && began.elapsed() < FAREWELL {
            std::thread::sleep(Duration::from_millis(2));
            running.hear_errors();
        }
    }
}

struct Running {
    child: Child,
    input: Option<ChildStdin>,
    output: ChildStdout,
    errors: Option<ChildStderr>,
    last_words: Vec<u8>,
    has_answered: bool,
    /// How long its slower answers have lately taken, the first left out.
    pace: Duration,
}

fn crash(error: impl ToString) -> Fault {
    Fault::new(FaultKind::Crash, error)
}

/// `None` if the pipe is not ready.
fn if_ready(result: io::Result<usize>) -> Result<Option<usize>, Fault> {
    match result {
        Ok(count @ 1..) => Ok(Some(count)),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(None)
        }
        _ => Err(crash("it ended without an answer")),
    }
}

impl Running {
    fn start(command: &mut Command) -> io::Result<Running> {
        let mut child = command.spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            return Err(ErrorKind::BrokenPipe.into());
        };
        rustix::io::ioctl_fionbio(&input, true)?;
        rustix::io::ioctl_fionbio(&output, true)?;
        rustix::io::ioctl_fionbio(&errors, true)?;
        let (input, errors) = (Some(input), Some(errors));
        Ok(Running {
            child,
            input,
            output,
            errors,
            last_words: Vec::new(),
            has_answered: false,
            pace: Duration::ZERO,
        })
    }

    fn exchange(
        &mut self,
        mut unsent: &[u8],
        timeout: Duration,
        stop: &AtomicBool,
    ) -> Result<Vec<u8>, Fault> {
        let (began, mut answer, mut chunk) = (Instant::now(), Vec::new(), [0; 4096]);
        let flood = |message| Err(Fault::new(FaultKind::Flood, message));
        if self.has_answered && if_ready(self.output.read(&mut chunk))?.is_some() {
            return flood(NOT_ASKED_FOR);
        }
        loop {
            if let Some(input) = self.input.as_mut().filter(|_| !unsent.is_empty()) {
                unsent = &unsent[if_ready(input.write(unsent))?.unwrap_or(0)..];
            }
            self.wait(!unsent.is_empty());
            let count = if_ready(self.output.read(&mut chunk))?.unwrap_or(0);
            answer.extend(&chunk[..count]);
            match chunk[..count].iter().position(|&byte| byte == b'\n') {
                Some(end) if end + 1 < count => {
                    return flood("it answered with more than one line");
                }
                Some(_) => {
                    if self.has_answered {
                        let taken = began.elapsed();
                        self.pace = (3 * self.pace + taken.max(self.pace * 3 / 4)) / 4;
                    }
                    self.has_answered = true;
                    return Ok(answer);
                }
                None if answer.len() > MAX_ANSWER_BYTES => {
                    return flood("its answer is longer than 1 MiB");
                }
                None if began.elapsed() > timeout || stop.load(Ordering::Relaxed) => {
                    let message = format!("no answer in {timeout:?}; does it flush its output?");
                    return Err(Fault::new(FaultKind::Hang, message));
                }
                None => {}
            }
        }
    }

    fn wait(&mut self, wants_to_write: bool) {
        let mut pipes = vec![PollFd::new(&self.output, PollFlags::IN)];
        pipes.extend(self.errors.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        pipes.extend(
            self.input
                .iter()
                .filter(|_| wants_to_write)
                .map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
        );
        if poll(&mut pipes, Some(&GLANCE)).is_ok()
            && pipes.get(1).is_some_and(|pipe| !pipe.revents().is_empty())
        {
            self.hear_errors();
        }
    }

    fn hear_errors(&mut self) {
        let mut chunk = [0; 1 << 16];
        match self.errors.as_mut().map(|pipe| if_ready(pipe.read(&mut chunk))) {
            Some(Ok(count)) => self.last_words.extend(&chunk[..count.unwrap_or(0)]),
            _ => self.errors = None,
        }
        self.last_words.drain(..self.last_words.len().saturating_sub(KEPT_ERROR_BYTES));
    }

    fn explain(mut self, mut fault: Fault) -> Fault {
        self.hear_errors();
        if let Some(line) = String::from_utf8_lossy(&self.last_words).trim().lines().last() {
            fault.message += &format!(" (it last said: {line})");
        }
        fault
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The child is reaped only afterwards, so the group's id cannot yet be another's. These
        // calls fail only if there is nothing left to end.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
