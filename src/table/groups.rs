//! Groups in memory: each has a key, a value and an item in each column of the summaries.

use std::ops::Range;

use parking_lot::Mutex;

use super::map::{CHUNK_SIZE, Entries, EntryChunk, KeyMap, KeySource, OnMiss, ProbeState};
use super::parallel::fold_parts;
use super::record::RecordHeader;
use super::summaries::Summaries;
use super::value::Value;
use crate::Result;
use crate::runtime::map_parts;

/// A hash map with summaries. A group's index is that of its entry, so group 0 is unused.
#[derive(Debug)]
pub(super) struct GroupMap<V> {
    map: KeyMap<V>,
    pub(super) summaries: Summaries,
    /// The sum of the values' heap sizes.
    heap_size: usize,
    /// Which groups have been merged into another map, and so no longer count. Empty if none has.
    is_moved: Vec<bool>,
}

impl<V: Value> GroupMap<V> {
    /// An empty map with the columns of `summaries`, which is expected to stay within `expected_size` bytes.
    pub(super) fn new(summaries: &Summaries, expected_size: usize) -> GroupMap<V> {
        GroupMap {
            map: KeyMap::new(expected_size / 4),
            summaries: summaries.create_empty(),
            heap_size: 0,
            is_moved: Vec::new(),
        }
    }

    pub(super) fn entries(&self) -> &Entries<V> {
        &self.map.entries
    }

    /// Returns the indexes of all groups.
    pub(super) fn get_indexes(&self) -> Range<usize> {
        self.map.entries.get_indexes()
    }

    /// Returns the indexes of the groups that lookups do not find.
    pub(super) fn get_unindexed(&self) -> Range<usize> {
        self.map.get_indexed_end()..self.get_indexes().end
    }

    #[inline]
    pub(super) fn get_group(&self, index: usize) -> GroupRef<'_, V> {
        GroupRef { groups: self, index }
    }

    #[inline]
    pub(super) fn get_memory_usage(&self) -> usize {
        self.map.get_memory_usage() + self.summaries.get_memory_usage() + self.heap_size
    }

    /// Returns the group of each key, which is added if it has none.
    #[inline]
    pub(super) fn find<'p>(&mut self, chunk: impl KeySource, on_miss: OnMiss, probe: &'p mut ProbeState) -> &'p [u32] {
        let groups = self.map.find(chunk, on_miss, probe);
        self.summaries.resize(self.get_indexes().end);
        groups
    }

    /// Calls `update` with each position in `groups`, and the value of the group there.
    #[inline(always)]
    pub(super) fn update_values(&mut self, groups: &[u32], mut update: impl FnMut(usize, &mut V)) {
        let mut heap_size = self.heap_size;
        self.map.entries.update_values(groups, |position, value| {
            heap_size -= value.heap_size();
            update(position, value);
            heap_size += value.heap_size();
        });
        self.heap_size = heap_size;
    }

    #[inline]
    pub(super) fn is_moved(&self, index: usize) -> bool {
        self.is_moved.get(index) == Some(&true)
    }

    /// Returns the groups of this map at `indexes`, and those of `source`, that have the same keys.
    fn find_matches(&self, indexes: Range<usize>, source: &GroupMap<V>) -> GroupMatches {
        let (mut matches, mut probe) = (GroupMatches::default(), ProbeState::new());
        let groups: Vec<_> = (indexes.start as u32..indexes.end as u32).collect();
        for groups in groups.chunks(CHUNK_SIZE) {
            let chunk = EntryChunk { entries: self.entries(), indexes: groups };
            for (&group, &source_group) in groups.iter().zip(source.map.find_existing(chunk, &mut probe)) {
                if source_group != 0 && !source.is_moved(source_group as usize) {
                    matches.groups.push(group);
                    matches.source_groups.push(source_group);
                }
            }
        }
        matches
    }

    /// Merges each group of `source` whose key this map has into this map's, in parallel over `parts` of its indexes.
    pub(super) fn take_matches(&mut self, parts: &[Range<usize>], source: &mut GroupMap<V>) -> Result<()> {
        let find_matches = |(): &mut (), part: usize| Ok(self.find_matches(parts[part].clone(), source));
        let matches = map_parts(parts.len(), usize::MAX, || (), find_matches)?;
        let slices: Vec<_> = self.map.entries.split_values(parts).map(Mutex::new).collect();
        let merge_values = |growth: &mut usize, part: usize| {
            let (GroupMatches { groups, source_groups }, mut values) = (&matches[part], slices[part].lock());
            for (groups, source_groups) in groups.chunks(CHUNK_SIZE).zip(source_groups.chunks(CHUNK_SIZE)) {
                source_groups.iter().for_each(|&group| source.entries().prefetch_entry(group as usize));
                for (&group, &source_group) in groups.iter().zip(source_groups) {
                    let value = values.get_mut(group as usize);
                    let old_size = value.heap_size();
                    value.merge(source.entries().get_value(source_group as usize));
                    *growth = growth.wrapping_add(value.heap_size()).wrapping_sub(old_size);
                }
            }
            Ok(())
        };
        let growths = fold_parts(parts.len(), || 0, merge_values)?;
        self.heap_size = growths.into_iter().fold(self.heap_size, usize::wrapping_add);
        source.is_moved.resize(source.get_indexes().end, false);
        for GroupMatches { groups, source_groups } in &matches {
            self.summaries.merge(groups, &source.summaries, source_groups);
            source_groups.iter().for_each(|&group| source.is_moved[group as usize] = true);
        }
        Ok(())
    }

    /// Frees what only lookups need.
    pub(super) fn drop_index(&mut self) {
        self.map.drop_index();
    }

    /// Removes all groups, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.heap_size = 0;
        self.map.clear();
        self.summaries.resize(0);
    }

    pub(super) fn remove_unindexed(&mut self) {
        self.heap_size -= self.get_unindexed().map(|index| self.entries().get_value(index).heap_size()).sum::<usize>();
        self.map.remove_unindexed();
        self.summaries.resize(self.get_indexes().end);
    }
}

/// Pairs of groups, in two maps, that have the same key.
#[derive(Debug, Default)]
struct GroupMatches {
    groups: Vec<u32>,
    source_groups: Vec<u32>,
}

/// One group of a table.
#[derive(Debug)]
pub(crate) struct GroupRef<'a, V> {
    groups: &'a GroupMap<V>,
    /// The group's index in the columns of its summaries.
    pub(crate) index: usize,
}

impl<'a, V: Value> GroupRef<'a, V> {
    #[inline]
    pub(crate) fn key(&self) -> &'a [u8] {
        self.groups.entries().get_key(self.index)
    }

    #[inline]
    pub(crate) fn value(&self) -> &'a V {
        self.groups.entries().get_value(self.index)
    }

    pub(crate) fn summaries(&self) -> &'a Summaries {
        &self.groups.summaries
    }

    #[inline(always)]
    pub(crate) fn append_key(&self, out: &mut Vec<u8>) {
        self.groups.entries().append_key(self.index, out);
    }

    /// Appends the value and the summaries.
    #[inline]
    pub(crate) fn append_state(&self, out: &mut Vec<u8>) {
        self.value().encode(out);
        self.summaries().serialize(self.index, out);
    }

    /// Appends a record of the key and the state.
    #[inline]
    pub(super) fn append_record(&self, page: &mut Vec<u8>) {
        let header = RecordHeader::reserve(page);
        self.append_key(page);
        let key_len = header.get_body(page).len();
        self.append_state(page);
        header.finish(key_len, page);
    }
}
