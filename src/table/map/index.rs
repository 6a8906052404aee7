//! Maps a hash to the index of an entry, by linear probing.
//!
//! A slot is 32 bits. There are fewer entries than slots, so the low bits that select a slot suffice for the entry's
//! index. The other bits keep the rest of the hash as a tag, which avoids most loads of a wrong entry. Zero is empty.

use crate::os::pages::{LargeVec, get_resident_size, new_large_vec};
use crate::scan::prefetch;
use crate::scan::simd::Simd;

/// The slots in a cache line.
const LINE_LEN: usize = 16;

#[derive(Debug)]
pub(super) struct HashIndex {
    /// A power of two of them, at least [`LINE_LEN`] and never all in use.
    slots: LargeVec<u32>,
}

impl HashIndex {
    /// Returns the number of slots for `entry_count` entries. A small index is kept sparse, so that a key is nearly
    /// always in its first slot, as far as `max_sparse_size` bytes allow.
    pub(super) fn choose_slot_count(entry_count: usize, max_sparse_size: usize) -> usize {
        let sparse = [(32, 1 << 11), (8, 1 << 15), (4, 1 << 18), (2, 1 << 20)]
            .map(|(factor, max_count)| factor * entry_count.min(max_count))
            .into_iter()
            .fold(0, usize::max);
        sparse.min(max_sparse_size / size_of::<u32>()).max(entry_count + entry_count / 2).next_power_of_two()
    }

    pub(super) fn new(slot_count: usize) -> HashIndex {
        let (slot_count, mut slots) = (slot_count.max(LINE_LEN), new_large_vec());
        slots.reserve_exact(slot_count);
        slots.resize(slot_count, 0);
        HashIndex { slots }
    }

    pub(super) fn clear(&mut self) {
        self.slots.fill(0);
    }

    pub(super) fn get_slot_count(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn get_memory_usage(&self) -> usize {
        get_resident_size(&self.slots)
    }

    #[inline(always)]
    pub(super) fn as_view(&self) -> IndexView<'_> {
        IndexView { slots: &self.slots, mask: self.slots.len().checked_sub(1).expect("an index has a slot") }
    }

    /// Swaps `entry` into its first slot if it is still at `slot`, so that a common key gets there however late it
    /// came. The displaced entry moves further along the same run of occupied slots, so it is still found.
    #[inline(always)]
    pub(super) fn promote(&mut self, hash: u32, slot: usize, entry: usize) {
        let mask = self.as_view().mask;
        if self.slots[slot] as usize & mask == entry {
            self.slots.swap(hash as usize & mask, slot);
        }
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, VacantSlot(slot): VacantSlot, hash: u32, entry: usize) {
        self.slots[slot] = hash & !(self.as_view().mask as u32) | entry as u32;
    }
}

/// The empty slot that ended a search.
pub(super) struct VacantSlot(usize);

/// A read-only index, in a form that stays in registers and needs no bounds checks.
#[derive(Clone, Copy)]
pub(super) struct IndexView<'a> {
    slots: &'a [u32],
    mask: usize,
}

impl IndexView<'_> {
    #[inline(always)]
    pub(super) fn prefetch_slot(self, hash: u32) {
        prefetch(self.slots.as_ptr().wrapping_add(hash as usize & self.mask));
    }

    /// Returns the entry in the first slot for `hash`, whatever its tag, or 0.
    #[inline(always)]
    pub(super) fn get_first(self, hash: u32) -> usize {
        self.slots[hash as usize & self.mask] as usize & self.mask
    }

    /// Returns the entry in the first two slots for `hash` whose tag matches, or 0. It has no branch.
    #[inline(always)]
    pub(super) fn guess_entry(self, hash: u32) -> usize {
        let [first, second] = [0, 1].map(|step| self.slots[(hash as usize + step) & self.mask]);
        let select =
            |slot: u32, other| std::hint::select_unpredictable((slot ^ hash) as usize <= self.mask, slot, other);
        select(first, select(second, 0)) as usize & self.mask
    }

    /// Returns the first slot for `hash` that is empty or whose tag may match, and its entry.
    ///
    /// It examines a cache line at a time, since the exit of a loop over slots is mispredicted for most new keys.
    #[inline(always)]
    pub(super) fn find_candidate(self, simd: impl Simd, hash: u32) -> (usize, usize) {
        /// A bit for the first byte of each slot in a line.
        const FIRST_BYTES: u64 = 0x1111_1111_1111_1111;
        let (top_byte, entry_bits) = ((hash >> 24) as u8, (self.mask >> 24) as u8);
        let mut position = hash as usize & self.mask;
        loop {
            let (line_start, skipped_count) = (position & !(LINE_LEN - 1), position % LINE_LEN);
            let line: &[u32; LINE_LEN] = self.slots[line_start..].first_chunk().expect("an index has whole lines");
            let block = simd.load(line.map(u32::to_le_bytes).as_flattened().try_into().expect("a line has 64 bytes"));
            let zero_bytes = simd.equal(block, 0);
            let zero_pairs = zero_bytes & zero_bytes >> 1;
            let tags = simd.within(block, top_byte & !entry_bits, top_byte | entry_bits) >> 3;
            let candidates = ((zero_pairs & zero_pairs >> 2 | tags) & FIRST_BYTES) >> (4 * skipped_count);
            if candidates != 0 {
                let slot = position + candidates.trailing_zeros() as usize / 4;
                return (slot, self.slots[slot] as usize & self.mask);
            }
            position = (line_start + LINE_LEN) & self.mask;
        }
    }

    /// Returns the first entry whose tag matches `hash` and that passes `is_match`.
    #[inline(always)]
    pub(super) fn find(self, hash: u32, is_match: impl FnMut(usize) -> bool) -> Result<usize, VacantSlot> {
        self.find_from(hash as usize, hash, is_match)
    }

    /// [`find`](IndexView::find) among the slots from `first_slot` on.
    #[inline(always)]
    pub(super) fn find_from(
        self,
        first_slot: usize,
        hash: u32,
        mut is_match: impl FnMut(usize) -> bool,
    ) -> Result<usize, VacantSlot> {
        let mut position = first_slot & self.mask;
        loop {
            let slot = self.slots[position];
            if slot == 0 {
                return Err(VacantSlot(position));
            }
            if (slot ^ hash) as usize <= self.mask && is_match(slot as usize & self.mask) {
                return Ok(slot as usize & self.mask);
            }
            position = (position + 1) & self.mask;
        }
    }
}
