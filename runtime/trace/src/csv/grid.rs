//! Reading lines a column at a time, where every one holds the same events.

use wai_columns::text::{GROUP, Grid};
use wai_columns::{Columns, are_in_order};
use wai_schema::{EventId, Frame, Kind, RecordWriter, Shape};

use super::plan::{Layout, Source};
use super::rows::{Parser, Rows};
use super::split::trim;
use crate::strips::Scratch;
use crate::text::plain_bool;

impl Parser {
    /// `None` if anything is wrong or unusual, which is left for the reading of rows to explain.
    pub fn read_grid(&mut self, lines: &[u8], grid: &mut Grid) -> Option<Columns> {
        let (events, is_wide) = match &*self.layout {
            Layout::Sole(event) => (std::slice::from_ref(event), false),
            Layout::Wide(events) => (&events[..], true),
            Layout::Long { .. } => return None,
        };
        let rows = &mut self.rows;
        let is_flat = |&event: &EventId| {
            let plan = &rows.plans[event.0 as usize];
            plan.refusal.is_none() && !rows.schema[event].has_tail
        };
        let is_grid = events.iter().all(is_flat)
            && grid.split(lines, rows.header.delimiter, rows.header.names.len());
        let is_held = |event: &EventId, row| {
            let mut spans = rows.plans[event.0 as usize]
                .columns
                .iter()
                .map(|&column| trim(lines, grid.span(row, column)));
            spans.any(|(start, end)| start < end)
        };
        let is_everywhere = |event| (0..grid.rows()).all(|row| is_held(event, row));
        (is_grid && (!is_wide || events.iter().all(is_everywhere))).then_some(())?;

        let times = rows.times(lines, grid)?;
        let last = i64::from_le_bytes(*times.last()?);
        let mut columns = Columns { times: times.into_flattened().into(), ..Columns::default() };
        for &event in events {
            rows.event_columns(event, lines, grid)?.add_to(&mut columns)?;
        }
        rows.clock.advance(last).ok()?;
        events.iter().for_each(|event| rows.has_come[event.0 as usize] = true);
        Some(columns)
    }
}

impl Rows {
    fn times(&self, lines: &[u8], grid: &Grid) -> Option<Vec<[u8; 8]>> {
        let (unit, point) = (&self.header.unit, self.cells.point.unwrap_or(b'.'));
        let mut times = vec![[0; 8]; grid.rows()];
        for (time, (start, end)) in times.iter_mut().zip(grid.spans(self.header.time)) {
            let any = || {
                let (start, end) = trim(lines, (start, end));
                unit.parse(&lines[start..end]).ok()
            };
            *time = unit.plain(lines, start, end, point).or_else(any)?.to_le_bytes();
        }
        are_in_order(&times).then_some(times)
    }

    fn event_columns(&mut self, event: EventId, lines: &[u8], grid: &Grid) -> Option<Scratch> {
        let (plan, count) = (&self.plans[event.0 as usize], grid.rows());
        let mut scratch = Scratch::new(&self.schema, event, &plan.unrecorded);
        // Until the file has shown its mark, every cell takes the way that learns it.
        let point = self.cells.point?;
        let mut write = |span, (offset, kind): (u32, &Kind), writer: &mut RecordWriter| {
            self.cells.scalar(lines, trim(lines, span), writer, Frame::RECORD, offset, kind).ok()
        };

        let mut floats = vec![vec![[0; 8]; count.next_multiple_of(GROUP)]; plan.floats.len()];
        for first in (0..count).step_by(GROUP) {
            for (&(column, offset), cells) in plan.floats.iter().zip(&mut floats) {
                let cells = cells[first..].first_chunk_mut()?;
                let mut others =
                    grid.decimals(lines, (first..count.min(first + GROUP), column), point, cells);
                while others != 0 {
                    let lane = others.trailing_zeros() as usize;
                    let span = grid.span(first + lane, column);
                    cells[lane] = match super::cells::any_float(lines, span, point) {
                        Some(value) => value.to_le_bytes(),
                        None => scratch
                            .cell(offset as usize, |it| write(span, (offset, &Kind::F64), it))?,
                    };
                    others &= others - 1;
                }
            }
        }
        for (&(_, offset), mut cells) in plan.floats.iter().zip(floats) {
            cells.truncate(count);
            scratch.push(offset as usize, cells);
        }

        for &(column, offset) in &plan.bools {
            let mut cells = vec![[0]; count];
            for (cell, span) in cells.iter_mut().zip(grid.spans(column)) {
                *cell = match plain_bool(lines, span.0) {
                    Some((stored, len)) if span.0 + len == span.1 => [stored],
                    _ => scratch
                        .cell(offset as usize, |it| write(span, (offset, &Kind::Bool), it))?,
                };
            }
            scratch.push(offset as usize, cells);
        }

        for (slot, source) in &plan.others {
            let (Shape::Scalar(scalar), &Source::Cell(column)) = (&slot.shape, source) else {
                return None;
            };
            let field = (slot.offset, &scalar.kind);
            scratch.convert(field, count, |row, it| write(grid.span(row, column), field, it))?;
        }
        Some(scratch)
    }
}
