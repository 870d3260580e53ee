//! Which timers there are, who listens to them, and when they are armed.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wai_analysis::{Keys, Sensor, Sliced, Timeline, deadline_triggers};
use wai_emit::NEVER;
use wai_ir::{Binary, CellId, CellRole, Value};
use wai_program::{Clock, Expr, ExprId, Item, Looks};
use wai_schema::EventId;

use crate::Lowering;
use crate::context::gate_home;
use crate::expr::Env;
use crate::gate::Bearing;
use crate::live::{Inventory, StateGroup};
use crate::record::merge;
use crate::step::{Change, Trigger};
use crate::time::crossing;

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
    by_cause: BTreeMap<(Sliced, Cause), CellId>,
    /// Each period with its timer.
    pub ticks: Vec<(i64, CellId)>,
    pub of_checks: Vec<Vec<CellId>>,
    pub of_rules: Vec<Vec<CellId>>,
    /// Those at which a standing action is judged again, and those at which all are.
    pub of_actions: FxHashMap<EventId, Vec<CellId>>,
    pub of_all_actions: Vec<CellId>,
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

impl Timers {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut timers = Timers::default();
        let program = cx.program;
        for id in cx.analysis.check_ids() {
            let hearing = if cx.analysis.is_left_to_its_action(id) || cx.analysis.looks_ahead(id) {
                Hearing::None
            } else {
                hearing(&program[id].item)
            };
            let roots = program[id].formula.roots().to_vec();
            let heard = timers.timers_of(cx, &program[id].item, roots, hearing);
            timers.of_checks.push(heard);
        }
        for rule in &program.rules {
            let roots = deadline_triggers(cx.exprs, rule);
            let heard = timers.timers_of(cx, &rule.item, roots, hearing(&rule.item));
            timers.of_rules.push(heard);
        }
        let standing = program.schema.ids().filter(|&it| program.behaviour(it).fallback.is_some());
        for (index, action) in standing.enumerate() {
            if index == 0 {
                let sensors = timers.silence_timers(cx, &cx.analysis.silence.halts(), None);
                timers.of_all_actions = timers.heard_by(cx, cx.parts.actions.common_bearings());
                timers.of_all_actions.extend(sensors);
            }
            let heard = timers.heard_by(cx, cx.parts.actions.bearings(action));
            timers.of_actions.insert(action, heard);
        }
        for sensor in cx.analysis.hiding.iter() {
            if let Keys::Any(slicing) = sensor.keys {
                timers.stale_timer(cx, sensor.event, Some(slicing));
            }
        }
        let items = program
            .checks
            .iter()
            .map(|check| &check.item)
            .chain(program.rules.iter().map(|rule| &rule.item));
        let periods: wai_program::IdSet<i64> =
            items.flat_map(|item| item.steps.periods.iter().copied()).collect();
        timers.ticks = periods
            .iter()
            .map(|&period| (period, cx.int_cell(&gate_home(), "tick", NEVER)))
            .collect();
        timers.ticks.iter().for_each(|tick| cx.b.give_role(tick.1, CellRole::Timer));
        timers
    }

    fn heard_by(&mut self, cx: &mut Lowering<'_>, bearings: &[Bearing]) -> Vec<CellId> {
        let (program, mut heard) = (cx.program, Vec::new());
        for bearing in bearings {
            let item = bearing.bearer.item(program);
            heard.extend(self.timers_of(cx, item, bearing.roots.clone(), Hearing::Everything));
            let sensors = bearing.bearer.sensors(cx);
            heard.extend(self.silence_timers(cx, &sensors, item.slicing));
        }
        heard.sort_unstable();
        heard.dedup();
        heard
    }

    /// The timers that an item hears. Those of a `held`'s operand exist even if it does not.
    fn timers_of(
        &mut self,
        cx: &mut Lowering<'_>,
        item: &Item,
        roots: Vec<ExprId>,
        hearing: Hearing,
    ) -> Vec<CellId> {
        let (timeline, mut heard, mut seen) =
            (cx.analysis.timeline(item), Vec::new(), FxHashSet::default());
        let hears_inputs = matches!(hearing, Hearing::Deadlines | Hearing::Everything);
        let mut pending: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        while let Some((expr, is_in_held)) = pending.pop() {
            let (node, facts) = (&cx.exprs[expr], cx.exprs.facts(expr));
            if !seen.insert((expr, is_in_held)) {
                continue;
            }
            let mut causes = Vec::new();
            if hears_inputs || is_in_held {
                let stale =
                    facts.fields.iter().filter(|&&event| cx.analysis.lifetime(event).is_some());
                causes.extend(stale.map(|&event| (Cause::Stale(event), hears_inputs)));
                if cx.analysis.crosses(expr) {
                    let timeline = if facts.has_past { timeline } else { Timeline::default() };
                    causes.push((Cause::Crossing(timeline, expr), hears_inputs));
                }
            }
            match node {
                _ if facts.has_future => {}
                _ if node.looks(Looks::AtAllTimes) => {
                    causes.push((Cause::Edge(timeline, expr), hearing != Hearing::None))
                }
                Expr::Past(past)
                    if past.bound().clock == Clock::Nanoseconds
                        && (hearing == Hearing::Everything
                            || is_in_held
                            || item.slicing.is_some()) =>
                {
                    causes.push((Cause::Edge(timeline, expr), hearing == Hearing::Everything));
                }
                _ => {}
            }
            for (cause, is_heard) in causes {
                let timer = self.timer_for(cx, item, cause);
                heard.extend(is_heard.then_some(timer));
            }
            if facts.has_past || facts.moves_with_time {
                node.for_each_operand(|operand| {
                    pending.push((operand, is_in_held || node.looks(Looks::AtAllTimes)))
                });
            }
        }
        heard.sort_unstable();
        heard.dedup();
        heard
    }

    fn timer_for(&mut self, cx: &mut Lowering<'_>, item: &Item, cause: Cause) -> CellId {
        match cause {
            Cause::Stale(event) => self.stale_timer(cx, event, item.slicing),
            _ => self.shared_timer(cx, &item.name, item.slicing, cause),
        }
    }

    fn stale_timer(&mut self, cx: &mut Lowering<'_>, event: EventId, slicing: Sliced) -> CellId {
        self.shared_timer(cx, &cx.program.schema[event].name, slicing, Cause::Stale(event))
    }

    /// The timers that fire as these sensors fall silent, for an item of `slicing`.
    fn silence_timers(
        &mut self,
        cx: &mut Lowering<'_>,
        sensors: &[Sensor],
        slicing: Sliced,
    ) -> Vec<CellId> {
        let mut timers = Vec::new();
        for &Sensor { event, keys } in sensors {
            let slicing = match keys {
                Keys::All => None,
                Keys::Own => slicing,
                Keys::Any(slicing) => Some(slicing),
            };
            timers.extend([None, slicing].map(|slicing| self.stale_timer(cx, event, slicing)));
        }
        timers
    }

    fn shared_timer(
        &mut self,
        cx: &mut Lowering<'_>,
        owner: &str,
        slicing: Sliced,
        cause: Cause,
    ) -> CellId {
        *self
            .by_cause
            .entry((slicing, cause))
            .or_insert_with(|| cx.timer(&cx.home_of(owner, slicing), "timer"))
    }

    /// After a step has been committed, moves the timers that it affects.
    pub fn rearm(&self, cx: &mut Lowering<'_>, rest: &mut Env, change: &Change<'_>) {
        let timers = self.by_cause.iter().filter(|((slicing, _), _)| *slicing == rest.slicing);
        for (cause, timer) in timers.map(|((_, cause), timer)| (*cause, *timer)).collect::<Vec<_>>()
        {
            let is_moved = match cause {
                // Its elements go stale one after another.
                Cause::Stale(event)
                    if cx.program.schema[event].merged_array().is_some()
                        && matches!(change.trigger, Trigger::Deadline(_)) =>
                {
                    Value::TRUE
                }
                Cause::Stale(event) => change.trigger.is_arrival(cx, &[event]),
                Cause::Crossing(timeline, expr) | Cause::Edge(timeline, expr) => {
                    change.touches(cx, cx.exprs.facts(expr), timeline)
                }
            };
            cx.when(is_moved, |cx| match cause {
                Cause::Stale(event) => {
                    if let Some(key) = merge::next_expiry(cx, event) {
                        cx.arm(timer, key);
                    } else if let Some(lifetime) = cx.analysis.lifetime(event) {
                        let now = cx.whole(rest.clock);
                        cx.arm_after(timer, now, lifetime);
                    }
                }
                Cause::Crossing(timeline, expr) => {
                    let key = crossing::next_crossing(cx, rest, timeline, expr);
                    cx.arm(timer, key);
                }
                Cause::Edge(timeline, expr) => {
                    let key = cx.parts.past.next_edge(cx, timeline, expr);
                    cx.arm(timer, key);
                }
            });
        }
    }

    /// For a prover: that each timer is set to what its cause says.
    pub fn guesses(&self, cx: &mut Lowering<'_>, rest: &mut Env) -> Vec<Value> {
        let timers =
            self.by_cause.clone().into_iter().filter(|((slicing, _), _)| slicing.is_none());
        let guesses = timers.filter_map(|((_, cause), timer)| {
            let wanted = match cause {
                Cause::Stale(event) if cx.program.schema[event].merged_array().is_some() => {
                    return None;
                }
                Cause::Stale(event) => {
                    let (since, lifetime) = (
                        cx.get(cx.parts.histories.of(cx, event, None)[0].time),
                        cx.analysis.lifetime(event)?,
                    );
                    cx.b.with(Binary::Add, since, 2 * lifetime + 1)
                }
                Cause::Crossing(_, expr) => crossing::age_limit(cx, rest, expr)?,
                Cause::Edge(timeline, expr) => cx.parts.past.next_edge(cx, timeline, expr),
            };
            let [wanted, key] =
                [wanted, cx.get(timer)].map(|key| cx.earliest_after(rest.clock, [key]));
            Some(cx.b.equal(wanted, key))
        });
        guesses.collect()
    }

    /// Ticks keep their phase. Other timers are worked out from the state that is carried.
    pub fn list(&self, inventory: &mut Inventory<'_>) {
        for &(period, timer) in &self.ticks {
            inventory.all.push(StateGroup::new(inventory.prints.of(("tick", period)), [timer]));
        }
        let unsliced = self.by_cause.iter().filter(|((slicing, _), _)| slicing.is_none());
        inventory.scratch.cells.extend(unsliced.map(|(_, timer)| timer));
    }

    /// Arms the timers that otherwise only an event or the start of time arms.
    pub fn arm_carried(&self, cx: &mut Lowering<'_>) {
        let clock = cx.clock();
        let now = cx.whole(clock);
        for (period, timer) in self.ticks.clone() {
            let key = cx.get(timer);
            let is_new = cx.b.with(Binary::Equal, key, NEVER);
            cx.when(is_new, |cx| cx.arm_after(timer, now, period));
        }
        for ((slicing, cause), timer) in self.by_cause.clone() {
            if let (None, Cause::Stale(event)) = (slicing, cause)
                && let Some(lifetime) = cx.analysis.lifetime(event)
            {
                let came_at = cx.get(cx.parts.histories.of(cx, event, None)[0].time);
                match merge::next_expiry(cx, event) {
                    Some(key) => cx.arm(timer, key),
                    None => cx.arm_after(timer, came_at, lifetime),
                }
            }
        }
    }
}
