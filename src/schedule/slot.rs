//! The atomic word that a worker's claims and the coordinator's cuts both modify.
//!
//! # The slot protocol
//!
//! A slot holds the unclaimed range `next..end` of the installed segment. Its owner claims from the front without a
//! lock, while the coordinator may cut from the back at any time.
//!
//! Separate atomics for `next` and `end` would race: the owner reads the old `end`, the coordinator reads the old `next`,
//! and both take the grains between. So the two share one word, as 32-bit offsets from the start of the segment. A
//! claim raises `next`, a cut lowers `end`, and each is one compare-and-swap that sees both halves. All modifications of
//! one atomic are totally ordered, so every grain goes to exactly one side, under any memory ordering. A cut needs no
//! acknowledgement, so it works on a thread that is descheduled.
//!
//! | operation | by | holds the coordinator's lock | effect |
//! |---|---|---|---|
//! | install | owner | yes | an empty range becomes `0..len` |
//! | claim | owner | no | raises `next`, at most to `end` |
//! | unclaim | owner | yes | lowers `next`, within its latest claim |
//! | cut | any thread | yes | lowers `end`, at most to `next` |
//!
//! Installs and cuts hold the same lock, so a cut cannot apply to a later segment than it was computed for (the ABA
//! problem). The word publishes no other memory; that lock does. The tests below check the protocol with loom.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam::utils::CachePadded;

use super::segment::Segment;

/// One worker's installed segment, and its count of finished grains.
#[derive(Debug, Default)]
pub(crate) struct Slot<W = AtomicU64>(CachePadded<SlotCounters<W>>);

#[derive(Debug, Default)]
struct SlotCounters<W> {
    word: W,
    finished_count: AtomicU64,
}

/// The atomic in a slot. It is a trait so that the tests can substitute loom's type.
pub(crate) trait AtomicWord {
    fn load_word(&self) -> u64;

    /// Applies `update` by compare-and-swap, and returns the previous value unless `update` returned `None`.
    fn update_word(&self, update: impl FnMut(u64) -> Option<u64>) -> Option<u64>;
}

impl AtomicWord for AtomicU64 {
    fn load_word(&self) -> u64 {
        self.load(Relaxed)
    }

    fn update_word(&self, update: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
        self.fetch_update(Relaxed, Relaxed, update).ok()
    }
}

/// The first grain of an installed segment, which converts the slot's offsets to grains.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease {
    base: u64,
}

impl Lease {
    pub(super) fn resolve_offsets(self, offsets: Range<u64>) -> Range<u64> {
        self.base + offsets.start..self.base + offsets.end
    }
}

impl<W: AtomicWord> Slot<W> {
    /// The maximum length of an installed segment. A longer one is installed in several steps.
    pub(super) const CAPACITY: u64 = u32::MAX as u64;

    /// Returns the unclaimed grains, as offsets from the start of the installed segment.
    pub(super) fn get_unclaimed_offsets(&self) -> Range<u64> {
        unpack_offsets(self.0.word.load_word())
    }

    pub(crate) fn count_unclaimed(&self) -> u64 {
        let offsets = self.get_unclaimed_offsets();
        offsets.end - offsets.start
    }

    /// Takes up to `max_count` grains from the front. Only the owner may call it.
    #[inline]
    pub(crate) fn claim_grains(&self, lease: Lease, max_count: u64) -> Option<Range<u64>> {
        let get_boundary = |old: &Range<u64>| old.start + max_count.min(old.end - old.start);
        let old = self.update_offsets(|old| (get_boundary(&old) > old.start).then(|| get_boundary(&old)..old.end))?;
        Some(lease.resolve_offsets(old.start..get_boundary(&old)))
    }

    /// Takes up to `max_count` grains from the back.
    pub(super) fn cut_tail(&self, lease: Lease, max_count: u64) -> Option<Segment> {
        let get_boundary = |old: &Range<u64>| old.end - max_count.min(old.end - old.start);
        let old = self.update_offsets(|old| (get_boundary(&old) < old.end).then(|| old.start..get_boundary(&old)))?;
        Some(Segment::new(lease.resolve_offsets(get_boundary(&old)..old.end)))
    }

    /// Returns the last `grain_count` grains of the owner's latest claim. No cut goes below `next`, so the unclaimed
    /// grains stay contiguous.
    pub(super) fn unclaim_grains(&self, grain_count: u64) {
        self.update_offsets(|old| Some(old.start - grain_count..old.end));
    }

