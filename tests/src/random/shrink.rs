//! Making a failing case small.

use super::Case;
use crate::model::{Cell, Expr, Op, Plan, Query, Reference, Ty, Val, Verb};

/// Changes a case, and says whether it could.
type Edit = Box<dyn Fn(&mut Case) -> bool>;

/// The smallest case found that still `fails`. Some that it tries do not compile.
pub fn shrink(mut case: Case, mut fails: impl FnMut(&Case) -> bool) -> Case {
    let passes: [fn(&Case) -> Vec<Edit>; 6] =
        [of_items, of_trace, of_declarations, of_clauses, of_exprs, of_arrays];
    let mut has_shrunk = true;
    while std::mem::take(&mut has_shrunk) {
        for pass in passes {
            let (mut edits, mut next) = (pass(&case), 0);
            while let Some(edit) = edits.get(next) {
                let mut smaller = case.clone();
                if edit(&mut smaller) && is_valid(&smaller) && fails(&smaller) {
                    (edits, case, has_shrunk) = (pass(&smaller), smaller, true);
                } else {
                    next += 1;
                }
            }
        }
    }
    case
}

fn is_valid(case: &Case) -> bool {
    !case.trace.is_empty() && Plan::of(&case.program).is_well_formed(&case.program)
}

fn always(change: impl Fn(&mut Case) + 'static) -> Edit {
    Box::new(move |case| {
        change(case);
        true
    })
}

fn of_items(case: &Case) -> Vec<Edit> {
    let items = 0..case.program.items.len();
    items.map(|index| always(move |case| drop(case.program.items.remove(index)))).collect()
}

fn of_trace(case: &Case) -> Vec<Edit> {
    let len = case.trace.len();
    let sizes = [len / 2, len / 4, len / 8, 1].into_iter();
    let ranges = sizes.filter(|&size| size > 0 && size * 50 > len).flat_map(|size| {
        (0..=len - size).rev().step_by(size).map(move |start| start..start + size)
    });
    ranges.map(|range| always(move |case| drop(case.trace.drain(range.clone())))).collect()
}

fn of_declarations(case: &Case) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for (event, declared) in case.program.events.iter().enumerate().rev() {
        edits.push(Box::new(move |case| remove_event(case, event)));
        for field in (0..declared.fields.len()).rev() {
            edits.push(Box::new(move |case| remove_field(case, event, field)));
        }
    }
    for var in 0..case.program.vars.len() {
        edits.push(Box::new(move |case| remove_var(case, var)));
    }
    edits
}

fn of_clauses(case: &Case) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for (at, item) in case.program.items.iter().enumerate() {
        edits.push(Box::new(move |case| case.program.items[at].schedule.take().is_some()));
        edits.push(Box::new(move |case| case.program.items[at].capacity.take().is_some()));
        edits.push(Box::new(move |case| {
            !std::mem::take(&mut case.program.items[at].keys).is_empty()
        }));
        for effect in (0..item.effects.len()).filter(|_| item.effects.len() > 1) {
            edits.push(always(move |case| drop(case.program.items[at].effects.remove(effect))));
        }
    }
    for at in 0..case.program.vars.len() {
        edits.push(Box::new(move |case| {
            !std::mem::take(&mut case.program.vars[at].keys).is_empty()
        }));
        edits.push(Box::new(move |case| case.program.vars[at].domain.take().is_some()));
    }
    for (at, event) in case.program.events.iter().enumerate() {
        edits.push(Box::new(move |case| case.program.events[at].stale.take().is_some()));
        edits.push(Box::new(move |case| case.program.events[at].fallback.take().is_some()));
        edits.push(Box::new(move |case| std::mem::take(&mut case.program.events[at].is_repaired)));
        let Some(query) = &event.query else { continue };
        let mut of_query = |change: Box<dyn Fn(&mut Query) -> bool>| {
            edits.push(Box::new(move |case| {
                case.program.events[at].query.as_mut().is_some_and(&change)
            }))
        };
        of_query(Box::new(|query| query.role.take().is_some()));
        of_query(Box::new(|query| query.capacity.take().is_some()));
        for clause in 1..query.clauses.len() {
            of_query(Box::new(move |query| query.clauses.remove(clause).ty == Ty::Syntax));
        }
    }
    edits
}

