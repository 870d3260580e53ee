//! Random traces for any schema, rich in the values on which back ends could part.

use fastrand::Rng;
use wai_schema::{EventId, Kind, Schema, Shape, Slot, Value};

/// Without an event, a line only tells the time.
type Line = (i64, Option<(EventId, Vec<(String, Value)>)>);

const RECORDS: usize = 120;
const GAPS_MS: [i64; 12] = [0, 0, 1, 10, 10, 50, 50, 100, 100, 500, 2000, -20];
const FLOATS: [f64; 8] = [0.0, -0.0, 0.1, 0.2, -0.3, 0.5, 1.0, 2.5];
const ODD_FLOATS: [f64; 7] =
    [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e300, -1e19, 5e-324, 9223372036854775808.0];
const ODD_INTS: [i64; 6] = [i64::MIN, i64::MAX, -1, 1 << 32, 3_037_000_500, -3_037_000_499];
const TEXTS: [&str; 6] =
    ["", "elbow", "1234567", "gripper_", "base_footprint_größe", "0123456789abcdef"];

pub fn random(schema: &Schema, seed: u64) -> Vec<Line> {
    let (mut rng, mut time) = (Rng::with_seed(seed), 0);
    let record = |_| {
        time += pick(&mut rng, &GAPS_MS) * 1_000_000;
        let index = rng.usize(..=schema.events.len() * 8) / 8;
        let event = schema.events.get(index);
        (time, event.map(|event| (EventId(index as u32), fields(&mut rng, &event.fields))))
    };
    (0..RECORDS).map(record).collect()
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

fn fields(rng: &mut Rng, slots: &[Slot]) -> Vec<(String, Value)> {
    let stored = slots.iter().filter(|slot| slot.is_stored());
    stored.map(|slot| (slot.name.clone(), value(rng, slot))).collect()
}

fn value(rng: &mut Rng, slot: &Slot) -> Value {
    let is_odd = rng.u32(..8) == 0;
    match &slot.shape {
        Shape::Record(slots) => Value::Record(fields(rng, slots)),
        _ if rng.u32(..30) == 0 => Value::Unknown,
        Shape::Array(array) => {
            let len = match array.fixed_len {
                Some(len) => len - u32::from(is_odd && len > 0),
                None => rng.u32(..12),
            };
            Value::List((0..len).map(|_| value(rng, &array.element)).collect())
        }
        Shape::Scalar(scalar) => match &scalar.kind {
            Kind::Bool => Value::Bool(rng.bool()),
            Kind::Int { .. } if is_odd => Value::Int(pick(rng, &ODD_INTS)),
            Kind::Int { .. } => Value::Int(rng.i64(0..4)),
            Kind::Enum(variants) => Value::Int(rng.usize(..variants.len()) as i64),
            Kind::F32 | Kind::F64 => {
                Value::Float(pick(rng, if is_odd { &ODD_FLOATS } else { &FLOATS }))
            }
            Kind::String => Value::Text(pick(rng, &TEXTS).into()),
        },
    }
}
