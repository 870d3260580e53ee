//! The topics of a recording's files, whichever storage they use.

use rustc_hash::FxHashMap;
use wai_msg::full_name;

use super::part::{PartFile, Storage, Topic};
use super::reader::inflate;
use super::topics::absolute;
use super::unpack::Room;
use crate::contents::{FieldType, Guess, Guesser, Layout, Listing};
use crate::error::{Problem, TraceError, quoted};
use crate::json::Tape;

/// What the recording says of a topic's fields. Each encoding that a route decodes has an arm.
fn describe(topic: &Topic) -> Layout {
    match (topic.encoding.as_str(), topic.definitions()) {
        ("json", _) => Layout::Guessed(Vec::new()),
        ("cdr" | "ros1" | "ulog" | "protobuf", Some(Ok(definitions))) => {
            Layout::Defined(FieldType::defined(&definitions))
        }
        // The declared type gives the layout then.
        ("cdr", _) => Layout::Undefined,
        (_, Some(Err(error))) => {
            Layout::Unreadable(format!("its definition cannot be read: {error}"))
        }
        (other, _) => Layout::Unreadable(format!("it is encoded as {}", quoted(other))),
    }
}

#[derive(Default)]
struct Lister {
    /// Where each topic is in the listing, by its name and its type.
    places: FxHashMap<(String, String), usize>,
    /// For the topics whose messages are JSON.
    guesses: FxHashMap<usize, Guess>,
    guesser: Guesser,
}

/// Nothing after a flawed file is listed, as a replay would not read it.
pub(crate) fn list(files: Vec<PartFile>, listing: &mut Listing) -> Result<(), TraceError> {
    let mut lister = Lister::default();
    let ending = files.into_iter().try_for_each(|mut source| {
        let listed = source.open(&|_| true, &Room::default()).and_then(|mut file| {
            listing.notes.extend(file.storage.note());
            let read = lister.add(&mut *file.storage, listing);
            file.flaw.take().map_or(read, Err)
        });
        listed.map_err(|problem| problem.in_file(&source.path))
    });
    for (place, guess) in lister.guesses {
        listing.topics[place].layout = Layout::Guessed(guess.into_fields());
    }
    ending
}

impl Lister {
    fn add(&mut self, storage: &mut dyn Storage, listing: &mut Listing) -> Result<(), Problem> {
        let places = storage.topics().iter().map(|topic| self.place(topic, listing));
        let places = places.collect::<Result<Vec<_>, _>>()?;
        if self.guesses.is_empty() {
            return storage
                .stamps(&mut |topic, time| listing.topics[places[topic]].arrivals.add(time));
        }
        let (mut tape, mut buffer) = (Tape::default(), Vec::new());
        while let Some(head) = storage.advance()? {
            let Some(place) = head.topic.map(|topic| places[topic]) else { continue };
            listing.topics[place].arrivals.add(head.time);
            if let Some(guess) = self.guesses.get_mut(&place)
                && let Ok(json) = inflate(storage.message(), &mut buffer)
                && tape.parse_object(json).is_ok()
            {
                self.guesser.object(guess, (json, &tape), &[])?;
            }
        }
        Ok(())
    }

    fn place(&mut self, topic: &Topic, listing: &mut Listing) -> Result<usize, Problem> {
        let key = (absolute(&topic.name), full_name(&topic.type_name));
        let layout = describe(topic);
        if let Some(&place) = self.places.get(&key) {
            let listed = &mut listing.topics[place].layout;
            match (&*listed, layout) {
                (Layout::Defined(ours), Layout::Defined(theirs)) if *ours != theirs => {
                    *listed = Layout::Guessed(FieldType::common(ours, &theirs));
                }
                (_, layout @ Layout::Unreadable(_)) => *listed = layout,
                _ => {}
            }
            return Ok(place);
        }
        let is_guessed = matches!(layout, Layout::Guessed(_));
        let place = listing.add(&key.0, &key.1, layout)?;
        self.guesses.extend(is_guessed.then_some((place, Guess::Nothing)));
        self.places.insert(key, place);
        Ok(place)
    }
}
