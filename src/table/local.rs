//! One worker's table.
//!
//! With many workers, a shared table admits keys only until it fills the worker's part of the cache. If its keys
//! repeated often until then, it is emptied into the shared partitions and starts again. Otherwise it keeps its keys,
//! and each row whose key is not found at once gets a group of its own, which is not indexed and soon moves to the
//! partitions.
//! Either way, the workers together hold each uncommon key only once.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use super::budget::Budget;
use super::bytes::append_prefix;
use super::groups::GroupMap;
use super::keys::Keys;
use super::map::{CHUNK_SIZE, KeyCache, KeyChunk, OnMiss};
use super::partitions::{MIN_PARTITION_COUNT, MergeScratch, Partitions, SLICE_LEN};
use super::record::Record;
use super::summaries::Summaries;
use super::value::Value;
use crate::scan::Span;
use crate::{Error, Result};

/// The bytes that all workers' shared tables fill together, and the least that each does.
const TOTAL_CACHE_SIZE: usize = 48 << 20;
const MIN_CACHE_SIZE: usize = 768 << 10;

/// Up to this many tables are limited only by memory, and are merged without copying their keys.
pub(super) const MAX_IN_PLACE_COUNT: usize = 4;

/// A table that fills up with at least this many rows per key is emptied at once.
const MIN_ROWS_PER_KEY: usize = 64;

/// A full table is emptied once this many times its keys have overflowed, in case the common keys have changed.
const MAX_OVERFLOW_RATIO: usize = 8;

/// The limit on a table's groups, whose indexes have 32 bits.
const MAX_GROUP_COUNT: usize = 1 << 30;

/// The partitions that the workers of one run share. Each worker adds keys through a [`Table`] of its own.
#[derive(Debug)]
pub struct SharedTable<V> {
    pub(super) partitions: Arc<Partitions<V>>,
    /// One worker's part of the budget.
    pub(super) worker_budget: Budget,
    pub(super) worker_count: usize,
}

impl<V: Value> SharedTable<V> {
    /// An empty table for `worker_count` workers, each of which contributes `worker_budget`.
    pub fn new(worker_budget: Budget, worker_count: usize) -> SharedTable<V> {
        SharedTable::with_summaries(worker_budget, worker_count, &Summaries::default())
    }

    pub(crate) fn with_summaries(worker_budget: Budget, worker_count: usize, summaries: &Summaries) -> SharedTable<V> {
        // Half of the memory is for the partitions, and the rest for the workers' tables and then for sorting.
        let budget =
            Budget { memory: (worker_budget.get_memory() / 2).saturating_mul(worker_count), ..worker_budget.clone() };
        let partition_count = worker_count.clamp(MIN_PARTITION_COUNT, 128);
        let partitions = Arc::new(Partitions::new(partition_count, 0, summaries, &budget));
        SharedTable { partitions, worker_budget, worker_count }
    }

    /// Returns a table for one worker. All tables from one `SharedTable` must be [merged](Table::merge) together.
    pub fn create_table(&self) -> Table<V> {
        let cache_size = match self.worker_count {
            ..=MAX_IN_PLACE_COUNT => usize::MAX,
            worker_count => (TOTAL_CACHE_SIZE / worker_count).max(MIN_CACHE_SIZE),
        };
        // The limit also covers the unindexed groups, and the rounding to huge pages.
        let memory_limit = cache_size.saturating_mul(8).min(self.worker_budget.get_memory() / 4);
        let admission_limit = Some(cache_size.min(memory_limit / 2));
        let partitions = Arc::clone(&self.partitions);
        let mut table = Table::with_partitions(partitions, self.worker_budget.clone(), memory_limit, admission_limit);
        table.shared_by = Some(self.worker_count);
        table
    }
}

