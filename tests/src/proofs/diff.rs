//! Comparing two rule sets.

use wai::proof::{self, Options, Relation};
use wai::{Happened, Outcome};

use super::{compile, monitor, replay};

const HEADER: &str = "
    event e { x: f64 in 0..10, p: bool }
    event scan { ranges: [f32] }
    action cmd { v: f64 } fallback zero";

const LATCH: &str = "
    var stopped: bool = false
    rule latch: if e.p then set stopped = true
    hard rule stop: stopped -> cmd.v <= 0";

#[test]
fn relations_and_their_witnesses() {
    use Relation::*;
    let near = "hard rule near: min(r for r in scan.ranges) < 1 -> cmd.v <= 0";
    let renamed = LATCH.replace("stopped", "halted_once");
    let cases = [
        (
            "hard rule a: abs(cmd.v) <= 1",
            "hard rule b: cmd.v <= 1 hard rule c: cmd.v >= -1",
            Equivalent,
        ),
        ("hard rule a: cmd.v <= 1", "hard rule a: cmd.v < 1", Stricter),
        ("hard rule a: cmd.v <= 1", "hard rule a: cmd.v <= 1 or e.p", Looser),
        ("hard rule a: cmd.v <= 1", "hard rule a: cmd.v >= -1", Incomparable),
        ("hard rule a: cmd.v <= 1", "hard rule a: cmd.v <= 1 soft rule b: cmd.v <= 0", Equivalent),
        // It blocks while `x` is unknown.
        (
            "hard rule a: cmd.v <= 1",
            "hard rule a: cmd.v <= 1 and (e.x >= 0 or cmd.v == 0)",
            Stricter,
        ),
        ("rule a: limit cmd.v in -1..1", "rule a: limit cmd.v in -2..2", Looser),
        ("rule a: limit cmd.v in -1..1", "hard rule a: abs(cmd.v) <= 1", Incomparable),
        (near, near, Equivalent),
        (near, &format!("{near} hard rule top: cmd.v <= 1"), Stricter),
        (LATCH, &renamed, Equivalent),
        (LATCH, "hard rule stop: e.p -> cmd.v <= 0", Incomparable),
        (
            LATCH,
            &format!(
                "{LATCH} rule free priority 1: if e.x > 9 and not e.p then set stopped = false"
            ),
            Looser,
        ),
    ];
    for (old, new, relation) in cases {
        let programs = [old, new].map(|rules| compile(&format!("{HEADER}\n{rules}")));
        let comparison = proof::diff(&programs[0], &programs[1], &Options::default()).unwrap();
        assert_eq!(comparison.relation, relation, "{old}\n{new}\n{comparison:?}");
        for (difference, allows) in [(comparison.only_old, 0), (comparison.only_new, 1)] {
            let Some(difference) = difference else { continue };
            for (index, program) in programs.iter().enumerate() {
                let steps_in =
                    replay(&monitor(program.clone()), &difference.witness).iter().any(|what| {
                        match what {
                            Happened::Action { decision, .. } => {
                                decision.outcome != Outcome::Passed
                            }
                            other => matches!(other, Happened::Revoke { .. }),
                        }
                    });
                assert_eq!(steps_in, index != allows, "{old}\n{new}\n{difference:?}");
            }
        }
    }
}

#[test]
fn a_field_whose_unit_changed_cannot_be_compared() {
    let [old, new] =
        ["m/s", "km/h"].map(|unit| compile(&format!("action cmd {{ v: f64<{unit}> }}")));
    let error = proof::diff(&old, &new, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("`cmd.v`"), "{error}");
}

#[test]
fn an_event_whose_topic_changed_cannot_be_compared() {
    let [old, new] =
        ["front", "rear"].map(|topic| compile(&format!("event e {{ p: bool }} from {topic:?}")));
    let error = proof::diff(&old, &new, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("another topic"), "{error}");
}

#[test]
fn a_tightening_does_not_hide_new_motion() {
    let old = compile(&format!("{HEADER} hard rule a: cmd.v <= 1"));
    let new = compile(&format!(
        "{HEADER} hard rule a: abs(cmd.v) <= 1 rule go: if e.p then emit cmd {{ v: 1 }}"
    ));
    assert_eq!(
        proof::diff(&old, &new, &Options::default()).unwrap().relation,
        Relation::Incomparable
    );
}
