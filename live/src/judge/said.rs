//! A verdict that is kept until the other gates have had their say.

use wai::schema::{Shape, Slot};
use wai::{Outcome, Program, RecordRef, Value, Verdict, What};

use super::Origin;
use super::words::Words;
use crate::state::key_text;

pub(super) type Fields = Vec<(String, Value)>;

#[derive(Clone)]
pub(super) struct Said {
    pub what: Statement,
    /// Its JSON line; empty if it only notes what the gate was told.
    pub line: Vec<u8>,
    pub words: Option<Words>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Statement {
    Release(Release),
    /// An event was certainly emitted.
    Emit(String, Fields),
    Halt,
    Other,
}

/// A verdict on a proposal or on a standing action.
#[derive(Clone, PartialEq)]
pub(super) struct Release {
    pub action: String,
    /// The values of the keys for which the action stands, as text.
    pub key: String,
    /// What would go out.
    pub record: Option<Fields>,
    /// The proposal, where nothing would go out.
    pub proposed: Option<Fields>,
    pub origin: Origin,
    pub source: Source,
    /// Whether the gate was made to say so, and its own rules would have said otherwise.
    pub is_imposed: bool,
    pub fate: Fate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Host,
    Rule,
    Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Open,
    Agreed,
    Overruled,
}

impl Statement {
    pub fn of(program: &Program, verdict: &Verdict<'_>) -> Statement {
        let (judged, record, proposed, source) = match verdict.what {
            What::Action(it) => {
                let source = if it.is_emitted() { Source::Rule } else { Source::Host };
                (*it, it.released(), Some(it.proposed()), source)
            }
            What::Revoke(it) => (*it, it.released(), None, Source::Standing),
            What::Emit { event, record, is_certain: true, .. } => {
                let event = &program.schema[event];
                return Statement::Emit(event.name.clone(), record.to_values(event));
            }
            What::Halt(_) | What::Resume(_) => return Statement::Halt,
            _ => return Statement::Other,
        };
        let (id, action) = (judged.action, &program.schema[judged.action]);
        let stands = program.behaviour(id).fallback.is_some();
        let key = |record: RecordRef<'_>| {
            let slots = program.key_fields(id);
            let values = slots.iter().map(|&index| record.to_value(&action.fields[index as usize]));
            key_text(&Vec::from_iter(values))
        };
        Statement::Release(Release {
            action: action.name.clone(),
            key: record.or(proposed).filter(|_| stands).map(key).unwrap_or_default(),
            record: record.map(|it| it.to_values(action)),
            proposed: proposed.filter(|_| record.is_none()).map(|it| it.to_values(action)),
            origin: Origin::of(judged.outcome(), source == Source::Host),
            source,
            is_imposed: false,
            fate: Fate::Open,
        })
    }
}

impl Origin {
    pub(super) fn of(outcome: Outcome, is_from_host: bool) -> Origin {
        match outcome {
            Outcome::Blocked => Origin::Fallback,
            Outcome::Passed if is_from_host => Origin::Passed,
            _ => Origin::Rules,
        }
    }
}

impl Release {
    pub fn is_blocked(&self) -> bool {
        self.origin == Origin::Fallback
    }

    /// Two blocks agree even if their fallbacks differ.
    pub fn agrees_with(&self, other: &Release) -> bool {
        self.is_blocked() == other.is_blocked()
            && (self.is_blocked() || self.record == other.record)
    }
}

/// Whether each rate of the first lies between zero and the second's, and all else is the same.
pub(super) fn is_no_faster(slots: &[Slot], first: &Fields, second: &Fields) -> bool {
    let slots = slots.iter().filter(|slot| slot.is_stored());
    slots.zip(first.iter().zip(second)).all(|(slot, (a, b))| is_within(slot, &a.1, &b.1))
}

fn is_within(slot: &Slot, first: &Value, second: &Value) -> bool {
    match (&slot.shape, first, second) {
        (Shape::Scalar(scalar), Value::Float(a), Value::Float(b)) if scalar.is_rate() => {
            (b.min(0.0)..=b.max(0.0)).contains(a)
        }
        (Shape::Record(slots), Value::Record(a), Value::Record(b)) => is_no_faster(slots, a, b),
        (Shape::Array(array), Value::List(a), Value::List(b)) if a.len() == b.len() => {
            a.iter().zip(b).all(|(a, b)| is_within(&array.element, a, b))
        }
        _ => first == second,
    }
}
