//! The editor, the report and the terminal tell of the same findings.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::client::Editor;
use crate::support::Folder;

/// Counts by title, such as `go revoked by near`.
type Counts = BTreeMap<String, u64>;

const RULES: &str = "
use belt as left under \"/left\"
use belt as right under \"/right\"
event wall { gap: f64<m> }
event motor { heat: f64 }
event reset
action go { v: f64<m/s> } fallback zero
hard rule near: if wall.gap < 1 m then go.v <= 0 m/s
hard rule hot: if motor.heat in 50..60 then go.v <= 0 m/s
soft rule calm: go.v <= 1.5 m/s
rule narrow: if wall.gap in 2 m..3 m then limit go.v in 0..0.1 m/s
rule warm: if motor.heat in 30..40 then scale go by 0.5
rule crash: if wall.gap < 0 m then halt
rule melt: if motor.heat > 100 then halt
rule back: if reset then resume";

const BELT: &str = "event feed { v: f64<m/s> } hard rule rated: feed.v <= 1 m/s";

/// Each line is an event and its one value.
const SCRIPT: &str = "wall 5, motor 0, go 1, wall 0.5, wall 5, go 1, motor 55, motor 0, go 2, \
    motor 55, go 1, motor 0, go 0, wall 2.5, go 1, go 0, wall 5, motor 35, go 1, go 1, motor 0, \
    wall 2.5, go 1, wall -1, wall 5, reset 0, go 1, motor 200, go 1, \
    left.feed 2, right.feed 2";

fn trace() -> String {
    let line = |(time, step): (usize, &str)| {
        let (event, value) = step.split_once(' ').unwrap();
        let value: f64 = value.parse().unwrap();
        let record =
            json!({ "time_s": time, "event": event, "gap": value, "heat": value, "v": value });
        format!("{record}\n")
    };
    SCRIPT.split(", ").enumerate().map(line).collect()
}

fn times(words: &str) -> u64 {
    let before = words.split_once(" times").map_or("1", |(before, _)| before);
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

/// Adds an episode under each of the rules that it names, as in `near violated, rules.wai:8`.
fn add<'a>(counts: &mut Counts, title: &str, count: u64, rules: impl Iterator<Item = &'a str>) {
    let names = rules.filter_map(|rule| rule.split_once(", ")?.0.split(' ').next());
    let mut titles: Vec<_> = names.map(|name| format!("{title} by {name}")).collect();
    titles.extend(titles.is_empty().then(|| title.to_owned()));
    titles.into_iter().for_each(|title| *counts.entry(title).or_default() += count);
}

fn of_terminal(text: &str) -> Counts {
    let mut counts = Counts::new();
    let (episodes, _table) = text.split_once("\n\ncheck ").unwrap();
    for episode in episodes.split("\n\n") {
        let headline = episode.lines().next().unwrap();
        let is_title = |word: &&str| *word != "at" && word.parse::<u64>().is_err();
        let title = Vec::from_iter(headline.split(' ').take_while(is_title)).join(" ");
        let rules = episode.lines().filter_map(|line| line.strip_prefix("  rule "));
        add(&mut counts, &title, times(headline), rules.map(str::trim));
    }
    counts
}

fn of_report(page: &str) -> Counts {
    let data = page.split_once("-findings\">").unwrap().1.split("</script>").next().unwrap();
    let (data, mut counts) = (serde_json::from_str::<Value>(data).unwrap(), Counts::new());
    for it in data["findings"].as_array().unwrap() {
        let details = it["details"].as_array().unwrap().iter();
        let rules = details.filter(|it| it[0] == "rule").map(|it| it[1].as_str().unwrap());
        add(&mut counts, it["title"].as_str().unwrap(), it["count"].as_u64().unwrap(), rules);
    }
    counts
}

fn of_editor(editor: &mut Editor) -> Counts {
    editor.command("wai.replay", json!([editor.uri, editor.folder.path("trace")]));
    let files = [editor.uri.clone(), editor.uri_of("belt.wai")];
    let found = editor.settled(&files).into_iter().filter(|it| it["code"] == "replay");
    let count = |finding: Value| {
        let message = finding["message"].as_str().unwrap();
        let (title, rest) = message["trace: ".len()..].split_once(", ").unwrap();
        (title.to_owned(), times(rest))
    };
    found.map(count).collect()
}

#[test]
fn every_screen_gives_each_rule_its_own_count() {
    let folder = Folder::new(RULES, &trace());
    folder.write("belt.wai", BELT);
    let terminal = of_terminal(&folder.run(&["--all", "--report", "page.html"]).exits(1).stdout);
    for (title, count) in [
        ("go revoked by near", 2),
        ("go revoked by hot", 2),
        ("go modified by narrow", 2),
        ("go modified by warm", 2),
        ("halted by crash", 1),
        ("halted by melt", 1),
        ("calm violated", 1),
        ("left.rated violated", 1),
        ("right.rated violated", 1),
    ] {
        assert_eq!(terminal.get(title), Some(&count), "{title} in {terminal:#?}");
    }
    assert_eq!(of_report(&String::from_utf8(folder.read("page.html")).unwrap()), terminal);
    assert_eq!(of_editor(&mut Editor::start(folder, RULES, true)), terminal);
}

#[test]
fn a_replay_never_says_nothing_of_a_soft_violation_or_a_cut() {
    let mut editor = Editor::new("event e { x: f64 } soft rule low: e.x < 1");
    let mut replay = |trace: &str| {
        editor.folder.write("trace", trace);
        editor.command("wai.replay", json!([editor.uri, editor.folder.path("trace")]))
    };
    assert_eq!(replay("{\"time\":0.5,\"x\":2}\n"), "trace: 1 event, found 1 soft");
    let cut = replay("{\"time\":0.5,\"x\":0}\n{\"time\":1,");
    assert!(cut.as_str().unwrap().contains("nothing up to where it is cut short"), "{cut}");
}
