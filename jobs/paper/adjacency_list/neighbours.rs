//! One vertex's neighbours, appended in any order and sorted on output.

use forseti::table::Value;

/// The direction of a neighbour that points to the vertex.
pub(super) const INCOMING: u8 = 0;
/// The direction of a neighbour that the vertex points to.
pub(super) const OUTGOING: u8 = 1;

/// Concatenated entries, each a direction byte, a name and a line feed.
#[derive(Clone, Debug, Default)]
pub struct NeighbourList(Vec<u8>);

impl NeighbourList {
    pub(super) fn with_capacity(size_bytes: usize) -> NeighbourList {
        NeighbourList(Vec::with_capacity(size_bytes))
    }

    #[inline]
    pub(super) fn get_entry_len(name: &[u8]) -> usize {
        name.len() + 2
    }

    #[inline]
    pub(super) fn append_entry(direction: u8, name: &[u8], out: &mut Vec<u8>) {
        out.push(direction);
        out.extend_from_slice(name);
        out.push(b'\n');
    }

    #[inline]
    pub(super) fn extend(&mut self, entries: &[u8]) {
        self.0.extend_from_slice(entries);
    }

    /// Appends the entries of `other`, without copying them if this list is empty.
    #[inline]
    pub(super) fn append_list(&mut self, other: NeighbourList) {
        if self.0.is_empty() { *self = other } else { self.extend(&other.0) }
    }

    /// Formats the sorted, deduplicated neighbours as `from{a,b}:to{c}`.
    pub(super) fn format_lists(&self) -> Vec<u8> {
        // The first eight bytes, compared as one integer, decide most comparisons.
        let mut entries = Vec::with_capacity(self.0.len() / 6);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &self.0) {
            entries.push((load_sort_prefix(&self.0[start..], end - start), &self.0[start..end]));
            start = end + 1;
        }
        entries.sort_unstable_by_key(|(prefix, _)| *prefix);

        let mut text = Vec::with_capacity(self.0.len() + 16);
        let (incoming, outgoing) = {
            let split = entries.partition_point(|(_, entry)| entry[0] == INCOMING);
            entries.split_at_mut(split)
        };
        for (label, list) in [(b"from{".as_slice(), incoming), (b":to{", outgoing)] {
            text.extend_from_slice(label);
            for same_prefix in list.chunk_by_mut(|a, b| a.0 == b.0) {
                same_prefix.sort_unstable();
                for duplicates in same_prefix.chunk_by(PartialEq::eq) {
                    text.extend_from_slice(&duplicates[0].1[1..]);
                    text.push(b',');
                }
            }
            text.truncate(text.len() - usize::from(!list.is_empty()));
            text.push(b'}');
        }
        text
    }
}

/// Returns the first `len` bytes of `text`, truncated or zero-padded to eight, as an integer with the same order.
#[inline]
fn load_sort_prefix(text: &[u8], len: usize) -> u64 {
    let bytes = match text.first_chunk() {
        Some(bytes) => *bytes,
        None => std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)),
    };
    u64::from_be_bytes(bytes) & u64::MAX << (64 - 8 * len.min(8))
}

impl Value for NeighbourList {
    fn merge(&mut self, other: &NeighbourList) {
        self.extend(&other.0);
    }

    fn encode(&self, out: &mut Vec<u8>) {
        (self.0.len() as u64).encode(out);
        out.extend_from_slice(&self.0);
    }

    fn decode(bytes: &mut &[u8]) -> NeighbourList {
        let len = u64::decode(bytes) as usize;
        NeighbourList(bytes.split_off(..len).unwrap_or_default().to_vec())
    }

    #[inline]
    fn heap_size(&self) -> usize {
        self.0.capacity()
    }
}
