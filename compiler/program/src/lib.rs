//! The typed program: what the front end makes and the lowering reads.
//!
//! Modules are instantiated, `const`, `let` and `fn` are inlined, units are plain arithmetic,
//! and records and arrays are taken apart, so every expression is a scalar.

mod expr;
mod facts;
pub mod fold;
mod item;
mod lasting;
mod model;
mod omission;
#[allow(unsafe_code)]
mod origin;
mod outlook;
mod past;
mod pattern;
pub mod query;
mod route;
mod test_block;
mod timing;
mod trajectory;
mod zone;

pub use expr::{
    Arithmetic, Bound, Clock, Comparison, Constant, Expr, ExprId, Exprs, Math, Path, PathStep,
    Reduction, Ty, UnitScale, datatype,
};
pub use facts::{Facts, IdSet};
pub use item::{
    Behaviour, Check, CheckId, Class, Data, Effect, Formula, Item, Location, Program, QueryId,
    Repair, Rule, RuleId, Severity, Slicing, SlicingId, Steps, Var, VarId, Watch,
};
pub use lasting::Lasting;
pub use model::{Draw, DrawKind, MAX_MASKED_OPTIONS, MAX_TRIALS, Model};
pub use omission::{Fix, Omission, Unfit, Unstated};
pub use origin::Origin;
pub use outlook::{Literal, MAX_CARRIED, Outlook, Unmonitorable};
pub use past::{Looks, Past};
pub use pattern::{Automaton, Machine, Pattern, StateNote};
pub use route::Stage;
pub use test_block::{Expectation, Test, TestLine};
pub use trajectory::Trajectory;
pub use zone::{Outline, Zone};
