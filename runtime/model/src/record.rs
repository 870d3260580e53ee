//! The records of a model's two events, and where each draw goes in them.

use std::ops::Range;

use wai_gate::{ModelGate, Question};
use wai_program::{Constant, Draw, DrawKind, Expr, PathStep, Program};
use wai_schema::{Batch, EventId, Kind, Shape, Slot, Symbol, Value, encoding};

use super::{Law, ModelError};

/// The records of a model's start and step, and where each draw goes in them.
#[derive(Debug)]
pub(super) struct DrawLayout {
    pub model: wai_program::Model,
    /// The start, then the step.
    phases: [Phase; 2],
    /// One for each draw.
    pub places: Vec<Place>,
}

#[derive(Debug)]
pub(super) struct Phase {
    pub event: EventId,
    /// With its arrays at their lengths, and nothing drawn.
    pub blank: Vec<u8>,
    pub draws: Range<usize>,
    pub layers: Vec<Layer>,
}

/// Draws whose laws are known once those of all earlier layers are made.
#[derive(Debug)]
pub(super) struct Layer {
    number: u32,
    pub draws: Range<usize>,
    /// For layer 0, what [`Question::Laws`] would answer.
    constants: Vec<f64>,
    /// The leading draws that have a constant normal law. Most noise does, and its law then need
    /// not be decoded at each step.
    pub fixed_normals: Vec<FixedNormal>,
}

/// A draw that is always made, from a constant normal law with some spread.
#[derive(Clone, Copy, Debug)]
pub(super) struct FixedNormal {
    pub mean: f64,
    pub sd: f64,
    pub offset: usize,
}

#[derive(Debug)]
pub(super) struct Place {
    offset: usize,
    kind: Kind,
    /// The bits of each option of a choice.
    options: Vec<u64>,
    /// Where its layer's answer has whether it is made, and then its parameters.
    answer: Range<usize>,
}

impl DrawLayout {
    pub fn of(program: &Program) -> Result<DrawLayout, ModelError> {
        let model = program.model.clone().ok_or(ModelError::NoModel)?;
        let (initial, mut places) = (model.draws.partition_point(|it| it.is_initial), Vec::new());
        let phases = [(model.start, 0..initial), (model.step, initial..model.draws.len())];
        let [start, step] = phases.map(|(event, draws)| {
            let (fields, mut batch) = (&program.schema[event].fields, Batch::new());
            let blank: Vec<_> = fields.iter().map(|it| (it.name.clone(), unknown(it))).collect();
            batch
                .push_values(&program.schema, event, 0, &blank)
                .map_err(wai_gate::FeedError::Misfit)?;
            let mut layers = Vec::new();
            for alike in model.draws[draws.clone()].chunk_by(|a, b| a.layer == b.layer) {
                let (first, mut constants) = (places.len(), Vec::new());
                for draw in alike {
                    let start = constants.len();
                    constants.push(1.0);
                    constants.extend(constant_parameters(program, draw));
                    places.push(Place::of(program, draw, batch.bytes(), start..constants.len()));
                }
                let fixed = alike.iter().zip(&places[first..]).map_while(|(draw, place)| {
                    match Law::new(&draw.kind, &constants[place.answer.clone()][1..])? {
                        Law::Normal { mean, sd } if draw.layer == 0 && sd > 0.0 => {
                            Some(FixedNormal { mean, sd, offset: place.offset })
                        }
                        _ => None,
                    }
                });
                layers.push(Layer {
                    fixed_normals: fixed.collect(),
                    number: alike[0].layer,
                    draws: first..places.len(),
                    constants,
                });
            }
            Ok::<_, ModelError>(Phase { event, blank: batch.bytes().to_vec(), draws, layers })
        });
        Ok(DrawLayout { phases: [start?, step?], model, places })
    }

    #[inline]
    pub fn phase(&self, step: u64) -> &Phase {
        &self.phases[usize::from(step > 0)]
    }

    #[inline]
    pub fn time(&self, step: u64) -> i64 {
        self.model.period.saturating_mul(step as i64)
    }

    /// Replaces `record` by that of the step, with nothing drawn.
    #[inline]
    pub fn begin(&self, step: u64, record: &mut Vec<u8>) {
        record.clone_from(&self.phase(step).blank);
        record[..8].copy_from_slice(&self.time(step).to_le_bytes());
    }

    #[cold]
    pub fn impossible(&self, at: usize, drawn: f64) -> ModelError {
        bad_law(&self.model.draws[at], format!("it cannot give {drawn} here"))
    }

    /// The law of a draw, given its layer's answer, if it is made.
    #[inline]
    pub fn law<'a>(&self, at: usize, answer: &'a [f64]) -> Result<Option<Law<'a>>, ModelError> {
        let (draw, own) = (&self.model.draws[at], &answer[self.places[at].answer.clone()]);
        match own[0] {
            0.0 => Ok(None),
            1.0 => Law::new(&draw.kind, &own[1..])
                .map(Some)
                .ok_or_else(|| bad_law(draw, Law::fault(&draw.kind, &own[1..]))),
            _ => Err(bad_law(draw, "a condition that it depends on is unknown".into())),
        }
    }
}

