//! Proofs about a model that drives itself: a plant, with the gate in its loop.
//!
//! One `period` of the model is run on terms. `runs` on the compiled gate refute what they can, and
//! suggest `bounds` on the state. The goals are then proved together by `induction` over a `window`
//! of periods, in `linear` arithmetic, with a learnt `barrier` where the claims alone are too weak.

mod answers;
mod barrier;
mod bounds;
mod goal;
mod induction;
mod linear;
mod period;
mod runs;
mod window;

use wai_program::Program;

use self::answers::{Finding, answers};
use self::bounds::Bounds;
use self::goal::Goal;
pub(crate) use self::goal::shown;
use self::induction::{Attempt, Induction};
use self::linear::{Budget, Outcome};
use self::period::Plant;
use self::runs::{Runs, record};
use self::window::{Fact, Window};
use crate::limits::Limits;
use crate::model::Model;
use crate::{Answer, Error, Options, Record};

/// The cheapest first.
const ATTEMPTS: [Attempt; 6] = [
    Attempt { depth: 1, movers: 1 },
    Attempt { depth: 2, movers: 1 },
    Attempt { depth: 3, movers: 1 },
    Attempt { depth: 1, movers: 6 },
    Attempt { depth: 5, movers: 1 },
    Attempt { depth: 3, movers: 6 },
];
/// The longest run that Z3 looks for, at first and at last.
const SHORT_RUN: usize = 4;
const LONG_RUN: usize = 12;
/// The most timers that fire in each of its periods.
const UNROLLED_FIRINGS: usize = 2;

/// Answers a model's claims and `safe`, about the runs that the model itself makes. It leaves out
/// what it cannot take, such as a claim that looks ahead. `leads` are runs that may break a goal.
pub fn prove_loop(
    program: &Program,
    leads: &[Vec<Record>],
    options: &Options,
) -> Result<Vec<Answer>, Error> {
    within_limits(program, Some(leads), options)
}

/// The same with no run to refute anything, which in a test could hide a false proof.
#[doc(hidden)]
pub fn prove_loop_by_induction(program: &Program, options: &Options) -> Result<Vec<Answer>, Error> {
    within_limits(program, None, options)
}

fn within_limits(
    program: &Program,
    leads: Option<&[Vec<Record>]>,
    options: &Options,
) -> Result<Vec<Answer>, Error> {
    let limits = Limits::new(options);
    let (mut sent, _) =
        limits.run(|send| _ = work(program, leads, Budget(limits.deadline), send))?;
    Ok(sent.pop().unwrap_or_default())
}

/// Sends all the answers after each stage, since the job may be ended in the next.
fn work(
    program: &Program,
    leads: Option<&[Vec<Record>]>,
    budget: Budget,
    send: &dyn Fn(Vec<Answer>),
) -> Option<()> {
    let models = [Model::new(program).ok()?];
    let mut plant = Plant::new(&models, Goal::all(&models[0]))?;
    (0..plant.goals.len()).find(|&goal| plant.is_asked(goal))?;
    let (start, mut runs) = (plant.start(0), Runs::new(&plant).ok()?);
    let step = plant.step_from(Vec::new(), 0);
    runs.explore(&plant, [&start, &step], &budget.share(4));
    let mut findings: Vec<_> = plant.goals.iter().map(|_| Finding::Open).collect();
    if let Some(leads) = leads {
        refute(&mut plant, &mut runs, leads, &mut findings);
    }
    send(answers(&plant, &findings));

    // Of a model that can take no step, nothing is proved.
    runs.has_stepped.then_some(())?;
    let bounds = Bounds::guess(&plant, &runs.samples, &start.after);
    for (round, attempt) in ATTEMPTS.into_iter().enumerate() {
        if is_finished(&plant, &findings) {
            break;
        }
        let share = budget.share(2);
        Induction::new(&mut plant, &runs.samples, bounds.clone(), attempt, share)
            .prove(&mut findings);
        if round == 0 && leads.is_some() && !is_finished(&plant, &findings) {
            runs.persist(&plant, [&start, &step], &budget.share(8));
            refute(&mut plant, &mut runs, &[], &mut findings);
            unroll(&mut plant, &mut runs, &bounds, &mut findings, SHORT_RUN, budget.share(8));
        }
        send(answers(&plant, &findings));
    }
    leads?;
    unroll(&mut plant, &mut runs, &bounds, &mut findings, LONG_RUN, budget.share(4));
    send(answers(&plant, &findings));
    Some(())
}

/// Refutes each open goal that one of the runs or of the leads breaks.
fn refute(plant: &mut Plant<'_>, runs: &mut Runs, leads: &[Vec<Record>], findings: &mut [Finding]) {
    for (goal, finding) in findings.iter_mut().enumerate().filter(|it| it.1.is_open()) {
        let own = runs.traces[goal].clone();
        if let Some(witness) =
            own.iter().chain(leads).find_map(|path| runs.confirm(plant, path, goal))
        {
            *finding = Finding::Refuted(witness);
        }
    }
}

fn is_finished(plant: &Plant<'_>, findings: &[Finding]) -> bool {
    findings.iter().enumerate().all(|(goal, it)| !plant.is_asked(goal) || !it.is_open())
}

/// Has Z3 look for short runs that break the open goals, which chance may have missed.
fn unroll(
    plant: &mut Plant<'_>,
    runs: &mut Runs,
    bounds: &Bounds,
    findings: &mut [Finding],
    length: usize,
    budget: Budget,
) {
    let mut window = Window::new(None, UNROLLED_FIRINGS, true);
    for at in (0..length).take_while(|_| !budget.is_spent()) {
        if is_finished(plant, findings) {
            return;
        }
        window.grow(plant, at + 1);
        for (goal, finding) in findings.iter_mut().enumerate().filter(|it| it.1.is_open()) {
            let Some(breaks) = window.breaks(plant, at, &Fact::Goal(goal), bounds) else {
                continue;
            };
            let mut conditions = window.given(plant, 0..at, &[Fact::Settled], bounds);
            conditions.push(breaks);
            let found = window.linear.clearest(plant.terms(), &conditions, &budget);
            let witness = found.iter().find_map(|found| {
                let (Outcome::Possible(model) | Outcome::ByRounding(model)) = found else {
                    return None;
                };
                let values = window.linear.assignment(plant.terms(), model);
                let path = window
                    .periods
                    .iter()
                    .enumerate()
                    .map(|(step, it)| record(plant, it, step, &values));
                let path: Vec<Record> = path.collect::<Option<_>>()?;
                runs.confirm(plant, &path, goal)
            });
            if let Some(witness) = witness {
                *finding = Finding::Refuted(witness);
            }
        }
    }
}
