//! Runs one round's jobs, with a thread for each controller.

use fastrand::Rng;

use crate::probe::{Log, Probe, Setting, Worker};
use crate::tester::{Job, Yield};

/// A job for one tester, with its seed and its share of the budget.
pub(crate) struct Assignment {
    pub job: Job,
    pub seed: u64,
    pub allowance: u64,
    /// The calls that it may add to find the cause of a fault.
    pub spare: u64,
    /// The shepherd's, for a hunt and for what that has caught.
    pub tactic: Option<usize>,
}

impl Assignment {
    pub fn new(job: Job, allowance: u64) -> Assignment {
        Assignment { job, seed: 0, allowance, spare: 0, tactic: None }
    }

    fn carry_out(&self, setting: &Setting<'_>, worker: &mut Worker<'_>) -> (Log, Yield) {
        let (rng, allowance) = (Rng::with_seed(self.seed), self.allowance);
        let mut probe =
            Probe { setting, worker, rng, allowance, is_bare: false, log: Log::default() };
        let found = self.job.run(&mut probe);
        let is_in_doubt = found.example.as_ref().is_some_and(|it| it.confirmed < it.replays);
        let stands = probe.account(is_in_doubt, self.spare);
        (probe.log, if stands { found } else { Yield::default() })
    }
}

pub(crate) fn run_round(
    setting: &Setting<'_>,
    workers: &mut [Worker<'_>],
    orders: &[Assignment],
) -> Vec<(Log, Yield)> {
    let count = workers.len();
    let work = |first: usize, worker: &mut Worker<'_>| -> Vec<_> {
        let mine = orders.iter().enumerate().skip(first).step_by(count);
        let results = mine.map(|(at, order)| (at, order.carry_out(setting, worker))).collect();
        worker.controller.set_busy(false);
        results
    };
    workers.iter_mut().take(orders.len()).for_each(|worker| worker.controller.set_busy(true));
    let Some((own, others)) = workers.split_first_mut() else { return Vec::new() };
    let mut results = std::thread::scope(|scope| {
        let threads: Vec<_> = (1..orders.len())
            .zip(others)
            .map(|(first, worker)| scope.spawn(move || work(first, worker)))
            .collect();
        let mut results = work(0, own);
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}
