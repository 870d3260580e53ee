//! Feeding columns: in lanes where that can be done, and else as records.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use wai_columns::Columns;
use wai_ir::{Entry, Module, Port};
use wai_lanes::{BLOCK_ROWS, Group, Machine, Mask, Plan, Rows, Run};
use wai_program::Program;
use wai_schema::EventId;

use super::{FeedError, Gate, trusted};
use crate::verdict::Verdict;

/// Records are made in pieces that stay in the first-level cache.
const RECORD_BYTES: usize = 16 << 10;
/// A block that ends sooner than this cost more than it saved.
const MIN_GAIN_ROWS: usize = 96;
const MAX_PAUSE_ROWS: usize = 16 << 10;
/// A row that is picked out of a block costs about as much as this many in a batch.
const PICKED_ROW_COST: usize = 6;
/// Larger code is not kept for planning.
const MAX_VALUES: usize = 1 << 17;

/// Takes the verdicts on columns. Each comes once, by itself or in its groups, in no fixed order.
pub trait ColumnSink {
    fn verdict(&mut self, verdict: &Verdict<'_>);

    fn group(&mut self, group: Group, rows: Rows<'_>);

    /// If so, only plain proposals come in groups, and all other verdicts by themselves, in order.
    fn wants_findings(&self) -> bool {
        false
    }
}

/// The events of a row, each with the size of its record.
type RowKind = Vec<(EventId, usize)>;

/// A monitor's code, and the plans that have been made of it.
#[derive(Debug)]
pub(super) struct Plans {
    module: Module,
    made: Mutex<Vec<(RowKind, Option<Arc<Plan>>)>>,
}

impl Plans {
    pub fn new(module: Module) -> Option<Arc<Plans>> {
        let values: usize = module.functions.iter().map(|it| it.values.len()).sum();
        (values <= MAX_VALUES).then(|| Plans { module, made: Mutex::default() }.into())
    }

    fn get(&self, program: &Program, kind: &RowKind) -> Option<Arc<Plan>> {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, plan)) = made.iter().find(|(other, _)| other == kind) {
            return plan.clone();
        }
        let fits = |&(id, size): &(EventId, usize)| {
            let event = program.schema.events.get(id.0 as usize);
            event.is_some_and(|event| !event.has_tail && event.blank.len() == size)
        };
        let plan = kind.iter().all(fits).then(|| Plan::new(program, &self.module, kind));
        let plan = plan.flatten().map(Arc::new);
        made.push((kind.clone(), plan.clone()));
        plan
    }
}

/// What a gate keeps from one stretch of columns to the next.
#[derive(Debug, Default)]
pub(super) struct Lanes {
    kind: RowKind,
    machine: Option<Machine>,
    rows: RowFeeder,
}

#[derive(Debug, Default)]
struct RowFeeder {
    records: Vec<u8>,
    /// How many more rows go in as records, and how many will after the next block of no gain.
    pause: usize,
    next_pause: usize,
}

impl Gate {
    /// Whether [`Gate::feed_columns`] can judge such rows many at a time.
    pub fn has_lanes_for(&mut self, columns: &Columns) -> bool {
        let kind = Vec::from_iter(columns.events.iter().map(|it| (it.event, it.template.len())));
        let lanes = self.lanes.get_or_insert_default();
        if lanes.kind != kind {
            let plans = self.monitor.plans.as_ref().filter(|_| self.margins.is_none());
            lanes.machine =
                plans.and_then(|it| it.get(&self.monitor.program, &kind)).map(Machine::new);
            lanes.kind = kind;
        }
        lanes.machine.is_some()
    }

    /// Handles the rows as [`Gate::feed`] would their records. An error's offset counts rows.
    pub fn feed_columns(
        &mut self,
        columns: &Columns,
        sink: &mut impl ColumnSink,
    ) -> Result<(), FeedError> {
        if columns.symbols.bytes() > 0 {
            self.learn(&columns.symbols)?;
        }
        self.has_lanes_for(columns);
        let mut lanes = self.lanes.take().unwrap_or_default();
        let fed = match lanes.machine.as_mut().and_then(|machine| machine.bind(columns)) {
            Some(run) => lanes.rows.feed_blocks(self, run, columns, sink),
            None => lanes.rows.feed(self, columns, 0..columns.rows(), sink),
        };
        self.lanes = Some(lanes);
        fed
    }
}

