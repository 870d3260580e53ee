//! The curves and lanes of a history.

use wai_gate::{ActionVerdict, Outcome, Revocation, Samples, Status, Verdict, What};
use wai_program::{CheckId, Program};
use wai_schema::{EventId, RecordRef};

use super::curve::MIN_CAPACITY;
use super::lane::Lane;
use super::signals::Signals;
use super::slices::{Failures, Key, SliceTally};
use super::track::{Column, MAX_SLICES, Strand, Track};
use crate::episode::{Episode, Topic};
use crate::folder::{topic_index, topics};
use crate::report::owned_key;

/// Several pieces to each pixel of a wide screen.
const MAX_CAPACITY: usize = 4096;
/// The expiry of a value that holds until the next.
const NEVER: i64 = i64::MAX;

#[derive(Debug)]
pub struct Chart<'p> {
    /// One for each signal.
    pub tracks: Vec<Track<'p>>,
    /// For each event, its columns if it is an action or a query's own.
    pub columns: Vec<Vec<Column<'p>>>,
    /// For each check, when it revoked or tightened a standing action.
    pub interventions: Vec<Lane>,
    /// For each check, the slices in which it failed.
    pub slices: Vec<SliceTally>,
    program: &'p Program,
    signals: &'p Signals,
    /// For each signal, how long the actions that it reads stand when no more are proposed.
    lifetimes: Vec<i64>,
    /// One for each topic.
    lanes: Vec<Lane>,
}

