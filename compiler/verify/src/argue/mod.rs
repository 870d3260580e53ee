//! Proofs from the rules alone, on a [`Sketch`] of one moment.
//!
//! What the gate lets out is either its fallback, or has passed each hard check, `limit` and `halt`.
//! So a claim holds if it follows from those. How an action was repaired, and what the other rules
//! cost to follow, then play no part.

pub(crate) mod audit;
mod claims;
mod impasses;
mod lemmas;
mod promises;
mod resorts;
mod windows;

use wai_program::{Constant, Expr, Program};
use wai_schema::EventId;

pub(crate) use self::claims::follows_from_rules;
pub(crate) use self::impasses::clash_after;
pub(crate) use self::resorts::{checks_met_by_fallback, has_last_resort};
use crate::sketch::Given;

fn fallback(program: &Program, action: EventId) -> Option<Given> {
    let data = Some(program.behaviour(action).fallback.clone()?);
    Some(Given {
        data,
        keys: program.key_fields(action).to_vec(),
        is_arriving: true,
        is_repeat: false,
    })
}

/// Whether the fallback can always go out. If it cannot, what it should replace stays in force.
fn can_fall_back(program: &Program, action: EventId) -> bool {
    let (behaviour, mut is_constant) = (program.behaviour(action), true);
    behaviour.fallback.iter().for_each(|data| {
        data.for_each_expr(&mut |it| {
            is_constant &= matches!(program.exprs[it], Expr::Const(it) if it != Constant::Unknown)
        })
    });
    is_constant || behaviour.last_known.is_some()
}
