//! Finding where a value ends, with vector instructions.

use wide::u8x16;

/// How many bytes [`cell_stops`] looks at.
pub(crate) const WINDOW: usize = 32;

/// A bit for each byte that is the delimiter, a quote or a line end.
#[inline(always)]
pub(crate) fn cell_stops(window: &[u8; WINDOW], delimiter: u8) -> u32 {
    let [low, high]: [u8x16; 2] = wide::bytemuck::cast(*window);
    let stops = |half: u8x16| {
        let is = |byte| half.simd_eq(u8x16::splat(byte));
        (is(delimiter) | is(b'"') | is(b'\n') | is(b'\r')).to_bitmask()
    };
    stops(low) | stops(high) << 16
}

/// Where `byte` first is in the 32 bytes from `at` on.
#[inline(always)]
pub(crate) fn find_near(bytes: &[u8], at: usize, byte: u8) -> Option<usize> {
    let find = |at: usize| {
        let half = u8x16::from_array(*bytes.get(at..at + 16)?.first_chunk()?);
        let found = half.simd_eq(u8x16::splat(byte)).to_bitmask();
        (found != 0).then(|| at + found.trailing_zeros() as usize)
    };
    find(at).or_else(|| find(at + 16))
}
