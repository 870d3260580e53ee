//! Bounds on each cell of the state. They are guessed from runs, and widened until steps keep them.
//!
//! A step from within the bounds is a small term: flags are constants, no float is NaN or
//! overflows, and each rounding error has a bound.

use wai_ir::{Binary, Op, Ty};
use wai_schema::MAX_TIME;

use super::period::{Carry, Plant};
use crate::exec::State;
use crate::term::{Floats, Range, Role, Term, Terms};

/// A bound moves to the next constant of the file this many times, and then by `LEAPS`.
const SMALL_MOVES: usize = 2;
/// The last is so large that adding a step's worth to it changes nothing.
const LEAPS: [f64; 3] = [1024.0, 1_048_576.0, (1u128 << 100) as f64];
/// An integer that passes the second may be a count. If no step adds more than this, it cannot
/// overflow before the gate's time ends.
const MAX_DRIFT: i64 = 1024;
const DRIFT_FROM: i64 = LEAPS[1] as i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Low,
    High,
    /// That a float is not NaN.
    Number,
}

#[derive(Clone)]
pub(super) struct Bounds {
    /// A bool is an integer from 0 to 1. A cell that is not carried has none.
    ranges: Vec<Option<Range>>,
    types: Vec<Ty>,
    /// How often each cell's ends have moved.
    moves: Vec<[usize; 2]>,
    /// The constants of the file, with either sign, in rising order.
    constants: Vec<f64>,
    /// How far a count can get, if an integer can hold that, and the ends that rest on being one.
    count_reach: Option<i64>,
    counts: Vec<(usize, Side)>,
}

impl Bounds {
    /// Around the samples or, if there are none, around all that `state` can hold.
    pub fn guess(plant: &Plant<'_>, samples: &[Vec<u64>], state: &State) -> Bounds {
        let module = &plant.model.probed.module;
        let values = module.functions.iter().flat_map(|function| &function.values);
        let constants = values.filter_map(|value| match *value {
            (Op::Const(bits), Ty::Float) => Some(f64::from_bits(bits)),
            (Op::Const(bits), Ty::Int) if (bits as i64).unsigned_abs() > 64 => {
                Some(bits as i64 as f64)
            }
            _ => None,
        });
        let constants = constants.filter(|it| it.abs() <= LEAPS[1]).chain([0.0]);
        let mut constants: Vec<_> = constants.flat_map(|it| [it, 0.0 - it]).collect();
        constants.sort_by(f64::total_cmp);
        constants.dedup();
        let types: Vec<_> = module.cells.iter().map(|cell| cell.ty).collect();
        let moves = plant.carries.iter().map(|&carry| match carry {
            Carry::Clock => [SMALL_MOVES + LEAPS.len(); 2],
            _ => [0; 2],
        });
        let steps = MAX_TIME / plant.source.period + 1;
        let count_reach = steps.checked_mul(MAX_DRIFT).and_then(|it| it.checked_add(DRIFT_FROM));
        let count_reach = count_reach.filter(|&it| it < i64::MAX / 2);
        let (ranges, counts, moves) = (Vec::new(), Vec::new(), moves.collect());
        let mut bounds = Bounds { ranges, types, moves, constants, count_reach, counts };
        for (cell, &carry) in plant.carries.iter().enumerate() {
            let seen = samples.iter().map(|sample| sample[cell]);
            let range = match (carry, bounds.types[cell]) {
                (Carry::Not | Carry::Count, _) => None,
                _ if samples.is_empty() => {
                    Some(match plant.system.world.terms.range(state.cells[cell]) {
                        Range::Bool => Range::Int(1, 1),
                        Range::Float(range) => Range::Float(Floats { is_f32: false, ..range }),
                        range => range,
                    })
                }
                (_, Ty::Float) => Some(bounds.around(seen.map(f64::from_bits))),
                _ => {
                    let ints = seen.map(|bits| bits as i64);
                    ints.clone().min().zip(ints.max()).map(|(low, high)| Range::Int(low, high))
                }
            };
            bounds.ranges.push(range);
        }
        bounds
    }

    fn around(&self, seen: impl Iterator<Item = f64> + Clone) -> Range {
        let [low, high] = [f64::min, f64::max].map(|pick| seen.clone().fold(f64::NAN, pick));
        let range = match () {
            _ if low.is_nan() => Floats::between(0.0, 0.0),
            _ if low == high => Floats::between(low, high),
            _ => Floats::between(0.0 - self.above(-low), self.above(high)),
        };
        Range::Float(Floats { may_be_nan: seen.clone().any(f64::is_nan), ..range })
    }

    /// The least constant of the file from `value` on, or a power of two.
    fn above(&self, value: f64) -> f64 {
        let constant = self.constants.iter().copied().find(|&it| it >= value);
        constant.unwrap_or_else(|| 2f64.powf(value.log2().floor() + 1.0))
    }

