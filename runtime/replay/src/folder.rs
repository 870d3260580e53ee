//! Folding verdicts into episodes, in memory that does not grow with the trace.

use std::iter::Peekable;
use std::rc::Rc;

use wai_analysis::Silence;
use wai_gate::{ActionVerdict, Outcome, Status, Verdict, What};
use wai_program::{CheckId, Program, Severity, Steps};
use wai_schema::{Batch, EventId};

use crate::arrivals::{Arrivals, Stamp};
use crate::episode::{Episode, Topic};
use crate::masks::{MaskLayout, bits};
use crate::report::{Happened, Report};
use crate::tally::{STATUSES, Summary};

const EVENT_TOPICS: [fn(EventId) -> Topic; 7] = [
    Topic::Blocked,
    Topic::Modified,
    Topic::Revoked,
    Topic::Tightened,
    Topic::Emitted,
    Topic::MaybeEmitted,
    Topic::Row,
];
const LONE_TOPICS: [Topic; 4] = [Topic::Halt, Topic::Resume, Topic::VarUnknown, Topic::Capacity];

/// Every topic, in the order of [`topic_index`].
pub(crate) fn topics(program: &Program) -> impl Iterator<Item = Topic> + use<> {
    let of_check = |id| STATUSES.map(|status| Topic::Check(CheckId(id), status));
    let of_events = program.schema.ids().flat_map(|event| EVENT_TOPICS.map(|topic| topic(event)));
    (0..program.checks.len() as u32).flat_map(of_check).chain(of_events).chain(LONE_TOPICS)
}

#[inline]
pub(crate) fn topic_index(program: &Program, topic: Topic) -> usize {
    let events = program.checks.len() * STATUSES.len();
    let of_event = |event: EventId, nth| events + event.0 as usize * EVENT_TOPICS.len() + nth;
    let lone = events + program.schema.events.len() * EVENT_TOPICS.len();
    match topic {
        Topic::Check(check, status) => check.0 as usize * STATUSES.len() + status as usize,
        Topic::Blocked(event) => of_event(event, 0),
        Topic::Modified(event) => of_event(event, 1),
        Topic::Revoked(event) => of_event(event, 2),
        Topic::Tightened(event) => of_event(event, 3),
        Topic::Emitted(event) => of_event(event, 4),
        Topic::MaybeEmitted(event) => of_event(event, 5),
        Topic::Row(event) => of_event(event, 6),
        Topic::Halt => lone,
        Topic::Resume => lone + 1,
        Topic::VarUnknown => lone + 2,
        Topic::Capacity => lone + 3,
    }
}

/// The episodes of one topic.
#[derive(Clone, Copy, Debug, Default)]
struct TopicState {
    episodes: u64,
    /// The verdicts in those episodes.
    shown: u64,
    /// All its verdicts, unless the tally or [`ProposalFilter`] counts them.
    seen: u64,
    /// The index of its open episode in [`Folder::queue`].
    open: Option<usize>,
}

/// When an episode's verdict must come again for the episode to go on: at each proposal of an
/// action, or at each step of an item. `Once` is for a verdict that is an episode by itself.
#[derive(Clone, Copy, Debug)]
enum Occasions<'p> {
    Proposals(EventId),
    Steps(&'p Steps),
    Once,
}

#[derive(Debug)]
struct Entry<'p> {
    episode: Episode<'p>,
    occasions: Occasions<'p>,
    /// How many of its `occasions` had come by its latest verdict.
    position: u64,
    /// Its count when it was last handed out.
    reported_count: u64,
}

/// Which verdicts on an action's proposals can still begin or extend an episode.
#[derive(Debug, Default)]
struct ProposalFilter {
    layout: MaskLayout,
    /// For each 64 checks: the hard ones, those wanted if violated, and those wanted if unknown.
    words: Vec<[u64; 3]>,
    has_enough_modified: bool,
    proposals: u64,
    modified: u64,
}

/// Folds the verdicts of one gate into episodes.
#[derive(Debug)]
pub struct Folder<'p> {
    program: &'p Program,
    limit: u64,
    arrivals: Arrivals,
    /// Worked out for the first episode.
    silence: Option<Silence<'p>>,
    topic_states: Vec<TopicState>,
    /// One for each event.
    actions: Vec<ProposalFilter>,
    /// In the order in which they began.
    queue: Vec<Entry<'p>>,
    ready: usize,
}

