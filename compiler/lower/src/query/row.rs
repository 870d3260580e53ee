//! Makes a query's rows, reports them, and hands them on as events.

use wai_emit::{Emitter, Home, Val};
use wai_ir::report::{Part, Site, offset};
use wai_ir::{Binary, CellId, FunctionId, Ty, Value};
use wai_program::query::Query;
use wai_schema::{EventId, Slot};

use super::doubt::Lanes;
use super::{Machine, Owner, Turn};
use crate::expr::Env;
use crate::query::aggregate;
use crate::record::{Record, Store, leaf, leaves_of, pieces};
use crate::step::checks;
use crate::{Lowering, query, report};

/// A row as the pieces of its records' leaves.
pub(super) struct Row {
    /// What is reported.
    pub shown: Vec<Value>,
    /// What is handed on, in which an aggregate is unknown if anything unknown may bear on it.
    pub handed: Vec<Value>,
}

/// The rows that wait until the query's state is whole again.
pub(super) struct Outbox {
    /// The events that something reads, each with room for its arrays.
    targets: Vec<Store>,
    cells: Vec<CellId>,
    /// The next row to go, and the row after the last.
    range: [CellId; 2],
    pub is_doubted: CellId,
    deliver: FunctionId,
}

fn slots<'p>(cx: &Lowering<'p>, event: EventId) -> Vec<&'p Slot> {
    leaves_of(&cx.program.schema[event].fields)
}

/// A cell for each piece of a record of each of these events.
pub(super) fn piece_cells(
    cx: &mut Lowering<'_>,
    home: &Home,
    events: impl IntoIterator<Item = EventId>,
) -> Vec<CellId> {
    let types: Vec<Ty> = events
        .into_iter()
        .flat_map(|event| slots(cx, event))
        .flat_map(pieces)
        .map(|piece| piece.1.ty())
        .collect();
    types.into_iter().map(|ty| cx.cell(home, "row", ty, 0)).collect()
}

fn pieces_of(cx: &Lowering<'_>, event: EventId, record: &Record) -> Vec<Value> {
    slots(cx, event)
        .into_iter()
        .flat_map(|slot| &record.leaves[&slot.offset][..pieces(slot).len()])
        .copied()
        .collect()
}

/// The record with the next of these pieces, and with the arrays in `store`.
fn record_from(
    cx: &mut Lowering<'_>,
    store: &Store,
    values: &mut impl Iterator<Item = Value>,
) -> Record {
    let leaf = |slot: &Slot| {
        let own: Vec<_> = values.take(pieces(slot).len()).collect();
        (slot.offset, [own[0], own[own.len() - 1]])
    };
    Record {
        leaves: slots(cx, store.event).into_iter().map(leaf).collect(),
        tail: store.read_tail(cx),
    }
}

/// The scalars of a row, to tell it from others.
pub(super) fn scalars_of(cx: &mut Lowering<'_>, event: EventId, shown: &[Value]) -> Vec<Val> {
    let record = record_from(cx, cx.parts.emitted.store(event), &mut shown.iter().copied());
    let slots = slots(cx, event);
    let scalar = |slot: &Slot| match &slot.shape {
        wai_schema::Shape::Scalar(scalar) => leaf::decode(cx, scalar, record.leaves[&slot.offset]),
        _ => cx.unknown(Ty::Int),
    };
    slots.into_iter().map(scalar).collect()
}

pub(super) fn read_events(cx: &Lowering<'_>, query: &Query) -> Vec<EventId> {
    query.rows.iter().map(|row| row.0).filter(|&event| cx.analysis.is_read(event)).collect()
}

impl Outbox {
    pub(super) fn new(cx: &mut Lowering<'_>, owner: &Owner, query: &Query) -> Outbox {
        let (events, (entry, _)) =
            (read_events(cx, query), cx.table(&owner.home, owner.capacity.into()));
        let outbox = Outbox {
            targets: events
                .iter()
                .map(|&event| Store::new(cx, &owner.home, "arrays", event))
                .collect(),
            cells: piece_cells(cx, &entry, events),
            range: [(); 2].map(|()| cx.int_cell(&owner.home, "outbox", 0)),
            is_doubted: cx.bool_cell(&owner.home, "doubted", false),
            deliver: cx.b.declare(format!("deliver_{}", owner.home.owner), &[], None),
        };
        cx.function(outbox.deliver, |cx, _| outbox.empty(cx));
        outbox
    }

    fn empty<'p>(&self, cx: &mut Lowering<'p>) {
        let hand_on =
            |cx: &mut Lowering<'p>, event: EventId, record: &Record, is_certain: Value| {
                cx.parts.emitted.store(event).write(cx, record);
                cx.parts.emitted.take_step(cx, event, is_certain);
            };
        cx.repeat(|cx| {
            let [next, end] = self.range.map(|cell| cx.get(cell));
            let has_more = cx.b.less(next, end);
            cx.stop_unless(has_more);
            cx.step_by(self.range[0], 1);
            let mut values = cx.load_all(&self.cells, next).into_iter();
            for target in &self.targets {
                let record = record_from(cx, target, &mut values);
                hand_on(cx, target.event, &record, Value::TRUE);
            }
        });
        self.range.into_iter().for_each(|cell| cx.set_int(cell, 0));
        let is_doubted = cx.get(self.is_doubted);
        cx.rarely(is_doubted, |cx| {
            cx.set(self.is_doubted, Value::FALSE);
            for target in &self.targets {
                let blank = target.blank(cx);
                hand_on(cx, target.event, &blank, Value::FALSE);
            }
        });
    }
}

