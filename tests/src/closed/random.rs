//! Random programs in the whole language, closed by a world that draws their events. What induction
//! proves of them holds on runs, and a finite one takes the same steps as its runs.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use wai::model::{Finite, Law, Model, Options, Stepped};
use wai::program::{Check, Constant, Expr, Formula, Severity, Ty};
use wai::proof::{self, Question, Standing};
use wai::{Program, Status, Verdict, What};

use super::rng;
use crate::agreement::seeds;
use crate::compiled::compile_any;
use crate::model::{Event, Kind, Place, Shape};
use crate::net::Counts;
use crate::random::Feature::{self, *};
use crate::random::Generator;

const TIMED: [Feature; 12] = [
    Floats, Ints, Stale, Actions, Vars, Emits, Halts, Schedules, Fallbacks, TimeBounds, Held,
    Plausible,
];

/// The program, whose sensors and actions each come or not at every step of `grains`.
fn closed(program: &crate::model::Program, grains: i64, floats: &str) -> String {
    let mut source =
        format!("{}\nevent step every {} ns\n", program.source(), grains * program.grain);
    for event in program.events.iter().filter(|event| event.query.is_none()) {
        let name = &event.name;
        let field = |Place { name: field, kind, shape, .. }: &Place| {
            let (law, unit) = match kind {
                Kind::Bool => ("choose([false, true])", ""),
                Kind::Int | Kind::I8 => ("choose(-1..3)", ""),
                Kind::F32 | Kind::F64 => (floats, ""),
                Kind::Position => (floats, " * 1 m"),
                Kind::Mode => ("choose(Mode)", ""),
                Kind::Text => (r#"choose(["", "map"])"#, ""),
            };
            let value = format!("{name}_{field}{unit}");
            let value = match shape {
                Shape::Scalar => value,
                Shape::Array(len) => format!("[{}]", vec![value; len.unwrap_or(2)].join(", ")),
            };
            (format!("let {name}_{field} = {law}\n"), format!("{field}: {value}"))
        };
        let (draws, fields): (String, Vec<_>) = event.fields.iter().map(field).unzip();
        source += &format!(
            "{draws}let {name}_comes = choose([false, true])
             rule bring_{name} priority 9 on step: if {name}_comes then emit {name} {{ {} }}\n",
            fields.join(", ")
        );
    }
    source
}

/// Draws as the law does, but for a while makes each draw again what it was, so that sensors fall
/// silent and conditions hold for long.
fn sticky(seed: u64, count: usize) -> impl FnMut(usize, &Law<'_>) -> f64 {
    let (mut rng, mut dice, mut last) =
        (rng(seed), fastrand::Rng::with_seed(seed), vec![f64::NAN; count]);
    let patience = [1, 3, 12][seed as usize % 3];
    move |at, law| {
        if dice.u32(..patience) == 0 || last[at].is_nan() || !law.can_give(last[at]) {
            last[at] = law.sample(&mut rng);
        }
        last[at]
    }
}

/// The checks that some run violates.
fn violated(program: &Arc<Program>, runs: u64, steps: usize) -> BTreeSet<String> {
    let (model, mut names) =
        (Model::compile(program.clone(), &Options::default()).unwrap(), BTreeSet::new());
    for seed in 0..runs {
        let (mut run, mut draw) = (model.run().unwrap(), sticky(seed, model.draws().len()));
        for _ in 0..steps {
            let mut found = Vec::new();
            let hear = |verdict: &Verdict<'_>| {
                if let What::Check { check, status: Status::Violated } = verdict.what {
                    found.push(program[check].item.name.clone());
                }
            };
            if !run.step(&mut draw, hear).unwrap().is_possible {
                break;
            }
            names.extend(found);
        }
    }
    names
}

/// The names of what induction alone proves. The prover's own runs would hide a false proof.
fn proved(program: &Program) -> Vec<String> {
    let options = proof::Options { timeout: Duration::from_secs(3), ..Default::default() };
    let answers = wai_verify::prove_loop_by_induction(program, &options).unwrap().into_iter();
    let names =
        answers.filter(|it| it.status == Standing::Proved).flat_map(|it| match it.question {
            Question::Claim => Vec::from_iter(it.name),
            _ => {
                let reports = |it: &&Check| it.severity == Severity::Hard && it.gates.is_empty();
                program.checks.iter().filter(reports).map(|it| it.item.name.clone()).collect()
            }
        });
    names.collect()
}

