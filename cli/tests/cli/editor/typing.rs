//! Diagnostics, fixes and completion while a file is being written.

use serde_json::{Value, json};

use super::RULES;
use super::client::{Editor, column};
use crate::documents::{files, is_large};
use crate::support::repository;

#[test]
fn positions_are_right_after_wide_characters_and_with_crlf() {
    let text = "// ü🤖\r\nevent größe { x: f64<m>, s: string }\r\n\
                hard rule r: größe.s == \"🤖é\" and größe.x < 1 m\r\n";
    let mut editor = Editor::new(text);
    assert!(editor.diagnostics().is_empty());
    editor.replace("x < 1 m", "z < 1 m");
    let found = editor.diagnostics();
    assert_eq!(found[0]["range"]["start"], json!({ "line": 2, "character": 40 }));
    assert_eq!(editor.covered(&found[0]["range"]), "z");
    editor.replace("z <", "x <");
    assert!(editor.diagnostics().is_empty());
}

#[test]
fn quick_fixes_add_a_unit_correct_a_name_and_add_a_use() {
    for (good, bad) in
        [("v == 0 m/s", "v == 3"), ("<= TOP", "<= TPO"), ("use std.lidar.clearance\n", "")]
    {
        let mut editor = Editor::new(&RULES.replace(good, bad));
        assert!(!editor.diagnostics().is_empty());
        let actions = editor.ask("codeAction", "");
        editor.apply(&actions[0]["edit"]["changes"][&editor.uri]);
        assert_eq!(editor.diagnostics(), [] as [Value; 0]);
    }
}

#[test]
fn an_unsaved_module_and_a_cycle_show_in_the_file_that_uses_them() {
    let mut editor = Editor::new("use limits.TOP\nevent e { x: f64<m> }\nhard rule r: e.x < TOP");
    let root = editor.uri.clone();
    assert_eq!(editor.diagnostics()[0]["code"], "unknown-module");
    editor.open(editor.uri_of("limits.wai"), "const TOP = 1 m");
    editor.published(&root, |it| it["diagnostics"] == json!([]));
    editor.replace("1 m", "1 s");
    editor.published(&root, |it| it["diagnostics"][0]["code"] == "unit-mismatch");
    editor.replace("const", "use rules\nconst");
    editor.with_code("cycle");
    editor.open("untitled:Untitled-1".into(), "const A = B");
    assert_eq!(editor.diagnostics()[0]["code"], "unknown-name");
}

#[test]
fn completion_follows_the_context() {
    let mut editor = Editor::new(RULES);
    for (typed, wanted) in [
        ("hard rule a: cmd.|", "v w"),
        ("hard rule a: if abs(cmd.|", "v w"),
        ("hard rule a: scan.header.fr|", "frame_id"),
        ("hard rule a: state.path[0].|", "x y"),
        ("hard rule a: all(p.| for p in state.path)", "x y"),
        ("fn f(point: Point) -> bool = point.|", "x y"),
        ("fn f(point: Point) -> bool = poi|", "point"),
        ("hard rule a: state(mo|", "mode"),
        ("hard rule a: state.mode == |", "Mode.Idle Mode.Run"),
        ("hard rule a: state.mode == Mode.|", "Idle Run"),
        ("hard rule a: cmd.w < 2 |", "rad/s"),
        ("hard rule a: cmd.w < 2 de|", "deg"),
        ("hard rule a: cmd.v < 2 m/s|", "s ms"),
        ("event e { x: f64<m/s|", "s ms"),
        ("hard rule a: cmd.v < TOP |", "and or"),
        ("hard rule a: front_cl|", "front_clearance"),
        ("hard rule a: event|", "eventually"),
        ("hard |", "rule property"),
        ("soft rule a wei|", "weight"),
        ("ac|", "action"),
        ("event e { x: f64<k|", "km"),
        ("event e { x: Poi|", "Point"),
        ("action b { } fall|", "fallback"),
        ("use std.lid|", "lidar"),
        ("use std.ros.geometry_msgs.{Pose, Twis|", "Twist"),
        ("test \"a\" { at 0 s: cmd { v: 0, |", "v w"),
        ("test \"a\" { at 0 s: cmd { v: 1 |", "m/s"),
        ("test \"a\" { at 0 s: cmd { } expect released { |", "v w"),
        ("test \"a\" { at 0 s: cmd { } expect blocked by to|", "top_speed"),
    ] {
        editor.splice(RULES.len()..editor.text.len(), &typed.replace('|', ""));
        let found = editor.ask_at("completion", RULES.len() + typed.find('|').unwrap(), "");
        let labels = column(&found["items"], "/label").join(" ") + " ";
        assert!(labels.starts_with(&format!("{wanted} ")), "{typed} gave {labels}");
    }
    assert_eq!(editor.ask("completion", "too fast"), Value::Null);
}

