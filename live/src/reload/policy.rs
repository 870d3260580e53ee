//! Whether new rules may run beside the old ones, and whether they make those needless.

use wai::Program;
use wai::program::{Constant, Effect, Expr, ExprId};
use wai::schema::{Event, Shape, Slot};
use wai::trace::Options;
use wai_gate::{only_holds_back, same_fallback};

use crate::judge::Succession;
use crate::rules::Rules;

/// What an unforced reload does, or why there can be none. `demands_all` is [`demands_all`] of the two.
pub(crate) fn succession(
    (old, new): (&Rules, &Rules),
    demands_all: bool,
    topics: &Options,
) -> Result<Succession, String> {
    require_same_wiring(old, new, topics)?;
    let is_needless = demands_all && old.monitor.handover(&new.monitor).is_complete;
    Ok(if is_needless { Succession::Extends } else { Succession::Joins })
}

/// Whether both read the same inputs alike, and the new rules are the old ones with more checks, or
/// with constants moved so that checks and rewritings ask for more.
pub(crate) fn demands_all(old: &Program, new: &Program) -> bool {
    let mut behaviours = old.behaviours.iter().zip(&new.behaviours);
    old.schema == new.schema
        && behaviours.all(|(old, new)| old.stale == new.stale)
        && only_holds_back(old, &with_rewritings_of(old, new))
}

/// `new`, but with the old constants wherever a `limit` has narrowed or a `scale` has shrunk.
fn with_rewritings_of(old: &Program, new: &Program) -> Program {
    let mut undone = new.clone();
    let Program { rules, exprs, .. } = &mut undone;
    let mut undo = |is: &mut ExprId, was: ExprId, is_tighter: fn(f64, f64) -> bool| {
        if let [&Expr::Const(Constant::Float(a)), &Expr::Const(Constant::Float(b))] =
            [&exprs[*is], &old.exprs[was]]
            && is_tighter(f64::from_bits(a), f64::from_bits(b))
        {
            *is = exprs.add(old.exprs[was].clone(), old.exprs.ty(was));
        }
    };
    for rule in rules {
        let twin = old.rules.iter().find(|twin| twin.item.name == rule.item.name);
        for (is, was) in rule.effects.iter_mut().zip(twin.iter().flat_map(|it| &it.effects)) {
            match (&mut is.1, &was.1) {
                (Effect::Limit { low, high, .. }, &Effect::Limit { low: from, high: to, .. }) => {
                    // An end that moves away from zero would speed the action up.
                    undo(low, from, |is, was| was < is && is <= 0.0);
                    undo(high, to, |is, was| 0.0 <= is && is < was);
                }
                (Effect::Scale(_, factor), &Effect::Scale(_, was)) => {
                    undo(factor, was, |is, was| 0.0 <= is && is < was);
                }
                _ => {}
            }
        }
    }
    undone
}

/// The old rules can go on only if they still hear all their inputs, and see all that goes out.
fn require_same_wiring(old: &Rules, new: &Rules, topics: &Options) -> Result<(), String> {
    let (had, has) = (&*old.program, &*new.program);
    let is_new =
        |event: &Event| had.schema.find(&event.name).is_none_or(|id| !had.schema[id].goes_out());
    if let Some(output) = has.schema.events.iter().find(|it| it.goes_out() && is_new(it)) {
        return Err(format!("they send `{}`, which the old rules cannot judge", output.name));
    }
    for (id, source) in had.schema.ids().zip(&old.sources) {
        let (event, name) = (&had.schema[id], &had.schema[id].name);
        if source.is_none() && !event.goes_out() {
            continue;
        }
        let twin_id = has.schema.find(name).ok_or_else(|| format!("they drop `{name}`"))?;
        let twin = &has.schema[twin_id];
        let route = |it: &Event| (it.to.as_ref().map(|to| topics.remapped(to)), it.is_action);
        let has_same_fallback = || {
            same_fallback((had, id), (has, twin_id))
                && (had.behaviour(id).fallback.is_none()
                    || had.key_fields(id) == has.key_fields(twin_id))
        };
        return Err(if (source, route(event)) != (&new.sources[twin_id.0 as usize], route(twin)) {
            format!("they put `{name}` on another topic")
        } else if event.ros_type != twin.ros_type
            || event.goes_out() && !are_laid_out_alike(&event.fields, &twin.fields)
        {
            format!("they give `{name}` another type")
        } else if event.is_action && !has_same_fallback() {
            format!("they send something else when `{name}` is blocked")
        } else {
            continue;
        });
    }
    Ok(())
}

/// Domains and defaults may differ.
fn are_laid_out_alike(first: &[Slot], second: &[Slot]) -> bool {
    let is_alike = |(a, b): (&Slot, &Slot)| {
        (&a.name, a.offset, a.is_stored()) == (&b.name, b.offset, b.is_stored())
            && match (&a.shape, &b.shape) {
                (Shape::Scalar(a), Shape::Scalar(b)) => (&a.kind, &a.unit) == (&b.kind, &b.unit),
                (Shape::Record(a), Shape::Record(b)) => are_laid_out_alike(a, b),
                (Shape::Array(a), Shape::Array(b)) => {
                    let [x, y] = [a, b].map(|it| std::slice::from_ref(&it.element));
                    a.fixed_len == b.fixed_len && are_laid_out_alike(x, y)
                }
                _ => false,
            }
    };
    first.len() == second.len() && first.iter().zip(second).all(is_alike)
}
