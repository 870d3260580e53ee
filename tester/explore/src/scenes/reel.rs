//! Recordings, cut into the steps at which a controller is asked.

use std::hash::Hasher;
use std::path::Path;
use std::sync::Arc;

use siphasher::sip::SipHasher13;
use wai::schema::{Event, Shape};
use wai::trace::json::write_value;
use wai::trace::{Note, Options, Trace, TraceError};
use wai::{Batch, EventId, Schema, Value};

use super::fields::field;
use crate::Error;

const MAX_BYTES: usize = 1 << 30;
/// The digest has the time of every message, and the content of one in so many.
const DIGESTED: u64 = 16;

/// The time and the fields of a message that waits for the next step.
type Arrival = (i64, Vec<(String, Value)>);

/// One recorded message, packed as the only record of a batch.
#[derive(Debug)]
pub(super) struct Message {
    pub time: i64,
    /// Counts the messages that were kept, and seeds its noise.
    pub number: u64,
    record: Batch,
}

#[derive(Debug)]
pub(super) struct Step {
    pub time: i64,
    /// The newest message of each sensed event.
    pub latest: Vec<Option<Arc<Message>>>,
}

/// One recording. The times of each go on from where those of the one before ended.
#[derive(Debug)]
pub(super) struct Reel {
    pub name: String,
    /// The time of its first message.
    pub origin: i64,
    /// Never empty.
    pub steps: Vec<Step>,
}

impl Reel {
    /// The index of the step that is nearest to a time.
    pub fn nearest(&self, time: i64) -> usize {
        let after = self.steps.partition_point(|it| it.time < time).min(self.steps.len() - 1);
        let is_nearer = |at: &usize| time - self.steps[*at].time < self.steps[after].time - time;
        after.checked_sub(1).filter(is_nearer).unwrap_or(after)
    }
}

#[derive(Debug, Default)]
pub(super) struct Reels {
    /// The events that come from outside, whole.
    pub schema: Schema,
    pub all: Vec<Reel>,
    pub notes: Vec<Note>,
    pub digest: SipHasher13,
    count: u64,
    bytes: usize,
}

/// What makes a step: a message of the `lead`, or of any event, about a `period` after the last.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub lead: Option<EventId>,
    pub period: i64,
}

impl Reels {
    pub fn new(schema: Schema) -> Reels {
        Reels { schema, ..Reels::default() }
    }

    pub fn open(&self, message: &Message) -> Value {
        let record = message.record.records(&self.schema).find_map(|(_, record)| record);
        record.map_or(Value::Unknown, |(id, it)| Value::Record(it.to_values(&self.schema[id])))
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.all.iter().flat_map(|reel| &reel.steps)
    }

    pub fn read(&mut self, path: &Path, options: &Options, pace: Pace) -> Result<(), Error> {
        let origin = self.steps().next_back().map_or(0, |last| last.time + pace.period);
        let mut trace = Trace::open(path, &self.schema, options).map_err(bad_trace)?;
        let (schema, name) = (self.schema.clone(), path.display().to_string());
        let mut waiting = vec![None; schema.events.len()];
        let mut merged = vec![Vec::new(); schema.events.len()];
        let (mut batch, mut steps) = (Batch::new(), Vec::new());
        let (mut first, mut now, mut is_due) = (None, origin, false);
        while trace.fill(&mut batch).map_err(bad_trace)? {
            for (stamp, record) in batch.records(&schema) {
                let time = origin.saturating_add(stamp.saturating_sub(*first.get_or_insert(stamp)));
                if time < now {
                    return Err(Error::new("bad-trace", format!("time runs backwards in {name}")));
                } else if time > now && std::mem::take(&mut is_due) {
                    self.add_step(&mut steps, now, &mut waiting)?;
                }
                now = time;
                let Some((id, record)) = record else { continue };
                let mut fields = record.to_values(&schema[id]);
                merge(&schema[id], &mut fields, &mut merged[id.0 as usize]);
                waiting[id.0 as usize] = Some((time, fields));
                // A sensor that comes once a period is early as often as it is late.
                let is_soon = |last: &Step| time - last.time < pace.period / 4 * 3;
                is_due |=
                    pace.lead.is_none_or(|lead| lead == id) && !steps.last().is_some_and(is_soon);
            }
        }
        if is_due {
            self.add_step(&mut steps, now, &mut waiting)?;
        }
        let notes = trace.notes();
        let count = |step: &Step| step.latest.iter().flatten().count();
        let Some(usual) = steps.get(steps.len() / 2).map(count) else {
            let what = pace.lead.map_or("any event".into(), |id| format!("`{}`", schema[id].name));
            let help = notes.into_iter().find_map(|note| note.hint);
            let message = format!("{name} has no message of {what}");
            return Err(Error { help, ..Error::new("bad-trace", message) });
        };
        // Topics begin one after another, and a controller may count on having heard them all.
        steps.retain(|step| count(step) >= usual);
        self.notes.extend(notes);
        self.all.push(Reel { name, origin, steps });
        Ok(())
    }

    fn add_step(
        &mut self,
        steps: &mut Vec<Step>,
        time: i64,
        waiting: &mut [Option<Arrival>],
    ) -> Result<(), Error> {
        let mut latest = steps.last().map_or(vec![None; waiting.len()], |it| it.latest.clone());
        for (id, waiting) in self.schema.ids().zip(waiting) {
            let Some((time, fields)) = waiting.take() else { continue };
            let mut record = Batch::new();
            record.push_values(&self.schema, id, time, &fields).map_err(Error::cannot_judge)?;
            self.digest.write(&time.to_le_bytes());
            if self.count.is_multiple_of(DIGESTED) {
                let mut text = Vec::new();
                write_value(&mut text, &Value::Record(fields));
                self.digest.write(&text);
            }
            (self.count, self.bytes) = (self.count + 1, self.bytes + record.bytes().len());
            latest[id.0 as usize] = Some(Arc::new(Message { time, number: self.count, record }));
        }
        self.bytes += size_of::<Message>() + size_of_val(&latest[..]);
        if self.bytes > MAX_BYTES {
            return Err(Error::new(
                "bad-trace",
                "the steps of the recordings take more than 1 GiB",
            )
            .help("give fewer recordings, or a longer --period"));
        }
        steps.push(Step { time, latest });
        Ok(())
    }
}

/// A step keeps only an event's newest message. So where elements are merged by a key, as the hops
/// on `/tf` are, each message gets the latest of every key from those `before` it.
fn merge(event: &Event, fields: &mut [(String, Value)], before: &mut Vec<Value>) {
    let keyed = event.fields.iter().find_map(|slot| match &slot.shape {
        Shape::Array(array) => Some((&slot.name, &array.key()?.name)),
        _ => None,
    });
    let Some((name, key)) = keyed else { return };
    let Some((_, Value::List(items))) = fields.iter_mut().find(|it| it.0 == *name) else { return };
    for item in items.drain(..) {
        match before.iter_mut().find(|old| field(old, key) == field(&item, key)) {
            Some(old) => *old = item,
            None => before.push(item),
        }
    }
    items.clone_from(before);
}

fn bad_trace(error: TraceError) -> Error {
    Error { help: error.hint.clone(), ..Error::new("bad-trace", error) }
}
