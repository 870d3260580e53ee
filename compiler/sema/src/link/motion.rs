//! Refuses comparisons whose truth may change more than once as time passes, since the gate
//! keeps one deadline for each.

use wai_program::Looks;
use wai_program::{Arithmetic, Comparison, Effect, Expr, ExprId, Exprs, Math, Ty};
use wai_schema::EventId;
use wai_syntax::Code;

use super::{Home, Linker};

/// How a number moves between steps. A bool is still: its comparisons have their own deadlines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Motion {
    Still,
    Affine,
    Monotone,
    Any,
}

fn motion(exprs: &Exprs, id: ExprId, known: &[(Motion, bool)]) -> Motion {
    use Motion::*;
    let of = |id: ExprId| known[id.0 as usize].0;
    let mut fastest = Still;
    exprs[id].for_each_operand(|operand| fastest = fastest.max(of(operand)));
    match exprs[id] {
        Expr::Now | Expr::Age(_) => Affine,
        Expr::Previous(..) | Expr::AsOf(..) => Still,
        _ if fastest == Still || exprs.ty(id) == Ty::Bool => Still,
        Expr::Arithmetic(op, a, b) => match (op, of(a), of(b)) {
            (Arithmetic::Add | Arithmetic::Subtract, Affine, Affine) => Affine,
            (Arithmetic::Divide, _, Still) if exprs.ty(id) == Ty::Float => fastest,
            (Arithmetic::Divide, _, Still) => fastest.max(Monotone),
            (Arithmetic::Divide | Arithmetic::Remainder, ..) => Any,
            (_, a, b) if a.min(b) != Still => Any,
            (Arithmetic::Min | Arithmetic::Max, ..) => fastest.max(Monotone),
            _ => fastest,
        },
        Expr::Negate(_) | Expr::ToFloat(_) | Expr::If(..) | Expr::OrElse(..) => fastest,
        Expr::Pick { index, .. } if of(index) == Still => fastest,
        Expr::Clamp(_, low, high) if of(low).max(of(high)) == Still => fastest.max(Monotone),
        Expr::Math(Math::Sqrt | Math::Floor | Math::Exp | Math::Ln | Math::Atan, _) => {
            fastest.max(Monotone)
        }
        Expr::ToInt(_) | Expr::RoundToF32(_) => fastest.max(Monotone),
        _ => Any,
    }
}

/// Whether the node itself may change its truth and change it back.
fn crosses_back(exprs: &Exprs, id: ExprId, known: &[(Motion, bool)]) -> bool {
    use Motion::*;
    let of = |id: ExprId| known[id.0 as usize].0;
    match exprs[id] {
        Expr::Compare(op, a, b, _) => match (of(a).min(of(b)), of(a).max(of(b))) {
            (Still, Still) => false,
            // Each element of a reduction would cross at a time of its own.
            _ if exprs.facts(id).free_indices != 0 => true,
            _ if matches!(op, Comparison::Equal | Comparison::NotEqual) => true,
            (Still, Affine | Monotone) | (Affine, Affine) => false,
            _ => true,
        },
        Expr::Pick { index, .. } => of(index) != Still,
        // The state hides which of its parts move.
        Expr::Iterate { .. } => exprs.facts(id).moves_with_time,
        Expr::Field(_, ref path) => path.iter().any(
            |step| matches!(*step, wai_program::PathStep::Element(index) if of(index) != Still),
        ),
        _ => false,
    }
}

pub(super) fn refuse_crossing_back(linker: &mut Linker<'_>) {
    let (program, exprs) = (&linker.program, &linker.program.exprs);
    let mut known: Vec<(Motion, bool)> = Vec::with_capacity(exprs.len());
    for id in (0..exprs.len() as u32).map(ExprId) {
        let mut is_refused = crosses_back(exprs, id, &known);
        if !matches!(exprs[id], Expr::Previous(..) | Expr::AsOf(..))
            && !exprs[id].looks(Looks::AtOneStep)
        {
            exprs[id].for_each_operand(|operand| is_refused |= known[operand.0 as usize].1);
        }
        known.push((motion(exprs, id, &known), is_refused));
    }
    let stands = |action: EventId| program.behaviour(action).fallback.is_some();
    for judged in &linker.judged {
        let mut is_refused = false;
        let visit = |id: ExprId| is_refused |= known[id.0 as usize].1;
        match judged.home {
            Home::Check(at) => program.checks[at].formula.roots().iter().copied().for_each(visit),
            Home::Rule(at) => program.rules[at].for_each_expr(visit),
            Home::Claim(_) => {}
        }
        let gates_standing = || match judged.home {
            Home::Check(at) => program.checks[at].gates.iter().copied().any(stands),
            home => home.effects(program).any(|effect| match effect {
                Effect::Halt => program.schema.ids().any(stands),
                _ => effect.rewritten().is_some_and(stands),
            }),
        };
        let is_explicit = !judged.on.is_empty() || judged.checked.every.is_some();
        if is_refused && (!is_explicit || gates_standing()) {
            linker.diagnostics.push(judged.source.error(
                Code::NotMonotone,
                format!("`{}` has a comparison that may cross back as time passes", judged.source.name()),
                "compare `now` or an `age` with `<`, `<=`, `>` or `>=`, one bound at a time; or, \
                 if it gates no action with a fallback, judge it only `on` an event or `every` period",
            ));
        }
    }
}
