//! Intervals that hold every value of a term. Rounding is monotone, so the machine's own
//! arithmetic on the ends gives exact bounds.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use rustc_hash::FxHashMap;
use wai_ir::{Binary, Libm, Ty, Unary, Width};

use super::{Node, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Range {
    Bool,
    Int(i64, i64),
    Float(Floats),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Floats {
    pub low: f64,
    pub high: f64,
    pub may_be_nan: bool,
    pub is_f32: bool,
}

/// How far libm's results may lie from the true value: some 30 units in the last place.
const LIBM_ERROR: f64 = 32.0 * f64::EPSILON;

impl Range {
    pub fn full(ty: Ty) -> Range {
        match ty {
            Ty::Bool => Range::Bool,
            Ty::Int => Range::Int(i64::MIN, i64::MAX),
            Ty::Float => Range::Float(Floats::ANY),
        }
    }

    pub fn of_width(width: Width) -> Range {
        match width {
            Width::U8 => Range::Int(0, u8::MAX.into()),
            Width::U32 => Range::Int(0, u32::MAX.into()),
            Width::F32 => Range::Float(Floats { is_f32: true, ..Floats::ANY }),
            _ => Range::full(width.ty()),
        }
    }

    pub fn ty(self) -> Ty {
        match self {
            Range::Bool => Ty::Bool,
            Range::Int(..) => Ty::Int,
            Range::Float(_) => Ty::Float,
        }
    }

    pub fn ints(self) -> (i128, i128) {
        if let Range::Int(low, high) = self { (low.into(), high.into()) } else { (0, 1) }
    }

    pub fn floats(self) -> Floats {
        if let Range::Float(floats) = self { floats } else { Floats::ANY }
    }

    pub fn of(node: &Node, ty: Ty, of: impl Fn(Term) -> Range) -> Range {
        match (node, ty) {
            (_, Ty::Bool) => Range::Bool,
            (&Node::Const(bits), Ty::Int) => Range::Int(bits as i64, bits as i64),
            (&Node::Const(bits), _) => Range::Float(Floats::point(f64::from_bits(bits))),
            (Node::Bits(bits), _) if bits.len() < 63 => Range::Int(0, (1 << bits.len()) - 1),
            (&Node::Select(_, a, b), _) => match (of(a), of(b)) {
                (Range::Int(a, b), Range::Int(c, d)) => Range::Int(a.min(c), b.max(d)),
                (a, b) => Range::Float(a.floats().hull(b.floats())),
            },
            (&Node::Binary(op, a, b), Ty::Int) => {
                let fits = Range::unwrapped(op, of(a), of(b)).and_then(|(low, high)| {
                    Some(Range::Int(low.try_into().ok()?, high.try_into().ok()?))
                });
                fits.unwrap_or(Range::full(ty))
            }
            (&Node::Binary(op, a, b), _) => Range::Float(of(a).floats().binary(op, of(b).floats())),
            (&Node::Unary(Unary::IntToFloat, a), _) => {
                let (low, high) = of(a).ints();
                Range::Float(Floats::between(low as f64, high as f64))
            }
            (&Node::Unary(op, a), Ty::Float) => Range::Float(of(a).floats().unary(op)),
            (&Node::Libm(function, a, b), _) => {
                Range::Float(of(a).floats().libm(function, of(b).floats()))
            }
            _ => Range::full(ty),
        }
    }

    /// The bounds of an integer operation before it wraps round.
    pub fn unwrapped(op: Binary, a: Range, b: Range) -> Option<(i128, i128)> {
        let ((a, b), (c, d)) = (a.ints(), b.ints());
        let corners = |all: [i128; 4]| all.into_iter().min().zip(all.into_iter().max());
        let is_count = c == d && (0..64).contains(&c);
        match op {
            Binary::Add | Binary::AddOverflows => Some((a + c, b + d)),
            Binary::Subtract | Binary::SubtractOverflows => Some((a - d, b - c)),
            Binary::Multiply | Binary::MultiplyOverflows => corners([a * c, a * d, b * c, b * d]),
            Binary::Divide if c > 0 => corners([a / c, a / d, b / c, b / d]),
            Binary::Remainder if c > 0 => Some((a.clamp(1 - d, 0), b.clamp(0, d - 1))),
            Binary::Min => Some((a.min(c), b.min(d))),
            Binary::Max => Some((a.max(c), b.max(d))),
            Binary::And if c >= 0 => Some((0, d)),
            Binary::And if c == d && (c.unsigned_abs()).is_power_of_two() => Some((a & c, b & c)),
            Binary::Or if (c, d) == (1, 1) => Some((a | 1, b | 1)),
            Binary::ShiftRightSigned if is_count => Some((a >> c, b >> c)),
            Binary::ShiftRight if is_count && a >= 0 => Some((a >> c, b >> c)),
            _ => None,
        }
    }
}

impl Terms {
    /// The ranges of the terms in `cone`, given the conditions that compare a variable with a constant.
    /// Float variables are kept within `reach` of zero.
    pub fn ranges_where(
        &self,
        conditions: &[Term],
        cone: &[Term],
        reach: f64,
    ) -> FxHashMap<Term, Range> {
        let (mut ranges, mut pending) = (FxHashMap::default(), conditions.to_vec());
        while let Some(condition) = pending.pop() {
            let Node::Binary(op, a, b) = self[condition] else { continue };
            if op == Binary::And {
                pending.extend([a, b]);
            }
            for (var, other) in [(a, b), (b, a)] {
                if !matches!(op, Binary::Less | Binary::LessEqual | Binary::Equal)
                    || self.role(var).is_none()
                {
                    continue;
                }
                let (is_below, is_above) =
                    (var == a || op == Binary::Equal, var == b || op == Binary::Equal);
                match (ranges.entry(var).or_insert(self.range(var)), self.range(other)) {
                    (Range::Float(range), Range::Float(limits)) => {
                        range.may_be_nan = false;
                        range.high = if is_below {
                            range.high.min(limits.high).max(range.low)
                        } else {
                            range.high
                        };
                        range.low = if is_above {
                            range.low.max(limits.low).min(range.high)
                        } else {
                            range.low
                        };
                    }
                    (Range::Int(low, high), Range::Int(least, most)) => {
                        *high = if is_below { most.clamp(*low, *high) } else { *high };
                        *low = if is_above { least.clamp(*low, *high) } else { *low };
                    }
                    _ => {}
                }
            }
        }
        for &term in cone {
            let range = match self[term] {
                Node::Var(..) => match ranges.get(&term).copied().unwrap_or(self.range(term)) {
                    Range::Float(it) => Range::Float(Floats {
                        low: it.low.clamp(-reach, reach),
                        high: it.high.clamp(-reach, reach),
                        ..it
                    }),
                    range => range,
                },
                ref node => Range::of(node, self.ty(term), |operand| ranges[&operand]),
            };
            ranges.insert(term, range);
        }
        ranges
    }
}

impl Floats {
    pub const ANY: Floats =
        Floats { low: f64::NEG_INFINITY, high: f64::INFINITY, may_be_nan: true, is_f32: false };

    pub fn between(low: f64, high: f64) -> Floats {
        Floats { low, high, may_be_nan: false, is_f32: false }
    }

    /// NaN stands as zero with the flag.
    fn point(value: f64) -> Floats {
        let number = if value.is_nan() { 0.0 } else { value };
        let is_f32 = f64::from(number as f32) == number;
        Floats { low: number, high: number, may_be_nan: value.is_nan(), is_f32 }
    }

    pub fn has(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    fn may_be_infinite(self) -> bool {
        self.low.is_infinite() || self.high.is_infinite()
    }

    fn hull(self, other: Floats) -> Floats {
        Floats {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            may_be_nan: self.may_be_nan || other.may_be_nan,
            is_f32: self.is_f32 && other.is_f32,
        }
    }

    pub fn unary(self, op: Unary) -> Floats {
        let Floats { low, high, .. } = self;
        match op {
            Unary::Negate => Floats { low: -high, high: -low, ..self },
            Unary::Abs => Floats { low: low.max(-high).max(0.0), high: high.max(-low), ..self },
            Unary::Floor => Floats { low: low.floor(), high: high.floor(), ..self },
            Unary::Sqrt => Floats {
                may_be_nan: self.may_be_nan || low < 0.0,
                ..Floats::between(low.max(0.0).sqrt(), high.max(0.0).sqrt())
            },
            Unary::RoundToF32 => Floats {
                low: (low as f32).into(),
                high: (high as f32).into(),
                is_f32: true,
                ..self
            },
            _ => Floats::ANY,
        }
    }

    pub fn binary(self, op: Binary, other: Floats) -> Floats {
        let both_infinite = self.may_be_infinite() && other.may_be_infinite();
        let (apply, makes_nan): (fn(f64, f64) -> f64, _) = match op {
            Binary::Add => (|a, b| a + b, both_infinite),
            Binary::Subtract => (|a, b| a - b, both_infinite),
            Binary::Multiply => (
                |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b },
                self.has(0.0) && other.may_be_infinite()
                    || other.has(0.0) && self.may_be_infinite(),
            ),
            Binary::Divide if !other.has(0.0) => (|a, b| a / b, both_infinite),
            Binary::Min => (f64::min, false),
            Binary::Max => (f64::max, false),
            _ => return Floats::ANY,
        };
        let mut result = self.corners(other, apply);
        result.may_be_nan |= makes_nan;
        result.is_f32 = matches!(op, Binary::Min | Binary::Max) && self.is_f32 && other.is_f32;
        result
    }

    fn corners(self, other: Floats, apply: fn(f64, f64) -> f64) -> Floats {
        let all = [self.low, self.high].map(|a| [other.low, other.high].map(|b| apply(a, b)));
        let all = all.as_flattened().iter().copied();
        if all.clone().any(f64::is_nan) {
            return Floats::ANY;
        }
        let low = all.clone().fold(f64::INFINITY, f64::min);
        let may_be_nan = self.may_be_nan || other.may_be_nan;
        Floats { may_be_nan, ..Floats::between(low, all.fold(f64::NEG_INFINITY, f64::max)) }
    }

    pub fn libm(self, function: Libm, other: Floats) -> Floats {
        let magnitudes = [self, other].map(|operand| operand.unary(Unary::Abs));
        let (bounds, limits) = match function {
            Libm::Sin => (self.wave(|x, _| x.sin(), FRAC_PI_2), (-1.0, 1.0)),
            Libm::Cos => (self.wave(|x, _| x.cos(), 0.0), (-1.0, 1.0)),
            Libm::Exp => (self.corners(self, |x, _| x.exp()), (0.0, f64::INFINITY)),
            Libm::Log => {
                let bounds = self.corners(self, |x, _| x.max(0.0).ln());
                let may_be_nan = self.may_be_nan || self.low < 0.0;
                (Floats { may_be_nan, ..bounds }, (f64::NEG_INFINITY, f64::INFINITY))
            }
            // The hypotenuse of a NaN and an infinity is infinite.
            Libm::Hypot if self.may_be_nan || other.may_be_nan => {
                (Floats::ANY, (0.0, f64::INFINITY))
            }
            Libm::Hypot => (magnitudes[0].corners(magnitudes[1], f64::hypot), (0.0, f64::INFINITY)),
            Libm::Atan2 if other.low > 0.0 || !self.has(0.0) => {
                (self.corners(other, f64::atan2), (-PI, PI))
            }
            Libm::Atan2 => (
                Floats { may_be_nan: self.may_be_nan || other.may_be_nan, ..Floats::ANY },
                (-PI, PI),
            ),
            Libm::Tan => (self.tangent(), (f64::MIN, f64::MAX)),
            Libm::Asin => (self.arc(|x, _| x.clamp(-1.0, 1.0).asin()), (-FRAC_PI_2, FRAC_PI_2)),
            Libm::Acos => (self.arc(|x, _| x.clamp(-1.0, 1.0).acos()), (0.0, PI)),
            Libm::Atan => (self.corners(self, |x, _| x.atan()), (-FRAC_PI_2, FRAC_PI_2)),
            // From 0 up it is monotone in each operand. A NaN gives a NaN or 1.
            Libm::Pow if self.low > 0.0 || self.low == 0.0 && other.low > 0.0 => {
                let bounds = self.corners(other, |x, y| x.abs().powf(y));
                let (low, high) = match bounds.may_be_nan {
                    true => (bounds.low.min(1.0), bounds.high.max(1.0)),
                    false => (bounds.low, bounds.high),
                };
                (Floats { low, high, ..bounds }, (0.0, f64::INFINITY))
            }
            Libm::Pow => (Floats::ANY, (f64::NEG_INFINITY, f64::INFINITY)),
            Libm::Fmod => {
                let reach = magnitudes[1].high;
                (Floats::ANY, (self.low.clamp(-reach, 0.0), self.high.clamp(0.0, reach)))
            }
        };
        let slack = |end: f64| end.abs().min(f64::MAX) * LIBM_ERROR + f64::MIN_POSITIVE;
        let low = (bounds.low.min(f64::MAX) - slack(bounds.low)).max(limits.0);
        let high = (bounds.high.max(f64::MIN) + slack(bounds.high)).min(limits.1);
        Floats { low, high, ..bounds }
    }

    /// Within less than half a turn, the tangent ends lower than it began if it has passed a pole.
    fn tangent(self) -> Floats {
        let rises = self.high - self.low < 3.0 && self.low.tan() <= self.high.tan();
        let may_be_nan = self.may_be_nan || self.may_be_infinite();
        if rises {
            self.corners(self, |x, _| x.tan())
        } else {
            Floats { may_be_nan, ..Floats::ANY }
        }
    }

    /// A monotone function that is NaN outside -1..1.
    fn arc(self, apply: fn(f64, f64) -> f64) -> Floats {
        let may_be_nan = self.may_be_nan || self.low < -1.0 || self.high > 1.0;
        Floats { may_be_nan, ..self.corners(self, apply) }
    }

    /// A sine wave that has a crest at `crest`.
    fn wave(self, apply: fn(f64, f64) -> f64, crest: f64) -> Floats {
        const FAR: f64 = 1e6;
        const MARGIN: f64 = 1e-6;
        let may_be_nan = self.may_be_nan || self.may_be_infinite();
        if self.low < -FAR || self.high > FAR {
            return Floats { may_be_nan, ..Floats::ANY };
        }
        let passes = |phase: f64| {
            ((self.low - phase) / TAU - MARGIN).ceil() <= (self.high - phase) / TAU + MARGIN
        };
        let ends = self.corners(self, apply);
        let low = if passes(crest + PI) { -1.0 } else { ends.low };
        Floats { low, high: if passes(crest) { 1.0 } else { ends.high }, ..ends }
    }
}
