//! `follows` and `never`, against their definitions.

mod literal;
mod model;
mod random;
mod scripts;

use fastrand::Rng;
use wai::{Batch, Detail, Monitor, Status, Value, Verdict, What};

use self::literal::{Literal, Truth};
use self::model::{Binding, EVENTS, KEYS, Step};
use self::random::Kind;
use crate::signs::Signs;

const TRACES: usize = 8;
const KINDS: [Kind; 4] = [Kind::Follows, Kind::Never, Kind::Fsm(4), Kind::Cfg];

/// What does not hold at each step, by slice.
type Failures = Vec<(u64, Binding, Truth)>;

/// And the steps after which the action is revoked.
fn compiled_failures(monitor: &Monitor, detail: Detail, trace: &[Step]) -> (Failures, Vec<u64>) {
    let (schema, mut batch) = (&monitor.program().schema, Batch::new());
    for (time, step) in (0..).zip(trace) {
        let fields = KEYS.into_iter().zip(step.binding).chain([("x", step.x)]);
        let fields = fields.filter_map(|(name, it)| Some((name.to_owned(), Value::Int(it?))));
        let event = schema.find(EVENTS[step.event]).unwrap();
        batch.push_values(schema, event, time, &fields.collect::<Vec<_>>()).unwrap();
    }
    let (mut failures, mut revoked, mut signs) = (Vec::new(), Vec::new(), Signs::default());
    let mut sink = |verdict: &Verdict<'_>| {
        signs.note(verdict);
        let mut binding = Binding::default();
        let truth = match verdict.what {
            What::Action(action) if action.failed().is_empty() => return,
            What::Action(action) => action.unknown().is_empty().then_some(false),
            What::Check { status, .. } => {
                for (place, (_, value)) in binding.iter_mut().zip(verdict.parts.keys().flatten()) {
                    *place = if let Value::Int(value) = value { Some(value) } else { None };
                }
                (status == Status::Violated).then_some(false)
            }
            What::Revoke(_) => return revoked.push(verdict.step.unwrap()),
            ref other => panic!("{other:?}"),
        };
        failures.push((verdict.step.unwrap(), binding, truth));
    };
    let mut gate = monitor.start().unwrap();
    gate.feed(&batch, &mut sink).unwrap();
    if detail == Detail::Margins {
        signs.check(&mut gate);
    }
    failures.sort();
    (failures, revoked)
}

/// Compares `count` properties with `keys` keys on traces of `len` steps.
fn agree(kind: Kind, keys: usize, count: usize, len: usize) {
    let (mut compared, mut failing, mut steps) = (0, 0, 0);
    for seed in 0.. {
        let mut rng = Rng::with_seed(seed);
        let property = random::property(&mut rng, kind, keys);
        let program = match crate::compiled::compile_any(&property.to_string()) {
            Err(error) if error.diagnostics[0].code == "grammar-conflict" => continue,
            compiled => compiled.unwrap_or_else(|error| panic!("{property}\n{error}")),
        };
        let detail = [Detail::Causes, Detail::Values, Detail::Margins][compared % 3];
        let (monitor, mut literal) =
            (Monitor::compile(program, detail).unwrap(), Literal::new(&property));
        for _ in 0..TRACES {
            let trace = random::trace(&mut rng, &property, len);
            let (found, revoked) = compiled_failures(&monitor, detail, &trace);
            let truths = (0..).zip(literal.run(&trace, &revoked)).flat_map(|(step, slices)| {
                slices.into_iter().map(move |(binding, truth)| (step, binding, truth))
            });
            let expected: Failures =
                truths.inspect(|_| steps += 1).filter(|it| it.2 != Some(true)).collect();
            let shown: Vec<_> = trace.iter().enumerate().map(|it| format!("{it:?}")).collect();
            assert_eq!(found, expected, "seed {seed}\n{property}\n{}", shown.join("\n"));
            failing += found.len();
        }
        compared += 1;
        if compared == count {
            break;
        }
    }
    assert!(failing * 20 > steps && failing * 10 < steps * 9, "{failing} of {steps} steps fail");
}

#[test]
fn follows_ere_agrees() {
    agree(Kind::Follows, 0, 80, 7);
}

#[test]
fn never_ere_agrees() {
    agree(Kind::Never, 0, 80, 9);
}

#[test]
fn small_fsms_agree() {
    agree(Kind::Fsm(4), 0, 60, 16);
}

#[test]
fn fsms_past_one_word_of_states_agree() {
    agree(Kind::Fsm(140), 0, 12, 40);
}

#[test]
fn cfgs_agree() {
    agree(Kind::Cfg, 0, 80, 12);
}

#[test]
fn slices_of_one_key_agree() {
    KINDS.into_iter().for_each(|kind| agree(kind, 1, 12, 10));
}

#[test]
fn slices_of_two_keys_agree() {
    KINDS.into_iter().for_each(|kind| agree(kind, 2, 20, 12));
}

#[test]
fn slices_of_three_keys_agree() {
    KINDS.into_iter().for_each(|kind| agree(kind, 3, 20, 12));
}