impl<'p> Folder<'p> {
    /// Keeps the first `limit` episodes of each topic.
    pub fn new(program: &'p Program, limit: u64) -> Folder<'p> {
        Folder {
            program,
            limit,
            arrivals: Arrivals::new(program),
            silence: None,
            topic_states: topics(program).map(|_| TopicState::default()).collect(),
            actions: program.schema.ids().map(|_| ProposalFilter::default()).collect(),
            queue: Vec::new(),
            ready: 0,
        }
    }

    /// Call this for every batch that the gate is fed, and give the result that batch's verdicts.
    /// Those of `advance` and `finish` go with an empty batch.
    pub fn follow<'a>(
        &'a mut self,
        batch: &'a Batch,
    ) -> BatchFolder<'a, 'p, impl Iterator<Item = Stamp>> {
        let records = batch.records(&self.program.schema);
        let mut stamps =
            records.map(|(time, record)| (time, record.map(|(event, _)| event))).peekable();
        self.arrivals.start = self.arrivals.start.or(stamps.peek().map(|(time, _)| *time));
        BatchFolder { folder: self, stamps }
    }

    /// The trace's first stamp, or 0 before it.
    pub fn start(&self) -> i64 {
        self.arrivals.start.unwrap_or(0)
    }

    /// Its latest stamp.
    pub fn end(&self) -> i64 {
        self.arrivals.now
    }

    /// How many episodes have begun since the last [`Folder::take`].
    pub fn ready(&self) -> usize {
        self.ready
    }

