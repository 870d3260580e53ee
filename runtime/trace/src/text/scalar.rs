//! Writing a value given as text into its slot.

use wai_schema::{Array, Frame, Kind, MAX_RECORD_BYTES, RecordWriter, encoding};

use super::number::{Decimal, scale_exactly};
use crate::error::{Problem, quoted};
use crate::names::{fold, nearest};

pub(crate) fn is_unknown(text: &[u8]) -> bool {
    ["nan", "-nan", "null"].iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

fn parse_bool(text: &[u8]) -> Option<bool> {
    let is_any =
        |words: [&str; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    let is_true = is_any(["true", "1", "1.0", "yes"]);
    (is_true || is_any(["false", "0", "0.0", "no"])).then_some(is_true)
}

/// Whether a cell of a marker column says that its row holds the event.
#[inline]
pub(crate) fn is_mark(text: &[u8]) -> bool {
    !text.is_empty() && parse_bool(text) != Some(false)
}

/// The stored byte and the length of the `true`, `false`, `1` or `0` that starts at `at`, found with
/// no branch on which it is.
#[inline(always)]
pub(crate) fn plain_bool(bytes: &[u8], at: usize) -> Option<(u8, usize)> {
    const WORDS: &[([u8; 8], u64); 2] =
        &[(*b"false\0\0\0", 0xff_ffff_ffff), (*b"true\0\0\0\0", 0xffff_ffff)];
    let word = u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?);
    let stored =
        |is_true: bool| encoding::FALSE - u8::from(is_true) * (encoding::FALSE - encoding::TRUE);
    if word as u8 | 1 == b'1' {
        return Some((stored(word & 1 == 1), 1));
    }
    // `t` has this bit and `f` has not, so it picks the one word that can match.
    let is_true = word & 0x10 != 0;
    let (expected, mask) = WORDS[usize::from(is_true)];
    let len = 5 - usize::from(is_true);
    ((word | 0x20_2020_2020) & mask == u64::from_le_bytes(expected))
        .then_some((stored(is_true), len))
}

/// Gives an array its elements. Leaves it unknown, with `None`, if it must have another length.
pub(crate) fn set_array(
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    array: &Array,
    len: usize,
) -> Result<Option<Frame>, Problem> {
    if array.fixed_len.is_some_and(|fixed| fixed as usize != len) {
        return Ok(None);
    }
    if array.is_packed() {
        let cause = "the bytes of a cloud or a map cannot have a column each";
        return Err(Problem::new(cause).hint("give them as one list, or in base64"));
    }
    writer.set_array(frame, offset, array, len).map(Some).ok_or_else(|| too_large(array))
}

pub(crate) fn too_large(array: &Array) -> Problem {
    let (elements, megabytes) = (array.max_len(), MAX_RECORD_BYTES >> 20);
    Problem::new(format!("an array may have {elements} elements, and a record {megabytes} MiB"))
}

/// Writes `bytes[start..end]` to a slot that is still unknown. The bytes after it speed that up.
#[inline]
pub(crate) fn set_scalar(
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    kind: &Kind,
    bytes: &[u8],
    (start, end): (usize, usize),
) -> Result<(), Problem> {
    let decimal = || Decimal::parse(bytes, start, end, b'.');
    let written = match kind {
        Kind::F64 => decimal().and_then(Decimal::to_f64).map(|x| writer.set_f64(frame, offset, x)),
        Kind::F32 => decimal().and_then(Decimal::to_f32).map(|x| writer.set_f32(frame, offset, x)),
        Kind::Int { .. } => {
            decimal().and_then(Decimal::to_int).map(|x| writer.set_int(frame, offset, x))
        }
        _ => None,
    };
    written.map_or_else(|| set_any(writer, frame, offset, kind, &bytes[start..end]), Ok)
}

fn set_any(
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    kind: &Kind,
    bytes: &[u8],
) -> Result<(), Problem> {
    let misfit = |wanted: &str| Problem::new(format!("{} is not {wanted}", quoted(bytes)));
    let text = str::from_utf8(bytes).map_err(|_| misfit("UTF-8").hint("save the file as UTF-8"))?;
    let written = match kind {
        Kind::String => {
            writer.set_text(frame, offset, text);
            Ok(())
        }
        Kind::F64 => text.parse().map(|x| writer.set_f64(frame, offset, x)).or(Err("a number")),
        Kind::F32 => text.parse().map(|x| writer.set_f32(frame, offset, x)).or(Err("a number")),
        Kind::Bool => {
            parse_bool(bytes).map(|x| writer.set_bool(frame, offset, x)).ok_or("true or false")
        }
        Kind::Int { .. } => set_int(writer, frame, offset, text),
        Kind::Enum(variants) => {
            let exact = variants.iter().position(|name| name == text);
            match exact.or_else(|| variants.iter().position(|name| fold(name) == fold(text))) {
                Some(index) => {
                    writer.set_int(frame, offset, index as i64);
                    Ok(())
                }
                None => set_int(writer, frame, offset, text).or(Err("a variant of its enum")),
            }
        }
    };
    match (written, kind) {
        (Ok(()), _) => Ok(()),
        _ if is_unknown(bytes) => Ok(()),
        (Err(wanted), Kind::Enum(variants)) => {
            Err(misfit(wanted).hint(match nearest(text, variants.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the variants are {}", variants.join(", ")),
            }))
        }
        (Err(wanted), _) => Err(misfit(wanted)),
    }
}

/// An integer past 64 bits stays unknown.
fn set_int(
    writer: &mut RecordWriter,
    frame: Frame,
    offset: u32,
    text: &str,
) -> Result<(), &'static str> {
    let scaled = scale_exactly(text, 1).filter(|_| !text.contains(',')).ok_or("a number")?;
    match i64::try_from(scaled.value) {
        Ok(value) if scaled.is_exact => writer.set_int(frame, offset, value),
        Ok(_) => return Err("a whole number"),
        Err(_) => {}
    }
    Ok(())
}
