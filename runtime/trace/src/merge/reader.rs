//! The records of several traces in time order. At one time, events come before actions.

use std::path::PathBuf;

use wai_schema::{Batch, EventId, Schema};

use crate::error::{Place, Problem, TraceError, quoted};
use crate::trace::{BATCH_BYTES, Note, Origins, Reader, Trace};
use crate::unrecorded::Unrecorded;

const MAX_LISTED: usize = 8;

struct Part {
    path: PathBuf,
    trace: Trace,
    batch: Batch,
    /// Where its next record starts in its batch.
    at: usize,
    /// Whether the batch that is being filled has this one's strings.
    has_shared_strings: bool,
    has_ended: bool,
    has_events: bool,
}

pub(super) struct Merged {
    schema: Schema,
    parts: Vec<Part>,
    /// The last stamp of the files that are not read.
    end: Option<i64>,
    unrecorded: Vec<Unrecorded>,
    has_come: Vec<bool>,
    time: i64,
    records: u64,
}

impl Merged {
    pub fn new(traces: Vec<(PathBuf, Trace)>, end: Option<i64>, schema: &Schema) -> Merged {
        let part = |(path, trace)| {
            let (batch, at, has_shared_strings, has_ended, has_events) = Default::default();
            Part { path, trace, batch, at, has_shared_strings, has_ended, has_events }
        };
        Merged {
            schema: schema.clone(),
            parts: traces.into_iter().map(part).collect(),
            end,
            unrecorded: vec![Unrecorded::default(); schema.events.len()],
            has_come: vec![false; schema.events.len()],
            time: i64::MIN,
            records: 0,
        }
    }

    /// The part with the next record. Nothing after a cut in any is read, since the verdicts would
    /// rest on a gap.
    fn earliest(&mut self) -> Result<Option<usize>, TraceError> {
        let mut earliest = None;
        for (index, part) in self.parts.iter_mut().enumerate() {
            if part.at == part.batch.bytes().len() && !part.has_ended {
                (part.at, part.has_shared_strings) = (0, false);
                part.has_ended = !part.trace.fill(&mut part.batch)?;
            }
            if let Some((time, event, _)) = part.batch.head_at(&self.schema, part.at) {
                let key = (time, event.is_some_and(|id| self.schema[id].is_action), index);
                earliest = Some(earliest.map_or(key, |other| key.min(other)));
            }
        }
        Ok(earliest.map(|key| key.2))
    }
}

impl Reader for Merged {
    fn read(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError> {
        self.parts.iter_mut().for_each(|part| part.has_shared_strings = false);
        while batch.bytes().len() < BATCH_BYTES {
            let Some(index) = self.earliest()? else {
                self.end
                    .iter()
                    .filter(|&&end| end > self.time)
                    .for_each(|&end| batch.push_clock(end));
                return Ok(false);
            };
            let part = &mut self.parts[index];
            let Some((time, event, len)) = part.batch.head_at(&self.schema, part.at) else { break };
            if let Some(id) = event {
                let shown = &mut self.unrecorded[id.0 as usize];
                if !part.trace.unrecorded(id).is_like(shown) {
                    if !batch.is_empty() {
                        break;
                    }
                    *shown = part.trace.unrecorded(id).clone();
                }
                part.has_events = true;
            }
            if !std::mem::replace(&mut part.has_shared_strings, true) {
                batch.share_strings(&part.batch).map_err(|text| {
                    let cause = format!("the string {} has the same hash as another", quoted(text));
                    Problem::new(cause).in_file(&part.path)
                })?;
            }
            (self.time, self.records) = (time, self.records + 1);
            origins.push((batch.bytes().len(), self.records));
            batch.push_from(&part.batch, part.at..part.at + len);
            part.at += len;
            if let Some(id) =
                event.filter(|id| !std::mem::replace(&mut self.has_come[id.0 as usize], true))
            {
                self.parts.iter_mut().for_each(|part| part.trace.excuse(id));
            }
        }
        Ok(true)
    }

    fn unrecorded(&self, event: EventId) -> &Unrecorded {
        &self.unrecorded[event.0 as usize]
    }

    fn notes(&self, has_ended: bool) -> Vec<Note> {
        let mut notes = Vec::new();
        for note in self.parts.iter().flat_map(|part| part.trace.notes()) {
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        let idle = self.parts.iter().filter(|part| has_ended && part.has_ended && !part.has_events);
        let idle =
            Vec::from_iter(idle.map(|part| quoted(part.path.as_os_str().as_encoded_bytes())));
        let more = if idle.len() > MAX_LISTED { " and more" } else { "" };
        notes.extend((!idle.is_empty()).then(|| Note {
            message: format!(
                "no declared event is in {}{more}",
                idle[..idle.len().min(MAX_LISTED)].join(", ")
            ),
            hint: Some(
                "a file whose columns name no event must be named after its topic".to_owned(),
            ),
        }));
        notes
    }

    fn progress(&self) -> Option<(u64, u64)> {
        let mut all = self.parts.iter().map(|part| part.trace.progress());
        all.try_fold((0, 0), |sum, part| part.map(|part| (sum.0 + part.0, sum.1 + part.1)))
    }

    fn place(&self, number: u64) -> Place {
        Place::Message(number)
    }
}
