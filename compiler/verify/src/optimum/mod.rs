//! The permissible action of least cost.
//!
//! The context runs through the compiled gate, whose state is then read as constants. One proposal
//! with variables for fields is run on that (`space`), and the solver is asked for ever cheaper
//! ones (`descent`), each of which is improved in the machine's own arithmetic (`polish`).

mod descent;
mod fields;
mod lemmas;
mod polish;
mod space;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use wai_codegen::{Code, Instance};
use wai_ir::Entry;
use wai_program::Program;
use wai_schema::{Batch, EventId, Kind, Shape, Value};

use self::descent::Descent;
use self::fields::Fields;
use self::space::Space;
use crate::limits::{Limits, Stop};
use crate::model::Model;
use crate::replay::runnable;
use crate::solve::Solver;
use crate::system::System;
use crate::{Cited, Error, Options, Record};

/// How many of the context's latest keys are tried first.
const MAX_HINTS: usize = 128;

/// The gate after some context, about to judge one action.
pub struct Situation {
    model: Model,
    instance: Instance,
    action: EventId,
    fixed: Vec<(String, u64)>,
    sightings: Sightings,
}

/// What in the context an action may have to refer to.
#[derive(Default)]
struct Sightings {
    texts: BTreeSet<String>,
    /// The integers and strings that records had under the names of the action's, the latest last.
    keys: VecDeque<Vec<(String, Value)>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Found {
    Action(Optimum),
    /// Proved: the gate lets no such action out.
    Nothing(Obstacle),
    Undecided(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Optimum {
    pub proposal: Record,
    pub cost: f64,
    /// Proved: no permissible action costs less.
    pub bound: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimality {
    Least,
    /// Any that costs less does so by no more than rounding might.
    NearlyLeast,
    Unproved,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Obstacle {
    /// No valid action meets all of `checks`. `unknown` are those of them that read an unknown value.
    Clash {
        checks: Vec<Cited>,
        unknown: Vec<String>,
    },
    Halt,
    /// Production rules turn each permissible action into one that is blocked.
    Rewriting,
}

impl Optimum {
    pub fn optimality(&self) -> Optimality {
        match self.bound {
            bound if bound >= self.cost => Optimality::Least,
            bound if bound >= descent::clearly_below(self.cost) => Optimality::NearlyLeast,
            _ => Optimality::Unproved,
        }
    }
}

impl Situation {
    /// `fixed` gives fields, such as `linear.x`, their values as a trace would spell them.
    pub fn new(
        program: &Program,
        action: EventId,
        fixed: &[(String, String)],
    ) -> Result<Situation, Error> {
        let mut model = Model::with_costs(program)?;
        let fixed =
            fields::parse_fixed(&program.schema[action], fixed, &mut model.program.symbols)?;
        let instance = Instance::new(Arc::new(Code::compile_quickly(&runnable(&model.probed))?))?;
        Ok(Situation { model, instance, action, fixed, sightings: Sightings::default() })
    }

    /// Takes more of the context, which a gate must have accepted.
    pub fn feed(&mut self, batch: &Batch) {
        self.instance.run(Entry::Feed, batch.bytes(), &mut |_| {});
        self.sightings.note(&self.model.program, self.action, batch);
    }

    /// For a proposal at `time`, which the context must have reached.
    pub fn solve(self, time: i64, options: &Options) -> Result<Found, Error> {
        let limits = Limits::new(options);
        let (mut sent, stop) = limits.run(|send| send(self.solve_until(time, limits.deadline)))?;
        Ok(sent
            .pop()
            .unwrap_or_else(|| Found::Undecided(stop.unwrap_or(Stop::Crash).reason().into())))
    }

    pub(crate) fn solve_until(self, time: i64, deadline: Instant) -> Found {
        let Situation { mut model, instance, action, fixed, mut sightings } = self;
        let plain = fields::plain_texts(&mut model.program, action, &sightings.texts);
        for text in &sightings.texts {
            model.program.symbols.intern(text);
        }
        let models = [model];
        let mut system = System::new(&models);
        let state = system.world.snapshot(&models[0].probed.module, instance);
        let fields = Fields::new(&mut system.world, &models[0].program, action, &fixed);
        sightings.keys.make_contiguous().reverse();
        let space = Space::new(system, state, (action, time), fields, (&plain, sightings));
        Descent::new(space, Solver::new(deadline)).run()
    }
}

impl Sightings {
    fn note(&mut self, program: &Program, action: EventId, batch: &Batch) {
        let declared = &program.schema[action];
        let has_texts = declared.fields.iter().any(|slot| fields::count_texts(slot) > 0);
        let has_keys = !program.slicings.is_empty() || !program.queries.is_empty();
        let is_key = |name: &str| {
            matches!(declared.field(name).map(|slot| &slot.shape),
                Some(Shape::Scalar(scalar)) if matches!(scalar.kind, Kind::Int { .. } | Kind::String))
        };
        if !has_texts && !has_keys {
            return;
        }
        for (event, record) in batch.records(&program.schema).filter_map(|(_, record)| record) {
            let mut values = record.to_values(&program.schema[event]);
            if has_texts {
                values.iter().for_each(|(_, value)| self.note_texts(value));
            }
            values.retain(|(name, _)| has_keys && is_key(name));
            if !values.is_empty() {
                self.keys.retain(|earlier| *earlier != values);
                self.keys.push_back(values);
                self.keys.drain(..self.keys.len().saturating_sub(MAX_HINTS));
            }
        }
    }

    fn note_texts(&mut self, value: &Value) {
        match value {
            Value::Text(text) if !self.texts.contains(text) => _ = self.texts.insert(text.clone()),
            Value::List(items) => items.iter().for_each(|item| self.note_texts(item)),
            Value::Record(fields) => fields.iter().for_each(|(_, value)| self.note_texts(value)),
            _ => {}
        }
    }
}
