//! A table, a batch at a time: the records are laid out row by row, then filled column by column.

use std::path::{Path, PathBuf};

use wai_columns::Columns;
use wai_schema::{Batch, EventId, Frame, HEADER_BYTES, Kind, Schema, Shape};

use super::Table;
use super::fill::{ABREAST, BadRow, Field, copy_abreast};
use super::gaps::{Gap, Gaps, doubt};
use super::rows::{Chunks, Rows};
use super::stamp::stamp;
use crate::csv::{EventPlan, Header, Layout, Source, plan, refuse_strays};
use crate::error::{Place, Problem, TraceError, quoted};
use crate::text::{Clock, EventNames};
use crate::trace::{BATCH_BYTES, Note, Origins, Reader};
use crate::unrecorded::Unrecorded;

pub(crate) struct TableReader {
    name: PathBuf,
    pub(super) schema: Schema,
    pub(super) layout: Layout,
    pub(super) rows: Rows,
    len: usize,
    pub(super) targets: Vec<Target>,
    names: EventNames,
    pub(super) clock: Clock,
    /// `None` if a missing cell is always an empty one.
    pub(super) gaps: Option<Gaps>,
    /// The events for which the current row has gaps.
    open: Vec<EventId>,
    /// What stopped the reading, if it lies in an earlier row.
    doubt: Option<Gap>,
    /// The rows before this one could not be read as columns.
    pub(super) records_until: usize,
}

/// How to make the records of one event.
pub(super) struct Target {
    /// Its scalars have been taken out, which leaves the arrays.
    pub plan: EventPlan,
    pub fields: Vec<Field>,
    /// Whether a wide row that lacks all its cells might hold it all the same.
    pub is_blurred: bool,
    /// The rows that hold it in this batch, each with the byte at which its record starts.
    places: Vec<(usize, usize)>,
}

impl TableReader {
    pub fn open(table: Table, name: &Path, schema: &Schema) -> Result<TableReader, Problem> {
        let (names, chunks): (Vec<_>, Vec<_>) = table.columns.into_iter().unzip();

        let header = Header::of_table(names)?;
        let lens: Vec<usize> = chunks.iter().map(|it| it.iter().map(|it| it.len).sum()).collect();
        let len = lens[header.time];
        if let Some(odd) = lens.iter().position(|&other| other != len) {
            let [name, time] = [odd, header.time].map(|column| quoted(&header.names[column]));
            let cause = format!("the column {name} has {} rows, and {time} has {len}", lens[odd]);
            return Err(Problem::new(cause));
        }
        let (layout, plans) = plan(&header, schema)?;
        let targets = Vec::from_iter(plans.into_iter().map(|it| Target::new(it, &table.blurred)));
        let has_gaps = matches!(layout, Layout::Wide(_)) && targets.iter().any(|it| it.is_blurred);
        let columns = chunks
            .into_iter()
            .map(|chunks| Chunks { rest: chunks.into_iter().rev().collect(), start: 0 });
        Ok(TableReader {
            name: name.to_owned(),
            schema: schema.clone(),
            layout,
            rows: Rows { header, columns: columns.collect(), next: 0 },
            len,
            targets,
            names: EventNames::in_any_case(schema),
            clock: Clock::START,
            gaps: has_gaps.then(Gaps::default),
            open: Vec::new(),
            doubt: None,
            records_until: 0,
        })
    }

    fn in_row(&self, row: u64, problem: Problem) -> TraceError {
        let cause = format!("{}: {problem}", Place::Row(row));
        Problem { cause, ..problem }.in_file(&self.name)
    }

    /// For rows that each give one record of the same size.
    fn read_alike(
        &mut self,
        event: EventId,
        count: usize,
        batch: &mut Batch,
        origins: &mut Origins,
    ) -> Option<BadRow> {
        let (rows, target) = (&self.rows, &mut self.targets[event.0 as usize]);
        let size = self.schema[event].blank.len();
        let count = count.min(BATCH_BYTES.div_ceil(size));
        let places = (0..count).map(|row| (row, row * size));
        origins.extend(places.clone().map(|(row, start)| (start, (rows.next + row) as u64)));
        target.plan.has_come = true;

        let records = batch.push_many(&self.schema, event, count);
        let Header { time, unit, .. } = &rows.header;
        let mut bad = rows.run(*time).stamp(unit, &mut self.clock, records, size).err();
        for group in target.fields.chunks(ABREAST) {
            let runs = <&[Field; ABREAST]>::try_from(group)
                .map(|group| group.each_ref().map(|field| (rows.run(field.column), field)));
            if runs.is_ok_and(|runs| copy_abreast(runs, batch.reopen(0).bytes_mut(), size)) {
                continue;
            }
            for field in group {
                let run = rows.run(field.column);
                if !run.copy(field, batch.reopen(0).bytes_mut(), size) {
                    rows.keep_first(&mut bad, field, run.scatter(field, batch, places.clone()));
                }
            }
        }
        if !target.plan.unrecorded.is_empty() {
            for (_, start) in places {
                target.plan.unrecorded.fill(&mut batch.reopen(start), Frame::RECORD);
            }
        }
        bad
    }

