//! The number of grains that a worker claims at once.

use super::time::Seconds;

/// Sizes claims by time: long enough to amortize claiming, and short enough that few grains are beyond a cut's reach.
#[derive(Clone, Debug)]
pub(crate) struct ClaimSizer {
    target_time: Seconds,
    size: u64,
}

impl ClaimSizer {
    /// Claims start at one grain, because the first may be slow, and each grows by at most this factor.
    const MAX_GROWTH_FACTOR: u64 = 4;

    /// Creates a sizer for claims that take `target_time` each.
    pub(crate) fn new(target_time: Seconds) -> ClaimSizer {
        ClaimSizer { target_time, size: 1 }
    }

    /// Returns the size of the next claim from a slot with `unclaimed_count` grains. It shrinks as the slot empties.
    #[inline]
    pub(crate) fn get_claim_size(&self, unclaimed_count: u64) -> u64 {
        (unclaimed_count / 2).clamp(self.size.div_ceil(4), self.size)
    }

    /// Starts again from one grain, for grains that may cost far more than the previous ones.
    pub(crate) fn reset_size(&mut self) {
        self.size = 1;
    }

    /// Records that a claim of `grain_count` grains took `elapsed`.
    #[inline]
    pub(crate) fn record_claim(&mut self, grain_count: u64, elapsed: Seconds) {
        let target_size = (grain_count as f64 * self.target_time / elapsed) as u64;
        self.size = target_size.clamp(1, self.size.max(grain_count.saturating_mul(Self::MAX_GROWTH_FACTOR)));
    }
}
