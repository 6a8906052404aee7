//! The keys of one lookup: spans of some text, or entries of another map.

use super::entries::Entries;
use super::hash::KeyHasher;
use super::packed_key::{MAX_INLINE_LEN, PackedKey};
use crate::scan::Span;
use crate::scan::simd::Simd;

/// The capped length of every key that is not inline.
pub(super) const LONG_LEN: u8 = MAX_INLINE_LEN as u8 + 1;

/// At most [`CHUNK_SIZE`](super::subset::CHUNK_SIZE) keys to look up.
pub(in crate::table) trait KeySource: Copy {
    fn len(&self) -> usize;

    /// Whether many of the keys are expected to be new or rare, unlike in a stream of rows.
    fn has_cold_keys(&self) -> bool;

    /// Iterates over the keys' lengths, capped at [`LONG_LEN`].
    fn iter_lengths(&self) -> impl Iterator<Item = u8>;

    /// Returns a key of capped length `len`, and its hash. For a long key, both are unspecified.
    fn pack_short(&self, simd: impl Simd, hasher: &KeyHasher, row: usize, len: u8) -> (PackedKey, u32);

    fn get_long(&self, row: usize) -> &[u8];

    fn hash_long(&self, hasher: &KeyHasher, row: usize) -> u32;
}

/// Keys that are spans of a text.
#[derive(Clone, Copy, Debug)]
pub(in crate::table) struct KeyChunk<'a> {
    pub(in crate::table) text: &'a [u8],
    pub(in crate::table) keys: &'a [Span],
    /// The keys' hashes, if they are already known.
    pub(in crate::table) hashes: Option<&'a [u32]>,
}

impl KeySource for KeyChunk<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    fn has_cold_keys(&self) -> bool {
        self.hashes.is_some()
    }

    #[inline(always)]
    fn iter_lengths(&self) -> impl Iterator<Item = u8> {
        self.keys.iter().map(|key| (key.len() as u32).min(LONG_LEN.into()) as u8)
    }

    #[inline(always)]
    fn pack_short(&self, simd: impl Simd, hasher: &KeyHasher, row: usize, len: u8) -> (PackedKey, u32) {
        let key = PackedKey::new_short(self.text, self.keys[row].start as usize, len);
        (key, hasher.hash_short(simd, key))
    }

    #[inline(always)]
    fn get_long(&self, row: usize) -> &[u8] {
        self.keys[row].of(self.text)
    }

    #[inline(always)]
    fn hash_long(&self, hasher: &KeyHasher, row: usize) -> u32 {
        match self.hashes {
            Some(hashes) => hashes[row],
            None => hasher.hash_long(self.get_long(row)),
        }
    }
}

/// Keys that are entries of another map, and so are already packed.
#[derive(Debug)]
pub(in crate::table) struct EntryChunk<'a, V> {
    pub(in crate::table) entries: &'a Entries<V>,
    pub(in crate::table) indexes: &'a [u32],
}

impl<V> Clone for EntryChunk<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for EntryChunk<'_, V> {}

impl<V> EntryChunk<'_, V> {
    #[inline(always)]
    fn get_packed(&self, row: usize) -> &PackedKey {
        &self.entries.list[self.indexes[row] as usize].key
    }
}

impl<V> KeySource for EntryChunk<'_, V> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.indexes.len()
    }

    #[inline(always)]
    fn has_cold_keys(&self) -> bool {
        true
    }

    #[inline(always)]
    fn iter_lengths(&self) -> impl Iterator<Item = u8> {
        (0..self.len()).map(|row| self.get_packed(row).get_tag().min(LONG_LEN))
    }

    #[inline(always)]
    fn pack_short(&self, simd: impl Simd, hasher: &KeyHasher, row: usize, _len: u8) -> (PackedKey, u32) {
        let key = *self.get_packed(row);
        (key, hasher.hash_short(simd, key))
    }

    #[inline(always)]
    fn get_long(&self, row: usize) -> &[u8] {
        self.entries.get_key(self.indexes[row] as usize)
    }

    #[inline(always)]
    fn hash_long(&self, _hasher: &KeyHasher, row: usize) -> u32 {
        self.entries.prefetch_long_key(self.indexes[row] as usize);
        self.get_packed(row).get_long_hash()
    }
}
