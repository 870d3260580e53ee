//! Judges the `halt`s for an action. Where both are many, the actions share the code for that.

use std::collections::BTreeMap;
use std::rc::Rc;

use wai_emit::Home;
use wai_ir::{Binary, FunctionId, Ty, Value};
use wai_program::{Effect, IdSet, RuleId};
use wai_schema::EventId;

use super::reasons;
use crate::expr::{Arrival, Env, OneOf};
use crate::live::Inventory;
use crate::record::Store;
use crate::step::{Firing, Trigger};
use crate::{Lowering, silence};

/// Each function takes the number of an action first.
pub(super) struct Halts {
    sharers: IdSet<EventId>,
    /// For each sharer that a `halt` or `resume` names, the record that is being judged.
    judged: BTreeMap<EventId, Store>,
    /// Lets a proposal halt or resume. It also takes whether that was done already.
    apply: FunctionId,
    /// For a proposal, and for a standing action.
    judges: [Judges; 2],
    /// Unsettles all sharers but the one whose number it is given.
    unsettle: FunctionId,
}

#[derive(Clone, Copy)]
pub(super) struct Judges {
    is_halted: FunctionId,
    report: FunctionId,
}

/// What the `halt`s say of one action.
pub(super) enum Halting<'p> {
    Own(Vec<Firing<'p>>),
    Shared(Judges, Value),
}

impl Halts {
    pub fn new(cx: &mut Lowering<'_>) -> Halts {
        let sharers = match cx.host.may_share_code() {
            true => cx.analysis.actions_sharing_halts(),
            false => IdSet::default(),
        };
        let rules = cx.program.rules.iter().zip(&cx.analysis.rule_facts);
        let rules = rules.filter(|(rule, _)| rule.effects.iter().any(|it| is_halting(&it.1)));
        let named: IdSet<_> = rules.flat_map(|(_, facts)| facts.names.iter().copied()).collect();
        let judged = named.iter().filter(|it| sharers.binary_search(it).is_ok()).map(|&action| {
            (action, Store::new(cx, &Home::new(&cx.program.schema[action].name), "judged", action))
        });
        Halts {
            judged: judged.collect(),
            sharers,
            apply: cx.b.declare("apply_halts".into(), &[Ty::Int, Ty::Bool], None),
            judges: ["proposal", "standing"].map(|name| Judges {
                is_halted: cx.b.declare(format!("halts_{name}"), &[Ty::Int], Some(Ty::Bool)),
                report: cx.b.declare(format!("report_halts_of_{name}"), &[Ty::Int], None),
            }),
            unsettle: cx.b.declare("unsettle_others".into(), &[Ty::Int], None),
        }
    }

