//! Choosing an action by a formula of its context.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Ty, Unary};

use crate::term::{Assignment, Node, Term, Terms};

/// A term for each of the action's fields.
pub(super) type Choice = Vec<Term>;

/// The terms in `cone` that depend on the variables.
pub(super) fn dependents(terms: &Terms, cone: &[Term], vars: &[Term]) -> BTreeSet<Term> {
    let mut found = BTreeSet::from_iter(vars.iter().copied());
    for &term in cone {
        terms[term].for_each_operand(|operand| {
            if found.contains(&operand) {
                found.insert(term);
            }
        });
    }
    found
}

/// The demands, with each condition on the context alone at its worst.
pub(super) fn whatever_the_premises(
    terms: &mut Terms,
    demands: &[Term],
    fields: &[Term],
) -> Vec<Term> {
    let cone = terms.cone(demands);
    let dependent = dependents(terms, &cone, fields);
    // For each term, one that implies it and one that it implies.
    let mut bounds = FxHashMap::<Term, [Term; 2]>::default();
    for &term in &dependent {
        let of = |operand| bounds.get(&operand).copied().unwrap_or([Term::FALSE, Term::TRUE]);
        let both = match terms[term] {
            Node::Unary(Unary::Not, a) => [1, 0].map(|side| terms.not(of(a)[side])),
            Node::Binary(op @ (Binary::And | Binary::Or), a, b) if terms.ty(a) == Ty::Bool => {
                [0, 1].map(|side| terms.binary(op, of(a)[side], of(b)[side]))
            }
            _ => [term; 2],
        };
        bounds.insert(term, both);
    }
    demands.iter().map(|demand| bounds.get(demand).map_or(*demand, |both| both[0])).collect()
}

/// Puts each field, in turn, at or between the nearest values at which a comparison turns.
/// `values` meet the demands, and so does the result in the same context.
pub(super) fn generalise(
    terms: &mut Terms,
    demands: &[Term],
    fields: &[Term],
    mut values: Assignment,
) -> Choice {
    let (mut choice, mut check) = (Choice::new(), terms.tape(demands));
    let cone = terms.cone(demands);
    for (index, &field) in fields.iter().enumerate() {
        let (ty, present) = (terms.ty(field), terms.value(field, &values));
        let (dependent, mut edges) = (dependents(terms, &cone, &[field]), Vec::new());
        for &term in &dependent {
            use Binary::*;
            if let Node::Binary(Less | LessEqual | Equal | NotEqual | Xor, a, b) = terms[term] {
                for (side, other) in
                    [(a, b), (b, a)].into_iter().filter(|it| !dependent.contains(&it.1))
                {
                    invert(terms, &dependent, side, other, &mut edges, 12);
                }
            }
        }
        edges.retain(|&edge| terms.ty(edge) == ty);
        let edges = terms.substitute(&edges, |terms, var| {
            let at = fields.binary_search(&var).ok()?;
            Some(if at < index {
                choice[at]
            } else {
                terms.literal(terms.ty(var), terms.value(var, &values))
            })
        });
        let mut candidates = around(terms, &edges, ty, present, &values);
        if terms.range(field).floats().is_f32 {
            candidates.iter_mut().for_each(|it| *it = terms.unary(Unary::RoundToF32, *it));
        }
        let bits = terms.values(&candidates, &values);
        let fitting = candidates.into_iter().zip(bits).find(|&(candidate, bits)| {
            let (mine, its) = (terms.range(field).ints(), terms.range(candidate).ints());
            values.insert(field, bits);
            check.load(&values);
            check.all_hold() && mine.0 <= its.0 && its.1 <= mine.1
        });
        let (term, bits) = fitting.unwrap_or_else(|| (terms.literal(ty, present), present));
        values.insert(field, bits);
        choice.push(term);
    }
    choice
}

