//! Which event a line of text is.

use rustc_hash::FxHashMap;
use wai_schema::{EventId, Schema};

use crate::error::quoted;
use crate::names::{MAX_NAME_BYTES, MAX_STRANGERS, fold, is_misspelling, nearest};
use crate::trace::{Note, Options};

const MAX_LISTED: usize = 8;

/// The event that a record with no `event` is, if the file leaves no choice.
pub(crate) fn sole_event(schema: &Schema) -> Option<EventId> {
    let only = |ids: Vec<EventId>| ids.first().copied().filter(|_| ids.len() == 1);
    let inputs = schema.ids().filter(|&id| schema[id].is_action || !schema[id].is_emitted);
    only(inputs.collect()).or_else(|| only(schema.ids().collect()))
}

/// Each event's topic, with and without its first `/`, and then its name, which so overrides a
/// topic. A topic that several events read names none of them.
fn spellings(schema: &Schema) -> impl Iterator<Item = (String, EventId)> {
    let mut readers = FxHashMap::<String, Option<EventId>>::default();
    for id in schema.ids() {
        let topic = Options::default().topic(&schema[id]);
        readers.entry(topic).and_modify(|reader| *reader = None).or_insert(Some(id));
    }
    let topics = readers.into_iter().filter_map(|(topic, reader)| Some((topic, reader?)));
    let topics = topics.flat_map(|(topic, id)| [(topic[1..].to_owned(), id), (topic, id)]);
    topics.chain(schema.ids().map(|id| (schema[id].name.clone(), id)))
}

pub(crate) struct EventNames {
    /// Declared names, and others once they have been met.
    known: FxHashMap<Box<[u8]>, Option<EventId>>,
    /// Empty where letter case matters.
    folded: FxHashMap<String, EventId>,
    strangers: Vec<String>,
    /// The events that another file of the recording has.
    excused: Vec<EventId>,
}

impl EventNames {
    pub fn exact(schema: &Schema) -> EventNames {
        let known =
            spellings(schema).map(|(name, id)| (name.as_bytes().into(), Some(id))).collect();
        EventNames {
            known,
            folded: FxHashMap::default(),
            strangers: Vec::new(),
            excused: Vec::new(),
        }
    }

    pub fn in_any_case(schema: &Schema) -> EventNames {
        let folded = spellings(schema).map(|(name, id)| (fold(&name), id)).collect();
        EventNames { folded, ..EventNames::exact(schema) }
    }

    #[inline]
    pub fn find(&mut self, name: &[u8]) -> Option<EventId> {
        self.known.get(name).copied().unwrap_or_else(|| self.meet(name))
    }

    /// As if it had read the lines that `other` did.
    pub fn meet_strangers_of(&mut self, other: &EventNames) {
        for name in &other.strangers {
            if !self.strangers.contains(name) {
                self.find(name.as_bytes());
            }
        }
    }

    pub fn excuse(&mut self, event: EventId) {
        self.excused.push(event);
    }

    #[cold]
    fn meet(&mut self, name: &[u8]) -> Option<EventId> {
        let text = String::from_utf8_lossy(name);
        let event = self.folded.get(&fold(&text)).copied();
        if self.known.len() < self.folded.len() + 4 * MAX_STRANGERS && name.len() <= MAX_NAME_BYTES
        {
            self.known.insert(name.into(), event);
            if event.is_none() && self.strangers.len() < MAX_STRANGERS {
                self.strangers.push(text.into_owned());
            }
        }
        event
    }

    /// Tells of declared events that never came, and of those that were skipped.
    pub fn notes(&self, schema: &Schema, has_come: impl Fn(EventId) -> bool) -> Vec<Note> {
        let strangers = || self.strangers.iter().map(String::as_str);
        let note = |id: EventId| {
            let name = &schema[id].name;
            if has_come(id) || self.excused.contains(&id) || schema[id].is_emitted {
                let slip = quoted(strangers().find(|found| is_misspelling(found, name))?);
                let message = format!("records of {slip} were skipped, since it is not declared");
                return Some(Note { message, hint: Some(format!("did you mean `{name}`?")) });
            }
            let near = nearest(name, strangers());
            let hint =
                near.map(|near| format!("the nearest name in the trace is {}", quoted(near)));
            Some(Note { message: format!("the trace has no record of `{name}`"), hint })
        };
        let skipped = (!self.strangers.is_empty()).then(|| {
            let names: Vec<String> = strangers().take(MAX_LISTED).map(quoted).collect();
            let more = if self.strangers.len() > MAX_LISTED { " and more" } else { "" };
            Note {
                message: format!("skipped as undeclared: {}{more}", names.join(", ")),
                hint: None,
            }
        });
        schema.ids().filter_map(note).chain(skipped).collect()
    }
}
