//! `wai diff` on the examples, and on what engineers do to them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use wai::proof::{self, Options, Relation};

use super::compile;

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")
}

#[test]
fn every_example_is_equivalent_to_itself() {
    let (mut pending, mut count) = (vec![examples()], 0);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "wai") {
            let [old, new] = [(); 2].map(|()| wai::load(&path, &[]).unwrap().program);
            let comparison = proof::diff(&old, &new, &Options::default()).unwrap();
            assert_eq!(comparison.relation, Relation::Equivalent, "{path:?}");
            count += 1;
        }
    }
    assert!(count > 30);
}

/// Each edit replaces a text, or with none adds to the end. Undoing it must give the opposite.
fn judge(file: &str, edits: &[(&str, &str, Relation)]) {
    let old = std::fs::read_to_string(examples().join(file)).unwrap();
    let options = Options { timeout: Duration::from_secs(600), ..Options::default() };
    for &(from, to, relation) in edits {
        let new = if from.is_empty() { format!("{old}\n{to}") } else { old.replace(from, to) };
        assert_ne!(old, new, "{from}");
        let opposite = if relation == Relation::Stricter { Relation::Looser } else { relation };
        for (old, new, expected) in [(&old, &new, relation), (&new, &old, opposite)] {
            let found = proof::diff(&compile(old), &compile(new), &options).unwrap();
            assert_eq!(found.relation, expected, "{from} -> {to}\n{found:?}");
        }
    }
}

#[test]
fn of_a_forklift() {
    use Relation::*;
    let load = "event load { mass: f64<kg> = 0 kg, height: f64<m> = 0 m } stale never\n";
    let person = "event person { distance: f64<m> } stale 300 ms\n";
    judge(
        "forklift.wai",
        &[
            (&format!("{load}{person}"), &format!("{person}// Moved.\n{load}"), Equivalent),
            ("creep_when_raised", "a_creep", Equivalent),
            ("1200 kg", "1000 kg", Equivalent),
            (
                "",
                "soft rule gentle: abs(drive.turn) <= person.distance * 1 rad/s / 1 m",
                Equivalent,
            ),
            ("", "hard rule beat every 1 s: age(person) < 5 s", Equivalent),
            ("", "hard rule top: drive.speed <= 2 m/s", Stricter),
            ("person.distance < 1 m", "person.distance < 1.5 m", Stricter),
            ("-0.3 m/s..0.3 m/s", "-0.2 m/s..0.2 m/s", Stricter),
            // At 0.9 m only the new rules clamp an infinite speed, which the old ones block.
            ("load.height > 1 m", "load.height > 0.8 m", Incomparable),
            ("stale 300 ms", "stale 200 ms", Stricter),
        ],
    );
}

#[test]
fn of_an_arm() {
    use Relation::*;
    judge(
        "arm.wai",
        &[
            ("largest_jump", "jump", Equivalent),
            ("", "soft rule small: largest_jump <= 2 deg", Equivalent),
            ("", "hard rule elbow: target.position[1] >= 0 deg", Stricter),
            ("<= 10 deg", "<= 5 deg", Stricter),
            ("110 deg, 150", "100 deg, 150", Stricter),
            ("40 N*m for", "30 N*m for", Stricter),
        ],
    );
}

#[test]
fn of_a_controller() {
    use Relation::*;
    judge(
        "kobuki/controller.wai",
        &[
            ("left_bumper", "port_bumper", Equivalent),
            ("", "hard rule wheels_down: not (left_wheel and right_wheel)", Equivalent),
            ("", "hard rule slow: abs(cmd.angular.z) <= 0.3 rad/s", Stricter),
            ("-0.1 m/s", "-0.2 m/s", Incomparable),
        ],
    );
}

