//! Answers, comparisons and witnesses as JSON lines and in words.

use wai_output::json::{self, Json, List, Members, Name, Object};
use wai_output::show;
use wai_program::{Program, Watch};
use wai_schema::{Seconds, Value};
use wai_sema::SourceFile;
use wai_verify::{Answer, Cited, Comparison, Extent, Record, Slip};

/// The event of a record that only tells the time. No file can declare it.
const CLOCK_EVENT: &str = "(clock)";

/// A record as a line of a JSON Lines trace.
pub(crate) struct TraceLine<'a>(pub &'a Record);

impl Json for TraceLine<'_> {
    fn write(self, out: &mut Vec<u8>) {
        let Record { time, event, fields } = self.0;
        let mut object = Object::new(out);
        object.put("time", Seconds(*time)).put("event", event.as_deref().unwrap_or(CLOCK_EVENT));
        for (name, value) in fields {
            object.put(name, value.clone());
        }
    }
}

/// Appends a trace that `wai run` replays.
pub fn write_trace(out: &mut Vec<u8>, trace: &[Record]) {
    for record in trace {
        TraceLine(record).write(out);
        out.push(b'\n');
    }
}

/// Appends a `result` line.
pub fn write_answer(out: &mut Vec<u8>, answer: &Answer, files: &[SourceFile]) {
    let mut line = Object::line(out, "result");
    line.put("question", Name(answer.question.name()))
        .put("status", Name(answer.status.name()))
        .put_some("name", answer.name.as_deref())
        .put_some("warning", answer.question.is_warning().then_some(true))
        .put("checks", names(&answer.checks))
        .put_some("message", Some(answer.message.as_str()).filter(|it| !it.is_empty()));
    if let Some(first) = answer.checks.first() {
        json::place(&mut line, &first.location, files);
    }
    if !answer.witness.is_empty() {
        line.put("situation", members(&answer.situation))
            .put("witness", List(answer.witness.iter().map(TraceLine)));
    }
    if let Some(Slip { before, step, after }) = answer.slip.as_deref() {
        let drawn = step.fields.iter().map(|(name, value)| (name, value.clone()));
        line.put("before", members(before))
            .put("drawn", Members(drawn))
            .put("after", members(after));
    }
    line.put_some("loop", answer.loop_start);
    if let Some(Extent { states, symmetries }) = &answer.extent {
        line.put("states", *states).put("symmetries", List(symmetries.iter().map(String::as_str)));
    }
}

/// Appends a `diff` line.
pub fn write_comparison(out: &mut Vec<u8>, comparison: &Comparison) {
    let all = [
        ("only_old", &comparison.only_old),
        ("only_new", &comparison.only_new),
        ("replaced", &comparison.replaced),
    ];
    let found = || all.iter().filter_map(|(key, difference)| Some((key, difference.as_ref()?)));
    Object::line(out, "diff")
        .put("relation", Name(comparison.relation.name()))
        .put(
            "witnesses",
            Members(found().map(|(key, it)| (key, List(it.witness.iter().map(TraceLine))))),
        )
        .put("checks", Members(found().map(|(key, it)| (key, names(&it.checks)))))
        .put("doubts", List(comparison.doubts.iter().map(String::as_str)));
}

fn members(values: &[(Watch, Value)]) -> impl Json {
    Members(values.iter().map(|(watch, value)| (&watch.label, value.clone())))
}

fn names(checks: &[Cited]) -> impl Json {
    List(checks.iter().map(|check| check.name.as_str()))
}

/// The situation in the file's units, such as `clearance(scan) = 0.2 m`.
pub fn show_situation(answer: &Answer) -> Vec<String> {
    show_values(&answer.situation)
}

fn show_values(values: &[(Watch, Value)]) -> Vec<String> {
    let each = values.iter();
    each.map(|(watch, value)| format!("{} = {}", watch.label, show::quantity(value, &watch.scalar)))
        .collect()
}

/// The step that keeps a claim from being inductive, if the answer has one, as a few lines.
pub fn show_slip(program: &Program, answer: &Answer) -> Vec<String> {
    let Some(Slip { before, step, after }) = answer.slip.as_deref() else { return Vec::new() };
    let event = program.model.as_ref().filter(|_| !step.fields.is_empty());
    let drawn = event.map(|model| show::record(&program.schema[model.step], &step.fields));
    let [before, after] = [before, after].map(|values| Some(show_values(values).join(", ")));
    let lines = [("from   ", before), ("drawing", drawn), ("to     ", after)];
    lines.into_iter().filter_map(|(word, values)| Some(format!("{word} {}", values?))).collect()
}

/// One record, such as `at 0.5 s: odom speed = 2 m/s`, as the first program that declares it has it.
pub fn show_record(programs: &[&Program], record: &Record) -> String {
    let time = Seconds(record.time);
    let Some(name) = &record.event else { return format!("at {time} s") };
    let mut declared = programs.iter().filter_map(|it| Some(&it.schema[it.schema.find(name)?]));
    let fields = declared.next().map(|event| show::record(event, &record.fields));
    format!("at {time} s: {name} {}", fields.unwrap_or_default())
}
