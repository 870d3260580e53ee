//! What makes the arrays that a gate sends. A prover does not follow them, so it compares this.

use wai_program::{Effect, Facts, PathStep, Program};
use wai_schema::{EventId, Shape, Slot};

use super::fingerprint::{Fingerprints, hash};

/// Equal for two programs that put the same into the event's arrays, on any trace that they share.
pub fn array_sources(program: &Program, event: EventId) -> u64 {
    let (prints, fields) = (Fingerprints::new(program), &program.schema[event].fields);
    let (mut sources, mut read) = (Vec::new(), Facts::default());
    let mut note = |expr| read.absorb(program.exprs.facts(expr));
    let fallback = &program.behaviour(event).fallback;
    fallback.iter().for_each(|data| data.for_each_expr(&mut note));
    for rule in &program.rules {
        for (condition, effect) in &rule.effects {
            let is_source = match effect {
                Effect::SetField(action, path, _) | Effect::Limit { action, path, .. } => {
                    *action == event && reaches_array(fields, path)
                }
                Effect::Scale(target, _) | Effect::Emit(target, _) => *target == event,
                _ => false,
            };
            if is_source {
                note(*condition);
                effect.for_each_expr(&mut note);
                let item = &rule.item;
                sources.push(prints.of((
                    condition,
                    effect,
                    rule.priority,
                    &item.steps,
                    item.slicing,
                )));
            }
        }
    }
    if !read.vars.is_empty()
        || read.names.iter().any(|&it| program.schema[it].is_emitted && it != event)
    {
        let queries = program.queries.iter().filter_map(|it| prints.item(&it.item.name));
        sources.extend(queries.map(|(_, print)| print).chain([stored_sources(&prints)]));
    }
    sources.sort_unstable();
    prints.of((fallback, sources))
}

/// All that bears on the values of `var`s and of emitted events.
fn stored_sources(prints: &Fingerprints<'_>) -> u64 {
    let program = prints.program;
    let vars = program.vars.iter();
    let mut all: Vec<_> =
        vars.map(|var| prints.of((&var.name, &var.scalar, &var.initial, var.slicing))).collect();
    for rule in &program.rules {
        let (item, effects) = (&rule.item, rule.effects.iter());
        let stores = effects.filter(|(_, effect)| match effect {
            Effect::Emit(event, _) => !program.schema[*event].is_action,
            _ => matches!(effect, Effect::SetVar(..)),
        });
        all.extend(stores.map(|it| prints.of((it, rule.priority, &item.steps, item.slicing))));
    }
    all.sort_unstable();
    hash(all)
}

/// Whether the path leads into an array, or ends at something that has one.
fn reaches_array(slots: &[Slot], path: &[PathStep]) -> bool {
    let (slots, rest) = match path {
        [PathStep::Member(index), rest @ ..] => (&slots[*index as usize..][..1], rest),
        _ => (slots, path),
    };
    slots.iter().any(|slot| match &slot.shape {
        Shape::Scalar(_) => false,
        Shape::Record(fields) => reaches_array(fields, rest),
        Shape::Array(_) => true,
    })
}
