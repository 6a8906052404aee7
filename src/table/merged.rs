//! All workers' tables as one, in which each key occurs once.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::budget::Budget;
use super::groups::{GroupMap, GroupRef};
use super::local::{MAX_IN_PLACE_COUNT, SharedTable, Table};
use super::parallel::fold_parts;
use super::partitions::{MIN_PARTITION_COUNT, MergeScratch, Partition, Partitions, SLICE_LEN};
use super::sort::{Sorted, Sorter};
use super::spool::Spool;
use super::summaries::Summaries;
use super::value::Value;
use crate::Result;
use crate::runtime::get_current_worker_count;

/// The bytes of groups that one part of a parallel phase covers.
const PART_SIZE: usize = 256 << 10;

/// By this depth, partitioning has used up the bits of the hash, so a partition is aggregated whatever its size.
const MAX_DEPTH: u32 = 7;

/// The sum of several [`Table`]s. Its methods run in parallel on the current engine.
#[derive(Debug)]
pub struct Merged<V> {
    pub(super) partitions: Arc<Partitions<V>>,
    /// The workers' own groups, if they were merged in place. The partitions are then empty.
    in_place: Vec<GroupMap<V>>,
    /// The sum of the tables' budgets.
    budget: Budget,
}

impl<V: Value> Table<V> {
    /// Combines the workers' tables, in parallel on the current engine.
    ///
    /// # Panics
    /// If some of `tables` come from a [`SharedTable`] and others do not come from the same one.
    pub fn merge(mut tables: Vec<Table<V>>) -> Result<Merged<V>> {
        if tables.is_empty() {
            tables.push(Table::new(Budget::default()));
        }
        let first = &tables[0];
        let is_compatible = |table: &Table<V>| match table.shared_by {
            Some(_) => Arc::ptr_eq(&table.partitions, &first.partitions),
            None => first.shared_by.is_none(),
        };
        assert!(tables.iter().all(is_compatible), "tables that are merged must share the same partitions, or none");
        let memory = match first.shared_by {
            Some(worker_count) => first.budget.get_memory().saturating_mul(worker_count),
            None => tables.iter().map(|table| table.budget.get_memory()).fold(0, usize::saturating_add),
        };
        let budget = Budget { memory, ..first.budget.clone() };
        let partitions = join_partitions(&tables, &budget.divide(2))?;
        let mut merged = Merged { partitions, in_place: Vec::new(), budget };
        let is_unflushed = |table: &Table<V>| !table.has_flushed && table.groups.get_unindexed().is_empty();
        if tables.len() <= MAX_IN_PLACE_COUNT && tables.iter().all(is_unflushed) {
            merged.in_place = merge_in_place(tables.into_iter().map(|table| table.groups).collect())?;
        } else {
            merged.absorb(&tables)?;
        }
        Ok(merged)
    }
}

/// Returns partitions that hold all that `tables` have flushed.
fn join_partitions<V: Value>(tables: &[Table<V>], budget: &Budget) -> Result<Arc<Partitions<V>>> {
    let first = &tables[0].partitions;
    if tables[0].shared_by.is_some() {
        return Ok(Arc::clone(first));
    }
    let partitions = Partitions::new(MIN_PARTITION_COUNT, first.depth, &first.summaries, budget);
    tables.iter().try_for_each(|table| partitions.adopt_spilled(&table.partitions))?;
    Ok(Arc::new(partitions))
}

/// Moves each group into the last of `maps` that has its key. No key is copied, but every pair of maps is compared.
fn merge_in_place<V: Value>(mut maps: Vec<GroupMap<V>>) -> Result<Vec<GroupMap<V>>> {
    // The keys of each map are looked up in all maps before it, so the largest goes first.
    maps.sort_by_key(|groups| Reverse(groups.get_indexes().len()));
    for target_index in 1..maps.len() {
        let (sources, [target, ..]) = maps.split_at_mut(target_index) else { unreachable!() };
        let parts: Vec<_> = split_into_parts(target).collect();
        sources.iter_mut().try_for_each(|source| target.take_matches(&parts, source))?;
    }
    maps.iter_mut().for_each(GroupMap::drop_index);
    Ok(maps)
}

/// Divides the indexes of `groups` into the parts of a parallel phase.
fn split_into_parts<V: Value>(groups: &GroupMap<V>) -> impl Iterator<Item = Range<usize>> {
    let indexes = groups.get_indexes();
    let part_len = indexes.len().div_ceil(groups.get_memory_usage().div_ceil(PART_SIZE)).clamp(1, SLICE_LEN);
    indexes.clone().step_by(part_len).map(move |start| start..indexes.end.min(start + part_len))
}

