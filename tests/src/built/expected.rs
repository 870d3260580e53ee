//! The JIT's verdicts, in the lines that the driver prints.

use wai_gate::{Cause, Detail, FeedError, Judgement, Monitor, Status, Verdict, What};
use wai_program::Program;
use wai_schema::{Datum, EventId, Kind, RecordRef, Shape, Slot, Symbol, Value};

use super::Case;

pub fn lines(case: &Case) -> String {
    let monitor = Monitor::compile(case.program.clone(), case.detail).unwrap();
    let mut text = String::new();
    for (number, trace) in case.traces.iter().enumerate() {
        text += &format!("# {} {number}\n", case.name);
        let mut gate = monitor.start().unwrap();
        for (time, event) in trace {
            let sink = |verdict: &Verdict<'_>| text += &line(case, verdict);
            let result = match event {
                Some((event, fields)) => gate.feed_values(*event, *time, fields, sink),
                None => gate.advance(*time, sink),
            };
            let result = match result {
                Ok(()) => 0,
                Err(FeedError::TimeRanBackwards { .. }) => 1,
                Err(FeedError::TimeOutOfRange { .. }) => 2,
                Err(FeedError::TooManyTicks { .. }) => 3,
                Err(error) => panic!("{error}"),
            };
            text += &format!("= {result} {}\n", gate.next_deadline().unwrap_or(i64::MAX));
        }
        gate.finish(|verdict| text += &line(case, verdict)).unwrap();
    }
    text
}

fn line(case: &Case, verdict: &Verdict<'_>) -> String {
    let program = &*case.program;
    let what = match verdict.what {
        What::Action(action) => {
            let mut text =
                format!("action {} {}", program.schema[action.action].name, action.class() as u8);
            if case.detail >= Detail::Costs {
                text += &[action.violation(), action.cost()].map(float).concat();
            }
            text + &judgement(program, &action, action.released())
        }
        What::Revoke(it) => {
            let (name, is_timeout) =
                (&program.schema[it.action].name, it.cause() == Cause::Silence);
            format!(
                "revoke {name} {}{}",
                u8::from(is_timeout),
                judgement(program, &it, it.released())
            )
        }
        What::Check { check, status } => {
            let name = &program[check].item.name;
            format!("check {name} {name} {}", status as u8)
        }
        What::Emit { event, record: emitted, is_certain, .. } => {
            let (name, doubt) =
                (&program.schema[event].name, Status::Unknown as u8 * u8::from(!is_certain));
            format!("emit {name} {doubt}{}", record(program, event, emitted))
        }
        What::Row { query, record: row } => {
            format!(
                "row {}{}",
                program[query].item.name,
                record(program, program[query].event(), row)
            )
        }
        What::Halt(rule) => format!("halt {}", program[rule].item.name),
        What::Resume(rule) => format!("resume {}", program[rule].item.name),
        What::VarUnknown(var) => format!("var {}", program[var].name),
        What::Capacity(name) => format!("capacity {name}"),
    };
    let keys = verdict.parts.keys().flatten().map(|(name, value)| key(program, name, &value));
    let opened = verdict.parts.opened().map_or(" ?".into(), |(time, _)| format!(" {time}"));
    let step = verdict.step.map_or(-1, |step| step as i64);
    format!("{} {step} {what}{opened}{}\n", verdict.time, keys.collect::<String>())
}

fn key(program: &Program, name: &str, value: &Value) -> String {
    match value {
        Value::Bool(value) => format!(" {}", u8::from(*value)),
        Value::Int(value) => format!(" {value}"),
        Value::Text(text) => {
            let keys = program.slicings.iter().flat_map(|slicing| &slicing.keys);
            let variant =
                keys.filter(|key| key.0 == name).find_map(|(_, scalar)| match &scalar.kind {
                    Kind::Enum(variants) => variants.iter().position(|variant| variant == text),
                    _ => None,
                });
            format!(" {}", variant.map_or(Symbol::of(text).0 as i64, |index| index as i64))
        }
        _ => String::new(),
    }
}

fn judgement(program: &Program, it: &Judgement<'_>, released: Option<RecordRef<'_>>) -> String {
    let mut failed: Vec<_> = it.failed().iter().collect();
    failed.sort();
    let failed = failed.into_iter().map(|check| {
        let is_unknown = it.unknown().iter().any(|other| other == check);
        format!(" {}:{}", program[check].item.name, u8::from(is_unknown))
    });
    let released = released.map(|released| record(program, it.action, released));
    let (outcome, is_halted) = (it.outcome() as u8, u8::from(it.is_halted()));
    format!(" {outcome} {is_halted}{}{}", failed.collect::<String>(), released.unwrap_or_default())
}

fn record(program: &Program, event: EventId, record: RecordRef<'_>) -> String {
    format!(" ->{}", fields(record, &program.schema[event].fields))
}

fn fields<'a>(record: RecordRef<'a>, slots: &'a [Slot]) -> String {
    slots.iter().filter(|slot| slot.is_stored()).map(|slot| field(record, slot)).collect()
}

fn field<'a>(record: RecordRef<'a>, slot: &'a Slot) -> String {
    match record.get(slot) {
        Datum::Unknown => " ?".into(),
        Datum::Bool(value) => format!(" {}", u8::from(value)),
        Datum::Int(value) => format!(" {value}"),
        Datum::F32(value) => float(value.into()),
        Datum::F64(value) => float(value),
        Datum::Text(text) if matches!(&slot.shape, Shape::Scalar(it) if it.kind == Kind::String) => {
            format!(" {:x}", Symbol::of(&text).0)
        }
        Datum::Text(variant) => format!(" {variant}"),
        Datum::Record(slots) => fields(record, slots),
        Datum::Array { array, first, len } => {
            let element = |index| field(first.element(array, index), &array.element);
            format!(
                " [{len}]{}",
                (0..len).filter(|_| array.stride > 0).map(element).collect::<String>()
            )
        }
    }
}

fn float(value: f64) -> String {
    if value.is_nan() { " ?".into() } else { format!(" {:x}", value.to_bits()) }
}