    pub fn define(&self, cx: &mut Lowering<'_>) {
        let Some(&any_sharer) = self.sharers.first() else { return };
        let enter = |cx: &mut Lowering<'_>, which: Value, is_standing: bool| {
            let one_of = Rc::new(OneOf::pending(which, self.sharers.clone(), self.judged.clone()));
            let mut env = Env::at_step(cx, &Trigger::OneOf(one_of.clone()));
            if is_standing {
                // A `halt` asks only whether some action stands, and not which.
                (env.instant, env.standing) = (env.clock, Some(any_sharer));
            }
            (one_of, env)
        };
        cx.function(self.apply, |cx, params| {
            let (one_of, mut env) = enter(cx, params[0], false);
            apply(cx, &mut env, &Trigger::OneOf(one_of), params[1]);
        });
        for (judges, is_standing) in self.judges.into_iter().zip([false, true]) {
            cx.function(judges.is_halted, |cx, params| {
                let (one_of, mut env) = enter(cx, params[0], is_standing);
                let halts = shared_firings(cx, &mut env, &one_of);
                let is_halted = cx.parts.halt.is_halted(cx, &env, &halts);
                cx.b.push(wai_ir::Stmt::Return(Some(is_halted)));
            });
            cx.function(judges.report, |cx, params| {
                let (one_of, mut env) = enter(cx, params[0], is_standing);
                let halts = shared_firings(cx, &mut env, &one_of);
                reasons::report_rules(cx, &mut env, &[], &Vec::from_iter(&halts));
            });
        }
        cx.function(self.unsettle, |cx, params| {
            cx.parts.actions.each_standing(cx, |cx, action, standing| {
                if self.is_sharer(action) && standing.keyed.is_none() {
                    let is_another = cx.b.with(Binary::NotEqual, params[0], action.0.into());
                    standing.unsettle(cx, is_another);
                }
            });
        });
    }

    fn is_sharer(&self, action: EventId) -> bool {
        self.sharers.binary_search(&action).is_ok()
    }

    /// Leaves the record where shared code reads it, and gives the action's number.
    fn hand_over(&self, cx: &mut Lowering<'_>, arrival: &Arrival) -> Value {
        self.judged.get(&arrival.event).into_iter().for_each(|it| it.write(cx, &arrival.record));
        cx.b.int(arrival.event.0.into())
    }

    /// Rules that read an action halt and resume at its proposals.
    pub fn apply(&self, cx: &mut Lowering<'_>, env: &mut Env, proposal: &Arrival, is_done: Value) {
        if !self.is_sharer(proposal.event) {
            return apply(cx, env, &Trigger::Event(proposal.clone()), is_done);
        }
        let which = self.hand_over(cx, proposal);
        cx.b.call(self.apply, &[which, is_done]);
    }

    /// The `halt`s and the effects that rewrite the action, which is `env`'s arrival.
    pub fn interventions<'p>(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        action: EventId,
    ) -> (Halting<'p>, Vec<Firing<'p>>) {
        silence::mind_silence(cx, env);
        let (is_standing, shared) =
            (env.standing.is_some(), env.arrival.clone().filter(|_| self.is_sharer(action)));
        let firings = cx.parts.slices.all_firings(cx, env, |cx, rule, effect| {
            let applies = match effect {
                Effect::Halt => shared.is_none(),
                _ => effect.rewritten() == Some(action),
            };
            cx.b.bool(
                applies && !(is_standing && cx.analysis.recalls(&cx.program[rule], effect, action)),
            )
        });
        let (halts, rewrites) = firings.into_iter().partition(|it| *it.effect == Effect::Halt);
        let halting = match shared {
            Some(arrival) => {
                Halting::Shared(self.judges[usize::from(is_standing)], self.hand_over(cx, &arrival))
            }
            None => Halting::Own(halts),
        };
        (halting, rewrites)
    }

    /// Unsettles the sharers other than `released` if `is_touched`. Gives what is left of that
    /// condition for each action.
    pub fn unsettle_sharers(
        &self,
        cx: &mut Lowering<'_>,
        released: Option<EventId>,
        is_touched: Value,
    ) -> impl Fn(EventId) -> Value + use<'_> {
        if !self.sharers.is_empty() {
            let spared = cx.b.int(released.map_or(-1, |action| action.0.into()));
            cx.when(is_touched, |cx| _ = cx.b.call(self.unsettle, &[spared]));
        }
        move |action| if self.is_sharer(action) { Value::FALSE } else { is_touched }
    }

    pub fn list(&self, inventory: &mut Inventory<'_>) {
        self.judged.values().for_each(|store| store.list_as_scratch(inventory));
    }
}

impl<'p> Halting<'p> {
    pub fn is_halted(&self, cx: &mut Lowering<'_>, env: &Env) -> Value {
        match self {
            Halting::Own(halts) => cx.parts.halt.is_halted(cx, env, halts),
            Halting::Shared(judges, which) => {
                cx.b.call(judges.is_halted, &[*which]).unwrap_or(Value::TRUE)
            }
        }
    }

    pub fn own_firings(&self) -> &[Firing<'p>] {
        if let Halting::Own(halts) = self { halts } else { &[] }
    }

    pub fn report_shared(&self, cx: &mut Lowering<'_>) {
        if let Halting::Shared(judges, which) = self {
            cx.b.call(judges.report, &[*which]);
        }
    }
}

fn is_halting(effect: &Effect) -> bool {
    matches!(effect, Effect::Halt | Effect::Resume)
}

fn apply(cx: &mut Lowering<'_>, env: &mut Env, trigger: &Trigger, is_done: Value) {
    let firings = cx.parts.slices.all_firings(cx, env, |cx, rule, effect| {
        if !is_halting(effect) {
            return Value::FALSE;
        }
        let is_step = trigger.is_step(cx, &cx.program[rule].item.steps);
        cx.b.and_not(is_step, is_done)
    });
    cx.parts.halt.apply(cx, env, &firings);
}

fn shared_firings<'p>(cx: &mut Lowering<'p>, env: &mut Env, one_of: &OneOf) -> Vec<Firing<'p>> {
    silence::mind_silence(cx, env);
    let is_standing = env.standing.is_some();
    cx.parts.slices.all_firings(cx, env, |cx, rule: RuleId, effect| {
        if *effect != Effect::Halt {
            return Value::FALSE;
        }
        let recalled = cx.analysis.rule_facts[rule.0 as usize].recalls.iter().copied();
        let is_left_out = |&action: &EventId| {
            is_standing && cx.analysis.recalls(&cx.program[rule], effect, action)
        };
        let left_out: Vec<_> = recalled.filter(is_left_out).collect();
        let is_left_out = one_of.is_among(cx, &left_out);
        cx.b.not(is_left_out)
    })
}
