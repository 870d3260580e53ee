//! What is remembered of an event: its last few records, and values worked out as they came.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wai_analysis::Sliced;
use wai_emit::{Home, NEVER, Val};
use wai_ir::{Binary, CellId, CellRole, Ty, Value};
use wai_program::{Expr, ExprId};
use wai_schema::EventId;

use super::store::Store;
use crate::context::gate_home;
use crate::expr::{Arrival, Env, Remembered, number};
use crate::live::{Inventory, Loss, StateGroup, pieces};
use crate::{Lowering, Refusal, live};

#[derive(Debug)]
pub(crate) struct Entry {
    pub store: Store,
    /// The clock at which it came, or `NEVER`.
    pub time: CellId,
    /// The same for an action's last proposal, in the newest entry.
    pub proposed_at: CellId,
    is_certain: CellId,
    /// Reductions over the record, so that a scan is reduced once, and the operands of `previous`.
    /// Each has its value, its flag and whether it waited.
    columns: BTreeMap<ExprId, ([CellId; 2], CellId)>,
}

/// One of an event's records.
pub(super) enum Source<'h> {
    Arrival(Arrival),
    Entry(&'h Entry),
}

pub(crate) struct Histories {
    /// Newest first.
    by_event: FxHashMap<(EventId, Sliced), Vec<Entry>>,
    /// The first clock.
    pub started_at: CellId,
}