/// Bounds on each `var`, and on what goes out of each action, which a further `var` keeps. Each
/// comes as a soft rule, for runs to report, and as a claim.
fn guesses(program: &crate::model::Program) -> (String, Vec<(String, String)>) {
    let is_plain = |it: &&Place| it.keys.is_empty() && it.shape == Shape::Scalar;
    let mut values: Vec<_> =
        program.vars.iter().filter(is_plain).map(|it| (it.name.clone(), it.kind)).collect();
    let mut source = String::new();
    for Event { name, fields, .. } in program.events.iter().filter(|it| it.is_action) {
        for field in fields.iter().filter(|it| matches!(it.kind, Kind::F64 | Kind::Int)).take(1) {
            source += &format!(
                "var last_{name}: f64 = 0\nrule note_{name} on step: set last_{name} = float({name}.{} ?? 0)\n",
                field.name
            );
            values.push((format!("last_{name}"), Kind::F64));
        }
    }
    let mut guesses = Vec::new();
    for (name, kind) in values {
        let tests: &[_] = match kind {
            Kind::Bool => &["== true", "== false"],
            Kind::F32 | Kind::F64 => &["<= 0", "< 1.4", "<= 1.5", ">= 0", "> -1"],
            Kind::Int | Kind::I8 => &["<= 0", "<= 3", ">= 0", ">= -1"],
            _ => &[],
        };
        for (number, test) in tests.iter().enumerate() {
            source += &format!("soft rule {name}_{number}: {name} {test}\n");
            guesses.push((format!("{name}_{number}"), format!("{name} {test}")));
        }
    }
    (source, guesses)
}

/// Of the guesses and the reporting checks, those are claimed that a few short runs do not refute.
fn proofs_hold(features_of: impl Fn(u64) -> Vec<Feature>, one_in: usize) {
    let mut counts = Counts::default();
    for seed in seeds().take(seeds().count().div_ceil(one_in)) {
        let (features, grains) = (features_of(seed), [1, 1, 7][seed as usize % 3]);
        let generator = Generator::new(seed, &features);
        let (probes, guesses) = guesses(generator.program());
        let mut source = closed(generator.program(), grains, "uniform(0, 1.5)") + &probes;
        // Where sensors never fall silent, timers fold away and more is proved in the time.
        if seed % 4 != 0 {
            source = source.replace("_comes = choose([false, true])", "_comes = true");
        }
        let Ok(model) = compile_any(&source) else {
            counts.add("programs that do not close", 1);
            continue;
        };
        let plainly_false = violated(&model, 2, 4);
        for (name, guess) in guesses.iter().filter(|it| !plainly_false.contains(&it.0)) {
            source += &format!("prove claims_{name}: {guess}\n");
        }
        let mut program = compile_any(&source).unwrap().as_ref().clone();
        let always = program.exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
        let is_claimed = |it: &Check| {
            it.gates.is_empty()
                && it.severity == Severity::Hard
                && !plainly_false.contains(&it.item.name)
        };
        for check in program.checks.clone().into_iter().filter(is_claimed) {
            // A claim would see the new values of `var`s.
            if let Formula::Expr(formula) = check.formula
                && program.exprs.facts(formula).vars.is_empty()
                && !program.exprs.facts(formula).has_future
            {
                let formula =
                    Formula::Expr(program.exprs.add(Expr::OrElse(formula, always), Ty::Bool));
                program.claims.push(Check { formula, severity: Severity::Claim, ..check });
            }
        }
        let (proved, violated) = (proved(&program), violated(&model, 12, 60));
        counts.add("programs", 1);
        counts.add("claims", program.claims.len());
        counts.add("claims proved", proved.len());
        assert!(
            !proved.iter().any(|it| violated.contains(it.trim_start_matches("claims_"))),
            "WAI_SEED={seed}\n{source}\n{proved:?}\n{violated:?}"
        );
    }
    counts.print("closed loops");
}

#[test]
fn induction_holds_on_state() {
    proofs_hold(|_| vec![Floats, F32, Ints, Vars, Actions, Rewrites, Fallbacks, Plausible], 4);
}

#[test]
fn induction_holds_on_time() {
    proofs_hold(|_| [&TIMED[..], &[Ages, History]].concat(), 4);
}

#[test]
fn induction_holds_on_the_whole_language() {
    proofs_hold(Feature::mix, 4);
}

