//! What is remembered of an event: its last few records, and values worked out as they came.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use wai_ir::{Binary, CellId, Ty, Value};
use wai_program::{Expr, ExprId};
use wai_schema::EventId;

use super::store::Store;
use crate::expr::{Arrival, Env, Remembered, Val};
use crate::live::{Claim, Claims, Loss};
use crate::state::Home;
use crate::time::NEVER;
use crate::{Lowering, Unit};

/// Newest first.
pub(crate) type History = Rc<[Entry]>;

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
pub(super) enum Source {
    Arrival(Arrival),
    Entry(History, usize),
}

impl Lowering<'_> {
    pub fn allocate_histories(&mut self) {
        let mut columns = BTreeMap::<(EventId, Unit), Vec<ExprId>>::new();
        let mut depths = vec![2; self.program.schema.events.len()];
        for (unit, roots) in self.plan.roots.clone() {
            let (mut pending, mut seen) =
                (roots.into_iter().map(|root| (root, 0)).collect::<Vec<_>>(), FxHashSet::default());
            while let Some((expr, mut back)) = pending.pop() {
                if !seen.insert((expr, back)) {
                    continue;
                }
                let column = match self.exprs[expr] {
                    Expr::Previous(event, operand) => {
                        let is_open = self.exprs.facts(operand).free_indices != 0;
                        depths[event.0 as usize] = depths[event.0 as usize].max(back + 2);
                        back = if is_open { back + 1 } else { 0 };
                        (!is_open).then_some((event, operand))
                    }
                    _ => self.reduced_event(expr).map(|event| (event, expr)),
                };
                if let Some((event, column)) = column {
                    if self.keeper(event, unit).is_none() && self.depends_on_slice(column, unit) {
                        let name = &self.program.schema[event].name;
                        self.refuse(format!("`{name}` has no key, so `previous` of it cannot read what exists `for each` key"));
                    }
                    columns.entry((event, self.keeper(event, unit))).or_default().push(column);
                }
                self.exprs[expr].for_each_operand(|operand| pending.push((operand, back)));
            }
        }
        let shared = self.program.schema.ids().map(|event| (event, None));
        let sliced = self.slicing_ids().flat_map(|id| {
            self.program[id].bindings.iter().map(move |binding| (binding.0, Some(id)))
        });
        for (event, unit) in shared
            .chain(sliced)
            .filter(|&(event, unit)| self.keeper(event, unit) == unit)
            .collect::<Vec<_>>()
        {
            let home = Home::new(&self.program.schema[event].name, unit);
            let columns = columns.get(&(event, unit)).map_or(&[][..], Vec::as_slice);
            let history =
                (0..depths[event.0 as usize]).map(|_| self.entry(&home, event, columns)).collect();
            self.histories.insert((event, unit), history);
        }
    }

    fn entry(&mut self, home: &Home, event: EventId, columns: &[ExprId]) -> Entry {
        let columns = columns.iter().map(|&expr| {
            let val = [
                self.cell(home, "column", self.ty(expr), 0),
                self.bool_cell(home, "column", false),
            ];
            (expr, (val, self.bool_cell(home, "waits", true)))
        });
        Entry {
            columns: columns.collect(),
            store: self.store_for(home, "field", event),
            time: self.int_cell(home, "time", NEVER),
            proposed_at: self.int_cell(home, "proposed_at", NEVER),
            is_certain: self.bool_cell(home, "certain", true),
        }
    }

    /// The event, if `expr` is a reduction that depends on one record of it and on nothing else.
    pub fn reduced_event(&self, expr: ExprId) -> Option<EventId> {
        let Expr::Reduce { len, element, .. } = self.exprs[expr] else { return None };
        let facts = self.exprs.facts(expr);
        let stands_alone = facts.free_indices == 0
            && facts.vars.is_empty()
            && facts.occurs.is_empty()
            && facts.recalls.is_empty()
            && !(facts.moves_with_time || facts.has_past || facts.has_key);
        // Only then is it unknown whenever the record is stale.
        let is_over_field = matches!(self.exprs[len], Expr::Len(..))
            || element.is_some_and(|element| matches!(self.exprs[element], Expr::Field(..)));
        match *facts.names {
            [event] if stands_alone && is_over_field => Some(event),
            _ => None,
        }
    }

    /// The unit whose state holds the event's history, as `unit` sees it.
    pub fn keeper(&self, event: EventId, unit: Unit) -> Unit {
        unit.filter(|&slicing| self.program.key_mask(slicing, event) != 0)
    }

    pub fn history(&self, event: EventId, unit: Unit) -> History {
        self.histories[&(event, self.keeper(event, unit))].clone()
    }

    pub(super) fn source(&self, env: &Env, event: EventId, back: usize) -> Source {
        let is_pending = match env.remembered {
            Remembered::Nowhere => true,
            Remembered::OutsideSlices => self.keeper(event, env.unit).is_some(),
            Remembered::Everywhere => false,
        };
        match env.arrival_of(event).filter(|_| is_pending) {
            Some(arrival) if back == 0 => Source::Arrival(arrival.clone()),
            arrival => {
                Source::Entry(self.history(event, env.unit), back - usize::from(arrival.is_some()))
            }
        }
    }

    /// When that record came. It waits until there is one.
    fn time_of(&mut self, env: &Env, event: EventId, back: usize) -> Val {
        match self.source(env, event, back) {
            Source::Arrival(arrival) => Val::new(self.whole(env.clock), arrival.is_certain),
            Source::Entry(history, index) => {
                let (time, declared) = (self.get(history[index].time), &self.program.schema[event]);
                let may_be_doubtful = declared.is_emitted && !declared.is_action;
                let flag =
                    if may_be_doubtful { self.get(history[index].is_certain) } else { Value::TRUE };
                Val { value: time, flag, waits: self.b.with(Binary::Equal, time, NEVER) }
            }
        }
    }

    /// After how long the event's fields are unknown. An action's fallback takes over instead.
    pub fn lifetime(&self, event: EventId) -> Option<i64> {
        let behaviour = self.program.behaviour(event);
        behaviour.stale.filter(|_| behaviour.fallback.is_none())
    }

    /// A dummy that is known while that record may be read, and waits until it has come.
    pub fn presence(&mut self, env: &Env, event: EventId, back: usize) -> Val {
        let waits = self.time_of(env, event, back).waits;
        let is_fresh = match self.lifetime(event).filter(|_| env.arrival_of(event).is_none()) {
            Some(lifetime) => {
                let latest = self.time_of(env, event, 0).value;
                let until = self.b.with(Binary::Add, latest, 2 * lifetime);
                self.b.less_equal(env.clock, until)
            }
            None => Value::TRUE,
        };
        // After an event that only may have come, which record lies that far back is unknown.
        let newer: Vec<_> = (0..back).map(|newer| self.time_of(env, event, newer).flag).collect();
        let is_readable = self.b.all(newer.into_iter().chain([is_fresh]));
        Val { waits, ..Val::new(self.b.literal(Ty::Int, 0), self.b.and_not(is_readable, waits)) }
    }

    pub fn age(&mut self, env: &Env, event: EventId) -> Val {
        let since = if env.ages_from_start {
            self.last_seen_or_start(env, event)
        } else {
            self.last_seen(env, event)
        };
        let (elapsed, zero) = (self.b.subtract(env.clock, since.value), self.b.int(0));
        let elapsed = self.b.max(elapsed, zero);
        let (seconds, forever) = (self.seconds(elapsed), self.b.float(f64::INFINITY));
        Val::new(self.b.select(since.waits, forever, seconds), since.flag)
    }

    pub fn last_seen_or_start(&mut self, env: &Env, event: EventId) -> Val {
        let (since, start) = (self.last_seen(env, event), self.get(self.started_at));
        Val::new(self.b.select(since.waits, start, since.value), since.flag)
    }

    /// When the event last came, or the action was last proposed.
    pub fn last_seen(&mut self, env: &Env, event: EventId) -> Val {
        if !self.program.schema[event].is_action {
            return self.time_of(env, event, 0);
        }
        let time = self.get(self.history(event, env.unit)[0].proposed_at);
        Val { waits: self.b.with(Binary::Equal, time, NEVER), ..Val::number(time) }
    }

    pub fn interval(&mut self, env: &Env, event: EventId) -> Val {
        let [latest, before] = [0, 1].map(|back| self.time_of(env, event, env.back() + back));
        let (elapsed, are_certain) =
            (self.b.subtract(latest.value, before.value), self.b.and(latest.flag, before.flag));
        Val {
            value: self.seconds(elapsed),
            flag: self.b.and_not(are_certain, before.waits),
            waits: before.waits,
        }
    }

    /// A reduction that was worked out when its record came.
    pub fn kept_reduction(&mut self, env: &Env, expr: ExprId) -> Option<Val> {
        let event = self.reduced_event(expr)?;
        let is_arriving = matches!(self.source(env, event, env.back()), Source::Arrival(_));
        (!is_arriving).then(|| self.column(env, event, expr, env.back()))
    }

    pub fn column(&mut self, env: &Env, event: EventId, expr: ExprId, back: usize) -> Val {
        let Source::Entry(history, index) = self.source(env, event, back) else {
            return self.unknown(self.ty(expr));
        };
        let (cells, waits) = history[index].columns[&expr];
        let (val, presence) = (
            Val { waits: self.get(waits), ..self.get_val(cells) },
            self.presence(env, event, back),
        );
        self.only_if(val, presence.flag)
    }

    /// Works out the arriving record's columns, before the step changes anything.
    pub fn columns(&mut self, env: &mut Env, event: EventId) -> Vec<Val> {
        self.history(event, env.unit)[0].columns.keys().map(|&expr| self.eval(env, expr)).collect()
    }

    pub fn remember(&mut self, env: &Env, arrival: &Arrival, columns: &[Val]) {
        let history = self.history(arrival.event, env.unit);
        for pair in history.windows(2).rev() {
            let (newer, record) = (&pair[0], self.stored(&pair[0].store));
            let columns = newer
                .columns
                .values()
                .map(|&(cells, waits)| Val { waits: self.get(waits), ..self.get_val(cells) });
            let columns: Vec<_> = columns.collect();
            let (time, is_certain) = (self.get(newer.time), self.get(newer.is_certain));
            self.fill(&pair[1], &Arrival::new(arrival.event, record, is_certain), time, &columns);
        }
        let time = self.whole(env.clock);
        self.fill(&history[0], arrival, time, columns);
        self.note_arrival(arrival.event);
    }

    fn fill(&mut self, entry: &Entry, arrival: &Arrival, time: Value, columns: &[Val]) {
        self.store(&entry.store, &arrival.record);
        self.set(entry.time, time);
        self.set(entry.is_certain, arrival.is_certain);
        for (&(cells, waits), &val) in entry.columns.values().zip(columns) {
            self.set_val(cells, val);
            self.set(waits, val.waits);
        }
    }

    pub fn claim_history(&self, claims: &mut Claims<'_>, event: EventId) {
        let (arrival, declared) = (self.arrival_key(event), &self.program.schema[event]);
        for (back, entry) in self.history(event, None).iter().enumerate() {
            self.claim_store(claims, &entry.store, back);
            for (role, cell) in
                [entry.time, entry.proposed_at, entry.is_certain].into_iter().enumerate()
            {
                let key = claims.prints.of((&declared.name, &declared.from, back, role));
                claims.all.push(Claim::new(key, [cell]));
            }
            for (expr, &([value, flag], waits)) in &entry.columns {
                claims.all.push(Claim {
                    loss: Loss::UnknownAfter(arrival),
                    unknown: vec![(waits, 0)],
                    ..Claim::new(claims.prints.of((event, back, expr)), [value, flag, waits])
                });
            }
        }
    }
}
