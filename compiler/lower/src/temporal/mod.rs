//! Past operators.
//!
//! Each is monotone, so it runs as two boolean *lanes*: one is told what is certainly true and
//! says whether the result is, the other likewise for possibly true.

pub(crate) mod held;
mod memory;
mod plain;
mod since;

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;
use wai_analysis::Timeline;
use wai_emit::{Emitter, Fading, Truth};
use wai_ir::{Binary, CellId, CellRole, RegionId, Value};
use wai_program::{Expr, ExprId};

pub(crate) use self::held::Hold;
use self::memory::Memory;
use self::plain::Twins;
use self::since::Update;
use crate::expr::Env;
use crate::live::{Inventory, StateGroup};
use crate::margin::{Note, trail};
use crate::step::{Phase, Trigger};
use crate::{Lowering, live};

#[derive(Debug, Default)]
pub(crate) struct Monitors {
    /// Within a timeline, operands come before what uses them.
    all: BTreeMap<(Timeline, ExprId), Monitor>,
    /// How many steps each timeline has had.
    counters: Vec<CellId>,
    twins: Vec<Twins>,
}

#[derive(Debug)]
struct Monitor {
    memory: Memory,
    /// Whether an operand has been unknown without waiting; `None` if none can wait at a step.
    is_spoiled: Option<CellId>,
    /// The indices of all its cells, and of all its regions.
    state: [Range<usize>; 2],
}

/// What a step changes in one timeline, if it is one of its steps.
pub(crate) struct Progress {
    timeline: Timeline,
    is_step: Value,
    updates: Vec<Update>,
    notes: Vec<Note>,
}