    /// A term for each cell that has bounds.
    pub fn any_state(&self, terms: &mut Terms) -> Vec<Option<Term>> {
        let each = self.ranges.iter().zip(&self.types).map(|(range, &ty)| {
            Some(match (*range)? {
                Range::Int(low, high) if low == high => terms.literal(ty, low as u64),
                _ if ty == Ty::Bool => terms.var(Role::State, Range::Bool, 0),
                // A zero may have either sign.
                Range::Float(it) if it.low == it.high && it.low != 0.0 && !it.may_be_nan => {
                    terms.float(it.low)
                }
                range @ Range::Float(it) => {
                    terms.var(Role::State, range, 0f64.clamp(it.low, it.high).to_bits())
                }
                range => terms.var(Role::State, range, range.ints().1 as u64),
            })
        });
        each.collect()
    }

    pub fn sides(&self) -> impl Iterator<Item = (usize, Side)> {
        let cells = (0..self.ranges.len()).filter(|&cell| self.ranges[cell].is_some());
        cells.flat_map(|cell| [Side::Low, Side::High, Side::Number].map(|side| (cell, side)))
    }

    /// That `value`, which the cell holds, keeps that bound. `before` is what it held a step
    /// earlier, unless this is one of the first steps.
    pub fn holds(
        &self,
        terms: &mut Terms,
        (cell, side): (usize, Side),
        value: Term,
        before: Option<Term>,
    ) -> Term {
        if self.counts.contains(&(cell, side)) {
            let (sign, further) =
                if side == Side::High { (1, Binary::Max) } else { (-1, Binary::Min) };
            // The edge of the range is far from the ends of an integer, so nothing wraps round.
            let (from, zero) = (terms.int(sign * DRIFT_FROM), terms.int(0));
            let from = terms.binary(further, before.unwrap_or(zero), from);
            let end = terms.with(Binary::Add, from, sign * MAX_DRIFT);
            let furthest = terms.binary(further, value, end);
            return terms.binary(Binary::Equal, furthest, end);
        }
        let (end, ty) = match (self.ranges[cell], side) {
            (Some(Range::Float(it)), Side::Number) if !it.may_be_nan => {
                return terms.binary(Binary::Equal, value, value);
            }
            (Some(Range::Float(it)), Side::Low) => (it.low.to_bits(), Ty::Float),
            (Some(Range::Float(it)), Side::High) => (it.high.to_bits(), Ty::Float),
            (Some(Range::Int(low, _)), Side::Low) => (low as u64, self.types[cell]),
            (Some(Range::Int(_, high)), Side::High) => (high as u64, self.types[cell]),
            _ => return Term::TRUE,
        };
        let end = terms.literal(ty, end);
        let (smaller, larger) = if side == Side::Low { (value, end) } else { (end, value) };
        let is_beyond = match ty {
            Ty::Bool => terms.and_not(larger, smaller),
            _ => terms.binary(Binary::Less, smaller, larger),
        };
        terms.not(is_beyond)
    }

    /// Moves a bound past where it was, and past the value that was seen beyond it.
    pub fn widen(&mut self, cell: usize, side: Side, seen: Option<u64>) {
        let (is_high, sign) = if side == Side::High { (true, 1.0) } else { (false, -1.0) };
        let moves = self.moves[cell][usize::from(is_high)];
        if let (Some(Range::Int(low, high)), Some(reach)) = (self.ranges[cell], self.count_reach)
            && (if is_high { high } else { low }) == sign as i64 * DRIFT_FROM
        {
            self.ranges[cell] =
                Some(if is_high { Range::Int(low, reach) } else { Range::Int(-reach, high) });
            return self.counts.push((cell, side));
        }
        self.counts.retain(|it| *it != (cell, side));
        let beyond = |end: f64, seen: Option<f64>| {
            let least = (sign * end).next_up().max(seen.map_or(f64::MIN, |it| sign * it));
            let leap =
                LEAPS.iter().skip(moves.saturating_sub(SMALL_MOVES)).find(|&&it| it >= least);
            // Zero is the likeliest bound of all, so no leap passes it.
            let is_small =
                moves < SMALL_MOVES && least <= LEAPS[1] || least <= 0.0 && moves <= SMALL_MOVES;
            let end = match () {
                _ if is_small && moves == SMALL_MOVES => 0.0,
                _ if is_small => self.above(least),
                _ => leap.copied().unwrap_or(f64::INFINITY),
            };
            sign * end + 0.0
        };
        let wider = match (self.ranges[cell], side) {
            (Some(Range::Float(it)), Side::Number) => {
                Range::Float(Floats { may_be_nan: true, ..it })
            }
            (Some(Range::Float(it)), Side::Low) => {
                Range::Float(Floats { low: beyond(it.low, seen.map(f64::from_bits)), ..it })
            }
            (Some(Range::Float(it)), Side::High) => {
                Range::Float(Floats { high: beyond(it.high, seen.map(f64::from_bits)), ..it })
            }
            _ if self.types[cell] == Ty::Bool => Range::Int(0, 1),
            (Some(Range::Int(low, high)), _) => {
                let seen = seen.map(|bits| bits as i64 as f64);
                match is_high {
                    true => Range::Int(low, beyond(high as f64, seen).ceil() as i64),
                    false => Range::Int(beyond(low as f64, seen).floor() as i64, high),
                }
            }
            _ => return,
        };
        self.ranges[cell] = Some(wider);
        self.moves[cell][usize::from(is_high)] += usize::from(side != Side::Number);
    }
}
