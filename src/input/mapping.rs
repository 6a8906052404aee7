//! Maps a file for all workers, and releases its pages once they are processed.
//!
//! Each release is a system call that interrupts every core. Pages are therefore released a region at a time, by the
//! worker that finishes the region, so the number of calls does not depend on the number of workers or of cuts.

#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::os::mapping::FileMapping;

/// A multiple of the 2 MiB that one page fault can map. Each worker keeps about one region resident.
pub(super) const REGION_SIZE: u64 = 4 << 20;

/// Only this many workers use a mapping, since `madvise` cannot keep a page fault from mapping 2 MiB. The others read a batch at a
/// time, so the resident input does not grow with their number.
pub(super) const MAX_MAPPING_WORKER_COUNT: usize = 8;

/// A mapped file, with the progress of the workers through each of its regions.
pub(super) struct SharedMapping {
    mapping: FileMapping,
    /// The number of unprocessed bytes in each region.
    remaining_sizes: Box<[AtomicU32]>,
}

impl SharedMapping {
    /// Maps `file` as far as `size`, if the system can. Only `selected` bytes will be processed.
    ///
    /// # Safety
    ///
    /// Those bytes must not be overwritten or truncated while the mapping exists.
    pub(super) unsafe fn new(file: &File, size: u64, selected: Range<u64>) -> Option<SharedMapping> {
        // SAFETY: the caller guarantees that these bytes do not change.
        let mapping = unsafe { FileMapping::new(file, size.try_into().ok()?) }.ok()?;
        let regions = 0..size.div_ceil(REGION_SIZE);
        let remaining_sizes = regions.map(|region| count_overlap(region, &selected).into()).collect();
        Some(SharedMapping { mapping, remaining_sizes })
    }

    pub(super) fn get_bytes(&self, range: Range<u64>) -> &[u8] {
        &self.mapping.get_bytes()[range.start as usize..range.end as usize]
    }

    /// Records that `range` is processed, and releases each region that this completes.
    pub(super) fn mark_processed(&self, range: Range<u64>) {
        let is_complete = |region: u64| self.remaining_sizes.get(region as usize).is_some_and(|n| n.load(Relaxed) == 0);
        for region in range.start / REGION_SIZE..range.end.div_ceil(REGION_SIZE) {
            let size = count_overlap(region, &range);
            if self.remaining_sizes[region as usize].fetch_sub(size, Relaxed) == size {
                // A record that crosses an edge of this region has mapped pages of a completed neighbour again.
                let first = region - u64::from(region > 0 && is_complete(region - 1));
                let last = region + u64::from(is_complete(region + 1));
                self.release_pages(first * REGION_SIZE..(last + 1) * REGION_SIZE);
            }
        }
    }

    pub(super) fn release_pages(&self, range: Range<u64>) {
        self.mapping.release_pages(range.start as usize..range.end.try_into().unwrap_or(usize::MAX));
    }
}

/// Returns the number of bytes of `range` that lie in the region with index `region`.
fn count_overlap(region: u64, range: &Range<u64>) -> u32 {
    range.end.min((region + 1) * REGION_SIZE).saturating_sub(range.start.max(region * REGION_SIZE)) as u32
}
