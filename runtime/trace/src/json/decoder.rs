//! One line of JSON Lines as a record.

use wai_schema::{Batch, EventId, Schema};

use super::fields::EventFields;
use super::tape::{Form, Tape};
use super::template::{Envelope, Templates};
use crate::error::{Problem, quoted};
use crate::names::nearest;
use crate::text::{EventNames, TimeUnit, sole_event};
use crate::trace::Note;
use crate::unrecorded::Unrecorded;

/// What a line turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub time: i64,
    /// `None` for an undeclared event, whose record only tells the time.
    pub event: Option<EventId>,
}

/// Decodes lines such as `{"time": 0.1, "event": "cmd", "linear": {"x": 0.2}}`.
///
/// It remembers which fields each event has had. The order of the stamps is the caller's to check.
pub struct JsonDecoder {
    schema: Schema,
    sole: Option<EventId>,
    pub(crate) names: EventNames,
    /// Of a time whose key names no unit.
    pub(crate) bare_unit: TimeUnit,
    events: Vec<EventFields>,
    tape: Tape,
    templates: Templates,
}

impl JsonDecoder {
    pub fn new(schema: &Schema) -> JsonDecoder {
        JsonDecoder {
            schema: schema.clone(),
            sole: sole_event(schema),
            bare_unit: TimeUnit::seconds(),
            names: EventNames::exact(schema),
            events: schema.events.iter().map(EventFields::new).collect(),
            tape: Tape::default(),
            templates: Templates::default(),
        }
    }

    /// Appends one record, or nothing on an error. `now` stamps a line that has no time.
    pub fn decode(
        &mut self,
        line: &[u8],
        now: Option<i64>,
        batch: &mut Batch,
    ) -> Result<Decoded, Problem> {
        let start = batch.bytes().len();
        self.push(line, now, batch).inspect_err(|_| batch.truncate(start))
    }

    /// The fields that hold neutral stand-ins in the latest record of `action`.
    pub fn unrecorded(&self, action: EventId) -> &Unrecorded {
        &self.events[action.0 as usize].unrecorded
    }

    /// Fails if `event` has had records, and a field that a rule reads was in none of them.
    pub fn require_read(&self, event: EventId) -> Result<(), Problem> {
        self.events[event.0 as usize].require_read(&self.schema[event])
    }

    pub(crate) fn notes(&self) -> Vec<Note> {
        self.names.notes(&self.schema, |id| self.events[id.0 as usize].has_come())
    }

    /// Decodes the line at `start` if it is shaped like an earlier one; gives its time and its end.
    #[inline(always)]
    pub(crate) fn decode_familiar(
        &mut self,
        lines: &[u8],
        start: usize,
        batch: &mut Batch,
    ) -> Option<(i64, usize)> {
        self.templates.decode(&self.schema, &self.events, lines, start, batch)
    }

    /// What is wrong with a line: `problem`, unless it is the last and is not even JSON.
    pub(crate) fn blame_cut(&mut self, line: &[u8], is_last: bool, problem: Problem) -> Problem {
        let is_cut = is_last && self.tape.parse(line).is_err();
        if is_cut { Problem::cut_short("its last line stops midway") } else { problem }
    }

    /// The line that was last decoded, with the tokens of its time and of its event's name.
    pub(crate) fn envelope(&self, line: &[u8]) -> Result<(&Tape, [Option<usize>; 2]), Problem> {
        Ok((&self.tape, [self.find_time(line)?.map(|it| it.0), self.find("event", line)?]))
    }

    fn push(
        &mut self,
        line: &[u8],
        now: Option<i64>,
        batch: &mut Batch,
    ) -> Result<Decoded, Problem> {
        self.tape.parse_object(line)?;
        let stamp = self.find_time(line)?;
        let time = match (&stamp, now) {
            (Some((token, unit)), _) => unit.parse(&self.tape.tokens[*token].content(line)?)?,
            (None, Some(now)) => now,
            (None, None) => return Err(self.lacks("time", line).hint(TimeUnit::HINT)),
        };
        let name = self.find("event", line)?;
        let event = match name.map(|token| self.tape.tokens[token]) {
            Some(name) if name.form == Form::Text => self.names.find(&name.content(line)?),
            Some(name) => {
                let name = quoted(name.source(line));
                return Err(Problem::new(format!("{name} is not an event's name in quotes")));
            }
            // A bare stamp tells the time.
            None if self.sole.is_none() && stamp.is_some() && self.tape.tokens.len() == 3 => None,
            None => Some(self.sole.ok_or_else(|| self.lacks("event", line))?),
        };
        let bindings = match event {
            Some(id) => {
                let mut writer = batch.push(&self.schema, id, time);
                let envelope = [stamp.as_ref().map(|stamp| stamp.0), name];
                let fields = &mut self.events[id.0 as usize];
                Some(fields.write(&self.schema[id], line, &self.tape, &envelope, &mut writer)?)
            }
            None => {
                batch.push_clock(time);
                None
            }
        };
        if let Some((time, unit)) = stamp {
            self.templates.learn(line, &self.tape, Envelope { event, name, time, unit }, bindings);
        }
        Ok(Decoded { time, event })
    }

    fn find(&self, name: &str, line: &[u8]) -> Result<Option<usize>, Problem> {
        let mut found = None;
        for (key, value) in self.tape.members(0) {
            if *key.content(line)? == *name.as_bytes() && found.replace(value).is_some() {
                return Err(Problem::new(format!("`{name}` is given twice")));
            }
        }
        Ok(found)
    }

    fn find_time(&self, line: &[u8]) -> Result<Option<(usize, TimeUnit)>, Problem> {
        if let Some(token) = self.find("time", line)? {
            return Ok(Some((token, self.bare_unit.clone())));
        }
        let found = TimeUnit::find(self.keys(line));
        Ok(found.and_then(|(index, unit)| {
            let unit = if TimeUnit::is_bare(self.keys(line).nth(index)?) {
                self.bare_unit.clone()
            } else {
                unit
            };
            Some((self.tape.members(0).nth(index)?.1, unit))
        }))
    }

    fn keys<'a>(&'a self, line: &'a [u8]) -> impl Iterator<Item = &'a str> {
        let keys = self.tape.members(0).map(|(key, _)| str::from_utf8(key.source(line)));
        keys.map(|key| key.unwrap_or_default().trim_matches('"'))
    }

    fn lacks(&self, key: &str, line: &[u8]) -> Problem {
        let others = self.keys(line).filter(|other| !["time", "event"].contains(other));
        let near = nearest(key, others).map(|near| format!(", only {}", quoted(near)));
        Problem::new(format!("the record has no `{key}`{}", near.unwrap_or_default()))
    }
}
