//! Proofs about a rule set, comparisons of two, and the best action in a given state. See
//! `docs/verify.md`.

mod closed;
mod output;
mod reach;
mod solve;
mod verify;

pub use closed::Hunter;
pub use output::{
    show_record, show_situation, show_slip, write_answer, write_comparison, write_trace,
};
pub use reach::SearchOptions;
pub use solve::{Choice, Solution, SolveError, Solver, write_solution};
pub use verify::{Totals, verify, verify_hunting, verify_with};
pub use wai_verify::{
    Answer, Cancel, Cited, Comparison, Difference, Error, Extent, Obstacle, Optimality, Optimum,
    Options, Question, Record, Relation, Slip, Standing, diff, is_plainly_no_looser,
};
