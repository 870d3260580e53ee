//! Which effects of production rules fire, and with what values.

use wai_emit::{Emitter, Truth, Val};
use wai_ir::{Probe, Value};
use wai_program::{Effect, ExprId, RuleId};

use crate::expr::Env;
use crate::gate::Bearer;
use crate::record::leaf;
use crate::{Lowering, probe, silence};

/// An effect of a rule that is judged at this step.
#[derive(Clone, Debug)]
pub(crate) struct Firing<'p> {
    pub rule: RuleId,
    pub effect: &'p Effect,
    pub fires: Truth,
    /// The value that it sets, its factor, or the ends of its range.
    pub vals: Vec<Val>,
    /// Where it stands for all the slices of a rule, the key of one that fires.
    pub key: Vec<Val>,
}

/// The effects in `env`'s slicing that `is_judged` may let through, by rule name.
pub fn firings<'p>(
    cx: &mut Lowering<'p>,
    env: &mut Env,
    mut is_judged: impl FnMut(&mut Lowering<'p>, RuleId, &Effect) -> Value,
) -> Vec<Firing<'p>> {
    let (program, slicing, mut firings) = (cx.program, env.slicing, Vec::new());
    for &rule in
        cx.analysis.rules_by_name.iter().filter(|&&rule| program[rule].item.slicing == slicing)
    {
        for (condition, effect) in &program[rule].effects {
            let is_judged = is_judged(cx, rule, effect);
            if is_judged != Value::FALSE {
                env.timeline = cx.analysis.timeline(&program[rule].item);
                let (condition, is_judged) =
                    (condition_of(cx, env, rule, *condition, effect), cx.certain(is_judged));
                let fires = Truth { waits: condition.waits, ..cx.both(is_judged, condition) };
                probe::probe(cx, Probe::Fires(rule), [fires.yes]);
                firings.push(firing(cx, env, rule, effect, fires));
            }
        }
    }
    firings
}

/// Whether the effect can make the robot move, and so must not rest on what is in doubt.
pub(super) fn sets_going(cx: &Lowering<'_>, effect: &Effect) -> bool {
    match *effect {
        Effect::Emit(event, _) => cx.program.schema[event].is_action,
        _ => *effect == Effect::Resume,
    }
}

/// A copy of `env` that minds silence.
pub(super) fn wary(cx: &Lowering<'_>, env: &Env) -> Env {
    let mut wary = env.afresh(env.slicing);
    silence::mind_silence(cx, &mut wary);
    (wary.timeline, wary.doubts_occurrences) = (env.timeline, false);
    wary
}

/// A standing action is also rewritten by what fired at a step since it was last judged.
fn condition_of(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    rule: RuleId,
    condition: ExprId,
    effect: &Effect,
) -> Truth {
    if sets_going(cx, effect) && !cx.analysis.hiding.is_empty() {
        let (mut wary, step) = (wary(cx, env), env.arrival.as_ref().map(|it| it.event));
        let behind = step.map(|event| cx.analysis.silence.behind_arrival(event, env.slicing));
        let is_doubted = silence::is_any_silent(cx, &wary, &behind.unwrap_or_default());
        let truth = wary.truth(cx, condition);
        return Truth { yes: cx.b.and_not(truth.yes, is_doubted), ..truth };
    }
    let now = env.truth(cx, condition);
    if env.standing.is_none() || effect.rewritten().is_none() {
        return now;
    }
    let then = cx
        .parts
        .actions
        .at_moment(cx, env, Bearer::Rule(rule), Truth::FALSE, |cx, env| env.truth(cx, condition));
    cx.both(now.not(), then.not()).not()
}

pub fn firing<'p>(
    cx: &mut Lowering<'p>,
    env: &mut Env,
    rule: RuleId,
    effect: &'p Effect,
    mut fires: Truth,
) -> Firing<'p> {
    let vals = match *effect {
        Effect::SetVar(var, value) => {
            let (scalar, val) = (&cx.program[var].scalar, env.eval(cx, value));
            fires = unless_waiting(cx, fires, val.waits);
            let val = leaf::narrow(cx, scalar, val);
            vec![leaf::confine(cx, scalar, val)]
        }
        Effect::SetField(_, _, value) | Effect::Scale(_, value) => vec![env.eval(cx, value)],
        Effect::Limit { low, high, .. } => vec![env.eval(cx, low), env.eval(cx, high)],
        Effect::Emit(event, _) if !cx.program.schema[event].is_action => {
            fires = unless_waiting(cx, fires, Value::FALSE);
            Vec::new()
        }
        Effect::Emit(..) | Effect::Halt | Effect::Resume => Vec::new(),
    };
    // Nothing certainly fires at a step that may not have happened. A `var` sees to that itself.
    if !matches!(effect, Effect::SetVar(..)) {
        fires.yes = cx.b.and(fires.yes, env.is_certain());
    }
    Firing { rule, effect, fires, vals, key: Vec::new() }
}

/// A condition that is false where it waits.
fn unless_waiting(e: &mut Emitter<impl Sized>, fires: Truth, waits: Value) -> Truth {
    let waits = e.b.or(fires.waits, waits);
    Truth::new(e.b.and_not(fires.yes, waits), e.b.or(fires.no, waits))
}