impl<'p> Machine<'p> {
    pub(super) fn deliver(&self, e: &mut Emitter<impl Sized>) {
        if let Some(outbox) = &self.outbox {
            e.b.call(outbox.deliver, &[]);
        }
    }
}

impl<'p> Turn<'p> {
    /// Whether `having` holds of these aggregates; and `env` with them as they are reported, and as
    /// they are handed on.
    pub(super) fn assess(
        &self,
        cx: &mut Lowering<'p>,
        env: &Env,
        total: &[Value],
        lacks: Lanes,
    ) -> (Lanes, [Env; 2]) {
        let (query, mut envs) = (self.query, [env.clone(), env.clone()]);
        for (aggregate, (val, is_open)) in
            query.aggregates.iter().zip(aggregate::conclude_partial(cx, query, total))
        {
            let is_open = cx.b.or(is_open, lacks.may);
            for (env, is_unsound) in envs.iter_mut().zip([lacks.yes, is_open]) {
                let is_sound = cx.b.not(is_unsound);
                let val = Val { waits: cx.b.and(val.waits, is_sound), ..cx.only_if(val, is_sound) };
                query::bind_columns(cx, env, &[aggregate.column], &[val]);
            }
        }
        let [shown, handed] = envs.each_mut().map(|env| self.condition(cx, env, query.having));
        (Lanes { may: handed.may, ..shown }, envs)
    }

    /// Gives the row of what is in `env`, whose keys are bound, if `having` holds.
    pub(super) fn produce(
        &self,
        cx: &mut Lowering<'p>,
        env: &Env,
        total: &[Value],
        is_certain: Value,
    ) {
        let lacks = self.lacks(cx, &self.marks, 0);
        let (having, [mut shown, mut handed]) = self.assess(cx, env, total, lacks);
        self.gauge_row(cx, having);
        let exists = cx.b.and(having.yes, is_certain);
        let is_open = cx.b.and_not(having.may, exists);
        self.doubt(cx, is_open);
        cx.set(self.pacing.is_updated, Value::TRUE);
        let is_wanted = if self.pacing.remembers_groups { is_certain } else { exists };
        cx.when(is_wanted, |cx| {
            let (event, data) = &self.query.rows[0];
            let record = Record::build(cx, &mut shown, *event, data);
            let mut row = Row { shown: pieces_of(cx, *event, &record), handed: Vec::new() };
            if cx.program.schema[*event].has_tail {
                cx.parts.emitted.store(*event).write(cx, &record);
            }
            for target in self.outbox.iter().flat_map(|outbox| &outbox.targets) {
                for (event, data) in self.query.rows.iter().filter(|row| row.0 == target.event) {
                    let record = Record::build(cx, &mut handed, *event, data);
                    target.write(cx, &record);
                    row.handed.extend(pieces_of(cx, *event, &record));
                }
            }
            self.pace(cx, &mut shown, &row, exists);
        });
    }

    pub(super) fn publish(&self, cx: &mut Lowering<'p>, row: &Row) {
        let (event, id) = (self.query.event(), self.id);
        let declared = &cx.program.schema[event];
        if declared.has_tail {
            report::record(cx, Part::Emitted, cx.parts.emitted.store(event));
            report::verdict(cx, Site::Row(id), None);
        } else {
            let places = slots(cx, event).into_iter().flat_map(|slot| {
                pieces(slot).iter().map(|piece| (offset::ROW + slot.offset + piece.0, piece.1))
            });
            let fields =
                places.zip(&row.shown).map(|((at, width), &value)| (at, width, value)).collect();
            report::verdict_with(
                cx,
                Site::Row(id),
                offset::ROW + declared.blank.len() as u32,
                fields,
            );
        }
        if let Some(check) = self.query.check.filter(|_| self.reports) {
            cx.set(self.has_row, Value::TRUE);
            // The latest event's values explain only a row that is that event's own.
            let is_batched = self.query.streams().iter().any(|stream| stream.window.is_batch());
            if self.query.is_per_event && self.env.arrival.is_some() && !is_batched {
                checks::report_check(cx, &mut self.env.clone(), check, Value::TRUE);
            } else {
                let violated = report::status(cx, Value::TRUE);
                report::verdict(cx, Site::Check(check), Some(violated));
            }
        }
        let Some(outbox) = &self.outbox else { return };
        let end = cx.get(outbox.range[1]);
        let is_full = cx.b.with(Binary::Equal, end, self.owner.capacity.into());
        cx.branch(
            is_full,
            true,
            |cx| self.say_full(cx),
            |cx| {
                cx.store_all(&outbox.cells, end, &row.handed);
                cx.step_by(outbox.range[1], 1);
            },
        );
    }
}
