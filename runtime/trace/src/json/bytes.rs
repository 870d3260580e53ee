//! The bytes of a cloud or a map in JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wai_schema::Array;

use super::tape::{Form, Tape, content};
use crate::error::{Problem, quoted};
use crate::text::is_unknown;

/// Reads a list of numbers, or base64 as rosbridge writes it. `None` if a byte is unknown or out
/// of range.
pub(super) fn bytes_at(
    json: &[u8],
    tape: &Tape,
    index: usize,
    array: &Array,
) -> Result<Option<Vec<u8>>, Problem> {
    let token = tape.tokens[index];
    if token.form == Form::Text {
        let bytes = STANDARD.decode(content(token.source(json))?);
        return bytes.map(Some).map_err(|_| Problem::new("it is text, and not base64"));
    }
    let byte = |child: usize| {
        let word = tape.tokens[child].source(json);
        match str::from_utf8(word).ok().and_then(|word| word.parse().ok()) {
            Some(number) => Ok(array.byte_for(number)),
            None if is_unknown(word) => Ok(None),
            None => Err(Problem::new(format!("{} is not a byte", quoted(word)))),
        }
    };
    tape.children(index).map(byte).collect()
}
