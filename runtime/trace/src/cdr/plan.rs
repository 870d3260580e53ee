//! Matching a wire layout with an event's fields by name, once.

use wai_msg::Definitions;
use wai_schema::{Array, Event, Kind, Shape, Slot};

use super::wire::{Encoding, Number, Wire};
use crate::coverage::{Coverage, join};
use crate::error::Problem;
use crate::names::find_field;
use crate::unrecorded::Unrecorded;

pub(crate) enum Step {
    /// Passes over `count` numbers of one size.
    Skip {
        size: usize,
        count: usize,
    },
    /// The commonest step, with nothing to convert.
    F64 {
        offset: u32,
    },
    Number {
        number: Number,
        offset: u32,
        kind: Kind,
    },
    Text {
        is_wide: bool,
        target: Option<(u32, Kind)>,
    },
    Chars {
        len: u32,
        offset: u32,
        kind: Kind,
    },
    Array(Box<ArrayStep>),
}

pub(crate) struct ArrayStep {
    pub fixed_len: Option<u32>,
    pub least_element_size: usize,
    pub target: Option<(u32, Array)>,
    pub element: Vec<Step>,
    /// Whether little-endian elements lie on the wire just as they do in the record.
    pub is_packed: bool,
}

pub(crate) fn plan(event: &Event, wire: &Wire) -> Result<(Vec<Step>, Unrecorded), Problem> {
    let (mut steps, mut coverage) = (Vec::new(), Coverage::new(&event.fields));
    let mut planner = Planner { event, strangers: Vec::new() };
    let whole = Slot::new("", Shape::Record(event.fields.clone()), wai_schema::Usage::Read);
    planner.add(wire, Some((&whole, &mut coverage)), "", &mut steps)?;
    coverage.require_read(event, "", &planner.strangers)?;
    coverage.refuse_misspellings(event, "", &planner.strangers)?;
    Ok((steps, Unrecorded::new(event, &coverage)))
}

/// Checks that the event can be read from such messages, in any encoding.
pub(crate) fn match_fields(
    event: &Event,
    definitions: &Definitions,
) -> Result<Unrecorded, Problem> {
    Ok(plan(event, &Wire::defined(definitions.root(), definitions, Encoding::Ros1))?.1)
}

/// With no alignment, numbers of any sizes are passed over in one step.
pub(crate) fn unaligned(steps: Vec<Step>) -> Vec<Step> {
    let mut joined = Vec::new();
    for step in steps {
        match step {
            Step::Skip { size, count } => skip_numbers(1, size.saturating_mul(count), &mut joined),
            Step::Array(mut array) => {
                array.element = unaligned(array.element);
                joined.push(Step::Array(array));
            }
            step => joined.push(step),
        }
    }
    joined
}

struct Planner<'a> {
    event: &'a Event,
    strangers: Vec<String>,
}

type Target<'a> = Option<(&'a Slot, &'a mut Coverage)>;

