//! Schemas from a terse text, so that these tests need no compiler.
//!
//! `action cmd from /cmd_vel as pkg/msg/T { v f64<m/s> ?w f64 -id u8 at { x f32 } r [ f64 3 ] }`:
//! `?` marks a field as carried, `-` as skipped, and `A|B` is an enum. `f32?` may be missing.

use std::iter::Peekable;
use std::str::SplitWhitespace;

use wai_schema::{Array, Event, Kind, Scalar, Schema, Shape, Slot, Usage};

type Words<'a> = Peekable<SplitWhitespace<'a>>;

pub fn declare(text: &str) -> Schema {
    let (words, mut schema) = (&mut text.split_whitespace().peekable(), Schema::default());
    while let Some(keyword) = words.next() {
        let name = words.next().unwrap().to_owned();
        let mut after =
            |keyword| words.next_if_eq(&keyword).and_then(|_| words.next()).map(String::from);
        let (from, ros_type) = (after("from"), after("as"));
        let Shape::Record(fields) = slot("", Usage::Read, words).shape else { panic!("no fields") };
        let mut event = Event {
            name,
            is_action: keyword == "action",
            from,
            ros_type,
            fields,
            ..Event::default()
        };
        event.lay_out();
        schema.events.push(event);
    }
    schema
}

fn slot(name: &str, inherited: Usage, words: &mut Words) -> Slot {
    let usage = match name.chars().next() {
        Some('?') => Usage::Carried,
        Some('-') => Usage::Skipped,
        _ => inherited,
    };
    let shape = match words.next().unwrap() {
        "{" => {
            let mut fields = Vec::new();
            while let Some(name) = words.next().filter(|&word| word != "}") {
                fields.push(slot(name, usage, words));
            }
            Shape::Record(fields)
        }
        "[" => {
            let element = slot("", usage, words);
            let fixed_len = words.next_if(|&word| word != "]").map(|len| len.parse().unwrap());
            words.next();
            Shape::Array(Box::new(Array { element, fixed_len, stride: 0 }))
        }
        word => {
            let (may_be_missing, word) = (word.ends_with('?'), word.trim_end_matches('?'));
            let (name, unit) = word.trim_end_matches('>').split_once('<').unwrap_or((word, ""));
            Shape::Scalar(Scalar { unit: unit.into(), may_be_missing, ..Scalar::new(kind(name)) })
        }
    };
    Slot::new(name.trim_start_matches(['?', '-']), shape, usage)
}

fn kind(name: &str) -> Kind {
    match name {
        "bool" => Kind::Bool,
        "f32" => Kind::F32,
        "f64" => Kind::F64,
        "string" => Kind::String,
        _ if name.contains('|') => Kind::Enum(name.split('|').map(String::from).collect()),
        _ => Kind::Int { bits: name[1..].parse().unwrap(), signed: name.starts_with('i') },
    }
}
