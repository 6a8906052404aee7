//! Looks up a chunk of keys at a time.
//!
//! One lookup is a chain of cache misses: the slot, the entry, and for a long key the arena. So each link is a pass
//! over the whole chunk that prefetches for the next, and the misses of different keys overlap. The first passes
//! assume that a key is short and near its first slot, and have no branch to mispredict. Later ones handle the rest.

use super::chunk::{KeySource, LONG_LEN};
use super::entries::{Entries, EntriesLen};
use super::hash::KeyHasher;
use super::index::{HashIndex, VacantSlot};
use super::packed_key::PackedKey;
use super::subset::{CHUNK_SIZE, Subset, mask_equal};
use crate::scan::simd::{Kernel, Simd, SimdLevel};

/// In a map with fewer entries, a stream of rows mostly hits the cache, and prefetching only costs instructions.
const MIN_ENTRIES_FOR_PREFETCH: usize = 1 << 16;
/// Long keys fill the cache sooner.
const MIN_ENTRIES_FOR_ARENA_PREFETCH: usize = 1 << 12;

/// What a lookup does with a key that is not in the map.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::table) enum OnMiss {
    /// Adds the key. The map must have no unindexed entries.
    Insert,
    /// Adds an entry that is not indexed, so that no later lookup finds it. This may also happen to a key that is in the
    /// map but far from its first slot, which spares the search.
    AppendUnindexed,
}

/// What the passes of a lookup record about each key.
#[derive(Debug)]
pub(in crate::table) struct ProbeState {
    /// Capped at [`LONG_LEN`].
    lengths: [u8; CHUNK_SIZE],
    keys: [PackedKey; CHUNK_SIZE],
    hashes: [u32; CHUNK_SIZE],
    /// The index of each key's entry: first a guess, and finally the result.
    found: [u32; CHUNK_SIZE],
    /// For the keys in `missed_short` and `long`, the slot of the guess.
    slots: [u32; CHUNK_SIZE],
    /// 1 where the first guess was wrong.
    missed: [u8; CHUNK_SIZE],
    missed_short: Subset,
    long: Subset,
}

impl ProbeState {
    /// Searches `index` for the key at `row`, whose guess by tag did not match.
    ///
    /// If the guess was an empty slot, the key can only have been inserted since, at that slot or after it.
    #[inline(always)]
    fn search(&self, index: &HashIndex, row: usize, is_match: impl FnMut(usize) -> bool) -> Result<usize, VacantSlot> {
        let first_slot = if self.found[row] == 0 { self.slots[row] } else { self.hashes[row] };
        index.as_view().find_from(first_slot as usize, self.hashes[row], is_match)
    }

    pub(in crate::table) fn new() -> Box<ProbeState> {
        Box::new(ProbeState {
            lengths: [0; CHUNK_SIZE],
            keys: [PackedKey::PLACEHOLDER; CHUNK_SIZE],
            hashes: [0; CHUNK_SIZE],
            found: [0; CHUNK_SIZE],
            slots: [0; CHUNK_SIZE],
            missed: [0; CHUNK_SIZE],
            missed_short: Subset::EMPTY,
            long: Subset::EMPTY,
        })
    }
}

/// A hash map from byte strings to entries, which are numbered from 1 in insertion order.
#[derive(Debug)]
pub(in crate::table) struct KeyMap<V> {
    pub(in crate::table) entries: Entries<V>,
    index: HashIndex,
    /// Where the unindexed entries begin.
    indexed_len: EntriesLen,
    max_sparse_index_size: usize,
}

impl<V: Default> KeyMap<V> {
    /// An empty map that trades at most `max_sparse_index_size` bytes for fewer collisions.
    pub(in crate::table) fn new(max_sparse_index_size: usize) -> KeyMap<V> {
        let (entries, index) = (Entries::new(), HashIndex::new(1));
        KeyMap { entries, index, indexed_len: EntriesLen::EMPTY, max_sparse_index_size }
    }

    pub(in crate::table) fn get_memory_usage(&self) -> usize {
        self.entries.get_memory_usage() + self.index.get_memory_usage()
    }

    /// Returns the index of the first unindexed entry.
    pub(in crate::table) fn get_indexed_end(&self) -> usize {
        self.indexed_len.entry_count
    }

    pub(in crate::table) fn remove_unindexed(&mut self) {
        self.entries.truncate(self.indexed_len);
    }

    /// Frees the index, after which lookups find nothing.
    pub(in crate::table) fn drop_index(&mut self) {
        self.index = HashIndex::new(1);
    }

    /// Removes all entries, and keeps the memory.
    pub(in crate::table) fn clear(&mut self) {
        self.indexed_len = EntriesLen::EMPTY;
        self.remove_unindexed();
        self.index.clear();
    }