/// Each pair is equal in exact arithmetic, and most are not once they are rounded.
#[test]
fn induction_heeds_the_last_bit() {
    let pairs = [
        ["(x + y) + C", "x + (y + C)"],
        ["(x + C) - C", "x"],
        ["x * C + y * C", "(x + y) * C"],
        ["x * C / C", "x"],
        ["x / C", "x * (1.0 / C)"],
        ["(x * C) * y", "x * (y * C)"],
        ["(x + C) * (x + C)", "x * x + 2 * C * x + C * C"],
        ["sqrt(x * x)", "abs(x)"],
        ["sqrt(abs(x)) * sqrt(abs(x))", "abs(x)"],
        ["x * y / y", "x"],
        ["hypot(x, y)", "sqrt(x * x + y * y)"],
        ["min(x, y) + C", "min(x + C, y + C)"],
    ];
    let mut counts = Counts::default();
    for seed in seeds().take(seeds().count().div_ceil(2)) {
        let mut dice = fastrand::Rng::with_seed(seed);
        let [left, right] = pairs[seed as usize % pairs.len()];
        let constant = dice.choice(["0.1", "3.0", "0.7", "1e-9", "1e7", "0.5"]).unwrap();
        let ends =
            dice.choice(["0.5, 2", "-1, 1", "1e-300, 1e-200", "1e5, 1e9", "1e100, 1e200"]).unwrap();
        let tests =
            [("below", "<="), ("above", ">="), ("near", "<= 1e-6 +"), ("nearer", "<= 1e-17 +")];
        let items = tests.map(|(name, test)| {
            let claim = format!("on step: ({left} {test} ({right})) ?? true");
            format!("prove {name} {claim}\nsoft rule is_{name} {claim}\n")
        });
        let source = format!(
            "event step every 1 s\nconst C = {constant}\nlet x = uniform({ends})\nlet y = uniform({ends})\n{}",
            items.concat()
        );
        let program = wai::compile(&source).unwrap();
        let (proved, violated) = (proved(&program), violated(&program, 3, 700));
        counts.add("claims proved", proved.len());
        counts.add("claims violated", violated.len());
        assert!(
            !proved.iter().any(|it| violated.contains(&format!("is_{it}"))),
            "{source}\n{proved:?}\n{violated:?}"
        );
    }
    counts.print("rounding in loops");
}

/// A search forgets the time, and how long ago old things were. That must change no step.
#[test]
fn a_finite_model_with_durations_steps_as_its_runs_do() {
    let mut counts = Counts::default();
    for seed in seeds().flat_map(|seed| [seed, !seed]) {
        let features = [&TIMED[..], &[Ages, History][..seed as usize % 3]].concat();
        let source =
            closed(Generator::new(seed, &features).program(), 1, "choose([0.0, 0.5, 1.5])");
        let Ok(program) = compile_any(&source) else { continue };
        let Ok(finite) = Finite::compile(program.clone()) else { continue };
        counts.add("models with durations", finite.is_timed().into());
        let (model, mut stepper) =
            (Model::compile(program, &Options::default()).unwrap(), finite.stepper().unwrap());
        for run_seed in 0..6 {
            let (mut run, mut draw) = (model.run().unwrap(), sticky(run_seed, model.draws().len()));
            let (mut state, mut packed) = (None::<Vec<i64>>, vec![0; finite.words()]);
            for step in 0..100 {
                let mut reports = Vec::new();
                let hear = |verdict: &Verdict<'_>| wai::model::note_checks(&mut reports, verdict);
                let Stepped { is_possible, failure, is_blocked } =
                    run.step(&mut draw, hear).unwrap();
                let (keep, mut found) =
                    (|at: usize, drawn: &[f64]| drawn[at] == run.drawn()[at], None);
                let visit = |it: &wai::model::Move<'_>| {
                    found =
                        Some((it.state.to_vec(), (it.failure, it.is_blocked, it.reports.to_vec())));
                    ControlFlow::Break(())
                };
                match &state {
                    Some(state) => stepper.successors_among(state, keep, visit).unwrap(),
                    None => stepper.initial_among(keep, visit).unwrap(),
                }
                if matches!(failure, Some(wai::model::Failure::VarUnknown(_))) {
                    break;
                }
                let (next, outcome) = found.unzip();
                let expected = is_possible.then_some((failure, is_blocked, reports));
                assert_eq!(outcome, expected, "seed {seed}, run {run_seed}, step {step}\n{source}");
                let Some(mut next) = next else { break };
                finite.pack(&next, &mut packed);
                finite.unpack(&packed, &mut next);
                state = Some(next);
                counts.add("steps", 1);
            }
        }
    }
    counts.print("finite models");
    assert!(seeds() != (0..20) || counts.of("models with durations") >= 10);
}
