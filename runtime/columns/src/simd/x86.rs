//! AVX2 and AVX-512.
//!
//! Only `dispatch` makes an [`Avx2`] or an [`Avx512`], once it has seen that the processor has
//! those instructions. That is all that the intrinsics here need. Each `transmute` is between
//! plain integers of one size.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::LazyLock;

use super::{Isa, Kernel, Level, Portable, Running, Test, Word};

#[derive(Clone, Copy)]
struct Avx2;

#[derive(Clone, Copy)]
struct Avx512;

static SUPPORTED: LazyLock<Level> = LazyLock::new(|| {
    macro_rules! has {
        ($($feature:tt)*) => { true $(&& is_x86_feature_detected!($feature))* };
    }
    match (
        has!("avx2" "fma" "bmi1" "bmi2" "popcnt"),
        has!("avx512f" "avx512bw" "avx512dq" "avx512vl"),
    ) {
        (true, true) => Level::Avx512,
        (true, false) => Level::Avx2,
        (false, _) => Level::Portable,
    }
});

#[inline]
pub(super) fn dispatch<K: Kernel>(highest: Level, kernel: K) -> K::Output {
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
    fn avx2<K: Kernel>(kernel: K) -> K::Output {
        kernel.run(Avx2)
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
    fn avx512<K: Kernel>(kernel: K) -> K::Output {
        kernel.run(Avx512)
    }

    match highest.min(*SUPPORTED) {
        // SAFETY: the processor has every feature that the function enables.
        Level::Avx512 => unsafe { avx512(kernel) },
        // SAFETY: likewise.
        Level::Avx2 => unsafe { avx2(kernel) },
        Level::Portable => kernel.run(Portable),
    }
}

/// Runs intrinsics in a method of one of the two.
macro_rules! supported {
    ($($code:tt)*) => {
        // SAFETY: see the top of this file.
        unsafe { $($code)* }
    };
}

impl Isa for Avx512 {
    type Vector = __m512i;

    #[inline(always)]
    fn load(self, words: &[Word; 8]) -> __m512i {
        supported!(transmute::<[Word; 8], __m512i>(*words))
    }

    #[inline(always)]
    fn store(self, vector: __m512i) -> [Word; 8] {
        supported!(transmute::<__m512i, [Word; 8]>(vector))
    }

    #[inline(always)]
    fn splat(self, word: u64) -> __m512i {
        supported!(_mm512_set1_epi64(word as i64))
    }

    #[inline(always)]
    fn and(self, a: __m512i, b: __m512i) -> __m512i {
        supported!(_mm512_and_si512(a, b))
    }

    #[inline(always)]
    fn test(self, test: Test, a: __m512i, b: __m512i) -> u8 {
        supported! {
            let (x, y) = (_mm512_castsi512_pd(a), _mm512_castsi512_pd(b));
            match test {
                Test::FloatLess => _mm512_cmp_pd_mask::<_CMP_LT_OQ>(x, y),
                Test::FloatLessEqual => _mm512_cmp_pd_mask::<_CMP_LE_OQ>(x, y),
                Test::FloatEqual => _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(x, y),
                Test::IntLess => _mm512_cmplt_epi64_mask(a, b),
                Test::IntEqual => _mm512_cmpeq_epi64_mask(a, b),
            }
        }
    }

    #[inline(always)]
    fn select(self, mask: u8, set: __m512i, clear: __m512i) -> __m512i {
        supported!(_mm512_mask_blend_epi64(mask, clear, set))
    }

    #[inline(always)]
    fn find(self, bytes: &[u8; 64], byte: u8) -> u64 {
        supported! {
            let bytes = transmute::<[u8; 64], __m512i>(*bytes);
            _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(byte as i8))
        }
    }

    /// Each lane takes in the lane 1, 2 and then 4 before it, if it keeps all that lie between.
    #[inline(always)]
    fn scan(self, op: Running, keeps: u8, next: __m512i, running: &mut __m512i) -> [Word; 8] {
        let [one, two, four, all] = REACH[usize::from(keeps)];
        supported! {
            let own = self.combine(op, one, _mm512_alignr_epi64::<7>(next, next), next);
            let own = self.combine(op, two, _mm512_alignr_epi64::<6>(own, own), own);
            let own = self.combine(op, four, _mm512_alignr_epi64::<4>(own, own), own);
            let before = _mm512_alignr_epi64::<7>(self.combine(op, all, *running, own), *running);
            let last = _mm512_permutexvar_epi64(self.splat(7), own);
            *running = self.combine(op, (all as i8 >> 7) as u8, *running, last);
            self.store(before)
        }
    }

    #[inline(always)]
    fn positions(self, mask: u64, base: u32, out: &mut [u32; 64]) {
        let mut count = 0;
        for quarter in 0..4 {
            let mask = (mask >> (16 * quarter)) as u16;
            let found = supported! {
                let lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
                let all = _mm512_add_epi32(lanes, _mm512_set1_epi32((base + 16 * quarter) as i32));
                transmute::<__m512i, [u32; 16]>(_mm512_mask_compress_epi32(all, mask, all))
            };
            out[count..count + 16].copy_from_slice(&found);
            count += mask.count_ones() as usize;
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        Avx2.prefetch(address);
    }
}

/// By the lanes that keep: those that reach back 1, 2 and 4 lanes, and past the first.
static REACH: [[u8; 4]; 256] = {
    let (mut reach, mut index) = ([[0; 4]; 256], 0);
    while index < 256 {
        let one = index as u8;
        let two = one & (one << 1 | 1);
        let four = two & (two << 2 | 3);
        reach[index] = [one & !1, two & !3, four & !15, four & (four << 4 | 15)];
        index += 1;
    }
    reach
};

impl Avx512 {
    #[inline(always)]
    fn combine(self, op: Running, mask: u8, before: __m512i, next: __m512i) -> __m512i {
        supported! {
            match op {
                Running::Hold => self.select(mask, before, next),
                Running::Min => _mm512_mask_min_epi64(next, mask, before, next),
                Running::Max => _mm512_mask_max_epi64(next, mask, before, next),
                Running::Add => _mm512_mask_add_epi64(next, mask, before, next),
            }
        }
    }
}

impl Isa for Avx2 {
    type Vector = [__m256i; 2];

    #[inline(always)]
    fn load(self, words: &[Word; 8]) -> Self::Vector {
        supported!(transmute::<[Word; 8], Self::Vector>(*words))
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector) -> [Word; 8] {
        supported!(transmute::<Self::Vector, [Word; 8]>(vector))
    }

    #[inline(always)]
    fn splat(self, word: u64) -> Self::Vector {
        supported!([_mm256_set1_epi64x(word as i64); 2])
    }

    #[inline(always)]
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        supported!([_mm256_and_si256(a[0], b[0]), _mm256_and_si256(a[1], b[1])])
    }

    #[inline(always)]
    fn test(self, test: Test, a: Self::Vector, b: Self::Vector) -> u8 {
        self.test_half(test, a[0], b[0]) | self.test_half(test, a[1], b[1]) << 4
    }

    #[inline(always)]
    fn select(self, mask: u8, set: Self::Vector, clear: Self::Vector) -> Self::Vector {
        supported! {
            let mask = _mm256_set1_epi64x(mask.into());
            let (low, high) = (_mm256_set_epi64x(8, 4, 2, 1), _mm256_set_epi64x(128, 64, 32, 16));
            let low = _mm256_cmpeq_epi64(_mm256_and_si256(mask, low), low);
            let high = _mm256_cmpeq_epi64(_mm256_and_si256(mask, high), high);
            [_mm256_blendv_epi8(clear[0], set[0], low), _mm256_blendv_epi8(clear[1], set[1], high)]
        }
    }

    #[inline(always)]
    fn find(self, bytes: &[u8; 64], byte: u8) -> u64 {
        supported! {
            let [low, high] = transmute::<[u8; 64], Self::Vector>(*bytes);
            let byte = _mm256_set1_epi8(byte as i8);
            let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, byte)) as u32;
            let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, byte)) as u32;
            u64::from(low) | u64::from(high) << 32
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        // SAFETY: a prefetch never faults, and every x86-64 processor has it.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

impl Avx2 {
    #[inline(always)]
    fn test_half(self, test: Test, a: __m256i, b: __m256i) -> u8 {
        supported! {
            let (x, y) = (_mm256_castsi256_pd(a), _mm256_castsi256_pd(b));
            _mm256_movemask_pd(match test {
                Test::FloatLess => _mm256_cmp_pd::<_CMP_LT_OQ>(x, y),
                Test::FloatLessEqual => _mm256_cmp_pd::<_CMP_LE_OQ>(x, y),
                Test::FloatEqual => _mm256_cmp_pd::<_CMP_EQ_OQ>(x, y),
                Test::IntLess => _mm256_castsi256_pd(_mm256_cmpgt_epi64(b, a)),
                Test::IntEqual => _mm256_castsi256_pd(_mm256_cmpeq_epi64(a, b)),
            }) as u8
        }
    }
}
