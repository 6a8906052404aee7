//! Every number of each group, in chains of blocks within one arena.
//!
//! A vector for each group would be copied as it grows, and would lie on small pages, whose faults and TLB misses cost
//! more than the rest of the update.

use super::reducer::GroupStorage;
use super::units::Units;
use crate::os::pages::{LargeVec, get_resident_size, new_large_vec};
use crate::scan::prefetch;

/// Each block of a group is twice as long as its previous one, within these limits.
const MIN_BLOCK_LEN: u32 = 2;
const MAX_BLOCK_LEN: u32 = 128;

#[derive(Debug)]
pub(crate) struct ListStorage<T> {
    lists: LargeVec<ListTail>,
    /// The blocks of removed groups stay here and in `arena` until all groups are removed.
    blocks: LargeVec<ListBlock>,
    arena: LargeVec<T>,
}

/// The end of one group's list. The default is an empty list.
#[derive(Clone, Copy, Debug, Default)]
struct ListTail {
    /// The offset in the arena for the next number.
    offset: usize,
    /// How many more numbers fit in the last block.
    spare_len: u32,
    last_block: BlockNumber,
}

/// The index of a block plus one, or 0 for none.
type BlockNumber = u32;

#[derive(Clone, Copy, Debug)]
struct ListBlock {
    offset: usize,
    len: u32,
    previous: BlockNumber,
}

impl<T> Default for ListStorage<T> {
    fn default() -> ListStorage<T> {
        ListStorage { lists: new_large_vec(), blocks: new_large_vec(), arena: new_large_vec() }
    }
}

impl<T: Units> ListStorage<T> {
    #[inline]
    fn get_block(&self, number: BlockNumber) -> Option<&ListBlock> {
        Some(&self.blocks[number.checked_sub(1)? as usize])
    }

    #[inline(never)]
    fn append_block(&mut self, group: usize) {
        let (offset, previous) = (self.arena.len(), self.lists[group].last_block);
        let len = self.get_block(previous).map_or(MIN_BLOCK_LEN, |block| MAX_BLOCK_LEN.min(2 * block.len));
        self.arena.resize(offset + len as usize, T::default());
        self.blocks.push(ListBlock { offset, len, previous });
        let last_block = self.blocks.len().try_into().expect("a table has fewer than 2^32 blocks");
        self.lists[group] = ListTail { offset, spare_len: len, last_block };
    }
}

impl<T: Units> GroupStorage<T> for ListStorage<T> {
    fn get_group_count(&self) -> usize {
        self.lists.len()
    }

    fn resize(&mut self, group_count: usize) {
        self.lists.resize(group_count, ListTail::default());
        if group_count == 0 {
            self.blocks.clear();
            self.arena.clear();
        }
    }

    #[inline(always)]
    fn create_adder(&mut self) -> impl FnMut(u32, T) -> bool {
        |group, units| {
            if self.lists[group as usize].spare_len == 0 {
                self.append_block(group as usize);
            }
            let tail = &mut self.lists[group as usize];
            self.arena[tail.offset] = units;
            (tail.offset, tail.spare_len) = (tail.offset + 1, tail.spare_len - 1);
            true
        }
    }

    #[inline]
    fn iter_slices(&self, group: usize) -> impl Iterator<Item = &[T]> {
        let ListTail { mut spare_len, last_block, .. } = self.lists.get(group).copied().unwrap_or_default();
        std::iter::successors(self.get_block(last_block), |block| self.get_block(block.previous))
            .map(move |block| &self.arena[block.offset..][..(block.len - std::mem::take(&mut spare_len)) as usize])
    }

    #[inline(always)]
    fn prefetch_states(&self, groups: &[u32]) {
        groups.iter().for_each(|&group| prefetch(self.lists.as_ptr().wrapping_add(group as usize)));
    }

    #[inline(always)]
    fn prefetch_for_adding(&self, groups: &[u32]) {
        for tail in groups.iter().filter_map(|&group| self.lists.get(group as usize)) {
            prefetch(self.arena.as_ptr().wrapping_add(tail.offset));
        }
    }

    fn get_memory_usage(&self) -> usize {
        get_resident_size(&self.lists) + get_resident_size(&self.blocks) + get_resident_size(&self.arena)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_has_the_numbers_added_since_it_was_created() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut storage, mut expected) = (ListStorage::<i64>::default(), Vec::new());
        for group_count in [5, 9, 3, 7, 0, 4] {
            storage.resize(group_count);
            expected.resize(group_count, Vec::new());
            for _ in 0..150 * group_count {
                let (group, units) = (rng.usize(..group_count).min(rng.usize(..group_count)), rng.i64(..));
                assert!(storage.create_adder()(group as u32, units));
                expected[group].push(units);
            }
            for (group, expected) in expected.iter_mut().enumerate() {
                let mut actual: Vec<_> = storage.iter_slices(group).flatten().copied().collect();
                actual.sort_unstable();
                expected.sort_unstable();
                assert_eq!(actual, *expected);
            }
        }
    }
}
