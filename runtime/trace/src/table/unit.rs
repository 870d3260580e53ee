//! The unit of a table's time column, if that names none.

use super::Table;
use super::cell::Cell;
use crate::error::Problem;
use crate::text::{BareStamps, MAX_ROWS, TimeUnit};
use crate::trace::{Note, Options};

impl Table {
    /// Puts the unit into the column's name, and gives what to say of it.
    pub(crate) fn settle_time_unit(&mut self, options: &Options) -> Result<Option<Note>, Problem> {
        let found = TimeUnit::find(self.columns.iter().map(|column| &column.0)).map(|it| it.0);
        if let Some(index) = self.index.take_if(|_| found.is_none()) {
            self.columns.push(("time".to_owned(), index));
            return self.settle_time_unit(options);
        }
        let has_event = self.columns.iter().any(|column| column.0 == "event");
        let Some((name, chunks)) = found.map(|at| &mut self.columns[at]) else {
            return Ok(None);
        };
        if !TimeUnit::is_bare(name) {
            return Ok(None);
        }
        let mut stamps = BareStamps::default();
        (stamps.trusts_counting, stamps.is_own_format) = (true, has_event && name == "time");
        let cells = chunks.iter().flat_map(|chunk| (0..chunk.len).map(|row| chunk.cell(row)));
        for cell in cells.take(MAX_ROWS) {
            let wants_more = match cell {
                Cell::Int(count) => stamps.add(count.to_string().as_bytes()),
                Cell::Float(count) => stamps.add(format!("{count:?}").as_bytes()),
                Cell::Text(text) => stamps.add(text),
                _ => false,
            };
            if !wants_more {
                break;
            }
        }
        let (unit, note) = match options.stated_unit() {
            Some(unit) => (unit, None),
            None => stamps.settle(name, options)?,
        };
        if unit.nanos() != TimeUnit::seconds().nanos() {
            let symbol =
                unit.symbol().ok_or_else(|| Problem::new("the time's unit has no name"))?;
            // Any other column that could be the time would now rank above it.
            let (own, renamed) = (name.clone(), format!("{name} [{symbol}]"));
            *name = renamed.clone();
            if TimeUnit::find(self.columns.iter().map(|it| &it.0)).map(|it| it.0) != found {
                return Err(Problem::new(format!(
                    "two columns could be the time, so rename `{own}` as `{renamed}` and drop the other"
                )));
            }
        }
        Ok(note)
    }
}
