//! Lets time pass: fires ticks and deadlines in order.

use wai_analysis::{Sliced, deadline_triggers};
use wai_emit::{NEVER, Truth};
use wai_ir::report::{Fault, MAX_TICKS_IN_A_GAP};
use wai_ir::{Binary, FunctionId, Output, Port, Ty, Value};
use wai_program::{CheckId, Effect};
use wai_schema::MAX_TIME;

use crate::expr::Env;
use crate::step::{Trigger, checks};
use crate::{Lowering, step};

/// The latest that the gate sleeps until, so that a time out of range always wakes it.
const LAST_WAKE: i64 = 2 * MAX_TIME + 2;

/// Defines the function that takes a time and whether to include its own deadlines, fires all
/// that is due by then, and returns a fault.
pub fn define_catch_up(cx: &mut Lowering<'_>) -> FunctionId {
    let catch_up = cx.b.declare("catch_up".into(), &[Ty::Int, Ty::Int], Some(Ty::Int));
    let pass = cx.b.declare("deadline_pass".into(), &[], None);
    cx.function(pass, |cx, _| deadline_pass(cx));
    cx.function(catch_up, |cx, params| {
        let doubled = cx.b.add(params[0], params[0]);
        refuse_time(cx, params[0]);
        cx.set_int(cx.between_events, -1);
        let clock = cx.clock();
        let is_first = cx.b.with(Binary::Equal, clock, NEVER);
        cx.rarely(is_first, |cx| start(cx, doubled));
        let until = cx.b.add(doubled, params[1]);
        cx.repeat(|cx| fire_next(cx, until, pass));
        cx.update(cx.place(Port::Clock.cell()), Binary::Max, until);
        cx.set_int(cx.between_events, 0);
        cx.parts.actions.probe_outputs(cx, &[Output::Fallback, Output::InForce]);
        cx.leave(0);
    });
    catch_up
}

/// The most time that may pass between two stamps, if there are ticks to make up for.
pub fn longest_gap(cx: &Lowering<'_>) -> Option<i64> {
    let periods = cx.parts.timers.ticks.first().map(|tick| tick.0).into_iter();
    let shortest = periods.chain(cx.parts.queries.shortest_period()).min();
    shortest.map(|period| period.saturating_mul(MAX_TICKS_IN_A_GAP))
}

fn refuse_time(cx: &mut Lowering<'_>, time: Value) {
    cx.set(Port::Time.cell(), time);
    let ([low, high], clock) = ([-MAX_TIME, MAX_TIME].map(|end| cx.b.int(end)), cx.clock());
    let (is_in_range, now) =
        (cx.is_between(low, time, high), cx.b.with(Binary::ShiftRightSigned, clock, 1));
    let mut faults = vec![
        (cx.b.not(is_in_range), Fault::TimeOutOfRange),
        (cx.b.less(time, now), Fault::TimeRanBackwards),
    ];
    if let Some(longest) = longest_gap(cx) {
        let (gap, has_started) =
            (cx.b.subtract(time, now), cx.b.with(Binary::NotEqual, clock, NEVER));
        let is_short = cx.b.with(Binary::LessEqual, gap, longest);
        faults.push((cx.b.and_not(has_started, is_short), Fault::TooManyTicks));
    }
    faults.into_iter().for_each(|(applies, fault)| cx.rarely(applies, |cx| cx.leave(fault as i64)));
}

fn start(cx: &mut Lowering<'_>, clock: Value) {
    cx.set(cx.parts.histories.started_at, clock);
    cx.set(Port::Clock.cell(), clock);
    cx.parts
        .timers
        .ticks
        .clone()
        .into_iter()
        .for_each(|(period, timer)| cx.arm_after(timer, clock, period));
    cx.parts.queries.start(cx);
    cx.parts.slices.start(cx);
    step::step(cx, &Trigger::Deadline(vec![Value::FALSE; cx.program.rules.len()].into()));
}

/// Fires the timers that come next, or stops the loop if they come after `until`.
fn fire_next(cx: &mut Lowering<'_>, until: Value, pass: FunctionId) {
    let (clock, ticks) = (cx.clock(), cx.parts.timers.ticks.clone());
    let timers = cx.timers_in(None).into_iter().chain(ticks.iter().map(|tick| tick.1));
    let keys: Vec<_> = timers.chain(cx.parts.queries.timers()).map(|timer| cx.get(timer)).collect();
    let next = cx.earliest_after(clock, keys);
    let wake = cx.b.with(Binary::Min, next, LAST_WAKE);
    cx.set(Port::Wake.cell(), wake);
    let is_later = cx.b.less(until, next);
    cx.stop_if(is_later);

    cx.set(Port::Clock.cell(), next);
    cx.parts.queries.wake(cx);
    let due: Vec<_> = ticks.iter().map(|&(period, timer)| (period, cx.is_due(&[timer]))).collect();
    let any_ticks = cx.b.any(due.iter().map(|tick| tick.1));
    cx.when(any_ticks, |cx| {
        let now = cx.whole(next);
        for (&(period, timer), &(_, is_due)) in ticks.iter().zip(&due) {
            cx.when(is_due, |cx| cx.arm_after(timer, now, period));
        }
        cx.set(Port::Clock.cell(), now);
        step::step(cx, &Trigger::Tick(due));
        cx.parts.actions.settle_if_needed(cx);
        cx.set(Port::Clock.cell(), next);
    });
    let any_deadline = cx.is_due(&cx.timers_in(None));
    cx.when(any_deadline, |cx| {
        cx.b.call(pass, &[]);
        cx.parts.actions.settle_if_needed(cx);
    });
}