impl Histories {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut histories = Histories {
            by_event: FxHashMap::default(),
            started_at: cx.int_cell(&gate_home(), "started_at", 0),
        };
        cx.b.give_role(histories.started_at, CellRole::Instant);
        let mut columns = BTreeMap::<(EventId, Sliced), Vec<ExprId>>::new();
        let mut depths = vec![2; cx.program.schema.events.len()];
        for (slicing, roots) in cx.analysis.roots.clone() {
            let (mut pending, mut seen) =
                (roots.into_iter().map(|root| (root, 0)).collect::<Vec<_>>(), FxHashSet::default());
            while let Some((expr, mut back)) = pending.pop() {
                if !seen.insert((expr, back)) {
                    continue;
                }
                let column = match cx.exprs[expr] {
                    Expr::Previous(event, operand) => {
                        let is_open = cx.exprs.facts(operand).free_indices != 0;
                        depths[event.0 as usize] = depths[event.0 as usize].max(back + 2);
                        back = if is_open { back + 1 } else { 0 };
                        (!is_open).then_some((event, operand))
                    }
                    Expr::AsOf(event, operand) => {
                        back = 0;
                        Some((event, operand))
                    }
                    _ => cx.analysis.reduced_event(expr).map(|event| (event, expr)),
                };
                if let Some((event, column)) = column {
                    if cx.analysis.keeper(event, slicing).is_none()
                        && cx.analysis.depends_on_slice(column, slicing)
                    {
                        let event = cx.program.schema[event].name.clone();
                        cx.refuse_expr(Refusal::PreviousAcrossSlices { event }, expr);
                    }
                    columns
                        .entry((event, cx.analysis.keeper(event, slicing)))
                        .or_default()
                        .push(column);
                }
                cx.exprs[expr].for_each_operand(|operand| pending.push((operand, back)));
            }
        }
        let shared = cx.program.schema.ids().map(|event| (event, None));
        let sliced = cx.analysis.slicing_ids().flat_map(|id| {
            cx.program[id].bindings.iter().map(move |binding| (binding.0, Some(id)))
        });
        for (event, slicing) in shared
            .chain(sliced)
            .filter(|&(event, slicing)| cx.analysis.keeper(event, slicing) == slicing)
            .collect::<Vec<_>>()
        {
            let home = cx.home_of(&cx.program.schema[event].name, slicing);
            let columns = columns.get(&(event, slicing)).map_or(&[][..], Vec::as_slice);
            let history = (0..depths[event.0 as usize])
                .map(|_| Entry::new(cx, &home, event, columns))
                .collect();
            histories.by_event.insert((event, slicing), history);
        }
        histories
    }

    pub fn of(&self, cx: &Lowering<'_>, event: EventId, slicing: Sliced) -> &[Entry] {
        &self.by_event[&(event, cx.analysis.keeper(event, slicing))]
    }

    pub(super) fn source(
        &self,
        cx: &Lowering<'_>,
        env: &Env,
        event: EventId,
        back: usize,
    ) -> Source<'_> {
        let is_pending = match env.remembered {
            Remembered::Nowhere => true,
            Remembered::OutsideSlices => cx.analysis.keeper(event, env.slicing).is_some(),
            Remembered::Everywhere => false,
        };
        match env.arrival_of(event).filter(|_| is_pending) {
            Some(arrival) if back == 0 => Source::Arrival(arrival.clone()),
            arrival => Source::Entry(
                &self.of(cx, event, env.slicing)[back - usize::from(arrival.is_some())],
            ),
        }
    }

    /// When that record came. It waits until there is one.
    fn time_of(&self, cx: &mut Lowering<'_>, env: &Env, event: EventId, back: usize) -> Val {
        match self.source(cx, env, event, back) {
            Source::Arrival(arrival) => Val::new(cx.whole(env.clock), arrival.is_certain),
            Source::Entry(entry) => {
                let (time, declared) = (cx.get(entry.time), &cx.program.schema[event]);
                let may_be_doubtful = declared.is_emitted && !declared.is_action;
                let flag = if may_be_doubtful { cx.get(entry.is_certain) } else { Value::TRUE };
                Val { value: time, flag, waits: cx.b.with(Binary::Equal, time, NEVER) }
            }
        }
    }

    /// A dummy that is known while that record may be read, and waits until it has come.
    pub fn presence(&self, cx: &mut Lowering<'_>, env: &Env, event: EventId, back: usize) -> Val {
        let waits = self.time_of(cx, env, event, back).waits;
        let is_fresh = match cx.analysis.lifetime(event).filter(|_| env.arrival_of(event).is_none())
        {
            Some(lifetime) => {
                let latest = self.time_of(cx, env, event, 0).value;
                let until = cx.b.with(Binary::Add, latest, 2 * lifetime);
                cx.b.less_equal(env.clock, until)
            }
            None => Value::TRUE,
        };
        // After an event that only may have come, which record lies that far back is unknown.
        let newer: Vec<_> =
            (0..back).map(|newer| self.time_of(cx, env, event, newer).flag).collect();
        let is_readable = cx.b.all(newer.into_iter().chain([is_fresh]));
        Val { waits, ..Val::new(cx.b.literal(Ty::Int, 0), cx.b.and_not(is_readable, waits)) }
    }

    pub fn age(&self, cx: &mut Lowering<'_>, env: &Env, event: EventId) -> Val {
        let since = if env.ages_from_start {
            self.last_seen_or_start(cx, env, event)
        } else {
            self.last_seen(cx, env, event)
        };
        let (elapsed, zero) = (cx.b.subtract(env.clock, since.value), cx.b.int(0));
        let elapsed = cx.b.max(elapsed, zero);
        let (seconds, forever) = (number::seconds(cx, elapsed), cx.b.float(f64::INFINITY));
        Val::new(cx.b.select(since.waits, forever, seconds), since.flag)
    }

    pub fn last_seen_or_start(&self, cx: &mut Lowering<'_>, env: &Env, event: EventId) -> Val {
        let (since, start) = (self.last_seen(cx, env, event), cx.get(self.started_at));
        Val::new(cx.b.select(since.waits, start, since.value), since.flag)
    }

    /// When the event last came, or the action was last proposed.
    pub fn last_seen(&self, cx: &mut Lowering<'_>, env: &Env, event: EventId) -> Val {
        if !cx.program.schema[event].is_action {
            return self.time_of(cx, env, event, 0);
        }
        let time = cx.get(self.of(cx, event, env.slicing)[0].proposed_at);
        Val { waits: cx.b.with(Binary::Equal, time, NEVER), ..Val::number(time) }
    }

    pub fn interval(&self, cx: &mut Lowering<'_>, env: &Env, event: EventId) -> Val {
        let [latest, before] = [0, 1].map(|back| self.time_of(cx, env, event, env.back() + back));
        let (elapsed, are_certain) =
            (cx.b.subtract(latest.value, before.value), cx.b.and(latest.flag, before.flag));
        Val {
            value: number::seconds(cx, elapsed),
            flag: cx.b.and_not(are_certain, before.waits),
            waits: before.waits,
        }
    }

    /// A reduction that was worked out when its record came.
    pub fn kept_reduction(&self, cx: &mut Lowering<'_>, env: &Env, expr: ExprId) -> Option<Val> {
        let event = cx.analysis.reduced_event(expr)?;
        (!self.is_arriving(cx, env, event)).then(|| self.column(cx, env, event, expr, env.back()))
    }

    /// Whether the record that `env` reads has yet to be remembered.
    pub fn is_arriving(&self, cx: &Lowering<'_>, env: &Env, event: EventId) -> bool {
        matches!(self.source(cx, env, event, env.back()), Source::Arrival(_))
    }

    /// What is worked out as a record of the event comes.
    pub fn column_exprs(&self, cx: &Lowering<'_>, env: &Env, event: EventId) -> Vec<ExprId> {
        self.of(cx, event, env.slicing)[0].columns.keys().copied().collect()
    }

    pub fn column(
        &self,
        cx: &mut Lowering<'_>,
        env: &Env,
        event: EventId,
        expr: ExprId,
        back: usize,
    ) -> Val {
        let Source::Entry(entry) = self.source(cx, env, event, back) else {
            return cx.unknown(cx.ty(expr));
        };
        let (cells, waits) = entry.columns[&expr];
        let (val, presence) = (
            Val { waits: cx.get(waits), ..cx.get_val(cells) },
            self.presence(cx, env, event, back),
        );
        cx.only_if(val, presence.flag)
    }

    /// Works out the arriving record's columns, before the step changes anything.
    pub fn columns(&self, cx: &mut Lowering<'_>, env: &mut Env, event: EventId) -> Vec<Val> {
        self.column_exprs(cx, env, event).into_iter().map(|expr| env.eval(cx, expr)).collect()
    }

    pub fn remember(&self, cx: &mut Lowering<'_>, env: &Env, arrival: &Arrival, columns: &[Val]) {
        let history = self.of(cx, arrival.event, env.slicing);
        for pair in history.windows(2).rev() {
            let (newer, record) = (&pair[0], pair[0].store.read(cx));
            let columns = newer
                .columns
                .values()
                .map(|&(cells, waits)| Val { waits: cx.get(waits), ..cx.get_val(cells) });
            let columns: Vec<_> = columns.collect();
            let (time, is_certain) = (cx.get(newer.time), cx.get(newer.is_certain));
            pair[1].fill(cx, &Arrival::new(arrival.event, record, is_certain), time, &columns);
        }
        let time = cx.whole(env.clock);
        history[0].fill(cx, arrival, time, columns);
        live::note_arrival(cx, arrival.event);
    }
}

