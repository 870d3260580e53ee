//! The past operators, and all that passes other than the lowering need to know of each.

use crate::expr::{Bound, Clock, ExprId};

/// Each is monotone: it is never made false by an operand that is true more often, nor by more
/// steps before the first. So after a reload, one that is true of what it has seen is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Past {
    /// `prev p`. `rises(p)` is `p and prev not p`, and `falls(p)` is `not p and prev p`.
    Prev(ExprId),
    /// `p since q`. `once q` is `true since q`, and `historically p` is `not once not p`.
    Since(Bound, ExprId, ExprId),
    /// `held(p, nanoseconds)`.
    Held(ExprId, i64),
}

/// When an operator looks at its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Looks {
    /// At one earlier step, so its truth belongs to the present step and is gone after it.
    AtOneStep,
    /// At each step within its bound.
    AtSteps,
    /// Between steps too. It is then true only while its [`Past::cause`] is.
    AtAllTimes,
}

impl Past {
    pub fn operands_mut(&mut self) -> Vec<&mut ExprId> {
        match self {
            Past::Prev(p) | Past::Held(p, _) => vec![p],
            Past::Since(_, p, q) => vec![p, q],
        }
    }

    pub fn operands(mut self) -> Vec<ExprId> {
        self.operands_mut().into_iter().map(|operand| *operand).collect()
    }

    /// How far back it looks. All of the past is from 0 steps with no end.
    pub fn bound(self) -> Bound {
        match self {
            Past::Prev(_) => Bound { clock: Clock::Steps, from: 1, to: Some(1) },
            Past::Since(bound, ..) => bound,
            Past::Held(_, time) => Bound { clock: Clock::Nanoseconds, from: 0, to: Some(time) },
        }
    }

    pub fn looks(self) -> Looks {
        match self {
            Past::Prev(_) => Looks::AtOneStep,
            Past::Since(..) => Looks::AtSteps,
            Past::Held(..) => Looks::AtAllTimes,
        }
    }

    /// The operand that has to have been true for the operator to be.
    pub fn cause(self) -> ExprId {
        match self {
            Past::Prev(p) | Past::Held(p, _) | Past::Since(_, _, p) => p,
        }
    }

    /// Whether one more step can change it, though its operands stay as they were.
    pub fn counts_steps(self) -> bool {
        match self {
            Past::Prev(_) => true,
            Past::Since(Bound { clock, from, to }, ..) => {
                clock == Clock::Steps && (from > 0 || to.is_some())
            }
            Past::Held(..) => false,
        }
    }
}
