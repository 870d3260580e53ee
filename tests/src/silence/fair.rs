//! What a program or a trace must not do if a silent run is to be compared with another.

use std::collections::BTreeSet;

use crate::model::{Expr, Item, KEYS, Op, Plan, Program, Trigger, Ty, Verb};

/// The events, queries and `var`s that a sensor feeds, by any path.
#[derive(Clone, Default, PartialEq)]
struct Fed {
    events: BTreeSet<usize>,
    vars: BTreeSet<usize>,
}

impl Fed {
    fn by(program: &Program, sensor: usize) -> Fed {
        let (mut fed, plan) = (Fed::default(), Plan::of(program));
        fed.events.insert(sensor);
        loop {
            let before = fed.clone();
            for (index, event) in program.events.iter().enumerate() {
                if event.query.is_some() && event.exprs().any(|expr| before.reaches(expr)) {
                    fed.events.insert(index);
                }
            }
            let is_fed = |&(index, item): &(usize, &Item)| {
                item.exprs().any(|expr| before.reaches(expr)) || before.is_among(&plan, index)
            };
            for (_, item) in program.items.iter().enumerate().filter(is_fed) {
                for effect in &item.effects {
                    match effect.verb {
                        Verb::SetVar(var) => _ = fed.vars.insert(var),
                        Verb::Emit(event) => _ = fed.events.insert(event),
                        _ => {}
                    }
                }
            }
            if fed == before {
                return fed;
            }
        }
    }

    fn reaches(&self, expr: &Expr) -> bool {
        expr.has(&|op| match op {
            Op::Var(var) => self.vars.contains(&var),
            Op::Age(event)
            | Op::Stream(_, event)
            | Op::Tag(_, event)
            | Op::Column(_, (event, _)) => self.events.contains(&event),
            _ => op.names().is_some_and(|event| self.events.contains(&event)),
        })
    }

    /// Whether it gives the item a step.
    fn is_among(&self, plan: &Plan, item: usize) -> bool {
        plan.steps[item].iter().any(|step| match step {
            Trigger::Event(event) | Trigger::Proposal(event) => self.events.contains(event),
            Trigger::Tick(_) => false,
        })
    }

    fn strip(&self, expr: &mut Expr, grain: i64) {
        // A past operator is fed through its item's steps, whatever its operands are.
        let is_fed = |operand: &Expr| self.reaches(operand) || operand.has(&Op::is_past);
        expr.args.iter_mut().for_each(|arg| self.strip(arg, grain));
        let operand = expr.args.first().filter(|operand| is_fed(operand)).cloned();
        *expr = match (expr.op, operand) {
            (Op::OrElse, Some(operand)) => operand,
            (Op::Known, Some(it)) => Expr::new(Ty::Bool, Op::Compare("=="), [it.clone(), it]),
            (Op::Form("count($0)"), Some(_)) => Expr::new(Ty::Int, Op::Form("count(*)"), []),
            (Op::Age(event) | Op::Dt(event), _) if self.events.contains(&event) => {
                Expr::new(Ty::Time, Op::Nanoseconds(grain), [])
            }
            _ => return,
        };
    }
}

/// Takes out `??`, `known`, `age`, `dt` and a query's `count(x)` wherever the sensor feeds them.
/// They are how a file says what silence means, so they may well let more out. Nor does it feed a
/// fallback then, since one that is unknown revokes nothing, and is refused for a robot.
pub fn leave_silence_unexplained(program: &mut Program, sensor: usize) {
    let (fed, grain) = (Fed::by(program, sensor), program.grain);
    program.roots_mut().into_iter().for_each(|root| fed.strip(root, grain));
    program.roots_mut().into_iter().for_each(|root| widen_instants(root, grain));
    let fallbacks = program.events.iter_mut().flat_map(|event| &mut event.fallback).flatten();
    fallbacks.filter(|value| fed.reaches(value)).for_each(|value| *value = Expr::zero(value.ty));
}

/// A bound of one instant shows only to a step at that instant, whichever event brings it.
fn widen_instants(expr: &mut Expr, grain: i64) {
    expr.args.iter_mut().for_each(|arg| widen_instants(arg, grain));
    if let Op::Once(bound) | Op::Historically(bound) | Op::Since(bound) = &mut expr.op
        && bound.is_time
        && bound.to == Some(bound.from)
    {
        bound.to = Some(bound.from + grain);
    }
}

/// The event's fields by which something is sliced. Nothing can be asked of a key that was never
/// heard of, so an event goes on only with values of these that it has had.
pub fn key_fields(program: &Program, event: usize) -> Vec<usize> {
    let is_used = |key: &&str| program.items.iter().any(|item| item.keys.contains(key));
    let fields = &program.events[event].fields;
    let used = KEYS.iter().filter(|key| is_used(key));
    used.filter_map(|key| fields.iter().position(|field| field.name == *key)).collect()
}