#[cold]
pub(super) fn bad_law(draw: &Draw, reason: String) -> ModelError {
    ModelError::BadLaw { draw: draw.name.clone(), reason }
}

impl Layer {
    /// What [`DrawLayout::law`] takes. `record` has the draws of earlier layers.
    #[inline]
    pub fn answer<'a>(
        &'a self,
        gate: &mut ModelGate,
        record: &[u8],
        buffer: &'a mut Vec<f64>,
    ) -> Result<&'a [f64], ModelError> {
        if self.is_constant() {
            return Ok(&self.constants);
        }
        gate.ask(Question::Laws(self.number), Some(record), buffer)?;
        Ok(buffer)
    }

    pub fn is_constant(&self) -> bool {
        self.number == 0
    }
}

impl Place {
    fn of(program: &Program, draw: &Draw, record: &[u8], answer: Range<usize>) -> Place {
        let options = match &draw.kind {
            DrawKind::Choice(options) => options.iter().map(bits_of).collect(),
            _ => Vec::new(),
        };
        let offset = offset_of(program, draw, record).unwrap_or_default();
        Place { offset, kind: draw.scalar.kind.clone(), options, answer }
    }

    /// Takes a number that the draw can give.
    #[inline]
    pub fn write(&self, record: &mut [u8], drawn: f64) {
        let bits = match self.kind {
            _ if !self.options.is_empty() => self.options[drawn as usize],
            Kind::F64 => drawn.to_bits(),
            _ => drawn as u64,
        };
        self.put(record, bits, if bits == 0 { encoding::FALSE } else { encoding::TRUE }, 1);
    }

    #[inline]
    pub fn erase(&self, record: &mut [u8]) {
        let bits = match self.kind {
            Kind::F64 => f64::NAN.to_bits(),
            Kind::String => Symbol::UNKNOWN.0,
            _ => 0,
        };
        self.put(record, bits, 0, 0);
    }

    #[inline]
    fn put(&self, record: &mut [u8], bits: u64, as_bool: u8, is_known: u8) {
        let place = &mut record[self.offset..];
        match self.kind {
            Kind::Bool => return place[0] = as_bool,
            Kind::Int { .. } | Kind::Enum(_) => {
                place[encoding::INT_KNOWN_OFFSET as usize] = is_known
            }
            _ => {}
        }
        place[..8].copy_from_slice(&bits.to_le_bytes());
    }
}

fn bits_of(option: &Value) -> u64 {
    match option {
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => *value as u64,
        Value::Float(value) => value.to_bits(),
        Value::Text(text) => Symbol::of(text).0,
        _ => 0,
    }
}

/// Where the draw's field lies in a record whose arrays have their lengths.
fn offset_of(program: &Program, draw: &Draw, record: &[u8]) -> Option<usize> {
    let Expr::Field(event, path) = &program.exprs[draw.field] else { return None };
    let (mut slots, mut slot, mut frame) = (&program.schema[*event].fields[..], None::<&Slot>, 0);
    for step in path {
        let next = match (*step, slot.map(|it| (it.offset as usize, &it.shape))) {
            (PathStep::Member(at), _) => &slots[at as usize],
            (PathStep::Element(index), Some((offset, Shape::Array(array)))) => {
                let Expr::Const(Constant::Int(index)) = program.exprs[index] else { return None };
                let first = u32::from_le_bytes(*record[frame + offset..].first_chunk()?);
                frame = first as usize + index as usize * array.stride as usize;
                &array.element
            }
            _ => return None,
        };
        if let Shape::Record(inner) = &next.shape {
            slots = inner;
        }
        slot = Some(next);
    }
    Some(frame + slot?.offset as usize)
}

fn unknown(slot: &Slot) -> Value {
    match &slot.shape {
        Shape::Scalar(_) => Value::Unknown,
        Shape::Record(slots) => {
            Value::Record(slots.iter().map(|it| (it.name.clone(), unknown(it))).collect())
        }
        Shape::Array(array) => {
            Value::List(vec![unknown(&array.element); array.fixed_len.unwrap_or(0) as usize])
        }
    }
}

/// A draw's parameters, in the order of [`Question::Laws`]. Only the constant ones are valid.
fn constant_parameters(program: &Program, draw: &Draw) -> Vec<f64> {
    let values = draw.parameters.iter().map(|&id| match program.exprs[id] {
        Expr::Const(Constant::Float(bits)) => f64::from_bits(bits),
        Expr::Const(Constant::Int(value)) => value as f64,
        Expr::Const(Constant::Bool(value)) => value.into(),
        _ => f64::NAN,
    });
    if !matches!(draw.kind, DrawKind::Choice(_)) || draw.parameters.is_empty() {
        return values.collect();
    }
    vec![f64::from_bits(values.rev().fold(0, |mask, value| mask << 1 | u64::from(value == 1.0)))]
}