    /// Returns the index of each key's entry, or 0 if it has none.
    pub(in crate::table) fn find_existing<'p>(&self, chunk: impl KeySource, probe: &'p mut ProbeState) -> &'p [u32] {
        SimdLevel::get_active().run(GuessEntries { map: self, chunk, is_final: false, probe });
        for row in probe.missed_short.iter() {
            let is_match = |entry: usize| self.entries.list[entry].key == probe.keys[row];
            if probe.found[row] != 0 && !is_match(probe.found[row] as usize) {
                probe.found[row] = probe.search(&self.index, row, is_match).unwrap_or(0) as u32;
            }
        }
        for row in probe.long.iter() {
            let is_match = |entry| self.entries.has_long_key(entry, chunk.get_long(row));
            if probe.found[row] != 0 && !is_match(probe.found[row] as usize) {
                probe.found[row] = probe.search(&self.index, row, is_match).unwrap_or(0) as u32;
            }
        }
        &probe.found[..chunk.len()]
    }

    /// Returns the index of each key's entry, which is added if it has none.
    #[inline]
    pub(in crate::table) fn find<'p>(
        &mut self,
        chunk: impl KeySource,
        on_miss: OnMiss,
        probe: &'p mut ProbeState,
    ) -> &'p [u32] {
        let is_insert = on_miss == OnMiss::Insert;
        if is_insert {
            self.reserve_slots(chunk.len());
        }
        SimdLevel::get_active().run(GuessEntries { map: self, chunk, is_final: !is_insert, probe });
        self.resolve_short(on_miss, probe);
        self.resolve_long(chunk, on_miss, probe);
        if is_insert {
            self.indexed_len = self.entries.get_len();
        }
        &probe.found[..chunk.len()]
    }

    #[inline]
    fn reserve_slots(&mut self, additional: usize) {
        let entry_count = self.entries.list.len() + additional;
        let slot_count = HashIndex::choose_slot_count(entry_count, self.max_sparse_index_size);
        if slot_count > self.index.get_slot_count() {
            self.rebuild_index(slot_count);
        }
    }

    /// Earlier entries, which tend to be the common keys, are inserted first, and so get their first slot.
    #[cold]
    fn rebuild_index(&mut self, slot_count: usize) {
        // The new index needs only the entries, so the old one is freed first.
        self.index = HashIndex::new(1);
        self.index = HashIndex::new(slot_count);
        let (indexes, mut hashes) = (self.entries.get_indexes(), Vec::new());
        for start in indexes.clone().step_by(CHUNK_SIZE) {
            self.entries.hash_keys(start..indexes.end.min(start + CHUNK_SIZE), &mut hashes);
            hashes.iter().for_each(|&hash| self.index.as_view().prefetch_slot(hash));
            for (entry, &hash) in (start..).zip(&hashes) {
                if let Err(slot) = self.index.as_view().find(hash, |_| false) {
                    self.index.insert(slot, hash, entry);
                }
            }
        }
    }

    /// Guesses the entry of each short key, which is nearly always right, and marks the wrong guesses.
    #[inline(always)]
    fn guess_short<const PREFETCH: bool>(
        &self,
        simd: impl Simd,
        chunk: impl KeySource,
        is_final: bool,
        probe: &mut ProbeState,
    ) {
        let ProbeState { lengths, keys, hashes, found, missed, missed_short, .. } = probe;
        let count = chunk.len().min(CHUNK_SIZE);
        let (hasher, index, list) = (KeyHasher::get_global(), self.index.as_view(), &self.entries.list[..]);
        for row in 0..count {
            let (key, hash) = chunk.pack_short(simd, &hasher, row, lengths[row]);
            (keys[row], hashes[row]) = (key, hash);
            if PREFETCH {
                index.prefetch_slot(hash);
            }
        }
        // Common keys have been promoted to their first slot. For others, the tags spare loads of wrong entries.
        let tries_two_slots = is_final || chunk.has_cold_keys() || PREFETCH && missed_short.len() > CHUNK_SIZE / 8;
        for row in 0..count {
            found[row] =
                if tries_two_slots { index.guess_entry(hashes[row]) } else { index.get_first(hashes[row]) } as u32;
            if PREFETCH {
                self.entries.prefetch_entry(found[row] as usize);
            }
        }
        for row in 0..count {
            missed[row] = u8::from(list[found[row] as usize].key != keys[row]);
        }
    }

    #[inline(always)]
    fn hash_long_keys(&self, chunk: impl KeySource, ProbeState { hashes, long, .. }: &mut ProbeState) {
        let (hasher, index) = (KeyHasher::get_global(), self.index.as_view());
        for row in long.iter() {
            hashes[row] = chunk.hash_long(&hasher, row);
            index.prefetch_slot(hashes[row]);
        }
    }

    /// Guesses the slot and the entry of each of `rows` by its tag, and prefetches that entry.
    #[inline(always)]
    fn guess_by_tag(
        &self,
        simd: impl Simd,
        rows: &Subset,
        hashes: &[u32; CHUNK_SIZE],
        slots: &mut [u32; CHUNK_SIZE],
        found: &mut [u32; CHUNK_SIZE],
    ) {
        let index = self.index.as_view();
        for row in rows.iter() {
            let (slot, entry) = index.find_candidate(simd, hashes[row]);
            (slots[row], found[row]) = (slot as u32, entry as u32);
            self.entries.prefetch_entry(entry);
        }
    }

    /// Resolves the short keys whose first guess was wrong.
    #[inline(always)]
    fn resolve_short(&mut self, on_miss: OnMiss, probe: &mut ProbeState) {
        if on_miss == OnMiss::AppendUnindexed {
            let ProbeState { keys, found, missed_short, .. } = probe;
            return missed_short.iter().for_each(|row| found[row] = self.entries.push_short(keys[row]) as u32);
        }
        for row in probe.missed_short.iter() {
            let (key, hash, guess) = (probe.keys[row], probe.hashes[row], probe.found[row] as usize);
            let is_match = |entry: usize| self.entries.list[entry].key == key;
            if is_match(guess) {
                self.index.promote(hash, probe.slots[row] as usize, guess);
                continue;
            }
            probe.found[row] = match probe.search(&self.index, row, is_match) {
                Ok(entry) => entry as u32,
                Err(slot) => self.handle_miss(on_miss, slot, hash, |entries| entries.push_short(key)),
            };
        }
    }

    #[inline(always)]
    fn resolve_long(&mut self, chunk: impl KeySource, on_miss: OnMiss, probe: &mut ProbeState) {
        for row in probe.long.iter() {
            let (key, hash) = (chunk.get_long(row), probe.hashes[row]);
            let is_match = |entry| self.entries.has_long_key(entry, key);
            if !is_match(probe.found[row] as usize) {
                probe.found[row] = match probe.search(&self.index, row, is_match) {
                    Ok(entry) => entry as u32,
                    Err(slot) => self.handle_miss(on_miss, slot, hash, |entries| entries.push_long(key, hash)),
                };
            }
        }
    }

    #[inline(always)]
    fn handle_miss(
        &mut self,
        on_miss: OnMiss,
        slot: VacantSlot,
        hash: u32,
        push_entry: impl FnOnce(&mut Entries<V>) -> usize,
    ) -> u32 {
        let entry = push_entry(&mut self.entries);
        if on_miss == OnMiss::Insert {
            self.index.insert(slot, hash, entry);
        }
        entry as u32
    }
}