impl Entry {
    fn new(cx: &mut Lowering<'_>, home: &Home, event: EventId, columns: &[ExprId]) -> Entry {
        let columns = columns.iter().map(|&expr| {
            let val =
                [cx.cell(home, "column", cx.ty(expr), 0), cx.bool_cell(home, "column", false)];
            let waits = cx.bool_cell(home, "waits", true);
            val.into_iter().chain([waits]).for_each(|cell| cx.b.give_role(cell, CellRole::Column));
            (expr, (val, waits))
        });
        let entry = Entry {
            columns: columns.collect(),
            store: Store::new(cx, home, "field", event).with_role(cx, CellRole::Field),
            time: cx.int_cell(home, "time", NEVER),
            proposed_at: cx.int_cell(home, "proposed_at", NEVER),
            is_certain: cx.bool_cell(home, "certain", true),
        };
        cx.b.give_role(entry.time, CellRole::Arrival);
        cx.b.give_role(entry.proposed_at, CellRole::Instant);
        entry
    }

    fn fill(&self, cx: &mut Lowering<'_>, arrival: &Arrival, time: Value, columns: &[Val]) {
        self.store.write(cx, &arrival.record);
        cx.set(self.time, time);
        cx.set(self.is_certain, arrival.is_certain);
        for (&(cells, waits), &val) in self.columns.values().zip(columns) {
            cx.set_val(cells, val);
            cx.set(waits, val.waits);
        }
    }
}

pub fn list(cx: &Lowering<'_>, inventory: &mut Inventory<'_>, event: EventId) {
    let (arrival, declared) = (pieces::arrival_key(cx, event), &cx.program.schema[event]);
    for (back, entry) in cx.parts.histories.of(cx, event, None).iter().enumerate() {
        entry.store.list(cx, inventory, back);
        for (role, cell) in
            [entry.time, entry.proposed_at, entry.is_certain].into_iter().enumerate()
        {
            let key = inventory.prints.of((&declared.name, &declared.from, back, role));
            inventory.all.push(StateGroup::new(key, [cell]));
        }
        for (expr, &([value, flag], waits)) in &entry.columns {
            inventory.all.push(StateGroup {
                loss: Loss::UnknownAfter(arrival),
                unknown: vec![(waits, 0)],
                ..StateGroup::new(inventory.prints.of((event, back, expr)), [value, flag, waits])
            });
        }
    }
}