    fn read_any(
        &mut self,
        count: usize,
        batch: &mut Batch,
        origins: &mut Origins,
    ) -> Option<BadRow> {
        let mut bad = None;
        for row in 0..count.min(BATCH_BYTES / HEADER_BYTES as usize) {
            origins.push((batch.bytes().len(), (self.rows.next + row) as u64));
            bad = self.lay_out(row, batch).err().map(|problem| (row, problem));
            if bad.is_some() || batch.bytes().len() >= BATCH_BYTES {
                break;
            }
        }
        for Target { fields, places, .. } in &mut self.targets {
            for field in fields.iter().filter(|_| !places.is_empty()) {
                let run = self.rows.run(field.column);
                let filled = run.scatter(field, batch, places.iter().copied());
                self.rows.keep_first(&mut bad, field, filled);
            }
            places.clear();
        }
        bad
    }

    #[inline]
    fn lay_out(&mut self, row: usize, batch: &mut Batch) -> Result<(), Box<Problem>> {
        let (rows, start) = (&self.rows, batch.bytes().len());
        let time = stamp(rows.cell(rows.header.time, row), &rows.header.unit)?;
        self.clock.advance(time)?;
        let mut named = None;
        let events = match &self.layout {
            Layout::Sole(event) => std::slice::from_ref(event),
            Layout::Wide(events) => {
                if let Some(gaps) = &mut self.gaps {
                    let held = rows.survey(&self.targets, events, row, &mut self.open);
                    named = gaps.read(rows.next + row, held, &self.open).map_err(|gap| {
                        self.doubt = Some(gap);
                        doubt(&self.schema, gap.1)
                    })?;
                }
                events
            }
            &Layout::Long { column, sole, ref owned } => {
                named = rows.named_event(&mut self.names, column, row, sole)?;
                refuse_strays(owned, named, &rows.header, |it| rows.has_value(it, row))?;
                named.as_slice()
            }
        };
        for &event in events {
            let Target { plan, places, .. } = &mut self.targets[event.0 as usize];
            if matches!(self.layout, Layout::Wide(_))
                && named != Some(event)
                && !rows.holds(plan, row)
            {
                continue;
            }
            if let Some(refusal) = &plan.refusal {
                return Err(Box::new(refusal.clone()));
            }
            plan.has_come = true;
            places.push((row, batch.bytes().len()));
            let mut writer = batch.push(&self.schema, event, time);
            for (slot, source) in &plan.others {
                rows.write(row, source, &mut writer, Frame::RECORD, slot)?;
            }
            plan.unrecorded.fill(&mut writer, Frame::RECORD);
        }
        if batch.bytes().len() == start {
            batch.push_clock(time);
        }
        Ok(())
    }
}

impl Target {
    fn new(mut plan: EventPlan, blurred: &[usize]) -> Target {
        let is_blurred = plan.marker.is_none()
            && plan.columns.iter().any(|column| blurred.binary_search(column).is_ok());
        let of_kind =
            |kind: Kind| move |(column, offset)| Field { column, offset, kind: kind.clone() };
        let mut fields: Vec<_> = plan.floats.drain(..).map(of_kind(Kind::F64)).collect();
        fields.extend(plan.bools.drain(..).map(of_kind(Kind::Bool)));
        plan.others.retain(|(slot, source)| match (&slot.shape, source) {
            (Shape::Scalar(scalar), &Source::Cell(column)) => {
                fields.push(Field { column, offset: slot.offset, kind: scalar.kind.clone() });
                false
            }
            _ => true,
        });
        Target { plan, fields, is_blurred, places: Vec::new() }
    }
}

impl Reader for TableReader {
    fn read(&mut self, batch: &mut Batch, origins: &mut Origins) -> Result<bool, TraceError> {
        let bad = match (self.rows.turn(), &self.layout) {
            (0, _) => {
                let has_come = |id: EventId| self.targets[id.0 as usize].plan.has_come;
                let end = self.gaps.as_ref().map_or(Ok(()), |gaps| gaps.end(has_come));
                let fail = |(row, event)| self.in_row(row as u64, doubt(&self.schema, event));
                return end.map(|()| false).map_err(fail);
            }
            (count, &Layout::Sole(event))
                if !self.schema[event].has_tail
                    && self.targets[event.0 as usize].plan.others.is_empty() =>
            {
                self.read_alike(event, count, batch, origins)
            }
            (count, _) => self.read_any(count, batch, origins),
        };
        if let Some((row, problem)) = bad {
            let (start, number) = origins[row];
            batch.truncate(start);
            return Err(match self.doubt {
                Some((row, event)) => self.in_row(row as u64, doubt(&self.schema, event)),
                None => self.in_row(number, *problem),
            });
        }
        self.rows.next += origins.len();
        Ok(true)
    }

    fn read_columns(&mut self) -> Option<(Columns, u64)> {
        let first = self.rows.next as u64;
        self.read_stretch().map(|columns| (columns, first))
    }

    fn unrecorded(&self, event: EventId) -> &Unrecorded {
        &self.targets[event.0 as usize].plan.unrecorded
    }

    fn notes(&self, has_ended: bool) -> Vec<Note> {
        let has_come = |id: EventId| self.targets[id.0 as usize].plan.has_come;
        if has_ended { self.names.notes(&self.schema, has_come) } else { Vec::new() }
    }

    fn progress(&self) -> Option<(u64, u64)> {
        Some((self.rows.next as u64, self.len as u64))
    }

    fn place(&self, number: u64) -> Place {
        Place::Row(number)
    }
}
