//! Plain decimals, read eight digits at a time and with no branch on their sign or length.

const ONES: u64 = 0x0101_0101_0101_0101;
const MAX_DIGITS: usize = 19;

const POWERS_OF_TEN: [u64; MAX_DIGITS + 1] = {
    let (mut powers, mut index) = ([1; MAX_DIGITS + 1], 1);
    while index <= MAX_DIGITS {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// All exact, as every power of ten up to the 22nd is.
const FLOAT_POWERS_OF_TEN: [f64; MAX_DIGITS + 1] = {
    let (mut powers, mut index) = ([1.0; MAX_DIGITS + 1], 1);
    while index <= MAX_DIGITS {
        powers[index] = POWERS_OF_TEN[index] as f64;
        index += 1;
    }
    powers
};

/// `digits` / 10^`decimals`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decimal {
    pub is_negative: bool,
    pub digits: u64,
    pub decimals: usize,
}

impl Decimal {
    /// Reads `bytes[start..end]` if it is up to 19 digits, with or without a minus and a `point`.
    /// It loads bytes past `end`, so it also declines a number near the end of `bytes`.
    #[inline(always)]
    pub fn parse(bytes: &[u8], start: usize, end: usize, point: u8) -> Option<Decimal> {
        let window: &[u8; 10] = bytes.get(start..start + 10)?.first_chunk()?;
        let is_negative = window[0] == b'-';
        let sign_len = usize::from(is_negative);
        let len = end.wrapping_sub(start + sign_len);
        let (here, next) = (load(window, sign_len)?, load(window, sign_len + 1)?);
        // The guard bit ends the whole part after seven digits, sending longer ones the long way.
        let whole = ((non_digits(here) | 1 << 63).trailing_zeros() / 8) as usize;
        let has_point = whole < len;
        let count = len.wrapping_sub(usize::from(has_point));
        if count.wrapping_sub(1) >= 8 || has_point && window[sign_len + whole] != point {
            return Decimal::parse_long(bytes, start + sign_len, len, point, is_negative);
        }
        let before_point = (1 << (whole * 8)) - 1;
        let digits = value(here & before_point | next & !before_point, count)?;
        Some(Decimal { is_negative, digits, decimals: count.checked_sub(whole)? })
    }

    fn parse_long(
        bytes: &[u8],
        start: usize,
        len: usize,
        point: u8,
        is_negative: bool,
    ) -> Option<Decimal> {
        let run = |at| Some((non_digits(load(bytes, at)?).trailing_zeros() / 8) as usize);
        let mut whole = run(start)?;
        while whole % 8 == 0 && whole < len && bytes.get(start + whole)?.is_ascii_digit() {
            whole += run(start + whole)?;
        }
        let decimals = len.checked_sub(whole)?.saturating_sub(1);
        let is_plain = whole == len || *bytes.get(start + whole)? == point;
        if !is_plain || !(1..=MAX_DIGITS).contains(&(whole + decimals)) {
            return None;
        }
        let digits = append(bytes, start + whole + 1, decimals, append(bytes, start, whole, 0)?)?;
        Some(Decimal { is_negative, digits, decimals })
    }

    /// Exactly rounded, since both operands of the one division are exact.
    #[inline(always)]
    pub fn to_f64(self) -> Option<f64> {
        let magnitude = self.digits as i64 as f64 / FLOAT_POWERS_OF_TEN.get(self.decimals)?;
        let value = f64::from_bits(magnitude.to_bits() | u64::from(self.is_negative) << 63);
        (self.digits <= 1 << f64::MANTISSA_DIGITS).then_some(value)
    }

    #[inline(always)]
    pub fn to_f32(self) -> Option<f32> {
        let is_exact = self.digits <= 1 << f32::MANTISSA_DIGITS && self.decimals <= 10;
        let magnitude = self.digits as i32 as f32 / *FLOAT_POWERS_OF_TEN.get(self.decimals)? as f32;
        is_exact.then_some(f32::from_bits(magnitude.to_bits() | u32::from(self.is_negative) << 31))
    }

    #[inline(always)]
    pub fn to_int(self) -> Option<i64> {
        let magnitude = i64::try_from(self.digits).ok().filter(|_| self.decimals == 0)?;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }
}

/// Eight bytes, with each digit turned into its value.
#[inline(always)]
fn load(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..at + 8)?.first_chunk()?) ^ (ONES * u64::from(b'0')))
}

