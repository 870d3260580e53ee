//! Records that meet the hard checks in every context: the fallback, one of plain values, or
//! whichever is in force.

use std::time::Instant;

use wai_analysis::Silence;
use wai_program::{
    CheckId, Constant, Data, Effect, Expr, ExprId, Exprs, Formula, Item, Looks, Program, Severity,
    SlicingId, Trajectory, Ty, fold,
};
use wai_schema::{EventId, Kind, Scalar, Shape, Slot, Symbol, Value};

use super::promises::{promises, within};
use crate::model::all_known;
use crate::sketch::{Given, Sight, Sketch, Viewpoint};
use crate::solve::Effort;

/// The longest array that a plain record spells out.
const MAX_LEN: u32 = 256;

/// A formula that has to be true, as an item reads it.
type Demand = (ExprId, Item);

/// In their order, those of the checks that the fallback meets in every context.
pub(crate) fn checks_met_by_fallback(
    program: &Program,
    action: EventId,
    checks: &[CheckId],
    deadline: Instant,
) -> Vec<CheckId> {
    let Some(fallback) = super::fallback(program, action) else { return Vec::new() };
    let lasting = checks.iter().filter_map(|&id| {
        let formula = program
            .lasting_formula(id)
            .filter(|_| matches!(program[id].formula, Formula::Expr(_)))?;
        Some((id, (formula, program[id].item.clone())))
    });
    let (checks, demands): (Vec<_>, Vec<_>) = lasting.unzip();
    if demands.is_empty() {
        return Vec::new();
    }
    let mut program = program.clone();
    let context = context(&mut program, action, false);
    let met = are_met(&program, (action, fallback), &context, &demands, deadline);
    checks.into_iter().zip(met).filter_map(|(id, is_met)| is_met.then_some(id)).collect()
}

/// Whether one record meets all hard checks in every context, and no rule would change it.
pub(crate) fn has_last_resort(
    program: &Program,
    action: EventId,
    is_rewritten: bool,
    deadline: Instant,
) -> bool {
    let mut program = program.clone();
    let Some(demands) = demands(&mut program, action, is_rewritten) else { return false };
    let context = context(&mut program, action, is_rewritten);
    let plain = plain(&mut program.exprs, &program.schema[action].fields).map(|data| Given {
        data: Some(data),
        keys: program.key_fields(action).to_vec(),
        is_arriving: true,
        is_repeat: false,
    });
    let is_scaled = program
        .rules
        .iter()
        .flat_map(|rule| &rule.effects)
        .any(|it| is_rewritten && matches!(it.1, Effect::Scale(scaled, _) if scaled == action));
    let has_constant = super::fallback(&program, action).into_iter().chain(plain).any(|record| {
        let mut is_still = Trajectory::of(&program.schema[action]).is_none();
        record.data.iter().for_each(|data| {
            data.for_each_expr(&mut |it| {
                is_still &= program.exprs.ty(it) != Ty::Float
                    || program.exprs[it] == Expr::Const(fold::float(0.0))
            })
        });
        (is_still || !is_scaled)
            && are_met(&program, (action, record), &context, &demands, deadline)
                .iter()
                .all(|it| *it)
    });
    has_constant || !is_scaled && can_go_on(&mut program, action, &context, &demands, deadline)
}

/// Whether what is in force can always be proposed again. It is the fallback or it still meets the
/// checks that last, and the rest compare it with itself.
fn can_go_on(
    program: &mut Program,
    action: EventId,
    context: &[Demand],
    demands: &[Demand],
    deadline: Instant,
) -> bool {
    let mut slicings = (0..program.slicings.len() as u32).map(SlicingId);
    let is_plain = demands.iter().any(|it| program.exprs.facts(it.0).recalls.contains(&action))
        && super::can_fall_back(program, action)
        && program.behaviour(action).last_known.is_none()
        && Trajectory::of(&program.schema[action]).is_none()
        && slicings.all(|id| program.key_mask(id, action) == 0);
    let Some(fallback) = super::fallback(program, action).filter(|_| is_plain) else {
        return false;
    };
    // A proposal can come at the very instant at which time breaks a check, before the revocation.
    let turns_at_an_instant = |exprs: &Exprs, formula| {
        exprs.facts(formula).moves_with_time
            || exprs.contains(formula, |node| match *node {
                Expr::Past(past) => past.bound().from > 0 || node.looks(Looks::AtAllTimes),
                _ => false,
            })
    };
    let mut kept = promises(program, action);
    kept.retain(|it| it.lasts && !turns_at_an_instant(&program.exprs, it.formula));
    let kept: Vec<_> =
        context.iter().cloned().chain(kept.into_iter().map(|it| (it.formula, it.item))).collect();
    let standing = Given { is_arriving: true, ..Given::default() };
    [(fallback, context), (standing, &kept)].into_iter().all(|(record, context)| {
        let record = (action, Given { is_repeat: true, ..record });
        are_met(program, record, context, demands, deadline).iter().all(|it| *it)
    })
}

