//! The compiled gate agrees with the literal evaluator on random programs and traces.
//!
//! `WAI_CASES` sets how many programs each test makes, and `WAI_SEED` the seed of the first.

use crate::compiled::{DETAILS, Input};
use crate::line::fields;
use crate::model::{Program, Stamped};
use crate::net::{self, Counts, Reference, Way};
use crate::random::Feature::{self, *};
use crate::random::Generator;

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
    last_known: LastKnown Fallbacks Actions Floats Ints Names Stale Vars Rewrites;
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
    let mut counts = Counts::default();
    for seed in seeds() {
        let mut generator = Generator::new(seed, features);
        let traces = [(); TRACES_PER_PROGRAM].map(|()| generator.trace());
        let (program, ways) = (generator.program(), DETAILS.map(Way::Replay));
        net::agree(seed, program, &traces, Reference::Literal, &ways, &mut counts);
        counts.add("programs", 1);
    }
    counts.print("agreement");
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
