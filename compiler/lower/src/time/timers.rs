//! Which timers there are, who listens to them, and when they are armed.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wai_analysis::{Keys, Sensor};
use wai_ir::{Binary, CellId, Port, Value};
use wai_program::{Clock, Expr, ExprId, Item, SlicingId, Ty};
use wai_schema::EventId;

use super::{FOREVER, NEVER};
use crate::expr::Env;
use crate::gate::Bearer;
use crate::live::{Claim, Claims};
use crate::slice::Fading;
use crate::state::Home;
use crate::step::{Change, Trigger, formula_roots};
use crate::temporal::Timeline;
use crate::{Lowering, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Stale(EventId),
    /// A condition that moves with `age` or `now` changes its truth.
    Crossing(Timeline, ExprId),
    /// A `held` runs out, or a time bound of a past operator is passed.
    Edge(Timeline, ExprId),
}

#[derive(Debug, Default)]
pub(crate) struct Timers {
    by_cause: BTreeMap<(Unit, Cause), CellId>,
    /// Every timer that fires in the deadline pass.
    pub all: Vec<CellId>,
    /// Those that each slice has. A heap of the slices stands for them in `all`.
    pub of_slices: FxHashMap<SlicingId, Vec<CellId>>,
    /// Each period with its timer.
    pub ticks: Vec<(i64, CellId)>,
    pub of_checks: Vec<Vec<CellId>>,
    pub of_rules: Vec<Vec<CellId>>,
    /// Those at which a standing action is judged again.
    pub of_actions: FxHashMap<EventId, Vec<CellId>>,
}

/// Which deadlines an item hears.
#[derive(Clone, Copy, PartialEq)]
enum Hearing {
    None,
    Held,
    Deadlines,
    Everything,
}

fn hearing(item: &Item) -> Hearing {
    match &item.steps {
        steps if !steps.is_explicit => Hearing::Deadlines,
        steps if steps.periods.is_empty() => Hearing::Held,
        _ => Hearing::None,
    }
}

