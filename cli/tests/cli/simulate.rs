//! `wai simulate`

use serde_json::json;

use crate::support::{Folder, RULES, Ran};

const WALK: &str = "\
const UP = 0.5
const WALL = 100 m
event step every 100 ms
var x: f64<m> = 0 m
let is_up = bernoulli(UP)
rule walk: set x = x + (if is_up then 1 m else -1 m)
hard rule inside: x < WALL
";

fn simulate(folder: &Folder, options: &[&str]) -> Ran {
    folder.wai(&[&["simulate", "rules.wai"], options].concat())
}

#[test]
fn the_text_has_each_check_and_var_and_says_where_a_sweep_crosses_zero() {
    let ran = simulate(&Folder::new(WALK, ""), &["--steps=20", "--sweep=UP=0.2,0.9,1.0"]).exits(0);
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn json_has_every_time_and_setting_whatever_the_threads() {
    let folder = Folder::new(WALK, "");
    let options = [
        "--format=json",
        "--until=0.3s",
        "--every=0.2s",
        "--runs=50",
        "--ever=x > 1.5 m",
        "--sweep=UP=0.5,1.0",
        "--sweep=WALL=3 m..4 m",
    ];
    let [one, three] =
        ["-j1", "-j3"].map(|jobs| simulate(&folder, &[&options[..], &[jobs]].concat()).exits(1));
    assert_eq!(one.stdout, three.stdout);
    let sure = json!({"UP": "1.0", "WALL": "3 m"});
    let estimates = one.of_kind("estimate");
    let course = estimates
        .iter()
        .filter(|it| it["set"] == sure)
        .map(|it| json!([it["of"], it["time"], it["hits"]]));
    let expected = json!([
        ["check", 0.0, 0],
        ["check", 0.2, 0],
        ["check", 0.3, 50],
        ["ever", 0.0, 0],
        ["ever", 0.2, 50],
        ["ever", 0.3, 50],
    ]);
    assert_eq!(serde_json::Value::from_iter(course), expected);
    let failed = Vec::from_iter(one.of_kind("simulation").iter().map(|it| it["failed"] != 0));
    assert_eq!(failed, [true, true, false, false]);
}

#[test]
fn a_precision_that_is_not_reached_is_undecided() {
    let ran =
        simulate(&Folder::new(WALK, ""), &["--steps=3", "--precision=1%", "--runs=600"]).exits(3);
    assert!(ran.stdout.contains("the precision was not reached in 600 runs"), "{ran:?}");
}

#[test]
fn a_question_stays_text_on_the_page() {
    let folder = Folder::new(WALK, "");
    let question = r#"--expect=if "</script><b>" == "" then 0 m else x"#;
    simulate(&folder, &["--steps=9", "--sweep=UP=0.2,0.8", "--html=page.html", question]).exits(0);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.contains("&lt;/script&gt;&lt;b&gt;") && !page.contains("<b>"));
    assert_eq!(page.matches("<figure class=\"plot\"").count(), 2);
    simulate(&folder, &["--until=1s", "--set=UP=0.7", "--precision=0.5", "--html=page.html"])
        .exits(0);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(
        ["--until 1s", "--set UP=0.7", "--precision 0.5", "--runs 16777216"]
            .iter()
            .all(|it| page.contains(it))
    );
    assert!(!page.contains("--steps"));
}

#[test]
fn exact_results_have_the_same_lines_with_the_least_and_the_greatest() {
    let model = WALK.replace("bernoulli(UP)", "bernoulli(if dares then UP else 0.25)")
        + "let dares = choose([false, true])";
    let (folder, options) = (Folder::new(&model, ""), ["--exact", "--steps=2", "--set=WALL=2 m"]);
    let ran = simulate(&folder, &[&options[..], &["--format=json"]].concat()).exits(1);
    let estimates = ran.of_kind("estimate");
    let results = estimates.iter().map(|it| json!([it["name"], it["choices"], it["value"]]));
    let expected = json!([
        ["inside", "least", 0.0625],
        ["inside", "greatest", 0.25],
        ["x", "least", -1.0],
        ["x", "greatest", 0.0],
    ]);
    assert_eq!(serde_json::Value::from_iter(results), expected);
    assert_eq!(ran.of_kind("simulation")[0]["failed"], 0.25);
    let ran = simulate(&folder, &[&options[..], &["--html=page.html"]].concat()).exits(1);
    assert!(ran.stdout.contains("a run fails with probability up to 0.25"), "{ran:?}");
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(["greatest P(inside is violated)", "--exact"].iter().all(|it| page.contains(it)));
    assert!(!page.contains("--seed") && !page.contains("confidence"));
}

#[test]
fn bad_input_is_named() {
    let folder = Folder::new(WALK, "");
    for (options, words) in [
        (&["--expect=y"][..], "in `--expect y`"),
        (&["--ever=x > 1"], "in `--ever x > 1`"),
        (&["--sweep=UPP=1,2"], "`UPP`, which is no `const`"),
        (&["--sweep=UP=0.1,0.2", "--set=UP=0.3"], "also given elsewhere"),
        (&["--sweep=WALL=1 m,true"], "bool"),
        (&["--until=250ms"], "whole number of steps of 0.1 s"),
        (&["--steps=99999999999"], "at most 1000000000 steps"),
        (&["--steps=9999999", "--every=0.1s"], "give a longer --every"),
        (&["--html=rules.wai"], "would overwrite"),
        (&["--until=forever"], "needs --exact"),
        (&["--exact", "--until=forever", "--every=1s"], "--every needs a horizon"),
        (&["--exact", "--runs=5"], "cannot be used with"),
        (&["--exact", "--until=forever", "--memory=1MiB"], "leave out --exact to sample it"),
        (&["--confidence=95"], "from 0.8 to"),
    ] {
        let ran = simulate(&folder, options).exits(2).complains(&[words]);
        assert_eq!(ran.stdout, "");
    }
    simulate(&Folder::new(RULES, ""), &[]).exits(2).complains(&["this is no model"]);
}

#[test]
fn a_page_replaces_no_rule_file_or_recording() {
    let folder = Folder::new(WALK, "");
    for name in ["other.wai", "drive.csv"] {
        folder.write(name, "kept");
        simulate(&folder, &["--steps=2", "--html", name]).exits(2);
        assert_eq!(folder.read(name), b"kept");
    }
}
