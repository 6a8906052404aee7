//! The in-memory hash map from byte strings to entries, which looks up a chunk of keys at a time.

mod cache;
mod chunk;
mod entries;
mod hash;
mod index;
mod lookup;
mod packed_key;
mod subset;

pub(super) use cache::KeyCache;
pub(super) use chunk::{EntryChunk, KeyChunk, KeySource};
pub(super) use entries::Entries;
pub(super) use hash::hash_keys;
pub(super) use lookup::{KeyMap, OnMiss, ProbeState};
pub(super) use packed_key::{MAX_INLINE_LEN, PackedKey};
pub(super) use subset::CHUNK_SIZE;
