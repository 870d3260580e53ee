//! A failure as it is reported. Its trace has been replayed through a fresh gate, as by `wai run`.

use std::collections::{BTreeMap, BTreeSet};

use wai::program::{Severity, Watch};
use wai::trace::JsonDecoder;
use wai::{
    Batch, CheckId, EventId, Fields, Monitor, Program, Seconds, Status, Value, Verdict, What,
};
use wai_model::Menu;

use crate::Error;
use crate::diary::{Diarist, Diary, Disturbance};
use crate::goal::{Goal, breaks};
use crate::search::Run;

/// An available action, and the hard checks that it violates.
pub struct Refusal {
    pub action: EventId,
    pub fields: Fields,
    pub violated: Vec<CheckId>,
}

impl Refusal {
    /// The action and the names of the checks, as people read them.
    pub fn words(&self, program: &Program) -> [String; 2] {
        let action = &program.schema[self.action];
        let checks: Vec<_> =
            self.violated.iter().map(|&check| &*program[check].item.name).collect();
        [format!("{}: {}", action.name, wai::show::record(action, &self.fields)), checks.join(", ")]
    }
}

type Values = Vec<(Watch, Value)>;

pub enum Finding {
    Violation(CheckId),
    Unknown(CheckId),
    Dilemma(Vec<Refusal>),
}

impl Finding {
    pub fn name(&self) -> &'static str {
        match self {
            Finding::Violation(_) => "violation",
            Finding::Unknown(_) => "unknown",
            Finding::Dilemma(_) => "dilemma",
        }
    }

    pub fn checks(&self) -> BTreeSet<CheckId> {
        match self {
            Finding::Violation(check) | Finding::Unknown(check) => [*check].into(),
            Finding::Dilemma(all) => {
                all.iter().flat_map(|it| it.violated.iter().copied()).collect()
            }
        }
    }
}

pub struct Path {
    /// The name of its goal.
    pub subject: String,
    pub finding: Finding,
    pub log_likelihood: f64,
    /// What the checks read at the end.
    pub values: Values,
    pub(crate) diary: Diary,
}

impl Path {
    /// `monitor` has [`wai::Detail::Values`]. There is no path if the replay does not show the failure.
    pub(crate) fn tell(
        simulator: &mut impl Diarist,
        monitor: &Monitor,
        (number, goal): (usize, &Goal),
        mut run: Run,
    ) -> Result<Option<Path>, Error> {
        simulator.recall(&run);
        simulator.open_diary();
        simulator.reset(number)?;
        let width = simulator.noises().len();
        for step in 0..run.steps {
            simulator.step(&mut run.noise[step * width..][..width])?;
        }
        let mut diary = simulator.close_diary();
        let offered = diary.menu.take().map(Goal::Dilemma).filter(|_| goal.menu().is_some());
        let goal = offered.as_ref().unwrap_or(goal);
        let shown = match goal {
            Goal::Check(check) => violation(monitor, &diary.trace, *check)?,
            Goal::Dilemma(menu) => dilemma(monitor, &mut diary, menu)?,
        };
        let (subject, log_likelihood) = (goal.name(monitor.program()), 0.0 - run.cost);
        Ok(shown.map(|(finding, values)| Path { subject, finding, log_likelihood, values, diary }))
    }

    /// JSON Lines, which `wai run` replays.
    pub fn trace(&self) -> &[u8] {
        &self.diary.trace
    }

    /// The same as records.
    pub fn batch(&self, program: &Program) -> Result<Batch, Error> {
        decode(program, self.trace())
    }

    pub fn time(&self) -> Seconds {
        Seconds(self.diary.time)
    }

    /// Such as "`clear` is violated at 3.1 s".
    pub fn title(&self) -> String {
        let (subject, time) = (&self.subject, self.time());
        match self.finding {
            Finding::Violation(_) => format!("`{subject}` is violated at {time} s"),
            Finding::Unknown(_) => format!("`{subject}` is unknown at {time} s"),
            Finding::Dilemma(_) => format!("a dilemma of `{subject}` at {time} s"),
        }
    }

    /// The draws that the path owes enough to for it to be worth telling, the most disturbed first.
    pub fn disturbances(&self) -> Vec<&Disturbance> {
        let mut all: Vec<_> = self.diary.disturbances.iter().filter(|it| it.is_telling()).collect();
        all.sort_by(|a, b| b.excess.total_cmp(&a.excess).then(b.cost.total_cmp(&a.cost)));
        all
    }
}

