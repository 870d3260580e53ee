//! Adaptive stress testing: the likeliest path to a violation or a dilemma, in a model or in an
//! outside simulator.

mod closed;
mod diary;
mod goal;
mod html;
mod json;
mod law;
mod outside;
mod path;
mod report;
mod search;

pub use diary::Disturbance;
pub use goal::Wanted;
pub use path::{Finding, Path, Refusal};
pub use report::{Hunted, Report, Test};
pub use search::{Ending, Options};
pub use wai_harness::Process;
pub use wai_harness::SearchError as Error;
