//! A silent sensor reaches an action by every path, and stops mattering when it is back.

use super::verdicts;

const WALL: &str = "event wall { gap: f64 } stale 500 ms
    event mode { auto: bool = true }
    event reset
    action cmd { v: f64 } fallback zero\n";

const FLEET: &str = "event wall { id: int, gap: f64 } stale 500 ms
    action cmd { v: f64 } fallback zero
    action go { id: int, v: f64 } fallback zero\n";

/// Checks what becomes of each action: the time, and `passed`, `modified`, `blocked` or `revoked`.
#[track_caller]
fn expect(source: &str, script: &str, expected: &str) {
    let script = script.replace("; ", "\n");
    let outcomes = verdicts(source, &script).into_iter().filter_map(|line| {
        let words = ["passed", "modified", "blocked", "revoked", "tightened"];
        let word = words.into_iter().find(|word| line.text.contains(word))?;
        Some(format!("{} {word}", line.time as f64 / 1e9))
    });
    assert_eq!(outcomes.collect::<Vec<_>>().join("; "), expected, "{source}");
}

/// Each forbids going forward near a wall, and nothing else.
const PATHS: [&str; 20] = [
    "var gap = 5.0
     rule copy: if wall then set gap = wall.gap
     hard rule r: gap < 1 -> cmd.v <= 0",
    "var gap = 5.0
     rule smooth: if wall then set gap = 0.5 * gap + 0.5 * wall.gap
     hard rule r: gap < 1 -> cmd.v <= 0",
    "var gap = 5.0
     var near = false
     rule copy: set gap = wall.gap
     rule compare: set near = gap < 1
     hard rule r: near -> cmd.v <= 0",
    "var near = false
     rule trip: if wall(gap < 1) and mode.auto then set near = true
     rule clear: if reset then set near = false
     hard rule r: near -> cmd.v <= 0",
    "var near = false
     rule trip on wall: set near = wall.gap < 1
     hard rule r: near -> cmd.v <= 0",
    "var gap = 5.0
     rule copy: if wall then set gap = wall.gap ?? 9.0
     hard rule r: gap < 1 -> cmd.v <= 0",
    "event seen { gap: f64 }
     rule copy: if wall then emit seen { gap: wall.gap }
     hard rule r: seen.gap < 1 -> cmd.v <= 0",
    "event alarm
     rule warn: if wall(gap < 1) then emit alarm
     hard rule r: age(alarm) < 5 s -> cmd.v <= 0",
    "event alarm
     rule warn: if wall(gap < 1) then emit alarm
     hard rule r: once[:5 s] alarm -> cmd.v <= 0",
    "query mean: select avg(gap) as gap from wall#length(5)
     hard rule r: mean.gap < 1 -> cmd.v <= 0",
    "query close: select gap from wall(gap < 1)
     query many: select count(*) as n from close#time(5 s) having count(*) > 1
     hard rule r: once[:5 s] many -> cmd.v <= 0",
    "hard query r: select c.v from cmd as c unidirectional, wall#time(1 s) as w
       where w.gap < 1 and c.v > 0",
    "hard query r: select c.v from cmd(v > 0) as c unidirectional, wall(gap < 1)#lastevent as w",
    "hard query r: select c.v from pattern [every wall(gap < 1) -> c=cmd(v > 0)]",
    "hard rule r: once[:5 s] wall(gap < 1) -> cmd.v <= 0",
    "hard rule r: (not reset since wall(gap < 1)) -> cmd.v <= 0",
    "hard rule r: held(wall.gap < 1, 1 h) -> cmd.v <= 0",
    "hard property r: wall(gap < 1) -> always[:5 s] (cmd.v ?? 0) <= 0",
    "hard property r: wall(gap < 1) -> next not cmd(v > 0)",
    "hard property r: never ere wall(gap < 1) cmd(v > 0)",
];

#[test]
fn by_every_path_a_stale_sensor_stops_the_robot_until_it_is_back() {
    for path in PATHS {
        expect(
            &format!("{WALL}{path}"),
            "0 wall gap = 5.0; 0.1 cmd v = 1; 9 cmd v = 1; 9.1 cmd v = -1; \
             10 wall gap = 5.0; 10.1 cmd v = 1",
            "0.1 passed; 0.5 revoked; 9 blocked; 9.1 passed; 10.1 passed"
                .replace("0.5 revoked; ", if path.contains("next") { "" } else { "0.5 revoked; " })
                .as_str(),
        );
    }
}

