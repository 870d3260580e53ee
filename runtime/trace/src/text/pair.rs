//! Two short decimals at once, each in one half of a vector.

use wide::bytemuck::cast;
use wide::{f64x2, i16x8, u8x16, u16x8, u64x2};

/// By a number's length without its sign, which of the last eight bytes it covers with its point
/// and without. Nothing, if it does not have one to eight digits.
const COVERED: [[u64; 2]; 16] = {
    let (mut covered, mut len) = ([[0; 2]; 16], 2);
    while len <= 9 {
        let digits = u64::MAX << (8 * (9 - len));
        covered[len] = [digits | digits >> 8, digits];
        len += 1;
    }
    covered
};

/// By which of the last eight bytes are points. NaN, unless just one is.
const DIVISORS: [f64; 256] = {
    let (mut divisors, mut decimals) = ([f64::NAN; 256], 0);
    while decimals < 8 {
        divisors[0x80 >> decimals] = 10u32.pow(decimals) as f64;
        decimals += 1;
    }
    divisors
};

/// Or-ing an integer into this float's bits adds it.
const TWO_TO_THE_52: f64 = (1u64 << 52) as f64;

/// One number's last bytes, aligned to its end.
struct Tail {
    last: u64,
    /// The eight bytes that start one earlier.
    earlier: u64,
    covered: [u64; 2],
    sign: u64,
}

impl Tail {
    #[inline(always)]
    fn load(bytes: &[u8], (start, end): (usize, usize)) -> Option<Tail> {
        let window: &[u8; 16] = bytes.get(end.checked_sub(16)?..)?.first_chunk()?;
        let len = Some(end.wrapping_sub(start)).filter(|len| (1..16).contains(len))?;
        let is_negative = window[16 - len] == b'-';
        Some(Tail {
            last: u64::from_le_bytes(*window.last_chunk()?),
            earlier: u64::from_le_bytes(*window[7..].first_chunk()?),
            covered: COVERED[(len - usize::from(is_negative)) % 16],
            sign: u64::from(is_negative) << 63,
        })
    }
}

/// Reads both spans if each is a `point` among up to eight digits, with or without a minus.
/// Exactly rounded, since both operands of the one division are exact.
#[inline(always)]
pub(crate) fn parse_pair(bytes: &[u8], spans: [(usize, usize); 2], point: u8) -> Option<[f64; 2]> {
    let (a, b) = (Tail::load(bytes, spans[0])?, Tail::load(bytes, spans[1])?);
    let both = |part: fn(&Tail) -> u64| u64x2::from_array([part(&a), part(&b)]);
    let last = both(|tail| tail.last);
    let points = cast::<_, u64x2>(cast::<_, u8x16>(last).simd_eq(u8x16::splat(point)))
        & both(|tail| tail.covered[0]);
    // The digits before the point move up by one byte, over it.
    let moved = points | (points - u64x2::splat(1));
    let text = last ^ ((last ^ both(|tail| tail.earlier)) & moved);
    let digits = (text ^ cast::<_, u64x2>(u8x16::splat(b'0'))) & both(|tail| tail.covered[1]);
    let strays = cast::<_, u8x16>(digits).saturating_add(u8x16::splat(0x7f - 9)).to_bitmask();

    let twos: u16x8 = (cast::<_, u16x8>(digits) * u16x8::splat(10 << 8 | 1)) >> 8;
    let fours: u64x2 =
        cast(cast::<_, i16x8>(twos).dot(i16x8::from_array([100, 1, 100, 1, 100, 1, 100, 1])));
    let eights = cast::<_, i16x8>(fours | fours >> 16)
        .dot(i16x8::from_array([10_000, 1, 0, 0, 10_000, 1, 0, 0]));
    let offset = f64x2::splat(TWO_TO_THE_52);
    let whole = (cast::<_, f64x2>(eights) | offset) - offset;

    let [low, high, ..] = cast::<_, u8x16>(points).to_bitmask().to_le_bytes();
    let divisors = f64x2::from_array([DIVISORS[usize::from(low)], DIVISORS[usize::from(high)]]);
    let values = (whole | cast::<_, f64x2>(both(|tail| tail.sign))) / divisors;
    (strays == 0 && divisors.is_nan().to_bitmask() == 0).then_some(values.to_array())
}

#[cfg(test)]
mod tests {
    use super::parse_pair;

    #[test]
    fn pairs_agree_with_the_standard_library() {
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..100_000 {
            let mut line = b"1.2.3.4.5.6.7.8.".to_vec();
            let spans = [(); 2].map(|()| {
                let start = line.len();
                line.extend((0..random.usize(..10)).map(|_| random.u8(b'0'..=b'9')));
                for (byte, odds) in [(b'.', 0.9), (b'.', 0.05), (random.u8(..), 0.1)] {
                    if random.f64() < odds {
                        line.insert(random.usize(start..=line.len()), byte);
                    }
                }
                if random.bool() {
                    line.insert(start, b'-');
                }
                line.push(b',');
                (start, line.len() - 1)
            });
            let Some(values) = parse_pair(&line, spans, b'.') else { continue };
            for ((start, end), value) in spans.into_iter().zip(values) {
                let text = str::from_utf8(&line[start..end]).unwrap();
                assert_eq!(text.parse().map(f64::to_bits), Ok(value.to_bits()), "{text}");
            }
            accepted += 1;
        }
        assert!(accepted > 30_000, "{accepted}");
    }
}
