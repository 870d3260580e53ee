//! Source files with their diagnostics written beside the lines that cause them.
//!
//! `//~ code: part of the message` expects one diagnostic that starts on its line. A further
//! ` => text` expects a fix that leaves `text` in the file and removes the diagnostic.

use std::fs;

use wai_sema::{Code, STD_MODULES};

use crate::{compile, render, sound};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_end");

fn case(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/cases/{name}")).expect("the case exists")
}

fn mismatches(annotated: &str) -> Vec<String> {
    let lines = || annotated.lines().map(|line| line.split_once("//~ ").unwrap_or((line, "")));
    let text: String = lines().map(|(source, _)| format!("{source}\n")).collect();
    let compiled = compile(&text);
    let (mut unexpected, mut wrong) = (compiled.diagnostics.clone(), Vec::new());
    for (line, (_, note)) in (1..).zip(lines()).filter(|(_, (_, note))| !note.is_empty()) {
        let (note, fixed) = note.split_once(" => ").map_or((note, None), |it| (it.0, Some(it.1)));
        let (code, part) = note.split_once(": ").unwrap_or((note, ""));
        let Some(at) = unexpected.iter().position(|it| {
            let words = format!("{} {}", it.message, it.help.as_deref().unwrap_or(""));
            (it.line_column(&compiled.files).0, it.code) == (line, code) && words.contains(part)
        }) else {
            wrong.push(format!("line {line}: missing {note}"));
            continue;
        };
        let found = unexpected.remove(at);
        let Some(fixed) = fixed else { continue };
        let mut edited = text.clone();
        if let Some(fix) = found.fixes.first() {
            edited.replace_range(fix.bytes.clone(), &fix.text);
        }
        if !edited.contains(fixed)
            || compile(&edited).diagnostics.len() >= compiled.diagnostics.len()
        {
            wrong.push(format!("line {line}: {:?} does not give {fixed}", found.fixes));
        }
    }
    wrong.extend(unexpected.iter().map(|it| it.render(&compiled.files, false)));
    wrong
}

#[test]
fn every_case_gives_the_diagnostics_written_in_it() {
    let mut report = String::new();
    for entry in fs::read_dir(format!("{FOLDER}/cases")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        report.extend(mismatches(&case(&name)).iter().map(|wrong| format!("{name}: {wrong}\n")));
    }
    assert!(report.is_empty(), "{report}");
}

/// Set `WAI_BLESS` to write the snapshot anew.
#[test]
fn rendered_messages_match_their_snapshot() {
    let source = fs::read_to_string(format!("{FOLDER}/snapshots/mistakes.wai")).unwrap();
    let (path, rendered) = (format!("{FOLDER}/snapshots/mistakes.txt"), render(&compile(&source)));
    if std::env::var_os("WAI_BLESS").is_some() {
        fs::write(&path, &rendered).unwrap();
    }
    assert_eq!(rendered, fs::read_to_string(path).unwrap());
}

#[test]
fn the_standard_library_checks_clean() {
    assert!(STD_MODULES.len() > 2);
    for (_, text) in STD_MODULES {
        sound(compile(text));
    }
}

#[test]
fn cures_know_which_messages_the_library_has() {
    let packages = STD_MODULES.iter().filter_map(|it| it.0.strip_prefix("std.ros."));
    let mut packages = Vec::from_iter(packages);
    packages.sort_unstable();
    assert_eq!(packages, wai_syntax::ROS_PACKAGES);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = case("tour.wai");
    let (plain, windows) =
        (compile(&text), compile(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    let (plain, windows) = (sound(plain), sound(windows));
    assert_eq!((plain.exprs, plain.schema), (windows.exprs, windows.schema));
    assert_eq!(plain.checks[0].item.doc, windows.checks[0].item.doc);
}

/// Either there is a program or there is an error, and every error renders.
fn survives(session: &mut wai_sema::Session, text: &str) {
    let read = |path: &str| match path {
        "rules.wai" => Ok(text.to_string()),
        _ => Err(std::io::ErrorKind::NotFound.into()),
    };
    let compiled = session.compile("rules.wai", &read, &[]);
    let rendered = render(&compiled);
    assert_eq!(compiled.program.is_none(), rendered.contains("] Error"), "{text}");
    assert!(!rendered.contains("could not be compiled"), "{text}\n{rendered}");
}

#[test]
fn every_prefix_of_a_file_compiles_or_is_refused() {
    let (text, mut session) = (case("tour.wai"), Default::default());
    text.char_indices().for_each(|(end, _)| survives(&mut session, &text[..end]));
}

#[test]
fn shuffled_words_compile_or_are_refused() {
    let text = case("tour.wai") + &case("names_as_keywords.wai");
    let words: Vec<&str> = text.split_inclusive([' ', '\n', '(', ')', '.', ',']).collect();
    let (mut seed, mut session) = (0x9e37_79b9_7f4a_7c15_u64, Default::default());
    let mut pick = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % words.len()
    };
    for _ in 0..300 {
        let mut edited = words.clone();
        (0..6).for_each(|_| edited[pick()] = words[pick()]);
        survives(&mut session, &edited.concat());
    }
}

#[test]
fn the_manual_lists_every_code() {
    let manual = include_str!("../../../../docs/diagnostics.md");
    for code in Code::ALL {
        assert!(manual.contains(&format!("| `{}` |", code.name())), "{code:?}");
    }
}