    /// Puts `segment` into the empty slot. Only the owner may call it.
    pub(super) fn install_segment(&self, segment: Segment) -> Lease {
        assert!(segment.len() <= Self::CAPACITY, "{segment:?} is longer than a slot's capacity");
        self.update_offsets(|old| old.is_empty().then(|| 0..segment.len())).expect("the slot is empty");
        Lease { base: segment.get_range().start }
    }

    /// Reports `grain_count` more grains as processed. Only the owner may call it.
    #[inline]
    pub(crate) fn add_finished(&self, grain_count: u64) {
        self.0.finished_count.store(self.count_finished() + grain_count, Relaxed);
    }

    /// Returns the number of grains that the owner has processed in this run.
    pub(crate) fn count_finished(&self) -> u64 {
        self.0.finished_count.load(Relaxed)
    }

    #[inline]
    fn update_offsets(&self, update: impl Fn(Range<u64>) -> Option<Range<u64>>) -> Option<Range<u64>> {
        self.0.word.update_word(|word| update(unpack_offsets(word)).map(pack_offsets)).map(unpack_offsets)
    }
}

fn pack_offsets(offsets: Range<u64>) -> u64 {
    offsets.start << 32 | offsets.end
}

fn unpack_offsets(word: u64) -> Range<u64> {
    word >> 32..word & u64::from(u32::MAX)
}

#[cfg(test)]
mod tests {
    use loom::sync::atomic::AtomicU64 as LoomAtomic;
    use loom::sync::{Arc, Mutex};

    use super::*;

    impl AtomicWord for LoomAtomic {
        fn load_word(&self) -> u64 {
            self.load(Relaxed)
        }

        fn update_word(&self, update: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
            self.fetch_update(Relaxed, Relaxed, update).ok()
        }
    }

    /// Runs `owner` concurrently with two cuts, and returns every grain that either side got, sorted.
    fn run_with_concurrent_cuts(owner: fn(&Slot<LoomAtomic>, &Mutex<Lease>) -> Vec<u64>) -> Vec<u64> {
        let slot = Arc::new(Slot::<LoomAtomic>::default());
        let lease = Arc::new(Mutex::new(slot.install_segment(Segment::new(10..15))));
        let coordinator = loom::thread::spawn({
            let (slot, lease) = (slot.clone(), lease.clone());
            move || {
                let cuts = [2, 1].map(|max_count| slot.cut_tail(*lease.lock().unwrap(), max_count));
                cuts.iter().flatten().flat_map(Segment::get_range).collect::<Vec<_>>()
            }
        });
        let mut grains = owner(&slot, &lease);
        grains.extend(coordinator.join().unwrap());
        grains.sort();
        grains
    }

    fn drain_slot(slot: &Slot<LoomAtomic>, lease: &Mutex<Lease>) -> Vec<u64> {
        let lease = *lease.lock().unwrap();
        std::iter::from_fn(|| slot.claim_grains(lease, 2)).flatten().collect()
    }

    #[test]
    fn claims_and_cuts_take_each_grain_once() {
        loom::model(|| assert_eq!(run_with_concurrent_cuts(drain_slot), [10, 11, 12, 13, 14]));
    }

    #[test]
    fn cut_never_applies_to_a_later_segment() {
        loom::model(|| {
            let grains = run_with_concurrent_cuts(|slot, lease| {
                let mut grains = drain_slot(slot, lease);
                let mut guard = lease.lock().unwrap();
                *guard = slot.install_segment(Segment::new(70..73));
                drop(guard);
                grains.extend(drain_slot(slot, lease));
                grains
            });
            assert_eq!(grains, [10, 11, 12, 13, 14, 70, 71, 72]);
        });
    }

    #[test]
    fn unclaimed_grains_are_taken_once() {
        loom::model(|| {
            let grains = run_with_concurrent_cuts(|slot, lease| {
                let own_lease = *lease.lock().unwrap();
                let claim = slot.claim_grains(own_lease, 4).unwrap();
                slot.unclaim_grains(claim.end - claim.start - 1);
                [vec![claim.start], drain_slot(slot, lease)].concat()
            });
            assert_eq!(grains, [10, 11, 12, 13, 14]);
        });
    }
}
