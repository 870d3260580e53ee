//! Small finite programs, whose every reachable state can be visited with the ordinary gate.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;
use wai::proof::{self, Options, Question, Record, Standing};
use wai::{ActionClass, Happened, Monitor, Value};

use super::{compile, monitor, replay};

const CONTEXT: [&str; 5] = ["e.p", "e.n == 1", "e.n < 2", "a", "b"];
const ACTION: [&str; 5] = ["cmd.k == 0", "cmd.k > 1", "cmd.k < e.n", "cmd.k == e.n", "cmd.k != 2"];

fn condition(rng: &mut Rng, atoms: &[&str], depth: u32) -> String {
    let operator = ["and", "or", "->"][rng.usize(..3)];
    match rng.u32(..2 + depth) {
        0 => format!("({})", atoms[rng.usize(..atoms.len())]),
        1 => format!("(not {})", atoms[rng.usize(..atoms.len())]),
        _ => format!(
            "({} {operator} {})",
            condition(rng, atoms, depth - 1),
            condition(rng, atoms, depth - 1)
        ),
    }
}

/// The values of `a`, `b`, `e.p` and `e.n`.
type State = (bool, bool, bool, i64);

fn record(event: &str, fields: &[(&str, Value)]) -> Record {
    let fields = fields.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
    Record { time: 0, event: Some(event.into()), fields }
}

/// The names of the checks that are reported at a `look` after the trace.
fn look(monitor: &Monitor, trace: &[Record]) -> BTreeSet<String> {
    let happened = replay(monitor, &[trace, &[record("look", &[])]].concat());
    let names = happened.iter().filter_map(|what| match what {
        Happened::Check { check, .. } => Some(monitor.program()[*check].item.name.clone()),
        _ => None,
    });
    names.collect()
}

#[test]
fn verdicts_agree_with_enumeration() {
    let mut outcomes = BTreeSet::new();
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut rules = "event e { p: bool, n: int in 0..2 } event look { }
            action cmd { k: int in 0..3 } fallback { k: 0 }
            var a: bool = false  var b: bool = false\n"
            .to_owned();
        // No input can make a `var` unknown, so known inputs reach every state.
        let safe = ["(e.p ?? false)", "(e.n ?? 0) == 1", "a", "b"];
        for var in ["a", "b"] {
            let [when, value] = [1, 2].map(|depth| condition(rng, &safe, depth));
            rules += &format!("rule set_{var} on e: if {when} then set {var} = {value}\n");
        }
        for name in ["x", "y", "z"] {
            let [premise, demand] = [&CONTEXT, &ACTION].map(|atoms| condition(rng, atoms, 1));
            rules +=
                &format!("hard rule {name}: known(e.p) and known(e.n) and {premise} -> {demand}\n");
        }
        let claim = format!("e -> {}", condition(rng, &["a", "b"], 3));
        let watched = monitor(compile(&format!(
            "{rules} hard rule a_set on look: not a  hard rule b_set on look: not b
             hard rule broken on look: {}",
            &claim[5..]
        )));

        let (mut seen, mut pending) = (BTreeSet::<State>::new(), VecDeque::from([Vec::new()]));
        let (mut some_permitted, mut always_permitted, mut is_fallback_safe, mut is_true) =
            (false, true, true, true);
        while let Some(trace) = pending.pop_front() {
            for (p, n) in [false, true].into_iter().flat_map(|p| (0..3).map(move |n| (p, n))) {
                let trace =
                    [&trace[..], &[record("e", &[("p", Value::Bool(p)), ("n", Value::Int(n))])]]
                        .concat();
                let reported = look(&watched, &trace);
                if !seen.insert((reported.contains("a_set"), reported.contains("b_set"), p, n)) {
                    continue;
                }
                let permitted = [0, 1, 2, 3].map(|k| {
                    let happened = replay(
                        &watched,
                        &[&trace[..], &[record("cmd", &[("k", Value::Int(k))])]].concat(),
                    );
                    happened.iter().any(|it| {
                        matches!(it, Happened::Action { class: ActionClass::Efficient, .. })
                    })
                });
                some_permitted |= permitted.contains(&true);
                always_permitted &= permitted.contains(&true);
                is_fallback_safe &= permitted[0];
                is_true &= !reported.contains("broken");
                pending.push_back(trace);
            }
        }

        let source = format!("{rules} prove claimed: {claim}");
        let answers =
            proof::verify(&compile(&source), &Options { warnings: false, ..Options::default() })
                .unwrap();
        for (question, holds) in [
            (Question::Satisfiable, some_permitted),
            (Question::DilemmaFree, always_permitted),
            (Question::FallbackSafe, is_fallback_safe),
            (Question::Claim, is_true),
        ] {
            let expected = if holds { Standing::Proved } else { Standing::Refuted };
            let statuses: Vec<_> =
                answers.iter().filter(|it| it.question == question).map(|it| it.status).collect();
            assert!(
                statuses.iter().all(|it| *it == expected) && !statuses.is_empty(),
                "{source}\n{question:?}: {answers:#?}"
            );
            outcomes.insert((question, holds));
        }
    }
    assert!(outcomes.len() >= 7, "{outcomes:?}");
}
