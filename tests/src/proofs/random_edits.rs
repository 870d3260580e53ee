//! What `wai diff` claims of a random edit holds on random traces.

use std::time::Duration;

use fastrand::Rng;
use wai::proof::{self, Options, Relation};
use wai::{Happened, Monitor, Outcome, Report, Verdict};

use super::{compile, monitor};
use crate::agreement::seeds;
use crate::line::fields;
use crate::model::{Expr, Op, Plan, Program, Role, Stamped, Val};
use crate::random::Feature::{self, *};
use crate::random::Generator;

/// What the gate did with an action.
#[derive(Debug, PartialEq)]
struct Deed {
    time: i64,
    action: String,
    released: String,
    passes: bool,
    is_revocation: bool,
}

/// Each with whether it is a block.
fn deeds(monitor: &Monitor, model: &Program, trace: &[Stamped]) -> Vec<(Deed, bool)> {
    let (program, mut gate, mut reports) = (monitor.program(), monitor.start().unwrap(), vec![]);
    for stamped in trace {
        let Some((event, record)) = &stamped.event else { continue };
        let declared = &model.events[*event];
        let id = program.schema.find(&declared.name).unwrap();
        if program.schema[id].is_action || !program.schema[id].is_emitted {
            let keep = |verdict: &Verdict<'_>| reports.push(Report::new(program, verdict));
            gate.feed_values(id, stamped.time, &fields(declared, record), keep).unwrap();
        }
    }
    assert!(!reports.iter().any(|it| matches!(it.what, Happened::Capacity(_))));
    let deed = |Report { time, what, .. }| {
        let (decision, is_revocation) = match what {
            Happened::Action { decision, .. } => (decision, false),
            Happened::Revoke { decision, .. } if decision.released.is_some() => (decision, true),
            _ => return None,
        };
        let deed = Deed {
            time,
            action: program.schema[decision.action].name.clone(),
            released: format!("{:?}", decision.released).replace("(-0.0)", "(0.0)"),
            passes: decision.outcome == Outcome::Passed,
            is_revocation,
        };
        Some((deed, decision.outcome == Outcome::Blocked))
    };
    reports.into_iter().filter_map(deed).collect()
}

fn constants<'e>(expr: &'e mut Expr, found: &mut Vec<&'e mut Op>) {
    if matches!(expr.op, Op::Literal(Val::Int(_) | Val::Float(_)) | Op::Nanoseconds(_)) {
        found.push(&mut expr.op);
    }
    expr.args.iter_mut().for_each(|arg| constants(arg, found));
}

fn edited(program: &Program, rng: &mut Rng) -> Program {
    let mut new = program.clone();
    rng.shuffle(&mut new.items);
    let event = rng.usize(..new.events.len());
    if let Some(stale) = new.events[event].stale.as_mut().filter(|_| rng.u8(..3) == 0) {
        *stale += rng.i64(1..4) * program.grain;
        return new;
    }
    let is_check = |role| !matches!(role, Role::Production { .. });
    let at = new.items.iter().position(|it| is_check(it.role)).filter(|_| rng.u8(..5) > 0);
    let (at, mut found) = (at.unwrap_or(0), Vec::new());
    constants(&mut new.items[at].formula, &mut found);
    match rng.choice(found).filter(|_| rng.u8(..3) > 0) {
        Some(Op::Literal(Val::Int(int))) => *int = int.saturating_sub(1),
        Some(Op::Literal(Val::Float(float))) => *float += 0.5,
        Some(Op::Nanoseconds(time)) => *time += program.grain,
        _ if rng.u8(..6) == 0 => new.items[at].name.insert(0, 'a'),
        _ => _ = new.items.remove(at),
    }
    new
}

/// Without `solves`, only what the form of the programs shows is put to the test.
fn claims_hold(features: &[Feature], solves: bool) {
    let (mut same, mut held_back) = (0, 0);
    let (first, count) = (seeds().start, seeds().count() as u64);
    for seed in first..first + 5 * count {
        // The solver is slow, and settles fewer edits on a busy machine.
        if solves && seed >= first + count && same > 0 && held_back > 0 {
            break;
        }
        let mut generator = Generator::new(seed, features);
        let models =
            [generator.program().clone(), edited(generator.program(), &mut Rng::with_seed(seed))];
        let sources = models.each_ref().map(Program::source);
        if !Plan::of(&models[1]).is_well_formed(&models[1])
            || crate::compiled::compile_any(&sources[1]).is_err()
        {
            continue;
        }
        let programs = sources.each_ref().map(|source| compile(source));
        let options = Options { timeout: Duration::from_secs(2), ..Options::default() };
        let is_no_looser = [[0, 1], [1, 0]].map(|pair| {
            let [old, new] = pair.map(|at| &programs[at]);
            proof::is_plainly_no_looser(old, new)
                || solves
                    && proof::diff(old, new, &options).is_ok_and(|it| {
                        matches!(it.relation, Relation::Equivalent | Relation::Stricter)
                    })
        });
        if is_no_looser == [false; 2] {
            continue;
        }
        let monitors = programs.map(monitor);
        for _ in 0..20 {
            let trace = generator.trace();
            let deeds = monitors.each_ref().map(|it| deeds(it, &models[0], &trace));
            let count = deeds[0].len().max(deeds[1].len());
            let mut pairs = (0..count).map(|at| deeds.each_ref().map(|all| all.get(at)));
            let Some(pair) = pairs.find(|[a, b]| a.map(|it| &it.0) != b.map(|it| &it.0)) else {
                same += 1;
                continue;
            };
            for (old, new) in [(0, 1), (1, 0)].into_iter().filter(|it| is_no_looser[it.0]) {
                let holds_back = pair[new].is_some_and(|(deed, is_blocked)| match pair[old] {
                    Some((other, _))
                        if (other.time, &other.action, other.is_revocation)
                            == (deed.time, &deed.action, deed.is_revocation) =>
                    {
                        *is_blocked || solves && !deed.passes
                    }
                    other => deed.is_revocation && other.is_none_or(|it| deed.time <= it.0.time),
                });
                let [old, new] = [old, new].map(|at| (&sources[at], pair[at]));
                assert!(
                    holds_back,
                    "WAI_SEED={seed}\n{}\n{:?}\n{}\n{:?}",
                    old.0, old.1, new.0, new.1
                );
                held_back += 1;
            }
        }
    }
    assert!(same > 0 && held_back > 0, "{same} {held_back}");
}

#[test]
fn by_form_on_everything() {
    claims_hold(&Feature::all_but(&[Wide, Capacities]), false);
}

#[test]
fn by_form_on_standing_actions() {
    let time = [Stale, Ages, StepBounds, TimeBounds, Held, Schedules, History];
    claims_hold(&[&time[..], &[Floats, Vars, Actions, Rewrites, Fallbacks]].concat(), false);
}

#[test]
fn by_the_solver() {
    claims_hold(&[Floats, Vars, Actions, Rewrites, Fallbacks], true);
}
