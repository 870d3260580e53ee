//! Which of an event's fields a trace records, and what follows for those that it does not.

use wai_schema::{Event, Frame, Shape, Slot, Usage};

use crate::error::{Problem, quoted};
use crate::names::{is_misspelling, nearest};

/// Mirrors a slot: a record has a part for each field, and an array one for its element.
#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage {
    pub is_recorded: bool,
    /// The record and the frame in which it was last written, to catch a key given twice.
    pub last_write: Option<(u64, Frame)>,
    pub parts: Vec<Coverage>,
}

/// The slots directly inside `slot`.
pub(crate) fn parts(slot: &Slot) -> &[Slot] {
    match &slot.shape {
        Shape::Scalar(_) => &[],
        Shape::Record(fields) => fields,
        Shape::Array(array) => std::slice::from_ref(&array.element),
    }
}

/// Whether it is declared with `allow missing`.
pub(crate) fn may_be_missing(slot: &Slot) -> bool {
    match &slot.shape {
        Shape::Scalar(scalar) => scalar.may_be_missing,
        _ => !parts(slot).is_empty() && parts(slot).iter().all(may_be_missing),
    }
}

pub(crate) fn join(prefix: &str, name: &str) -> String {
    let dot = if prefix.is_empty() || name.is_empty() { "" } else { "." };
    format!("{prefix}{dot}{name}")
}

impl Coverage {
    pub fn new(slots: &[Slot]) -> Coverage {
        let parts = slots.iter().map(|slot| Coverage::new(parts(slot))).collect();
        Coverage { parts, ..Coverage::default() }
    }

    /// Marks this and all within it as recorded, and says whether that is news.
    pub fn record_all(&mut self) -> bool {
        let is_news = !std::mem::replace(&mut self.is_recorded, true);
        self.parts.iter_mut().fold(is_news, |is_news, part| part.record_all() | is_news)
    }

    /// Refuses a trace that lacks a field which a rule reads. `strangers` are the undeclared names
    /// that it has, and `prefix` is what it writes before a field's name.
    pub fn require_read(
        &self,
        event: &Event,
        prefix: &str,
        strangers: &[String],
    ) -> Result<(), Problem> {
        let mut missing = self.missing(event, prefix, Usage::Read);
        // What may be missing is still an error if the trace has it under a misspelt name.
        let is_misspelt = |path: &str| strangers.iter().any(|found| is_misspelling(found, path));
        missing.retain(|(path, slot)| !may_be_missing(slot) || is_misspelt(path));
        let missing: Vec<_> = missing.into_iter().map(|(path, _)| path).collect();
        let suggest = |path| Some((path, nearest(path, strangers.iter().map(String::as_str))?));
        let Some((path, near)) = (missing.iter().find_map(|path| suggest(path.as_str())))
            .map(|(path, near)| (path, Some(near)))
            .or(missing.first().map(|path| (path.as_str(), None)))
        else {
            return Ok(());
        };
        let cause =
            format!("a rule reads `{path}`, which the records of `{}` never have", event.name);
        Err(Problem::new(cause).hint(match (near, strangers) {
            (Some(near), _) => format!("the nearest name in the trace is {}", quoted(near)),
            (None, []) => "record it, or take it out of the rules".to_owned(),
            (None, _) => {
                let names: Vec<_> = strangers.iter().take(8).map(quoted).collect();
                format!("undeclared names in the trace: {}", names.join(", "))
            }
        }))
    }

    /// Refuses a stranger that looks meant for a field of an action, which would pass as neutral.
    pub fn refuse_misspellings(
        &self,
        event: &Event,
        prefix: &str,
        strangers: &[String],
    ) -> Result<(), Problem> {
        if !event.is_action || strangers.is_empty() {
            return Ok(());
        }
        for (path, _) in self.missing(event, prefix, Usage::Carried) {
            if let Some(found) = strangers.iter().find(|found| is_misspelling(found, &path)) {
                let (found, action) = (quoted(found), &event.name);
                let cause =
                    format!("{found} is not declared, and the action `{action}` lacks `{path}`");
                return Err(Problem::new(cause).hint(format!("did you mean `{path}`?")));
            }
        }
        Ok(())
    }

    fn missing<'e>(&self, event: &'e Event, prefix: &str, usage: Usage) -> Vec<(String, &'e Slot)> {
        let mut found = Vec::new();
        self.collect_missing(&event.fields, prefix, usage, &mut found);
        found
    }

    fn collect_missing<'e>(
        &self,
        slots: &'e [Slot],
        prefix: &str,
        usage: Usage,
        found: &mut Vec<(String, &'e Slot)>,
    ) {
        for (slot, part) in slots.iter().zip(&self.parts).filter(|(slot, _)| slot.usage >= usage) {
            let path = join(prefix, &slot.name);
            match &slot.shape {
                Shape::Record(fields) => part.collect_missing(fields, &path, usage, found),
                _ if !part.is_recorded && slot.usage == usage => found.push((path, slot)),
                // Arrays that were always empty lack nothing.
                Shape::Array(_) if part.parts[0].is_recorded => {
                    part.collect_missing(parts(slot), &path, usage, found)
                }
                _ => {}
            }
        }
    }
}
