//! Sends stimuli to a controller within an allowance, and has the gate judge the answers.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use serde_json::Value as Json;
use wai::program::Severity;
use wai::schema::{Shape, Slot};
use wai::trace::json::parse_value;
use wai::trace::{JsonDecoder, Problem, is_misspelling, nearest};
use wai::{ActionClass, Batch, CheckId, Gate, Monitor, Program, Status, Value, Verdict, What};
use wai_harness::{Controller, Fault, FaultKind};

use crate::Error;
use crate::blame::History;
use crate::space::{DIGITS, Point, Space};

/// How many undeclared names in answers are told of.
pub(crate) const MAX_STRAYS: usize = 8;
const MAX_FORESEEN_BYTES: usize = 16 << 20;

/// The paper's three classes, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    #[default]
    Efficient,
    Inefficient,
    Unpermissible,
}

impl Class {
    pub const ALL: [Class; 3] = [Class::Efficient, Class::Inefficient, Class::Unpermissible];

    pub fn name(self) -> &'static str {
        ["efficient", "inefficient", "unpermissible"][self as usize]
    }
}

/// One stimulus, and what came of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    pub point: Point,
    pub class: Class,
    /// The checks that do not hold.
    pub failed: Vec<CheckId>,
    /// Those of them that are violated. The rest are unknown.
    pub violated: Vec<CheckId>,
    /// One for each check; infinite where it was not judged.
    pub margins: Vec<f64>,
    /// One for each output; NaN where the answer has none.
    pub action: Vec<f64>,
    pub answer: Vec<u8>,
    /// The answers to the frames of a stretch that came before the one that `answer` is to.
    pub earlier: Vec<Vec<u8>>,
    /// Whether the stimulus breaks an assumption, so that the controller is not to blame.
    pub is_excluded: bool,
    pub is_fault: bool,
    /// Whether its obstacles were left out. It then has no place on the map.
    pub is_bare: bool,
}

impl Sample {
    /// Whether the gate found fault with the answer.
    pub fn is_failure(&self) -> bool {
        self.class > Class::Efficient && !self.is_fault
    }

    fn note(&mut self, setting: &Setting<'_>, verdict: &Verdict<'_>) {
        let program = setting.monitor.program();
        match verdict.what {
            What::Action(action) if !action.is_emitted() => {
                self.class = self.class.max(match action.class() {
                    ActionClass::Efficient => Class::Efficient,
                    ActionClass::Inefficient => Class::Inefficient,
                    ActionClass::Unpermissible => Class::Unpermissible,
                });
                action.failed().iter().for_each(|check| self.fail(program, check));
                self.violated.extend(action.violated().iter());
            }
            // An obligation on the controller ran out, or a check that only reports was named.
            What::Check { check, status: Status::Violated } if setting.judges.contains(&check) => {
                self.fail(program, check);
                self.violated.push(check);
            }
            _ => {}
        }
    }

    fn fail(&mut self, program: &Program, check: CheckId) {
        self.is_excluded |= program[check].severity == Severity::Assumption;
        self.class = self.class.max(class_of(program, check));
        if let Err(at) = self.failed.binary_search(&check) {
            self.failed.insert(at, check);
        }
    }
}

/// The class of an action that fails this check.
pub(crate) fn class_of(program: &Program, check: CheckId) -> Class {
    match program[check].severity {
        Severity::Soft { .. } => Class::Inefficient,
        _ => Class::Unpermissible,
    }
}

/// What every tester shares.
pub(crate) struct Setting<'a> {
    pub monitor: Monitor,
    pub space: &'a Space,
    pub judges: Vec<CheckId>,
    /// Nanoseconds from one stimulus of a sequence to the next.
    pub period: i64,
    pub stop: &'a AtomicBool,
}

