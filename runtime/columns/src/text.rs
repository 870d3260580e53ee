//! Delimited text, read a column at a time.

use std::ops::Range;

use crate::simd::{Isa, Kernel, Test, Word, dispatch};

/// How many rows [`Grid::decimals`] takes at once.
pub const GROUP: usize = 64;
const ONES: u64 = 0x0101_0101_0101_0101;

/// Lines that have no quotes, the same number of cells and the same line end.
#[derive(Default)]
pub struct Grid {
    /// Where each cell ends, after one entry for the byte before the text.
    stops: Vec<u32>,
    width: usize,
    rows: usize,
    has_returns: bool,
}

impl Grid {
    /// Splits `lines`, which end in a line feed, and says whether they are a grid of that width.
    pub fn split(&mut self, lines: &[u8], delimiter: u8, width: usize) -> bool {
        let split = dispatch(Split { lines, delimiter, stops: &mut self.stops });
        let Some((cells, rows, has_returns)) = split else { return false };
        (self.width, self.rows, self.has_returns) = (width, rows, has_returns);
        let ends_line = |row: usize| lines[self.stops[row * width] as usize] == b'\n';
        cells == rows * width && (1..=rows).all(ends_line)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn span(&self, row: usize, column: usize) -> (usize, usize) {
        let cell = row * self.width + column;
        let end = self.stops[cell + 1] as usize - self.trailing_bytes(column);
        (self.stops[cell].wrapping_add(1) as usize, end)
    }

    /// The span of the column's cell in each row.
    #[inline(always)]
    pub fn spans(&self, column: usize) -> impl Iterator<Item = (usize, usize)> {
        let trailing = self.trailing_bytes(column);
        let pairs = self.stops[column..=self.rows * self.width].windows(2).step_by(self.width);
        pairs.map(move |pair| (pair[0].wrapping_add(1) as usize, pair[1] as usize - trailing))
    }

    /// Reads the cells of up to [`GROUP`] rows that are up to 22 digits, with or without a minus
    /// and a `point`. Returns a bit for each row that is anything else, or that it cannot round.
    pub fn decimals(
        &self,
        lines: &[u8],
        (rows, column): (Range<usize>, usize),
        point: u8,
        out: &mut [Word; GROUP],
    ) -> u64 {
        let asked = u64::MAX.unbounded_shr((GROUP - rows.len()) as u32);
        dispatch(Decimals { grid: self, lines, rows, column, point, out }) & asked
    }

    #[inline(always)]
    fn trailing_bytes(&self, column: usize) -> usize {
        usize::from(self.has_returns && column + 1 == self.width)
    }
}

struct Split<'a> {
    lines: &'a [u8],
    delimiter: u8,
    stops: &'a mut Vec<u32>,
}

impl Kernel for Split<'_> {
    /// The number of cells and of lines, and whether lines end in a carriage return too.
    type Output = Option<(usize, usize, bool)>;

    #[inline(always)]
    fn run<I: Isa>(self, isa: I) -> Self::Output {
        let Split { lines, delimiter, stops } = self;
        u32::try_from(lines.len() + 64).ok()?;
        let (blocks, rest) = lines.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        let (mut count, mut rows) = (1, 0);
        let (mut quotes, mut any_returns, mut unpaired, mut last_return) = (0, 0, 0, 0);
        for index in 0..=blocks.len() {
            let block = blocks.get(index).unwrap_or(&last);
            let (feeds, returns) = (isa.find(block, b'\n'), isa.find(block, b'\r'));
            quotes |= isa.find(block, b'"');
            any_returns |= returns;
            unpaired |= feeds ^ (returns << 1 | std::mem::replace(&mut last_return, returns >> 63));
            let ends = feeds | isa.find(block, delimiter);
            if stops.len() < count + 64 {
                stops.resize(count + 4096, 0);
            }
            isa.positions(ends, 64 * index as u32, stops[count..].first_chunk_mut()?);
            (count, rows) =
                (count + ends.count_ones() as usize, rows + feeds.count_ones() as usize);
        }
        stops[0] = u32::MAX;
        let is_plain = quotes == 0 && (any_returns == 0 || unpaired == 0);
        is_plain.then_some((count - 1, rows, any_returns != 0))
    }
}

struct Decimals<'a> {
    grid: &'a Grid,
    lines: &'a [u8],
    rows: Range<usize>,
    column: usize,
    point: u8,
    out: &'a mut [Word; GROUP],
}

