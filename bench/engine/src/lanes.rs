//! A batch that is held as columns.

use bench_common::{Result, Table, Tally, measure};
use wai::trace::Trace;
use wai::{ActionClass, Batch, ColumnSink, Group, Monitor, Rows, Schema, Status, Verdict};

use crate::count::as_columns;
use crate::sinks::{Actions, Sink, Violations};

/// What a workload reads from groups of verdicts. `first` is the step of the columns' first row.
pub trait Grouped: Sink<Sum = u64> {
    fn take_group(tally: &mut Tally<u64>, group: Group, rows: Rows<'_>, first: u64);
}

impl Grouped for Actions {
    fn take_group(tally: &mut Tally<u64>, group: Group, rows: Rows<'_>, _: u64) {
        match group {
            Group::Proposal { class: ActionClass::Unpermissible, .. } => {
                tally.count += rows.count()
            }
            Group::Check { check, .. } => tally.sum += rows.count() << check.0,
            _ => {}
        }
    }
}

impl Grouped for Violations {
    fn take_group(tally: &mut Tally<u64>, group: Group, rows: Rows<'_>, first: u64) {
        if let Group::Check { status: Status::Violated, .. } = group {
            rows.iter().for_each(|row| tally.step(first + row as u64, true));
        }
    }
}

struct Both<S> {
    single: S,
    grouped: Tally<u64>,
    first: u64,
}

impl<S: Grouped> ColumnSink for Both<S> {
    #[inline]
    fn verdict(&mut self, verdict: &Verdict<'_>) {
        self.single.take(verdict);
    }

    fn group(&mut self, group: Group, rows: Rows<'_>) {
        S::take_group(&mut self.grouped, group, rows, self.first);
    }
}

/// The time includes reading the table, with its checks.
pub fn run<S: Grouped>(monitor: &Monitor, path: &str) -> Result<()> {
    let schema: &Schema = &monitor.program().schema;
    let table = as_columns(schema, &Table::load(path)?)?;
    measure(
        || Ok(monitor.start()?),
        |gate| {
            let (mut trace, mut batch) =
                (Trace::from_table(table.clone(), path, schema)?, Batch::new());
            let mut sink = Both { single: S::new(schema)?, grouped: Tally::default(), first: 0 };
            loop {
                sink.first = gate.events();
                if let Some(columns) = trace.next_columns() {
                    gate.feed_columns(&columns, &mut sink)?;
                } else if trace.fill(&mut batch)? {
                    gate.feed(&batch, |verdict| sink.verdict(verdict))?;
                } else {
                    let (single, grouped) = (sink.single.tally(), sink.grouped);
                    return Ok(Tally {
                        count: single.count + grouped.count,
                        sum: single.sum + grouped.sum,
                    });
                }
            }
        },
    )
}
