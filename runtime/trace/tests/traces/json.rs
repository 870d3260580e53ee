use std::io::Write;

use wai_schema::{Batch, EventId, Value};
use wai_trace::{Decoded, JsonDecoder, Options, Trace, json};

use crate::csv::ROBOT;
use crate::declare::declare;
use crate::replay::{stream, text};

pub const NESTED: &str = "event scan { h { id string -seq u32 } r [ f32 ] p [ { x i8 } ] } \
    action cmd { linear { x f64 ?y f64 } ?angular { z f64 } ?on bool }";
pub const LINES: &str = r#"{"time": 0.1, "event": "cmd", "linear": {"x": 0.2}}
{"time": 0.2, "event": "cmd", "linear": {"x": 1e-3}}
{"h": {"id": "a\"\u00e9", "seq": "?"}, "r": [1.5, Infinity, NaN, "-inf"], "p": [{"x": 2.0}, {}], "event": "scan", "time": 0.2}

{"time": 0.3, "event": "cmd", "linear.x": "0.5", "on": true, "extra": [{"a": null}]}
{"time": 0.4, "event": "cmd", "linear": {"x": null}}
{"time": 0.5, "event": "gps", "fix": "none at all"}
{"time": 0.6, "event": "gps", "fix": "still none at all"}
"#;

#[test]
fn nested_dotted_and_non_finite_values_are_read() {
    let cmd = |time, x, on| {
        format!(r#"{time} cmd {{"linear":{{"x":{x},"y":null}},"angular":{{"z":null}},"on":{on}}}"#)
    };
    let scan =
        r#"0.2 scan {"h":{"id":"a\"é"},"r":[1.5,"inf",null,"-inf"],"p":[{"x":2},{"x":null}]}"#;
    let replay = text(NESTED, LINES);
    assert_eq!(replay.span, Some((100_000_000, 600_000_000)));
    assert!(replay.notes.contains("undeclared: `gps`"));
    let expected = [
        cmd(0.1, "0.2", "null"),
        cmd(0.2, "0.001", "null"),
        scan.into(),
        cmd(0.3, "0.5", "true"),
        cmd(0.4, "null", "null"),
    ];
    assert_eq!(replay.whole(), expected);
}

#[test]
fn a_field_is_neutral_only_until_it_is_first_recorded() {
    let schema = declare("action cmd { v f64 ?w f64 ?q [ bool 1 ] }");
    let lines =
        ["", "", r#","w":2"#, "", r#","w":null"#].map(|w| format!("{{\"time\":0,\"v\":1{w}}}\n"));
    let mut trace = stream(lines.concat() + &" ".repeat(40) + "\n", &schema).unwrap();
    let (mut batch, mut seen) = (Batch::new(), Vec::new());
    while trace.fill(&mut batch).unwrap() {
        for (id, record) in batch.records(&schema).filter_map(|record| record.1) {
            let values = record.to_values(&schema[id]);
            assert_eq!(values[2].1, Value::List(vec![Value::Bool(false)]));
            seen.push((values[1].1.clone(), trace.unrecorded(id).names().join(" ")));
        }
    }
    let (zero, two) = (Value::Float(0.0), Value::Float(2.0));
    let expected = [
        (zero.clone(), "w q"),
        (zero, "w q"),
        (two, "q"),
        (Value::Unknown, "q"),
        (Value::Unknown, "q"),
    ];
    assert_eq!(seen, expected.map(|(w, names)| (w, names.to_owned())));
}

#[test]
fn elements_get_stand_ins_too() {
    let schema = declare("action go { p [ { x f64 ?e f64 } ] }");
    let (mut decoder, mut batch) = (JsonDecoder::new(&schema), Batch::new());
    let decoded = decoder.decode(br#"{"p":[{"x":1}]}"#, Some(7), &mut batch);
    assert_eq!(decoded, Ok(Decoded { time: 7, event: Some(EventId(0)) }));
    decoder.decode(br#"{"p":[{"x":"one"}]}"#, Some(8), &mut batch).unwrap_err();
    let mut out = Vec::new();
    for (id, record) in batch.records(&schema).filter_map(|record| record.1) {
        json::write_value(&mut out, &Value::Record(record.to_values(&schema[id])));
        json::write_record(&mut out, &schema[id], record, decoder.unrecorded(id));
    }
    assert_eq!(str::from_utf8(&out), Ok(r#"{"p":[{"x":1.0,"e":0.0}]}{"p":[{"x":1.0,"e":null}]}"#));
}

#[test]
fn a_refused_line_does_not_leave_its_fields_neutral() {
    let schema = declare("action cmd { ?w f64 }");
    let (mut decoder, mut batch) = (JsonDecoder::new(&schema), Batch::new());
    decoder.decode(br#"{"w":"fast"}"#, Some(0), &mut batch).unwrap_err();
    decoder.decode(br#"{"w":9}"#, Some(0), &mut batch).unwrap();
    assert_eq!(batch.bytes()[16..], 9f64.to_le_bytes());
}

#[test]
fn faults_are_named_with_their_line() {
    let deep = "[".repeat(1000);
    for (from, to, line, words) in [
        ("1e-3", "\"fast\"", 2, &["`linear.x`", "`fast` is not a number"][..]),
        ("1e-3", "true", 2, &["`true` is not a number"]),
        ("1e-3", "fast", 2, &["not JSON", "column 47"]),
        ("1e-3", "[1]", 2, &["not a single value"]),
        ("1e-3", "1, \"x\": 2", 2, &["twice"]),
        ("1e-3", &deep, 2, &["nested more than"]),
        ("2.0", "2.5", 3, &["`p.x`", "whole number"]),
        ("\"id\"", "\"idd\"", 3, &["`h.id`", "`h.idd`"]),
        ("\"extra\"", "\"angualr\"", 5, &["`angualr`", "`angular.z`"]),
        ("0.4", "0.25", 6, &["backwards"]),
        ("0.6", "0.45", 8, &["backwards"]),
        ("\"time\": 0.4", "\"tim\": 0.4", 6, &["no `time`", "`tim`"]),
        ("\"event\": \"scan\", ", "", 3, &["no `event`"]),
    ] {
        text(NESTED, LINES.replacen(from, to, 1)).assert_refused(Some(line), words);
    }
}

#[test]
fn an_event_that_never_comes_is_noted() {
    let replay = text(ROBOT, r#"{"time_ms":5,"event":"odmo"}"#);
    assert!(replay.notes.contains("no record of `odom`: the nearest name in the trace is `odmo`"));
    assert_eq!(replay.span, Some((5_000_000, 5_000_000)));
}

#[test]
fn every_cut_within_a_line_is_reported() {
    for len in (1..LINES.len()).filter(|&len| !LINES[len - 1..=len].contains('\n')) {
        let replay = text(NESTED, &LINES[..len]);
        assert!(replay.is_cut_short(), "{len}: {replay:?}");
    }
}

#[test]
fn a_pipe_gives_what_it_has() {
    let schema = declare("event e { p bool }");
    for (first, second) in
        [("{\"time\":0,\"p\":true}\n{\"ti", "me\":1,\"p\":false}\n"), ("time,p\n0,1\n1,", "0\n")]
    {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(first.as_bytes()).unwrap();
        let mut trace = Trace::from_reader(reader, "pipe", &schema, &Options::default()).unwrap();
        let mut batch = Batch::new();
        for _ in 0..2 {
            assert_eq!(trace.fill(&mut batch), Ok(true));
            assert_eq!(batch.records(&schema).count(), 1);
            writer.write_all(second.as_bytes()).unwrap();
        }
    }
}
