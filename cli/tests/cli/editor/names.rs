//! Hover, navigation, renaming and the outline.

use serde_json::json;

use super::RULES;
use super::client::{Editor, column};
use crate::support::Folder;

#[test]
fn hover_shows_types_docs_classes_and_readings() {
    let mut editor = Editor::new(RULES);
    for (at, wanted) in [
        ("v <= TOP", "v: f64<m/s>"),
        ("mode ==", "What the operator chose."),
        ("reach ->", "Type: `f64<m>`"),
        ("top_speed:", "Never too fast.\n\nClass **LR** (linear over the reals). It gates `cmd`."),
        ("eventually", "`clearance(scan) >= reach` holds at some step within the next 20 s"),
        ("frees", "At each step: if `clearance(scan) < reach`, then"),
        ("clearance(scan)", "fn clearance("),
    ] {
        let hover = editor.ask("hover", at);
        assert!(hover["contents"]["value"].as_str().unwrap().contains(wanted), "{at}: {hover}");
    }
}

#[test]
fn definitions_are_found_here_and_in_the_library() {
    let mut editor = Editor::new(RULES);
    for (at, declared) in [
        ("TOP * 2", "TOP = 1"),
        ("Idle then", "Idle, Run"),
        ("v: 2 m/s", "v: f64"),
        ("gap + more", "gap: f64"),
        ("top_speed\n}", "top_speed:"),
        ("Point]", "Point {"),
    ] {
        let start = editor.position(RULES.find(declared).unwrap());
        assert_eq!(editor.ask("definition", at)["range"]["start"], start, "{at}");
    }
    let found = editor.ask("definition", "clearance(scan)");
    let library =
        std::fs::read_to_string(&found["uri"].as_str().unwrap()["file://".len()..]).unwrap();
    let line = library.lines().nth(found["range"]["start"]["line"].as_u64().unwrap() as usize);
    assert!(line.unwrap().starts_with("fn clearance("));
}

#[test]
fn references_and_renaming_reach_files_that_are_not_open() {
    let mut editor = Editor::new(RULES);
    editor
        .folder
        .write("user.wai", "use rules.{TOP as LIMIT}\nuse rules as r\nconst A = LIMIT + r.TOP");
    assert_eq!(editor.ask("references", "TOP = ").as_array().unwrap().len(), 7);
    let edit = editor.ask_at("rename", RULES.find("TOP = ").unwrap(), "FAST");
    assert_eq!(column(&edit["changes"][editor.uri_of("user.wai")], "/newText"), ["FAST"; 2]);
    editor.apply(&edit["changes"][&editor.uri]);
    assert_eq!(editor.text, RULES.replace("TOP", "FAST"));

    let edit = editor.ask_at("rename", editor.text.find("v <=").unwrap(), "speed");
    editor.apply(&edit["changes"][&editor.uri]);
    assert_eq!(editor.text.matches("speed").count(), 7);
    assert!(editor.diagnostics().is_empty());
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let mut editor = Editor::new(&format!("{RULES}fn f(slack: f64<m>) -> f64<m> = slack + reach"));
    for (at, new, cause) in [
        ("reach =", "slack", "would come to mean something else"),
        ("reach =", "TOP", "cannot rename"),
        ("reach =", "a b", "not a name"),
        ("clearance(", "gap", "standard library"),
    ] {
        let refusal = editor.ask_at("rename", RULES.find(at).unwrap(), new);
        assert!(refusal["message"].as_str().unwrap().contains(cause), "{refusal}");
    }
}

#[test]
fn the_outline_hints_and_colours_describe_the_file() {
    let mut editor = Editor::new(RULES);
    let symbols = editor.ask("documentSymbol", "");
    let names = "Mode Point scan state cmd TOP reach double top_speed idle frees fast";
    assert_eq!(column(&symbols, "/name").join(" "), names);
    assert_eq!(column(&symbols[4]["children"], "/name"), ["v", "w"]);
    assert_eq!(
        column(&editor.request("workspace/symbol", json!({ "query": "tpsp" })), "/name"),
        ["top_speed"]
    );
    assert_eq!(editor.ask("foldingRange", "")[0], json!({ "startLine": 6, "endLine": 10 }));
    assert_eq!(column(&editor.ask("inlayHint", ""), "/label")[..3], [": f64<m>", "LR", "LR"]);

    // The first `next` is a constant and the second an operator.
    editor.splice(0..RULES.len(), "const next = true\nprove p: next next");
    let expected = json!([
        0, 0, 5, 0, 0, 0, 6, 4, 3, 3, 0, 7, 4, 0, 0, 1, 0, 5, 0, 0, 0, 6, 1, 11, 1, 0, 3, 4, 0, 0,
        0, 5, 4, 3, 2
    ]);
    assert_eq!(editor.ask("semanticTokens/full", "")["data"], expected);
}

#[test]
fn a_rename_with_no_folder_open_reaches_the_neighbours_whatever_their_first_bytes() {
    let folder = Folder::new("", "");
    folder.write("parts/beside.wai", "\u{feff}use limits.TOP");
    folder.write("above.wai", "use parts.limits.TOP");
    folder.write("parts/limits.wai", "const TOP = 1");
    let mut editor = Editor::start(folder, "", false);
    editor.open(editor.uri_of("parts/limits.wai"), "const TOP = 1");
    let edit = editor.ask_at("rename", "const ".len(), "FAST");
    for (file, before) in [("parts/beside.wai", "use limits."), ("above.wai", "use parts.limits.")]
    {
        let start = &edit["changes"][editor.uri_of(file)][0]["range"]["start"];
        assert_eq!(*start, json!({ "line": 0, "character": before.len() }), "{edit}");
    }
}

#[test]
fn a_file_of_the_library_is_read_only_and_outlives_the_server() {
    let mut editor = Editor::new(RULES);
    let found = editor.ask("definition", "clearance(scan)");
    editor.request("shutdown", json!(null));
    let file = std::fs::metadata(&found["uri"].as_str().unwrap()["file://".len()..]);
    assert!(file.unwrap().permissions().readonly());
}
