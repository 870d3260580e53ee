//! Where a pattern stood, as JSON.

use wai_gate::Position;
use wai_program::Program;

use super::write::{Json, List, Name, Object};

/// A position as an object that names its check.
pub(super) struct NamedPosition<'a>(pub &'a Program, pub Position);

impl Json for NamedPosition<'_> {
    fn write(self, out: &mut Vec<u8>) {
        put_position(Object::new(out).put("check", Name(&self.0[self.1.check].item.name)), &self.1);
    }
}

pub(super) fn put_position(object: &mut Object<'_>, Position { states, expected, .. }: &Position) {
    object
        .put("state", states.first().filter(|_| states.len() == 1).map(String::as_str))
        .put_some("states", (states.len() > 1).then(|| List(states.iter().map(String::as_str))))
        .put("expected", List(expected.iter().map(String::as_str)));
}
