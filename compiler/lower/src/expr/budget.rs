//! Limits on the code that expressions become, and on the loops in it.
//!
//! The front end counts each expression once. Here one may be worked out for every element, in
//! every loop around it and at every event, and those multiply.

use wai_ir::Value;
use wai_program::ExprId;

use super::env::Env;
use crate::{Lowering, Refusal};

/// How many expressions may be worked out, beside a few times for each that the program has.
const MAX_EVALUATIONS: usize = 4_000_000;
const EVALUATIONS_EACH: usize = 32;
/// How often the innermost body of nested reductions may run, where their lengths are constants.
const MAX_TURNS: u64 = 1 << 32;

/// Counts one evaluation. Once the program is refused, none is made.
pub(super) fn may_evaluate(cx: &Lowering<'_>, expr: ExprId) -> bool {
    cx.evaluations.update(|count| count + 1);
    if cx.evaluations.get() > MAX_EVALUATIONS + EVALUATIONS_EACH * cx.exprs.len() {
        cx.refuse_expr(Refusal::TooMuchCode { most: MAX_EVALUATIONS }, expr);
    }
    !cx.is_refused()
}

impl Env {
    pub(super) fn limit_turns(&self, cx: &Lowering<'_>, reduction: ExprId, len: Value) {
        let lens = self.indices.iter().map(|&(.., outer)| outer).chain([len]);
        if lens.filter_map(|len| cx.b.constant(len)).fold(1, u64::saturating_mul) > MAX_TURNS {
            cx.refuse_expr(Refusal::TooManyTurns { most: MAX_TURNS }, reduction);
        }
    }
}
