//! The line to a simulator, which holds it to answering the same calls alike.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use wai_harness::{Controller, Fault, FaultKind};

use crate::Error;

/// How many answers are remembered, by the hash of all the calls since the reset.
const MEMORY: usize = 1 << 18;

pub struct Line<'a> {
    simulator: &'a mut dyn Controller,
    /// Answers that are given in the simulator's place, until there are none left.
    script: VecDeque<Vec<u8>>,
    /// The answers since the reset.
    pub transcript: Vec<u8>,
    steps: usize,
    history: DefaultHasher,
    memory: Vec<(u64, u64)>,
}

impl<'a> Line<'a> {
    pub fn new(simulator: &'a mut dyn Controller) -> Line<'a> {
        let (script, transcript, history) = Default::default();
        Line { simulator, script, transcript, steps: 0, history, memory: vec![(0, 0); MEMORY] }
    }

    /// The next calls get the answers of this transcript, and do not reach the simulator.
    pub fn replay(&mut self, transcript: &[u8]) {
        self.script = transcript.split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect();
    }

    pub fn reset(&mut self) -> Result<Vec<u8>, Error> {
        (self.steps, self.history) = (0, DefaultHasher::new());
        self.transcript.clear();
        self.ask(b"{\"reset\":true}\n")
    }

    pub fn step(&mut self, call: &[u8]) -> Result<Vec<u8>, Error> {
        self.steps += 1;
        self.ask(call)
    }

    fn ask(&mut self, call: &[u8]) -> Result<Vec<u8>, Error> {
        let answer = match self.script.pop_front() {
            Some(answer) => answer,
            None => self.simulator.ask(call).map_err(|fault| self.blame(fault))?,
        };
        self.transcript.extend(&answer);
        call.hash(&mut self.history);
        let mut both = self.history.clone();
        answer.hash(&mut both);
        let (key, hash) = (self.history.finish(), both.finish());
        let known = std::mem::replace(&mut self.memory[key as usize % MEMORY], (key, hash));
        if known.0 == key && known.1 != hash {
            let (place, answer) = (self.place(), quoted(&answer));
            let message = format!(
                "the simulator is not deterministic: {place} it answered {answer}, and before, to the same calls, something else"
            );
            let help = "take all randomness from the draws, clear all state at a reset, read no clock, and write one line for each call";
            return Err(Error::new("not-deterministic", message).help(help));
        }
        Ok(answer)
    }

    pub fn is_at_reset(&self) -> bool {
        self.steps == 0
    }

    fn place(&self) -> String {
        if self.is_at_reset() { "at a reset".into() } else { format!("at step {}", self.steps) }
    }

    fn blame(&self, Fault { kind, message }: Fault) -> Error {
        let (code, deed) = match kind {
            FaultKind::Hang => ("simulator-hang", "hangs"),
            FaultKind::Crash => ("simulator-crash", "crashed"),
            FaultKind::Flood => ("simulator-flood", "wrote too much"),
            FaultKind::Garbage => ("simulator-garbage", "gave an unusable answer"),
        };
        Error::new(code, format!("the simulator {deed} {}: {message}", self.place()))
    }

    pub fn garbage(&self, why: &str, answer: &[u8]) -> Error {
        self.blame(Fault::new(FaultKind::Garbage, format!("{why}, in {}", quoted(answer))))
    }
}

fn quoted(answer: &[u8]) -> String {
    let text = String::from_utf8_lossy(answer);
    let (start, dots) = wai::trace::shorten(text.trim(), 160, "...");
    format!("`{start}{dots}`")
}