#[test]
fn of_a_navigation_stack() {
    use Relation::*;
    judge(
        "navigation.wai",
        &[
            ("rule watch", "rule hand_on", Equivalent),
            ("", "soft rule calm: monitor.cmd.linear.x <= 0.1 m/s", Equivalent),
        ],
    );
    // A witness takes a search through the geometry of a scan, which need not end in time.
    let old = std::fs::read_to_string(examples().join("navigation.wai")).unwrap();
    for new in [
        format!("{old} hard rule turn: abs(monitor.cmd.angular.z) <= 1 rad/s"),
        old.replace("STOP_HOLD: 0 s", "STOP_HOLD: 0 s, COMMAND_TIMEOUT: 0.5 s"),
    ] {
        let [old, new] = [&old, &new].map(|source| compile(source));
        let options = Options { timeout: Duration::from_secs(1), ..Options::default() };
        let found = proof::diff(&old, &new, &options).unwrap();
        assert!(matches!(found.relation, Stricter | NoLooser), "{found:?}");
        assert!(!proof::is_plainly_no_looser(&new, &old));
    }
}

#[test]
fn form_alone_does_not_vouch_for_what_may_send_something_else() {
    let header = "event e { p: bool } event horn { pitch: int } to \"horn\"";
    let top = "hard rule top: cmd.v <= 1";
    for (old, from, to) in [
        ("action cmd { v: f64 } repair nearest\n", "\n", top),
        (
            "action cmd { v: f64 } fallback zero rule r: if cmd(v == 0) then emit horn { pitch: 1 }\n",
            "\n",
            top,
        ),
        (
            "rule a: if e then emit horn { pitch: 1 } rule b: if e then emit horn { pitch: 2 }",
            "rule a",
            "rule c",
        ),
        (
            "action cmd { id: int, v: f64 } fallback zero\n",
            "\n",
            "soft rule s for each id: cmd.v <= 1",
        ),
        (
            "action cmd { v: f64 } fallback { v: 2 } rule r: if e.p then scale cmd by 0.5\n",
            "\n",
            top,
        ),
        // A value that is stale latches nothing.
        ("event d { x: f64 } stale 2 s action cmd rule r on e: if d.x < 1 then halt", "2 s", "1 s"),
        (
            "event d { x: f64 } stale 2 s action cmd hard rule r on cmd: (d.x ?? 9) > 1",
            "2 s",
            "1 s",
        ),
        // The tick has the action judged again, when `prev` is another.
        (
            "action cmd { v: f64 } fallback zero var n: int = 0 rule count every 9 s: set n = 1
             hard rule h: prev e.p or cmd.v <= n hard rule beat every 1 s: e.p",
            "hard rule beat every 1 s: e.p",
            "",
        ),
    ] {
        let new = old.replace(from, &format!(" {to}"));
        let [old, new] = [old, &new].map(|rules| compile(&format!("{header} {rules}")));
        assert!(!proof::is_plainly_no_looser(&old, &new), "{to}");
    }
}

#[test]
fn blocking_an_action_is_not_stricter_where_its_release_stops_another() {
    let head = "action arm { v: f64 } action cmd { v: f64 } fallback zero\n";
    let latch = "var out: bool = false rule w: if arm(v > 1) then set out = true\n";
    for link in [
        format!("{latch}hard rule still on cmd: out -> cmd.v <= 0"),
        format!("{latch}rule slow: if out then limit cmd.v in -0.1..0.1"),
        "rule stop: if arm(v > 1) then halt".to_owned(),
    ] {
        let old = compile(&format!("{head}{link}"));
        let new = compile(&format!("{head}{link}\nhard rule short: arm.v <= 1"));
        assert!(!proof::is_plainly_no_looser(&old, &new), "{link}");
    }
    let [old, new] = ["", "hard rule short: arm.v <= 1"].map(|added| {
        compile(&format!("{head}{latch}hard rule still on cmd: out -> cmd.v <= 0\n{added}"))
    });
    let relation = proof::diff(&old, &new, &Options::default()).unwrap().relation;
    assert_eq!(relation, Relation::Incomparable);
}
