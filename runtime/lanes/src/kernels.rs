//! Each operation on a block of rows. The operation is a constant wherever these are inlined, so
//! that each gets a loop of its own.

use wai_columns::simd::{Isa, Running, Test, Word};
use wai_ir::{Binary, Unary, Width};

use crate::machine::Mask;
use wai_ir::scalar;

/// The numbers of 64 rows.
pub(crate) type Chunk = [Word; 64];

#[derive(Clone, Copy)]
pub(crate) enum Numbers<'a> {
    Same(u64),
    Each(&'a [Chunk]),
}

impl Numbers<'_> {
    #[inline(always)]
    pub fn at(self, row: usize) -> u64 {
        match self {
            Numbers::Same(word) => word,
            Numbers::Each(chunks) => u64::from_le_bytes(chunks.as_flattened()[row]),
        }
    }
}

/// One of the two kinds of [`Numbers`], so that no loop has to ask which.
trait Source: Copy {
    fn word(self, chunk: usize, lane: usize) -> u64;
    fn vector<I: Isa>(self, isa: I, chunk: usize, index: usize) -> I::Vector;
}

impl Source for u64 {
    #[inline(always)]
    fn word(self, _: usize, _: usize) -> u64 {
        self
    }

    #[inline(always)]
    fn vector<I: Isa>(self, isa: I, _: usize, _: usize) -> I::Vector {
        isa.splat(self)
    }
}

impl Source for &[Chunk] {
    #[inline(always)]
    fn word(self, chunk: usize, lane: usize) -> u64 {
        u64::from_le_bytes(self[chunk][lane])
    }

    #[inline(always)]
    fn vector<I: Isa>(self, isa: I, chunk: usize, index: usize) -> I::Vector {
        isa.load(&self[chunk].as_chunks().0[index])
    }
}

/// Repeats `$code` with each name as each kind of [`Source`].
macro_rules! sources {
    ([] $code:expr) => { $code };
    ([$name:ident $($rest:ident)*] $code:expr) => {
        match $name {
            Numbers::Same($name) => sources!([$($rest)*] $code),
            Numbers::Each($name) => sources!([$($rest)*] $code),
        }
    };
}

/// Repeats `$code` with `$name` as each of these constants, and else does `$other`.
macro_rules! constants {
    ($name:ident: $kind:ident [$($variant:ident)*] $code:expr $(, $other:expr)?) => {
        match $name {
            $($kind::$variant => {
                let $name = $kind::$variant;
                $code
            })*
            $(_ => $other)?
        }
    };
}

/// Sets each row's word to `$value`.
macro_rules! each_row {
    ($out:ident, |$chunk:ident, $lane:ident| $value:expr) => {
        for ($chunk, words) in $out.iter_mut().enumerate() {
            for ($lane, word) in words.iter_mut().enumerate() {
                *word = u64::to_le_bytes($value);
            }
        }
    };
}

#[inline(always)]
pub(crate) fn unary(op: Unary, a: Numbers<'_>, out: &mut [Chunk]) {
    let Numbers::Each(a) = a else { return by_row(a, a, out, &|a, _| scalar::unary(op, a)) };
    constants!(op: Unary [Negate Abs Sqrt Floor RoundToF32 IntToFloat]
        each_row!(out, |chunk, lane| scalar::unary(op, a.word(chunk, lane))),
        by_row(Numbers::Each(a), Numbers::Same(0), out, &|a, _| scalar::unary(op, a)));
}

#[inline(always)]
pub(crate) fn floats(op: Binary, a: Numbers<'_>, b: Numbers<'_>, out: &mut [Chunk]) {
    constants!(op: Binary [Add Subtract Multiply Divide Min Max]
        sources!([a b] each_row!(out, |chunk, lane| {
            scalar::on_floats(op, a.word(chunk, lane), b.word(chunk, lane))
        })),
        by_row(a, b, out, &|a, b| scalar::on_floats(op, a, b)));
}

#[inline(always)]
pub(crate) fn integers(op: Binary, a: Numbers<'_>, b: Numbers<'_>, out: &mut [Chunk]) {
    constants!(op: Binary [Add Subtract Min Max And Xor ShiftRight ShiftRightSigned Below]
        sources!([a b] each_row!(out, |chunk, lane| {
            scalar::on_integers(op, a.word(chunk, lane), b.word(chunk, lane))
        })),
        by_row(a, b, out, &|a, b| scalar::on_integers(op, a, b)));
}

/// For what is rare, or has no vector instruction.
#[inline(never)]
pub(crate) fn by_row(
    a: Numbers<'_>,
    b: Numbers<'_>,
    out: &mut [Chunk],
    op: &dyn Fn(u64, u64) -> u64,
) {
    if let (Numbers::Same(a), Numbers::Same(b)) = (a, b) {
        return out.as_flattened_mut().fill(op(a, b).to_le_bytes());
    }
    each_row!(out, |chunk, lane| op(a.at(64 * chunk + lane), b.at(64 * chunk + lane)));
}