impl Kernel for Decimals<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<I: Isa>(self, isa: I) -> u64 {
        let Decimals { grid, lines, rows, column, point, out } = self;
        // The 16 bytes that end with each cell, and its length.
        let (mut high, mut low, mut lens) = ([0; GROUP], [0; GROUP], [0; GROUP]);
        let mut ends = [0; GROUP];
        let (mut cell, trailing) = (rows.start * grid.width + column, grid.trailing_bytes(column));
        for lane in 0..rows.len().min(GROUP) {
            let Some(&[before, stop]) = grid.stops.get(cell..cell + 2) else { break };
            let end = stop as usize - trailing;
            if let Some(window) = lines.get(end.wrapping_sub(16)..end) {
                let words = window.as_chunks().0;
                (high[lane], low[lane]) =
                    (u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1]));
                lens[lane] = (end as u32).wrapping_sub(before).wrapping_sub(1);
                ends[lane] = end;
            }
            cell += grid.width;
        }
        let point = ONES * u64::from(point ^ b'0');
        match lens.iter().fold(0, |longest, &len| len.max(longest)) {
            ..=9 => {
                for lane in 0..GROUP {
                    out[lane] =
                        short(high[lane], low[lane], lens[lane].into(), point).to_le_bytes();
                }
            }
            10..=16 => {
                for lane in 0..GROUP {
                    out[lane] =
                        long([high[lane], low[lane]], lens[lane].into(), point).to_le_bytes();
                }
            }
            _ => {
                let mut top = [0; GROUP];
                for lane in 0..GROUP {
                    match lines.get(ends[lane].wrapping_sub(24)..).and_then(<[u8]>::first_chunk) {
                        Some(word) => top[lane] = u64::from_le_bytes(*word),
                        None => lens[lane] = 0,
                    }
                }
                for lane in 0..GROUP {
                    let words = [top[lane], high[lane], low[lane]];
                    out[lane] = longest(words, lens[lane].into(), point).to_le_bytes();
                }
            }
        }
        let mut read = [0; 8];
        for (mask, words) in read.iter_mut().zip(out.as_chunks().0) {
            let values = isa.load(words);
            *mask = isa.test(Test::FloatEqual, values, values);
        }
        !u64::from_le_bytes(read)
    }
}

/// A number in the last bytes of `N` words. It is taken apart with no branch, so that loops over it
/// become vector code.
struct Decimal<const N: usize> {
    /// Eight digits each, with the point left out.
    groups: [f64; N],
    divisor: f64,
    digits: u64,
    is_negative: bool,
    is_sound: bool,
}

impl<const N: usize> Decimal<N> {
    #[inline(always)]
    fn new(words: [u64; N], len: u64, point: u64) -> Decimal<N> {
        let after = |index: usize| 8 * (N - 1 - index) as u64;
        let mut leading = words[N - 1];
        for index in (0..N - 1).rev() {
            leading = if len > after(index) { words[index] } else { leading };
        }
        let is_negative = leading >> (len.wrapping_neg() % 8 * 8) & 0xff == u64::from(b'-');
        let count = len.wrapping_sub(is_negative.into());
        let (mut groups, mut scale) = ([0.0; N], 1.0);
        let (mut points, mut faults) = (0, 0);
        let mut next = Digits::new(words[N - 1], count, point);
        for index in (0..N).rev() {
            let own = next;
            next = match index {
                0 => Digits { bytes: 0, point: 0, strays: 0 },
                _ => Digits::new(words[index - 1], count.saturating_sub(after(index - 1)), point),
            };
            let carried = next.bytes >> 56;
            groups[index] =
                value(if points != 0 { own.bytes << 8 | carried } else { own.closed(carried) });
            scale = if own.point != 0 { [1.0, 1e8, 1e16][N - 1 - index] } else { scale };
            faults |= own.strays | if points != 0 { own.point } else { 0 };
            points |= own.point;
        }
        Decimal {
            groups,
            divisor: power_after(points) * scale,
            digits: count.wrapping_sub((points != 0).into()),
            is_negative,
            is_sound: (faults == 0) & (len <= 8 * N as u64),
        }
    }
}

/// A number of up to 15 digits, or NaN. Both operands of its division are exact, so it rounds
/// correctly.
#[inline(always)]
fn long(words: [u64; 2], len: u64, point: u64) -> f64 {
    let Decimal { groups: [high, low], divisor, digits, is_negative, is_sound } =
        Decimal::new(words, len, point);
    signed((high * 1e8 + low) / divisor, is_negative, is_sound & (digits.wrapping_sub(1) < 15))
}