fn of_exprs(case: &Case) -> Vec<Edit> {
    let mut program = case.program.clone();
    let roots = program.roots_mut().into_iter().enumerate();
    let changes = roots.flat_map(|(at, root)| simpler(root).into_iter().map(move |it| (at, it)));
    changes
        .map(|(at, new)| always(move |case| *case.program.roots_mut()[at] = new.clone()))
        .collect()
}

fn of_arrays(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (index, stamped) in case.trace.iter().enumerate().take(4) {
        for (field, cell) in stamped.event.iter().flat_map(|(_, record)| record).enumerate() {
            let Cell::Many(elements) = cell else { continue };
            for at in 0..elements.len() {
                let rest = Cell::Many([&elements[..at], &elements[at + 1..]].concat());
                edits.push(always(move |case| {
                    case.trace[index].event.as_mut().unwrap().1[field] = rest.clone()
                }));
            }
        }
    }
    edits
}

/// Moves a position down to close the gap at `removed`. Says whether it was not that one.
fn close_gap(position: &mut usize, removed: usize) -> bool {
    let is_other = *position != removed;
    *position -= usize::from(*position > removed);
    is_other
}

fn remove_var(case: &mut Case, var: usize) -> bool {
    let mut is_unused = true;
    case.program.vars.remove(var);
    case.program.for_each_reference(&mut |reference| {
        if let Reference::Var(other) = reference {
            is_unused &= close_gap(other, var);
        }
    });
    is_unused
}

/// Its lines stay in the trace to tell the time.
fn remove_event(case: &mut Case, event: usize) -> bool {
    let mut is_unused = true;
    case.program.events.remove(event);
    case.program.for_each_reference(&mut |reference| {
        if let Reference::Event(other) | Reference::Field((other, _)) = reference {
            is_unused &= close_gap(other, event);
        }
    });
    for line in &mut case.trace {
        line.event.take_if(|(other, _)| !close_gap(other, event));
    }
    is_unused
}

fn remove_field(case: &mut Case, event: usize, field: usize) -> bool {
    let declared = &mut case.program.events[event];
    declared.fields.remove(field);
    let mut is_unused = !declared.fields.is_empty();
    let columns = declared.query.iter_mut().map(|query| &mut query.columns);
    let effects = case.program.items.iter_mut().flat_map(|item| &mut item.effects);
    let emitted = effects.filter(|it| it.verb == Verb::Emit(event)).map(|it| &mut it.args);
    declared
        .fallback
        .iter_mut()
        .chain(columns)
        .chain(emitted)
        .for_each(|it| drop(it.remove(field)));
    case.program.for_each_reference(&mut |reference| match reference {
        Reference::Field((owner, other)) if *owner == event => is_unused &= close_gap(other, field),
        _ => {}
    });
    let records = case.trace.iter_mut().flat_map(|line| &mut line.event);
    records.filter(|it| it.0 == event).for_each(|it| drop(it.1.remove(field)));
    is_unused
}

/// `expr` with one node replaced by one of the same type from inside it, or without one filter.
fn simpler(expr: &Expr) -> Vec<Expr> {
    let mut found = Vec::new();
    hoist(expr, expr, &mut found);
    match (expr.op, expr.args.first()) {
        (Op::Occurs(_), Some(_)) => found.push(Expr::new(expr.ty, expr.op, [])),
        (Op::Stream(..) | Op::Tag(..), Some(filter)) if !matches!(filter.op, Op::Literal(_)) => {
            found.push(expr.clone());
            found.last_mut().unwrap().args[0] = Expr::literal(Ty::Bool, Val::Bool(true));
        }
        _ => {}
    }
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