    /// The episodes that have begun since [`Folder::ready`] gave `ready`.
    pub(crate) fn begun_since(&self, ready: usize) -> impl Iterator<Item = &Episode<'p>> {
        self.queue[self.queue.len() - (self.ready - ready)..].iter().map(|entry| &entry.episode)
    }

    /// From now on a topic begins an episode only if it has had fewer than this.
    pub(crate) fn lower_limit(&mut self, limit: u64) {
        self.limit = self.limit.min(limit);
    }

    /// Hands out the episodes that have begun since the last call, open ones too, and as sequels
    /// those that were open then and have since ended with more verdicts.
    pub fn take(&mut self, is_last: bool, mut visit: impl FnMut(&Episode<'p>)) {
        self.ready = 0;
        for mut entry in std::mem::take(&mut self.queue) {
            let topic = entry.episode.topic;
            // A tick at the latest stamp has yet to fire.
            let position = self.position(entry.occasions, self.arrivals.now.saturating_sub(1));
            let slack = u64::from(entry.episode.first.opened.is_some());
            if entry.episode.is_open {
                entry.episode.is_open =
                    !is_last && position.is_some_and(|now| now <= entry.position + slack);
                self.state(topic).open = entry.episode.is_open.then_some(self.queue.len());
            }
            let episode = &mut entry.episode;
            if !episode.is_sequel || (!episode.is_open && episode.count > entry.reported_count) {
                visit(episode);
                (episode.is_sequel, entry.reported_count) = (true, episode.count);
            }
            if episode.is_open {
                self.queue.push(entry);
            }
        }
    }

    /// How many verdicts of each topic lay past the limit. `summary` must be of the same verdicts,
    /// apart from those in its warm-up.
    pub fn left_out(&self, summary: &Summary) -> impl Iterator<Item = (Topic, u64)> {
        topics(self.program).zip(&self.topic_states).filter_map(move |(topic, state)| {
            let seen = match topic {
                Topic::Check(CheckId(id), status) => {
                    let [all, early] = [&summary.counts, &summary.warmup]
                        .map(|counts| counts.checks[id as usize].status(status));
                    all - early
                }
                Topic::Modified(action) => self.actions[action.0 as usize].modified,
                _ => state.seen,
            };
            (seen > state.shown).then(|| (topic, seen - state.shown))
        })
    }

    #[inline]
    fn index(&self, topic: Topic) -> usize {
        topic_index(self.program, topic)
    }

    #[inline]
    fn state(&mut self, topic: Topic) -> &mut TopicState {
        let index = self.index(topic);
        &mut self.topic_states[index]
    }

    #[inline]
    fn wants(&self, topic: Topic) -> bool {
        let state = &self.topic_states[self.index(topic)];
        state.episodes < self.limit || state.open.is_some()
    }

    fn position(&self, occasions: Occasions<'_>, time: i64) -> Option<u64> {
        match occasions {
            Occasions::Proposals(action) => Some(self.actions[action.0 as usize].proposals),
            Occasions::Steps(steps) => Some(self.arrivals.count(steps, time)),
            Occasions::Once => None,
        }
    }

    /// Extends the topic's open episode or begins another, and returns whether it wants more.
    /// `copy` lets the topics of one verdict share their report.
    fn add(&mut self, topic: Topic, verdict: &Verdict<'_>, copy: &mut Option<Rc<Report>>) -> bool {
        let occasions = match verdict.what {
            What::Action(action) => Occasions::Proposals(action.action),
            What::Check { check, .. } => Occasions::Steps(&self.program[check].item.steps),
            What::Emit { rule, .. } => Occasions::Steps(&self.program[rule].item.steps),
            _ => Occasions::Once,
        };
        let (position, index) = (self.position(occasions, verdict.time), self.index(topic));
        let state = &mut self.topic_states[index];
        if let Some(entry) = state.open.map(|at| &mut self.queue[at]) {
            let is_step = match occasions {
                Occasions::Steps(steps) => self.arrivals.is_step(steps, verdict),
                _ => true,
            };
            let follows = position.filter(|&now| now <= entry.position + u64::from(is_step));
            if let Some(position) = follows.filter(|_| is_like(&entry.episode, verdict)) {
                entry.position = position;
                (entry.episode.last_time, entry.episode.last_step) = (verdict.time, verdict.step);
                entry.episode.count += 1;
                state.shown += 1;
                return true;
            }
            (entry.episode.is_open, state.open) = (false, None);
        }
        if state.episodes >= self.limit {
            return false;
        }
        state.episodes += 1;
        state.shown += 1;
        state.open = Some(self.queue.len());
        let first = copy.get_or_insert_with(|| Rc::new(Report::new(self.program, verdict))).clone();
        let silence = self.silence.get_or_insert_with(|| Silence::of(self.program));
        let episode = Episode::new(self.program, &self.arrivals, silence, topic, first, verdict);
        self.queue.push(Entry {
            episode,
            occasions,
            position: position.unwrap_or(0),
            reported_count: 0,
        });
        self.ready += 1;
        true
    }

    #[cold]
    fn learn_checks(&mut self, action: &ActionVerdict<'_>) {
        let layout = MaskLayout::new(action.checks);
        let is_hard = |id: CheckId| !matches!(self.program[id].severity, Severity::Soft { .. });
        let words =
            (0..layout.words()).map(|index| [layout.word(index, is_hard), !0, !0]).collect();
        let filter = &mut self.actions[action.action.0 as usize];
        (filter.layout, filter.words) = (layout, words);
    }

    #[inline(never)]
    fn add_proposal(
        &mut self,
        verdict: &Verdict<'_>,
        action: &ActionVerdict<'_>,
        is_unexplained: bool,
    ) {
        let (id, mut copy) = (action.action.0 as usize, None);
        let failed =
            [(1, Status::Violated, action.violated()), (2, Status::Unknown, action.unknown())];
        for index in 0..self.actions[id].words.len() {
            for (which, status, checks) in failed {
                for bit in bits(checks.word(index) & self.actions[id].words[index][which]) {
                    let topic = Topic::Check(action.checks[index * 64 + bit], status);
                    if !self.add(topic, verdict, &mut copy) {
                        self.actions[id].words[index][which] &= !(1 << bit);
                    }
                }
            }
        }
        if is_unexplained {
            self.state(Topic::Blocked(action.action)).seen += 1;
            self.add(Topic::Blocked(action.action), verdict, &mut copy);
        } else if action.outcome() == Outcome::Modified {
            self.actions[id].has_enough_modified =
                !self.add(Topic::Modified(action.action), verdict, &mut copy);
        }
    }
}

