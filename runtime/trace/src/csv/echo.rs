//! The CSV of `ros2 topic echo --csv`. It has no header, so the event's type says what a cell is.

use wai_schema::{
    Batch, Event, EventId, Frame, Kind, NANOS_PER_SECOND, RecordWriter, Schema, Shape, Slot,
};

use super::echo_layout::{Fit, byte};
use super::header::{DELIMITERS, Sole};
use super::split::{Row, Splitter};
use crate::coverage::may_be_missing;
use crate::error::{Place, Problem, TraceError, quoted};
use crate::open::Opening;
use crate::text::{Clock, EventNames, Input, TimeUnit, set_array, set_scalar};
use crate::trace::{BATCH_BYTES, Note, Origins, Reader};
use crate::unrecorded::Unrecorded;

/// The tool may print a warning or two before the first message.
const MAX_TITLE_LINES: usize = 8;

pub(crate) struct EchoReader {
    input: Input,
    splitter: Splitter,
    schema: Schema,
    event: EventId,
    /// How many of the event's fields a row has. An older message lacks the last.
    fields: usize,
    fit: Fit,
    clock: Clock,
    is_timeless: bool,
    rows: i64,
    has_real_stamp: bool,
    names: EventNames,
}

/// How many of its fields the row has, if it is such a message. Any list of numbers would fit a
/// type that has no stamp, unless it is one from ROS.
fn fields_in(event: &Event, row: Row, fit: &mut Fit) -> Option<usize> {
    let optional =
        event.fields.iter().rev().take_while(|it| !event.is_action && may_be_missing(it));
    let mut counts = (event.fields.len() - optional.count()..=event.fields.len()).rev();
    let count = counts.find(|&count| count > 0 && fit.find(&event.fields[..count], row));
    count.filter(|_| fit.stamp.is_some() || event.ros_type.is_some())
}

impl EchoReader {
    /// Gives `no_header` back unless the first row is a message of just one event.
    pub fn open(
        mut input: Input,
        schema: &Schema,
        opening: &mut Opening,
        no_header: TraceError,
    ) -> Result<EchoReader, TraceError> {
        let ids: Vec<EventId> = match opening.sole {
            Sole::Declared => schema.ids().collect(),
            Sole::Named(id) => vec![id],
            Sole::Nobody => Vec::new(),
        };
        let mut fit = Fit::default();
        for _ in 0..MAX_TITLE_LINES {
            let Some(len) = memchr::memchr(b'\n', input.lines()).map(|end| end + 1) else { break };
            for mut splitter in DELIMITERS.map(Splitter::new) {
                let Some(row) = splitter.split(&input.lines()[..len]).map(|_| splitter.row())
                else {
                    continue;
                };
                let mut fitting =
                    ids.iter().filter_map(|&id| Some((id, fields_in(&schema[id], row, &mut fit)?)));
                let (event, fields) = match (fitting.next(), fitting.next()) {
                    (None, _) => continue,
                    (Some(only), None) => only,
                    (Some(a), Some(b)) => {
                        let (a, b) = (&schema[a.0].name, &schema[b.0].name);
                        let cause = format!("the rows have no header, and could be `{a}` or `{b}`");
                        return Err(input.locate(
                            Problem::new(cause)
                                .hint("name the file after its topic, and use `--merge`"),
                        ));
                    }
                };
                let (schema, names) = (schema.clone(), EventNames::exact(schema));
                let (clock, is_timeless) =
                    (Clock::START, opening.options.is_timeless && opening.sole == Sole::Declared);
                let (rows, has_real_stamp) = (0, false);
                return Ok(EchoReader {
                    input,
                    splitter,
                    schema,
                    event,
                    fields,
                    fit,
                    clock,
                    is_timeless,
                    rows,
                    has_real_stamp,
                    names,
                });
            }
            // A row of numbers is no title, and must not be passed over.
            if input.lines()[0].is_ascii_digit() || input.lines()[0] == b'-' {
                break;
            }
            input.consume_lines(len);
        }
        Err(no_header)
    }

    fn push(&mut self, is_unterminated: bool, batch: &mut Batch) -> Result<(), Problem> {
        let (event, row) = (&self.schema[self.event], self.splitter.row());
        let fields = &event.fields[..self.fields];
        if !self.fit.find(fields, row) {
            if is_unterminated {
                return Err(Problem::cut_short("its last row stops midway"));
            }
            return Err(Problem::new(format!("the row's {} cells are not the fields of `{}`", row.len(), event.name))
                .hint("a string with a comma, or arrays of different lengths, cannot be read from `ros2 topic echo --csv`"));
        }
        let time = match self.fit.stamp {
            Some(at) => {
                let seconds = TimeUnit::seconds().parse(row.text(at))?;
                seconds + TimeUnit::new(1).parse(row.text(at + 1))?.clamp(0, NANOS_PER_SECOND)
            }
            None if self.is_timeless => self.rows * NANOS_PER_SECOND,
            None => return Err(no_times("have no stamp")),
        };
        self.clock.advance(time).map_err(|problem| *problem)?;
        (self.rows, self.has_real_stamp) = (self.rows + 1, self.has_real_stamp || time != 0);
        let mut cells = Cells { row, at: 0, lengths: self.fit.lengths.iter() };
        cells.fields(fields, &mut batch.push(&self.schema, self.event, time), Some(Frame::RECORD))
    }

