//! Judges checks at their steps, and reports those that do not hold.

use std::cell::RefCell;
use std::collections::BTreeMap;

use wai_analysis::compare::hash;
use wai_analysis::early_events;
use wai_emit::Truth;
use wai_ir::report::{Site, Status, offset};
use wai_ir::{CellId, CellRole, Value, Width};
use wai_program::{CheckId, Formula, Severity};

use super::{Phase, Trigger};
use crate::context::gate_home;
use crate::expr::Env;
use crate::gate::Bearer;
use crate::live::{Inventory, Loss, StateGroup};
use crate::{Lowering, gate, margin, probe, report, samples, silence, slice};

/// Whether the check holds in `env`, which changes nothing. An assumption holds while it waits,
/// but not for an action while it waits for a sensor.
pub fn verdict<'p>(cx: &mut Lowering<'p>, env: &mut Env, id: CheckId) -> Truth {
    let check = &cx.program[id];
    if let Some(slicing) = check.item.slicing.filter(|_| env.slicing.is_none()) {
        return cx.parts.slices.verdict(cx, env, slicing, id);
    }
    env.timeline = cx.analysis.timeline(&check.item);
    let mut truth = match (env.standing.zip(cx.program.lasting_formula(id)), &check.formula) {
        (Some((action, formula)), _) => {
            let judge =
                |cx: &mut Lowering<'p>, env: &mut Env| env.lasting_truth(cx, formula, action);
            let (now, then) = (
                judge(cx, env),
                cx.parts.actions.at_moment(cx, env, Bearer::Check(id), Truth::TRUE, judge),
            );
            if then == Truth::TRUE { now } else { cx.both(now, then) }
        }
        _ if cx.analysis.looks_ahead(id) => {
            let (ahead, implied) = (
                if probe::leaves_obligations(cx) {
                    Truth::TRUE
                } else {
                    cx.parts.futures.verdict(cx, env, id)
                },
                check.implied.map(|implied| env.truth(cx, implied)),
            );
            cx.both(ahead, implied.unwrap_or(Truth::TRUE))
        }
        (_, &Formula::Expr(formula)) => env.truth(cx, formula),
        (_, Formula::Pattern(_)) => cx.parts.automata.verdict(cx, env, id),
        (_, &Formula::Query(query)) => cx.parts.queries.verdict(cx, env, query),
    };
    if check.severity == Severity::Assumption {
        let is_silent = silence::is_any_silent(cx, env, &cx.analysis.silence.of_check(check));
        let is_excused = cx.b.and_not(truth.waits, is_silent);
        truth.yes = cx.b.or(truth.yes, is_excused);
    }
    let is_intact = slice::has_seen_everything(cx);
    if check.severity == Severity::Claim {
        // The claim's own slices are no part of the gate, so their lack of room is no fault of it.
        return cx.choose(is_intact, truth.val(), Truth::TRUE.val()).truth();
    }
    cx.only_if(truth.val(), is_intact).truth()
}

pub(super) fn report_checks(cx: &mut Lowering<'_>, env: &mut Env, trigger: &Trigger, now: Phase) {
    let slicing = env.slicing;
    let is_due = |cx: &mut Lowering<'_>, id: CheckId| {
        let (check, facts) = (&cx.program[id], &cx.analysis.check_facts[id.0 as usize]);
        match check.item.slicing == slicing {
            true => trigger.is_in_phase(cx, early_events(check, facts), now),
            false => Value::FALSE,
        }
    };
    samples::sample_step(cx, env, trigger, |cx, id| is_due(cx, id) == Value::TRUE);
    let mut always_judged = None;
    for id in cx.analysis.check_ids() {
        let is_due = is_due(cx, id);
        if cx.analysis.looks_ahead(id) && !probe::leaves_obligations(cx) {
            cx.when(is_due, |cx| cx.parts.futures.advance(cx, env, trigger, id));
            continue;
        }
        let is_step = trigger.is_step(cx, &cx.program[id].item.steps);
        let is_step = cx.b.and(is_due, is_step);
        if is_step == Value::FALSE {
            continue;
        }
        if cx.analysis.looks_ahead(id) {
            cx.when(is_step, |cx| probe::probe_operands(cx, env, id));
            continue;
        }
        let is_reported = is_reported_at(cx, id, trigger);
        let is_step = cx.b.and(is_step, is_reported);
        cx.when(is_step, |cx| {
            let truth = verdict(cx, env, id);
            probe::probe_check(cx, env, id, truth.yes);
            let is_judged = cx.b.not(truth.waits);
            match cx.b.and(is_step, is_judged) {
                Value::TRUE => cx.parts.checks.mark_judged(cx, id, &mut always_judged, Value::TRUE),
                _ => cx.parts.checks.mark_judged(cx, id, &mut None, is_judged),
            }
            margin::gauge_check(cx, env, id, is_judged);
            let fails = cx.b.and_not(is_judged, truth.yes);
            cx.rarely(fails, |cx| report_check(cx, env, id, truth.no));
        });
    }
}

