//! The interface between the coordinator and a policy.

use std::fmt;

use super::time::Seconds;

/// Decides how many unclaimed grains each worker should have. Its `Display` output is its name in reports.
///
/// A policy returns grain counts, never offsets. The coordinator clamps and applies them, so a faulty policy can waste
/// time, but cannot lose or repeat work or hang the run.
///
/// ```
/// use forseti::schedule::{Policy, Round};
///
/// /// Gives each drained worker a tenth of the unassigned grains.
/// struct OneTenth;
///
/// impl Policy for OneTenth {
///     fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
///         for worker in round.dry_workers() {
///             shares[worker] = round.unassigned.div_ceil(10);
///         }
///     }
/// }
///
/// impl std::fmt::Display for OneTenth {
///     fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
///         f.write_str("one-tenth")
///     }
/// }
/// ```
pub trait Policy: fmt::Display + Send + Sync {
    /// Sets each worker's share: the number of unclaimed grains that it should have. On entry, `shares` holds each
    /// worker's [`Load::unclaimed`].
    ///
    /// It is called at the start, whenever a worker is drained, and on a timer while one is idle and work remains.
    fn plan(&self, _round: &Round<'_>, _shares: &mut [u64]) {}

    /// Like [`plan`](Policy::plan), but called on a timer while no worker is drained, for a cut that gains by being
    /// early. It is called only after all input is released, and only if the job has a handover cost.
    fn plan_ahead(&self, _round: &Round<'_>, _shares: &mut [u64]) {}

    /// Returns how workers obtain grains. Only [`DispatchMode::Planned`], the default, calls [`plan`](Policy::plan).
    fn get_dispatch_mode(&self) -> DispatchMode {
        DispatchMode::Planned
    }

    /// Returns the worker count that the policy's settings are for, if it has a setting per worker.
    fn get_required_worker_count(&self) -> Option<usize> {
        None
    }
}

/// How workers obtain grains. Sizes are in bytes, or in items for a slice.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum DispatchMode {
    /// In rounds, by [`Policy::plan`].
    Planned,
    /// Each worker takes the next chunk from a shared cursor, without a round.
    Cursor {
        /// The size of a chunk.
        size: u64,
    },
    /// Each worker takes the largest remaining split. No split spans two files, and a file's last may be 10% longer.
    Splits {
        /// The size of a split.
        size: u64,
    },
    /// Rayon's parallel iterator distributes the grains.
    Rayon,
}

/// The input of [`Policy::plan`]. Counts are in grains.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Round<'a> {
    /// Each worker's load.
    pub workers: &'a [Load],
    /// The number of released grains that are not assigned to a worker.
    pub unassigned: u64,
    /// The number of bytes in a grain, or 1 if a grain is an item.
    pub grain: u64,
    /// The measured time that a worker loses by starting a segment that does not follow its previous one.
    pub handover_cost: Seconds,
}

/// A policy's view of one worker. Counts are in grains.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Load {
    /// Recent grains per second, always positive. Until it is measured, it is the mean of the measured rates, or 1.
    pub rate: f64,
    /// Grains per second over all of the worker's busy time. Until it is measured, it is `rate`.
    pub mean_rate: f64,
    /// The grains that the worker has processed.
    pub finished: u64,
    /// The grains that it is processing, which cannot be cut.
    pub claimed: u64,
    /// The unclaimed grains in its slot and its queue.
    pub unclaimed: u64,
    /// The part of `unclaimed` that is in its queue.
    pub queued: u64,
    /// The time that it will still spend on handovers: the rest of the current one, and those of its queue.
    pub delay: Seconds,
    /// The claimed fraction of the segment in its slot, if it has one.
    pub progress: Option<f64>,
}

impl Round<'_> {
    /// Returns the indexes of the drained workers: those with no unclaimed grains.
    pub fn dry_workers(&self) -> impl Iterator<Item = usize> {
        (0..self.workers.len()).filter(|&worker| self.workers[worker].unclaimed == 0)
    }

    /// Returns the number of grains that hold `bytes`, which is at least 1.
    pub fn count_grains(&self, bytes: u64) -> u64 {
        count_grains(bytes, self.grain)
    }
}

impl Load {
    /// Returns the time that the worker needs for its claimed and unclaimed grains at its current rate.
    pub fn estimate_time_left(&self) -> Seconds {
        self.delay + (self.claimed + self.unclaimed) as f64 / self.rate
    }
}

pub(super) fn count_grains(bytes: u64, grain_size: u64) -> u64 {
    bytes.div_ceil(grain_size).max(1)
}