impl<'p> Chart<'p> {
    /// All its curves together keep about `pieces`, and its lanes a quarter as many spans.
    pub(super) fn new(program: &'p Program, signals: &'p Signals, pieces: usize) -> Chart<'p> {
        let columns = |capacity| -> Vec<_> {
            let has_columns = |id: EventId| {
                program.schema[id].is_action || program.queries.iter().any(|it| it.event() == id)
            };
            let of = |id| has_columns(id).then(|| Column::all(&program.schema[id], capacity));
            program.schema.ids().map(|id| of(id).unwrap_or_default()).collect()
        };
        let strands = |&is_sliced: &bool| if is_sliced { MAX_SLICES + 1 } else { 1 };
        let curves = signals.are_sliced.iter().map(strands).sum::<usize>()
            + columns(0).iter().map(|columns| 2 * columns.len()).sum::<usize>();
        let capacity = (pieces / curves.max(1)).clamp(MIN_CAPACITY, MAX_CAPACITY);
        let spans = pieces / 4 / program.checks.len().max(1);
        let lane = Lane::new(spans.clamp(MIN_CAPACITY, MAX_CAPACITY));
        let (tracks, lifetimes) = (signals.all.iter())
            .map(|signal| {
                let (facts, mut track) =
                    (program.exprs.facts(signal.expr), Track::new(&signal.scalar, capacity));
                track.is_momentary = facts.moves_with_time && signal.scalar.kind.is_float();
                let actions = facts.reads.iter().filter(|&&it| program.schema[it].is_action);
                let lifetime = actions.filter_map(|&it| program.behaviour(it).stale).min();
                (track, lifetime.unwrap_or(NEVER))
            })
            .unzip();
        Chart {
            tracks,
            columns: columns(capacity),
            interventions: vec![lane.clone(); program.checks.len()],
            slices: vec![SliceTally::default(); program.checks.len()],
            lanes: topics(program).map(|_| lane.clone()).collect(),
            lifetimes,
            program,
            signals,
        }
    }

    /// Here [`Topic::Blocked`] is every proposal that was blocked.
    pub fn lane(&self, topic: Topic) -> &Lane {
        &self.lanes[topic_index(self.program, topic)]
    }

    pub(super) fn sample(&mut self, samples: &Samples<'_>) {
        let key = samples.parts.keys().next();
        let strand = key.map_or(Strand::Value, |key| Strand::Slice(Key(owned_key(key))));
        for (index, &signal) in samples.signals.iter().enumerate() {
            let (track, time) = (&mut self.tracks[signal as usize], samples.time);
            let expiry = samples.expiry(index).min(later(time, self.lifetimes[signal as usize]));
            track.add(&strand, time, &samples.value(index, track.scalar), Some(expiry));
        }
    }

    pub(super) fn record(&mut self, verdict: &Verdict<'_>) {
        let time = verdict.time;
        match verdict.what {
            What::Action(action) => return self.propose(verdict, &action),
            What::Revoke(revocation) => self.revoke(verdict, &revocation),
            What::Check { status: Status::NeverChecked, .. } => return,
            What::Check { check, status: Status::Pending } => {
                let opened = verdict.parts.opened().map_or(time, |(time, _)| time);
                return self.mark(Topic::Check(check, Status::Pending), opened);
            }
            What::Check { check, status } => {
                self.sample_deadline(verdict, check);
                self.count_in_slice(verdict, check, [check].into_iter(), counter(status));
                return self.mark(Topic::Check(check, status), time);
            }
            What::Row { query, record } => {
                self.add(self.program[query].event(), &Strand::Rows, (time, NEVER), Some(record));
            }
            _ => {}
        }
        if let Some(topic) = Topic::of(self.program, &verdict.what) {
            self.mark(topic, time);
        }
    }

    fn propose(&mut self, verdict: &Verdict<'_>, action: &ActionVerdict<'_>) {
        let (id, time) = (action.action, verdict.time);
        let expiry = later(time, self.program.behaviour(id).stale.unwrap_or(NEVER));
        self.add(id, &Strand::Proposed, (time, expiry), Some(action.proposed()));
        self.add(id, &Strand::Released, (time, NEVER), action.released());
        for (status, checks) in
            [(Status::Violated, action.violated()), (Status::Unknown, action.unknown())]
        {
            for check in checks.iter() {
                self.mark(Topic::Check(check, status), time);
                self.count_in_slice(verdict, check, action.failed().iter(), counter(status));
            }
        }
        match action.outcome() {
            Outcome::Passed => {}
            Outcome::Modified => self.mark(Topic::Modified(id), time),
            Outcome::Blocked => self.mark(Topic::Blocked(id), time),
        }
    }

    fn revoke(&mut self, verdict: &Verdict<'_>, revocation: &Revocation<'_>) {
        let span = (verdict.time, NEVER);
        self.add(revocation.action, &Strand::Released, span, revocation.released());
        for check in revocation.failed().iter() {
            self.sample_deadline(verdict, check);
            self.interventions[check.0 as usize].push(verdict.time);
            if revocation.outcome() == Outcome::Blocked {
                let failed = revocation.failed().iter();
                self.count_in_slice(verdict, check, failed, |it| &mut it.revoked);
            }
        }
    }

    /// `failed` are all the checks that the verdict names.
    #[inline]
    fn count_in_slice(
        &mut self,
        verdict: &Verdict<'_>,
        check: CheckId,
        failed: impl Iterator<Item = CheckId>,
        counter: fn(&mut Failures) -> &mut u64,
    ) {
        let Some(key) = Key::of(self.program, verdict, check, failed) else { return };
        for &(signal, _) in &self.signals.sampling[check.0 as usize] {
            self.tracks[signal as usize].follow(&key);
        }
        *counter(self.slices[check.0 as usize].entry(key, verdict.time)) += 1;
    }

    /// Adds the values that a check read at a deadline, where no samples are taken.
    fn sample_deadline(&mut self, verdict: &Verdict<'_>, check: CheckId) {
        let program = self.program;
        if verdict.step.is_some() || program[check].item.slicing.is_some() {
            return;
        }
        for &(signal, expr) in &self.signals.sampling[check.0 as usize] {
            if program.exprs.facts(expr).reads.iter().all(|&event| !program.schema[event].is_action)
                && let Some(value) = verdict.parts.value(&self.signals.all[signal as usize])
            {
                self.tracks[signal as usize].add(&Strand::Value, verdict.time, &value, None);
            }
        }
    }

    /// `span` is the time and the expiry.
    fn add(
        &mut self,
        event: EventId,
        strand: &Strand,
        span: (i64, i64),
        record: Option<RecordRef<'_>>,
    ) {
        self.columns[event.0 as usize].iter_mut().for_each(|it| it.add(strand, span, record));
    }

    fn mark(&mut self, topic: Topic, time: i64) {
        self.lanes[topic_index(self.program, topic)].push(time);
    }

    /// Keeps every curve exact round the start of an episode, and more of those that explain it.
    pub(super) fn pin(&mut self, episode: &Episode<'_>) {
        let (program, decision) = (self.program, episode.first.decision());
        let keys = Vec::from_iter(episode.first.keys.iter().cloned().map(Key));
        let checks = match episode.check(program) {
            Some(check) => vec![check],
            None => decision.iter().flat_map(|it| it.failed()).map(|it| it.0).collect(),
        };
        let read = checks.iter().flat_map(|check| &self.signals.sampling[check.0 as usize]);
        let read = Vec::from_iter(read.map(|&(signal, _)| signal as usize));
        for (signal, track) in self.tracks.iter_mut().enumerate() {
            track.pin(&keys, read.contains(&signal));
        }
        for (event, columns) in program.schema.ids().zip(&mut self.columns) {
            let explains = decision.is_some_and(|it| it.action == event)
                || episode.topic == Topic::Row(event)
                || checks.iter().any(|&check| program[check].gates.contains(&event));
            columns.iter_mut().for_each(|column| column.track.pin(&[], explains));
        }
    }

    /// `end` is the recording's last stamp.
    pub(super) fn close(&mut self, end: i64) {
        for (signal, track) in (0..).zip(&mut self.tracks) {
            let readers = (self.signals.sampling.iter().zip(&self.slices))
                .filter(|(sampled, _)| sampled.iter().any(|it| it.0 == signal));
            track.close(end, |key| readers.clone().map(|(_, tally)| tally.total_of(key)).sum());
        }
        self.columns.iter_mut().flatten().for_each(|column| column.track.close(end, |_| 0));
        self.lanes.iter_mut().chain(&mut self.interventions).for_each(Lane::thin);
    }
}

fn later(time: i64, lifetime: i64) -> i64 {
    if lifetime == NEVER { NEVER } else { time.saturating_add(lifetime) }
}

fn counter(status: Status) -> fn(&mut Failures) -> &mut u64 {
    if status == Status::Violated { |it| &mut it.violated } else { |it| &mut it.unknown }
}
