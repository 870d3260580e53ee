//! Closed models: programs that make their own events.
//!
//! A [`Run`] takes one path, with draws that its caller makes. A [`Finite`] model gives every
//! successor of a state.

mod clocks;
mod finite;
mod graph;
mod law;
mod ltl;
mod menu;
mod record;
mod run;
mod stepper;

use std::sync::Arc;

pub use wai_gate::Judged;
use wai_gate::{BuildError, Detail, FeedError, Interests, ModelMonitor};
pub use wai_program::{Draw, DrawKind};
use wai_program::{ExprId, Program};
use wai_schema::{EventId, Kind, RecordRef, Seconds, Value};
use wai_trace::json::{write_text, write_value};

pub use self::finite::{Finite, Slot};
pub use self::graph::{Adjacency, Components, States};
pub use self::law::Law;
pub use self::ltl::Ltl;
pub use self::menu::{Menu, Proposal};
use self::record::DrawLayout;
pub use self::run::{Failure, Run, Snapshot, Stepped, note_checks};
pub use self::stepper::{Move, Stepper, Wishes};

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("this is no model: it has no event such as `event step every 100 ms`")]
    NoModel,
    #[error("no `var` or `let` without a temporal operator has a single value called `{0}`")]
    UnknownValue(String),
    #[error("`{draw}` cannot be drawn: {reason}")]
    BadLaw { draw: String, reason: String },
    #[error("{0}")]
    NotFinite(String),
    #[error("the model was compiled without margins, or the record is no action's")]
    CannotJudge,
    #[error("the snapshot is of another model")]
    ForeignSnapshot,
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Feed(#[from] FeedError),
}

#[derive(Clone, Debug)]
pub struct Options {
    pub detail: Detail,
    /// Labels among the model's `values`, for [`Run::observe`].
    pub observe: Vec<String>,
    /// Whether to compile [`Run::take_margin`] and [`Run::judge`].
    pub margins: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { detail: Detail::Holds, observe: Vec::new(), margins: false }
    }
}

impl Options {
    fn observed(&self, program: &Program) -> Result<Vec<ExprId>, ModelError> {
        let model = program.model.as_ref().ok_or(ModelError::NoModel)?;
        let values = self.observe.iter().map(|label| {
            let found = model.values.iter().find(|value| value.label == *label);
            found.map(|value| value.expr).ok_or_else(|| ModelError::UnknownValue(label.clone()))
        });
        values.collect()
    }
}

/// A model as machine code. Clones share it, across threads too.
#[derive(Clone, Debug)]
pub struct Model {
    monitor: ModelMonitor,
    layout: Arc<DrawLayout>,
}

impl Model {
    pub fn compile(program: Arc<Program>, options: &Options) -> Result<Model, ModelError> {
        let interests = Interests { values: options.observed(&program)?, owns_vars: false };
        let detail = if options.margins { Detail::Margins } else { options.detail };
        Model::with(program, detail, &interests)
    }

    fn with(
        program: Arc<Program>,
        detail: Detail,
        interests: &Interests,
    ) -> Result<Model, ModelError> {
        let layout = Arc::new(DrawLayout::of(&program)?);
        Ok(Model { monitor: ModelMonitor::compile(program, detail, interests)?, layout })
    }

    pub fn program(&self) -> &Arc<Program> {
        self.monitor.program()
    }

    /// In nanoseconds.
    pub fn period(&self) -> i64 {
        self.layout.model.period
    }

    /// Those of the start, then those of a step, in the order in which they are made.
    pub fn draws(&self) -> &[Draw] {
        &self.layout.model.draws
    }

    /// A run that has yet to start.
    pub fn run(&self) -> Result<Run, ModelError> {
        Run::new(self)
    }

    /// The event and the fields of the start, which is step 0, or of a later step. `drawn` has a
    /// number for each of [`Model::draws`], as [`Run::drawn`] has. A draw that is not made is
    /// unknown.
    pub fn event_of(&self, step: u64, drawn: &[f64]) -> (EventId, Vec<(String, Value)>) {
        let (phase, program) = (self.layout.phase(step), self.program());
        let mut record = phase.blank.clone();
        for at in phase.draws.clone().filter(|&at| !drawn[at].is_nan()) {
            self.layout.places[at].write(&mut record, drawn[at]);
        }
        let fields =
            RecordRef::new(&record, &program.symbols).to_values(&program.schema[phase.event]);
        (phase.event, fields)
    }

    /// Appends the same as a line of a trace.
    pub fn write_line(&self, out: &mut Vec<u8>, step: u64, drawn: &[f64]) {
        let (event, fields) = self.event_of(step, drawn);
        out.extend(format!("{{\"time\":{},\"event\":", Seconds(self.layout.time(step))).as_bytes());
        write_text(out, &self.program().schema[event].name);
        for (name, value) in &fields {
            out.push(b',');
            write_text(out, name);
            out.push(b':');
            write_value(out, value);
        }
        out.extend(b"}\n");
    }

    /// What a drawn number stands for, with an enum's variant by name.
    pub fn value_of(&self, draw: usize, drawn: f64) -> Value {
        let draw = &self.draws()[draw];
        match &draw.kind {
            _ if drawn.is_nan() => Value::Unknown,
            DrawKind::Choice(options) => match (options.get(drawn as usize), &draw.scalar.kind) {
                (Some(&Value::Int(at)), Kind::Enum(names)) => {
                    Value::Text(names[at as usize].clone())
                }
                (option, _) => option.cloned().unwrap_or(Value::Unknown),
            },
            DrawKind::Normal | DrawKind::Uniform => Value::Float(drawn),
            DrawKind::Bernoulli => Value::Bool(drawn != 0.0),
            DrawKind::Binomial | DrawKind::Categorical => Value::Int(drawn as i64),
        }
    }
}
