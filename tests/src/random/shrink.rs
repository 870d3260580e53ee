//! Making a failing case small.

use super::Case;
use crate::model::{Cell, Expr, Op, Plan};

/// The smallest case found that still `fails`.
pub fn shrink(mut case: Case, fails: impl Fn(&Case) -> bool) -> Case {
    let is_valid = |case: &Case| {
        !case.trace.is_empty() && Plan::of(&case.program).is_well_formed(&case.program)
    };
    let mut resume_at = 0;
    loop {
        let mut candidates: Vec<_> = smaller(&case).into_iter().enumerate().collect();
        let first = resume_at.min(candidates.len());
        candidates.rotate_left(first);
        match candidates.into_iter().find(|(_, candidate)| is_valid(candidate) && fails(candidate))
        {
            Some(found) => (resume_at, case) = found,
            None => return case,
        }
    }
}

fn smaller(case: &Case) -> Vec<Case> {
    let mut found = Vec::new();
    let mut edit = |change: &dyn Fn(&mut Case)| {
        found.push(case.clone());
        change(found.last_mut().unwrap());
    };
    for (index, item) in case.program.items.iter().enumerate() {
        edit(&|case| drop(case.program.items.remove(index)));
        if item.schedule.is_some() {
            edit(&|case| case.program.items[index].schedule = None);
        }
        for formula in simpler(&item.formula) {
            edit(&|case| case.program.items[index].formula = formula.clone());
        }
        for (at, effect) in item.effects.iter().enumerate() {
            if item.effects.len() > 1 {
                edit(&|case| drop(case.program.items[index].effects.remove(at)));
            }
            for (position, arg) in effect.args.iter().enumerate() {
                for arg in simpler(arg) {
                    edit(&|case| {
                        case.program.items[index].effects[at].args[position] = arg.clone()
                    });
                }
            }
        }
    }
    for (index, event) in case.program.events.iter().enumerate() {
        if event.stale.is_some() {
            edit(&|case| case.program.events[index].stale = None);
        }
        if event.fallback.is_some() {
            edit(&|case| case.program.events[index].fallback = None);
        }
    }
    let len = case.trace.len();
    for size in
        [len / 2, len / 4, len / 8, 1].into_iter().filter(|&size| size > 0 && size * 50 > len)
    {
        for start in (0..=len - size).rev().step_by(size) {
            edit(&|case| drop(case.trace.drain(start..start + size)));
        }
    }
    for (index, stamped) in case.trace.iter().enumerate().take(4) {
        for (field, cell) in stamped.event.iter().flat_map(|(_, record)| record).enumerate() {
            let Cell::Many(elements) = cell else { continue };
            for at in 0..elements.len() {
                let rest = Cell::Many([&elements[..at], &elements[at + 1..]].concat());
                edit(&|case| case.trace[index].event.as_mut().unwrap().1[field] = rest.clone());
            }
        }
    }
    found
}

/// `expr` with one node replaced by one of the same type from inside it.
fn simpler(expr: &Expr) -> Vec<Expr> {
    let mut found = Vec::new();
    hoist(expr, expr, &mut found);
    for (position, arg) in expr.args.iter().enumerate() {
        for arg in simpler(arg) {
            found.push(expr.clone());
            found.last_mut().unwrap().args[position] = arg;
        }
    }
    found
}

fn hoist(target: &Expr, from: &Expr, found: &mut Vec<Expr>) {
    for arg in from.args.iter().filter(|_| !matches!(from.op, Op::Reduce(..))) {
        if arg.ty != target.ty {
            hoist(target, arg, found);
        } else if !matches!(arg.op, Op::Literal(_)) {
            found.push(arg.clone());
        }
    }
}