#[inline(always)]
pub(crate) fn widen(width: Width, bytes: &[u8], out: &mut [Chunk]) {
    let words = out.as_flattened_mut().iter_mut();
    match width {
        Width::F32 => words.zip(bytes.as_chunks().0).for_each(|(word, cell)| {
            *word = f64::from(f32::from_le_bytes(*cell)).to_le_bytes();
        }),
        Width::U8 => {
            words.zip(bytes).for_each(|(word, &byte)| *word = u64::from(byte).to_le_bytes())
        }
        _ => words.zip(bytes.chunks(width.bytes() as usize)).for_each(|(word, cell)| {
            *word = widened(width, cell).to_le_bytes();
        }),
    }
}

/// The value that lies in these bytes.
pub(crate) fn widened(width: Width, bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    let bits = u64::from_le_bytes(word);
    if width == Width::F32 { f64::from(f32::from_bits(bits as u32)).to_bits() } else { bits }
}

#[inline(always)]
pub(crate) fn test<I: Isa>(
    isa: I,
    test: Test,
    (a, kept): (Numbers<'_>, u64),
    b: Numbers<'_>,
    out: &mut [[u8; 8]],
) {
    let kept = isa.splat(kept);
    constants!(test: Test [FloatLess FloatLessEqual FloatEqual IntLess IntEqual]
    sources!([a b] for (chunk, masks) in out.iter_mut().enumerate() {
        for (index, mask) in masks.iter_mut().enumerate() {
            let a = isa.and(a.vector(isa, chunk, index), kept);
            *mask = isa.test(test, a, b.vector(isa, chunk, index));
        }
    }));
}

#[inline(always)]
pub(crate) fn select<I: Isa>(
    isa: I,
    mask: &Mask,
    a: Numbers<'_>,
    b: Numbers<'_>,
    out: &mut [Chunk],
) {
    sources!([a b] for (chunk, (words, masks)) in out.iter_mut().zip(&mask.0).enumerate() {
        for (index, words) in words.as_chunks_mut().0.iter_mut().enumerate() {
            let (set, clear) = (a.vector(isa, chunk, index), b.vector(isa, chunk, index));
            *words = isa.store(isa.select(masks[index], set, clear));
        }
    });
}

/// Each row gets the running value before it.
#[inline(always)]
pub(crate) fn scan<I: Isa>(
    isa: I,
    op: Running,
    (first, keeps): (u64, &Mask),
    next: Numbers<'_>,
    out: &mut [Chunk],
) {
    let keeps = &keeps.0[..out.len()];
    let is_all = |byte: u8| keeps.iter().fold(true, |all, word| all & (*word == [byte; 8]));
    match next {
        Numbers::Same(step) if op == Running::Add && is_all(u8::MAX) => {
            let mut count = first;
            for word in out.as_flattened_mut() {
                (*word, count) = (count.to_le_bytes(), count.wrapping_add(step));
            }
        }
        Numbers::Each(next) if is_all(0) => {
            let out = out.as_flattened_mut();
            let len = out.len();
            out[0] = first.to_le_bytes();
            out[1..].copy_from_slice(&next.as_flattened()[..len - 1]);
        }
        _ => {
            let mut running = isa.splat(first);
            constants!(op: Running [Hold Min Max Add]
            sources!([next] for (chunk, (words, keeps)) in out.iter_mut().zip(keeps).enumerate() {
                let is_idle = op == Running::Hold && *keeps == [u8::MAX; 8];
                for (index, words) in words.as_chunks_mut().0.iter_mut().enumerate() {
                    *words = match is_idle {
                        true => isa.store(running),
                        false => isa.scan(op, keeps[index], next.vector(isa, chunk, index), &mut running),
                    };
                }
            }));
        }
    }
}

/// Each row gets the bool before it, given what each row makes of a false one and of a true one.
#[inline(always)]
pub(crate) fn flag(mut is_set: bool, if_false: &Mask, if_true: &Mask) -> Mask {
    let (mut lows, mut highs) = (*if_false, *if_true);
    for (low_bytes, high_bytes) in lows.0.iter_mut().zip(&mut highs.0) {
        let (mut low, mut high) = (u64::from_le_bytes(*low_bytes), u64::from_le_bytes(*high_bytes));
        // Each row takes in twice as many of those before it, until it has the whole word's.
        for reach in [1, 2, 4, 8, 16, 32] {
            let [from_low, from_high] = [low << reach, !(!high << reach)];
            (low, high) = (from_low & high | !from_low & low, from_high & high | !from_high & low);
        }
        (*low_bytes, *high_bytes) = (low.to_le_bytes(), high.to_le_bytes());
    }
    for (low, high) in lows.0.iter_mut().zip(highs.words()) {
        let after = std::hint::select_unpredictable(is_set, high, u64::from_le_bytes(*low));
        (*low, is_set) = ((after << 1 | u64::from(is_set)).to_le_bytes(), after >> 63 != 0);
    }
    lows
}