/// One worker's map from byte strings to [`Value`]s, which spills to disk past its [`Budget`].
///
/// Keys go in a batch at a time, as spans of some text, so that their cache misses overlap. Take them from a scanner
/// such as [`scan::words`](crate::scan::words), or build them in [`Keys`].
#[derive(Debug)]
pub struct Table<V> {
    pub(super) groups: GroupMap<V>,
    cache: KeyCache,
    pub(super) partitions: Arc<Partitions<V>>,
    pub(super) budget: Budget,
    /// The number of workers that share the partitions, unless they are this table's own.
    pub(super) shared_by: Option<usize>,
    /// The memory usage past which no more keys are indexed.
    admission_limit: Option<usize>,
    /// The memory usage past which all groups move to the partitions.
    pub(super) memory_limit: usize,
    on_miss: OnMiss,
    /// The rows that were added since the table was last empty.
    row_count: usize,
    /// The unindexed groups that have moved to the partitions since the table was last empty.
    overflow_count: usize,
    /// About the bytes that have moved to the partitions.
    flushed_size: u64,
    /// Whether any group has moved to the partitions.
    pub(super) has_flushed: bool,
    scratch: MergeScratch,
}

impl<V: Value> Table<V> {
    /// An empty table that shares nothing with other workers. In a job, pass the [`Worker`](crate::Worker).
    pub fn new(budget: impl Into<Budget>) -> Table<V> {
        Table::new_private(budget.into(), 0, &Summaries::default())
    }

    /// An empty table whose partitions are on disk.
    pub(super) fn new_private(budget: Budget, depth: u32, summaries: &Summaries) -> Table<V> {
        let on_disk = Budget { memory: 0, ..budget.clone() };
        let partitions = Arc::new(Partitions::new(MIN_PARTITION_COUNT, depth, summaries, &on_disk));
        // Merging copies the groups, which takes the other half.
        let memory_limit = budget.get_memory() / 2;
        Table::with_partitions(partitions, budget, memory_limit, None)
    }

    fn with_partitions(
        partitions: Arc<Partitions<V>>,
        budget: Budget,
        memory_limit: usize,
        admission_limit: Option<usize>,
    ) -> Table<V> {
        Table {
            groups: GroupMap::new(&partitions.summaries, admission_limit.unwrap_or(memory_limit / 2)),
            cache: KeyCache::default(),
            partitions,
            budget,
            shared_by: None,
            admission_limit,
            memory_limit,
            on_miss: OnMiss::Insert,
            row_count: 0,
            overflow_count: 0,
            flushed_size: 0,
            has_flushed: false,
            scratch: MergeScratch::new(),
        }
    }

    /// Calls `update` once for each of `keys`, in order, with its index in `keys` and its value.
    ///
    /// After a spill, and at any time in a shared table, the value may start from its default again. It is then merged
    /// with the key's other values. Fails only if spilling does.
    #[inline]
    pub fn update(&mut self, text: &[u8], keys: &[Span], update: impl FnMut(usize, &mut V)) -> Result<()> {
        self.update_summaries(text, keys, update, |_, _, _| ())
    }

    /// Updates one key's value. This is several times slower per key than [`update`](Table::update).
    pub fn update_one(&mut self, key: &[u8], mut update: impl FnMut(&mut V)) -> Result<()> {
        self.update(key, &[Span::new(0, key.len())], |_, value| update(value))
    }

    /// [`update`](Table::update), which then calls `accumulate` for each chunk of `keys`, with the summaries, the
    /// index of the chunk's first key, and the group of each of its keys.
    #[inline]
    pub(crate) fn update_summaries(
        &mut self,
        text: &[u8],
        keys: &[Span],
        mut update: impl FnMut(usize, &mut V),
        mut accumulate: impl FnMut(&mut Summaries, usize, &[u32]),
    ) -> Result<()> {
        for (start, keys) in (0..).step_by(CHUNK_SIZE).zip(keys.chunks(CHUNK_SIZE)) {
            self.enforce_limits()?;
            self.row_count += keys.len();
            let chunk = KeyChunk { text, keys, hashes: None };
            let (map, on_miss, probe) = (&mut self.groups, self.on_miss, &mut *self.scratch.probe);
            let groups = match on_miss {
                OnMiss::Insert => {
                    self.cache.find(chunk, map.get_indexes().end, |chunk| map.find(chunk, on_miss, probe))
                }
                OnMiss::AppendUnindexed => map.find(chunk, on_miss, probe),
            };
            self.groups.update_values(groups, |row, value| update(start + row, value));
            accumulate(&mut self.groups.summaries, start, groups);
        }
        Ok(())
    }

