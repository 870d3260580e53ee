//! Verdicts as text, the form in which they are compared.

use wai_gate::Detail;
use wai_schema::Value;

use crate::model::{Cell, Event, Record, Val};

#[derive(Clone, Debug)]
pub struct Line {
    pub time: i64,
    pub step: Option<u64>,
    /// Whether something went out. Only such lines have an order within a step.
    pub is_output: bool,
    /// A `?` follows each gating check that is unknown.
    pub text: String,
    /// `violation` and `cost`.
    pub amounts: [f64; 2],
}

impl Line {
    pub fn note(time: i64, step: Option<u64>, text: String) -> Line {
        Line { time, step, is_output: false, text, amounts: [0.0; 2] }
    }

    pub fn output(time: i64, step: Option<u64>, text: String) -> Line {
        Line { is_output: true, ..Line::note(time, step, text) }
    }

    /// Whether `found` says the same, as far as `detail` goes.
    pub fn agrees(&self, found: &Line, detail: Detail) -> bool {
        // `and` may add its amounts in any grouping.
        let is_near = |(a, b): (&f64, f64)| *a == b || (a - b).abs() < 1e-12 * a.min(b);
        let text =
            if detail < Detail::Causes { self.text.replace('?', "") } else { self.text.clone() };
        (self.time, self.step, &text) == (found.time, found.step, &found.text)
            && (detail < Detail::Costs || self.amounts.iter().zip(found.amounts).all(is_near))
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let step = self.step.map_or("-".into(), |step| step.to_string());
        write!(f, "{} ns, step {step}: {}", self.time, self.text)?;
        if self.amounts == [0.0; 2] { Ok(()) } else { write!(f, " {:?}", self.amounts) }
    }
}

/// Puts the lines of each step whose order is not defined first, by their text.
pub fn normalise(mut lines: Vec<Line>) -> Vec<Line> {
    for step in lines.chunk_by_mut(|a, b| (a.time, a.step) == (b.time, b.step)) {
        step.sort_by_key(|line| (line.is_output, (!line.is_output).then(|| line.text.clone())));
    }
    lines
}

/// `failed` has each check's name and whether it is unknown.
pub fn show_judgement<'a>(
    action: &str,
    words: &str,
    failed: impl Iterator<Item = (&'a str, bool)>,
    released: Option<String>,
) -> String {
    let failed =
        failed.map(|(name, is_unknown)| format!("{name}{}", if is_unknown { "?" } else { "" }));
    let failed = Some(failed.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
    let parts =
        [Some(format!("{action} {words}")), failed.map(|names| format!("[{names}]")), released];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The step that opened an obligation, or the time if that was a tick.
pub fn show_opened(time: i64, step: Option<u64>) -> String {
    step.map_or_else(
        || format!(" from {} s", wai_schema::Seconds(time)),
        |step| format!(" from #{step}"),
    )
}

pub fn show_record(event: &Event, record: &Record) -> String {
    show(&Value::Record(fields(event, record)))
}

/// Unknown is `_`. Both zeros are `0`, since rules that meet may give either.
pub fn show(value: &Value) -> String {
    match value {
        Value::Unknown => "_".into(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => format!("{:?}", value + 0.0).trim_end_matches(".0").into(),
        Value::Text(text) => format!("'{text}'"),
        Value::List(all) => format!("[{}]", all.iter().map(show).collect::<Vec<_>>().join(", ")),
        Value::Record(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name}: {}", show(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
    }
}

/// A record as the gate takes it.
pub fn fields(event: &Event, record: &Record) -> Vec<(String, Value)> {
    let scalar = |value: &Val| match *value {
        Val::Unknown | Val::Waiting => Value::Unknown,
        Val::Bool(value) => Value::Bool(value),
        Val::Int(value) => Value::Int(value),
        Val::Float(value) => Value::Float(value),
        Val::Text(text) => Value::Text(text.into()),
    };
    let value = |cell: &Cell| match cell {
        Cell::One(value) => scalar(value),
        Cell::Many(all) => Value::List(all.iter().map(scalar).collect()),
    };
    event.fields.iter().zip(record).map(|(field, cell)| (field.name.clone(), value(cell))).collect()
}
