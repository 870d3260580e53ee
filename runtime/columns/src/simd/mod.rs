//! Runs code with the widest vector instructions that this processor has.
//!
//! A [`Kernel`] is compiled once for each [`Level`]. The compiler turns its plain loops into
//! vector code, and [`Isa`] has the few operations that it would not find by itself.

#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::Cell;

/// A little-endian float or integer, which need not be aligned.
pub type Word = [u8; 8];

/// Its `run`, and all that this calls with the `Isa`, must be `#[inline(always)]`.
pub trait Kernel {
    type Output;

    fn run<I: Isa>(self, isa: I) -> Self::Output;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// What every processor of the target has, such as NEON or SSE2.
    Portable,
    Avx2,
    Avx512,
}

thread_local! {
    static HIGHEST: Cell<Level> = const { Cell::new(Level::Avx512) };
}

/// Keeps this thread to `level` or below, so that a test can try each.
pub fn with_level<T>(level: Level, work: impl FnOnce() -> T) -> T {
    let outer = HIGHEST.replace(level);
    let result = work();
    HIGHEST.set(outer);
    result
}

#[inline]
pub fn dispatch<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    return x86::dispatch(HIGHEST.get(), kernel);
    #[cfg(not(target_arch = "x86_64"))]
    kernel.run(Portable)
}

/// A comparison. One of floats is false on NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    FloatLess,
    FloatLessEqual,
    FloatEqual,
    IntLess,
    IntEqual,
}

/// How a running integer takes in the next row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Running {
    /// It stays as it is. This one suits floats too.
    Hold,
    Min,
    Max,
    Add,
}

impl Running {
    #[inline(always)]
    pub fn apply(self, before: u64, next: u64) -> u64 {
        match self {
            Running::Hold => before,
            Running::Min => (before as i64).min(next as i64) as u64,
            Running::Max => (before as i64).max(next as i64) as u64,
            Running::Add => before.wrapping_add(next),
        }
    }
}

/// Operations on eight words at once. A mask has a bit for each, the first lowest.
pub trait Isa: Copy {
    type Vector: Copy;

    fn load(self, words: &[Word; 8]) -> Self::Vector;
    fn store(self, vector: Self::Vector) -> [Word; 8];
    fn splat(self, word: u64) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn test(self, test: Test, a: Self::Vector, b: Self::Vector) -> u8;
    fn select(self, mask: u8, set: Self::Vector, clear: Self::Vector) -> Self::Vector;
    /// Which of the bytes are `byte`.
    fn find(self, bytes: &[u8; 64], byte: u8) -> u64;

    /// Gives each lane the running value before it, and moves `running` past them. A lane that
    /// `keeps` it combines with it, and any other replaces it.
    #[inline(always)]
    fn scan(
        self,
        op: Running,
        keeps: u8,
        next: Self::Vector,
        running: &mut Self::Vector,
    ) -> [Word; 8] {
        let (mut words, mut value) =
            (self.store(next), u64::from_le_bytes(self.store(*running)[0]));
        for (lane, word) in words.iter_mut().enumerate() {
            let next = u64::from_le_bytes(std::mem::replace(word, value.to_le_bytes()));
            value = std::hint::select_unpredictable(
                keeps >> lane & 1 != 0,
                op.apply(value, next),
                next,
            );
        }
        *running = self.splat(value);
        words
    }

    /// Writes `base` plus the position of each set bit to the front of `out`, and may spoil the rest.
    #[inline(always)]
    fn positions(self, mut mask: u64, base: u32, out: &mut [u32; 64]) {
        for group in out.as_chunks_mut::<8>().0 {
            for position in group {
                *position = base + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
    }

    /// Asks for memory that will be read soon. Any address will do.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}
}

#[derive(Clone, Copy)]
struct Portable;

impl Isa for Portable {
    type Vector = [u64; 8];

    #[inline(always)]
    fn load(self, words: &[Word; 8]) -> [u64; 8] {
        words.map(u64::from_le_bytes)
    }

    #[inline(always)]
    fn store(self, vector: [u64; 8]) -> [Word; 8] {
        vector.map(u64::to_le_bytes)
    }

    #[inline(always)]
    fn splat(self, word: u64) -> [u64; 8] {
        [word; 8]
    }

    #[inline(always)]
    fn and(self, a: [u64; 8], b: [u64; 8]) -> [u64; 8] {
        std::array::from_fn(|lane| a[lane] & b[lane])
    }

    #[inline(always)]
    fn test(self, test: Test, a: [u64; 8], b: [u64; 8]) -> u8 {
        let mut mask = 0;
        for (lane, (a, b)) in a.into_iter().zip(b).enumerate() {
            let (x, y) = (f64::from_bits(a), f64::from_bits(b));
            let holds = match test {
                Test::FloatLess => x < y,
                Test::FloatLessEqual => x <= y,
                Test::FloatEqual => x == y,
                Test::IntLess => (a as i64) < b as i64,
                Test::IntEqual => a == b,
            };
            mask |= u8::from(holds) << lane;
        }
        mask
    }

    #[inline(always)]
    fn select(self, mask: u8, set: [u64; 8], clear: [u64; 8]) -> [u64; 8] {
        std::array::from_fn(|lane| {
            std::hint::select_unpredictable(mask >> lane & 1 != 0, set[lane], clear[lane])
        })
    }

    #[inline(always)]
    fn find(self, bytes: &[u8; 64], byte: u8) -> u64 {
        let is_equal = bytes.map(|other| u8::from(other == byte));
        // The product gathers the low bits of eight bytes in its top one.
        let pack = |word: &Word| {
            (u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
        };
        u64::from_le_bytes(std::array::from_fn(|index| pack(&is_equal.as_chunks().0[index])))
    }
}
