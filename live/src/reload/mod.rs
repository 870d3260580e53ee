//! Prepares new rules away from the gate.
//!
//! An unforced reload is safe whatever the new rules say, since the old ones go on beside them; see
//! the judge's panel. So nothing waits for a proof. A solver only tells the operator afterwards if
//! the new rules were meant to allow more.

pub(crate) mod policy;
mod trial;

use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};
use std::{fs, panic, thread};

use wai::SourceFile;

pub use self::trial::{COMPARING_BYTES, Comparison, TRIAL_COMMAND, serve_trial};
use self::trial::{Compiled, PATIENCE, Request, Trial};
use crate::Settings;
use crate::judge::Succession;
use crate::operator::{Fitting, Flag};
use crate::rules::{Overrides, Rules};

/// The most earlier versions of the rules that may go on beside the newest.
const MAX_OLD_RULES: usize = 64;
/// A file counts as saved once it has stayed the same for this long.
const WATCH_PERIOD: Duration = Duration::from_millis(100);
const INSIST: &str = "SIGUSR2 loads them all the same";

/// Is told whether new constants are in force.
pub(crate) type Answer = Sender<Result<(), String>>;

pub(crate) enum News {
    Ready(Box<Rules>, Succession, Option<Answer>),
    /// What to tell the operator.
    Refused(String),
}

pub(crate) struct Reloader {
    pub asked: Flag,
    pub forced: Flag,
    pub constants: Receiver<(Overrides, Answer)>,
    pub current: Rules,
    /// How many earlier rules go on beside those.
    pub old_rules: usize,
    pub settings: Settings,
    pub fits: Fitting,
}

impl Reloader {
    pub fn serve(mut self, sender: &Sender<News>) {
        let (mut watch, mut comparing) = (Watch::new(&self.current.files), None::<Trial>);
        loop {
            let is_forced = self.forced.take();
            let rereads =
                self.asked.take() | is_forced | (self.settings.watches && watch.is_saved());
            let (changes, answer) =
                (!rereads).then(|| self.constants.try_recv().ok()).flatten().unzip();
            let news = if rereads || changes.is_some() {
                drop(comparing.take());
                let overrides = merged(&self.current.overrides, changes.unwrap_or_default());
                let is_forced = is_forced || self.settings.forces_reloads;
                let request =
                    Request { current: &self.current, rereads, overrides: &overrides, is_forced };
                match self.prepare(&request) {
                    Ok((rules, succession, trial)) => {
                        self.old_rules = match succession {
                            Succession::Joins => self.old_rules + 1,
                            Succession::Extends => self.old_rules,
                            Succession::Replaces => 0,
                        };
                        if rereads {
                            watch = Watch::new(&rules.files);
                        }
                        (self.current, comparing) = (rules.clone(), Some(trial));
                        News::Ready(rules.into(), succession, answer)
                    }
                    Err(cause) => {
                        // Whoever asked may have given up.
                        answer.inspect(|answer| _ = answer.send(Err(cause.clone())));
                        News::Refused(format!(
                            "the new rules are refused, and the old go on: {cause}"
                        ))
                    }
                }
            } else if let Some(trial) = &mut comparing {
                let Some(looseness) = trial.looseness() else { continue };
                comparing = None;
                let Some(how) = looseness else { continue };
                News::Refused(format!(
                    "the old rules still refuse what they did, though the new ones {how}; {INSIST}"
                ))
            } else {
                thread::sleep(4 * PATIENCE);
                continue;
            };
            if sender.send(news).is_err() {
                return;
            }
        }
    }

    fn prepare(&self, request: &Request<'_>) -> Result<(Rules, Succession, Trial), String> {
        let mut trial = Trial::start(request)
            .map_err(|error| format!("cannot start a process to compile them: {error}"))?;
        let began = Instant::now();
        let Compiled { files, demands_all } = loop {
            match trial.compiled() {
                Some(compiled) => break compiled?,
                // Rules that are slow to compile must not keep a later edit waiting.
                None if began.elapsed() > WATCH_PERIOD
                    && (self.asked.is_raised() || self.forced.is_raised()) =>
                {
                    return Err("another reload was asked for while they were compiling".into());
                }
                None => {}
            }
        };
        // The same text has just compiled within the limits, so it is safe to compile here.
        let topics = &self.settings.topics;
        let compile = || {
            let loaded =
                wai::compile_files(&files, request.overrides).map_err(|it| it.to_string())?;
            Rules::new(loaded, request.overrides, topics).map_err(|error| error.to_string())
        };
        let next = panic::catch_unwind(compile).map_err(|_| "compiling them crashed")??;
        (self.fits)(&next, &self.settings)?;
        let succession = match request.is_forced {
            true => Ok(Succession::Replaces),
            false => policy::succession((&self.current, &next), demands_all, topics),
        };
        match succession {
            Ok(Succession::Joins) if self.old_rules >= MAX_OLD_RULES => {
                Err(format!("{MAX_OLD_RULES} earlier versions are in force already; {INSIST}"))
            }
            Ok(succession) => Ok((next, succession, trial)),
            Err(cause) => Err(format!("{cause}; {INSIST}")),
        }
    }
}

fn merged(overrides: &Overrides, changes: Overrides) -> Overrides {
    let kept = overrides.iter().filter(|(name, _)| changes.iter().all(|it| it.0 != *name));
    kept.chain(&changes).cloned().collect()
}

struct Watch {
    files: Vec<SourceFile>,
    read_at: Instant,
    is_being_written: bool,
}

impl Watch {
    fn new(files: &[SourceFile]) -> Watch {
        let on_disk = files.iter().filter(|file| fs::exists(&file.path).unwrap_or(false));
        Watch {
            files: on_disk.cloned().collect(),
            read_at: Instant::now(),
            is_being_written: false,
        }
    }

    fn is_saved(&mut self) -> bool {
        if self.read_at.elapsed() < WATCH_PERIOD {
            return false;
        }
        self.read_at = Instant::now();
        let changed = self.files.iter_mut().filter_map(|file| {
            file.text = wai::read_source(&file.path).ok().filter(|text| *text != file.text)?;
            Some(())
        });
        let has_changed = changed.count() > 0;
        std::mem::replace(&mut self.is_being_written, has_changed) && !has_changed
    }
}
