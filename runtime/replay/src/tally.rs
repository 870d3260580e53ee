//! Counting verdicts.

use wai_gate::{ActionClass, ActionVerdict, Group, Outcome, Status, Verdict, What};
use wai_program::{CheckId, Program, Severity};
use wai_schema::Batch;

use crate::finding::{Finding, Policy};
use crate::masks::{Backlog, MaskLayout};
use crate::warmup::{Lasting, Warmup};

/// How often one check did not hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CheckCounts {
    statuses: [u64; 4],
    /// Standing actions that it revoked, which count under no status.
    pub revoked: u64,
}

impl CheckCounts {
    pub fn status(&self, status: Status) -> u64 {
        self.statuses[status as usize]
    }
}

/// What the gate did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Counts {
    /// By class, then by outcome.
    proposals: [[u64; 3]; 3],
    /// See [`Finding::Invalid`].
    pub invalid: u64,
    pub revoked: u64,
    pub tightened: u64,
    pub halts: u64,
    pub vars_unknown: u64,
    pub uncertain_emits: u64,
    pub at_capacity: u64,
    /// One for each of the program's checks.
    pub checks: Vec<CheckCounts>,
}

impl Counts {
    /// The proposals of this class.
    pub fn class(&self, class: ActionClass) -> u64 {
        self.proposals[class as usize].iter().sum()
    }

    /// The proposals with this outcome.
    pub fn outcome(&self, outcome: Outcome) -> u64 {
        self.proposals.iter().map(|outcomes| outcomes[outcome as usize]).sum()
    }

    /// The sum over all checks.
    pub fn status(&self, status: Status) -> u64 {
        self.checks.iter().map(|check| check.status(status)).sum()
    }

    fn absorb(&mut self, other: &Counts) {
        fn add(totals: &mut [u64], parts: &[u64]) {
            totals.iter_mut().zip(parts).for_each(|(total, part)| *total += part);
        }
        add(self.proposals.as_flattened_mut(), other.proposals.as_flattened());
        self.invalid += other.invalid;
        self.revoked += other.revoked;
        self.tightened += other.tightened;
        self.halts += other.halts;
        self.vars_unknown += other.vars_unknown;
        self.uncertain_emits += other.uncertain_emits;
        self.at_capacity += other.at_capacity;
        for (total, part) in self.checks.iter_mut().zip(&other.checks) {
            add(&mut total.statuses, &part.statuses);
            total.revoked += part.revoked;
        }
    }

    #[inline]
    fn add(&mut self, check: CheckId, status: Status) {
        self.checks[check.0 as usize].statuses[status as usize] += 1;
    }

    /// How many there were of this kind, whether or not a run fails on it.
    pub fn findings(&self, program: &Program, kind: Finding) -> u64 {
        match kind {
            Finding::Blocked => self.outcome(Outcome::Blocked),
            Finding::Invalid => self.invalid,
            Finding::Revoked => self.revoked,
            Finding::Modified => self.outcome(Outcome::Modified) + self.tightened,
            Finding::Halt => self.halts,
            Finding::VarUnknown => self.vars_unknown,
            Finding::UncertainEmit => self.uncertain_emits,
            Finding::Capacity => self.at_capacity,
            _ => (program.checks.iter().zip(&self.checks))
                .flat_map(|(check, counts)| STATUSES.map(|status| (check, counts, status)))
                .filter(|(check, _, status)| finding_of(check.severity, *status) == kind)
                .map(|(_, counts, status)| counts.status(status))
                .sum(),
        }
    }
}

pub(crate) const STATUSES: [Status; 4] =
    [Status::Violated, Status::Unknown, Status::Pending, Status::NeverChecked];

/// The kind of finding that it is when a check of this severity has this status.
#[inline]
pub fn finding_of(severity: Severity, status: Status) -> Finding {
    match (severity, status) {
        (_, Status::Pending) => Finding::Pending,
        (Severity::Soft { .. }, _) => Finding::Soft,
        (_, Status::NeverChecked) => Finding::NeverChecked,
        (Severity::Assumption, _) => Finding::Assumption,
        (Severity::Hard | Severity::Claim, Status::Violated) => Finding::Violated,
        (Severity::Hard | Severity::Claim, Status::Unknown) => Finding::Unknown,
    }
}

