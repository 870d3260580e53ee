//! Small programs whose verdicts are written out.

mod comprehensions;
mod crowds;
mod esper;
mod events;
mod field_reports;
mod future;
mod gate;
mod past;
mod patterns;
mod queries;
mod repair;
mod routes;
mod rules;
mod sensors;
mod silence;
mod slices;
mod slower;
mod standing;
mod unknown;
mod values;

use std::sync::Arc;

use wai_gate::Detail;
use wai_program::Program;
use wai_schema::{Seconds, Value};

use crate::compiled::{Compiled, DETAILS, FEEDINGS, Feeding, Input, compile_any};
use crate::line::Line;

/// Runs a script at every detail and in every way of feeding it.
///
/// A line of the script is a time in seconds and perhaps an event, with its fields as in a TOML
/// table: `0.1 cmd v = 0.2, w = nan`. The lines that start with `>` are all the verdicts.
#[track_caller]
pub fn play(source: &str, script: &str) {
    play_program(&compile_any(source).unwrap(), script);
}

#[track_caller]
fn play_program(program: &Arc<Program>, script: &str) {
    let expected = script.lines().filter_map(|line| line.trim().strip_prefix("> "));
    let (expected, trace) = (expected.collect::<Vec<_>>().join("\n"), trace(program, script));
    for detail in DETAILS.into_iter().rev() {
        let compiled = Compiled::new(program, detail).unwrap();
        let expected =
            if detail < Detail::Causes { expected.replace('?', "") } else { expected.clone() };
        for feeding in FEEDINGS {
            let show = |line: &Line| {
                format!("{} {}", Seconds(line.time).to_string().trim_end_matches(".0"), line.text)
            };
            let found = compiled
                .run(&trace, feeding)
                .unwrap()
                .iter()
                .map(show)
                .collect::<Vec<_>>()
                .join("\n");
            assert!(
                found == expected,
                "{detail:?}, {feeding:?}\nexpected:\n{expected}\nfound:\n{found}"
            );
        }
    }
}

fn verdicts(source: &str, script: &str) -> Vec<Line> {
    let program = wai::compile(source).unwrap();
    Compiled::new(&program, Detail::Values)
        .unwrap()
        .run(&trace(&program, script), Feeding::OneBatch)
        .unwrap()
}

/// The formula's truth at each event `e` of a script: `T`, `F`, or `?` for unknown.
fn truths(declarations: &str, formula: &str, script: &str) -> String {
    let lines = verdicts(&format!("{declarations}\nhard rule it on e: {formula}"), script);
    let events = script.lines().filter_map(|line| line.split_whitespace().nth(1));
    let truth = |(step, _)| match lines.iter().find(|line| line.step == Some(step)) {
        None => 'T',
        Some(line) if line.text == "it violated" => 'F',
        Some(_) => '?',
    };
    assert!(lines.iter().all(|line| !line.text.ends_with("never checked")));
    (0..).zip(events).filter(|(_, event)| *event == "e").map(truth).collect()
}

/// Each line of `table` is a truth and a formula, about one event `e` with these `values`.
#[track_caller]
fn judge(declarations: &str, values: &str, table: &str) {
    for (truth, formula) in table.lines().filter_map(|line| line.trim().split_once(' ')) {
        assert_eq!(truths(declarations, formula, &format!("0 e {values}")), truth, "{formula}");
    }
}

/// The code of the error that `source` gets.
#[track_caller]
fn refusal(source: &str) -> &'static str {
    wai::compile(source).unwrap_err().diagnostics[0].code
}

fn trace(program: &Program, script: &str) -> Vec<Input> {
    let input = |line: &str| {
        let mut words = line.splitn(3, ' ');
        let time = words.next().unwrap();
        let (whole, fraction) = time.split_once('.').unwrap_or((time, ""));
        let event = words.next().map(|name| {
            let table = format!("fields = {{ {} }}", words.next().unwrap_or_default());
            let table: toml::Table = table.parse().unwrap();
            (program.schema.find(name).expect(name), fields(table["fields"].as_table().unwrap()))
        });
        (format!("{whole}{fraction:0<9}").parse().unwrap(), event)
    };
    script
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('>'))
        .map(input)
        .collect()
}

fn fields(table: &toml::Table) -> Vec<(String, Value)> {
    table.iter().map(|(name, field)| (name.clone(), value(field))).collect()
}

fn value(field: &toml::Value) -> Value {
    match field {
        toml::Value::Boolean(value) => Value::Bool(*value),
        toml::Value::Integer(value) => Value::Int(*value),
        toml::Value::Float(value) => Value::Float(*value),
        toml::Value::String(text) => Value::Text(text.clone()),
        toml::Value::Array(all) => Value::List(all.iter().map(value).collect()),
        toml::Value::Table(table) => Value::Record(fields(table)),
        toml::Value::Datetime(_) => panic!("no field is a date"),
    }
}