/// What is enough for a proposal to pass as it is, if formulas can say that.
fn demands(program: &mut Program, action: EventId, is_rewritten: bool) -> Option<Vec<Demand>> {
    let mut demands = Vec::new();
    for check in program.checks.iter().filter(|check| check.gates.contains(&action)) {
        match (check.severity, &check.formula) {
            (Severity::Soft { .. } | Severity::Claim, _) => {}
            (Severity::Assumption, _) if !is_about(&program.exprs, check, action) => {}
            (_, &Formula::Expr(formula)) => {
                let formula =
                    crate::stand_in::harmless(&mut program.exprs, formula, check.implied)?;
                demands.push((formula, check.item.clone()));
            }
            _ => return None,
        }
    }
    let mut exprs = std::mem::take(&mut program.exprs);
    for rule in program.rules.iter().filter(|_| is_rewritten) {
        for (condition, effect) in rule.effects.iter().filter(|it| it.1.rewritten() == Some(action))
        {
            let (path, ends) = match *effect {
                Effect::Limit { ref path, low, high, .. } => (path, [low, high]),
                Effect::SetField(_, ref path, value) => (path, [value; 2]),
                _ => continue,
            };
            let stays = within(&mut exprs, program, (action, path), ends)?;
            // Of an array, that would also be true where an end is unknown.
            let are_known = ends.map(|end| exprs.add(Expr::Known(end), Ty::Bool));
            let stays = exprs.add(Expr::And([stays, are_known[0], are_known[1]].into()), Ty::Bool);
            demands
                .push((exprs.add(Expr::Implies(*condition, stays), Ty::Bool), rule.item.clone()));
        }
    }
    program.exprs = exprs;
    Some(demands)
}

fn is_about(exprs: &Exprs, check: &wai_program::Check, action: EventId) -> bool {
    check.item.slicing.is_some()
        || !matches!(check.formula, Formula::Expr(it) if !exprs.facts(it).has_future && !exprs.facts(it).reads.contains(&action))
}

/// That the values which the action's checks read are known, and the assumptions about them true.
fn context(program: &mut Program, action: EventId, is_rewritten: bool) -> Vec<Demand> {
    let (exprs, mut context) = (&mut program.exprs, Vec::new());
    for check in program.checks.iter().filter(|check| check.gates.contains(&action)) {
        if let (Severity::Hard | Severity::Assumption, &Formula::Expr(formula)) =
            (check.severity, &check.formula)
        {
            context.push((all_known(exprs, &[formula], Some(action), true), check.item.clone()));
            if check.severity == Severity::Assumption && !is_about(exprs, check, action) {
                let always = exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
                context
                    .push((exprs.add(Expr::OrElse(formula, always), Ty::Bool), check.item.clone()));
            }
        }
    }
    for rule in program.rules.iter().filter(|rule| is_rewritten && rule.rewrites(action)) {
        context.push((all_known(exprs, &rule.roots(), Some(action), true), rule.item.clone()));
    }
    context
}

/// For each demand, whether the record meets it in every context.
fn are_met(
    program: &Program,
    record: (EventId, Given),
    context: &[Demand],
    demands: &[Demand],
    deadline: Instant,
) -> Vec<bool> {
    let silence = Silence::of(program);
    let mut sketch = Sketch::new(&silence, [record], deadline);
    let mut draw =
        |(formula, item): &Demand| sketch.draw(*formula, Viewpoint::of(item, Sight::Gate));
    let formulas: Vec<_> = demands.iter().chain(context).map(&mut draw).collect();
    let Some(mut drawn) = sketch.canvas.drawn(&formulas, deadline) else {
        return vec![false; demands.len()];
    };
    let truths = drawn.truths.clone();
    let (demands, context) = truths.split_at(demands.len());
    demands.iter().map(|&demand| drawn.follows(context, demand, Effort::Slight)).collect()
}

/// The neutral value in each field, and one element in an array of no declared length.
fn plain(exprs: &mut Exprs, slots: &[Slot]) -> Option<Data> {
    slots.iter().map(|slot| plain_part(exprs, slot)).collect::<Option<_>>().map(Data::Record)
}

fn plain_part(exprs: &mut Exprs, slot: &Slot) -> Option<Data> {
    Some(match &slot.shape {
        Shape::Record(slots) => plain(exprs, slots)?,
        Shape::Array(array) => {
            let len = Some(array.fixed_len.unwrap_or(1)).filter(|&len| len <= MAX_LEN)?;
            Data::List(vec![plain_part(exprs, &array.element)?; len as usize])
        }
        Shape::Scalar(scalar) => {
            let (constant, ty) = constant(scalar, &scalar.neutral())?;
            Data::Scalar(exprs.add(Expr::Const(constant), ty))
        }
    })
}

pub(super) fn constant(scalar: &Scalar, value: &Value) -> Option<(Constant, Ty)> {
    Some(match (value, &scalar.kind) {
        (&Value::Bool(bool), _) => (Constant::Bool(bool), Ty::Bool),
        (&Value::Float(float), _) if float.is_finite() => (fold::float(float), Ty::Float),
        (&Value::Int(int), Kind::Int { .. } | Kind::Enum(_)) => (Constant::Int(int), Ty::Int),
        (Value::Text(text), Kind::String) => (Constant::Text(Symbol::of(text)), Ty::Text),
        (Value::Text(text), Kind::Enum(names)) => {
            (Constant::Int(names.iter().position(|name| name == text)? as i64), Ty::Int)
        }
        _ => return None,
    })
}
