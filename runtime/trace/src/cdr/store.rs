//! Storing a decoded value in a slot whose kind is known to fit it.

use wai_schema::{Frame, Kind, RecordWriter};

use super::decode::Malformed;
use super::wire::Number;

/// `bits` has the number in its low bytes.
#[inline(always)]
pub(crate) fn set_number(
    number: Number,
    bits: u64,
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    kind: &Kind,
) -> Result<(), Malformed> {
    let unused = 64 - 8 * number.size();
    let (int, float) = match number {
        Number::Bool if bits > 1 => return Err(Malformed::Bool),
        Number::F32 => (None, f32::from_bits(bits as u32).into()),
        Number::F64 => (None, f64::from_bits(bits)),
        Number::Int { signed: true, .. } => {
            let value = (bits << unused) as i64 >> unused;
            (Some(value), value as f64)
        }
        _ => (i64::try_from(bits).ok(), bits as f64),
    };
    match (kind, int) {
        (Kind::F64, _) => writer.set_f64(frame, offset, float),
        (Kind::F32, _) => writer.set_f32(frame, offset, float as f32),
        (Kind::Bool, Some(value @ (0 | 1))) => writer.set_bool(frame, offset, value == 1),
        (Kind::Int { .. } | Kind::Enum(_), Some(value)) => writer.set_int(frame, offset, value),
        _ => {}
    }
    Ok(())
}

#[inline]
pub(crate) fn set_text(
    text: &str,
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    kind: &Kind,
) {
    match kind {
        Kind::Enum(variants) => {
            if let Some(index) = variants.iter().position(|name| name == text) {
                writer.set_int(frame, offset, index as i64);
            }
        }
        _ => writer.set_text(frame, offset, text),
    }
}