impl Planner<'_> {
    fn add(
        &mut self,
        wire: &Wire,
        target: Target,
        path: &str,
        steps: &mut Vec<Step>,
    ) -> Result<(), Problem> {
        let Some((slot, coverage)) = target.filter(|(slot, _)| slot.is_stored()) else {
            skip(wire, steps);
            return Ok(());
        };
        coverage.is_recorded = true;
        let offset = slot.offset;
        match (wire, &slot.shape) {
            (&Wire::Number(number), Shape::Scalar(scalar)) if fits(number, &scalar.kind) => {
                steps.push(match (number, scalar.kind.clone()) {
                    (Number::F64, Kind::F64) => Step::F64 { offset },
                    (_, kind) => Step::Number { number, offset, kind },
                });
            }
            (&Wire::Text { is_wide }, Shape::Scalar(scalar))
                if matches!(scalar.kind, Kind::String | Kind::Enum(_)) =>
            {
                steps.push(Step::Text { is_wide, target: Some((offset, scalar.kind.clone())) });
            }
            (&Wire::Chars(len), Shape::Scalar(scalar))
                if matches!(scalar.kind, Kind::String | Kind::Enum(_)) =>
            {
                steps.push(Step::Chars { len, offset, kind: scalar.kind.clone() });
            }
            (Wire::Nothing, Shape::Record(_)) => {}
            (Wire::Struct(fields), Shape::Record(_)) if fields.is_empty() => skip(wire, steps),
            (Wire::Struct(fields), Shape::Record(slots)) => {
                for (name, wire) in fields {
                    let (path, index) =
                        (join(path, name), find_field(slots, name, fields.iter().map(|it| &*it.0)));
                    if index.is_none() {
                        self.strangers.push(path.clone());
                    }
                    let target = index.map(|index| (&slots[index], &mut coverage.parts[index]));
                    self.add(wire, target, &path, steps)?;
                }
            }
            (Wire::Array { element, fixed_len }, Shape::Array(array))
                if !array.is_packed()
                    || matches!(**element, Wire::Number(it) if it.size() == 1) =>
            {
                let mut inner = Vec::new();
                self.add(
                    element,
                    Some((&array.element, &mut coverage.parts[0])),
                    path,
                    &mut inner,
                )?;
                let target = Some((offset, (**array).clone()));
                steps.push(array_step(element, *fixed_len, target, inner));
            }
            _ => {
                let (name, found) = (join(&self.event.name, path), wire.describe());
                return Err(Problem::new(format!(
                    "`{name}` is {found} in the recording, which its declared type cannot hold"
                )));
            }
        }
        Ok(())
    }
}

fn skip(wire: &Wire, steps: &mut Vec<Step>) {
    match wire {
        Wire::Number(number) => skip_numbers(number.size(), 1, steps),
        &Wire::Text { is_wide } => steps.push(Step::Text { is_wide, target: None }),
        &Wire::Chars(len) => skip_numbers(1, len as usize, steps),
        Wire::Nothing => {}
        // A message with no fields is sent as one byte.
        Wire::Struct(fields) if fields.is_empty() => skip_numbers(1, 1, steps),
        Wire::Struct(fields) => fields.iter().for_each(|(_, field)| skip(field, steps)),
        Wire::Array { element, fixed_len } => {
            let mut inner = Vec::new();
            skip(element, &mut inner);
            match (&inner[..], fixed_len) {
                ([], Some(_)) => {}
                (&[Step::Skip { size, count }], &Some(len)) => {
                    skip_numbers(size, count.saturating_mul(len as usize), steps)
                }
                _ => steps.push(array_step(element, *fixed_len, None, inner)),
            }
        }
    }
}

fn skip_numbers(size: usize, count: usize, steps: &mut Vec<Step>) {
    match steps.last_mut() {
        Some(Step::Skip { size: last, count: before }) if *last == size => {
            *before = before.saturating_add(count)
        }
        _ => steps.push(Step::Skip { size, count }),
    }
}

fn array_step(
    wire: &Wire,
    fixed_len: Option<u32>,
    target: Option<(u32, Array)>,
    element: Vec<Step>,
) -> Step {
    let are_bytes = target.as_ref().is_some_and(|(_, array)| array.is_packed());
    let is_packed = are_bytes
        || matches!(wire, Wire::Number(_))
            && matches!(
                element[..],
                [Step::F64 { .. } | Step::Number { number: Number::F32, kind: Kind::F32, .. }]
            );
    let least_element_size = wire.least_size();
    Step::Array(Box::new(ArrayStep { fixed_len, least_element_size, target, element, is_packed }))
}

fn fits(number: Number, kind: &Kind) -> bool {
    match number {
        Number::Bool => matches!(kind, Kind::Bool | Kind::Int { .. }),
        Number::Int { .. } => *kind != Kind::String,
        Number::F32 | Number::F64 => kind.is_float(),
    }
}
