//! What is proved of random programs holds on random traces.

use std::time::Duration;

use wai::program::{Check, Constant, Expr, Formula, Severity, Ty};
use wai::proof::{self, Options, Question, Standing};
use wai::{Happened, Report, Status, Verdict};

use super::{compile, monitor};
use crate::agreement::seeds;
use crate::line::fields;
use crate::net::Counts;
use crate::random::Feature::{self, *};
use crate::random::Generator;

/// Each reporting check is also claimed never to be false.
fn proofs_hold(features_of: impl Fn(u64) -> Vec<Feature>, one_in: usize) {
    let (mut statuses, mut counts) = (Vec::new(), Counts::default());
    for seed in seeds().take(seeds().count().div_ceil(one_in)) {
        let features = features_of(seed);
        let mut generator = Generator::new(seed, &features);
        let source = generator.program().source();
        let mut program = compile(&source).as_ref().clone();
        let always = program.exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
        for check in program.checks.iter().filter(|check| check.gates.is_empty()) {
            // A claim would see the new values of `var`s.
            if let Formula::Expr(formula) = check.formula
                && program.exprs.facts(formula).vars.is_empty()
                && !program.exprs.facts(formula).has_future
            {
                let formula =
                    Formula::Expr(program.exprs.add(Expr::OrElse(formula, always), Ty::Bool));
                program.claims.push(Check { formula, severity: Severity::Claim, ..check.clone() });
            }
        }
        let options = Options { timeout: Duration::from_secs(2), ..Options::default() };
        let answers = proof::verify(&program, &options).unwrap();
        counts.add("programs", 1);
        statuses.extend(answers.iter().map(|answer| answer.status));
        let is_inviolable = |name: &String| {
            answers.iter().any(|answer| {
                let says_so = match answer.question {
                    Question::Claim | Question::Dead => true,
                    Question::Vacuous => !answer.message.ends_with("never hold"),
                    _ => false,
                };
                says_so && answer.status == Standing::Proved && answer.name.as_ref() == Some(name)
            })
        };

        let monitor = monitor(program.into());
        let program = monitor.program();
        for _ in 0..10 {
            let (mut gate, mut happened) = (monitor.start().unwrap(), Vec::new());
            for stamped in generator.trace() {
                let Some((event, record)) = &stamped.event else { continue };
                let declared = &generator.program().events[*event];
                let keep =
                    |verdict: &Verdict<'_>| happened.push(Report::new(program, verdict).what);
                let id = program.schema.find(&declared.name).unwrap();
                if program.schema[id].is_action || !program.schema[id].is_emitted {
                    gate.feed_values(id, stamped.time, &fields(declared, record), keep).unwrap();
                }
            }
            for what in happened {
                let names = match what {
                    Happened::Check { check, status: Status::Violated } => {
                        vec![&program[check].item.name]
                    }
                    Happened::Action { decision, is_emitted: false, .. }
                        if decision.invalid_fields.is_empty() =>
                    {
                        let violated = decision.failed().filter(|it| it.1 == Status::Violated);
                        violated.map(|it| &program[it.0].item.name).collect()
                    }
                    Happened::Halt(rule) | Happened::Emit { rule, is_certain: true, .. } => {
                        vec![&program[rule].item.name]
                    }
                    _ => Vec::new(),
                };
                assert!(
                    !names.iter().any(|name| is_inviolable(name)),
                    "WAI_SEED={seed}\n{source}\n{names:?}"
                );
            }
        }
    }
    let count = |status| statuses.iter().filter(|it| **it == status).count();
    counts.add("answers proved", count(Standing::Proved));
    counts.add("answers refuted", count(Standing::Refuted));
    counts.add("answers undecided", count(Standing::Undecided));
    counts.print("proofs");
    // Other seeds may give programs in which nothing is wrong.
    assert!(seeds() != (0..20) || count(Standing::Proved) > 0 && count(Standing::Refuted) > 0);
}

#[test]
fn on_numbers() {
    proofs_hold(|_| vec![Floats, F32, Math, Ints, Names, Actions], 4);
}

#[test]
fn on_state() {
    proofs_hold(
        |_| vec![Floats, Ints, Arrays, Vars, History, Actions, Rewrites, Fallbacks, Emits, Halts],
        4,
    );
}

#[test]
fn on_time() {
    proofs_hold(|_| vec![Stale, Ages, StepBounds, TimeBounds, Held, Schedules, Actions], 4);
}

#[test]
fn on_the_whole_language() {
    proofs_hold(Feature::mix, 2);
}
