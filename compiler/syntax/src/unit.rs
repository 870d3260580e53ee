//! The closed table of units.

use std::fmt;

use num_rational::Ratio;
use smol_str::SmolStr;

const BASE_UNITS: [&str; 9] = ["kg", "m", "rad", "degC", "K", "mol", "cd", "A", "s"];

/// The power of each base unit. Angle is one, and so is Celsius, which no factor turns into kelvin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dimension([i8; BASE_UNITS.len()]);

impl Dimension {
    pub const NONE: Dimension = Dimension([0; BASE_UNITS.len()]);
    pub const LENGTH: Dimension = Dimension::base(1);
    pub const ANGLE: Dimension = Dimension::base(2);
    pub const TIME: Dimension = Dimension::base(8);

    /// Whether time divides it, as it does a speed, an acceleration or a force.
    pub fn is_per_time(self) -> bool {
        self.0.iter().zip(Dimension::TIME.0).any(|(&power, time)| time == 1 && power < 0)
    }

    const fn base(index: usize) -> Dimension {
        let mut powers = Dimension::NONE.0;
        powers[index] = 1;
        Dimension(powers)
    }

    const fn electric(kg: i8, m: i8, s: i8, ampere: i8) -> Dimension {
        Dimension([kg, m, 0, 0, 0, 0, 0, ampere, s])
    }

    /// `self * other^power`, unless a power overflows.
    pub fn times(mut self, other: Dimension, power: i8) -> Option<Dimension> {
        for (mine, theirs) in self.0.iter_mut().zip(other.0) {
            *mine = mine.checked_add(theirs.checked_mul(power)?)?;
        }
        Some(self)
    }

    /// `None` unless every power comes out whole.
    pub fn raised(mut self, exponent: f64) -> Option<Dimension> {
        for power in &mut self.0 {
            let exact = f64::from(*power) * exponent;
            let is_whole = (exact - exact.round()).abs() < 1e-12;
            *power = i8::try_from(exact.round() as i64).ok().filter(|_| is_whole)?;
        }
        Some(self)
    }
}

/// Its SI unit, which is empty for no dimension.
impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_named = |name: &&str| symbol(name).is_some_and(|unit| unit.0 == *self);
        if let Some(name) = ["Hz", "N", "W", "Pa", "V", "T"].into_iter().find(is_named) {
            return f.write_str(name);
        }
        if *self == Dimension::electric(1, 2, -2, 0) {
            return f.write_str("N*m");
        }
        let parts = || BASE_UNITS.into_iter().zip(self.0);
        let ordered = parts().filter(|part| part.1 > 0).chain(parts().filter(|part| part.1 < 0));
        for (index, (name, power)) in ordered.enumerate() {
            let (sign, power) = match (index, i16::from(power)) {
                (0, power) => ("", power),
                (_, power) if power < 0 => ("/", -power),
                (_, power) => ("*", power),
            };
            write!(f, "{sign}{name}")?;
            if power != 1 {
                write!(f, "^{power}")?;
            }
        }
        Ok(())
    }
}

/// One of it is `scale * π^pi_power` of its dimension's SI unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub dimension: Dimension,
    pub scale: Ratio<u64>,
    pub pi_power: i8,
    /// Empty unless the source spelled it.
    spelling: SmolStr,
}

impl Unit {
    pub const fn si(dimension: Dimension) -> Unit {
        Unit { dimension, scale: ONE, pi_power: 0, spelling: SmolStr::new_static("") }
    }

    pub fn is_si(&self) -> bool {
        self.pi_power == 0 && (self.scale.numer(), self.scale.denom()) == (&1, &1)
    }

    pub fn has_scale_of(&self, other: &Unit) -> bool {
        (self.scale, self.pi_power) == (other.scale, other.pi_power)
    }

    /// Reads a whole unit such as `km/h` or `1/s`.
    pub fn parse(text: &str) -> Option<Unit> {
        let (unit, length) = Unit::scan(text, text.starts_with("1/").into())?;
        (length == text.len()).then_some(unit)
    }

    /// The length of the longest unit that `text` starts with.
    pub(crate) fn prefix_length(text: &str) -> Option<usize> {
        Unit::scan(text, 0).map(|(_, length)| length)
    }

    /// Common spellings, to suggest.
    pub fn examples() -> impl Iterator<Item = &'static str> {
        "m cm mm km s ms us ns min h sec msec seconds minutes hours rad deg rpm Hz kHz kg N Pa kPa \
         bar V mV A mA Ah mAh W kW Wh J K degC lx m/s m/s^2 km/h rad/s deg/s N*m"
            .split(' ')
    }

    fn scan(text: &str, mut end: usize) -> Option<(Unit, usize)> {
        let mut unit = Unit::si(Dimension::NONE);
        loop {
            let (start, sign) = match text.as_bytes().get(end) {
                _ if end == 0 => (0, 1),
                Some(b'*') => (end + 1, 1),
                Some(b'/') => (end + 1, -1),
                _ => break,
            };
            let Some((next, length)) = unit.times_factor(&text[start..], sign) else { break };
            (unit, end) = (next, start + length);
        }
        (end > 0).then(|| (Unit { spelling: text[..end].into(), ..unit }, end))
    }

    /// Takes in the symbol and the power that `text` starts with.
    fn times_factor(&self, text: &str, sign: i8) -> Option<(Unit, usize)> {
        let ends_name = |c: char| !(c.is_alphanumeric() || c == '_' || c == '°');
        let name_end =
            if text.starts_with('%') { 1 } else { text.find(ends_name).unwrap_or(text.len()) };
        let (dimension, scale, pi_power) = symbol(&text[..name_end])?;
        let (power, end) = match text.as_bytes()[name_end..] {
            [b'^', b'-', digit @ b'1'..=b'9', ..] => (-sign * (digit - b'0') as i8, name_end + 3),
            [b'^', digit @ b'1'..=b'9', ..] => (sign * (digit - b'0') as i8, name_end + 2),
            // A call, an index or a member shows that the word is a name.
            [b'(' | b'[', ..] | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => return None,
            _ => (sign, name_end),
        };
        let factor = if power < 0 { scale.recip() } else { scale };
        let raise = |mine: &u64, theirs: &u64| {
            mine.checked_mul(theirs.checked_pow(power.unsigned_abs().into())?)
        };
        let unit = Unit {
            scale: Ratio::new(
                raise(self.scale.numer(), factor.numer())?,
                raise(self.scale.denom(), factor.denom())?,
            ),
            pi_power: self.pi_power.checked_add(pi_power * power)?,
            ..Unit::si(self.dimension.times(dimension, power)?)
        };
        Some((unit, end))
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.spelling.is_empty() { self.dimension.fmt(f) } else { f.write_str(&self.spelling) }
    }
}