    /// Merges a page of records, each with a group's key and serialized state.
    pub(crate) fn merge_page(&mut self, mut page: &[u8]) -> Result<()> {
        let (mut keys, mut states) = (Keys::default(), Vec::new());
        while !page.is_empty() {
            keys.clear();
            states.clear();
            while !page.is_empty() && !keys.is_full() {
                let record = Record::take(&mut page).ok_or_else(|| Error::input("a record is truncated"))?;
                keys.push_with(|key| append_prefix(record.padded_key(), record.key_len(), key));
                states.push(Cell::new(record.payload()));
            }
            let mut is_valid = true;
            let merge_value = |row: usize, value: &mut V| {
                let mut state = states[row].get();
                value.merge(&V::decode(&mut state));
                states[row].set(state);
            };
            self.update_summaries(keys.text(), keys.spans(), merge_value, |summaries, start, groups| {
                for (state, &group) in states[start..].iter().zip(groups) {
                    let mut state = state.get();
                    is_valid &= summaries.merge_serialized(group as usize, &mut state).is_some() && state.is_empty();
                }
            })?;
            if !is_valid {
                return Err(Error::input("a record has an invalid state"));
            }
        }
        Ok(())
    }

    /// About the bytes of keys and values that this table has gathered, in memory and elsewhere.
    pub fn size(&self) -> u64 {
        self.groups.get_memory_usage() as u64 + self.flushed_size
    }

    #[inline]
    fn enforce_limits(&mut self) -> Result<()> {
        let (usage, group_count) = (self.groups.get_memory_usage(), self.groups.get_indexes().len());
        let unindexed_count = self.groups.get_unindexed().len();
        // Spilling cannot divide a single group, so a private table keeps it.
        let is_divisible = group_count > 1 || self.shared_by.is_some();
        if unindexed_count + CHUNK_SIZE > SLICE_LEN || unindexed_count > 0 && usage > self.memory_limit / 4 * 3 {
            self.flush_unindexed()
        } else if usage > self.memory_limit && is_divisible || group_count > MAX_GROUP_COUNT {
            self.flush()
        } else if self.on_miss != OnMiss::Insert || self.admission_limit.is_none_or(|limit| usage <= limit) {
            Ok(())
        } else if self.row_count >= MIN_ROWS_PER_KEY * group_count {
            self.flush()
        } else {
            self.on_miss = OnMiss::AppendUnindexed;
            Ok(())
        }
    }

    #[cold]
    fn flush_unindexed(&mut self) -> Result<()> {
        let (unindexed, usage) = (self.groups.get_unindexed(), self.groups.get_memory_usage());
        self.overflow_count += unindexed.len();
        if self.overflow_count > MAX_OVERFLOW_RATIO * unindexed.start || usage > self.memory_limit {
            return self.flush();
        }
        self.copy_to_partitions(unindexed)?;
        self.groups.remove_unindexed();
        Ok(())
    }

    fn copy_to_partitions(&mut self, indexes: Range<usize>) -> Result<()> {
        self.has_flushed = true;
        self.flushed_size += (self.groups.get_memory_usage() / self.groups.get_indexes().end * indexes.len()) as u64;
        self.partitions.merge(&self.groups, indexes, &mut self.scratch)
    }

    /// Moves all groups to the partitions.
    #[cold]
    pub(super) fn flush(&mut self) -> Result<()> {
        self.copy_to_partitions(self.groups.get_indexes())?;
        self.groups.clear();
        self.cache = KeyCache::default();
        // The index and the huge pages of an empty table still count, and must not use up its capacity.
        let expected_size = self.admission_limit.unwrap_or(self.memory_limit / 2);
        if self.groups.get_memory_usage() > expected_size / 2 {
            self.groups = GroupMap::new(&self.partitions.summaries, expected_size);
        }
        (self.on_miss, self.row_count, self.overflow_count) = (OnMiss::Insert, 0, 0);
        Ok(())
    }
}