    fn read_rows(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, Problem> {
        while batch.is_empty()
            || batch.bytes().len() < BATCH_BYTES && !self.input.lines().is_empty()
        {
            let Some(len) = self.splitter.split_next(&mut self.input)? else {
                let is_frozen = self.rows > 1 && !self.has_real_stamp && !self.is_timeless;
                return if is_frozen { Err(no_times("are all stamped 0")) } else { Ok(false) };
            };
            if !self.splitter.row().is_blank_from(0) {
                let start = batch.bytes().len();
                self.push(self.input.ends_abruptly_at(len), batch)
                    .inspect_err(|_| batch.truncate(start))?;
                origins.push((start, self.input.line));
            }
            self.input.consume_lines(len);
        }
        Ok(true)
    }
}

fn no_times(lack: &str) -> Problem {
    Problem::new(format!("the messages {lack}, and the verdicts could depend on when they came"))
        .hint("`ros2 topic echo` writes no time of its own; record a bag with `ros2 bag record`")
}

/// The cells of a row that is known to fit.
struct Cells<'a> {
    row: Row<'a>,
    at: usize,
    lengths: std::slice::Iter<'a, (usize, bool)>,
}

impl Cells<'_> {
    /// With no frame, it only passes over them.
    fn fields(
        &mut self,
        slots: &[Slot],
        writer: &mut RecordWriter,
        frame: Option<Frame>,
    ) -> Result<(), Problem> {
        self.at += usize::from(slots.is_empty());
        slots.iter().try_for_each(|slot| self.slot(slot, writer, frame))
    }

    fn slot(
        &mut self,
        slot: &Slot,
        writer: &mut RecordWriter,
        frame: Option<Frame>,
    ) -> Result<(), Problem> {
        let frame = frame.filter(|_| slot.is_stored());
        match &slot.shape {
            Shape::Record(fields) => self.fields(fields, writer, frame),
            Shape::Scalar(scalar) => {
                let (text, span) = (self.row.text(self.at), self.row.trimmed_span(self.at));
                self.at += 1;
                match (frame, byte(text).filter(|_| scalar.kind != Kind::String)) {
                    (None, _) => Ok(()),
                    (Some(frame), Some(byte)) => {
                        writer.set_int(frame, slot.offset, byte.into());
                        Ok(())
                    }
                    (Some(frame), None) => {
                        set_scalar(writer, frame, slot.offset, &scalar.kind, self.row.bytes, span)
                    }
                }
            }
            Shape::Array(array) => {
                let &(len, is_cut) = self.lengths.next().unwrap_or(&(0, false));
                if is_cut && frame.is_some() {
                    let cause = format!("{} is cut off after {len} elements", quoted(&slot.name));
                    return Err(
                        Problem::new(cause).hint("give `ros2 topic echo` the option --full-length")
                    );
                }
                let first = frame
                    .map(|frame| set_array(writer, frame, slot.offset, array, len))
                    .transpose()?;
                for index in 0..len as u32 {
                    self.slot(
                        &array.element,
                        writer,
                        first.flatten().map(|it| it.element(array, index)),
                    )?;
                }
                self.at += usize::from(len == 0 || is_cut);
                Ok(())
            }
        }
    }
}

impl Reader for EchoReader {
    fn read(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError> {
        self.read_rows(batch, origins).map_err(|problem| self.input.locate(problem))
    }

    fn unrecorded(&self, _: EventId) -> &Unrecorded {
        Unrecorded::NONE
    }

    fn notes(&self, has_ended: bool) -> Vec<Note> {
        let mut notes = self.names.notes(&self.schema, |id| id == self.event || !has_ended);
        notes.extend((self.fit.stamp.is_none() && self.is_timeless).then(|| Note {
            message: "the messages have no stamp, so they are shown a second apart".to_owned(),
            hint: None,
        }));
        notes
    }

    fn excuse(&mut self, event: EventId) {
        self.names.excuse(event);
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.input.progress()
    }

    fn place(&self, number: u64) -> Place {
        Place::Line(number)
    }
}