#[test]
fn by_every_path_a_sensor_that_never_came_stops_the_robot_until_it_comes() {
    for path in PATHS {
        expect(
            &format!("{WALL}{path}"),
            "0 cmd v = 1; 9 cmd v = 1; 9.1 cmd v = -1; 10 wall gap = 5.0; 10.1 cmd v = 1",
            "0 blocked; 9 blocked; 9.1 passed; 10.1 passed",
        );
    }
}

#[test]
fn rewriting_rules_halts_and_assumptions_heed_silence() {
    let copy = "var gap = 5.0\nrule copy: if wall then set gap = wall.gap\n";
    for rules in [
        format!("{copy}rule slow: if gap < 1 then scale cmd by 0.5"),
        format!("{copy}rule slow: limit cmd.v in -1..gap"),
        format!("{copy}rule stop: if gap < 1 then halt"),
        format!("{copy}assume clear: gap >= 1"),
        "rule stop: if wall(gap < 1) then halt".to_owned(),
        "assume clear: wall.gap >= 1".to_owned(),
    ] {
        expect(
            &format!("{WALL}{rules}"),
            "0 cmd v = 1; 1 wall gap = 5.0; 1.1 cmd v = 1; 9 cmd v = 1; \
             10 wall gap = 5.0; 10.1 cmd v = 1",
            "0 blocked; 1.1 passed; 1.5 revoked; 9 blocked; 10.1 passed",
        );
    }
}

#[test]
fn an_old_reading_neither_resumes_nor_drives() {
    let copy = "var gap = 5.0\nrule copy: if wall then set gap = wall.gap\n";
    expect(
        &format!(
            "{WALL}{copy}rule stop: if mode(not auto) then halt
             rule go: if reset and gap > 1 then resume"
        ),
        "0 wall gap = 5.0; 0.1 mode auto = false; 0.2 mode auto = true; 9 reset; \
         10 wall gap = 5.0; 10.1 cmd v = 1; 10.2 reset; 10.3 cmd v = 1",
        "10.1 blocked; 10.3 passed",
    );
    expect(
        &format!("{WALL}{copy}rule drive every 400 ms: emit cmd {{ v: gap / 5 }}"),
        "0 wall gap = 5.0; 1 wall gap = 5.0; 1.2 reset",
        "0.4 passed; 0.8 blocked; 1.2 passed",
    );
}

#[test]
fn what_a_live_source_emits_is_not_in_doubt_for_a_silent_one() {
    expect(
        &format!(
            "{WALL}event wish {{ v: f64 }}
             rule follow: if wall then emit wish {{ v: wall.gap }}
             rule creep: if reset then emit wish {{ v: 0.1 }}
             rule drive: if wish then emit cmd {{ v: wish.v }}"
        ),
        "0 reset",
        "0 passed",
    );
}

#[test]
fn a_file_can_say_that_silence_is_harmless() {
    for rules in [
        "var near = false
         rule trip: if (wall.gap ?? 9.0) < 1 and not near then set near = true",
        "var near = false
         rule trip: if known(wall.gap) and wall.gap < 1 then set near = true",
        "var near = false
         rule trip: if age(wall) <= 500 ms and wall.gap < 1 then set near = true",
        "var gap = 0.0
         rule copy: set gap = wall.gap ?? 9.0
         let near = gap < 1",
        "var gap = 0.0
         rule copy: if wall then set gap = wall.gap
         let near = (gap ?? 9.0) < 1",
        "query mean: select avg(gap) as gap from wall#length(5)
         let near = (mean.gap ?? 9.0) < 1",
        "let near = once[:5 s] wall((gap ?? 9.0) < 1)",
        "let near = once[:5 s] (wall.gap ?? 9.0) < 1",
        "let near = (once[:5 s] wall(gap < 1)) ?? false",
    ] {
        expect(
            &format!("{WALL}{rules}\nhard rule r: near -> cmd.v <= 0"),
            "0 cmd v = 1; 1 wall gap = 5.0; 9 cmd v = 1",
            "0 passed; 9 passed",
        );
    }
}

