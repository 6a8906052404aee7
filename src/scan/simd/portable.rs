//! The implementation for any CPU, without intrinsics.

use super::traits::Simd;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable;

impl Simd for Portable {
    type Block = [u8; 64];

    #[inline(always)]
    fn load(self, bytes: &[u8; 64]) -> [u8; 64] {
        *bytes
    }

    #[inline(always)]
    fn equal(self, block: [u8; 64], byte: u8) -> u64 {
        self.within(block, byte, byte)
    }

    #[inline(always)]
    fn within(self, block: [u8; 64], low: u8, high: u8) -> u64 {
        /// Multiplying by this gathers the low bits of eight bytes in the top byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let flags = block.map(|byte| u8::from(byte.wrapping_sub(low) <= high - low));
        flags
            .as_chunks::<8>()
            .0
            .iter()
            .rfold(0, |mask, chunk| mask << 8 | u64::from_le_bytes(*chunk).wrapping_mul(GATHER) >> 56)
    }
}
