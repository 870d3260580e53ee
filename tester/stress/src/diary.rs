//! What is noted of a path when it is played again to be told.

use wai::model::Law;
use wai::schema::{Kind, NANOS_PER_SECOND, Scalar};
use wai_model::Menu;

use crate::search::Simulator;

/// A smaller part of a log-likelihood is printed as zero.
const TRIFLE: f64 = 0.005;

/// A value over time, in seconds. Bools are 0 and 1, and enums their index.
#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    pub scalar: Scalar,
    pub points: Vec<(f64, f64)>,
}

impl Series {
    /// How many values of a state are kept for plots.
    pub const MOST: usize = 64;

    pub fn new(name: &str, scalar: Option<&Scalar>) -> Series {
        let scalar = scalar.cloned().unwrap_or_else(|| Scalar::new(Kind::F64));
        Series { name: name.to_owned(), scalar, points: Vec::new() }
    }
}

/// What one draw adds to a path, and how far it strays from its likeliest values.
#[derive(Clone, Debug, Default)]
pub struct Disturbance {
    pub name: String,
    /// How much it lowers the log-likelihood.
    pub cost: f64,
    /// How much of that its likeliest values would have saved.
    pub(crate) excess: f64,
    /// Every value of a uniform draw costs nothing, however narrow the range that the path needs.
    pub is_uniform: bool,
    /// Its least likely value as people read it, and the time of that in nanoseconds.
    value: String,
    pub time: i64,
    /// That value in standard deviations, if the draw is normal.
    pub sigmas: Option<f64>,
    worst: Option<f64>,
}

impl Disturbance {
    pub(crate) fn is_telling(&self) -> bool {
        self.cost >= TRIFLE || self.is_uniform
    }

    /// Such as "at worst 0.31 m (+2.4 sd) at 0.1 s".
    pub fn words(&self) -> String {
        let sigmas = self.sigmas.map(|sigmas| format!(" ({sigmas:+.1} sd)")).unwrap_or_default();
        let value = format!("{}{sigmas} at {} s", self.value, wai::Seconds(self.time));
        if self.is_uniform {
            format!("which is uniform, so even a rare stretch counts as 0; furthest out {value}")
        } else if self.excess > 0.0 {
            format!("at worst {value}")
        } else {
            "though no value was likelier than those it had".into()
        }
    }
}

/// One draw that was made.
pub struct Drawn {
    pub column: usize,
    /// As it is plotted, and as it is read.
    pub number: f64,
    pub value: wai::Value,
    cost: f64,
    excess: f64,
    /// If it is uniform, how far it lies from the middle.
    offset: Option<f64>,
    sigmas: Option<f64>,
    log_density: f64,
}

impl Drawn {
    pub fn new(column: usize, law: &Law<'_>, mut noise: f64, value: wai::Value) -> Drawn {
        let (drawn, cost) = crate::law::draw(law, &mut noise);
        let number = match value {
            wai::Value::Int(count) => count as f64,
            wai::Value::Float(number) => number,
            wai::Value::Bool(flag) => flag.into(),
            _ => drawn,
        };
        // A law with no spread has no density.
        let log_density = Some(law.log_likelihood(drawn)).filter(|it| it.is_finite());
        Drawn {
            column,
            number,
            value,
            cost,
            offset: matches!(law, Law::Uniform { low, high } if low < high).then_some(noise.abs()),
            excess: cost - crate::law::draw(law, &mut 0.0).1,
            sigmas: matches!(law, Law::Normal { .. }).then_some(noise),
            log_density: log_density.unwrap_or(0.0),
        }
    }
}

/// A simulator that can note what happens in a run.
pub trait Diarist: Simulator {
    /// The next run is noted.
    fn open_diary(&mut self);
    fn close_diary(&mut self) -> Diary;
}

#[derive(Default)]
pub struct Diary {
    /// What was available at the last step, where that can change.
    pub menu: Option<Menu>,
    /// JSON Lines.
    pub trace: Vec<u8>,
    /// Of the last step, in nanoseconds.
    pub time: i64,
    pub log_density: f64,
    pub draws: Vec<Series>,
    pub disturbances: Vec<Disturbance>,
    pub states: Vec<Series>,
    pub margins: Vec<(f64, f64)>,
}

impl Diary {
    pub fn new(draws: Vec<Series>) -> Diary {
        let calm =
            |draw: &Series| Disturbance { name: draw.name.clone(), ..Disturbance::default() };
        Diary { disturbances: draws.iter().map(calm).collect(), draws, ..Diary::default() }
    }

    pub fn seconds(&self) -> f64 {
        self.time as f64 / NANOS_PER_SECOND as f64
    }

    pub fn note_step(&mut self, time: i64, drawn: Vec<Drawn>, margin: f64) {
        self.time = time;
        let seconds = self.seconds();
        self.margins.push((seconds, if margin.is_finite() { margin } else { f64::NAN }));
        for Drawn { column, number, value, cost, excess, offset, sigmas, log_density } in drawn {
            let (series, total) = (&mut self.draws[column], &mut self.disturbances[column]);
            series.points.push((seconds, number));
            self.log_density += log_density;
            (total.cost, total.excess) = (total.cost + cost, total.excess + excess);
            total.is_uniform |= offset.is_some();
            let oddness = Some(offset.unwrap_or(excess));
            if oddness > total.worst {
                let value = wai::show::quantity(&rounded(value), &series.scalar);
                (total.worst, total.value, total.time, total.sigmas) =
                    (oddness, value, time, sigmas);
            }
        }
    }
}

/// To four significant digits.
fn rounded(value: wai::Value) -> wai::Value {
    match value {
        wai::Value::Float(exact) => {
            wai::Value::Float(format!("{exact:.3e}").parse().unwrap_or(exact))
        }
        other => other,
    }
}
