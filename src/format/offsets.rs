//! The offsets at which the lines or cells of hundreds of rows end.

use super::bits::clear_lowest_bit;
use super::field::MAX_COLUMN_COUNT;
use crate::scan::Span;
use crate::scan::simd::{Kernel, Simd, SimdLevel};

/// A scan ends after about this many rows, which a table takes in four chunks.
pub(super) const TARGET_ROW_COUNT: usize = 1008;
/// A scan also ends with the first row that passes this many bytes, so that its text stays in the L1 cache.
pub(super) const TARGET_BYTE_COUNT: usize = 16 << 10;

/// The offsets of one block, and the unspecified values that may be written or read after them.
const SLOT_COUNT: usize = 64 + 8;
/// Enough for the rows of one scan, of which only the last can be long.
const MAX_LEN: usize = MAX_COLUMN_COUNT + TARGET_BYTE_COUNT + 4 * SLOT_COUNT;

/// A list of offsets that begins with -1, so that item `n` lies between entries `n` and `n + 1`.
#[derive(Clone, Debug)]
pub(super) struct OffsetList {
    storage: Vec<u32>,
    len: usize,
}

impl Default for OffsetList {
    fn default() -> OffsetList {
        OffsetList { storage: vec![u32::MAX], len: 1 }
    }
}

impl OffsetList {
    pub(super) fn as_slice(&self) -> &[u32] {
        &self.storage[..self.len]
    }

    /// Returns the offset after the last entry.
    pub(super) fn get_end(&self) -> usize {
        self.storage[self.len - 1].wrapping_add(1) as usize
    }

    /// Whether the previous scan found more than one offset per block, which predicts the next scan.
    pub(super) fn is_dense(&self) -> bool {
        64 * (self.len - 1) > self.get_end()
    }

    /// Clears the list, and moves it out so that a scan can keep its fields in registers.
    #[inline(always)]
    pub(super) fn take_cleared(&mut self) -> OffsetList {
        OffsetList { storage: std::mem::take(&mut self.storage), len: 1 }
    }

    #[inline(always)]
    pub(super) fn count_offsets(&self) -> usize {
        self.len - 1
    }

    /// Appends `base` plus the index of each set bit. Returns false past the column limit.
    #[inline(always)]
    pub(super) fn push_block<const IS_DENSE: bool>(&mut self, simd: impl Simd, mut bits: u64, base: usize) -> bool {
        let slots = loop {
            match self.storage.get_mut(self.len..self.len + SLOT_COUNT) {
                Some(slots) => break slots.first_chunk_mut::<64>().expect("`SLOT_COUNT` exceeds 64"),
                None if self.len + SLOT_COUNT > MAX_LEN => return false,
                None => self.storage = grow_storage(std::mem::take(&mut self.storage)),
            }
        };
        self.len += bits.count_ones() as usize;
        if IS_DENSE {
            simd.list_bits(bits, base as u32, slots);
            return true;
        }
        // With no bit set this writes an unspecified value, which is cheaper than a branch.
        for slot in slots {
            *slot = (base as u32).wrapping_add(bits.trailing_zeros());
            bits = clear_lowest_bit(bits);
            if bits == 0 {
                break;
            }
        }
        true
    }

    /// Removes the offsets after the last one that satisfies `predicate`.
    pub(super) fn truncate_after_last(&mut self, predicate: impl Fn(u32) -> bool) {
        self.len = self.as_slice().iter().rposition(|&offset| predicate(offset)).unwrap_or(0) + 1;
    }

    /// Appends `offset` after a block has been written.
    pub(super) fn push(&mut self, offset: usize) {
        self.storage[self.len] = Span::new(0, offset).end;
        self.len += 1;
    }

    /// Sets `spans` to what lies between entries `first` and `last` of each row, given that all rows have `width` items.
    pub(super) fn gather_spans(&self, width: usize, first: usize, last: usize, spans: &mut Vec<Span>) {
        spans.resize((self.len - 1) / width, Span::default());
        let (starts, ends) = (&self.storage[first..], &self.storage[last..]);
        SimdLevel::get_active().run(GatherSpans { starts, ends, width, spans });
    }
}

/// Sets each of `spans` to what lies between every `width`-th entry of `starts` and of `ends`.
struct GatherSpans<'a> {
    starts: &'a [u32],
    ends: &'a [u32],
    width: usize,
    spans: &'a mut [Span],
}

impl Kernel for GatherSpans<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _simd: S) {
        // With a constant width, the compiler selects the entries with vector shuffles.
        match self.width {
            1 => self.gather(1),
            2 => self.gather(2),
            3 => self.gather(3),
            width => self.gather(width),
        }
    }
}

impl GatherSpans<'_> {
    #[inline(always)]
    fn gather(self, width: usize) {
        let Some((last_span, spans)) = self.spans.split_last_mut() else { return };
        let len = spans.len() * width;
        let rows = self.starts[..len].chunks_exact(width).zip(self.ends[..len].chunks_exact(width));
        for (span, (starts, ends)) in spans.iter_mut().zip(rows) {
            *span = Span { start: starts[0].wrapping_add(1), end: ends[0] };
        }
        *last_span = Span { start: self.starts[len].wrapping_add(1), end: self.ends[len] };
    }
}

#[cold]
fn grow_storage(mut storage: Vec<u32>) -> Vec<u32> {
    storage.resize(MAX_LEN.min(2 * (storage.len() + SLOT_COUNT)), 0);
    storage
}