/// The passes of a lookup that only read the map, as a kernel so that they are compiled for the active instruction set.
struct GuessEntries<'a, V, K> {
    map: &'a KeyMap<V>,
    chunk: K,
    /// Whether a short key whose guess is wrong will not be searched for.
    is_final: bool,
    probe: &'a mut ProbeState,
}

impl<V: Default, K: KeySource> Kernel for GuessEntries<'_, V, K> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let GuessEntries { map, chunk, is_final, probe } = self;
        let count = chunk.len();
        probe.lengths.iter_mut().zip(chunk.iter_lengths()).for_each(|(slot, len)| *slot = len);
        let long_mask = mask_equal(simd, &probe.lengths, LONG_LEN, count);
        probe.long.assign(long_mask);
        if probe.long.len() < count {
            // A table that takes no more keys shares the cache with the partitions that it overflows into.
            if map.entries.list.len() < MIN_ENTRIES_FOR_PREFETCH && !chunk.has_cold_keys() && !is_final {
                map.guess_short::<false>(simd, chunk, is_final, probe);
            } else {
                map.guess_short::<true>(simd, chunk, is_final, probe);
            }
            let missed_mask = mask_equal(simd, &probe.missed, 1, count);
            probe.missed_short.assign(std::array::from_fn(|index| missed_mask[index] & !long_mask[index]));
        } else {
            probe.missed_short = Subset::EMPTY;
        }
        map.hash_long_keys(chunk, probe);
        if !is_final {
            map.guess_by_tag(simd, &probe.missed_short, &probe.hashes, &mut probe.slots, &mut probe.found);
        }
        map.guess_by_tag(simd, &probe.long, &probe.hashes, &mut probe.slots, &mut probe.found);
        if map.entries.list.len() >= MIN_ENTRIES_FOR_ARENA_PREFETCH || chunk.has_cold_keys() {
            probe.long.iter().for_each(|row| map.entries.prefetch_long_key(probe.found[row] as usize));
        }
    }
}
