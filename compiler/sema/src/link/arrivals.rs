//! Refuses `unpack`, `as_of` and an event's `for each` on what does not simply arrive from outside.

use wai_program::{Expr, ExprId, Program};
use wai_schema::{EventId, Shape, Slot};
use wai_syntax::Code;

use super::Linker;

pub(super) fn refuse_misuse(linker: &mut Linker<'_>) {
    let program = &linker.program;
    let mut refusals = Vec::new();
    for id in program.schema.ids() {
        let event = &program.schema[id];
        let is_made = event.is_action || event.is_emitted;
        if is_made && event.fields.iter().any(has_packed_array) {
            refusals.push((
                id,
                "`unpack` cannot read",
                "it reads events that come from outside, and no action or emitted event",
            ));
        }
        let Some((_, array)) = event.merged_array() else { continue };
        if is_made {
            refusals.push((id, "`for each` cannot keep the elements of", "rules emit it"));
        } else if event.arrays().count() > 1 || has_array(&array.element) {
            refusals.push((
                id,
                "`for each` cannot keep the elements of",
                "rules may read no other array of it, nor one inside the elements",
            ));
        }
    }
    for id in (0..program.exprs.len() as u32).map(ExprId) {
        let Expr::AsOf(event, operand) = program.exprs[id] else { continue };
        for &other in program.exprs.facts(operand).names.iter().chain([&event]) {
            if program.schema[other].is_emitted {
                refusals.push((
                    other,
                    "`as_of` cannot depend on",
                    "it is emitted, so a silent sensor may hide it",
                ));
            } else if other != event && shares_key(program, event, other) {
                refusals.push((
                    other,
                    "`as_of` cannot depend on",
                    "it has a key of `for each`, and the latest of any key would count",
                ));
            }
        }
    }
    refusals.dedup();
    for (event, problem, help) in refusals {
        let source = linker.events[event.0 as usize].0;
        linker.diagnostics.push(source.error(
            Code::Unsupported,
            format!("{problem} `{}`", source.name()),
            help,
        ));
    }
}

/// Whether `other` has a key of a `for each` that reads `event`.
fn shares_key(program: &Program, event: EventId, other: EventId) -> bool {
    let slicings = program.slicings.iter().filter(|it| it.bindings.iter().any(|it| it.0 == event));
    slicings.flat_map(|it| &it.keys).any(|key| program.schema[other].field(&key.0).is_some())
}

fn has_array(slot: &Slot) -> bool {
    match &slot.shape {
        Shape::Scalar(_) => false,
        Shape::Record(fields) => fields.iter().any(has_array),
        Shape::Array(_) => slot.is_stored(),
    }
}

fn has_packed_array(slot: &Slot) -> bool {
    match &slot.shape {
        Shape::Scalar(scalar) => scalar.is_packed,
        Shape::Record(fields) => fields.iter().any(has_packed_array),
        Shape::Array(array) => has_packed_array(&array.element),
    }
}
