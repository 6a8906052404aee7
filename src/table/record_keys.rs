//! The set of keys that one record has produced, for counting each at most once per record.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::map::{MAX_INLINE_LEN, PackedKey};
use crate::scan::Span;

#[derive(Debug, Default)]
pub(crate) struct RecordKeys {
    /// The file index and offset of the current record.
    position: (usize, u64),
    hasher: DefaultHashBuilder,
    short_keys: HashTable<u128>,
    /// The other keys, as spans of `long_text`.
    long_keys: HashTable<Span>,
    long_text: Vec<u8>,
}

impl RecordKeys {
    /// Returns whether `key`, a span of `text`, is its first occurrence in the record at `position`. The keys of one
    /// record must be inserted consecutively.
    #[inline]
    pub(crate) fn insert(&mut self, position: (usize, u64), text: &[u8], key: Span) -> bool {
        let RecordKeys { hasher, short_keys, long_keys, long_text, .. } = self;
        if std::mem::replace(&mut self.position, position) != position {
            clear_table(short_keys);
            clear_table(long_keys);
            long_text.clear();
        }
        if key.len() <= MAX_INLINE_LEN {
            let [low, high] = PackedKey::new_short(text, key.start as usize, key.len() as u8).to_words();
            let key = u128::from(high) << 64 | u128::from(low);
            let entry = short_keys.entry(hasher.hash_one(key), |&other| other == key, |other| hasher.hash_one(other));
            return insert_if_vacant(entry, || key);
        }
        let key = key.of(text);
        let hash_span = |span: &Span| hasher.hash_one(span.of(long_text));
        insert_if_vacant(long_keys.entry(hasher.hash_one(key), |span| span.of(long_text) == key, hash_span), || {
            long_text.extend_from_slice(key);
            Span::new(long_text.len() - key.len(), long_text.len())
        })
    }
}

#[inline]
fn insert_if_vacant<T>(entry: Entry<'_, T>, create_value: impl FnOnce() -> T) -> bool {
    let Entry::Vacant(entry) = entry else { return false };
    entry.insert(create_value());
    true
}

fn clear_table<T>(table: &mut HashTable<T>) {
    // Clearing takes time proportional to the capacity, which one large record must not fix for all the rest.
    if table.capacity() > 1024.max(16 * table.len()) {
        *table = HashTable::new();
    }
    table.clear();
}
