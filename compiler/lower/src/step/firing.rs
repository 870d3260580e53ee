//! Which effects of production rules fire, and with what values.

use wai_ir::{Probe, Value};
use wai_program::{Effect, ExprId, RuleId};

use crate::Lowering;
use crate::expr::{Env, Truth, Val};
use crate::gate::Bearer;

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

impl<'p> Lowering<'p> {
    /// The effects in `env`'s unit that `is_judged` may let through, by rule name.
    pub fn firings(
        &mut self,
        env: &mut Env,
        mut is_judged: impl FnMut(&mut Self, RuleId, &Effect) -> Value,
    ) -> Vec<Firing<'p>> {
        let (program, unit, mut firings) = (self.program, env.unit, Vec::new());
        for &rule in self
            .plan
            .rules_by_name
            .clone()
            .iter()
            .filter(|&&rule| program[rule].item.slicing == unit)
        {
            for (condition, effect) in &program[rule].effects {
                let is_judged = is_judged(self, rule, effect);
                if is_judged != Value::FALSE {
                    env.timeline = self.plan.timeline(&program[rule].item);
                    let (condition, is_judged) =
                        (self.condition_of(env, rule, *condition, effect), self.certain(is_judged));
                    let fires = Truth { waits: condition.waits, ..self.both(is_judged, condition) };
                    self.probe(Probe::Fires(rule), [fires.yes]);
                    firings.push(self.firing(env, rule, effect, fires));
                }
            }
        }
        firings
    }

    /// Whether the effect can make the robot move, and so must not rest on what is in doubt.
    pub(super) fn sets_going(&self, effect: &Effect) -> bool {
        match *effect {
            Effect::Emit(event, _) => self.program.schema[event].is_action,
            _ => *effect == Effect::Resume,
        }
    }

    /// A copy of `env` that minds silence.
    pub(super) fn wary(&self, env: &Env) -> Env {
        let mut wary = env.afresh(env.unit);
        self.mind_silence(&mut wary);
        wary.timeline = env.timeline;
        wary
    }

    /// A standing action is also rewritten by what fired at a step since it was last judged.
    fn condition_of(
        &mut self,
        env: &mut Env,
        rule: RuleId,
        condition: ExprId,
        effect: &Effect,
    ) -> Truth {
        if self.sets_going(effect) && !self.plan.hiding.is_empty() {
            let (mut wary, step) = (self.wary(env), env.arrival.as_ref().map(|it| it.event));
            let behind = step.map(|event| self.silence.behind_arrival(event, env.unit));
            let is_doubted = self.is_any_silent(&wary, &behind.unwrap_or_default());
            let truth = self.truth(&mut wary, condition);
            return Truth { yes: self.b.and_not(truth.yes, is_doubted), ..truth };
        }
        let now = self.truth(env, condition);
        if env.standing.is_none() || effect.rewritten().is_none() {
            return now;
        }
        let then = self.at_moment(env, Bearer::Rule(rule), Truth::FALSE, |this, env| {
            this.truth(env, condition)
        });
        self.both(now.not(), then.not()).not()
    }

    pub fn firing(
        &mut self,
        env: &mut Env,
        rule: RuleId,
        effect: &'p Effect,
        mut fires: Truth,
    ) -> Firing<'p> {
        let vals = match *effect {
            Effect::SetVar(var, value) => {
                let (scalar, val) = (&self.program[var].scalar, self.eval(env, value));
                fires = self.unless_waiting(fires, val.waits);
                let val = self.narrow(scalar, val);
                vec![self.confine(scalar, val)]
            }
            Effect::SetField(_, _, value) | Effect::Scale(_, value) => vec![self.eval(env, value)],
            Effect::Limit { low, high, .. } => vec![self.eval(env, low), self.eval(env, high)],
            Effect::Emit(event, _) if !self.program.schema[event].is_action => {
                fires = self.unless_waiting(fires, Value::FALSE);
                Vec::new()
            }
            Effect::Emit(..) | Effect::Halt | Effect::Resume => Vec::new(),
        };
        // Nothing certainly fires at a step that may not have happened. A `var` sees to that itself.
        if !matches!(effect, Effect::SetVar(..)) {
            fires.yes = self.b.and(fires.yes, env.is_certain());
        }
        Firing { rule, effect, fires, vals, key: Vec::new() }
    }

    /// A condition that is false where it waits.
    fn unless_waiting(&mut self, fires: Truth, waits: Value) -> Truth {
        let waits = self.b.or(fires.waits, waits);
        Truth::new(self.b.and_not(fires.yes, waits), self.b.or(fires.no, waits))
    }
}