fn is_reported_at(cx: &mut Lowering<'_>, id: CheckId, trigger: &Trigger) -> Value {
    let (check, facts) = (&cx.program[id], &cx.analysis.check_facts[id.0 as usize]);
    let is_reported = match trigger {
        _ if matches!(check.formula, Formula::Query(_)) => false,
        _ if check.severity == Severity::Assumption => !trigger.is_release(cx.program),
        _ if cx.analysis.is_claim(id) && !check.gates.is_empty() => {
            return gate::is_claim_judged_at(cx, id, trigger);
        }
        Trigger::Event(arrival) if check.gates.contains(&arrival.event) => false,
        _ if cx.analysis.is_left_to_its_action(id) => return trigger.is_arrival(cx, &facts.occurs),
        _ => true,
    };
    cx.b.bool(is_reported)
}

pub fn report_check(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId, is_certain: Value) {
    cx.parts.automata.report_position(cx, env, id, Value::FALSE);
    report::watches(cx, env, [&cx.program[id].item]);
    let status = report::status(cx, is_certain);
    report::verdict(cx, Site::Check(id), Some(status));
}

/// One loop for all of them, since a report apiece would double the code of a large rule set.
fn report_each(cx: &mut Lowering<'_>, checks: &[CheckId], status: Status) {
    let sites: Vec<_> = checks.iter().map(|&id| cx.b.site(Site::Check(id))).collect();
    let [count, first, status] =
        [sites.len() as i64, sites[0].0.into(), status as i64].map(|int| cx.b.int(int));
    cx.each_index(count, |cx, index| {
        let site = cx.b.add(first, index);
        let fields = vec![(offset::SITE, Width::U32, site), (offset::STATUS, Width::U8, status)];
        report::verdict_with(cx, Site::Check(checks[0]), offset::SHORT_REPORT_BYTES, fields);
    });
}

/// For each check, cells of which one is true once it has been judged. They are added as code is.
pub(crate) struct Checks {
    judged: RefCell<Vec<Vec<CellId>>>,
}

impl Checks {
    pub fn new(count: usize) -> Checks {
        Checks { judged: vec![Vec::new(); count].into() }
    }

    /// Checks that are judged together under the same `condition` share one cell.
    pub fn mark_judged(
        &self,
        cx: &mut Lowering<'_>,
        id: CheckId,
        shared: &mut Option<CellId>,
        condition: Value,
    ) {
        let cell = *shared.get_or_insert_with(|| {
            let cell = cx.bool_cell(&gate_home(), "judged", false);
            cx.b.give_role(cell, CellRole::Transient);
            let is_whole = slice::is_whole_slice(cx);
            let condition = cx.b.and(condition, is_whole);
            cx.raise(cell, condition);
            cell
        });
        self.judged.borrow_mut()[id.0 as usize].push(cell);
    }

    /// Checks that are judged together share a cell that says that they have been.
    pub fn list(&self, cx: &Lowering<'_>, inventory: &mut Inventory<'_>) {
        let mut sharers = BTreeMap::<CellId, Vec<_>>::new();
        for (check, cells) in cx.program.checks.iter().zip(self.judged.borrow().iter()) {
            for (index, &cell) in cells.iter().enumerate() {
                sharers.entry(cell).or_default().push((&check.item.name, index));
            }
        }
        let each = sharers.into_iter().map(|(cell, names)| StateGroup::new(hash(names), [cell]));
        inventory.all.extend(each.map(|group| StateGroup {
            is_timeless: true,
            loss: Loss::Unimportant,
            ..group
        }));
    }

    pub fn report_never_checked(&self, cx: &mut Lowering<'_>) {
        let (ids, judged) = (Vec::from_iter(cx.analysis.check_ids()), self.judged.borrow());
        for alike in
            ids.chunk_by(|a, b| judged[a.0 as usize] == judged[b.0 as usize]).collect::<Vec<_>>()
        {
            let cells: Vec<_> =
                judged[alike[0].0 as usize].clone().into_iter().map(|cell| cx.get(cell)).collect();
            let was_judged = cx.b.any(cells);
            let never = cx.b.not(was_judged);
            cx.when(never, |cx| report_each(cx, alike, Status::NeverChecked));
        }
    }
}