/// Whether a proposal that may not go out as it is went out rewritten.
#[inline(always)]
fn is_rescue(class: ActionClass, outcome: Outcome) -> bool {
    (outcome == Outcome::Modified) & (class == ActionClass::Unpermissible)
}

/// The result of a run so far.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Summary {
    /// Over the whole run, whatever the policy.
    pub counts: Counts,
    /// The part of `counts` that fell in the warm-up.
    pub warmup: Counts,
    /// How many there were of each kind that the policy fails on. The run passes if this is empty.
    pub findings: Vec<(Finding, u64)>,
    /// Those that would be findings but for the warm-up.
    pub excused: Vec<(Finding, u64)>,
    /// The findings that began in the warm-up and were not seen to end in it, each with the time
    /// at which it was last reported.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub lasting: Vec<(Lasting, i64)>,
}

impl Summary {
    /// The part of `findings` that is this check's.
    pub fn findings_of(&self, program: &Program, check: CheckId) -> Vec<(Status, u64)> {
        let count = |status: Status| {
            let kind = finding_of(program[check].severity, status);
            let [all, early] =
                [&self.counts, &self.warmup].map(|it| it.checks[check.0 as usize].status(status));
            let lasts = self.lasting.iter().any(|it| it.0 == Lasting::Check(check, status));
            let count = all - early + u64::from(lasts);
            (count > 0 && self.findings.iter().any(|it| it.0 == kind)).then_some((status, count))
        };
        STATUSES.into_iter().filter_map(count).collect()
    }

    /// Adds another run of the same program. `lasting` is about one run, and stays as it is.
    pub(crate) fn absorb(&mut self, other: &Summary) {
        self.counts.absorb(&other.counts);
        self.warmup.absorb(&other.warmup);
        for (own, more) in
            [(&mut self.findings, &other.findings), (&mut self.excused, &other.excused)]
        {
            let sum = |&kind: &Finding| {
                let counts = own.iter().chain(more).filter(|it| it.0 == kind).map(|it| it.1);
                Some((kind, counts.reduce(|a, b| a + b)?))
            };
            *own = Finding::ALL.iter().filter_map(sum).collect();
        }
    }
}

#[derive(Clone, Debug, Default)]
struct ActionBacklog {
    layout: MaskLayout,
    violated: Backlog,
    unknown: Backlog,
}

impl ActionBacklog {
    #[cold]
    fn learn_checks(&mut self, checks: &[CheckId], counts: &mut Counts) {
        self.drain(counts);
        self.layout = MaskLayout::new(checks);
    }

    #[inline(never)]
    fn drain(&mut self, counts: &mut Counts) {
        self.violated.drain(&self.layout, |check| counts.add(check, Status::Violated));
        self.unknown.drain(&self.layout, |check| counts.add(check, Status::Unknown));
    }
}

/// Counts the verdicts of one gate. Below [`wai_gate::Detail::Causes`], a gating check that is unknown
/// counts as violated.
#[derive(Clone, Debug)]
pub struct Tally<'p> {
    program: &'p Program,
    policy: Policy,
    counts: Counts,
    /// One for each event.
    backlogs: Vec<ActionBacklog>,
    early: Warmup<'p>,
    /// The counts at the end of the warm-up, once it is over.
    warmup: Option<Counts>,
}

