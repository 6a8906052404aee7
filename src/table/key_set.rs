//! A set of byte strings in memory.

use super::map::{CHUNK_SIZE, KeyChunk, KeyMap, OnMiss, ProbeState, hash_keys};
use crate::scan::Span;

/// A set of byte strings that takes keys in batches and never spills.
///
/// The caller supplies the keys' hashes, so that they can be computed on other threads.
#[derive(Debug)]
pub(crate) struct KeySet {
    map: KeyMap<()>,
    probe: Box<ProbeState>,
}

impl KeySet {
    pub(crate) fn new() -> KeySet {
        KeySet { map: KeyMap::new(1 << 20), probe: ProbeState::new() }
    }

    /// Appends the hash of each of `keys` to `hashes`.
    pub(crate) fn hash_keys(text: &[u8], keys: &[Span], hashes: &mut Vec<u32>) {
        hash_keys(text, keys, hashes);
    }

    pub(crate) fn get_memory_usage(&self) -> usize {
        self.map.get_memory_usage()
    }

    /// Adds `keys`, and returns in order the index of the first occurrence of each that was absent.
    pub(crate) fn insert(&mut self, text: &[u8], keys: &[Span], hashes: &[u32]) -> Vec<u32> {
        let (mut new_rows, mut new_count) = (vec![0; keys.len()], 0);
        for start in (0..keys.len()).step_by(CHUNK_SIZE) {
            let first_new_entry = self.map.get_indexed_end();
            // The last flag stands for all older entries, which spares the loop an unpredictable branch.
            let mut is_unreported = [true; CHUNK_SIZE + 1];
            is_unreported[CHUNK_SIZE] = false;
            let entries = self.map.find(get_chunk(text, keys, hashes, start), OnMiss::Insert, &mut self.probe);
            for (row, &entry) in (start as u32..).zip(entries) {
                let flag = &mut is_unreported[(entry as usize).wrapping_sub(first_new_entry).min(CHUNK_SIZE)];
                new_rows[new_count] = row;
                new_count += usize::from(std::mem::take(flag));
            }
        }
        new_rows.truncate(new_count);
        new_rows
    }

    /// Returns in order the index of each of `keys` that is not in the set.
    pub(crate) fn find_absent(&mut self, text: &[u8], keys: &[Span], hashes: &[u32]) -> Vec<u32> {
        let mut absent_rows = Vec::new();
        for start in (0..keys.len()).step_by(CHUNK_SIZE) {
            let entries = self.map.find_existing(get_chunk(text, keys, hashes, start), &mut self.probe);
            absent_rows.extend((start as u32..).zip(entries).filter(|&(_, &entry)| entry == 0).map(|(row, _)| row));
        }
        absent_rows
    }
}

fn get_chunk<'a>(text: &'a [u8], keys: &'a [Span], hashes: &'a [u32], start: usize) -> KeyChunk<'a> {
    KeyChunk { text, keys: &keys[start..keys.len().min(start + CHUNK_SIZE)], hashes: Some(&hashes[start..]) }
}