fn deadline_pass(cx: &mut Lowering<'_>) {
    let (trigger, watched) = before_deadline(cx, None);
    let env = Env::at_step(cx, &trigger);
    step::step_and(cx, env, &trigger, |cx| report_changes(cx, None, watched));
}

/// The slicing's step in this pass, and the checks to look at once it is taken.
pub fn before_deadline(
    cx: &mut Lowering<'_>,
    slicing: Sliced,
) -> (Trigger, Vec<(CheckId, Value, Truth)>) {
    let clock = cx.clock();
    let mut before = Env::at(cx.b.with(Binary::Subtract, clock, 2), slicing);
    before.ages_from_start = true;
    cx.parts.actions.unsettle_at_deadline(cx, slicing);
    let rules = rules_at_deadline(cx, &mut before);

    let mut written = vec![Value::FALSE; cx.program.vars.len()];
    for (rule, &is_judged) in cx.program.rules.iter().zip(&rules) {
        for (_, effect) in &rule.effects {
            if let Effect::SetVar(var, _) = effect {
                let may_be_due = cx.b.bool(
                    slicing.is_none()
                        && rule.item.slicing.is_some()
                        && cx.program[*var].slicing.is_none(),
                );
                written[var.0 as usize] =
                    cx.b.any([written[var.0 as usize], is_judged, may_be_due]);
            }
        }
    }
    let mut watched = Vec::new();
    let program = cx.program;
    for id in cx.analysis.check_ids().filter(|&id| program[id].item.slicing == slicing) {
        let mut is_due = cx.is_due(&cx.parts.timers.of_checks[id.0 as usize].clone());
        if !cx.program[id].item.steps.is_explicit && !cx.analysis.is_left_to_its_action(id) {
            let vars = cx.analysis.check_facts[id.0 as usize]
                .vars
                .iter()
                .map(|var| written[var.0 as usize]);
            is_due = cx.b.any(vars.chain([is_due]));
        }
        if is_due != Value::FALSE && !cx.analysis.looks_ahead(id) {
            watched.push((id, is_due, checks::verdict(cx, &mut before, id)));
        }
    }

    (Trigger::Deadline(rules.into()), watched)
}

/// Takes each check with whether it is due, and what its truth was.
pub fn report_changes(
    cx: &mut Lowering<'_>,
    slicing: Sliced,
    watched: Vec<(CheckId, Value, Truth)>,
) {
    let mut after = Env::at_rest(cx, slicing);
    for (id, is_due, was) in watched {
        cx.when(is_due, |cx| {
            let truth = checks::verdict(cx, &mut after, id);
            let is_same = cx.are_same(was.val(), truth.val());
            let is_quiet = cx.b.any([is_same, truth.yes, truth.waits]);
            let is_news = cx.b.not(is_quiet);
            cx.when(is_news, |cx| {
                cx.parts.checks.mark_judged(cx, id, &mut None, Value::TRUE);
                checks::report_check(cx, &mut after, id, truth.no);
            });
        });
    }
}

/// Whether each rule is judged in this pass.
fn rules_at_deadline(cx: &mut Lowering<'_>, before: &mut Env) -> Vec<Value> {
    let (rules, mut after) = (&cx.program.rules, Env::at_rest(cx, before.slicing));
    let mut groups = vec![Value::FALSE; rules.len()];
    let changed = rules.iter().enumerate().map(|(index, rule)| {
        let is_due = cx.is_due(&cx.parts.timers.of_rules[index].clone());
        if is_due == Value::FALSE || rule.item.slicing != before.slicing {
            return Value::FALSE;
        }
        before.timeline = cx.analysis.timeline(&rule.item);
        after.timeline = before.timeline;
        let is_same =
            deadline_triggers(cx.exprs, rule).into_iter().fold(Value::TRUE, |all, trigger| {
                let (was, is) = (before.eval(cx, trigger), after.eval(cx, trigger));
                let is_same = cx.are_same(was, is);
                cx.b.and(all, is_same)
            });
        let (has_changed, group) = (cx.b.and_not(is_due, is_same), cx.analysis.groups[index]);
        groups[group] = cx.b.or(groups[group], has_changed);
        has_changed
    });
    let changed: Vec<_> = changed.collect();
    let judged = rules.iter().zip(changed).zip(&cx.analysis.groups);
    judged
        .map(|((rule, own), &group)| {
            if rule.item.steps.is_explicit || rule.item.slicing != before.slicing {
                own
            } else {
                groups[group]
            }
        })
        .collect()
}