/// What a job has seen.
#[derive(Default)]
pub(crate) struct Log {
    pub calls: u64,
    pub answers: u64,
    /// How many runs, from the first, have answers that stand.
    pub runs: usize,
    /// The first stimulus after each reset, which is what the map is of.
    pub samples: Vec<Sample>,
    pub fault: Option<(Fault, Vec<Sample>)>,
    /// First stimuli, of this job or earlier ones, whose answers may have been those of others.
    pub shifted: Vec<Point>,
    /// Whether finding the cause of the fault took a wait.
    pub was_kept_waiting: bool,
    pub error: Option<Error>,
    /// Those of [`Setting::judges`] that a run within the assumptions has judged.
    pub judged: BTreeSet<CheckId>,
    /// What there is to say of each name in an answer that is no action.
    pub strays: BTreeSet<String>,
}

/// One copy of the controller.
pub(crate) struct Worker<'c> {
    pub controller: &'c mut dyn Controller,
    pub decoder: JsonDecoder,
    pub history: History,
}

pub(crate) struct Probe<'a, 'c> {
    pub setting: &'a Setting<'a>,
    pub worker: &'a mut Worker<'c>,
    pub rng: Rng,
    pub allowance: u64,
    /// While this is set, stimuli go without their obstacles.
    pub is_bare: bool,
    pub log: Log,
}

impl Probe<'_, '_> {
    pub fn one(&mut self, point: &[f64]) -> Option<Sample> {
        self.run(&[point])?.pop()
    }

    /// Lets a controller that takes batches work on the stimuli that are sent next, each alone.
    pub fn foresee(&mut self, points: &[Point]) {
        if self.worker.controller.batch() == 1 {
            return;
        }
        let Setting { space, monitor, .. } = self.setting;
        let (mut lines, mut bytes) = (Vec::new(), 0);
        for point in points.iter().take(self.allowance.saturating_sub(self.log.calls) as usize) {
            for (at, frame) in space.frames(&space.snap(point, DIGITS), 0, self.is_bare).enumerate()
            {
                let line = space.line(monitor.program(), &frame, at == 0);
                bytes += line.len();
                lines.push(line);
            }
            if bytes > MAX_FORESEEN_BYTES {
                break;
            }
        }
        self.worker.controller.foresee(lines);
    }

    /// Sends each stimulus alone, after a reset.
    pub fn each(&mut self, points: &[Point]) -> Option<Vec<Sample>> {
        self.foresee(points);
        points.iter().map(|point| self.one(point)).collect()
    }

    /// Resets the controller and the gate, and sends the stimuli in turn. `None` means that the
    /// job must end: its allowance is spent, the controller is at fault or the user has interrupted.
    pub fn run(&mut self, points: &[impl AsRef<[f64]>]) -> Option<Vec<Sample>> {
        if self.log.fault.is_some() {
            return None;
        }
        let (run, fault) = self.send(points)?;
        self.log.samples.extend(run.first().filter(|it| !it.is_excluded && !it.is_bare).cloned());
        self.log.runs += 1;
        self.worker.history.add(run.iter().map(|step| step.point.clone()).collect());
        let Some(fault) = fault else { return Some(run) };
        self.log.fault = Some((fault, run));
        None
    }

    /// Like [`Probe::run`], but keeps nothing. The last stimulus is the one that met the fault.
    pub fn send(&mut self, points: &[impl AsRef<[f64]>]) -> Option<(Vec<Sample>, Option<Fault>)> {
        if self.log.calls + points.len() as u64 > self.allowance || self.log.error.is_some() {
            return None;
        }
        let (setting, program) = (self.setting, self.setting.monitor.program());
        let mut gate = self.unless_broken(setting.monitor.start())?;
        let mut run = Vec::new();
        for (step, point) in (0..).zip(points) {
            let mut sample = Sample {
                point: setting.space.snap(point.as_ref(), DIGITS),
                margins: vec![f64::INFINITY; program.checks.len()],
                is_bare: self.is_bare,
                ..Sample::default()
            };
            let fault = self.play(&mut gate, step, &mut sample)?.err();
            sample.is_excluded |= run.last().is_some_and(|last: &Sample| last.is_excluded);
            run.push(sample);
            if fault.is_some() {
                return Some((run, fault));
            }
        }
        if run.last().is_some_and(|last| !last.is_excluded) {
            self.note_judged(gate)?;
        }
        Some((run, None))
    }

