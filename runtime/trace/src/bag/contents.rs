//! The topics of a recording's files, whichever storage they use.

use rustc_hash::FxHashMap;
use wai_msg::full_name;

use super::part::{PartFile, Storage, Topic};
use super::reader::inflate;
use super::topics::absolute;
use super::unpack::Room;
use super::zero_stamps;
use crate::contents::{Arrivals, FieldType, Guess, Guesser, Layout, Listing};
use crate::error::{Problem, TraceError, quoted};
use crate::json::Tape;
use crate::trace::Options;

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
    /// How many messages of each topic are stamped 0. Their time is known only at the end.
    zeros: FxHashMap<usize, u64>,
}

/// Nothing after a flawed file is listed, as a replay would not read it.
pub(crate) fn list(
    files: Vec<PartFile>,
    options: &Options,
    listing: &mut Listing,
) -> Result<(), TraceError> {
    let mut lister = Lister::default();
    let ending = files.into_iter().try_for_each(|mut source| {
        let listed = source.open(&|_| true, &Room::default()).and_then(|mut file| {
            listing.notes.extend(file.storage.notes());
            let read = lister.add(&mut *file.storage, listing);
            file.flaw.take().map_or(read, Err)
        });
        listed.map_err(|problem| problem.in_file(&source.path))
    });
    lister.add_zeros(options, listing);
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
            return storage.stamps(&mut |topic, time| self.arrive(places[topic], time, listing));
        }
        let (mut tape, mut buffer) = (Tape::default(), Vec::new());
        while let Some(head) = storage.advance()? {
            let Some(place) = head.topic.map(|topic| places[topic]) else { continue };
            self.arrive(place, head.time, listing);
            if let Some(guess) = self.guesses.get_mut(&place)
                && let Ok(json) = inflate(storage.message(), &mut buffer)
                && tape.parse_object(json).is_ok()
            {
                self.guesser.object(guess, (json, &tape), &[])?;
            }
        }
        Ok(())
    }

    #[inline]
    fn arrive(&mut self, place: usize, time: i64, listing: &mut Listing) {
        match time {
            0 => *self.zeros.entry(place).or_default() += 1,
            _ => listing.topics[place].arrivals.add(time),
        }
    }

    /// Counts the messages that are stamped 0 at the time that a replay gives them.
    fn add_zeros(&self, options: &Options, listing: &mut Listing) {
        let arrivals = listing.topics.iter().map(|it| it.arrivals).filter(|it| it.count > 0);
        let is_moved = !self.zeros.is_empty() && !options.keeps_zero_stamps;
        let first = arrivals.map(|it| it.first).min().filter(|_| is_moved);
        let has_clock = listing.topics.iter().any(|it| it.name == "/clock");
        let time = zero_stamps::true_time(first, has_clock, &mut listing.notes);
        for (&place, &count) in &self.zeros {
            let zeros = Arrivals { count, first: time, last: time, longest_gap: 0 };
            listing.topics[place].arrivals.absorb(&zeros);
        }
    }

    fn place(&mut self, topic: &Topic, listing: &mut Listing) -> Result<usize, Problem> {
        // PX4's topics have no namespaces, and its tools write no slash before them.
        let name =
            if topic.encoding == "ulog" { topic.name.clone() } else { absolute(&topic.name) };
        let key = (name, full_name(&topic.type_name));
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
