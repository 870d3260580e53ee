//! The events of a JSON Lines trace, and their fields.

use rustc_hash::FxHashMap;
use wai_schema::{Batch, Schema};

use super::decoder::JsonDecoder;
use super::tape::Form;
use crate::contents::{Guess, Guesser, Layout, Listing};
use crate::error::{Problem, TraceError};
use crate::text::{Clock, Input, TimeUnit};

struct Lister {
    /// Reads the time and the event's name as a replay does, and nothing else.
    decoder: JsonDecoder,
    batch: Batch,
    clock: Clock,
    places: FxHashMap<String, usize>,
    guesses: Vec<Guess>,
    guesser: Guesser,
}

pub(crate) fn list(
    mut input: Input,
    bare_unit: TimeUnit,
    listing: &mut Listing,
) -> Result<(), TraceError> {
    // With one event, a line need not name it.
    let mut any = wai_schema::Event::default();
    any.lay_out();
    let (batch, places, guesses, guesser) = Default::default();
    let mut decoder = JsonDecoder::new(&Schema { events: vec![any] });
    decoder.bare_unit = bare_unit;
    let mut lister = Lister { decoder, batch, clock: Clock::START, places, guesses, guesser };
    let ending = lister.read(&mut input, listing);
    for (topic, guess) in listing.topics.iter_mut().zip(lister.guesses) {
        topic.layout = Layout::Guessed(guess.into_fields());
    }
    // Among named events, a bare stamp only tells the time.
    if listing.topics.len() > 1 {
        listing.topics.retain(|it| !it.name.is_empty() || it.layout != Layout::Guessed(Vec::new()));
    }
    ending
}

impl Lister {
    fn read(&mut self, input: &mut Input, listing: &mut Listing) -> Result<(), TraceError> {
        while input.skip_blank_lines()?.is_some() {
            let lines = input.lines();
            let line = &lines[..memchr::memchr(b'\n', lines).map_or(lines.len(), |at| at + 1)];
            self.add(line, listing).map_err(|problem| {
                input.locate(self.decoder.blame_cut(
                    line,
                    input.ends_abruptly_at(line.len()),
                    problem,
                ))
            })?;
            input.consume(line.len(), 1);
        }
        Ok(())
    }

    fn add(&mut self, line: &[u8], listing: &mut Listing) -> Result<(), Problem> {
        self.batch.clear();
        let time = self.decoder.decode(line, None, &mut self.batch)?.time;
        self.clock.advance(time).map_err(|problem| *problem)?;
        let (tape, envelope) = self.decoder.envelope(line)?;
        let name = envelope[1].map(|token| tape.tokens[token]).filter(|it| it.form == Form::Text);
        let name = name.map(|name| name.content(line)).transpose()?.unwrap_or_default();
        let name = String::from_utf8_lossy(&name);
        let key = name.strip_prefix('/').unwrap_or(&name);
        let place = match self.places.get(key) {
            Some(&place) => place,
            None => {
                let place = listing.add(&name, "", Layout::Undefined)?;
                self.guesses.push(Guess::Nothing);
                *self.places.entry(key.to_owned()).or_insert(place)
            }
        };
        listing.topics[place].arrivals.add(time);
        self.guesser.object(&mut self.guesses[place], (line, tape), &envelope)
    }
}
