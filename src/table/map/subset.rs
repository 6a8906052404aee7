//! A selection vector over a chunk of keys, built without a branch per key.

use crate::scan::simd::Simd;

/// The maximum number of keys that are looked up together.
pub(in crate::table) const CHUNK_SIZE: usize = 256;

/// The members written per loop iteration. Excess ones are overwritten or ignored.
const UNROLL: usize = 8;

/// A bit for each key of a chunk.
pub(super) type ChunkMask = [u64; CHUNK_SIZE / 64];

/// Returns which of the first `count` of `bytes` equal `byte`.
#[inline(always)]
pub(super) fn mask_equal<S: Simd>(simd: S, bytes: &[u8; CHUNK_SIZE], byte: u8, count: usize) -> ChunkMask {
    let mut mask = ChunkMask::default();
    for (index, block) in bytes.as_chunks::<64>().0.iter().enumerate() {
        let unused = u64::MAX.unbounded_shl(count.saturating_sub(64 * index) as u32);
        mask[index] = simd.equal(simd.load(block), byte) & !unused;
    }
    mask
}

/// Positions in a chunk. A `u8` indexes an array of [`CHUNK_SIZE`] items without a bounds check.
#[derive(Debug)]
pub(super) struct Subset {
    members: [u8; CHUNK_SIZE + UNROLL],
    len: usize,
}

impl Subset {
    pub(super) const EMPTY: Subset = Subset { members: [0; CHUNK_SIZE + UNROLL], len: 0 };

    #[inline(always)]
    pub(super) fn assign(&mut self, mask: ChunkMask) {
        self.len = 0;
        for (index, mut bits) in mask.into_iter().enumerate() {
            let mut start = self.len;
            self.len += bits.count_ones() as usize;
            while bits != 0 {
                for member in &mut self.members[start..start + UNROLL] {
                    *member = (64 * index + bits.trailing_zeros() as usize) as u8;
                    bits &= bits.wrapping_sub(1);
                }
                start += UNROLL;
            }
        }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        self.members[..self.len].iter().map(|&position| usize::from(position))
    }
}