    /// Sends the frames of one stimulus, up to the first that is answered unpermissibly. The
    /// sample keeps the answer that last made it worse, or else the last with an action.
    fn play(
        &mut self,
        gate: &mut Gate,
        step: i64,
        sample: &mut Sample,
    ) -> Option<Result<(), Fault>> {
        let (setting, program) = (self.setting, self.setting.monitor.program());
        let (point, mut batch, mut answers) = (sample.point.clone(), Batch::new(), Vec::new());
        for (at, frame) in
            setting.space.frames(&point, step * setting.period, self.is_bare).enumerate()
        {
            batch.clear();
            for (id, record) in &frame.judged {
                if let Value::Record(fields) = record {
                    self.unless_broken(batch.push_values(
                        &program.schema,
                        *id,
                        frame.time,
                        fields,
                    ))?;
                }
            }
            if setting.stop.load(Ordering::Relaxed) {
                return None;
            }
            self.log.calls += u64::from(at == 0);
            let line = setting.space.line(program, &frame, step == 0 && at == 0);
            let read = (self.worker.controller.ask(&line))
                .and_then(|answer| Ok((self.read(&answer, frame.time, &mut batch)?, answer)));
            let (action, answer) = match read {
                Ok(read) => read,
                Err(_) if setting.stop.load(Ordering::Relaxed) => return None,
                Err(fault) => {
                    (sample.class, sample.is_fault) = (Class::Unpermissible, true);
                    (sample.action, sample.answer, sample.earlier) = (vec![], vec![], answers);
                    return Some(Err(fault));
                }
            };
            self.log.answers += 1;
            let before = (sample.class, sample.failed.len());
            self.unless_broken(gate.feed(&batch, |verdict| sample.note(setting, verdict)))?;
            for (check, margin) in gate.take_margins() {
                let least = &mut sample.margins[check.0 as usize];
                *least = least.min(margin);
            }
            let is_telling = match sample.class {
                Class::Efficient => at == 0 || has_action(&answer),
                class => (class, sample.failed.len()) != before,
            };
            if is_telling {
                (sample.action, sample.answer) = (action, answer.clone());
                sample.earlier.extend_from_slice(&answers[sample.earlier.len()..]);
            }
            if sample.class == Class::Unpermissible {
                break;
            }
            answers.push(answer);
        }
        Some(Ok(()))
    }

    fn note_judged(&mut self, mut gate: Gate) -> Option<()> {
        if self.log.judged.len() < self.setting.judges.len() {
            let mut unjudged = BTreeSet::new();
            self.unless_broken(gate.finish(|verdict| {
                if let What::Check { check, status: Status::NeverChecked } = verdict.what {
                    unjudged.insert(check);
                }
            }))?;
            self.log.judged.extend(self.setting.judges.iter().filter(|id| !unjudged.contains(id)));
        }
        Some(())
    }