/// What one part of a scan reads.
enum ScanPart<'a, V> {
    Resident(&'a GroupMap<V>, Range<usize>),
    Spilled(&'a Spool),
}

impl<V: Value> Merged<V> {
    /// Lets the current workers add more groups, which count once their tables are [absorbed](Merged::absorb).
    pub(crate) fn reopen(&mut self) -> Result<SharedTable<V>> {
        let in_place = std::mem::take(&mut self.in_place);
        self.partition_groups(in_place.iter())?;
        let worker_count = get_current_worker_count();
        let worker_budget = self.budget.divide(worker_count);
        Ok(SharedTable { partitions: Arc::clone(&self.partitions), worker_budget, worker_count })
    }

    /// Merges the groups that `tables` hold in their own memory.
    pub(crate) fn absorb(&self, tables: &[Table<V>]) -> Result<()> {
        self.partition_groups(tables.iter().map(|table| &table.groups))
    }

    fn partition_groups<'a>(&self, maps: impl Iterator<Item = &'a GroupMap<V>>) -> Result<()>
    where
        V: 'a,
    {
        let parts: Vec<_> =
            maps.flat_map(|groups| split_into_parts(groups).map(move |indexes| (groups, indexes))).collect();
        fold_parts(parts.len(), MergeScratch::new, |scratch, part| {
            self.partitions.merge(parts[part].0, parts[part].1.clone(), scratch)
        })?;
        Ok(())
    }

    /// Returns the memory that neither the partitions nor a scan of them uses.
    pub(crate) fn get_spare_budget(&self) -> Budget {
        let in_place_memory: usize = self.in_place.iter().map(GroupMap::get_memory_usage).sum();
        let scan_memory = if self.is_spilled() { self.budget.memory / 4 } else { 0 };
        let memory =
            self.budget.memory.saturating_sub(self.partitions.get_memory_usage() + in_place_memory + scan_memory);
        Budget { memory, ..self.budget.clone() }
    }

    pub(super) fn is_spilled(&self) -> bool {
        self.partitions.lock_all().iter().any(|partition| matches!(**partition, Partition::Spilled(_)))
    }

    /// Calls `visit` with each group, in no particular order, and returns the workers' states.
    pub(crate) fn fold_groups<S: Send>(
        &self,
        create_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, GroupRef<'_, V>) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let partitions = self.partitions.lock_all();
        let split_resident = |groups| split_into_parts(groups).map(move |indexes| ScanPart::Resident(groups, indexes));
        let mut parts: Vec<_> = self.in_place.iter().flat_map(split_resident).collect();
        for partition in &partitions {
            match &**partition {
                Partition::Resident(groups) => parts.extend(split_resident(groups)),
                Partition::Spilled(spool) => parts.push(ScanPart::Spilled(spool)),
            }
        }
        let Partitions { summaries, depth, .. } = &*self.partitions;
        // A private table uses half of its budget, so the scans use a quarter of the memory together.
        let scan_budget = self.budget.divide(2 * get_current_worker_count());
        fold_parts(parts.len(), create_state, |state, part| {
            let mut visit_range = |groups: &GroupMap<V>, indexes: Range<usize>| {
                indexes
                    .filter(|&index| !groups.is_moved(index))
                    .try_for_each(|index| visit(state, groups.get_group(index)))
            };
            match &parts[part] {
                ScanPart::Resident(groups, indexes) => visit_range(groups, indexes.clone()),
                ScanPart::Spilled(spool) => scan_spilled(spool, depth + 1, summaries, &scan_budget, &mut visit_range),
            }
        })
    }

    /// Sorts the records that `push_record` pushes for the groups, and keeps the first `limit`.
    pub(crate) fn sort_groups(
        &self,
        budget: &Budget,
        limit: Option<usize>,
        push_record: impl Fn(&mut Sorter, GroupRef<'_, V>) -> Result<()> + Sync,
    ) -> Result<Sorted> {
        let worker_budget = budget.divide(get_current_worker_count());
        Sorter::merge(self.fold_groups(|| Sorter::new(worker_budget.clone()).with_limit(limit), push_record)?)
    }

    /// Returns a record of each group's key and serialized state, in key order.
    pub(crate) fn sort_by_key(&self) -> Result<Sorted> {
        self.sort_groups(&self.get_spare_budget(), None, |sorter, group| {
            sorter.push_with(|key| group.append_key(key), |state| group.append_state(state))
        })
    }

    /// Calls `visit` with each key and value in key order, on this thread.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], &V) -> Result<()>) -> Result<()> {
        self.sort_by_key()?.for_each(|record| visit(record.key(), &V::decode(&mut record.payload())))
    }

    /// Returns every key and value in key order, in memory whatever the budget.
    pub fn to_vec(&self) -> Result<Vec<(Vec<u8>, V)>> {
        let mut rows = Vec::new();
        self.sort_by_key()?.for_each(|record| {
            rows.push((record.key().to_vec(), V::decode(&mut record.payload())));
            Ok(())
        })?;
        Ok(rows)
    }
}

/// Aggregates a spilled partition, and calls `visit` with its groups. What exceeds `budget` is partitioned again.
fn scan_spilled<V: Value>(
    spool: &Spool,
    depth: u32,
    summaries: &Summaries,
    budget: &Budget,
    visit: &mut impl FnMut(&GroupMap<V>, Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut table = Table::new_private(budget.clone(), depth, summaries);
    if depth >= MAX_DEPTH {
        table.memory_limit = usize::MAX;
    }
    let (mut page, mut page_index) = (Vec::new(), 0);
    while spool.read_page(page_index, &mut page)? {
        table.merge_page(&page)?;
        page_index += 1;
    }
    if !table.has_flushed {
        return visit(&table.groups, table.groups.get_indexes());
    }
    table.flush()?;
    for partition in table.partitions.lock_all() {
        if let Partition::Spilled(spool) = &*partition {
            scan_spilled(spool, depth + 1, summaries, budget, visit)?;
        }
    }
    Ok(())
}
