//! Asks Spacer for an inductive invariant that excludes a fault.

use std::time::Duration;

use z3::ast::{Ast, Bool, Dynamic, forall_const};
use z3::{Fixedpoint, FuncDecl, Params, SatResult, Sort};

use super::{Encoder, Precision};
use crate::term::{Term, Terms};

/// From a state, if `is_from_state`, and where the conditions hold: to a state, or to the fault.
pub(crate) struct Clause {
    pub is_from_state: bool,
    pub conditions: Vec<Term>,
    pub next: Option<Vec<Term>>,
}

/// `Unsat` if the fault cannot be reached.
pub(crate) fn query(
    terms: &mut Terms,
    state: &[Term],
    clauses: &[Clause],
    time: Duration,
) -> SatResult {
    let (engine, mut params) = (Fixedpoint::new(), Params::new());
    params.set_symbol("engine", "spacer");
    params.set_u32("timeout", crate::solve::milliseconds(time));
    engine.set_params(&params);
    let parts = |encoder: &Encoder<'_>, all: &[Term]| -> Vec<Dynamic> {
        all.iter()
            .flat_map(|&term| encoder.parts(term))
            .chain([encoder.largest.clone().into()])
            .collect()
    };
    let sorts: Vec<_> = parts(&Encoder::new(terms, state, &[], Precision::Linear), state)
        .iter()
        .map(Ast::get_sort)
        .collect();
    let reached = FuncDecl::new("reached", &sorts.iter().collect::<Vec<_>>(), &Sort::bool());
    let fault = FuncDecl::new("fault", &[], &Sort::bool());
    [&reached, &fault].into_iter().for_each(|relation| engine.register_relation(relation));
    let apply = |relation: &FuncDecl, args: &[Dynamic]| {
        let args: Vec<_> = args.iter().map(|arg| arg as &dyn Ast).collect();
        relation.apply(&args).as_bool().unwrap_or_else(|| unreachable!("a relation gives a bool"))
    };
    for Clause { is_from_state, conditions, next } in clauses {
        let cone = terms.cone(&[state, conditions, next.as_deref().unwrap_or_default()].concat());
        let encoder = Encoder::new(terms, &cone, conditions, Precision::Linear);
        let mut body = encoder.facts.clone();
        body.extend(conditions.iter().map(|&condition| encoder.bool(condition)));
        body.extend(is_from_state.then(|| apply(&reached, &parts(&encoder, state))));
        let head = match next {
            Some(next) => apply(&reached, &parts(&encoder, next)),
            None => apply(&fault, &[]),
        };
        let bound: Vec<_> = encoder.variables.iter().map(|it| it as &dyn Ast).collect();
        engine.add_rule(&forall_const(&bound, &[], &Bool::and(&body).implies(head)), None);
    }
    crate::limits::within(time, || engine.query(&apply(&fault, &[])))
}
