//! Bit masks over 64-byte blocks, and the searches that the splitters share.

use crate::scan::runs;
use crate::scan::simd::Simd;

/// Sets each bit that has an odd number of set bits at or below it: from each opening quote up to its closing one.
#[inline(always)]
pub(super) fn compute_prefix_xor(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

/// Returns all ones if the top bit is set, and zero otherwise.
#[inline(always)]
pub(super) fn broadcast_top_bit(bits: u64) -> u64 {
    (bits.cast_signed() >> 63).cast_unsigned()
}

/// Returns a mask of the lowest `count` bits, or of all 64.
#[inline(always)]
pub(super) fn mask_low_bits(count: usize) -> u64 {
    if count < 64 { (1 << count) - 1 } else { u64::MAX }
}

#[inline(always)]
pub(super) fn clear_lowest_bit(bits: u64) -> u64 {
    bits & bits.wrapping_sub(1)
}

/// Iterates over the indices of the set bits, lowest first.
#[inline(always)]
pub(super) fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits = clear_lowest_bit(bits);
        lowest
    })
}

/// Returns the bytes that directly follow `bits`.
#[inline(always)]
pub(super) fn shift_forward(bits: u64, carry: &mut u64) -> u64 {
    bits << 1 | std::mem::replace(carry, bits >> 63)
}

/// Returns the bytes that a backslash escapes: every second byte after the start of each run of backslashes.
#[inline(always)]
pub(super) fn find_escaped(backslashes: u64, carry: &mut u64) -> u64 {
    const EVEN_BITS: u64 = 0x5555_5555_5555_5555;
    let backslashes = backslashes & !*carry;
    // Adding the first bit of a run clears the run, which identifies the runs that start at an even bit.
    let even_starts = backslashes & !(backslashes << 1) & EVEN_BITS;
    let even_runs = backslashes & !backslashes.wrapping_add(even_starts);
    shift_forward(even_runs & EVEN_BITS | backslashes & !(even_runs | EVEN_BITS), carry)
}

/// Returns the first offset in `offset..end` at which `text` has one of `bytes`, or `end`.
#[inline(always)]
pub(super) fn find_any<S: Simd, const N: usize>(
    simd: S,
    text: &[u8],
    mut offset: usize,
    end: usize,
    bytes: [u8; N],
) -> usize {
    while offset < end {
        let matches = simd.equal_any(runs::load_block(simd, text, offset), bytes);
        if matches != 0 {
            return end.min(offset + matches.trailing_zeros() as usize);
        }
        offset += 64;
    }
    end
}

/// Returns the first offset in `offset..end` that has `closer` and no protecting backslash before it, or `end`.
#[inline(always)]
pub(super) fn find_unescaped<S: Simd>(simd: S, text: &[u8], offset: usize, end: usize, closer: u8) -> usize {
    let mut offset = find_any(simd, text, offset, end, [closer, b'\\']);
    while offset < end && text[offset] == b'\\' {
        offset = find_any(simd, text, offset + 2, end, [closer, b'\\']);
    }
    offset
}
