//! Back-pressure: bounds the memory between reading input and consuming its results.
//!
//! A source acquires capacity for its grains before they are released to the workers. The capacity is returned when
//! they are processed or, in an ordered run, when their results are consumed. Any source may acquire while the total is
//! under the window's size. The earliest source that is still producing ignores the usage of later ones: their results
//! cannot be consumed until it ends, so waiting for them would deadlock. The total thus stays under twice the size.
//!
//! Workers only update atomic counters. They take the lock to wake the producers once per eighth of the window, and
//! when a source's usage reaches zero. A producer tests the counters under that lock, so no wake-up is lost.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use parking_lot::{Condvar, Mutex};

pub(super) struct InputWindow {
    size: u64,
    /// The bytes in flight, in total and by source.
    total_usage: AtomicU64,
    source_usages: Box<[AtomicU64]>,
    /// The bytes returned since the producers were last woken.
    released_size: AtomicU64,
    waiting_producer_count: AtomicUsize,
    producers: Mutex<ProducerState>,
    capacity_available: Condvar,
}

struct ProducerState {
    /// The sources that may still acquire capacity.
    open_sources: BTreeSet<usize>,
    /// Every source before this one is closed and has no usage.
    first_used_source: usize,
}

impl InputWindow {
    /// Creates a window of `size` bytes for the `open_sources` among `source_count` sources.
    pub(super) fn new(size: u64, source_count: usize, open_sources: &[usize]) -> InputWindow {
        let open_sources = open_sources.iter().copied().collect();
        InputWindow {
            size,
            total_usage: AtomicU64::new(0),
            source_usages: (0..source_count).map(|_| AtomicU64::new(0)).collect(),
            released_size: AtomicU64::new(0),
            waiting_producer_count: AtomicUsize::new(0),
            producers: Mutex::new(ProducerState { open_sources, first_used_source: 0 }),
            capacity_available: Condvar::new(),
        }
    }

    pub(super) fn get_size(&self) -> u64 {
        self.size
    }

    pub(super) fn get_usage(&self) -> u64 {
        self.total_usage.load(SeqCst)
    }

    /// Returns how many bytes to acquire, or to let accumulate, at a time.
    pub(super) fn get_step_size(&self) -> u64 {
        self.size / 8
    }

    /// Waits for capacity and adds `size` to the usage of `source`. Returns false once `should_continue` does.
    pub(super) fn acquire_capacity(&self, source: usize, size: u64, should_continue: impl Fn() -> bool) -> bool {
        let mut state = self.producers.lock();
        self.waiting_producer_count.fetch_add(1, SeqCst);
        self.capacity_available.wait_while(&mut state, |state| should_continue() && !self.has_capacity(state, source));
        self.waiting_producer_count.fetch_sub(1, SeqCst);
        self.total_usage.fetch_add(size, SeqCst);
        self.source_usages[source].fetch_add(size, SeqCst);
        should_continue()
    }

    fn has_capacity(&self, state: &mut ProducerState, source: usize) -> bool {
        if self.get_usage() < self.size {
            return true;
        }
        if state.open_sources.first() != Some(&source) {
            return false;
        }
        let get_usage = |source: usize| self.source_usages[source].load(SeqCst);
        state.first_used_source = (state.first_used_source..source).find(|used| get_usage(*used) > 0).unwrap_or(source);
        (state.first_used_source..=source).map(get_usage).sum::<u64>() < self.size
    }

    /// Replaces `size` bytes of the usage of `source` with `result_size` bytes.
    pub(super) fn release_capacity(&self, source: usize, size: u64, result_size: u64) {
        let change = result_size.wrapping_sub(size);
        self.total_usage.fetch_add(change, SeqCst);
        let usage = self.source_usages[source].fetch_add(change, SeqCst).wrapping_add(change);
        let net_size = size.saturating_sub(result_size);
        let is_step_released = self.released_size.fetch_add(net_size, SeqCst) + net_size >= self.get_step_size();
        if (usage == 0 || is_step_released) && self.waiting_producer_count.load(SeqCst) > 0 {
            self.wake_producers();
        }
    }

    /// Records that `source` will acquire no more capacity.
    pub(super) fn close_source(&self, source: usize) {
        self.producers.lock().open_sources.remove(&source);
        self.capacity_available.notify_all();
    }

    /// Makes every waiting producer test its conditions again.
    pub(super) fn wake_producers(&self) {
        self.released_size.store(0, SeqCst);
        let _state = self.producers.lock();
        self.capacity_available.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    fn has_capacity(window: &InputWindow, source: usize) -> bool {
        window.has_capacity(&mut window.producers.lock(), source)
    }

    #[test]
    fn only_the_earliest_open_source_ignores_the_usage_of_later_ones() {
        let window = InputWindow::new(100, 3, &[0, 1, 2]);
        assert!(window.acquire_capacity(2, 100, || true));
        assert_eq!([0, 1, 2].map(|source| has_capacity(&window, source)), [true, false, false]);
        assert!(window.acquire_capacity(0, 100, || true));
        window.close_source(0);
        assert!(!has_capacity(&window, 1));
        window.release_capacity(0, 100, 99);
        assert_eq!([1, 2].map(|source| has_capacity(&window, source)), [true, false]);
    }

    #[test]
    fn waking_the_producers_ends_a_wait_that_should_not_continue() {
        let (window, should_continue) = (InputWindow::new(10, 1, &[0]), AtomicBool::new(true));
        assert!(window.acquire_capacity(0, 10, || true));
        thread::scope(|scope| {
            let producer = scope.spawn(|| window.acquire_capacity(0, 1, || should_continue.load(SeqCst)));
            should_continue.store(false, SeqCst);
            window.wake_producers();
            assert!(!producer.join().unwrap());
        });
    }

    #[test]
    fn an_in_order_consumer_drains_concurrent_producers_within_twice_the_size() {
        const ITEM_COUNT: usize = 2000;
        let window = &InputWindow::new(64, 3, &[0, 1, 2]);
        thread::scope(|scope| {
            let receivers = [0, 1, 2].map(|source| {
                let (sender, receiver) = mpsc::channel();
                scope.spawn(move || {
                    let mut rng = fastrand::Rng::with_seed(source as u64);
                    for size in std::iter::repeat_with(|| rng.u64(1..=4)).take(ITEM_COUNT) {
                        assert!(window.acquire_capacity(source, size, || true));
                        sender.send(size).unwrap();
                    }
                    window.close_source(source);
                });
                receiver
            });
            for (source, receiver) in receivers.into_iter().enumerate() {
                for size in receiver {
                    assert!(window.get_usage() <= 2 * (64 + 4));
                    window.release_capacity(source, size, 0);
                }
            }
        });
        assert_eq!(window.get_usage(), 0);
    }
}
