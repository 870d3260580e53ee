//! The compiled gate agrees with the literal evaluator on random programs and traces.
//!
//! `WAI_CASES` sets how many programs each test makes, and `WAI_SEED` the seed of the first.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use wai_gate::Detail;

use crate::compiled::{Compiled, DETAILS, FEEDINGS, Feeding, Input};
use crate::line::{Line, fields, normalise};
use crate::literal::evaluate;
use crate::model::{Program, Stamped};
use crate::random::Feature::{self, *};
use crate::random::{Case, Generator, shrink};

const DEFAULT_CASES: u64 = 20;
const TRACES_PER_PROGRAM: usize = 3;

macro_rules! agree_on {
    ($($name:ident: $($feature:ident)*;)*) => {$(
        #[test]
        fn $name() {
            agree(&[$($feature),*]);
        }
    )*};
}

agree_on! {
    logic: ;
    floats: Floats Math Actions;
    computed_values: Floats Math F32 Ints Emits;
    narrow_floats: F32 Floats Actions;
    integers: Ints Actions;
    enums_and_strings: Names Actions History;
    arrays: Arrays Floats F32 Ints Emits;
    kept_arrays: Arrays F32 Ints Names Actions Stale;
    history: History Floats Ints Actions;
    deadlines: Stale Ages History Floats;
    deadlines_with_actions: Stale Ages Actions Floats;
    vars: Vars Ints Floats Names;
    vars_over_time: Vars Ints Stale Ages Actions;
    rewriting: Rewrites Actions Floats F32 Ints;
    emitting: Emits Vars Ints History Actions;
    emitting_over_time: Emits Stale Ages History Actions;
    halting: Halts Actions Floats Stale Fallbacks;
    schedules: Schedules Vars Emits Ints Stale Actions;
    assumptions: Assumptions Actions Floats Vars Stale Fallbacks;
    standing_actions: Fallbacks Actions Floats Stale Ages History;
    tightening: Fallbacks Actions Rewrites Floats F32 Vars Stale;
    step_bounds: StepBounds;
    time_bounds: TimeBounds Stale;
    wide_step_bounds: StepBounds Wide;
    wide_time_bounds: TimeBounds Wide;
    held: Held Stale Ages Vars;
    moments_of_standing_actions: Fallbacks Actions StepBounds Rewrites Floats Emits Vars Schedules;
    past_in_gates: StepBounds TimeBounds Held Actions Vars Schedules;
    // A standing action may be judged at more times than it must, which only step bounds can tell.
    step_bounds_in_standing_actions: StepBounds Actions Fallbacks;
    time_bounds_in_standing_actions: TimeBounds Held Actions Fallbacks;
    all_but_fallbacks: Floats F32 Ints Names Arrays History Stale Ages Actions Vars Rewrites Emits
        Halts Schedules Assumptions StepBounds TimeBounds Held;
    all_but_step_bounds: Floats F32 Ints Names Arrays History Stale Ages Actions Vars Rewrites Emits
        Halts Schedules Assumptions Fallbacks TimeBounds Held;
}

pub fn seeds() -> std::ops::Range<u64> {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = setting("WAI_SEED", 0);
    first..first + setting("WAI_CASES", DEFAULT_CASES)
}

fn agree(features: &[Feature]) {
    for seed in seeds() {
        let mut generator = Generator::new(seed, features);
        let traces = [(); TRACES_PER_PROGRAM].map(|()| generator.trace());
        let program = generator.program();
        let Err(failure) = compare(program, &traces, &DETAILS, &FEEDINGS) else { continue };

        let again = |case: &Case| {
            let traces = std::slice::from_ref(&case.trace);
            compare(&case.program, traces, &[failure.detail], &[failure.feeding]).err()
        };
        let case = Case { program: program.clone(), trace: traces[failure.trace].clone() };
        let case =
            shrink(case, |case| again(case).is_some_and(|other| other.stage == failure.stage));
        panic!(
            "WAI_SEED={seed}, {:?}, {:?}\n{case}\n{}",
            failure.detail,
            failure.feeding,
            again(&case).map_or(failure.message.clone(), |failure| failure.message)
        );
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    FrontEnd,
    BackEnd,
    Run,
    Verdicts,
}

struct Failure {
    stage: Stage,
    detail: Detail,
    feeding: Feeding,
    trace: usize,
    message: String,
}

fn compare(
    program: &Program,
    traces: &[Vec<Stamped>],
    details: &[Detail],
    feedings: &[Feeding],
) -> Result<(), Failure> {
    let fail = |stage, detail, feeding, trace| {
        move |message| Failure { stage, detail, feeding, trace, message }
    };
    let typed = caught(|| wai::compile(&program.source()).map_err(|error| error.to_string()))
        .map_err(fail(Stage::FrontEnd, details[0], feedings[0], 0))?;
    let expected: Vec<_> = traces.iter().map(|trace| normalise(evaluate(program, trace))).collect();
    for &detail in details {
        let compiled = caught(|| Compiled::new(&typed, detail)).map_err(fail(
            Stage::BackEnd,
            detail,
            feedings[0],
            0,
        ))?;
        for (index, trace) in traces.iter().enumerate() {
            let inputs = inputs(program, &typed, trace);
            for &feeding in feedings {
                let found =
                    caught(|| compiled.run(&inputs, feeding).map_err(|error| error.to_string()))
                        .map_err(fail(Stage::Run, detail, feeding, index))?;
                same(&expected[index], &found, detail).map_err(fail(
                    Stage::Verdicts,
                    detail,
                    feeding,
                    index,
                ))?;
            }
        }
    }
    Ok(())
}

pub fn inputs(program: &Program, typed: &wai::Program, trace: &[Stamped]) -> Vec<Input> {
    let input = |stamped: &Stamped| {
        let event = stamped.event.as_ref().map(|(event, record)| {
            let declared = &program.events[*event];
            (typed.schema.find(&declared.name).unwrap(), fields(declared, record))
        });
        (stamped.time, event)
    };
    trace.iter().map(input).collect()
}

/// Turns a panic into an error, so that its case is shrunk like any other.
fn caught<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("it panics".into()))
}

fn same(expected: &[Line], found: &[Line], detail: Detail) -> Result<(), String> {
    let agreed = expected.iter().zip(found).take_while(|(a, b)| a.agrees(b, detail)).count();
    if agreed == expected.len().max(found.len()) {
        return Ok(());
    }
    let mut text = String::new();
    let parts = [
        ("both", &expected[..agreed]),
        ("literal", &expected[agreed..]),
        ("compiled", &found[agreed..]),
    ];
    for (side, lines) in parts {
        lines.iter().for_each(|line| writeln!(text, "{side:>8}: {line}").unwrap());
    }
    Err(text)
}
