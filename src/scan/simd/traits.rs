//! The operations that each instruction set implements, and the algorithms that are written over them.

use super::positions::pack_positions;

/// Classifies 64 bytes at a time. Bit `i` of a mask corresponds to byte `i`.
pub(crate) trait Simd: Copy {
    /// 64 bytes in registers.
    type Block: Copy;

    fn load(self, bytes: &[u8; 64]) -> Self::Block;

    /// The bytes that equal `byte`.
    fn equal(self, block: Self::Block, byte: u8) -> u64;

    /// The bytes that equal any of `bytes`.
    #[inline(always)]
    #[cfg(feature = "fields")]
    fn equal_any<const N: usize>(self, block: Self::Block, bytes: [u8; N]) -> u64 {
        let mut mask = 0;
        for byte in bytes {
            mask |= self.equal(block, byte);
        }
        mask
    }

    /// The bytes in `low..=high`.
    fn within(self, block: Self::Block, low: u8, high: u8) -> u64;

    /// Writes `base` plus the position of each set bit of `mask`. The rest of `output` is unspecified.
    #[inline(always)]
    fn list_bits(self, mask: u64, mut base: u32, output: &mut [u32; 64]) {
        pack_positions(mask, output, |mut positions| {
            for position in &mut positions.0 {
                *position += base;
            }
            base = base.wrapping_add(8);
            positions.0
        });
    }

    /// A seeded hash of sixteen bytes, if this instruction set has a faster one than scalar arithmetic.
    #[inline(always)]
    fn hash(self, _bytes: [u64; 2], _seeds: &[[u64; 2]; 3]) -> Option<u32> {
        None
    }
}

/// An algorithm over [`Simd`]. Mark `run`, and whatever hot code it calls, `#[inline(always)]`: only inlined code is
/// compiled for the chosen instructions.
pub(crate) trait Kernel {
    type Output;

    fn run<S: Simd>(self, simd: S) -> Self::Output;
}
