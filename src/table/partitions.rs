//! The hash partitions that workers' tables overflow into, each in memory or on disk.
//!
//! When the partitions exceed their memory, the one being written is spilled, and its later groups go straight to
//! disk. The others stay in memory, as in a hybrid hash join.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{RwLock, RwLockReadGuard};

use super::budget::Budget;
use super::counting_sort::sort_by_bucket;
use super::groups::GroupMap;
use super::map::{CHUNK_SIZE, EntryChunk, OnMiss, ProbeState};
use super::spool::{SpillFiles, Spool};
use super::summaries::Summaries;
use super::value::Value;
use crate::Result;

/// The number of partitions for a few workers, and so the factor by which spilling divides a table.
pub(super) const MIN_PARTITION_COUNT: usize = 16;

/// The groups that are partitioned at a time, so that they stay in a core's cache.
pub(super) const SLICE_LEN: usize = 1 << 13;

/// A partition keeps its index dense beyond this size, since it is not expected to stay in the cache.
const EXPECTED_PARTITION_SIZE: usize = 64 << 10;

/// The groups whose hashes fall in one range.
#[derive(Debug)]
pub(super) enum Partition<V> {
    /// Each key once.
    Resident(GroupMap<V>),
    /// Pages of records, in which a key may repeat.
    Spilled(Spool),
}

/// The hash partitions of one logical table.
#[derive(Debug)]
pub(super) struct Partitions<V> {
    partitions: Vec<RwLock<Partition<V>>>,
    /// The columns of every partition, with no groups.
    pub(super) summaries: Summaries,
    /// How many times these keys were partitioned before. Each depth uses another hash function.
    pub(super) depth: u32,
    memory_limit: usize,
    memory_usage: AtomicUsize,
    files: Arc<SpillFiles>,
}

impl<V: Value> Partitions<V> {
    /// `count` empty partitions, which together keep within `budget`.
    pub(super) fn new(count: usize, depth: u32, summaries: &Summaries, budget: &Budget) -> Partitions<V> {
        let create_partition = |_| RwLock::new(Partition::Resident(GroupMap::new(summaries, EXPECTED_PARTITION_SIZE)));
        Partitions {
            partitions: (0..count).map(create_partition).collect(),
            summaries: summaries.create_empty(),
            depth,
            memory_limit: budget.memory,
            memory_usage: AtomicUsize::new(0),
            files: SpillFiles::new(&budget.temp_dir),
        }
    }

    pub(super) fn get_memory_usage(&self) -> usize {
        self.memory_usage.load(Ordering::Relaxed)
    }

