//! Traces with bad values and irregular stamps.

use super::{Feature, Generator, INEXACT_FLOATS};
use crate::model::{Cell, KEYS, Kind, Place, Record, Shape, Stamped, Val};

const ODD_FLOATS: [f64; 9] =
    [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, f64::MAX, f64::MIN, 3e38, 1e-40, 5e-324];
const ODD_INTS: [i64; 7] = [i64::MAX, i64::MIN, i64::MIN + 1, 1 << 32, 127, 128, -129];

impl Generator<'_> {
    pub fn trace(&mut self) -> Vec<Stamped> {
        let (is_wide, is_plausible) = (self.has(Feature::Wide), self.has(Feature::Plausible));
        // Traces differ in how often a value is odd and how often one changes.
        let oddness =
            self.pick(if is_wide || is_plausible { &[20, 200, 5000] } else { &[4, 12, 100] });
        let inertia = self.pick(if is_wide { &[1, 20, 70] } else { &[1, 1, 4] });
        let longest_gap = self.pick(if is_plausible { &[1, 2, 3] } else { &[1, 3, 8] });
        let grain = self.program.grain;
        let mut time = self.pick(&[0, 0, 7 * grain, -20 * grain, 1_700_000_000_123_456_789]);
        let events = self.program.events.clone();
        let mut latest: Vec<Option<Record>> = vec![None; events.len()];
        let mut fed: Vec<_> = (0..events.len()).filter(|&it| events[it].query.is_none()).collect();
        // In most plausible traces every event comes at the start, and proposals come often.
        let opening = if is_plausible && !self.one_in(4) { fed.len() } else { 0 };
        fed.extend(self.actions().into_iter().filter(|_| is_plausible));
        let line = |index| {
            let longest_gap = if self.one_in(20) { 30 } else { longest_gap };
            time += self.rng.i64(0..=longest_gap) * grain;
            let event = if index < opening { fed[index] } else { self.pick(&fed) };
            let field = |(index, place)| match &latest[event] {
                Some(record) if !self.one_in(inertia) => Cell::clone(&record[index]),
                _ => self.cell(place, oddness),
            };
            let record: Record = events[event].fields.iter().enumerate().map(field).collect();
            latest[event] = Some(record.clone());
            Stamped { time, event: (!self.one_in(15)).then_some((event, record)) }
        };
        (0..if is_wide {
            300
        } else if is_plausible {
            60
        } else {
            40
        })
            .map(line)
            .collect()
    }

    /// A record in which every value is known.
    pub fn sound_record(&mut self, event: usize) -> Record {
        let fields = self.program.events[event].fields.clone();
        let cell = |place: &Place| match place.shape {
            Shape::Scalar => Cell::One(self.fitting(place)),
            Shape::Array(len) => {
                let len = len.unwrap_or_else(|| self.rng.usize(1..4));
                Cell::Many((0..len).map(|_| self.fitting(place)).collect())
            }
        };
        fields.iter().map(cell).collect()
    }

    fn cell(&mut self, place: &Place, oddness: u32) -> Cell {
        let len = match place.shape {
            // Few keys, so that events meet in a slice.
            Shape::Scalar if place.name == KEYS[0] && !self.one_in(oddness) => {
                return Cell::One(Val::Int(self.rng.i64(0..3)));
            }
            Shape::Scalar => return Cell::One(self.value(place.kind, oddness)),
            _ if self.one_in(4 * oddness) => return Cell::One(Val::Unknown),
            Shape::Array(Some(len)) if !self.one_in(oddness) => len,
            // A longer one may not fit where the record is kept, which the gate reports.
            Shape::Array(Some(len)) => self.rng.usize(..len),
            Shape::Array(None) => self.rng.usize(0..=20),
        };
        let oddness = self.pick(&[1, oddness, 4 * oddness, 4 * oddness]);
        Cell::Many((0..len).map(|_| self.value(place.kind, oddness)).collect())
    }

    fn value(&mut self, kind: Kind, oddness: u32) -> Val {
        let is_odd = self.one_in(oddness);
        match self.ordinary(kind) {
            Val::Int(_) if is_odd && !self.one_in(4) => Val::Int(self.pick(&ODD_INTS)),
            Val::Float(_) if is_odd && !self.one_in(8) => Val::Float(self.pick(&ODD_FLOATS)),
            _ if is_odd => Val::Unknown,
            Val::Float(_) if self.one_in(4) => Val::Float(self.pick(&INEXACT_FLOATS)),
            value => value,
        }
    }
}
