//! Lowers a typed program into the IR. The meaning of every operator is written here, once.
//!
//! Each construct has a module, and in it a struct that owns the construct's state; [`context`]
//! lists them. The lowering is naive on purpose: it stores every field and works out every detail
//! of a verdict, and the IR's builder drops what nothing reads.

mod automaton;
mod context;
mod entry;
mod error;
mod expr;
mod future;
mod gate;
mod live;
mod margin;
mod model;
mod probe;
mod query;
mod record;
mod report;
mod samples;
mod silence;
mod slice;
mod step;
mod temporal;
mod time;

use std::collections::BTreeMap;

use wai_ir::Module;
use wai_ir::report::Detail;
use wai_program::{CheckId, Program, Repair};
use wai_schema::EventId;

use crate::context::{Host, Lowering, lower_for};
pub use crate::error::{Error, Refusal};
pub use crate::live::{Handling, LiveModule, Loss, Order, Piece, lower_live, var_words};
pub use crate::model::{Interests, Question, lower_model};
pub use crate::probe::{Conditions, Probed, lower_with_probes};
pub use crate::record::record_bytes;
pub use crate::samples::Sampling;

pub fn lower(program: &Program, detail: Detail) -> Result<Module, Error> {
    lower_sampled(program, detail, &[])
}

pub fn lower_sampled(
    program: &Program,
    detail: Detail,
    sampling: &Sampling,
) -> Result<Module, Error> {
    lower_for(program, detail, Host { sampling, ..Host::default() }, |cx, _| cx.b.finish())
}

/// For an action and a check, why `repair nearest` cannot steer by all of that check.
pub type Unrepaired = BTreeMap<(EventId, CheckId), &'static str>;

pub fn unrepaired(program: &Program) -> Unrepaired {
    if !program.behaviours.iter().any(|behaviour| behaviour.repair == Some(Repair::Nearest)) {
        return Unrepaired::new();
    }
    lower_for(program, Detail::Holds, Host::default(), |cx, _| cx.unrepaired.take())
        .unwrap_or_default()
}