#[test]
fn signature_help_marks_the_argument() {
    let mut editor = Editor::new(&format!("{RULES}let a = double(abs(1 m), "));
    let help = editor.ask_at("signatureHelp", editor.text.len(), "");
    let signature = &help["signatures"][0];
    assert_eq!(signature["label"], "fn double(gap: f64<m>, more: f64<m>) -> f64<m>");
    assert_eq!(
        (&help["activeParameter"], &signature["parameters"][1]["label"]),
        (&json!(1), &json!([23, 35]))
    );
    assert_eq!(editor.ask("signatureHelp", "1 m), ")["signatures"][0]["label"], "abs(x)");
}

#[test]
fn formatting_replaces_the_text() {
    let mut editor = Editor::new(&RULES.replace(": ", " :  "));
    let edits = editor.ask("formatting", "");
    editor.apply(&edits);
    assert_eq!(editor.text, RULES);
}

/// Types each example a character at a time, with a request of some kind after each.
#[test]
fn every_prefix_of_every_example_is_answered() {
    const REQUESTS: [&str; 12] = [
        "completion",
        "hover",
        "signatureHelp",
        "completion",
        "definition",
        "semanticTokens/full",
        "inlayHint",
        "codeAction",
        "completion",
        "documentSymbol",
        "foldingRange",
        "formatting",
    ];
    let mut editor = Editor::new("");
    for path in files(&repository().join("examples"), "wai") {
        editor.open(format!("file://{}", path.canonicalize().unwrap().display()), "");
        let letters = Vec::from_iter(std::fs::read_to_string(&path).unwrap().chars());
        for typed in letters.chunks(if is_large(&path) { 101 } else { 1 }) {
            let at = editor.text.len();
            editor.splice(at..at, &String::from_iter(typed));
            let byte = if at.is_multiple_of(5) { at } else { editor.text.len() };
            let answer = editor.ask_at(REQUESTS[at % REQUESTS.len()], byte, "");
            assert!(answer["code"].is_null(), "{answer} after {}", editor.text);
        }
        assert!(editor.diagnostics().iter().all(|it| it["severity"] != 1), "{path:?}");
        editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri } }));
    }
}

#[test]
fn random_edits_and_positions_out_of_range_are_answered() {
    let (mut editor, mut random) = (Editor::new(RULES), fastrand::Rng::with_seed(1));
    let scraps = [
        "",
        ".",
        "{",
        "}",
        "(",
        "\"",
        "🤖",
        "\n",
        "//",
        ":",
        "use ",
        " 1",
        "[",
        "fallback {",
        "::",
    ];
    for edit in 0..300 {
        if edit % 15 == 0 {
            editor.splice(0..editor.text.len(), RULES);
        }
        let start = editor.text.floor_char_boundary(random.usize(..editor.text.len()));
        let scrap = scraps[random.usize(..scraps.len())];
        editor.splice(start..editor.text.floor_char_boundary(start + random.usize(..12)), scrap);
        for method in ["completion", "hover", "signatureHelp", "documentHighlight"] {
            assert!(editor.ask_at(method, start + scrap.len(), "")["code"].is_null());
        }
    }
    for line in [0, u32::MAX] {
        let position = json!({ "line": line, "character": u32::MAX });
        let params = json!({ "textDocument": { "uri": editor.uri }, "position": position });
        assert!(editor.request("textDocument/completion", params)["code"].is_null());
    }
}

#[test]
fn it_exits_when_told_to() {
    let mut editor = Editor::new(RULES);
    assert_eq!(editor.request("shutdown", Value::Null), Value::Null);
    editor.notify("exit", Value::Null);
    let _open_input = editor.server.stdin.take();
    assert!(editor.server.wait().unwrap().success());
}

#[test]
fn parsing_only_around_an_edit_gives_the_tree_of_a_whole_parse() {
    let mut random = fastrand::Rng::with_seed(2);
    let scraps = [
        "",
        "\n",
        " ",
        "{",
        "}",
        "(",
        "\"",
        "//",
        "///",
        "é",
        "hard ",
        "\nrule a",
        " let b = 1",
        "\n  test ",
    ];
    let whole = [RULES, &RULES.replace('\n', "\n "), RULES].concat();
    let (mut text, mut tree) = (String::new(), wai_syntax::parse(""));
    for edit in 0..1000 {
        let mut new = if edit % 50 == 0 { whole.clone() } else { text.clone() };
        let start = new.floor_char_boundary(random.usize(..=new.len()));
        let end = new.floor_char_boundary(start + random.usize(..8));
        new.replace_range(start..end, scraps[random.usize(..scraps.len())]);
        (tree, text) = (wai_syntax::reparse(&tree, &text, &new), new);
        assert!(tree == wai_syntax::parse(&text), "{text}");
    }
}

#[test]
fn what_a_robot_would_lack_is_a_warning_with_the_safe_fix_first() {
    let mut editor = Editor::new(&RULES.replace("} stale 1 s\n", "}\n"));
    assert_eq!(editor.with_code("missing-stale")[0]["severity"], 2);
    let actions = editor.ask("codeAction", "");
    assert_eq!(column(&actions, "/title"), ["Add `stale 500 ms`", "Add `stale never`"]);
    editor.apply(&actions[1]["edit"]["changes"][&editor.uri]);
    assert!(editor.diagnostics().is_empty());
    assert!(editor.ask("hover", "never").to_string().contains("latched"));
}