/// The top bit of each byte above 9. A carry can only spoil bytes after the first such one.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(ONES * 0x76) | word) & (ONES * 0x80)
}

/// The number that the first `count` (1 to 8) bytes spell, by adding up neighbours three times.
#[inline(always)]
fn value(word: u64, count: usize) -> Option<u64> {
    let word = word << (64 - count * 8);
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (non_digits(word) == 0).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[inline(always)]
fn append(bytes: &[u8], mut at: usize, mut count: usize, mut digits: u64) -> Option<u64> {
    while count > 0 {
        let taken = count.min(8);
        digits = digits * POWERS_OF_TEN[taken] + value(load(bytes, at)?, taken)?;
        (at, count) = (at + taken, count - taken);
    }
    Some(digits)
}

/// `text` × `factor`, for a decimal of any length with or without an exponent.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Scaled {
    /// Rounded to the nearest, and saturated.
    pub value: i128,
    pub is_exact: bool,
}

/// `factor` is at most 10^13.
pub(crate) fn scale_exactly(text: &str, factor: u64) -> Option<Scaled> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?);
    let sign = if number.starts_with('-') { -1 } else { 1 };
    let number = number.strip_prefix(['-', '+']).unwrap_or(number);
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    exponent -= fraction.len() as i64;
    let (mut digits, mut is_exact) = (0, true);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = i128::from(digit.to_digit(10)?);
        if digits < 10i128.pow(23) {
            digits = digits * 10 + digit;
        } else {
            exponent += 1;
            is_exact &= digit == 0;
        }
    }
    let digits = digits * i128::from(factor);
    let power = 10i128.pow(exponent.unsigned_abs().min(38) as u32);
    Some(if exponent >= 0 {
        Scaled { value: sign * digits.saturating_mul(power), is_exact }
    } else {
        let value = sign * ((digits + power / 2) / power);
        Scaled { value, is_exact: is_exact && digits % power == 0 }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_decimals_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..200_000 {
            let mut text: Vec<u8> =
                (0..random.usize(..22)).map(|_| random.u8(b'0'..=b'9')).collect();
            for (byte, odds) in [(b'.', 2), (random.u8(..), 8)] {
                if random.u8(..odds) == 0 {
                    text.insert(random.usize(..=text.len()), byte);
                }
            }
            if random.bool() {
                text.insert(0, b'-');
            }
            let padded = [&text[..], b",12345678.12345678"].concat();
            let Some(decimal) = Decimal::parse(&padded, 0, text.len(), b'.') else { continue };
            let text = str::from_utf8(&text).unwrap();
            let (wide, narrow) = (text.parse::<f64>().unwrap(), text.parse::<f32>().unwrap());
            assert!(decimal.to_f64().is_none_or(|x| x.to_bits() == wide.to_bits()), "{text}");
            assert!(decimal.to_f32().is_none_or(|x| x.to_bits() == narrow.to_bits()), "{text}");
            let int = text.trim_end_matches('.').parse().ok();
            assert!(decimal.to_int().is_none_or(|x| Some(x) == int), "{text}");
            accepted += 1;
        }
        assert!(accepted > 140_000, "{accepted}");
    }

    #[test]
    fn scaling_loses_no_digit() {
        let nanos = |text| scale_exactly(text, 1_000_000_000).map(|s| (s.value, s.is_exact));
        assert_eq!(nanos("1.700000000123456789e9"), Some((1_700_000_000_123_456_789, true)));
        assert_eq!(nanos("0.30000000000000004"), Some((300_000_000, false)));
        assert_eq!(nanos("-,5E-3"), Some((-500_000, true)));
        assert_eq!(nanos("1e-999"), Some((0, false)));
        assert_eq!(nanos("1e999"), Some((i128::MAX, true)));
        assert_eq!([nanos("."), nanos("1e"), nanos("1.2.3")], [None; 3]);
    }
}