impl<'p> Tally<'p> {
    pub fn new(program: &'p Program, policy: Policy) -> Tally<'p> {
        let checks = vec![CheckCounts::default(); program.checks.len()];
        let counts = Counts { checks, ..Counts::default() };
        Tally {
            program,
            policy,
            backlogs: vec![ActionBacklog::default(); program.schema.events.len()],
            early: Warmup::new(program, policy.warmup),
            warmup: (policy.warmup <= 0).then(|| counts.clone()),
            counts,
        }
    }

    /// Call this before the gate is fed each batch. It gives the first stamp, from which the warm-up
    /// runs, and the steps at which a check may have held again. Without it, the warm-up runs from
    /// the first verdict, and a check that failed in it is taken to fail still.
    pub fn follow(&mut self, batch: &Batch) {
        if self.is_warming_up() {
            self.early.follow(batch);
        }
    }

    /// Whether the last verdict fell in the warm-up.
    #[inline]
    pub fn is_warming_up(&self) -> bool {
        self.warmup.is_none()
    }

    #[inline(always)]
    pub fn record(&mut self, verdict: &Verdict<'_>) {
        if self.is_warming_up() {
            self.warm_up(verdict);
        }
        let counts = &mut self.counts;
        match &verdict.what {
            What::Action(action) => self.record_proposal(action),
            What::Revoke(revoke) if revoke.outcome() == Outcome::Blocked => {
                counts.revoked += 1;
                revoke.failed().iter().for_each(|id| counts.checks[id.0 as usize].revoked += 1);
            }
            What::Revoke(_) => counts.tightened += 1,
            What::Check { check, status } => counts.add(*check, *status),
            What::Emit { is_certain, .. } => counts.uncertain_emits += u64::from(!is_certain),
            What::Halt(_) => counts.halts += 1,
            What::Resume(_) | What::Row { .. } => {}
            What::VarUnknown(_) => counts.vars_unknown += 1,
            What::Capacity(_) => counts.at_capacity += 1,
        }
    }

    /// Counts verdicts that came together, which must be after the warm-up.
    pub fn record_group(&mut self, group: Group, count: u64) {
        let counts = &mut self.counts;
        match group {
            Group::Proposal { class, outcome, fails_hard_check, .. } => {
                counts.proposals[class as usize][outcome as usize] += count;
                counts.invalid +=
                    if is_rescue(class, outcome) && !fails_hard_check { count } else { 0 };
            }
            Group::Check { check, status } => {
                counts.checks[check.0 as usize].statuses[status as usize] += count
            }
            Group::Revoke { outcome: Outcome::Blocked, .. } => counts.revoked += count,
            Group::Revoke { .. } => counts.tightened += count,
            Group::RevokedBy(check) => counts.checks[check.0 as usize].revoked += count,
        }
    }

    pub fn summary(&mut self) -> Summary {
        let counts = self.counts();
        let warmup = self.warmup.clone().unwrap_or_else(|| counts.clone());
        let (mut findings, mut excused) = (Vec::new(), Vec::new());
        let mut lasting = self.early.lasting();
        lasting.retain(|(what, _)| self.policy.fail_on.contains(what.finding(self.program)));
        for &kind in Finding::ALL.iter().filter(|&&kind| self.policy.fail_on.contains(kind)) {
            let [all, early] = [&counts, &warmup].map(|each| each.findings(self.program, kind));
            let unended = lasting.iter().filter(|(what, _)| what.finding(self.program) == kind);
            let early = early.saturating_sub(unended.count() as u64);
            findings.extend((all > early).then_some((kind, all - early)));
            excused.extend((early > 0).then_some((kind, early)));
        }
        Summary { counts, warmup, findings, excused, lasting }
    }

    #[inline(always)]
    fn record_proposal(&mut self, action: &ActionVerdict<'_>) {
        self.counts.proposals[action.class() as usize][action.outcome() as usize] += 1;
        if is_rescue(action.class(), action.outcome()) {
            self.record_rescue(action);
        }
        let backlog = &mut self.backlogs[action.action.0 as usize];
        if !backlog.layout.fits(action.checks) {
            backlog.learn_checks(action.checks, &mut self.counts);
        }
        let (failed, unknown) = (action.failed(), action.unknown());
        for index in 0..backlog.layout.words() {
            let (failed, unknown) = (failed.word(index), unknown.word(index));
            let is_full = backlog.violated.push(index, failed & !unknown);
            if (unknown != 0 && backlog.unknown.push(index, unknown)) || is_full {
                backlog.drain(&mut self.counts);
            }
        }
    }

    /// An unpermissible proposal is a finding even if neither a block nor a hard check makes it one.
    #[inline(never)]
    fn record_rescue(&mut self, action: &ActionVerdict<'_>) {
        let is_soft = |id: CheckId| matches!(self.program[id].severity, Severity::Soft { .. });
        self.counts.invalid += u64::from(action.failed().iter().all(is_soft));
    }

    /// What is reported at the end is about the whole trace, so no warm-up excuses it.
    #[cold]
    fn warm_up(&mut self, verdict: &Verdict<'_>) {
        let is_final = matches!(
            verdict.what,
            What::Check { status: Status::Pending | Status::NeverChecked, .. }
        );
        if is_final || !self.early.covers(verdict.time) {
            self.warmup = Some(self.counts());
        } else {
            self.early.record(verdict);
        }
    }

    fn counts(&mut self) -> Counts {
        self.backlogs.iter_mut().for_each(|backlog| backlog.drain(&mut self.counts));
        self.counts.clone()
    }
}
