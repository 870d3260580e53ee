//! A gate that starts from the files that a killed one left has its halt and its `var`s.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use wai_live::Rehearsal;

use super::{compile, line, send, start};
use crate::agreement::seeds;
use crate::model::{Kind, Program};
use crate::random::{Feature, Generator};

/// The program with rules that show each `var` at a `peek`, and an action that only a halt blocks.
fn with_windows(program: &Program) -> String {
    let mut source = program.source() + "\nevent peek\naction ping { }";
    for (number, var) in program.vars.iter().enumerate() {
        let kind = match var.kind {
            Kind::Bool => "bool",
            Kind::Int | Kind::I8 => "int",
            Kind::F32 | Kind::F64 => "f64",
            Kind::Position => "f64<m>",
            Kind::Mode => "Mode",
            Kind::Text => "string",
        };
        let each = if var.keys.is_empty() {
            String::new()
        } else {
            format!("for each {}", var.keys.join(", "))
        };
        let window = format!(
            "\nevent shown{number} {{ value: {kind} }}
             rule show{number} on peek {each}: emit shown{number} {{ value: {} }}",
            var.name
        );
        // A `var` that no rule uses has no event to give it a key.
        if var.keys.is_empty() || compile(&(source.clone() + &window)).is_some() {
            source += &window;
        }
    }
    source
}

fn peek(gate: &mut Rehearsal, time: i64) -> (Vec<String>, Vec<Json>) {
    let lines = send(gate, &json!({"time_ns": time, "event": "peek"}).to_string());
    let shown =
        lines.iter().filter(|it| it["rule"].as_str().is_some_and(|rule| rule.starts_with("show")));
    let mut shown: Vec<_> =
        shown.map(|it| json!([it["event"], it["key"], it["values"]]).to_string()).collect();
    shown.sort();
    (shown, lines)
}

/// The file comes first, since another thread may replace it with a later one at any time.
fn copy_state(from: &Path, to: &Path) {
    for name in ["state", "state.journal1", "state.journal2"] {
        fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

#[test]
fn a_kill_loses_no_halt_and_no_var() {
    let (mut values, mut halts) = (0, 0);
    for seed in seeds() {
        let (mut features, mut rng) = (Feature::mix(seed), Rng::with_seed(seed));
        features.extend([Feature::Vars, Feature::Halts]);
        let mut generator = Generator::new(seed, &features);
        let (trace, program) = (generator.trace(), generator.program());
        let (source, mut folders) = (with_windows(program), vec![tempfile::tempdir().unwrap()]);
        let mut gate = start(&source, Some(&folders[0].path().join("state")));
        let (kill_at, mut is_halted) = ([rng.usize(..trace.len()), trace.len() - 1], false);
        let mut shown = format!("WAI_SEED={seed}\n{source}");
        for (index, stamped) in trace.iter().enumerate() {
            let line = line(program, stamped);
            shown += &format!("\n{line}");
            for verdict in send(&mut gate, &line) {
                is_halted = verdict["kind"] == "halt" || is_halted && verdict["kind"] != "resume";
            }
            if !kill_at.contains(&index) {
                continue;
            }
            shown += "\nkill";
            let (before, next) = (peek(&mut gate, stamped.time).0, tempfile::tempdir().unwrap());
            copy_state(folders[folders.len() - 1].path(), next.path());
            gate = start(&source, Some(&next.path().join("state")));
            folders.push(next);
            let (after, lines) = peek(&mut gate, stamped.time);
            // The one cause for which good state may start a gate halted.
            for rejection in lines.iter().filter(|it| it["code"] == "state-rejected") {
                let message = rejection["message"].as_str().unwrap();
                assert!(message.ends_with("since the past is forgotten"), "{shown}\n{message}");
                is_halted = true;
            }
            assert_eq!(after, before, "{shown}");
            let ping =
                send(&mut gate, &json!({"time_ns": stamped.time, "event": "ping"}).to_string());
            assert!(!is_halted || ping.iter().any(|it| it["halted"] == true), "{shown}");
            is_halted |= ping.iter().any(|it| it["kind"] == "halt");
            (values, halts) = (values + before.len(), halts + usize::from(is_halted));
        }
    }
    println!("{values} values and {halts} halts have outlived a kill");
    assert!(seeds().count() < 20 || values > 0 && halts > 0);
}

/// So many changes that the journals take turns, while the file is replaced under the reader.
#[test]
fn the_state_is_whole_at_every_moment() {
    let source = "event tick\nevent peek\nevent shown { value: int }\nvar n: int = 0
        rule count: if tick then set n = n + 1\nrule show on peek: emit shown { value: n }";
    let folder = tempfile::tempdir().unwrap();
    let mut gate = start(source, Some(&folder.path().join("state")));
    for count in 1..=6000 {
        send(&mut gate, r#"{"time":0,"event":"tick"}"#);
        if count % 600 == 0 {
            let copy = tempfile::tempdir().unwrap();
            copy_state(folder.path(), copy.path());
            let shown = peek(&mut start(source, Some(&copy.path().join("state"))), 0).0;
            assert_eq!(shown, [json!(["shown", null, {"value": count}]).to_string()]);
        }
    }
}
