//! The cells of a table, counted from its next row.

use wai_schema::{EventId, Frame, RecordWriter, Shape, Slot};

use super::cell::{Cell, misfit, set_cell};
use super::column::Column;
use super::fill::{BadRow, Field, Run};
use super::reader::Target;
use crate::csv::{EventPlan, Header, Owned, Source};
use crate::error::{Problem, quoted};
use crate::text::{EventNames, is_mark, set_array};

/// The table, from the next row on.
pub(super) struct Rows {
    pub header: Header,
    pub columns: Vec<Chunks>,
    pub next: usize,
}

pub(super) struct Chunks {
    /// The current one comes last.
    pub rest: Vec<Column>,
    /// The row at which the current one starts.
    pub start: usize,
}

impl Rows {
    /// Goes to the chunks that hold the next row, and says how many rows they all have left.
    pub fn turn(&mut self) -> usize {
        let left = self.columns.iter_mut().map(|Chunks { rest, start }| {
            while let Some(done) = rest.pop_if(|chunk| *start + chunk.len <= self.next) {
                *start += done.len;
            }
            rest.last().map_or(0, |chunk| *start + chunk.len - self.next)
        });
        left.min().unwrap_or(0)
    }

    #[inline(always)]
    pub fn run(&self, column: usize) -> Run<'_> {
        let Chunks { rest, start } = &self.columns[column];
        Run { column: &rest[rest.len() - 1], first: self.next - start }
    }

    #[inline(always)]
    pub fn cell(&self, column: usize, row: usize) -> Cell<'_> {
        let run = self.run(column);
        run.column.cell(run.first + row)
    }

    /// NaN is a value, though an unknown one, so a proposal of it is judged and not passed over.
    #[inline]
    fn is_filled(&self, column: usize, row: usize) -> bool {
        !matches!(self.cell(column, row), Cell::Null)
    }

    #[inline]
    pub fn named_event(
        &self,
        names: &mut EventNames,
        column: usize,
        row: usize,
        sole: Option<EventId>,
    ) -> Result<Option<EventId>, Box<Problem>> {
        let has_value = |at| at != self.header.time && at != column && self.is_filled(at, row);
        match self.cell(column, row) {
            Cell::Text(name @ [_, ..]) => Ok(names.find(name)),
            Cell::Null | Cell::Text(_) if sole.is_some() => Ok(sole),
            Cell::Null | Cell::Text(_) if !(0..self.columns.len()).any(has_value) => Ok(None),
            Cell::Null | Cell::Text(_) => {
                Err(Box::new(Problem::new("the row has values but names no event")))
            }
            other => Err(self.in_column(column, &misfit(other, "an event's name"))),
        }
    }

    /// Whether a wide row holds an event.
    #[inline]
    pub fn holds(&self, plan: &EventPlan, row: usize) -> bool {
        plan.columns.iter().any(|&column| self.is_filled(column, row))
            || plan.marker.is_some_and(|column| self.is_marked(column, row))
    }

    #[inline]
    fn is_marked(&self, column: usize, row: usize) -> bool {
        match self.cell(column, row) {
            Cell::Null | Cell::Bool(false) | Cell::Int(0) | Cell::Float(0.0) => false,
            Cell::Text(text) => is_mark(text),
            _ => true,
        }
    }

    /// Counts the events that a wide row surely holds, and lists those that it might.
    pub fn survey(
        &self,
        all: &[Target],
        events: &[EventId],
        row: usize,
        open: &mut Vec<EventId>,
    ) -> usize {
        open.clear();
        let mut held = 0;
        for &event in events {
            let target = &all[event.0 as usize];
            if self.holds(&target.plan, row) {
                held += 1;
            } else if target.is_blurred {
                open.push(event);
            }
        }
        held
    }

    /// NumPy has no null, so there a long row fills other events' cells with NaN or empty text.
    #[inline]
    pub fn has_value(&self, owned: &Owned, row: usize) -> bool {
        !self.cell(owned.column, row).is_blank()
            && (!owned.is_marker || self.is_marked(owned.column, row))
    }

    pub fn write(
        &self,
        row: usize,
        source: &Source,
        writer: &mut RecordWriter,
        frame: Frame,
        slot: &Slot,
    ) -> Result<(), Box<Problem>> {
        match (source, &slot.shape) {
            _ if !slot.is_stored() => Ok(()),
            (&Source::Cell(column), _) => set_cell(writer, frame, slot, self.cell(column, row))
                .map_err(|problem| self.in_column(column, &problem)),
            (Source::Parts(sources), Shape::Record(fields)) => {
                sources.iter().try_for_each(|(&index, source)| {
                    self.write(row, source, writer, frame, &fields[index as usize])
                })
            }
            (Source::Parts(sources), Shape::Array(array))
                if source.has_column(&|column| self.is_filled(column, row)) =>
            {
                let len = source.elements(array);
                let Some(first) = set_array(writer, frame, slot.offset, array, len)? else {
                    return Ok(());
                };
                sources.iter().try_for_each(|(&index, source)| {
                    self.write(row, source, writer, first.element(array, index), &array.element)
                })
            }
            (Source::Parts(_), _) => Ok(()),
        }
    }

    pub fn keep_first(
        &self,
        first: &mut Option<BadRow>,
        field: &Field,
        filled: Result<(), BadRow>,
    ) {
        if let Err((row, problem)) = filled
            && first.as_ref().is_none_or(|(other, _)| row < *other)
        {
            *first = Some((row, self.in_column(field.column, &problem)));
        }
    }

    #[cold]
    fn in_column(&self, column: usize, problem: &Problem) -> Box<Problem> {
        let cause = format!("in column {}, {problem}", quoted(&self.header.names[column]));
        Box::new(Problem { cause, ..problem.clone() })
    }
}
