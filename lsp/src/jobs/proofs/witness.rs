//! A witness, written as a `test` block.

use wai::proof::{Answer, Question, Record};
use wai::schema::{Kind, Scalar, Shape, Slot};
use wai::{Program, Seconds, Value};

use crate::analysis::Analysis;
use crate::features::cursor::alone;

pub fn test_block(analysis: &Analysis, program: &Program, answer: &Answer) -> String {
    let is_dilemma = answer.question == Question::DilemmaFree;
    let names: Vec<_> = answer.checks.iter().map(|check| check.name.as_str()).collect();
    let subject = if is_dilemma { "dilemma" } else { answer.question.name() };
    let stem = format!("{subject}: {}", names.join(", "));
    let numbered = (2..).map(|count| format!("{stem} ({count})"));
    let is_free = |name: &String| program.tests.iter().all(|test| test.name != *name);
    let name = [stem.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();

    let lines: Vec<_> = answer.witness.iter().map(|it| line(analysis, program, it)).collect();
    let last = answer.witness.last().and_then(|it| program.schema.find(it.event.as_ref()?));
    let is_blocked = is_dilemma && last.is_some_and(|event| program.schema[event].is_action);
    let expectation = if is_blocked { " expect blocked" } else { "" };
    format!("test {} {{\n{}{expectation}\n}}\n", quoted(&name), lines.join("\n"))
}

fn line(analysis: &Analysis, program: &Program, record: &Record) -> String {
    let event = record.event.as_ref().and_then(|name| program.schema.find(name));
    let written = event.map(|event| {
        let event = &program.schema[event];
        let path = path_to(analysis, &event.name);
        format!(" {path} {}", fields(analysis, &path, &event.fields, &record.fields))
    });
    let time = Seconds(record.time).to_string();
    format!("  at {} s:{}", time.trim_end_matches(".0"), written.unwrap_or_default())
}

/// How the root file spells an event, which may have come from a module that it names.
fn path_to(analysis: &Analysis, event: &str) -> String {
    use wai_syntax::ast::Namespace::Value;
    let scope = analysis.session.in_scope(0, Value, &mut |_| true);
    let has_event = |module: &&wai_sema::Candidate| {
        let (source, end) = alone(&module.name);
        module.kind == wai_sema::NameKind::Module
            && analysis.session.members(0, &source, end, &[Value]).iter().any(|it| it.name == event)
    };
    let module = scope.iter().find(has_event).filter(|_| scope.iter().all(|it| it.name != event));
    module.map_or(event.into(), |module| format!("{}.{event}", module.name))
}

/// A field that is left out is unknown.
fn fields(analysis: &Analysis, path: &str, slots: &[Slot], values: &[(String, Value)]) -> String {
    let known = values.iter().filter(|(_, value)| *value != Value::Unknown);
    let entries = known.filter_map(|(name, value)| {
        let slot = slots.iter().find(|slot| slot.name == *name)?;
        Some(format!(" {name}: {}", literal(analysis, &format!("{path}.{name}"), slot, value)))
    });
    format!("{{{} }}", entries.collect::<Vec<_>>().join(","))
}

fn literal(analysis: &Analysis, path: &str, slot: &Slot, value: &Value) -> String {
    match (&slot.shape, value) {
        (Shape::Record(slots), Value::Record(values)) => fields(analysis, path, slots, values),
        (Shape::Array(array), Value::List(items)) => {
            let path = format!("{path}[0]");
            let items = items.iter().map(|item| literal(analysis, &path, &array.element, item));
            format!("[{}]", items.collect::<Vec<_>>().join(", "))
        }
        (Shape::Scalar(Scalar { kind: Kind::Enum(_), .. }), Value::Text(variant)) => {
            let (source, end) = alone(path);
            let mut all = analysis.session.comparands(0, &source, end).0.into_iter();
            let found = all.find(|it| it.name.rsplit('.').next() == Some(variant));
            found.map_or(variant.clone(), |it| it.name)
        }
        (Shape::Scalar(scalar), Value::Int(number)) => with_unit(number.to_string(), scalar),
        (Shape::Scalar(scalar), &Value::Float(number)) if number.is_finite() => {
            let is_f32 = scalar.kind == Kind::F32;
            let digits =
                if is_f32 { format!("{:?}", number as f32) } else { format!("{number:?}") };
            with_unit(digits.trim_end_matches(".0").into(), scalar)
        }
        (_, Value::Float(number)) if number.is_infinite() => number.to_string(),
        (_, Value::Bool(value)) => value.to_string(),
        (_, Value::Text(text)) => quoted(text),
        _ => "unknown".into(),
    }
}

fn with_unit(digits: String, scalar: &Scalar) -> String {
    match scalar.unit.strip_prefix("1/") {
        // After a number a unit cannot start with a digit.
        Some(divisor) => format!("{digits} s/s/{divisor}"),
        None => format!("{digits} {}", scalar.unit).trim_end().into(),
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
