//! What happened over a whole recording, in memory that does not grow with it: when each check
//! failed, the values that it read, and what was proposed and released.

mod curve;
mod lane;
mod naming;
mod signals;
mod track;

use std::cell::RefCell;
use std::sync::Arc;

use wai_gate::{
    ActionVerdict, BuildError, Detail, Monitor, Outcome, Revocation, Samples, Status, Verdict, What,
};
use wai_program::{CheckId, Program};
use wai_schema::{EventId, RecordRef};

pub use self::curve::{Curve, Piece};
pub use self::lane::{Lane, Span};
pub use self::signals::{Limit, Signals, View};
pub use self::track::{Column, Strand, Track};
use crate::episode::Topic;
use crate::folder::{Folder, topic_index, topics};
use crate::replay::Stretch;
use crate::report::owned_key;

/// Several pieces to each pixel of a wide screen.
const MAX_CAPACITY: usize = 4096;

impl Signals {
    /// The monitor whose replays a [`History`] can follow. Its verdicts are those of any other.
    /// Episodes have their values from [`Detail::Values`] on.
    pub fn compile(&self, program: Arc<Program>, detail: Detail) -> Result<Monitor, BuildError> {
        Monitor::compile_sampled(program, detail, &self.sampling)
    }
}

#[derive(Debug)]
pub struct History<'p> {
    /// Has the first episodes of each topic, and the recording's first and last stamp.
    pub folder: Folder<'p>,
    pub chart: Chart<'p>,
}

/// The curves and lanes of a [`History`].
#[derive(Debug)]
pub struct Chart<'p> {
    /// One for each signal.
    pub tracks: Vec<Track<'p>>,
    /// For each event, its columns if it is an action or a query's own.
    pub columns: Vec<Vec<Column<'p>>>,
    /// For each check, when it revoked or tightened a standing action.
    pub interventions: Vec<Lane>,
    program: &'p Program,
    signals: &'p Signals,
    /// One for each topic.
    lanes: Vec<Lane>,
    /// For each action, how many there have been.
    proposals: Vec<u64>,
}

impl<'p> History<'p> {
    /// All its curves together keep about `pieces`, and its lanes a quarter as many spans.
    pub fn new(program: &'p Program, signals: &'p Signals, pieces: usize) -> History<'p> {
        let columns = |capacity| -> Vec<_> {
            let has_columns = |id: EventId| {
                program.schema[id].is_action || program.queries.iter().any(|it| it.event() == id)
            };
            let of = |id| has_columns(id).then(|| Column::all(&program.schema[id], capacity));
            program.schema.ids().map(|id| of(id).unwrap_or_default()).collect()
        };
        let strands = |&is_sliced: &bool| if is_sliced { track::MAX_SLICES + 1 } else { 1 };
        let curves = signals.are_sliced.iter().map(strands).sum::<usize>()
            + columns(0).iter().map(|columns| 2 * columns.len()).sum::<usize>();
        let capacity = (pieces / curves.max(1)).clamp(curve::MIN_CAPACITY, MAX_CAPACITY);
        let spans = pieces / 4 / program.checks.len().max(1);
        let lane = Lane::new(spans.clamp(curve::MIN_CAPACITY, MAX_CAPACITY / 2));
        let chart = Chart {
            tracks: signals.all.iter().map(|it| Track::new(&it.scalar, capacity)).collect(),
            columns: columns(capacity),
            interventions: vec![lane.clone(); program.checks.len()],
            lanes: topics(program).map(|_| lane.clone()).collect(),
            proposals: vec![0; program.schema.events.len()],
            program,
            signals,
        };
        History { folder: Folder::new(program, lane::EXACT_SPANS as u64), chart }
    }

    /// Takes the place of [`Stretch::judge`].
    pub fn judge(&mut self, stretch: Stretch<'_, '_>, sink: &mut dyn FnMut(&Verdict<'_>, bool)) {
        let is_last = stretch.batch.is_empty();
        let (mut follower, chart) =
            (self.folder.follow(stretch.batch), RefCell::new(&mut self.chart));
        let record = |verdict: &Verdict<'_>, is_warming_up: bool| {
            if is_warming_up {
                follower.skip(verdict)
            } else {
                follower.record(verdict)
            }
            let position = |check| follower.position_of(check, verdict);
            chart.borrow_mut().record(verdict, position);
            sink(verdict, is_warming_up);
        };
        stretch.judge_sampled(record, |samples| chart.borrow_mut().sample(samples));
        if is_last {
            chart.into_inner().thin();
        }
    }
}

