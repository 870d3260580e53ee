//! That in one context no action is permitted, however long its arrays are.

use std::time::Instant;

use wai_analysis::Silence;
use wai_program::{CheckId, Constant, Data, Expr, Exprs, Formula, Program, Severity, fold};
use wai_schema::{Domain, EventId, Shape, Slot, Value};

use super::resorts::constant;
use crate::Record;
use crate::sketch::{Given, Sight, Sketch, Viewpoint};
use crate::solve::Effort;
use crate::term::Term;

/// Hard checks that no action meets together, just after these events have come at one instant.
pub(crate) fn clash_after(
    program: &Program,
    action: EventId,
    context: &[Record],
    deadline: Instant,
) -> Option<Vec<CheckId>> {
    let (mut program, mut given) =
        (program.clone(), vec![(action, Given { is_arriving: true, ..Given::default() })]);
    for record in context {
        let id = program.schema.find(record.event.as_ref()?)?;
        let event = &program.schema[id];
        (!event.is_emitted && !event.is_action && event.merged_array().is_none()).then_some(())?;
        let data = fields(&mut program.exprs, &event.fields, &record.fields)?;
        given.push((id, Given { data: Some(data), ..Given::default() }));
    }
    let silence = Silence::of(&program);
    let mut sketch = Sketch::new(&silence, given, deadline);
    let each = (0..).map(CheckId).zip(&program.checks).filter_map(|(id, check)| {
        let Formula::Expr(formula) = check.formula else { return None };
        let counts = check.severity == Severity::Hard && check.gates.contains(&action);
        (counts && program.slicings.is_empty() && !program.exprs.facts(formula).has_future)
            .then(|| (id, sketch.draw(formula, Viewpoint::of(&check.item, Sight::Gate))))
    });
    let (checks, formulas): (Vec<_>, Vec<_>) = each.unzip();
    sketch.look_into_arrays(sketch.mark());
    let mut drawn = sketch.canvas.drawn(&formulas, deadline)?;
    let mut clash: Vec<_> = checks.into_iter().zip(drawn.truths.clone()).collect();
    let mut is_clash = |checks: &[(CheckId, Term)]| {
        drawn.follows(&Vec::from_iter(checks.iter().map(|it| it.1)), Term::FALSE, Effort::Slight)
    };
    is_clash(&clash).then_some(())?;
    for at in (0..clash.len()).rev() {
        let rest = [&clash[..at], &clash[at + 1..]].concat();
        clash = if is_clash(&rest) { rest } else { clash };
    }
    Some(clash.into_iter().map(|it| it.0).collect())
}

fn fields(exprs: &mut Exprs, slots: &[Slot], values: &[(String, Value)]) -> Option<Data> {
    let each = slots.iter().map(|slot| match values.iter().find(|it| it.0 == slot.name) {
        Some((_, value)) => part(exprs, slot, value),
        // No rule reads it.
        None => (!slot.is_stored()).then_some(Data::Record(Vec::new())),
    });
    each.collect::<Option<_>>().map(Data::Record)
}

fn part(exprs: &mut Exprs, slot: &Slot, value: &Value) -> Option<Data> {
    Some(match (&slot.shape, value) {
        _ if !slot.is_stored() => Data::Record(Vec::new()),
        (Shape::Record(slots), Value::Record(values)) => fields(exprs, slots, values)?,
        (Shape::Array(array), Value::List(items)) => Data::List(
            items.iter().map(|it| part(exprs, &array.element, it)).collect::<Option<_>>()?,
        ),
        (Shape::Scalar(scalar), _) => {
            let (constant, ty) = constant(scalar, value)?;
            // Outside its domain the gate reads it as unknown.
            let is_inside = match (constant, scalar.domain) {
                (Constant::Float(_), Some(Domain::Float(low, high))) => {
                    (low..=high).contains(&fold::to_f64(constant))
                }
                (Constant::Int(int), _) => {
                    (scalar.int_range().0..=scalar.int_range().1).contains(&int)
                }
                _ => true,
            };
            is_inside.then_some(())?;
            Data::Scalar(exprs.add(Expr::Const(constant), ty))
        }
        _ => return None,
    })
}
