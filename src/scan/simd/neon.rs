//! The NEON implementation.

use std::arch::aarch64::*;

use super::traits::Simd;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Neon(());

impl Neon {
    pub(super) fn detect() -> Option<Neon> {
        (cfg!(target_endian = "little") && std::arch::is_aarch64_feature_detected!("neon")).then_some(Neon(()))
    }

    /// NEON has no movemask instruction, so each lane keeps its own bit and pairwise sums fold 64 lanes into 8 bytes.
    #[inline(always)]
    fn extract_mask(self, [a, b, c, d]: [uint8x16_t; 4]) -> u64 {
        // SAFETY: `self` proves NEON.
        unsafe {
            let bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let low = vpaddq_u8(vandq_u8(a, bits), vandq_u8(b, bits));
            let high = vpaddq_u8(vandq_u8(c, bits), vandq_u8(d, bits));
            let all = vpaddq_u8(low, high);
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(all, all)))
        }
    }
}

impl Simd for Neon {
    type Block = [uint8x16_t; 4];

    #[inline(always)]
    fn load(self, bytes: &[u8; 64]) -> [uint8x16_t; 4] {
        // SAFETY: `self` proves NEON, and the load covers exactly the 64 bytes.
        let block = unsafe { vld1q_u8_x4(bytes.as_ptr()) };
        [block.0, block.1, block.2, block.3]
    }

    #[inline(always)]
    fn equal(self, block: [uint8x16_t; 4], byte: u8) -> u64 {
        // SAFETY: `self` proves NEON.
        self.extract_mask(block.map(|part| unsafe { vceqq_u8(part, vdupq_n_u8(byte)) }))
    }

    #[inline(always)]
    fn within(self, block: [uint8x16_t; 4], low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves NEON.
        self.extract_mask(
            block.map(|part| unsafe { vcleq_u8(vsubq_u8(part, vdupq_n_u8(low)), vdupq_n_u8(high - low)) }),
        )
    }
}