impl RowFeeder {
    fn feed_blocks(
        &mut self,
        gate: &mut Gate,
        mut run: Run<'_>,
        columns: &Columns,
        sink: &mut impl ColumnSink,
    ) -> Result<(), FeedError> {
        // Time starts at the first record.
        self.pause = self.pause.max(usize::from(gate.instance.read(Port::Clock) == i64::MIN));
        let (mut first, end) = (0, columns.rows());
        while first < end {
            if self.pause > 0 || end - first < 64 {
                let count = if self.pause > 0 { self.pause.min(end - first) } else { end - first };
                self.feed(gate, columns, first..first + count, sink)?;
                (first, self.pause) = (first + count, self.pause.saturating_sub(count));
                continue;
            }
            let most = if self.next_pause > 0 { BLOCK_ROWS / 4 } else { BLOCK_ROWS };
            let len = most.min((end - first) / 64 * 64);
            let count = self.feed_block(gate, &mut run, columns, first..first + len, sink)?;
            first += count;
            self.pause = usize::from(count < len);
            if count < len.min(MIN_GAIN_ROWS) {
                self.pause += self.next_pause;
                self.next_pause = MAX_PAUSE_ROWS.min(2 * self.next_pause + 4);
            } else {
                self.next_pause /= 4;
            }
        }
        Ok(())
    }

    /// Returns how many of the rows it has handled.
    fn feed_block(
        &mut self,
        gate: &mut Gate,
        run: &mut Run<'_>,
        columns: &Columns,
        rows: Range<usize>,
        sink: &mut impl ColumnSink,
    ) -> Result<usize, FeedError> {
        let count = run.block(rows.start, rows.len(), gate.instance.state());
        let mut among = Mask::up_to(count);
        if sink.wants_findings() {
            // The compiled code gives these verdicts, from the state that the lanes found.
            let picked = among.select(&run.remarkable(), &among);
            if picked.runs().count() * PICKED_ROW_COST > count {
                return Ok(0);
            }
            for Range { start, end } in picked.runs() {
                trusted::skip_rows(&mut gate.instance, run, start);
                self.feed(gate, columns, rows.start + start..rows.start + end, sink)?;
            }
            among = picked.select(&Mask::default(), &among);
        }
        trusted::skip_rows(&mut gate.instance, run, count);
        run.groups(&among, &mut |group, rows| sink.group(group, rows));
        Ok(count)
    }

    #[inline(never)]
    fn feed(
        &mut self,
        gate: &mut Gate,
        columns: &Columns,
        rows: Range<usize>,
        sink: &mut impl ColumnSink,
    ) -> Result<(), FeedError> {
        let size = columns.row_bytes().max(1);
        let most = RECORD_BYTES.div_ceil(size);
        for first in rows.clone().step_by(most) {
            let rows = first..rows.end.min(first + most);
            self.records.resize(rows.len() * columns.row_bytes(), 0);
            columns.write_records(rows, &mut self.records);
            let fed = gate.run(Entry::Feed, &self.records, |verdict| sink.verdict(verdict));
            fed.map_err(|error| error.moved(|offset| first + offset / size))?;
        }
        Ok(())
    }
}

impl FeedError {
    fn moved(mut self, to: impl FnOnce(usize) -> usize) -> FeedError {
        match &mut self {
            FeedError::TimeRanBackwards { offset, .. }
            | FeedError::TimeOutOfRange { offset, .. }
            | FeedError::TooManyTicks { offset, .. }
            | FeedError::MalformedRecord { offset } => *offset = to(*offset),
            FeedError::SymbolCollision(_) | FeedError::Misfit(_) => {}
        }
        self
    }
}
