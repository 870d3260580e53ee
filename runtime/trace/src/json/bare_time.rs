//! The unit of a JSON trace's times, if their key names none.

use super::tape::Tape;
use crate::error::TraceError;
use crate::open::Opening;
use crate::text::{BareStamps, Input, TimeUnit};

/// Each key of a record with its value, or nothing if the line is not one.
fn members(tape: &mut Tape, line: &[u8]) -> Option<Vec<(String, usize)>> {
    tape.parse_object(line).ok()?;
    let members = tape.members(0).map(|(key, value)| {
        Some((String::from_utf8_lossy(&key.content(line).ok()?).into_owned(), value))
    });
    members.collect()
}

/// The first record says which key is the time.
pub(crate) fn bare_unit(input: &mut Input, opening: &mut Opening) -> Result<TimeUnit, TraceError> {
    let mut tape = Tape::default();
    let first = input.lines().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let keys = members(&mut tape, first).unwrap_or_default();
    let key = TimeUnit::find(keys.iter().map(|it| &it.0)).map(|(at, _)| &keys[at].0);
    let Some(key) = key.filter(|key| TimeUnit::is_bare(key)) else {
        return Ok(opening.options.stated_unit().unwrap_or_else(TimeUnit::seconds));
    };
    let mut stamps = BareStamps::default();
    stamps.is_own_format = key == "time" && keys.iter().any(|it| it.0 == "event");
    let unit = opening.settle_unit(stamps, input, key, |line| {
        let (_, value) = members(&mut tape, line)?.into_iter().find(|it| it.0 == *key)?;
        Some(tape.tokens[value].content(line).ok()?.into_owned())
    });
    unit.map_err(|problem| input.locate(problem))
}