impl Monitors {
    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut monitors = Monitors::default();
        for timeline in cx.analysis.timelines() {
            let (home, mut pending) =
                (cx.timeline_home(timeline), cx.analysis[timeline].roots.clone());
            let (counter, mut seen) = (cx.int_cell(&home, "steps", 0), FxHashSet::default());
            cx.b.give_role(counter, CellRole::Counter);
            monitors.counters.push(counter);
            let mut twins = Twins { pairs: Vec::new(), agree: cx.bool_cell(&home, "agree", true) };
            cx.fading.insert(counter, Fading::Always);
            while let Some(expr) = pending.pop() {
                if !cx.exprs.facts(expr).has_past || !seen.insert(expr) {
                    continue;
                }
                cx.exprs[expr].for_each_operand(|operand| pending.push(operand));
                let Expr::Past(past) = cx.exprs[expr] else { continue };
                if cx.exprs.facts(expr).has_future {
                    continue;
                }
                let (start, memory) = (allocated(cx), Memory::new(cx, &home, past, counter));
                twins.pairs.extend(memory.twins());
                let is_spoiled = cx
                    .analysis
                    .may_wait(timeline, expr)
                    .then(|| cx.bool_cell(&home, "spoiled", false));
                let state = [0, 1].map(|kind| start[kind]..allocated(cx)[kind]);
                let monitor = Monitor { memory, is_spoiled, state };
                monitors.all.insert((timeline, expr), monitor);
            }
            monitors.twins.push(twins);
        }
        monitors
    }

    pub fn truth(&self, cx: &mut Lowering<'_>, env: &mut Env, expr: ExprId) -> Truth {
        self.advance_monitor(cx, env, expr, &mut Vec::new())
    }

    /// The operator's truth if `env` were a step, and in `updates` what that step would change.
    fn advance_monitor(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        expr: ExprId,
        updates: &mut Vec<Update>,
    ) -> Truth {
        let monitor = &self.all[&(env.timeline, expr)];
        let mut operands = Vec::new();
        cx.exprs[expr].for_each_operand(|operand| operands.push(env.truth(cx, operand)));
        let truth = monitor.memory.step(cx, env, &operands, updates);

        let mut causes: Vec<_> =
            operands.iter().map(|operand| cx.is_spoiled(operand.val())).collect();
        causes.push(match monitor.is_spoiled {
            Some(cell) => cx.get(cell),
            // The operands wait only at a deadline before the first step.
            None => {
                let waits = cx.b.any(operands.iter().map(|operand| operand.waits));
                cx.b.not(waits)
            }
        });
        let is_spoiled = cx.b.any(causes);
        updates.extend(monitor.is_spoiled.map(|cell| Update::Set(cell, is_spoiled)));
        let is_settled = cx.b.any([truth.yes, truth.no, is_spoiled]);
        let truth = Truth { waits: cx.b.not(is_settled), ..truth };
        live::mind_blind_spot(cx, env, expr, truth)
    }

    /// Works out what the step does to the timelines of this phase, and changes nothing yet.
    pub fn progress(
        &self,
        cx: &mut Lowering<'_>,
        env: &mut Env,
        trigger: &Trigger,
        now: Phase,
    ) -> Vec<Progress> {
        let mut progress = Vec::new();
        for timeline in cx.analysis.timelines().skip(1) {
            let pace = &cx.analysis[timeline].pace;
            if pace.slicing != env.slicing {
                continue;
            }
            let is_due = trigger.is_in_phase(cx, pace.early_events.as_ref(), now);
            let is_step = trigger.is_step(cx, &pace.steps);
            let is_step = cx.b.and(is_due, is_step);
            if is_step == Value::FALSE {
                continue;
            }
            env.timeline = timeline;
            let counter = self.counters[timeline.0];
            let count = cx.get(counter);
            let mut updates = vec![Update::Set(counter, cx.b.with(Binary::Add, count, 1))];
            let range = (timeline, ExprId(0))..=(timeline, ExprId(u32::MAX));
            for expr in self.all.range(range).map(|(key, _)| key.1).collect::<Vec<_>>() {
                self.advance_monitor(cx, env, expr, &mut updates);
            }
            progress.push(Progress {
                timeline,
                is_step,
                updates,
                notes: cx.parts.gauges.past_notes(cx, env),
            });
        }
        progress
    }

    pub fn apply_progress(&self, cx: &mut Lowering<'_>, progress: Vec<Progress>) {
        for Progress { timeline, is_step, updates, notes } in progress {
            cx.when(is_step, |cx| {
                let written = updates.iter().filter_map(Update::as_set).collect();
                updates.into_iter().for_each(|update| update.apply(cx));
                notes.into_iter().for_each(|note| trail::commit(cx, note));
                self.compare_lanes(cx, timeline, &written);
            });
        }
        // The updates may have made the two lanes differ, so each is read for itself again.
        cx.set_aliases([]);
    }

    /// The next clock at which time alone may change a past operator, as a timer's key.
    pub fn next_edge(&self, cx: &mut Lowering<'_>, timeline: Timeline, expr: ExprId) -> Value {
        let (monitor, clock) = (&self.all[&(timeline, expr)], cx.clock());
        let ends = monitor.memory.edges(cx, clock);
        let keys: Vec<_> = ends.into_iter().map(|end| cx.b.with(Binary::Or, end, 1)).collect();
        cx.earliest_after(clock, keys)
    }

    pub fn step_counter(&self, timeline: Timeline) -> CellId {
        self.counters[timeline.0]
    }

    pub fn all_monitors(&self) -> Vec<(Timeline, ExprId)> {
        self.all.keys().copied().collect()
    }

    pub fn unsliced_monitors(&self, cx: &Lowering<'_>) -> Vec<(Timeline, ExprId)> {
        let all = self.all.keys().copied();
        all.filter(|&(timeline, _)| cx.analysis[timeline].pace.slicing.is_none()).collect()
    }

    pub fn list_monitor(
        &self,
        cx: &Lowering<'_>,
        inventory: &Inventory<'_>,
        monitor: (Timeline, ExprId),
    ) -> StateGroup {
        let [cells, regions] = self.all[&monitor].state.clone();
        let key = inventory.prints.of((timeline_key(cx, inventory, monitor.0), monitor.1));
        let regions = regions.map(|index| RegionId(index as u32)).collect();
        StateGroup { regions, ..StateGroup::new(key, cells.map(|index| CellId(index as u32))) }
    }
}

fn allocated(e: &Emitter<impl Sized>) -> [usize; 2] {
    [e.b.module().cells.len(), e.b.module().regions.len()]
}

fn timeline_key(cx: &Lowering<'_>, inventory: &Inventory<'_>, timeline: Timeline) -> u64 {
    let pace = &cx.analysis[timeline].pace;
    inventory.prints.of((&pace.steps, &pace.early_events, pace.capacity))
}

pub fn list_counters(cx: &Lowering<'_>, inventory: &mut Inventory<'_>) {
    for timeline in cx.analysis.timelines() {
        if cx.analysis[timeline].pace.slicing.is_none() {
            let key = timeline_key(cx, inventory, timeline);
            inventory.all.push(StateGroup::new(key, [cx.parts.past.step_counter(timeline)]));
        }
    }
}