impl Lowering<'_> {
    pub fn allocate_timers(&mut self) {
        let program = self.program;
        for id in self.check_ids() {
            let hearing = if self.is_left_to_its_action(id) || self.looks_ahead(id) {
                Hearing::None
            } else {
                hearing(&program[id].item)
            };
            let timers = self.timers_of(&program[id].item, formula_roots(&program[id]), hearing);
            self.timers.of_checks.push(timers);
        }
        for rule in &program.rules {
            let timers = self.timers_of(
                &rule.item,
                Self::deadline_triggers(self.exprs, rule),
                hearing(&rule.item),
            );
            self.timers.of_rules.push(timers);
        }
        for action in
            program.schema.ids().filter(|&action| program.behaviour(action).fallback.is_some())
        {
            let mut timers = Vec::new();
            for bearing in self.bearings(action).iter() {
                let item = bearing.bearer.item(program);
                timers.extend(self.timers_of(item, bearing.roots.clone(), Hearing::Everything));
                let sensors = match bearing.bearer {
                    Bearer::Check(id) => self.silence.of_check(&program[id]),
                    Bearer::Rule(id) => self.silence.of_rule(&program[id]),
                };
                timers.extend(self.silence_timers(&sensors, item.slicing));
            }
            timers.extend(self.silence_timers(&self.silence.halts(), None));
            timers.sort_unstable();
            timers.dedup();
            self.timers.of_actions.insert(action, timers);
        }
        for (slicing, event) in self.silent_keys.keys().copied().collect::<Vec<_>>() {
            self.stale_timer(event, Some(slicing));
        }
        let items = program
            .checks
            .iter()
            .map(|check| &check.item)
            .chain(program.rules.iter().map(|rule| &rule.item));
        let periods: wai_program::IdSet<i64> =
            items.flat_map(|item| item.steps.periods.iter().copied()).collect();
        self.timers.ticks = periods
            .iter()
            .map(|&period| (period, self.int_cell(&self.home.clone(), "tick", NEVER)))
            .collect();
    }

    /// A timer that the deadline pass waits for.
    pub fn timer(&mut self, home: &Home, name: &'static str) -> CellId {
        let cell = self.int_cell(home, name, NEVER);
        match home.unit {
            None => self.timers.all.push(cell),
            Some(slicing) => self.timers.of_slices.entry(slicing).or_default().push(cell),
        }
        self.fading.insert(cell, Fading::Always);
        cell
    }

    /// The timers that an item hears. Those of a `held`'s operand exist even if it does not.
    fn timers_of(&mut self, item: &Item, roots: Vec<ExprId>, hearing: Hearing) -> Vec<CellId> {
        let (timeline, mut heard, mut seen) =
            (self.plan.timeline(item), Vec::new(), FxHashSet::default());
        let hears_inputs = matches!(hearing, Hearing::Deadlines | Hearing::Everything);
        let mut pending: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        while let Some((expr, is_in_held)) = pending.pop() {
            let (node, facts) = (&self.exprs[expr], self.exprs.facts(expr));
            if !seen.insert((expr, is_in_held)) {
                continue;
            }
            let mut causes = Vec::new();
            if hears_inputs || is_in_held {
                let stale = facts.fields.iter().filter(|&&event| self.lifetime(event).is_some());
                causes.extend(stale.map(|&event| (Cause::Stale(event), hears_inputs)));
                if self.crosses(expr) {
                    let timeline = if facts.has_past { timeline } else { Timeline::default() };
                    causes.push((Cause::Crossing(timeline, expr), hears_inputs));
                }
            }
            match node {
                _ if facts.has_future => {}
                Expr::Held(..) => {
                    causes.push((Cause::Edge(timeline, expr), hearing != Hearing::None))
                }
                Expr::Since(bound, ..)
                    if bound.clock == Clock::Nanoseconds
                        && (hearing == Hearing::Everything
                            || is_in_held
                            || item.slicing.is_some()) =>
                {
                    causes.push((Cause::Edge(timeline, expr), hearing == Hearing::Everything));
                }
                _ => {}
            }
            for (cause, is_heard) in causes {
                let timer = self.timer_for(item, cause);
                heard.extend(is_heard.then_some(timer));
            }
            if facts.has_past || facts.moves_with_time {
                node.for_each_operand(|operand| {
                    pending.push((operand, is_in_held || matches!(node, Expr::Held(..))))
                });
            }
        }
        heard.sort_unstable();
        heard.dedup();
        heard
    }

    /// Whether it is a smallest condition that time alone can change.
    fn crosses(&self, expr: ExprId) -> bool {
        let is_condition =
            |expr| self.exprs.ty(expr) == Ty::Bool && self.exprs.facts(expr).free_indices == 0;
        let mut moves = false;
        self.exprs[expr].for_each_operand(|operand| {
            moves |= self.exprs.facts(operand).moves_with_time && !is_condition(operand)
        });
        moves && is_condition(expr) && self.exprs.facts(expr).moves_with_time
    }

    fn timer_for(&mut self, item: &Item, cause: Cause) -> CellId {
        match cause {
            Cause::Stale(event) => self.stale_timer(event, item.slicing),
            _ => self.shared_timer(Home::new(&item.name, item.slicing), cause),
        }
    }

    fn stale_timer(&mut self, event: EventId, unit: Unit) -> CellId {
        self.shared_timer(Home::new(&self.program.schema[event].name, unit), Cause::Stale(event))
    }

    /// The timers that fire as these sensors fall silent, for an item of `unit`.
    fn silence_timers(&mut self, sensors: &[Sensor], unit: Unit) -> Vec<CellId> {
        let mut timers = Vec::new();
        for &Sensor { event, keys } in sensors {
            let slicing = match keys {
                Keys::All => None,
                Keys::Own => unit,
                Keys::Any(slicing) => Some(slicing),
            };
            timers.extend([None, slicing].map(|unit| self.stale_timer(event, unit)));
        }
        timers
    }

    fn shared_timer(&mut self, home: Home, cause: Cause) -> CellId {
        let known = self.timers.by_cause.get(&(home.unit, cause)).copied();
        let timer = known.unwrap_or_else(|| self.timer(&home, "timer"));
        self.timers.by_cause.insert((home.unit, cause), timer);
        timer
    }

    pub fn arm(&mut self, timer: CellId, key: Value) {
        self.set(timer, key);
        if self.table_of(timer).is_none() {
            self.update(self.place(Port::Wake.cell()), Binary::Min, key);
        }
    }

    /// Arms a timer for the deadline pass that many nanoseconds after `since`.
    pub fn arm_after(&mut self, timer: CellId, since: Value, nanoseconds: i64) {
        let key = self.b.with(Binary::Add, since, 2 * nanoseconds + 1);
        self.arm(timer, key);
    }

    /// After a step has been committed, moves the timers that it affects.
    pub fn rearm(&mut self, rest: &mut Env, change: &Change<'_>) {
        let timers = self.timers.by_cause.iter().filter(|((unit, _), _)| *unit == rest.unit);
        for (cause, timer) in timers.map(|((_, cause), timer)| (*cause, *timer)).collect::<Vec<_>>()
        {
            let key = match cause {
                Cause::Stale(event) => {
                    if let (Trigger::Event(arrival), Some(lifetime)) =
                        (change.trigger, self.lifetime(event))
                        && arrival.event == event
                    {
                        let now = self.whole(rest.clock);
                        self.arm_after(timer, now, lifetime);
                    }
                    continue;
                }
                Cause::Crossing(timeline, expr) | Cause::Edge(timeline, expr)
                    if !self.touches(change, self.exprs.facts(expr), timeline) =>
                {
                    continue;
                }
                Cause::Crossing(timeline, expr) => self.next_crossing(rest, timeline, expr),
                Cause::Edge(timeline, expr) => self.next_edge(timeline, expr),
            };
            self.arm(timer, key);
        }
    }

    /// For a prover: that each timer is set to what its cause says.
    pub fn guess_timers(&mut self, rest: &mut Env) -> Vec<Value> {
        let timers =
            self.timers.by_cause.clone().into_iter().filter(|((unit, _), _)| unit.is_none());
        let guesses = timers.filter_map(|((_, cause), timer)| {
            let wanted = match cause {
                Cause::Stale(event) => {
                    let (since, lifetime) =
                        (self.get(self.history(event, None)[0].time), self.lifetime(event)?);
                    self.b.with(Binary::Add, since, 2 * lifetime + 1)
                }
                Cause::Crossing(_, expr) => self.age_limit(rest, expr)?,
                Cause::Edge(timeline, expr) => self.next_edge(timeline, expr),
            };
            let [wanted, key] =
                [wanted, self.get(timer)].map(|key| self.earliest_after(rest.clock, [key]));
            Some(self.b.equal(wanted, key))
        });
        guesses.collect()
    }

    /// The least key that is after `clock`, or `FOREVER`.
    pub fn earliest_after(&mut self, clock: Value, keys: impl IntoIterator<Item = Value>) -> Value {
        let forever = self.b.int(FOREVER);
        keys.into_iter().fold(forever, |earliest, key| {
            let is_ahead = self.b.less(clock, key);
            let key = self.b.select(is_ahead, key, forever);
            self.b.min(earliest, key)
        })
    }

    /// Whether any of the timers fires at the present clock, leaving out those of other slices.
    pub fn is_due(&mut self, timers: &[CellId]) -> Value {
        let clock = self.clock();
        timers.iter().fold(Value::FALSE, |any, &timer| {
            let table = self.table_of(timer);
            if table.is_some() && self.present_row(table).is_none() {
                return any;
            }
            let key = self.get(timer);
            let is_due = self.b.equal(key, clock);
            self.b.or(any, is_due)
        })
    }

    /// Ticks keep their phase. Other timers are worked out from the state that is carried.
    pub fn claim_timers(&self, claims: &mut Claims<'_>) {
        for &(period, timer) in &self.timers.ticks {
            claims.all.push(Claim::new(claims.prints.of(("tick", period)), [timer]));
        }
        let unsliced = self.timers.by_cause.iter().filter(|((unit, _), _)| unit.is_none());
        claims.scratch.cells.extend(unsliced.map(|(_, timer)| timer));
    }

    /// Arms the timers that otherwise only an event or the start of time arms.
    pub fn arm_carried_timers(&mut self) {
        let clock = self.clock();
        let now = self.whole(clock);
        for (period, timer) in self.timers.ticks.clone() {
            let key = self.get(timer);
            let is_new = self.b.with(Binary::Equal, key, NEVER);
            self.when(is_new, |this| this.arm_after(timer, now, period));
        }
        for ((unit, cause), timer) in self.timers.by_cause.clone() {
            if let (None, Cause::Stale(event)) = (unit, cause)
                && let Some(lifetime) = self.lifetime(event)
            {
                let came_at = self.get(self.history(event, None)[0].time);
                self.arm_after(timer, came_at, lifetime);
            }
        }
    }
}