const ONE: Ratio<u64> = Ratio::new_raw(1, 1);

/// A dimension, a scale and a power of π.
type Symbol = (Dimension, Ratio<u64>, i8);

fn symbol(name: &str) -> Option<Symbol> {
    plain_symbol(name).or_else(|| prefixable_symbol(name)).or_else(|| {
        let mut letters = name.chars();
        let (up, down) = match letters.next()? {
            'n' => (1, 1_000_000_000),
            'u' | 'µ' | 'μ' => (1, 1_000_000),
            'm' => (1, 1000),
            'k' => (1000, 1),
            'M' => (1_000_000, 1),
            'G' => (1_000_000_000, 1),
            _ => return None,
        };
        let (dimension, scale, pi_power) = prefixable_symbol(letters.as_str())?;
        Some((dimension, scale * Ratio::new_raw(up, down), pi_power))
    })
}

fn prefixable_symbol(name: &str) -> Option<Symbol> {
    let of = Dimension::electric;
    let (dimension, up, down) = match name {
        "m" => (Dimension::LENGTH, 1, 1),
        "s" | "sec" => (Dimension::TIME, 1, 1),
        "rad" => (Dimension::ANGLE, 1, 1),
        "K" => (Dimension::base(4), 1, 1),
        "mol" => (Dimension::base(5), 1, 1),
        "cd" | "lm" => (Dimension::base(6), 1, 1),
        "lx" => (Dimension::base(6).times(Dimension::LENGTH, -2)?, 1, 1),
        "g" => (of(1, 0, 0, 0), 1, 1000),
        "L" => (of(0, 3, 0, 0), 1, 1000),
        "Hz" => (of(0, 0, -1, 0), 1, 1),
        "N" => (of(1, 1, -2, 0), 1, 1),
        "Pa" => (of(1, -1, -2, 0), 1, 1),
        "bar" => (of(1, -1, -2, 0), 100_000, 1),
        "J" | "Nm" => (of(1, 2, -2, 0), 1, 1),
        "Wh" => (of(1, 2, -2, 0), 3600, 1),
        "W" => (of(1, 2, -3, 0), 1, 1),
        "A" => (of(0, 0, 0, 1), 1, 1),
        "C" => (of(0, 0, 1, 1), 1, 1),
        "Ah" => (of(0, 0, 1, 1), 3600, 1),
        "V" => (of(1, 2, -3, -1), 1, 1),
        "ohm" | "Ohm" | "Ω" => (of(1, 2, -3, -2), 1, 1),
        "F" => (of(-1, -2, 4, 2), 1, 1),
        "H" => (of(1, 2, -2, -2), 1, 1),
        "Wb" => (of(1, 2, -2, -1), 1, 1),
        "T" => (of(1, 0, -2, -1), 1, 1),
        _ => return None,
    };
    Some((dimension, Ratio::new_raw(up, down), 0))
}

fn plain_symbol(name: &str) -> Option<Symbol> {
    use Dimension as D;
    let (dimension, up, down, pi_power) = match name {
        "%" => (D::NONE, 1, 100, 0),
        "ppm" => (D::NONE, 1, 1_000_000, 0),
        "cm" => (D::LENGTH, 1, 100, 0),
        "dm" => (D::LENGTH, 1, 10, 0),
        "inch" => (D::LENGTH, 127, 5000, 0),
        "ft" => (D::LENGTH, 381, 1250, 0),
        "mph" => (D::electric(0, 1, -1, 0), 1397, 3125, 0),
        "knot" | "kn" => (D::electric(0, 1, -1, 0), 463, 900, 0),
        "hPa" => (D::electric(1, -1, -2, 0), 100, 1, 0),
        "tonne" => (D::electric(1, 0, 0, 0), 1000, 1, 0),
        "deg" | "°" => (D::ANGLE, 1, 180, 1),
        "rev" => (D::ANGLE, 2, 1, 1),
        "rpm" => (D::ANGLE.times(D::TIME, -1)?, 1, 30, 1),
        "degC" | "°C" => (D::base(3), 1, 1, 0),
        "microsecond" | "microseconds" => (D::TIME, 1, 1_000_000, 0),
        "millisecond" | "milliseconds" => (D::TIME, 1, 1000, 0),
        "second" | "seconds" => (D::TIME, 1, 1, 0),
        "min" | "minute" | "minutes" => (D::TIME, 60, 1, 0),
        "h" | "hour" | "hours" => (D::TIME, 3600, 1, 0),
        "day" | "days" => (D::TIME, 86_400, 1, 0),
        "week" | "weeks" => (D::TIME, 604_800, 1, 0),
        _ => return None,
    };
    Some((dimension, Ratio::new_raw(up, down), pi_power))
}
