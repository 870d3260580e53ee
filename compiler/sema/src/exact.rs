//! Exact amounts, so that a literal is rounded once however often its unit changes.

use std::sync::LazyLock;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Num, ToPrimitive};
use wai_syntax::Unit;

/// An amount of some SI unit. The fraction is never reduced, as nothing needs that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Exact(BigRational);

/// The most digits, and the largest exponent, of a literal.
pub(crate) const MAX_DIGITS: usize = 400;

static PI: LazyLock<Exact> = LazyLock::new(|| {
    Exact::parse("3.14159265358979323846264338327950288419716939937510").unwrap_or(Exact::whole(0))
});

impl Exact {
    pub fn whole(value: i64) -> Exact {
        Exact(BigRational::from_integer(value.into()))
    }

    /// Reads a literal's digits, within [`MAX_DIGITS`].
    pub fn parse(text: &str) -> Option<Exact> {
        if let Ok(small) = text.parse() {
            return Some(Exact::whole(small));
        }
        let text = Some(text.replace('_', "")).filter(|text| text.len() <= MAX_DIGITS)?;
        if let Some(hex) = text.strip_prefix("0x") {
            return Some(Exact(BigInt::from_str_radix(hex, 16).ok()?.into()));
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent =
            exponent.parse::<i32>().ok().filter(|it| it.unsigned_abs() as usize <= MAX_DIGITS)?;
        let (digits, exponent) = ([whole, fraction].concat(), exponent - fraction.len() as i32);
        let power = |exponent: i32| BigInt::from(10).pow(exponent.max(0) as u32);
        let numerator = digits.parse::<BigInt>().ok()? * power(exponent);
        Some(Exact(BigRational::new_raw(numerator, power(-exponent))))
    }

    pub fn negated(&self) -> Exact {
        Exact(-&self.0)
    }

    /// That many of `unit`.
    pub fn of(self, unit: &Unit) -> Exact {
        self.scaled(*unit.scale.numer(), *unit.scale.denom(), unit.pi_power.into())
    }

    /// How many of `unit` it is.
    pub fn over(&self, unit: &Unit) -> Exact {
        self.clone().scaled(*unit.scale.denom(), *unit.scale.numer(), -i32::from(unit.pi_power))
    }

    pub fn to_f64(&self) -> f64 {
        self.0.to_f64().unwrap_or(f64::NAN)
    }

    pub fn to_i64(&self) -> Option<i64> {
        let (up, down) = (self.0.numer(), self.0.denom());
        (up % down == BigInt::ZERO).then(|| (up / down).to_i64())?
    }

    /// The nearest whole number of nanoseconds in that many seconds.
    pub fn to_nanoseconds(&self) -> Option<i64> {
        self.clone().scaled(1_000_000_000, 1, 0).0.round().to_i64()
    }

    fn scaled(self, up: u64, down: u64, pi_power: i32) -> Exact {
        let (numerator, denominator) = self.0.into_raw();
        let (mut numerator, mut denominator) = (numerator * up, denominator * down);
        for _ in 0..pi_power.abs() {
            let (up, down) = (PI.0.numer(), PI.0.denom());
            numerator *= if pi_power > 0 { up } else { down };
            denominator *= if pi_power > 0 { down } else { up };
        }
        Exact(BigRational::new_raw(numerator, denominator))
    }

    /// What a computed `value` of `from` stands for, with `to` the unit that it is wanted in: a
    /// short decimal there if that rounds to `value`, so that 0.07 m is 7 cm and no more.
    pub fn recover(value: f64, from: &Unit, to: &Unit) -> Option<Exact> {
        let exact = Exact(BigRational::from_float(value)?).of(from);
        let short = Exact::parse(&format!("{:.14e}", exact.over(to).to_f64())).map(|it| it.of(to));
        Some(short.filter(|short| short.over(from).to_f64() == value).unwrap_or(exact))
    }
}

/// What to multiply and then divide by, to go from one unit to another.
pub(crate) fn conversion(from: &Unit, to: &Unit) -> (f64, f64) {
    let pi_power = i32::from(from.pi_power) - i32::from(to.pi_power);
    let ratio = |unit: &Unit| {
        BigRational::new_raw((*unit.scale.numer()).into(), (*unit.scale.denom()).into())
    };
    let (up, down) = (ratio(from) / ratio(to)).into_raw();
    let with_pi = |part: BigInt, power: i32| Exact(part.into()).scaled(1, 1, power.max(0)).to_f64();
    (with_pi(up, pi_power), with_pi(down, -pi_power))
}
