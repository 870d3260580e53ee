//! What the gate promises of each action that it lets out, as formulas.

use wai_program::{
    Check, Comparison, Constant, Effect, Expr, ExprId, Exprs, Formula, Item, Path, PathStep,
    Program, Reduction, Repair, Rule, Severity, SlicingId, Trajectory, Ty, fold,
};
use wai_schema::{EventId, Kind, Shape, Slot};

use crate::sketch::{Sight, Viewpoint, slot_at};

/// A formula that is true, as the gate sees it, of a proposal that has just gone out.
#[derive(Clone)]
pub(super) struct Promise {
    pub action: EventId,
    pub formula: ExprId,
    pub item: Item,
    /// Whether it stays true for as long as the action, or what it is tightened to, stands.
    pub lasts: bool,
}

/// Adds their formulas to the program.
pub(super) fn promises(program: &mut Program, action: EventId) -> Vec<Promise> {
    let (mut exprs, mut promises) = (std::mem::take(&mut program.exprs), Vec::new());
    let mut promise = |exprs: &Exprs, formula, item: &Item, lasts: bool| {
        let facts = exprs.facts(formula);
        // The checks of a standing trajectory see what is left of it, and not all that went out.
        let is_about_whole = Trajectory::of(&program.schema[action]).is_none()
            || *facts.names == [action]
                && facts.vars.is_empty()
                && !facts.moves_with_time
                && !facts.has_past;
        let lasts = lasts
            && is_about_whole
            && !facts.recalls.contains(&action)
            && !exprs.contains(formula, |it| matches!(it, Expr::Past(past) if past.counts_steps()));
        promises.push(Promise { action, formula, item: item.clone(), lasts });
    };
    for check in program.checks.iter().filter(|check| check.gates.contains(&action)) {
        for formula in demands(&mut exprs, check) {
            promise(&exprs, formula, &check.item, true);
        }
        if let (Severity::Hard, &Formula::Query(query)) = (check.severity, &check.formula)
            && let Some(cap) = super::windows::cap(&mut exprs, program, &program[query], action)
        {
            promise(&exprs, cap, &check.item, false);
        }
    }
    let is_rewritten = is_rewritten(program, action);
    for rule in &program.rules {
        let roots = rule.roots();
        let lasts = roots.iter().all(|&root| !exprs.facts(root).recalls.contains(&action));
        for &(condition, ref effect) in &rule.effects {
            // Rules read the proposal, and not what is made of it.
            let mut reads_proposal = exprs.facts(condition).fields.contains(&action);
            effect.for_each_expr(|it| reads_proposal |= exprs.facts(it).fields.contains(&action));
            let is_idle = exprs.add(Expr::Not(condition), Ty::Bool);
            match *effect {
                _ if reads_proposal && is_rewritten => {}
                Effect::Halt => promise(&exprs, is_idle, &rule.item, lasts),
                // The nearest point is found in rounded arithmetic, and only checks judge it.
                Effect::Limit { action: limited, ref path, low, high }
                    if limited == action
                        && program.behaviour(action).repair != Some(Repair::Nearest)
                        && let Some(inside) =
                            within(&mut exprs, program, (action, path), [low, high]) =>
                {
                    let formula = exprs.add(Expr::Or([is_idle, inside].into()), Ty::Bool);
                    promise(&exprs, formula, &rule.item, lasts)
                }
                Effect::SetField(stopped, _, value) | Effect::Scale(stopped, value)
                    if stopped == action && exprs[value] == Expr::Const(fold::float(0.0)) =>
                {
                    for is_zero in zeros(&mut exprs, program, action, (rule, effect)) {
                        let formula = exprs.add(Expr::Or([is_idle, is_zero].into()), Ty::Bool);
                        promise(&exprs, formula, &rule.item, lasts)
                    }
                }
                _ => {}
            }
        }
    }
    program.exprs = exprs;
    promises
}

pub(super) fn is_rewritten(program: &Program, action: EventId) -> bool {
    program.behaviour(action).repair.is_some() || program.rules.iter().any(|it| it.rewrites(action))
}

/// The parts of what a check demands of the present.
fn demands(exprs: &mut Exprs, check: &Check) -> Vec<ExprId> {
    let formula = match check.formula {
        Formula::Expr(formula) if !exprs.facts(formula).has_future => Some(formula),
        Formula::Expr(_) => check.implied,
        Formula::Pattern(_) | Formula::Query(_) => None,
    };
    match (formula, check.severity) {
        (Some(formula), Severity::Hard) => match &exprs[formula] {
            Expr::And(parts) => parts.to_vec(),
            _ => vec![formula],
        },
        // It holds while it waits.
        (Some(formula), Severity::Assumption) => {
            let always = exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
            vec![exprs.add(Expr::OrElse(formula, always), Ty::Bool)]
        }
        _ => Vec::new(),
    }
}

