//! Finding where a value ends, with vector instructions.

use wide::u8x16;

/// Sets a bit for each byte of `text` that is the delimiter, a quote or a line end.
pub(crate) fn mark_stops(text: &[u8], delimiter: u8, bits: &mut Vec<u8>) {
    let stops = |block: &[u8; 16]| {
        let is = |byte| u8x16::from_array(*block).simd_eq(u8x16::splat(byte));
        ((is(delimiter) | is(b'"') | is(b'\n') | is(b'\r')).to_bitmask() as u16).to_le_bytes()
    };
    let (blocks, rest) = text.as_chunks();
    bits.resize(2 * blocks.len(), 0);
    for (bits, block) in bits.as_chunks_mut().0.iter_mut().zip(blocks) {
        *bits = stops(block);
    }
    let mut last = [0; 16];
    last[..rest.len()].copy_from_slice(rest);
    bits.extend(stops(&last));
    // So that a whole word can be loaded at any stop.
    bits.extend([0; 8]);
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