impl Chart<'_> {
    /// Here [`Topic::Blocked`] is every proposal that was blocked.
    pub fn lane(&self, topic: Topic) -> &Lane {
        &self.lanes[topic_index(self.program, topic)]
    }

    fn sample(&mut self, samples: &Samples<'_>) {
        let strand =
            samples.parts.keys().next().map_or(Strand::Value, |key| Strand::Slice(owned_key(key)));
        for (index, &signal) in samples.signals.iter().enumerate() {
            let track = &mut self.tracks[signal as usize];
            track.add(&strand, samples.time, &samples.value(index, track.scalar));
        }
    }

    /// `position` tells how many of a check's steps have come, and whether this is one.
    fn record(&mut self, verdict: &Verdict<'_>, position: impl FnOnce(CheckId) -> (u64, bool)) {
        let time = verdict.time;
        match verdict.what {
            What::Action(action) => return self.propose(time, &action),
            What::Revoke(revocation) => self.revoke(verdict, &revocation),
            What::Check { status: Status::NeverChecked, .. } => return,
            What::Check { check, status: Status::Pending } => {
                let opened = verdict.parts.opened().map_or(time, |(time, _)| time);
                self.mark(Topic::Check(check, Status::Pending), opened, None, 0);
                return;
            }
            What::Check { check, status } => {
                let (steps, is_step) = position(check);
                self.sample_deadline(verdict, check);
                if self.mark(Topic::Check(check, status), time, Some((None, steps)), is_step.into())
                {
                    self.pin(check);
                }
                return;
            }
            What::Row { query, record } => {
                self.add(self.program[query].event(), &Strand::Rows, time, Some(record));
            }
            _ => {}
        }
        if let Some(topic) = Topic::of(self.program, &verdict.what) {
            self.mark(topic, time, None, 0);
        }
    }

    fn propose(&mut self, time: i64, action: &ActionVerdict<'_>) {
        let id = action.action;
        self.add(id, &Strand::Proposed, time, Some(action.proposed()));
        self.add(id, &Strand::Released, time, action.released());
        self.proposals[id.0 as usize] += 1;
        let place = Some((Some(id), self.proposals[id.0 as usize]));
        for (status, checks) in
            [(Status::Violated, action.violated()), (Status::Unknown, action.unknown())]
        {
            for check in checks.iter() {
                if self.mark(Topic::Check(check, status), time, place, 1) {
                    self.pin(check);
                }
            }
        }
        let topic = match action.outcome() {
            Outcome::Passed => return,
            Outcome::Modified => Topic::Modified(id),
            Outcome::Blocked => Topic::Blocked(id),
        };
        if self.mark(topic, time, place, 1) {
            self.pin_columns(id);
        }
    }

    fn revoke(&mut self, verdict: &Verdict<'_>, revocation: &Revocation<'_>) {
        self.add(revocation.action, &Strand::Released, verdict.time, revocation.released());
        for check in revocation.failed().iter() {
            self.sample_deadline(verdict, check);
            if self.interventions[check.0 as usize].push(verdict.time, None, 0) {
                self.pin(check);
            }
        }
    }

    /// Adds the values that a check read at a deadline. Samples are taken only at steps, so
    /// without this a curve would not show that a value went stale.
    fn sample_deadline(&mut self, verdict: &Verdict<'_>, check: CheckId) {
        let program = self.program;
        if verdict.step.is_some() || program[check].item.slicing.is_some() {
            return;
        }
        for &(signal, expr) in &self.signals.sampling[check.0 as usize] {
            if program.exprs.facts(expr).reads.iter().all(|&event| !program.schema[event].is_action)
                && let Some(value) = verdict.parts.value(&self.signals.all[signal as usize])
            {
                self.tracks[signal as usize].add(&Strand::Value, verdict.time, &value);
            }
        }
    }

    fn add(&mut self, event: EventId, strand: &Strand, time: i64, record: Option<RecordRef<'_>>) {
        self.columns[event.0 as usize].iter_mut().for_each(|it| it.add(strand, time, record));
    }

    fn mark(&mut self, topic: Topic, time: i64, place: Option<lane::Place>, slack: u64) -> bool {
        self.lanes[topic_index(self.program, topic)].push(time, place, slack)
    }

    /// Keeps a close-up of all that the check reads.
    fn pin(&mut self, check: CheckId) {
        for &(signal, _) in &self.signals.sampling[check.0 as usize] {
            self.tracks[signal as usize].curves_mut().for_each(Curve::pin);
        }
        self.program[check].gates.iter().for_each(|&action| self.pin_columns(action));
    }

    fn pin_columns(&mut self, action: EventId) {
        let columns = self.columns[action.0 as usize].iter_mut();
        columns.flat_map(|column| column.track.curves_mut()).for_each(Curve::pin);
    }

    fn thin(&mut self) {
        let columns = self.columns.iter_mut().flatten().map(|column| &mut column.track);
        self.tracks.iter_mut().chain(columns).flat_map(Track::curves_mut).for_each(Curve::thin);
        self.lanes.iter_mut().chain(&mut self.interventions).for_each(Lane::thin);
    }
}
