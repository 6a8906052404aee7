//! A map's keys and values, packed in insertion order.
//!
//! Common keys tend to come early, so the entries in frequent use share cache lines.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::hash::KeyHasher;
use super::packed_key::PackedKey;
use crate::os::pages::{LargeVec, append_slice, get_resident_size, new_large_vec};
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::scan::{iter_unrolled, prefetch};
use crate::table::bytes::{COPY_STRIDE, append_prefix, are_equal};

#[derive(Debug)]
pub(super) struct Entry<V> {
    pub(super) key: PackedKey,
    value: V,
}

/// The entries of a map. Index 0 is a placeholder that matches no key, to which empty slots refer.
#[derive(Debug)]
pub(in crate::table) struct Entries<V> {
    pub(super) list: LargeVec<Entry<V>>,
    /// Padding, then the bytes of the long keys.
    arena: LargeVec<u8>,
}

/// The length of an [`Entries`] at some time.
#[derive(Clone, Copy, Debug)]
pub(super) struct EntriesLen {
    pub(super) entry_count: usize,
    arena_len: usize,
}

impl EntriesLen {
    pub(super) const EMPTY: EntriesLen = EntriesLen { entry_count: 1, arena_len: COPY_STRIDE };
}

impl<V: Default> Entries<V> {
    pub(super) fn new() -> Entries<V> {
        let mut entries = Entries { list: new_large_vec(), arena: new_large_vec() };
        entries.push_short(PackedKey::PLACEHOLDER);
        entries.arena.resize(EntriesLen::EMPTY.arena_len, 0);
        entries
    }

    #[inline(always)]
    pub(super) fn push_short(&mut self, key: PackedKey) -> usize {
        self.list.push(Entry { key, value: V::default() });
        self.list.len() - 1
    }

    #[inline(always)]
    pub(super) fn push_long(&mut self, key: &[u8], hash: u32) -> usize {
        let packed = PackedKey::new_long(key.len(), hash, self.arena.len());
        append_slice(&mut self.arena, key);
        self.push_short(packed)
    }
}

impl<V> Entries<V> {
    /// Returns the indexes of all entries but the placeholder.
    pub(in crate::table) fn get_indexes(&self) -> Range<usize> {
        1..self.list.len()
    }

    pub(super) fn get_len(&self) -> EntriesLen {
        EntriesLen { entry_count: self.list.len(), arena_len: self.arena.len() }
    }

    pub(super) fn truncate(&mut self, len: EntriesLen) {
        self.list.truncate(len.entry_count);
        self.arena.truncate(len.arena_len);
    }

    pub(super) fn get_memory_usage(&self) -> usize {
        get_resident_size(&self.list) + get_resident_size(&self.arena)
    }

    #[inline(always)]
    pub(in crate::table) fn get_value(&self, index: usize) -> &V {
        &self.list[index].value
    }

    /// Calls `update` with each position in `indexes`, and the value of the entry there.
    #[inline(always)]
    pub(in crate::table) fn update_values(&mut self, indexes: &[u32], mut update: impl FnMut(usize, &mut V)) {
        let list = &mut self.list[..];
        iter_unrolled(indexes)
            .enumerate()
            .for_each(|(position, &index)| update(position, &mut list[index as usize].value));
    }

    /// Gives separate access to the values of each of `parts`, which must be consecutive ranges of indexes.
    pub(in crate::table) fn split_values(&mut self, parts: &[Range<usize>]) -> impl Iterator<Item = ValueSlice<'_, V>> {
        let mut rest = &mut self.list[parts.first().map_or(0, |part| part.start)..];
        parts.iter().map(move |part| ValueSlice {
            entries: rest.split_off_mut(..part.len()).expect("the parts lie within the entries"),
            first_index: part.start,
        })
    }

    #[inline(always)]
    pub(in crate::table) fn get_key(&self, index: usize) -> &[u8] {
        let key = &self.list[index].key;
        &select_unpredictable(key.is_long(), &self.arena[key.get_offset()..], key.as_bytes())[..key.len()]
    }

    /// Appends an entry's key to `out`.
    #[inline(always)]
    pub(in crate::table) fn append_key(&self, index: usize, out: &mut Vec<u8>) {
        let key = &self.list[index].key;
        // Short and long keys come in no order, so both are copied from a padded source rather than by a branch.
        let mut padded = [0; COPY_STRIDE];
        padded[..size_of::<PackedKey>()].copy_from_slice(key.as_bytes());
        append_prefix(select_unpredictable(key.is_long(), &self.arena[key.get_offset()..], &padded), key.len(), out);
    }

    /// Replaces `hashes` by those of the entries at `indexes`.
    pub(in crate::table) fn hash_keys(&self, indexes: Range<usize>, hashes: &mut Vec<u32>) {
        hashes.resize(indexes.len(), 0);
        SimdLevel::get_active().run(HashEntries(&self.list[indexes], hashes));
    }

    /// Returns whether an entry's key is `bytes`, which are too long to be inline.
    #[inline(always)]
    pub(super) fn has_long_key(&self, index: usize, bytes: &[u8]) -> bool {
        let key = &self.list[index].key;
        key.is_long() && are_equal(&self.arena[key.get_offset()..][..key.len()], bytes)
    }

    /// Prefetches both ends of an entry, which may lie in two cache lines.
    #[inline(always)]
    pub(in crate::table) fn prefetch_entry(&self, index: usize) {
        let entry = self.list.as_ptr().wrapping_add(index);
        prefetch(entry);
        prefetch(entry.wrapping_add(1).wrapping_byte_sub(1));
    }

    /// Prefetches the middle and both ends of an entry's key, if it is in the arena.
    #[inline(always)]
    pub(in crate::table) fn prefetch_long_key(&self, index: usize) {
        let key = &self.list[index].key;
        let start = self.arena.as_ptr().wrapping_add(key.get_offset());
        prefetch(start);
        prefetch(start.wrapping_add(key.len() / 2));
        prefetch(start.wrapping_add(key.len()));
    }
}

/// The values of consecutive entries.
pub(in crate::table) struct ValueSlice<'a, V> {
    entries: &'a mut [Entry<V>],
    first_index: usize,
}

impl<V> ValueSlice<'_, V> {
    #[inline(always)]
    pub(in crate::table) fn get_mut(&mut self, index: usize) -> &mut V {
        &mut self.entries[index - self.first_index].value
    }
}

struct HashEntries<'a, V>(&'a [Entry<V>], &'a mut [u32]);

impl<V> Kernel for HashEntries<'_, V> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let hasher = KeyHasher::get_global();
        for (entry, hash) in self.0.iter().zip(self.1) {
            *hash = hasher.hash_stored(simd, entry.key);
        }
    }
}