/// Values of the field at which `side` is about `target`.
fn invert(
    terms: &mut Terms,
    dependent: &BTreeSet<Term>,
    side: Term,
    target: Term,
    edges: &mut Vec<Term>,
    depth: u32,
) {
    use Binary::*;
    let next = match terms[side] {
        _ if depth == 0 || !dependent.contains(&side) => return,
        Node::Var(..) => return edges.push(target),
        Node::Unary(Unary::Negate, a) => vec![(a, terms.unary(Unary::Negate, target))],
        Node::Unary(Unary::Abs, a) => {
            vec![(a, terms.float(0.0)), (a, target), (a, terms.unary(Unary::Negate, target))]
        }
        Node::Unary(Unary::Sqrt, a) => vec![(a, terms.binary(Multiply, target, target))],
        Node::Unary(Unary::RoundToF32, a) => vec![(a, target)],
        Node::Unary(Unary::IntToFloat, a) => vec![(a, terms.unary(Unary::FloatToInt, target))],
        Node::Select(_, a, b) | Node::Binary(Min | Max, a, b) => vec![(a, target), (b, target)],
        Node::Binary(op, a, b) => match (op, dependent.contains(&a), dependent.contains(&b)) {
            (Subtract, true, false) if terms.constant(target) == Some(0) => vec![(a, b)],
            (Subtract, false, true) if terms.constant(target) == Some(0) => vec![(b, a)],
            (Add, true, false) => vec![(a, terms.binary(Subtract, target, b))],
            (Add, false, true) => vec![(b, terms.binary(Subtract, target, a))],
            (Subtract, true, false) => vec![(a, terms.binary(Add, target, b))],
            (Subtract, false, true) => vec![(b, terms.binary(Subtract, a, target))],
            (Divide, true, false) => vec![(a, terms.binary(Multiply, target, b))],
            (Multiply, true, false) if can_divide(terms, b) => {
                vec![(a, terms.binary(Divide, target, b))]
            }
            (Multiply, false, true) if can_divide(terms, a) => {
                vec![(b, terms.binary(Divide, target, a))]
            }
            _ => return,
        },
        _ => return,
    };
    next.into_iter()
        .for_each(|(side, target)| invert(terms, dependent, side, target, edges, depth - 1));
}

fn can_divide(terms: &Terms, divisor: Term) -> bool {
    terms.ty(divisor) == Ty::Float || terms.range(divisor).ints().0 > 0
}

/// Terms to try for a field that is now `present`. Those well clear of every edge come first,
/// since rounding cannot spoil them.
fn around(
    terms: &mut Terms,
    edges: &[Term],
    ty: Ty,
    present: u64,
    values: &Assignment,
) -> Vec<Term> {
    if ty == Ty::Bool {
        return edges.iter().flat_map(|&edge| [edge, terms.not(edge)]).collect();
    }
    let number = |bits: u64| if ty == Ty::Int { bits as i64 as f64 } else { f64::from_bits(bits) };
    let mut sorted: Vec<_> =
        terms.values(edges, values).into_iter().map(number).zip(edges.iter().copied()).collect();
    sorted.retain(|edge| edge.0.is_finite());
    // Of equal edges, one that moves with the context is the likelier cause.
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0).then(terms.constant(a.1).cmp(&terms.constant(b.1))));
    sorted.dedup_by_key(|edge| edge.1);
    let distinct: Vec<_> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
    let at = distinct.partition_point(|edges| edges[0].0 < number(present));
    let near = &distinct[at.saturating_sub(1)..distinct.len().min(at + 2)];
    let [one, two] =
        [1.0, 2.0].map(|it| if ty == Ty::Int { terms.int(it as i64) } else { terms.float(it) });
    let mut candidates = Vec::new();
    for pair in near.windows(2) {
        let halves = [pair[0], pair[1]].map(|edges| terms.binary(Binary::Divide, edges[0].1, two));
        candidates.push(terms.binary(Binary::Add, halves[0], halves[1]));
    }
    let edges = near.iter().flat_map(|edges| edges.iter().take(3).map(|edge| edge.1));
    let (direct, worked_out): (Vec<_>, Vec<_>) =
        edges.partition(|&edge| !matches!(terms[edge], Node::Binary(..)));
    if ty == Ty::Int {
        candidates.clear();
    }
    // An edge that is no result of arithmetic is exact, and simpler than any.
    candidates.splice(0..0, direct.iter().copied());
    for &edge in direct.iter().chain(&worked_out) {
        candidates.extend([Binary::Add, Binary::Subtract].map(|op| terms.binary(op, edge, one)));
    }
    candidates.extend(worked_out);
    candidates
}
