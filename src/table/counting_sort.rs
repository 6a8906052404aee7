//! A stable counting sort.

/// Assigns offsets to `items` so that those of a bucket are adjacent and keep their order.
///
/// An item is its bucket, below `bucket_count`, and its size. Calls `assign` with each item's index and offset, in
/// order. Returns the offset of each bucket and then the total size, which must fit in a `u32`.
///
/// ```
/// let words = ["bb", "a", "cc", "d"];
/// let mut sorted = [""; 4];
/// let items = words.iter().map(|word| (word.len(), 1));
/// let offsets = forseti::table::sort_by_bucket(3, items, |index, offset| sorted[offset] = words[index]);
/// assert_eq!((sorted, offsets), (["a", "d", "bb", "cc"], vec![0, 0, 2, 4]));
/// ```
#[inline]
pub fn sort_by_bucket(
    bucket_count: usize,
    items: impl Iterator<Item = (usize, u32)> + Clone,
    mut assign: impl FnMut(usize, usize),
) -> Vec<u32> {
    let mut offsets = vec![0; bucket_count + 1];
    // Each cursor holds its bucket's size, then its start, and finally its end, which is the next bucket's offset.
    let cursors = &mut offsets[1..];
    items.clone().for_each(|(bucket, size)| cursors[bucket] += size);
    cursors.iter_mut().fold(0, |start, cursor| start + std::mem::replace(cursor, start));
    for (index, (bucket, size)) in items.enumerate() {
        assign(index, cursors[bucket] as usize);
        cursors[bucket] += size;
    }
    offsets
}
