//! The next rows of a table as columns, where they all hold the same events.

use wai_columns::Columns;
use wai_schema::EventId;

use super::reader::TableReader;
use crate::csv::Layout;
use crate::strips::Scratch;

/// The most rows of a stretch, and the most cells, so that what has to be converted stays in the cache.
const MAX_ROWS: usize = 16 << 10;
const MAX_CELLS: usize = 128 << 10;
/// Fewer are read as records.
const MIN_ROWS: usize = 128;

impl TableReader {
    /// Whatever is wrong or unusual is left for the reading of records, which explains it.
    pub(super) fn read_stretch(&mut self) -> Option<Columns> {
        let count = self.rows.turn();
        if self.rows.next < self.records_until || count < MIN_ROWS {
            return None;
        }
        let events = match &self.layout {
            Layout::Sole(event) => std::slice::from_ref(event),
            Layout::Wide(events) => events,
            Layout::Long { .. } => return None,
        };
        let cells: usize = events.iter().map(|id| self.targets[id.0 as usize].fields.len()).sum();
        let count = count.min((MAX_CELLS / cells.max(1) / 1024 * 1024).clamp(1024, MAX_ROWS));
        let (events, mut clock) = (events.to_vec(), self.clock);
        self.records_until = self.rows.next + count;
        let count = events
            .iter()
            .map(|&event| self.held(event, count))
            .min()
            .filter(|&it| it >= MIN_ROWS)?;
        let header = &self.rows.header;
        let times = self.rows.run(header.time).times(&header.unit, &mut clock, count)?;
        let mut columns = Columns { times, ..Columns::default() };
        for &event in &events {
            let target = &self.targets[event.0 as usize];
            let mut scratch = Scratch::new(&self.schema, event, &target.plan.unrecorded);
            for field in &target.fields {
                self.rows.run(field.column).strips(field, count, &mut scratch)?;
            }
            scratch.add_to(&mut columns)?;
        }
        if let Some(gaps) = &mut self.gaps {
            gaps.read(self.rows.next, events.len(), &[]).ok()?;
        }
        events.iter().for_each(|event| self.targets[event.0 as usize].plan.has_come = true);
        (self.clock, self.records_until) = (clock, 0);
        self.rows.next += count;
        Some(columns)
    }

    /// How many of the next `count` rows surely hold the event, in a record of one size.
    fn held(&self, event: EventId, count: usize) -> usize {
        let plan = &self.targets[event.0 as usize].plan;
        if self.schema[event].has_tail || !plan.others.is_empty() || plan.refusal.is_some() {
            return 0;
        }
        let mut held = if matches!(self.layout, Layout::Wide(_)) { 0 } else { count };
        for &column in &plan.columns {
            if held < count {
                held = held.max(self.rows.run(column).filled(count));
            }
        }
        (held..count).find(|&row| !self.rows.holds(plan, row)).unwrap_or(count)
    }
}
