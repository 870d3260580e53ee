//! Verdicts as the gate tells them to people.

use super::Live;

/// What the gate says of a range of 2 m, a command of that speed, and a range of 0.5 m.
fn told(clause: &str, rule: &str, speed: f64) -> Vec<String> {
    let rules = format!(
        "const LAG = 2 s
        event range {{ distance: f64<m> }} stale 5 s
        action cmd {{ v: f64<m/s>, w: f64<rad/s> }} stale 5 s fallback zero {clause}
        hard rule front_field: cmd.v * LAG <= range.distance
        soft rule gentle: cmd.v < 0.1 m/s
        {rule}"
    );
    // A log with a `--set` is replayed in the gate's own words.
    let mut live = Live::start(&rules, &["--set", "LAG=1 s"]);
    live.range(0.0, 2.0).propose(1.0, speed);
    live.range(2.0, 0.5).end();
    let text = live.folder.wai(&["run", "rules.wai", "log.mcap"]).stdout;
    let lines = text.lines().filter_map(|line| Some(line.split_once(" s  ")?.1.to_owned()));
    lines.filter(|line| line.starts_with("cmd")).collect()
}

#[test]
fn a_modified_command_names_what_changed_it_and_no_violation() {
    let repaired =
        ["cmd modified by `repair slower` to meet front_field", "cmd tightened by `repair slower`"];
    assert_eq!(told("repair slower", "", 3.0), repaired);
    let halve = "rule halve: scale cmd by 0.5";
    let rewritten = told("", halve, 3.0);
    assert_eq!(rewritten[0], "cmd modified by halve to meet front_field");
    assert!(rewritten[1].starts_with("cmd revoked: front_field violated"), "{rewritten:?}");
    assert_eq!(told("", halve, 0.5), ["cmd modified by halve"]);
    let both = "cmd modified by halve (and `repair slower`, if needed) to meet front_field";
    assert_eq!(told("repair slower", halve, 9.0)[0], both);
}
