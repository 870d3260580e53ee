//! Values and verdicts in words. Strings from traces come out quoted and escaped.

use wai_gate::{Cause, Outcome};
use wai_program::{CheckId, Program};
use wai_replay::{Decision, Happened, Named, Report, Topic};
use wai_schema::{Event, EventId, Kind, Scalar, Shape, Slot, Usage, Value};

const MAX_ELEMENTS: usize = 8;
const MAX_CHARACTERS: usize = 80;

/// A value with its unit, such as `0.35 m/s`.
pub fn quantity(value: &Value, scalar: &Scalar) -> String {
    let number = match (value, &scalar.kind) {
        (Value::Text(variant), Kind::Enum(_)) => return variant.clone(),
        (&Value::Float(value), Kind::F32) => float(value as f32),
        (Value::Float(_) | Value::Int(_), _) => plain(value),
        _ => return plain(value),
    };
    if scalar.unit.is_empty() { number } else { format!("{number} {}", scalar.unit) }
}

/// A record as `linear.x = 0.2 m/s, angular.z = 0 rad/s`. A field that no rule reads is left out
/// while it is zero or empty.
pub fn record(event: &Event, fields: &[(String, Value)]) -> String {
    let mut leaves = Vec::new();
    flatten(&event.fields, fields, "", &mut leaves);
    match (leaves.is_empty(), fields.is_empty()) {
        (true, true) => "{ }".to_owned(),
        (true, false) => "zero".to_owned(),
        (false, _) => leaves.join(", "),
    }
}

/// A slice's key, such as `id = 4`.
pub fn key(key: &[(String, Value)]) -> String {
    let bound = key.iter().filter(|(_, value)| *value != Value::Unknown);
    let key = join(bound.map(|(name, value)| format!("{name} = {}", plain(value))));
    if key.is_empty() { "no key".to_owned() } else { key }
}

/// What an episode is about, as in `cmd revoked`.
pub fn topic(program: &Program, topic: Topic) -> String {
    let of_event = |event, what| format!("{} {what}", program.schema[event].name);
    match topic {
        Topic::Check(check, status) => format!("{} {}", program[check].item.name, status.name()),
        Topic::Blocked(action) => of_event(action, "blocked"),
        Topic::Modified(action) => of_event(action, "modified"),
        Topic::Revoked(action) => of_event(action, "revoked"),
        Topic::Tightened(action) => of_event(action, "tightened"),
        Topic::Row(event) => of_event(event, "has a row"),
        Topic::Emitted(event) => of_event(event, "emitted"),
        Topic::MaybeEmitted(event) => of_event(event, "may have been emitted"),
        Topic::Halt => "halted".to_owned(),
        Topic::Resume => "resumed".to_owned(),
        Topic::VarUnknown => "a var turned unknown".to_owned(),
        Topic::Capacity => "capacity was reached".to_owned(),
    }
}

/// All of a report but its time, in one line.
pub fn report(program: &Program, report: &Report) -> String {
    let keys = report.keys.iter().map(|each| format!(" (for {})", key(each)));
    happened(program, &report.what) + &keys.collect::<String>()
}

pub fn happened(program: &Program, what: &Happened) -> String {
    let name = |event: EventId| &program.schema[event].name;
    match what {
        Happened::Action { decision, class, .. } => {
            let (action, outcome) = (name(decision.action), decision.outcome.name());
            format!("{action} {} and {outcome}{}", class.name(), reasons(program, decision))
        }
        Happened::Revoke { decision, cause } => {
            let verb = if decision.outcome == Outcome::Blocked { "revoked" } else { "tightened" };
            let silence = if *cause == Cause::Silence { " after silence" } else { "" };
            format!("{} {verb}{silence}{}", name(decision.action), reasons(program, decision))
        }
        Happened::Check { check, status } => {
            format!("{} {}", program[*check].item.name, status.name())
        }
        Happened::Emit { event, fields, is_certain: true, .. } => {
            format!("{} emitted: {}", name(*event), record(&program.schema[*event], fields))
        }
        Happened::Row { query, fields } => {
            let event = program[*query].event();
            format!("{} row {}", name(event), record(&program.schema[event], fields))
        }
        Happened::Emit { event, .. } => format!("{} may have been emitted", name(*event)),
        Happened::Halt(rule) => format!("halted by {}", program[*rule].item.name),
        Happened::Resume(rule) => format!("resumed by {}", program[*rule].item.name),
        Happened::VarUnknown(var) => format!("{} turned unknown", program[*var].name),
        Happened::Capacity(item) => format!("{item} reached its capacity"),
    }
}

fn reasons(program: &Program, decision: &Decision) -> String {
    let name = |check: CheckId| &program[check].item.name;
    let failed =
        decision.failed().map(|(check, status)| format!("{} {}", name(check), status.name()));
    let rewritten = (decision.failed_after_rewriting.iter())
        .map(|&check| format!("{} fails after rewriting", name(check)));
    let invalid = decision.invalid_fields.iter().map(|field| format!("{field} invalid"));
    let halted = decision.is_halted.then(|| "the gate is halted".to_owned());
    let released = match &decision.released {
        Some(fields) => record(&program.schema[decision.action], fields),
        None => "nothing".to_owned(),
    };
    let reasons = failed.chain(rewritten).chain(invalid).chain(halted);
    reasons.chain([format!("released {released}")]).map(|reason| format!("; {reason}")).collect()
}

fn flatten(slots: &[Slot], fields: &[(String, Value)], prefix: &str, leaves: &mut Vec<String>) {
    for (slot, (name, value)) in slots.iter().filter(|slot| slot.is_stored()).zip(fields) {
        match (&slot.shape, value) {
            (Shape::Record(slots), Value::Record(fields)) => {
                flatten(slots, fields, &format!("{prefix}{name}."), leaves)
            }
            _ if slot.usage != Usage::Read && is_blank(value) => {}
            _ => leaves.push(format!("{prefix}{name} = {}", shaped(value, slot))),
        }
    }
}

fn shaped(value: &Value, slot: &Slot) -> String {
    match (&slot.shape, value) {
        (Shape::Scalar(scalar), _) => quantity(value, scalar),
        (Shape::Array(array), Value::List(items)) => {
            let shown = items.iter().take(MAX_ELEMENTS).map(|item| shaped(item, &array.element));
            let rest = items.len().saturating_sub(MAX_ELEMENTS);
            format!("[{}]", join(shown.chain((rest > 0).then(|| format!("and {rest} more")))))
        }
        (Shape::Record(slots), Value::Record(fields)) => {
            let mut leaves = Vec::new();
            flatten(slots, fields, "", &mut leaves);
            format!("{{ {} }}", leaves.join(", "))
        }
        _ => plain(value),
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Bool(value) => !value,
        Value::Int(value) => *value == 0,
        Value::Float(value) => *value == 0.0,
        Value::Text(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Unknown | Value::Record(_) => false,
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => float(*value),
        Value::Text(text) => {
            let (start, dots) = wai_trace::shorten(text, MAX_CHARACTERS, "...");
            format!("{start:?}{dots}")
        }
        Value::Unknown | Value::List(_) | Value::Record(_) => "unknown".to_owned(),
    }
}

/// Every digit is kept, since the last one may be what broke a limit.
fn float(value: impl zmij::Float) -> String {
    let digits = zmij::Buffer::new().format(value).to_owned();
    digits.strip_suffix(".0").map_or(digits.clone(), str::to_owned)
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}