/// For each rate that an effect takes to zero, and that nothing moves from there, that it is zero.
fn zeros(
    exprs: &mut Exprs,
    program: &Program,
    action: EventId,
    (rule, effect): (&Rule, &Effect),
) -> Vec<ExprId> {
    let (event, mut rates) = (&program.schema[action], Vec::new());
    if program.behaviour(action).repair == Some(Repair::Nearest) || Trajectory::of(event).is_some()
    {
        return Vec::new();
    }
    list_rates(&event.fields, &mut Vec::new(), &mut rates);
    let end =
        |it| if let Expr::Const(constant) = exprs[it] { fold::to_f64(constant) } else { f64::NAN };
    rates.retain(|rate| {
        let moves = |other: &Rule, it: &Effect| match *it {
            Effect::Limit { action: limited, ref path, low, high } => {
                limited == action && path == rate && !(end(low)..=end(high)).contains(&0.0)
            }
            Effect::SetField(set, ref path, value) if matches!(effect, Effect::SetField(..)) => {
                set == action && path == rate && other.priority > rule.priority && end(value) != 0.0
            }
            _ => false,
        };
        !matches!(effect, Effect::SetField(_, path, _) if path != rate)
            && !program.rules.iter().any(|other| other.effects.iter().any(|it| moves(other, &it.1)))
    });
    let zero = exprs.add(Expr::Const(fold::float(0.0)), Ty::Float);
    let each = rates.into_iter().map(|rate| {
        let field = exprs.add(Expr::Field(action, rate), Ty::Float);
        exprs.add(Expr::Compare(Comparison::Equal, field, zero, None), Ty::Bool)
    });
    each.collect()
}

/// Those outside arrays that are always finite.
fn list_rates(slots: &[Slot], path: &mut Vec<PathStep>, rates: &mut Vec<Path>) {
    for (at, slot) in (0..).zip(slots) {
        path.push(PathStep::Member(at));
        match &slot.shape {
            Shape::Scalar(it) if it.is_rate() && !it.may_be_nonfinite => {
                rates.push(path[..].into())
            }
            Shape::Record(fields) => list_rates(fields, path, rates),
            _ => {}
        }
        path.pop();
    }
}

/// That the field, or each element of the array, lies between the ends unless it is NaN.
pub(super) fn within(
    exprs: &mut Exprs,
    program: &Program,
    (action, path): (EventId, &Path),
    ends: [ExprId; 2],
) -> Option<ExprId> {
    let slot = slot_at(&program.schema[action], path)?;
    let (shape, index) = match &slot.shape {
        Shape::Array(array) => (&array.element.shape, Some(exprs.add(Expr::Index(0), Ty::Int))),
        shape => (shape, None),
    };
    let Shape::Scalar(scalar) = shape else { return None };
    let ty = if scalar.kind.is_float() { Ty::Float } else { Ty::Int };
    ends.iter().all(|&end| exprs.ty(end) == ty).then_some(())?;
    let [low, high] = match scalar.kind {
        Kind::F32 => ends.map(|end| exprs.add(Expr::RoundToF32(end), ty)),
        _ => ends,
    };
    let whole = path.iter().copied().chain(index.map(PathStep::Element)).collect();
    let field = exprs.add(Expr::Field(action, whole), ty);
    let len = exprs.add(Expr::Len(action, path.clone()), Ty::Int);
    let mut add = |expr| exprs.add(expr, Ty::Bool);
    let sides = [(low, field), (field, high)];
    let sides = sides.map(|(a, b)| add(Expr::Compare(Comparison::LessEqual, a, b, None)));
    let (is_known, is_inside) = (add(Expr::Known(field)), add(Expr::And(sides.into())));
    let body = add(Expr::Implies(is_known, is_inside));
    if index.is_none() {
        return Some(body);
    }
    let filter = add(Expr::Const(Constant::Bool(true)));
    let all = add(Expr::Reduce { op: Reduction::All, index: 0, len, element: None, filter, body });
    Some(add(Expr::OrElse(all, filter)))
}

impl Promise {
    /// How the gate reads it, for a claim in a slice of `claimed`.
    pub fn viewpoint(&self, program: &Program, claimed: Option<SlicingId>) -> Viewpoint {
        let mut viewpoint = Viewpoint::of(&self.item, Sight::Gate);
        if let Some((own, claimed)) = self.item.slicing.zip(claimed) {
            viewpoint.slice = Some(if self.covers(program, own, claimed) { claimed } else { own });
        }
        viewpoint
    }

    /// Whether it holds in each slice in which the claim is judged. If not, it holds in some slice.
    pub fn covers(&self, program: &Program, own: SlicingId, claimed: SlicingId) -> bool {
        let (mine, theirs) = (&program[own], &program[claimed]);
        let names = |id: SlicingId| program[id].keys.iter().map(|key| &key.0);
        let are_bound_alike = mine.bindings.iter().all(|(event, fields)| {
            theirs.bindings.iter().all(|other| other.0 != *event || other.1 == *fields)
        });
        let has_whole_key =
            program.key_mask(own, self.action).count_ones() as usize == mine.keys.len();
        // An action with no key is judged in every slice, and again when one of its steps makes one.
        let hears_of_each_key = mine.keys.len() == 1
            && theirs.bindings.iter().filter(|it| program.key_mask(claimed, it.0) != 0).all(|it| {
                program.key_mask(own, it.0) != 0
                    && program.exprs.facts(self.formula).names.contains(&it.0)
            });
        names(own).eq(names(claimed)) && are_bound_alike && (has_whole_key || hears_of_each_key)
    }
}
