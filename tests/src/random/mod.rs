//! Seeded random programs in the whole language, and traces for them.

mod accept;
mod expr;
mod program;
mod property;
mod query;
mod shrink;
mod tests;
mod trace;

use fastrand::Rng;
pub use shrink::shrink;

use crate::line::show_record;
use crate::model::{Keys, Kind, MODES, Program, Stamped, Val};

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A part of the language that a generated program may use. Bools and reporting checks always may.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature {
            $($(#[$doc])* $name,)*
        }

        impl Feature {
            pub fn all_but(left_out: &[Feature]) -> Vec<Feature> {
                [$(Feature::$name),*].into_iter().filter(|it| !left_out.contains(it)).collect()
            }
        }
    };
}

features! {
    Floats,
    Math,
    F32,
    Ints,
    /// Enums and strings.
    Names,
    Arrays,
    /// `previous` and `dt`.
    History,
    Stale,
    /// Comparisons on `age` and `now`.
    Ages,
    Actions,
    Vars,
    /// `set`, `scale` and `limit` on actions.
    Rewrites,
    Emits,
    Halts,
    /// `on` and `every`.
    Schedules,
    Assumptions,
    /// And with them standing actions.
    Fallbacks,
    /// `fallback last_known`.
    LastKnown,
    StepBounds,
    TimeBounds,
    /// Bounds past one machine word, and traces long enough to reach them.
    Wide,
    Held,
    Futures,
    /// `ere`, `fsm` and `cfg`.
    Patterns,
    /// `for each`.
    Slices,
    /// With windows and aggregates. Rules and other queries read their rows.
    Queries,
    Joins,
    /// A query's `pattern`.
    Matches,
    Repair,
    /// Capacities so small that a trace fills them.
    Capacities,
    /// Most conditions are about one thing and most values are known, so that commands get through.
    Plausible,
}

impl Feature {
    /// What a seed's program is made of: all of the language, a random half of it, which lets rare
    /// combinations come to the fore, or what the literal evaluator has.
    pub fn mix(seed: u64) -> Vec<Feature> {
        use Feature::*;
        let mut rng = Rng::with_seed(!seed);
        let mut features = Feature::all_but(&[Wide]);
        features.retain(|feature| match (seed % 4, feature) {
            (_, Actions | Floats | Ints) => true,
            (_, Plausible) => rng.u8(..6) > 0,
            (3, Futures | Patterns | Slices | Queries | Repair | Capacities) => false,
            (3, StepBounds) => seed % 8 == 3,
            (3, Fallbacks) => seed % 8 == 7,
            (_, Capacities) => rng.u8(..3) == 0,
            (1, _) => rng.bool(),
            _ => true,
        });
        features
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub program: Program,
    pub trace: Vec<Stamped>,
}

/// Its source, and then its trace.
impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.program.source())?;
        for Stamped { time, event } in &self.trace {
            let event = event.as_ref().map(|(event, record)| {
                let declared = &self.program.events[*event];
                format!(" {} {}", declared.name, show_record(declared, record))
            });
            writeln!(f, "at {time} ns:{}", event.unwrap_or_default())?;
        }
        Ok(())
    }
}

pub struct Generator<'a> {
    rng: Rng,
    features: &'a [Feature],
    program: Program,
    /// Those of the item that is being made.
    keys: Keys,
    /// While a query is being made, the number and the event of each source that may be read.
    sources: Option<Vec<(usize, usize)>>,
    /// How many items the compiler refused, or whole programs.
    pub refusals: usize,
}

/// Each is exact in an `f32`, so that rounding it changes nothing.
const FLOATS: [f64; 9] = [0.0, 0.0, 0.25, 0.5, 1.0, 1.5, 2.0, -0.5, -1.0];
const INEXACT_FLOATS: [f64; 4] = [0.1, 0.2, -0.3, 0.7];
const TEXTS: [&str; 4] = ["", "map", "base_footprint", "base_footprints"];

impl<'a> Generator<'a> {
    /// A generator that has made its program.
    pub fn new(seed: u64, features: &'a [Feature]) -> Generator<'a> {
        let (rng, program) = (Rng::with_seed(seed), Program::default());
        let mut generator =
            Generator { rng, features, program, keys: &[], sources: None, refusals: 0 };
        loop {
            generator.program = Program::default();
            generator.make_program();
            if generator.is_accepted() {
                return generator;
            }
        }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn sometimes(&mut self, feature: Feature, one_in: u32) -> bool {
        self.has(feature) && self.one_in(one_in)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn capacity(&mut self) -> Option<u32> {
        self.sometimes(Feature::Capacities, 2).then(|| self.rng.u32(1..=4))
    }

    fn duration(&mut self) -> i64 {
        self.rng.i64(1..=12) * self.program.grain
    }

    /// Drawn from so few that values often meet.
    fn ordinary(&mut self, kind: Kind) -> Val {
        match kind {
            Kind::Bool => Val::Bool(self.rng.bool()),
            Kind::Int | Kind::I8 => Val::Int(self.rng.i64(-2..=4)),
            Kind::F32 | Kind::F64 | Kind::Position => Val::Float(self.pick(&FLOATS)),
            Kind::Mode => Val::Text(self.pick(&MODES)),
            Kind::Text => Val::Text(self.pick(&TEXTS)),
        }
    }
}