/// The same for up to 22 digits, as a float that is printed in full has. The dividend is held
/// exactly as the sum of two floats, and the quotient is corrected by what it leaves over. It is NaN
/// if the error of that correction could change how it rounds.
#[inline(always)]
fn longest(words: [u64; 3], len: u64, point: u64) -> f64 {
    const DOUBT: f64 = 8.0 * f64::EPSILON;
    let Decimal { groups: [top, high, low], divisor, digits, is_negative, is_sound } =
        Decimal::new(words, len, point);
    let upper = top * 1e8 + high;
    let product = upper * 1e8;
    let rest = upper.mul_add(1e8, -product) + low;
    let whole = product + rest;
    let quotient = whole / divisor;
    let left_over = quotient.mul_add(-divisor, whole) + (rest - (whole - product));
    let correction = left_over / divisor;
    let least = quotient + correction * (1.0 - DOUBT);
    let is_sure = least == quotient + correction * (1.0 + DOUBT);
    signed(least, is_negative, is_sound & is_sure & (digits.wrapping_sub(1) < 22))
}

/// Like [`long`] in half the work, for up to 9 bytes of which the ninth from the end is a minus or the
/// one digit before the point.
#[inline(always)]
fn short(high: u64, low: u64, len: u64, point: u64) -> f64 {
    let first = if len > 8 { high } else { low } >> (len.wrapping_neg() % 8 * 8) & 0xff;
    let is_negative = first == u64::from(b'-');
    let count = len.wrapping_sub(is_negative.into());
    let ninth = if count > 8 { first ^ u64::from(b'0') } else { 0 };
    let low = Digits::new(low, count, point);
    let digits = count.wrapping_sub((low.point != 0).into());
    let is_sound = (low.strays == 0) & (ninth < 10) & (digits.wrapping_sub(1) < 8);
    signed(value(low.closed(ninth)) / power_after(low.point), is_negative, is_sound)
}

#[inline(always)]
fn signed(magnitude: f64, is_negative: bool, is_sound: bool) -> f64 {
    let bits = magnitude.to_bits() | u64::from(is_negative) << 63;
    f64::from_bits(if is_sound { bits } else { u64::MAX })
}

/// Eight bytes of a number, each digit turned into its value.
struct Digits {
    bytes: u64,
    /// The lowest bit of the byte that is no digit.
    point: u64,
    /// Not zero if there are several such bytes, or it is not the point.
    strays: u64,
}

impl Digits {
    /// Keeps the last `count` bytes.
    #[inline(always)]
    fn new(word: u64, count: u64, points: u64) -> Digits {
        let kept = if count >= 8 { u64::MAX } else { !(u64::MAX >> (count % 8 * 8)) };
        let bytes = (word ^ (ONES * u64::from(b'0'))) & kept;
        // A carry comes only from a byte that is a stray anyway.
        let point = (bytes.wrapping_add(ONES * 0x76) | bytes) >> 7 & ONES;
        let others = point & point.wrapping_sub(1);
        Digits {
            bytes,
            point,
            strays: others | (bytes ^ points) & (point << 8).wrapping_sub(point),
        }
    }

    /// With the digits before the point moved up over it, and `earlier` moved in before them.
    #[inline(always)]
    fn closed(&self, earlier: u64) -> u64 {
        let moved = if self.point == 0 { 0 } else { (self.point << 8).wrapping_sub(1) };
        self.bytes & !moved | (self.bytes << 8 | earlier) & moved
    }
}

/// What eight digits spell, by adding up neighbours three times.
#[inline(always)]
fn value(digits: u64) -> f64 {
    const TWO_TO_THE_52: f64 = (1u64 << 52) as f64;
    let pairs =
        (digits << 3).wrapping_add(digits << 1).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
    let four = |pairs: u64| (pairs & 0xff) * 100 + (pairs >> 16 & 0xff);
    let eight = four(pairs) * 10_000 + four(pairs >> 32);
    // Not every level converts integers to floats, but setting this float's low bits adds them.
    f64::from_bits(eight | TWO_TO_THE_52.to_bits()) - TWO_TO_THE_52
}

/// Ten to the number of bytes after the point.
#[inline(always)]
fn power_after(point: u64) -> f64 {
    let factor = |bytes: u64, power: f64| if point & bytes != 0 { power } else { 1.0 };
    factor(0x0001_0001_0001_0001, 1e1) * factor(0x0101_0000_0101, 1e2) * factor(0x0101_0101, 1e4)
}
