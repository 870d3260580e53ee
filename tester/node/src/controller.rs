//! The tester's end of the line to a stage.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use wai::SourceFile;
use wai_harness::{Controller, Fault, FaultKind, Process, SearchError};

use crate::apart::{self, Domain};
use crate::letters::{Habits, Reply, Setup, Trouble};

/// The stage keeps to the timeout itself. It is given up on only after so many, and this long.
const STAGE_TIMEOUTS: u32 = 20;
const STAGE_SLACK: Duration = Duration::from_secs(60);

const WAS_MUTE: &str = "the node no longer answered a stimulus that it once had, so it was started \
    again; if it hangs, latches or publishes only changes, pass --restart";

pub struct Settings<'a> {
    /// What starts the node.
    pub command: &'a [OsString],
    pub files: &'a [SourceFile],
    pub overrides: &'a [(String, String)],
    pub topics: wai::trace::Options,
    /// The nanoseconds from one step to the next, as a rule.
    pub period: i64,
    /// Whether the headers of the stimuli have true stamps.
    pub has_stamps: bool,
    pub timeout: Duration,
    /// How long to wait for a command once the node has nothing left to do.
    pub patience: Duration,
    /// Whether each reset starts the node afresh.
    pub restarts: bool,
    /// Whether it may run in this computer's network, kept apart only by its domain.
    pub shares_network: bool,
}

pub struct RosNode {
    wai: PathBuf,
    setup: Setup,
    restarts: bool,
    domain: Domain,
    stop: Arc<AtomicBool>,
    stage: Option<Process>,
    /// Whether the node has had a stimulus since it started.
    is_used: bool,
    pub warnings: BTreeSet<String>,
}

impl RosNode {
    /// Returns once the node has joined and fits the rules. Setting `stop` ends any wait.
    pub fn start(settings: &Settings<'_>, stop: Arc<AtomicBool>) -> Result<RosNode, SearchError> {
        let &Settings { period, has_stamps, timeout, patience, restarts, shares_network, .. } =
            settings;
        if !shares_network {
            apart::require_own_network()?;
        }
        let setup = Setup {
            command: settings.command.to_vec(),
            files: settings.files.iter().map(|it| (it.path.clone(), it.text.clone())).collect(),
            overrides: settings.overrides.to_vec(),
            remaps: settings.topics.remaps.clone(),
            namespace: settings.topics.namespace.clone(),
            period,
            has_stamps,
            shares_network,
            timeout,
            habits: Habits { patience, ..Habits::default() },
        };
        let mut node = RosNode {
            wai: std::env::current_exe().map_err(cannot_start)?,
            setup,
            restarts,
            domain: Domain::reserve(None)?,
            stop,
            stage: None,
            is_used: false,
            warnings: BTreeSet::new(),
        };
        node.open()?;
        Ok(node)
    }

    fn open(&mut self) -> Result<(), SearchError> {
        let mut letter = serde_json::to_vec(&self.setup).map_err(cannot_start)?;
        letter.push(b'\n');
        loop {
            (self.stage, self.is_used) = (None, false);
            let command = apart::stage(&self.wai, &self.domain, self.setup.shares_network);
            let timeout = self.setup.timeout * STAGE_TIMEOUTS + STAGE_SLACK;
            let stage = Process::of(command, timeout, self.stop.clone()).map_err(cannot_start)?;
            self.stage = Some(stage);
            match self.exchange(&letter).map_err(|fault| cannot_start(fault.message))? {
                Ok(_) => return Ok(()),
                Err(Trouble::Occupied) => self.domain = Domain::reserve(Some(&self.domain))?,
                Err(trouble) => return Err(cannot_start(self.fault(trouble).message)),
            }
        }
    }

    fn exchange(&mut self, line: &[u8]) -> Result<Result<String, Trouble>, Fault> {
        let mut stage = self.stage.take().ok_or_else(|| crash("it is not running"))?;
        let reply: Reply = serde_json::from_slice(&stage.ask(line)?).map_err(crash)?;
        (self.stage, self.setup.habits) = (Some(stage), reply.habits);
        self.warnings.extend(reply.warnings);
        Ok(reply.outcome)
    }

    /// Ends the node, and quotes its last words.
    fn fault(&mut self, trouble: Trouble) -> Fault {
        let fault = match trouble {
            Trouble::Hang(message) => Fault::new(FaultKind::Hang, message),
            Trouble::Garbage(message) => Fault::new(FaultKind::Garbage, message),
            Trouble::Crash(message) | Trouble::Unusable(message) => crash(message),
            Trouble::Mute | Trouble::Occupied => crash("it cannot be reached"),
        };
        match self.stage.take() {
            Some(stage) => stage.explain(fault),
            None => fault,
        }
    }
}

impl Controller for RosNode {
    fn ask(&mut self, stimulus: &[u8]) -> Result<Vec<u8>, Fault> {
        let is_reset = || {
            serde_json::from_slice(stimulus).is_ok_and(|it: serde_json::Value| it["reset"] == true)
        };
        if self.stage.is_none() || self.restarts && self.is_used && is_reset() {
            self.open().map_err(crash)?;
        }
        let mut outcome = self.exchange(stimulus)?;
        if let Err(Trouble::Mute) = outcome {
            self.warnings.insert(WAS_MUTE.into());
            self.open().map_err(crash)?;
            outcome = self.exchange(stimulus)?;
        }
        self.is_used = true;
        outcome.map(String::into_bytes).map_err(|trouble| self.fault(trouble))
    }

    fn restart(&mut self) {
        self.stage = None;
    }
}

fn crash(cause: impl ToString) -> Fault {
    Fault::new(FaultKind::Crash, cause)
}

fn cannot_start(cause: impl ToString) -> SearchError {
    SearchError::new("cannot-start", format!("cannot test the node: {}", cause.to_string()))
}