    /// Locks all partitions for reading.
    pub(super) fn lock_all(&self) -> Vec<RwLockReadGuard<'_, Partition<V>>> {
        self.partitions.iter().map(RwLock::read).collect()
    }

    /// Moves the spilled pages of `other`, which has as many partitions and no resident groups, into these.
    pub(super) fn adopt_spilled(&self, other: &Partitions<V>) -> Result<()> {
        for (own, other) in self.partitions.iter().zip(&other.partitions) {
            if let Partition::Spilled(pages) = &mut *other.write() {
                let mut own = own.write();
                self.spill(&mut own, &mut Vec::new())?.append(pages)?;
            }
        }
        Ok(())
    }

    /// Merges the groups of `source` at `indexes` into their partitions.
    pub(super) fn merge(&self, source: &GroupMap<V>, indexes: Range<usize>, scratch: &mut MergeScratch) -> Result<()> {
        for start in indexes.clone().step_by(SLICE_LEN) {
            let offsets = self.sort_by_partition(source, start..indexes.end.min(start + SLICE_LEN), scratch);
            // Workers start at different partitions, so that they do not queue for the same locks.
            let first = fastrand::usize(..self.partitions.len());
            for partition in (first..self.partitions.len()).chain(0..first) {
                let range = offsets[partition] as usize..offsets[partition + 1] as usize;
                if !range.is_empty() {
                    self.merge_into(&mut self.partitions[partition].write(), source, range, scratch)?;
                }
            }
        }
        Ok(())
    }

    /// Lists `indexes` in `scratch` by partition, and returns the offset of each partition there.
    fn sort_by_partition(&self, source: &GroupMap<V>, indexes: Range<usize>, scratch: &mut MergeScratch) -> Vec<u32> {
        let MergeScratch { hashes, groups, .. } = scratch;
        source.entries().hash_keys(indexes.clone(), hashes);
        groups.resize(indexes.len(), 0);
        // The multiplication mixes all bits of the hash into the top ones, so no bit is constant within a partition.
        let (multiplier, count) = (0x9E37_79B1_u32.wrapping_pow(self.depth + 1), self.partitions.len());
        let get_partition = |hash: &u32| ((u64::from(hash.wrapping_mul(multiplier)) * count as u64) >> 32) as usize;
        // Moved groups go to an extra bucket, which is not read.
        let get_item = |(index, hash)| (if source.is_moved(index) { count } else { get_partition(hash) }, 1);
        sort_by_bucket(count + 1, indexes.clone().zip(&*hashes).map(get_item), |index, offset| {
            groups[offset] = (indexes.start + index) as u32;
        })
    }

    /// Merges the groups that `scratch` lists at `range` into `partition`.
    fn merge_into(
        &self,
        partition: &mut Partition<V>,
        source: &GroupMap<V>,
        range: Range<usize>,
        MergeScratch { groups, probe, record, .. }: &mut MergeScratch,
    ) -> Result<()> {
        for groups in groups[range].chunks(CHUNK_SIZE) {
            let target = match partition {
                Partition::Resident(target) if self.memory_limit > 0 => target,
                _ => {
                    let spool = self.spill(partition, record)?;
                    write_groups(source, groups.iter().map(|&group| group as usize), spool, record)?;
                    continue;
                }
            };
            groups.iter().for_each(|&group| source.entries().prefetch_entry(group as usize));
            let old_usage = target.get_memory_usage();
            let chunk = EntryChunk { entries: source.entries(), indexes: groups };
            let get_source_value = |position: usize| source.entries().get_value(groups[position] as usize);
            let targets = target.find(chunk, OnMiss::Insert, probe);
            target.update_values(targets, |position, value| value.merge(get_source_value(position)));
            target.summaries.merge(targets, &source.summaries, groups);
            let growth = target.get_memory_usage().wrapping_sub(old_usage);
            if self.memory_usage.fetch_add(growth, Ordering::Relaxed).wrapping_add(growth) > self.memory_limit {
                self.spill(partition, record)?;
            }
        }
        Ok(())
    }

    /// Moves `partition` to disk, unless it is there already, and returns its spool.
    fn spill<'a>(&self, partition: &'a mut Partition<V>, record: &mut Vec<u8>) -> Result<&'a mut Spool> {
        if let Partition::Resident(groups) = partition {
            let page_size = (self.memory_limit / 8 / self.partitions.len()).clamp(8 << 10, 128 << 10);
            let mut spool = Spool::new(&self.files, page_size);
            write_groups(groups, groups.get_indexes(), &mut spool, record)?;
            let freed = groups.get_memory_usage();
            self.memory_usage.update(Ordering::Relaxed, Ordering::Relaxed, |usage| usage.saturating_sub(freed));
            *partition = Partition::Spilled(spool);
        }
        match partition {
            Partition::Spilled(spool) => Ok(spool),
            Partition::Resident(_) => unreachable!("the partition was just spilled"),
        }
    }
}

fn write_groups<V: Value>(
    groups: &GroupMap<V>,
    mut indexes: impl Iterator<Item = usize>,
    spool: &mut Spool,
    record: &mut Vec<u8>,
) -> Result<()> {
    indexes.try_for_each(|index| {
        record.clear();
        groups.get_group(index).append_record(record);
        spool.push(record)
    })
}

/// One worker's buffers for [`Partitions::merge`].
#[derive(Debug)]
pub(super) struct MergeScratch {
    hashes: Vec<u32>,
    /// The indexes of the source groups, by partition.
    groups: Vec<u32>,
    record: Vec<u8>,
    pub(super) probe: Box<ProbeState>,
}

impl MergeScratch {
    pub(super) fn new() -> MergeScratch {
        MergeScratch { hashes: Vec::new(), groups: Vec::new(), record: Vec::new(), probe: ProbeState::new() }
    }
}