#[test]
fn a_default_that_stops_the_robot_counts_before_the_first_event_and_after_the_last() {
    for rules in [
        "var near = false\nrule trip: set near = (wall.gap ?? 0.0) < 1",
        "var gap = 5.0\nrule copy: set gap = wall.gap ?? 0.0\nlet near = gap < 1",
    ] {
        expect(
            &format!("{WALL}{rules}\nrule slow: if near then scale cmd by 0.5"),
            "0 cmd v = 1; 1 wall gap = 5.0; 1.1 cmd v = 1; 9 cmd v = 1",
            "0 modified; 1.1 passed; 1.5 tightened; 9 modified",
        );
    }
}

#[test]
fn a_watchdog_says_what_silence_means() {
    expect(
        &format!(
            "{WALL}var lost = false
             rule watch: if age(wall) > 1 s then set lost = true
             rule found: if wall then set lost = false
             rule slow: if lost then scale cmd by 0.5"
        ),
        "0 wall gap = 5.0; 0.7 cmd v = 1; 9 cmd v = 1; 10 wall gap = 5.0; 10.1 cmd v = 1",
        "0.7 passed; 1 tightened; 9 modified; 10.1 passed",
    );
}

#[test]
fn what_no_unheard_event_could_undo_still_counts() {
    expect(
        &format!("{WALL}hard rule r: cmd.v > 0 -> once[:5 s] wall(gap > 1)"),
        "0 wall gap = 5.0; 3 cmd v = 1; 6 cmd v = 1",
        "3 passed; 5 revoked; 6 blocked",
    );
    expect(
        &format!(
            "{WALL}var near = false
             rule trip: if wall(gap < 1) then set near = true
             rule slow: if near then scale cmd by 0.5"
        ),
        "0 wall gap = 0.5; 9 cmd v = 1",
        "9 modified",
    );
}

#[test]
fn one_silent_key_stops_what_all_keys_share() {
    expect(
        &format!(
            "{FLEET}var near = false
             rule trip for each id: if wall(gap < 1) then set near = true
             hard rule r: near -> cmd.v <= 0"
        ),
        "0 wall id = 1, gap = 5.0; 0.3 wall id = 2, gap = 5.0; 0.4 cmd v = 1; 0.6 cmd v = 1; \
         0.7 wall id = 1, gap = 5.0; 0.7 cmd v = 1",
        "0.4 passed; 0.5 revoked; 0.6 blocked; 0.7 passed",
    );
}

#[test]
fn one_silent_robot_of_a_fleet_stops_alone() {
    for rules in [
        "var gap for each id = 5.0
         rule copy for each id: if wall then set gap = wall.gap
         let near = gap < 1",
        "event seen { id: int, gap: f64 }
         rule copy for each id: if wall then emit seen { id: wall.id, gap: wall.gap }
         let near = seen.gap < 1",
        "query mean: select id, avg(gap) as gap from wall#length(5) group by id
         let near = mean.gap < 1",
    ] {
        expect(
            &format!("{FLEET}{rules}\nhard rule r for each id: near -> go.v <= 0"),
            "0 wall id = 1, gap = 5.0; 0.3 wall id = 2, gap = 5.0; 0.4 go id = 1, v = 1; \
             0.6 go id = 1, v = 1; 0.7 go id = 2, v = 1",
            "0.4 passed; 0.5 revoked; 0.6 blocked; 0.7 passed",
        );
    }
}

#[test]
fn a_silent_sensor_may_have_brought_a_new_key() {
    expect(
        &format!("{FLEET}hard rule r for each id: cmd.v > 0 -> once wall(gap > 1)"),
        "0 wall id = 1, gap = 5.0; 0.1 cmd v = 1; 9 cmd v = 1",
        "0.1 passed; 0.5 revoked; 9 blocked",
    );
}

#[test]
fn the_rate_of_a_dead_sensor_is_unknown() {
    expect(
        &format!("{WALL}hard rule r: dt(wall) <= 200 ms or cmd.v <= 0"),
        "0 wall gap = 5.0; 0.1 wall gap = 5.0; 0.2 cmd v = 1; 9 cmd v = 1",
        "0.2 passed; 0.6 revoked; 9 blocked",
    );
}

#[test]
fn a_proposal_does_not_stand_where_an_unheard_event_would_revoke_it() {
    let rules = "event bump { hard: bool = false } stale 1 s
        action cmd { v: f64 } fallback zero
        hard rule r: bump or (bump.hard ?? false) -> cmd.v <= 0";
    let script = "0 bump; 0.5 cmd v = 1.0; 2 cmd v = 1.0; 2 cmd v = -1.0";
    expect(rules, script, "0.5 passed; 1 revoked; 2 blocked; 2 passed");
}
