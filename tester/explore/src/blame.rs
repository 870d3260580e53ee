//! Finds the stimulus that made a controller write a line too many.
//!
//! Answers are matched to stimuli by their order, so a line that comes late shows only at a later
//! stimulus, and the answers between may all be those of the stimulus before.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;

use wai_harness::{Fault, FaultKind};

use crate::probe::{Class, Log, Probe, Sample};
use crate::space::Point;

/// How long a fresh process is given to write a line that was not asked for.
const PATIENCE: Duration = Duration::from_millis(250);
/// The same for a process whose answer did not repeat, as when answers are shifted.
const DOUBT: Duration = Duration::from_millis(20);
const MAX_RUNS: usize = 512;
const UNCONFIRMED: &str =
    "; not confirmed on a fresh process, so an earlier stimulus may be the cause";

/// The latest runs that one process was sent, each from a reset.
#[derive(Default)]
pub(crate) struct History(VecDeque<Vec<Point>>);

impl History {
    pub fn add(&mut self, run: Vec<Point>) {
        if self.0.len() == MAX_RUNS {
            self.0.pop_front();
        }
        self.0.push_back(run);
    }
}

/// The stimuli that give a fault on a fresh process, and the index of the run that they start.
struct Culprit {
    fault: Fault,
    at: usize,
    steps: usize,
}

/// A run whose last stimulus is the cause of a fault.
fn faulty(points: &[Point]) -> Vec<Sample> {
    let steps = points.iter().cloned().map(|point| Sample { point, ..Sample::default() });
    let mut run: Vec<_> = steps.collect();
    if let Some(last) = run.last_mut() {
        (last.class, last.is_fault) = (Class::Unpermissible, true);
    }
    run
}

impl Probe<'_, '_> {
    /// Ends a job: sees that no line is left over, and traces a fault to its cause with up to
    /// `spare` calls more. Says whether what the job has concluded can stand.
    pub fn account(&mut self, is_in_doubt: bool, spare: u64) -> bool {
        let stray = match self.log.fault {
            None if self.setting.stop.load(Ordering::Relaxed) => None,
            None => self
                .worker
                .controller
                .listen(if is_in_doubt { DOUBT } else { Duration::ZERO })
                .err(),
            Some(_) => None,
        };
        let (mut fault, run) = match (self.log.fault.take(), stray) {
            (Some(seen), _) => seen,
            (None, Some(fault)) => (fault, Vec::new()),
            (None, None) => return true,
        };
        let runs = Vec::from(std::mem::take(&mut self.worker.history.0));
        // Before an answer that is missing, or the first, no line can have been one too many.
        let is_plain = matches!(fault.kind, FaultKind::Hang | FaultKind::Crash)
            || runs.iter().map(Vec::len).sum::<usize>() == 1;
        self.allowance += spare;
        let culprit = if is_plain { None } else { self.culprit(&runs) };
        self.worker.controller.restart();
        let Some(last) = runs.last() else { return true };
        let culprit = match culprit {
            Some(culprit) => culprit,
            None if is_plain => Culprit { fault, at: runs.len() - 1, steps: last.len() },
            None => {
                fault.message += UNCONFIRMED;
                let is_flood = fault.kind == FaultKind::Flood;
                // Any answer of this job may be that of the stimulus before.
                if is_flood {
                    (self.log.samples, self.log.runs) = (Vec::new(), 0);
                }
                self.log.fault = Some((fault, if run.is_empty() { faulty(last) } else { run }));
                return !is_flood;
            }
        };
        if culprit.at + 1 == runs.len() && culprit.steps == run.len() {
            self.log.fault = Some((culprit.fault, run));
            return true;
        }
        let run = faulty(&runs[culprit.at][..culprit.steps]);
        self.log.shifted = runs[culprit.at + 1..].iter().map(|run| run[0].clone()).collect();
        self.log.runs = self.log.runs.saturating_sub(self.log.shifted.len());
        let Log { samples, shifted, .. } = &mut self.log;
        shifted.retain(|point| *point != run[0].point);
        samples.retain(|sample| !shifted.contains(&sample.point));
        samples.extend(run.first().filter(|first| first.is_fault).cloned());
        self.log.fault = Some((culprit.fault, run));
        false
    }

    /// `None` if no run gives a fault again, or if the calls to find it are lacking.
    fn culprit(&mut self, runs: &[Vec<Point>]) -> Option<Culprit> {
        // It is nearly always the last run or the one before, so the search widens from there.
        let (mut end, mut width) = (runs.len(), 1);
        let (mut at, mut fault) = loop {
            let start = end.checked_sub(width.min(end).max(1))?;
            match self.retry(&runs[start..end], PATIENCE)? {
                Some(fault) => break self.first(start..end, fault, |part| &runs[part])?,
                None => (end, width) = (start, runs.len() - start),
            }
        };
        // The job's answers may have been shifted even before.
        let job = runs.len().saturating_sub(self.log.runs);
        if fault.kind == FaultKind::Flood
            && job < at
            && let Some(earlier) = self.retry(&runs[job..at], DOUBT)?
        {
            (at, fault) = self.first(job..at, earlier, |part| &runs[part])?;
        }
        let steps = 0..runs[at].len();
        let (last, fault) = self.first(steps, fault, |part| [&runs[at][..part.end]])?;
        Some(Culprit { fault, at, steps: last + 1 })
    }

    /// Bisects for the first of the `suspects` that gives a fault, given that they do together.
    fn first<Runs: IntoIterator<Item: AsRef<[Point]>>>(
        &mut self,
        mut suspects: Range<usize>,
        mut fault: Fault,
        runs_of: impl Fn(Range<usize>) -> Runs,
    ) -> Option<(usize, Fault)> {
        while suspects.len() > 1 {
            let middle = suspects.start.midpoint(suspects.end);
            match self.retry(runs_of(suspects.start..middle), PATIENCE)? {
                Some(earlier) => (suspects.end, fault) = (middle, earlier),
                None => suspects.start = middle,
            }
        }
        Some((suspects.start, fault))
    }

    /// The fault that these runs give on a fresh process, if any.
    fn retry(
        &mut self,
        runs: impl IntoIterator<Item: AsRef<[Point]>>,
        patience: Duration,
    ) -> Option<Option<Fault>> {
        self.worker.controller.restart();
        for run in runs {
            if let (_, Some(fault)) = self.send(run.as_ref())? {
                return Some(Some(fault));
            }
        }
        let stray = self.worker.controller.listen(patience).err();
        self.log.was_kept_waiting |= stray.is_none() && patience == PATIENCE;
        Some(stray)
    }
}
