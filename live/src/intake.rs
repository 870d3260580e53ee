//! Turning a message into records.

use std::sync::Arc;

use wai::trace::{CdrDecoder, JsonDecoder, Problem, Unrecorded};
use wai::{Batch, EventId, Program};

/// Stands for the time of a line that has none.
const UNSTAMPED: i64 = i64::MIN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Json,
    Cdr,
}

impl Encoding {
    pub fn name(self) -> &'static str {
        ["json", "cdr"][self as usize]
    }
}

/// What a message turned out to be. Its record waits in the intake.
#[derive(Debug)]
pub(crate) struct Reading {
    /// `None` if it only tells the time.
    pub event: Option<EventId>,
    pub stamp: Option<i64>,
    /// Why it could not be read.
    pub flaw: Option<String>,
}

pub(crate) struct Intake {
    pub batch: Batch,
    program: Arc<Program>,
    encoding: Encoding,
    json: JsonDecoder,
    cdr: Vec<Result<CdrDecoder, Problem>>,
}

impl Intake {
    pub fn new(program: &Arc<Program>, encoding: Encoding) -> Intake {
        let schema = &program.schema;
        Intake {
            batch: Batch::new(),
            program: program.clone(),
            encoding,
            json: JsonDecoder::new(schema),
            cdr: schema.ids().map(|event| CdrDecoder::new(schema, event, None)).collect(),
        }
    }

    pub fn read_line(&mut self, line: &[u8]) -> Reading {
        self.batch.clear();
        match self.json.decode(line, Some(UNSTAMPED), &mut self.batch) {
            Ok(decoded) => {
                let stamp = Some(decoded.time).filter(|&time| time != UNSTAMPED);
                Reading { event: decoded.event, stamp, flaw: None }
            }
            Err(problem) => {
                let (line, schema) = (String::from_utf8_lossy(line), &self.program.schema);
                let sole = schema.ids().next().filter(|_| schema.events.len() == 1);
                let seconds = |text| wai::parse_duration(&format!("{text}s")).ok();
                Reading {
                    event: salvage(&line, "\"event\"").map_or(sole, |name| schema.find(name)),
                    stamp: salvage(&line, "\"time\"").and_then(seconds),
                    flaw: Some(problem.cause),
                }
            }
        }
    }

    pub fn read_cdr(&mut self, event: EventId, message: &[u8]) -> Reading {
        self.batch.clear();
        let schema = &self.program.schema;
        let flaw = match &self.cdr[event.0 as usize] {
            // Only its coming matters.
            _ if schema[event].fields.is_empty() && schema[event].ros_type.is_none() => {
                self.batch.push(schema, event, 0);
                None
            }
            Ok(decoder) => {
                decoder.decode(schema, 0, message, &mut self.batch).err().map(|it| it.to_string())
            }
            Err(problem) => Some(problem.cause.clone()),
        };
        Reading { event: Some(event), stamp: None, flaw }
    }

    /// Reads a message that other rules have taken for the event of that name. Says whether its
    /// fields could be read; if not, or unless it `is_trusted`, they are unknown.
    pub fn read_as(
        &mut self,
        name: Option<&str>,
        bytes: &[u8],
        is_trusted: bool,
        time: i64,
    ) -> bool {
        let event = name.and_then(|name| self.program.schema.find(name));
        let reading = event.filter(|_| is_trusted).map(|event| match self.encoding {
            Encoding::Json => self.read_line(bytes),
            Encoding::Cdr => self.read_cdr(event, bytes),
        });
        let is_sound = reading.is_some_and(|it| it.event == event && it.flaw.is_none());
        match is_sound {
            true => self.batch.restamp_first(time),
            false => self.blank(event, time),
        }
        is_sound
    }

    /// Replaces the record by one of `event` with every field unknown, or by the time alone.
    pub fn blank(&mut self, event: Option<EventId>, time: i64) {
        self.batch.clear();
        match event {
            Some(event) => _ = self.batch.push(&self.program.schema, event, time),
            None => self.batch.push_clock(time),
        }
    }

    pub fn unrecorded(&self, action: EventId) -> &Unrecorded {
        match self.encoding {
            Encoding::Json => self.json.unrecorded(action),
            Encoding::Cdr => Unrecorded::NONE,
        }
    }

    /// Fails if a rule reads a field that no line of the event has had so far.
    pub fn require_read(&self, event: EventId) -> Result<(), Problem> {
        self.json.require_read(event)
    }
}

/// The value after a quoted key, in a line that need not be JSON.
fn salvage<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let value = line.split_once(key)?.1.trim_start().strip_prefix(':')?;
    Some(value.split_once([',', '}'])?.0.trim().trim_matches('"'))
}