fn violation(
    monitor: &Monitor,
    trace: &[u8],
    check: CheckId,
) -> Result<Option<(Finding, Values)>, Error> {
    let mut found = None;
    replay(monitor, trace, |verdict| {
        if found.is_none() && breaks(verdict, check) {
            let is_certain = match verdict.what {
                What::Action(action) => action.violated().iter().any(|it| it == check),
                what => matches!(what, What::Check { status: Status::Violated, .. }),
            };
            let finding =
                if is_certain { Finding::Violation(check) } else { Finding::Unknown(check) };
            found = Some((finding, values(monitor.program(), verdict, &[check])));
        }
    })?;
    Ok(found)
}

/// Proposes each action alone after the trace, and then ends the trace with them.
fn dilemma(
    monitor: &Monitor,
    diary: &mut Diary,
    menu: &Menu,
) -> Result<Option<(Finding, Values)>, Error> {
    let (before, mut refusals) = (diary.trace.clone(), Vec::new());
    for proposal in &menu.proposals {
        let record = proposal.record.to_string();
        let line = format!("{{\"time\":{},{}\n", Seconds(diary.time), &record[1..]).into_bytes();
        let Some(refused) = refusal(monitor, &[&before[..], &line].concat())? else {
            return Ok(None);
        };
        refusals.push(refused);
        // The fallback that one of them releases could open the way for the next.
        let longer = [&diary.trace[..], &line].concat();
        if refusal(monitor, &longer)?.is_some() {
            diary.trace = longer;
        }
    }
    // What differs from one action to the next says nothing of the state.
    let (refusals, read): (Vec<_>, Vec<Values>) = refusals.into_iter().unzip();
    let mut by_label: BTreeMap<_, Vec<_>> = BTreeMap::new();
    read.iter().flatten().for_each(|it| by_label.entry(&it.0.label).or_default().push(it));
    let alike = by_label.into_values().filter(|all| all.iter().all(|it| it.1 == all[0].1));
    Ok(Some((Finding::Dilemma(refusals), alike.map(|all| all[0].clone()).collect())))
}

/// The trace's last proposal, if it violates a hard check.
fn refusal(monitor: &Monitor, trace: &[u8]) -> Result<Option<(Refusal, Values)>, Error> {
    let (program, mut last) = (monitor.program(), None);
    replay(monitor, trace, |verdict| {
        if let What::Action(action) = verdict.what
            && !action.is_emitted()
        {
            let hard = action
                .violated()
                .iter()
                .filter(|&id| !matches!(program[id].severity, Severity::Soft { .. }));
            let fields = action.proposed().to_values(&program.schema[action.action]);
            let refusal = Refusal { action: action.action, fields, violated: hard.collect() };
            last = Some((refusal, values(program, verdict, action.checks)));
        }
    })?;
    Ok(last.filter(|(refusal, _)| !refusal.violated.is_empty()))
}

fn values(program: &Program, verdict: &Verdict<'_>, checks: &[CheckId]) -> Values {
    let watches = checks.iter().flat_map(|&check| &program[check].item.watches);
    let read = watches.filter_map(|watch| Some((watch.clone(), verdict.parts.value(watch)?)));
    read.filter(|(watch, value)| watch.is_shown(value)).collect()
}

fn replay(
    monitor: &Monitor,
    trace: &[u8],
    mut sink: impl FnMut(&Verdict<'_>),
) -> Result<(), Error> {
    let batch = decode(monitor.program(), trace)?;
    let mut gate = monitor.start().map_err(Error::cannot_judge)?;
    gate.feed(&batch, &mut sink).and_then(|()| gate.finish(sink)).map_err(Error::cannot_judge)
}

fn decode(program: &Program, trace: &[u8]) -> Result<Batch, Error> {
    let (mut decoder, mut batch) = (JsonDecoder::new(&program.schema), Batch::new());
    for line in trace.split_inclusive(|&byte| byte == b'\n') {
        decoder
            .decode(line, None, &mut batch)
            .map_err(|it| Error::cannot_judge(wai::trace::Problem::in_one_line(it)))?;
    }
    Ok(batch)
}
