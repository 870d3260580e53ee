//! Stops outlive reloads, jumps of the clock and kills, on random programs.
//!
//! `WAI_CASES` and `WAI_SEED` choose the programs.

mod jumps;
mod kills;
mod reloads;

use std::path::Path;
use std::time::Duration;

use serde_json::{Value as Json, json};
use wai::{Loaded, SourceFile};
use wai_live::{Rehearsal, Settings, Style};
use wai_schema::Value;

use crate::line::fields;
use crate::model::{Program, Stamped};

fn compile(source: &str) -> Option<Loaded> {
    wai::compile_recorded(&[SourceFile { path: "rules.wai".into(), text: source.into() }], &[]).ok()
}

fn start(source: &str, state: Option<&Path>) -> Rehearsal {
    let settings = Settings {
        overrides: Vec::new(),
        topics: Default::default(),
        policy: Default::default(),
        style: Style::Json,
        is_dry_run: false,
        has_simulated_time: true,
        max_delay: Duration::from_millis(200),
        record: None,
        watches: false,
        forces_reloads: false,
        state: state.map(Path::to_owned),
    };
    Rehearsal::new(compile(source).expect(source), settings).expect(source)
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(value) => json!(value),
        Value::Int(value) => json!(value),
        Value::Float(value) => json!(value),
        Value::Text(text) => json!(text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Unknown | Value::Record(_) => Json::Null,
    }
}

fn line(program: &Program, Stamped { time, event }: &Stamped) -> String {
    let mut line = json!({"time_ns": time, "event": "(clock)"});
    if let Some((event, record)) = event {
        let declared = &program.events[*event];
        line["event"] = json!(declared.name);
        fields(declared, record).iter().for_each(|(name, value)| line[name] = to_json(value));
    }
    line.to_string()
}

fn said(gate: &mut Rehearsal) -> Vec<Json> {
    gate.output().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn send(gate: &mut Rehearsal, line: &str) -> Vec<Json> {
    gate.send(line).expect(line);
    said(gate)
}

/// What the lines tell the motors, in order.
fn releases(lines: &[Json]) -> Vec<Json> {
    let releases = lines.iter().filter(|line| line["kind"] == "action" || line["kind"] == "revoke");
    let each = releases.map(|it| json!([it["action"], is_blocked(it), it["released"]]));
    each.collect()
}

fn is_blocked(line: &Json) -> bool {
    line["outcome"] == "blocked" || line["outcome"] == "revoked"
}

#[test]
fn a_panic_sends_the_fallbacks() {
    let mut gate = start("action cmd { v: f64 } stale never fallback zero", None);
    send(&mut gate, r#"{"time":0,"v":1}"#);
    let (output, ended) = gate.end_after(|| panic!("a fault in the gate"));
    assert!(output.contains(r#""cause":"shutdown","released":{"v":0.0}"#), "{output}");
    assert_eq!(ended.unwrap_err().to_string(), "the gate has panicked");
}
