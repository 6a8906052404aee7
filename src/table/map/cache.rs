//! A cache in front of a small map, which finds keys of up to 31 bytes with one vector comparison.
//!
//! The map itself is compact, at the price of a slower path for keys of over 15 bytes. The cache has one path for all
//! keys and never probes: a key that is too long or that collides is simply looked up in the map.

use super::chunk::KeyChunk;
use super::hash::KeyHasher;
use super::packed_key::MAX_INLINE_LEN;
use super::subset::{CHUNK_SIZE, Subset, mask_equal};
use crate::scan::simd::{Kernel, Simd, SimdLevel};
use crate::scan::{Span, map_unrolled};
use crate::table::bytes::load_padded;

/// The cache is not used for a larger map, since together they would not fit in a core's own cache.
const MAX_ENTRY_COUNT: usize = 1 << 14;

/// Below this length a key fits in a [`PaddedKey`].
const PADDED_KEY_SIZE: usize = size_of::<PaddedKey>();

/// The number of chunks between two decisions whether to use the cache. A small input ends before the first.
const DECISION_INTERVAL: usize = 32;

/// A key's bytes, zero-padded, and then its length plus one. The default equals no key.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[repr(align(32))]
struct PaddedKey([u64; 4]);

/// For each length, the mask of a key's own bytes, and the tag that follows them.
type MaskTable = [[PaddedKey; 2]; PADDED_KEY_SIZE + 1];

static MASKS: MaskTable = {
    let mut masks = [[PaddedKey([0; 4]); 2]; PADDED_KEY_SIZE + 1];
    let mut len = 0;
    while len <= PADDED_KEY_SIZE {
        if 0 < len && len < PADDED_KEY_SIZE {
            masks[len][0] = masks[len - 1][0];
            masks[len][0].0[(len - 1) / 8] |= 0xFF << ((len - 1) % 8 * 8);
        }
        masks[len][1].0[3] = (len as u64 + 1) << 56;
        len += 1;
    }
    masks
};

impl PaddedKey {
    /// All keys that are too long give the same result.
    #[inline(always)]
    fn new(text: &[u8], key: Span, masks: &MaskTable) -> PaddedKey {
        let bytes = load_padded::<PADDED_KEY_SIZE>(text, key.start as usize);
        let [mask, tag] = &masks[key.len().min(PADDED_KEY_SIZE)];
        let get_word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]) & mask.0[index] | tag.0[index];
        PaddedKey([get_word(0), get_word(1), get_word(2), get_word(3)])
    }
}

/// Remembers the entries of a map's keys. It must be replaced when the map removes an entry.
#[derive(Debug, Default)]
pub(in crate::table) struct KeyCache {
    /// Allocated on first use.
    storage: Option<Box<CacheStorage>>,
    is_enabled: bool,
    chunk_count: usize,
}

#[derive(Debug)]
struct CacheStorage {
    /// For each hash, the entry that last had it, or 0.
    slots: Box<[u16; 1 << u16::BITS]>,
    /// The key of each entry, or the default if it is not cached.
    keys: Vec<PaddedKey>,
    /// For each key of the current chunk: its padded form, its hash, its entry, and 1 if that entry is wrong.
    chunk_keys: [PaddedKey; CHUNK_SIZE],
    hashes: [u32; CHUNK_SIZE],
    entries: [u32; CHUNK_SIZE],
    is_missed: [u8; CHUNK_SIZE],
    missed_rows: Subset,
    missed_keys: Vec<Span>,
}

