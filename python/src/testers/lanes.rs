//! Gathers the lines of a search's testers into batches for one Python function.
//!
//! The function runs on the caller's thread, where its thread-local state and Ctrl-C are. A batch
//! goes out once every busy tester waits for an answer, so timing does not change what is in it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};

use pyo3::prelude::*;
use wai_harness::{Controller, Fault, FaultKind};

use crate::job::{SIGNAL_POLL, STACK_BYTES};

type Lines = Vec<Vec<u8>>;

enum Call {
    Busy(usize, bool),
    Ask(usize, Lines, Sender<Lines>),
}

/// One tester's way to the function.
pub struct Lane {
    number: usize,
    batch: usize,
    calls: Sender<Call>,
    /// Lines that have been answered before they were asked.
    foreseen: VecDeque<(Vec<u8>, Vec<u8>)>,
}

impl Lane {
    /// Gives nothing once the function has raised.
    fn exchange(&self, lines: Lines) -> Lines {
        let (reply, answers) = channel();
        let _ = self.calls.send(Call::Ask(self.number, lines, reply));
        answers.recv().unwrap_or_default()
    }
}

impl Controller for Lane {
    fn ask(&mut self, stimulus: &[u8]) -> Result<Vec<u8>, Fault> {
        let foreseen = std::iter::from_fn(|| self.foreseen.pop_front()).find(|it| it.0 == stimulus);
        let answer = foreseen.map(|it| it.1).or_else(|| self.exchange(vec![stimulus.into()]).pop());
        answer.ok_or_else(|| Fault::new(FaultKind::Crash, "it raised an exception"))
    }

    fn batch(&self) -> usize {
        self.batch
    }

    fn foresee(&mut self, stimuli: Lines) {
        if !stimuli.is_empty() {
            let answers = self.exchange(stimuli.clone());
            self.foreseen = stimuli.into_iter().zip(answers).collect();
        }
    }

    fn set_busy(&mut self, is_busy: bool) {
        self.foreseen.clear();
        let _ = self.calls.send(Call::Busy(self.number, is_busy));
    }
}

/// Runs `search` on a thread of its own. `function` takes a list of lines, each with the number of
/// its lane, and gives one answer for each. If it raises, the search is stopped and dropped.
pub fn serve<T: Send>(
    function: &Bound<'_, PyAny>,
    [count, batch]: [usize; 2],
    search: impl FnOnce(Vec<Lane>, &AtomicBool) -> PyResult<T> + Send,
) -> PyResult<T> {
    let (py, function, stop) = (function.py(), function.as_unbound(), &AtomicBool::new(false));
    py.detach(|| {
        let (calls, incoming) = channel();
        let lane = |number| Lane { number, batch, calls: calls.clone(), foreseen: VecDeque::new() };
        let lanes = (0..count).map(lane).collect();
        drop(calls);
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            let searcher = thread.spawn_scoped(scope, move || search(lanes, stop))?;
            answer_all(function, incoming, stop)?;
            searcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

/// Returns when every lane has been dropped.
fn answer_all(function: &Py<PyAny>, calls: Receiver<Call>, stop: &AtomicBool) -> PyResult<()> {
    let (mut busy, mut waiting) = (Vec::new(), BTreeMap::new());
    let give_up = |_: &PyErr| stop.store(true, Ordering::Relaxed);
    loop {
        match calls.recv_timeout(SIGNAL_POLL) {
            Ok(Call::Busy(lane, true)) => busy.push(lane),
            Ok(Call::Busy(lane, false)) => busy.retain(|&other| other != lane),
            Ok(Call::Ask(lane, lines, reply)) => _ = waiting.insert(lane, (lines, reply)),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {
                Python::attach(|py| py.check_signals()).inspect_err(give_up)?
            }
        }
        if waiting.is_empty() || busy.iter().any(|lane| !waiting.contains_key(lane)) {
            continue;
        }
        let asked = waiting.iter().flat_map(|(&lane, (lines, _))| {
            lines.iter().map(move |line| (lane, String::from_utf8_lossy(line)))
        });
        let answers: PyResult<Vec<String>> =
            Python::attach(|py| function.call1(py, (Vec::from_iter(asked),))?.extract(py));
        let mut answers = answers.inspect_err(give_up)?.into_iter().map(|it| (it + "\n").into());
        for (lines, reply) in std::mem::take(&mut waiting).into_values() {
            let _ = reply.send(answers.by_ref().take(lines.len()).collect());
        }
    }
}
