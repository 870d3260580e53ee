//! What the arguments from the rules say of a program, for tests to hold against traces.

use std::time::{Duration, Instant};

use wai_program::{Check, CheckId, Class, Formula, IdSet, Item, Program, Severity, Steps};

use crate::Error;
use crate::model::Model;
use crate::stand_in::{are_keys_independent, harmless, unslice};

pub struct Argued {
    /// With further checks, which change nothing that the gate does.
    pub program: Program,
    /// Claims that follow from the rules, and so are never reported.
    pub claims: Vec<CheckId>,
    /// A proposal that meets the first, which is soft, does not violate the second.
    pub harmless: Vec<[CheckId; 2]>,
    /// If each key of the program fares as the events with that key or none do here.
    pub one_key: Option<Program>,
}

pub fn argued(original: &Program) -> Result<Argued, Error> {
    let Model { mut program, claims, .. } = Model::new(original)?;
    let follows = |&claim: &CheckId| {
        super::follows_from_rules(&program, claim, Instant::now() + Duration::from_millis(500))
    };
    let mut claims: Vec<_> =
        claims.iter().flatten().map(|claim| claim.check).filter(follows).collect();
    let action = program
        .schema
        .ids()
        .find(|&id| program.schema[id].is_action && !program.schema[id].is_emitted);
    for (bound, action) in
        super::windows::bounds(&mut program).into_iter().zip(action.into_iter().cycle())
    {
        let (gates, name) = (IdSet::from_iter([action]), format!("bound{}", program.checks.len()));
        let item = Item {
            name,
            steps: Steps { events: gates.clone(), ..Steps::default() },
            ..Item::default()
        };
        let (severity, class, formula) = (Severity::Claim, Class::Lr, Formula::Expr(bound));
        claims.push(CheckId(program.checks.len() as u32));
        program.checks.push(Check {
            item,
            severity,
            class,
            gates,
            is_precondition: true,
            formula,
            implied: None,
        });
    }
    let mut pairs = Vec::new();
    for (id, check) in (0..).map(CheckId).zip(&original.checks) {
        if let (Formula::Expr(formula), Severity::Hard, [_]) =
            (&check.formula, check.severity, &*check.gates)
            && program.exprs.facts(*formula).has_future
            && let Some(formula) = harmless(&mut program.exprs, *formula, check.implied)
        {
            let (formula, severity) = (Formula::Expr(formula), Severity::Soft { weight: 1.0 });
            let mut soft = Check { formula, severity, implied: None, ..check.clone() };
            soft.item.name.push('!');
            pairs.push([CheckId(program.checks.len() as u32), id]);
            program.checks.push(soft);
        }
    }
    let is_independent = !original.slicings.is_empty() && are_keys_independent(original);
    let one_key = is_independent.then(|| unslice(original.clone())).flatten();
    Ok(Argued { program, claims, harmless: pairs, one_key })
}