impl KeyCache {
    /// Returns the entry of each key, in a map of `entry_count` entries. `find_in_map` does the same for the keys that
    /// are not cached.
    #[inline]
    pub(in crate::table) fn find<'a>(
        &'a mut self,
        chunk: KeyChunk<'_>,
        entry_count: usize,
        find_in_map: impl FnOnce(KeyChunk<'_>) -> &'a [u32],
    ) -> &'a [u32] {
        self.chunk_count += 1;
        if self.chunk_count.is_multiple_of(DECISION_INTERVAL) {
            self.is_enabled = entry_count < MAX_ENTRY_COUNT && is_cache_faster(chunk.keys);
        }
        if !self.is_enabled {
            return find_in_map(chunk);
        }
        let storage = self.storage.get_or_insert_with(CacheStorage::new);
        SimdLevel::get_active().run(ProbeCache { storage, chunk });
        if storage.missed_rows.len() > 0 {
            storage.missed_keys.clear();
            storage.missed_keys.extend(storage.missed_rows.iter().map(|row| chunk.keys[row]));
            let entries = find_in_map(KeyChunk { text: chunk.text, keys: &storage.missed_keys, hashes: None });
            storage.insert_missed(entries);
        }
        &storage.entries[..chunk.keys.len()]
    }
}

/// Returns whether enough of `keys` are too long for the map's fast path, and few too long for the cache.
fn is_cache_faster(keys: &[Span]) -> bool {
    let count_longer = |len: usize| keys.iter().filter(|key| key.len() > len).count();
    let (long_count, too_long_count) = (count_longer(MAX_INLINE_LEN), count_longer(PADDED_KEY_SIZE - 1));
    long_count - too_long_count > keys.len() / 32 + too_long_count / 2
}

impl CacheStorage {
    #[cold]
    fn new() -> Box<CacheStorage> {
        Box::new(CacheStorage {
            slots: vec![0; 1 << u16::BITS].try_into().expect("the length matches"),
            keys: vec![PaddedKey::default()],
            chunk_keys: [PaddedKey::default(); CHUNK_SIZE],
            hashes: [0; CHUNK_SIZE],
            entries: [0; CHUNK_SIZE],
            is_missed: [0; CHUNK_SIZE],
            missed_rows: Subset::EMPTY,
            missed_keys: Vec::new(),
        })
    }

    /// Records `entries`, one for each missed key.
    fn insert_missed(&mut self, entries: &[u32]) {
        for ((row, key), &entry) in self.missed_rows.iter().zip(&self.missed_keys).zip(entries) {
            self.entries[row] = entry;
            let entry = entry as usize;
            if entry < MAX_ENTRY_COUNT && key.len() < PADDED_KEY_SIZE {
                if entry >= self.keys.len() {
                    self.keys.resize(entry + 1, PaddedKey::default());
                }
                self.keys[entry] = self.chunk_keys[row];
                self.slots[usize::from(self.hashes[row] as u16)] = entry as u16;
            }
        }
    }
}

/// Guesses the entry of each key of a chunk, and lists the wrong guesses.
struct ProbeCache<'a> {
    storage: &'a mut CacheStorage,
    chunk: KeyChunk<'a>,
}

impl Kernel for ProbeCache<'_> {
    type Output = ();

    /// As one loop, the chain of dependent loads would be too long for the CPU to overlap many keys.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let CacheStorage { slots, keys, chunk_keys, hashes, entries, is_missed, missed_rows, .. } = self.storage;
        let (text, count) = (self.chunk.text, self.chunk.keys.len().min(CHUNK_SIZE));
        let (hasher, slots, keys) = (KeyHasher::get_global(), &**slots, &keys[..]);
        // If the compiler knew that most words of a tag are zero, it would blend them, which takes more instructions.
        let masks = std::hint::black_box(&MASKS);
        map_unrolled(
            self.chunk.keys,
            chunk_keys,
            #[inline(always)]
            |&key| PaddedKey::new(text, key, masks),
        );
        for row in 0..count {
            // Keys can be crafted to collide in this sum, but a collision only costs a lookup in the map.
            let [a, b, c, d] = chunk_keys[row].0;
            hashes[row] = hasher.hash_words(simd, [a.wrapping_add(c), b.wrapping_add(d)]);
        }
        for row in 0..count {
            entries[row] = slots[usize::from(hashes[row] as u16)].into();
        }
        for row in 0..count {
            is_missed[row] = u8::from(keys[entries[row] as usize] != chunk_keys[row]);
        }
        missed_rows.assign(mask_equal(simd, is_missed, 1, count));
    }
}