fn is_like(Episode { topic, first, .. }: &Episode<'_>, verdict: &Verdict<'_>) -> bool {
    let is_same_kind = match (&first.what, &verdict.what) {
        (Happened::Action { decision, .. }, What::Action(action)) => {
            (decision.action, decision.outcome, decision.is_halted)
                == (action.action, action.outcome(), action.is_halted())
                && (decision.outcome != Outcome::Modified
                    || decision.invalid_fields.is_empty() != verdict.parts.has_invalid_field())
                // An episode names the rules that acted, so they must be the same throughout.
                && (matches!(topic, Topic::Check(..))
                    || verdict.parts.fired().eq(decision.fired.iter().copied()))
        }
        (Happened::Emit { rule: first, .. }, What::Emit { rule, .. }) => first == rule,
        (Happened::Check { .. }, What::Check { .. }) => true,
        _ => false,
    };
    let known = first.keys.iter().flatten().map(|(_, value)| value.clone());
    is_same_kind && known.eq(verdict.parts.keys().flatten().map(|(_, value)| value))
}

/// Folds the verdicts on one batch.
pub struct BatchFolder<'a, 'p, I: Iterator<Item = Stamp>> {
    pub folder: &'a mut Folder<'p>,
    stamps: Peekable<I>,
}

impl<I: Iterator<Item = Stamp>> BatchFolder<'_, '_, I> {
    #[inline(always)]
    pub fn record(&mut self, verdict: &Verdict<'_>) {
        self.skip(verdict);
        if let What::Action(action) = &verdict.what {
            return self.record_proposal(verdict, action);
        }
        let Some(topic) = Topic::of(self.folder.program, &verdict.what) else { return };
        self.folder.state(topic).seen += 1;
        if self.folder.wants(topic) {
            self.folder.arrivals.catch_up(&mut self.stamps, verdict);
            self.folder.add(topic, verdict, &mut None);
        }
    }

    /// For a verdict that is to be in no episode, such as one in the warm-up.
    #[inline(always)]
    pub fn skip(&mut self, verdict: &Verdict<'_>) {
        let Folder { program, arrivals, .. } = self.folder;
        match &verdict.what {
            What::Emit { event, .. } => arrivals.add(*event, verdict.time),
            What::Row { query, .. } => {
                program[*query].rows.iter().for_each(|row| arrivals.add(row.0, verdict.time))
            }
            What::Action(action)
                if program.schema[action.action].is_emitted && action.is_emitted() =>
            {
                arrivals.add(action.action, verdict.time)
            }
            _ => {}
        }
    }

    /// Once the limits are reached this takes no branch that depends on which checks fail.
    #[inline(always)]
    fn record_proposal(&mut self, verdict: &Verdict<'_>, action: &ActionVerdict<'_>) {
        let id = action.action.0 as usize;
        if !self.folder.actions[id].layout.fits(action.checks) {
            self.folder.learn_checks(action);
        }
        let filter = &mut self.folder.actions[id];
        let (failed, unknown) = (action.failed(), action.unknown());
        let (mut hard_failed, mut wanted) = (0, 0);
        for (index, [hard, if_violated, if_unknown]) in filter.words.iter().enumerate() {
            let (failed, unknown) = (failed.word(index), unknown.word(index));
            hard_failed |= failed & hard;
            wanted |= failed & !unknown & if_violated | unknown & if_unknown;
        }
        let is_modified = action.outcome() == Outcome::Modified;
        let is_unexplained = (action.outcome() == Outcome::Blocked) & (hard_failed == 0);
        filter.proposals += 1;
        filter.modified += u64::from(is_modified);
        // The opaque sum keeps the compiler from testing each part with a branch of its own.
        let reasons =
            u64::from(is_unexplained) + u64::from(is_modified & !filter.has_enough_modified);
        if std::hint::black_box(wanted | reasons) != 0 {
            self.folder.arrivals.catch_up(&mut self.stamps, verdict);
            self.folder.add_proposal(verdict, action, is_unexplained);
        }
    }
}

impl<I: Iterator<Item = Stamp>> Drop for BatchFolder<'_, '_, I> {
    fn drop(&mut self) {
        self.stamps.by_ref().for_each(|stamp| self.folder.arrivals.read(stamp));
    }
}