    fn unless_broken<T>(&mut self, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|error| self.log.error = Some(Error::new("cannot-judge", error))).ok()
    }

    /// Decodes the answer as `wai run` would, so that a saved trace replays to the same verdicts.
    /// Gives its outputs.
    fn read(&mut self, line: &[u8], time: i64, batch: &mut Batch) -> Result<Vec<f64>, Fault> {
        let garbage = |why: String| {
            let text = String::from_utf8_lossy(line);
            let (start, _) = wai::trace::shorten(text.trim(), 80, "");
            Fault::new(FaultKind::Garbage, format!("{why}, in the answer `{start}`"))
        };
        let answer = parse_value(line).map_err(|error| garbage(format!("not JSON: {error}")))?;
        let numbers = self.setting.space.outputs.iter().map(|output| {
            let record = answer.get(&output.action)?;
            let last = record.as_array().and_then(|all| all.last()).unwrap_or(record);
            let value = last.pointer(&output.pointer)?;
            value.as_f64().or(value.as_bool().map(f64::from))
        });
        let action = numbers.map(|number| number.unwrap_or(f64::NAN)).collect();
        let program = self.setting.monitor.program();
        for stray in strays(program, &answer).map_err(garbage)? {
            if self.log.strays.len() < MAX_STRAYS {
                self.log.strays.insert(stray);
            }
        }
        for record in records(program, answer).map_err(garbage)? {
            let decoded = refuse_misspelling(program, &record).and_then(|()| {
                self.worker.decoder.decode(record.to_string().as_bytes(), Some(time), batch)
            });
            decoded.map_err(|problem| garbage(problem.in_one_line()))?;
        }
        Ok(action)
    }
}

pub(crate) fn has_action(answer: &[u8]) -> bool {
    answer.iter().filter(|&&byte| byte == b'{').count() > 1
}

/// Words for each name in the answer that is no action. A slip for one that it lacks is an error.
fn strays(program: &Program, answer: &Json) -> Result<Vec<String>, String> {
    let actions = || program.schema.events.iter().filter(|it| it.is_action).map(|it| &*it.name);
    let members = answer.as_object().into_iter().flatten();
    let strays = members.filter(|(key, _)| actions().all(|name| name != *key));
    let words = strays.map(|(key, value)| {
        let words = |near: Option<&str>| {
            let hint = near.map(|near| format!(" (did you mean `{near}`?)")).unwrap_or_default();
            format!("`{key:.80}` is not a declared action{hint}")
        };
        let is_meant = |name: &&str| answer[name].is_null() && is_misspelling(key, name);
        match actions().find(is_meant).filter(|_| value.is_object()) {
            Some(meant) => Err(words(Some(meant))),
            None => Ok(words(nearest(key, actions()))),
        }
    });
    words.collect()
}

/// A decoder that has once seen a field takes its absence for unknown, so a fresh one is asked.
fn refuse_misspelling(program: &Program, record: &Json) -> Result<(), Problem> {
    let schema = &program.schema;
    let action = record["event"].as_str().and_then(|name| schema.find(name));
    let Some(action) = action.filter(|&id| swaps_a_name(&schema[id].fields, record)) else {
        return Ok(());
    };
    let mut decoder = JsonDecoder::new(schema);
    decoder.decode(record.to_string().as_bytes(), Some(0), &mut Batch::new())?;
    decoder.require_read(action)
}

/// Whether it lacks a declared field and has an undeclared one beside it.
fn swaps_a_name(slots: &[Slot], value: &Json) -> bool {
    let Json::Object(members) = value else { return false };
    let is_stranger = |key: &String| key != "event" && slots.iter().all(|slot| slot.name != *key);
    slots.iter().any(|slot| match (members.get(&slot.name), &slot.shape) {
        (None, _) => members.keys().any(is_stranger),
        (Some(inner), Shape::Record(fields)) => swaps_a_name(fields, inner),
        _ => false,
    })
}

/// The actions of an answer as records of a trace, without their time.
pub(crate) fn records(program: &Program, answer: Json) -> Result<Vec<Json>, String> {
    let Json::Object(mut members) = answer else { return Err("not a JSON object".into()) };
    let mut records = Vec::new();
    for action in program.schema.events.iter().filter(|event| event.is_action) {
        let proposals = match members.remove(&action.name) {
            None | Some(Json::Null) => Vec::new(),
            Some(Json::Array(several)) => several,
            Some(one) => vec![one],
        };
        for mut record in proposals {
            if !record.is_object() {
                return Err(format!("`{}` is not an object of fields", action.name));
            }
            record["event"] = action.name.as_str().into();
            records.push(record);
        }
    }
    if records.is_empty() && !members.is_empty() {
        return Err("no declared action".into());
    }
    Ok(records)
}
