//! Many rules, actions or keys at once.

use wai_gate::Detail;

use super::{play, verdicts};

/// `count` copies of the line, each with its number for `$`.
fn copies(count: usize, line: &str) -> String {
    (0..count).map(|number| line.replace('$', &number.to_string()) + "\n").collect()
}

const STOP: &str = "action cmd { v: f64 } fallback zero
    var stopped = false
    hard rule still: if stopped then cmd.v == 0\n";

#[test]
fn code_grows_in_step_with_the_rules() {
    for line in [
        "event e$ rule r$: if age(e$) > 1 s then set stopped = true",
        "event e$ { x: f64 } stale 1 s rule r$: if held(e$.x > 1, 1 s) then set stopped = true",
        "event e$ { xs: [f64] } rule r$: if min(e$.xs) < 1 then set stopped = true",
        "event e$ rule r$: if e$ then set stopped = true hard rule c$ reports: e$ -> not stopped",
        "event e$ { x: f64 } stale 1 s action a$ { v: f64 } stale 1 s fallback zero
         rule r$: if e$.x > 1 then halt",
        "action a$ { v: f64 } stale 1 s fallback zero rule r$: if a$.v > 1 then halt",
    ] {
        let [few, many] = [25, 100].map(|count| {
            let program = wai::compile(&format!("{STOP}{}", copies(count, line))).unwrap();
            wai_lower::lower(&program, Detail::Causes).unwrap().to_string().lines().count()
        });
        assert!(many < 5 * few, "{few} lines of IR, then {many}: {line}");
    }
}

#[test]
fn any_of_many_watchdogs_stops_the_action() {
    let rules =
        copies(30, "event e$ rule r$: if age(e$) > 1 s and age(e$) < inf then set stopped = true");
    play(
        &format!("{STOP}{rules}"),
        "0 e3
         0.5 e17
         0.75 e3
         1 cmd v = 1.0
         > 1 cmd efficient passed {v: 1}
         2
         > 1.5 cmd revoked [still] {v: 0}",
    );
}

#[test]
fn one_of_many_actions_halts_them_all() {
    let rules = copies(30, "action a$ { v: f64 = 0 } fallback zero rule r$: if a$.v > 1 then halt");
    play(
        &rules,
        "0 a4 v = 1.0
         > 0 a4 efficient passed {v: 1}
         2 a20 v = 2.0
         > 2 halt by r20
         > 2 a20 efficient blocked {v: 0}
         > 2 a4 revoked {v: 0}
         3 a4 v = 1.0
         > 3 a4 efficient blocked {v: 0}",
    );
}

const FLEET: &str = "event wall { id: int, gap: f64 } stale 3 s
    event beat { id: int }
    event mode { limit: f64 = 1 }
    event bell
    action go { id: int, v: f64 } stale 5 s fallback { id: KEY, v: 0 }\n";

/// Rules that judge each robot by itself.
const SOLITARY: [&str; 6] = [
    "hard rule r EACH: go.v <= wall.gap",
    "hard rule r EACH: go.v <= min(wall.gap, mode.limit)",
    "hard rule r EACH: age(beat) < 2 s and go.v < 3 or go.v == 0",
    "rule r EACH: limit go.v in 0..wall.gap
     hard rule shared: go.v <= mode.limit + 1",
    "var near EACH = false
     rule copy EACH: set near = wall.gap < 1
     hard rule r EACH: near or held(mode.limit < 1, 1 s) -> go.v == 0",
    "var slow = false
     rule ring: if bell then set slow = not slow
     hard rule r EACH: slow and once[:2 s] beat -> go.v <= 1",
];

#[test]
fn each_robot_of_a_fleet_fares_as_it_would_alone() {
    let mut revoked = 0;
    for (seed, rules) in (0..36).zip(SOLITARY.iter().cycle()) {
        let (mut random, mut time) = (fastrand::Rng::with_seed(seed), 0);
        let mut script = Vec::new();
        for _ in 0..120 {
            time += random.u32(0..3) * 25;
            let (id, value) = (random.usize(0..4), f64::from(random.u32(0..8)) / 2.0);
            let (id, event) = match random.u32(0..10) {
                0..3 => (Some(id), format!("wall id = {id}, gap = {value:?}")),
                3..5 => (Some(id), format!("beat id = {id}")),
                5 => (None, [format!("mode limit = {value:?}"), "bell".into()][id % 2].clone()),
                _ => (Some(id), format!("go id = {id}, v = {:?}", 0.25 + value / 2.0)),
            };
            script.push((id, format!("{}.{:02} {event}", time / 100, time % 100)));
        }
        let released = |each: &str, robot: usize, is_alone: bool| {
            let own = script.iter().filter(|it| !is_alone || it.0.is_none_or(|id| id == robot));
            let script: String = own.map(|it| format!("{}\n", it.1)).collect();
            let source = format!("{FLEET}{rules}").replace("EACH", each);
            let lines = verdicts(&source.replace("KEY", &robot.to_string()), &(script + "99"));
            let own = lines.into_iter().filter(|it| it.text.contains(&format!("{{id: {robot},")));
            own.map(|line| (line.time, line.text)).collect::<Vec<_>>()
        };
        let robot = seed as usize % 4;
        let alone = released("", robot, true);
        assert_eq!(released("for each id", robot, false), alone, "seed {seed}");
        revoked += alone.iter().filter(|it| it.1.contains("revoked")).count();
    }
    assert!(revoked > 50, "{revoked}");
}

#[test]
fn an_action_whose_key_was_rewritten_follows_the_slice_that_it_was_proposed_in() {
    for redirect in ["if go.id == 0 then set go.id = 1", "limit go.id in 1..5"] {
        play(
            &format!(
                "event wall {{ id: int, gap: f64 }}
                 action go {{ id: int, v: f64 }} fallback zero
                 rule redirect: {redirect}
                 rule slow for each id: limit go.v in 0..wall.gap"
            ),
            "0 wall id = 0, gap = 5.0
             1 go id = 0, v = 3.0
             > 1 go efficient modified {id: 1, v: 3}
             2 wall id = 0, gap = 1.0
             > 2 go tightened {id: 1, v: 1}",
        );
    }
}

/// `??` lets the action through while `room` is hidden. The sensor's return writes nothing new.
#[test]
fn a_standing_action_is_judged_again_when_a_sensor_comes_back() {
    const BY_EVENT: &str = "event seen { room: f64 }
        let room = seen.room
        rule copy: if scan and scan.d < 2 then emit seen { room: scan.d }";
    const BY_VAR: &str = "var room: f64 = 0
        rule copy for each id: if scan and scan.d < 2 then set room = scan.d";
    let crowd = "var late = false\n".to_string()
        + &copies(14, "event e$ rule r$: if e$ and scan.d > 9 then set late = true");
    for (rules, others) in [(BY_EVENT, ""), (BY_EVENT, &crowd), (BY_VAR, "")] {
        for each in ["", "for each id"] {
            let source = format!(
                "event scan {{ id: int, d: f64 }} stale 1 s
                 action go {{ id: int, v: f64 }} fallback zero
                 hard rule fits {each}: go.v <= (room ?? 5)
                 {rules}
                 {others}"
            );
            let script = "0 scan id = 2, d = 1.0\n2 go id = 1, v = 3.0\n3 scan id = 2, d = 4.0";
            let last = verdicts(&source, script).pop().unwrap().text;
            assert!(last.contains("go revoked [fits]"), "{last}\n{source}");
        }
    }
}
