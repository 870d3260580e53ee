//! The tree of `follows` and `never`. A letter is an expression: a name, perhaps with a filter.

use crate::ast::{ExprId, Name};
use crate::problem::Span;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub is_never: bool,
    /// The two words that open it.
    pub opening: Span,
    pub formalism: Formalism,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formalism {
    Ere(Ere),
    Fsm(Vec<State>),
    Cfg(Vec<Rule>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ere {
    /// Also `any` and `empty`.
    Letter(ExprId),
    Sequence(Vec<Ere>),
    Either(Vec<Ere>),
    Both(Vec<Ere>),
    Not(Box<Ere>),
    Repeat {
        part: Box<Ere>,
        may_skip: bool,
        may_repeat: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub name: Name,
    pub transitions: Vec<(ExprId, Name)>,
}

/// `head -> a b | c`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub head: Name,
    pub bodies: Vec<Vec<ExprId>>,
}

// Runs of one operator fold into one node, so that only brackets nest.
impl Ere {
    pub(crate) fn of(mut parts: Vec<Ere>, join: fn(Vec<Ere>) -> Ere) -> Ere {
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    }

    pub(crate) fn negated(self) -> Ere {
        if let Ere::Not(inner) = self { *inner } else { Ere::Not(Box::new(self)) }
    }

    pub(crate) fn repeated(self, skips: bool, repeats: bool) -> Ere {
        match self {
            Ere::Repeat { part, may_skip, may_repeat } => {
                Ere::Repeat { part, may_skip: may_skip || skips, may_repeat: may_repeat || repeats }
            }
            part => Ere::Repeat { part: Box::new(part), may_skip: skips, may_repeat: repeats },
        }
    }
}
