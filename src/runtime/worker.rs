//! The worker's loop: claim grains, process them, sleep if throttled, and claim again.

use std::ops::Range;

use super::pool::{Pool, spin_until};
use super::run_state::WorkerAction;
use super::shared_state::{COORDINATOR_POLL_INTERVAL, SharedRunState, compute_retry_delay};
use super::throttle::Throttle;
use super::work::{Claim, Work};
use crate::schedule::{ClaimSizer, Lease, Seconds};

/// The target duration of a claim.
const CLAIM_TIME: Seconds = 150e-6;

/// Called after each claim and each wait, on the worker's thread.
pub(super) type PollFn<'a> = dyn FnMut() + 'a;

/// One worker's private part of a run.
pub(super) struct WorkerLoop<'a, W: Work> {
    shared: &'a SharedRunState,
    work: &'a W,
    pool: Option<&'a Pool>,
    index: usize,
    /// Created for the first claim, so that a worker that gets none costs nothing.
    state: Option<W::State>,
    sizer: ClaimSizer,
    throttle: Option<Throttle<'a>>,
}

impl<'a, W: Work> WorkerLoop<'a, W> {
    pub(super) fn new(
        shared: &'a SharedRunState,
        work: &'a W,
        pool: Option<&'a Pool>,
        index: usize,
        throttle: Option<Throttle<'a>>,
    ) -> WorkerLoop<'a, W> {
        WorkerLoop { shared, work, pool, index, state: None, sizer: ClaimSizer::new(CLAIM_TIME), throttle }
    }

    /// Returns the worker's state, creating an empty one if the worker processed nothing.
    pub(super) fn into_ensured_state(self) -> W::State {
        self.state.unwrap_or_else(|| self.work.start(self.index))
    }

    pub(super) fn into_state(self) -> Option<W::State> {
        self.state
    }

    /// Works in a run with a coordinator thread until there is no work, so that the thread can serve other runs.
    pub(super) fn run_until_idle(&mut self, on_poll: &mut PollFn<'_>) {
        self.attach_thread();
        self.reset_throttle();
        let shared = self.shared;
        loop {
            match self.acquire_segment() {
                WorkerAction::Process(lease, first_claim) => {
                    let index = self.index;
                    self.drain_slot(lease, first_claim, || shared.request_next_segment(index), on_poll);
                }
                WorkerAction::Wait => return self.unpin_stragglers(),
                WorkerAction::Exit => return,
            }
        }
    }

    /// Works in a run without a coordinator thread until it is finished. Idle workers retry the rounds.
    ///
    /// A helper returns earlier if no more work can reach it, so that the caller need not wait for it to wake up.
    pub(super) fn run_until_finished(&mut self, is_helper: bool, on_poll: &mut PollFn<'_>) {
        let shared = self.shared;
        self.attach_thread();
        self.reset_throttle();
        shared.workers[self.index].wakeup.register_thread();
        let mut idle_since = None;
        loop {
            match self.acquire_segment() {
                WorkerAction::Process(lease, first_claim) => {
                    if idle_since.take().is_some() {
                        self.reset_throttle();
                    }
                    self.drain_slot(lease, first_claim, || (), on_poll);
                    // Items can differ in cost a millionfold, and the next segment may hold another worker's costliest.
                    self.sizer.reset_size();
                }
                WorkerAction::Wait => {
                    self.unpin_stragglers();
                    let can_get_work =
                        || W::MAX_CLAIM_SIZE > 1 || shared.read_state(|state| state.coordinator.has_unclaimed());
                    if is_helper && !can_get_work() {
                        return;
                    }
                    let now = shared.clock.get_time();
                    self.wait_for_work(now - *idle_since.get_or_insert(now));
                    on_poll();
                }
                WorkerAction::Exit => return,
            }
        }
    }

    /// Processes `grains`, which an external scheduler chose, one claim at a time.
    pub(super) fn process_range(&mut self, mut grains: Range<u64>) {
        while grains.start < grains.end.min(self.shared.get_stop_limit()) {
            let end = grains.end.min(grains.start.saturating_add(self.get_claim_size(u64::MAX)));
            grains.start = self.process_claim(grains.start..end);
        }
    }

    pub(super) fn get_claim_size(&self, unclaimed_count: u64) -> u64 {
        self.sizer.get_claim_size(unclaimed_count).min(W::MAX_CLAIM_SIZE)
    }

    /// Tells the throttle that the worker has been idle until now.
    pub(super) fn reset_throttle(&mut self) {
        if let Some(throttle) = &mut self.throttle {
            throttle.discard_credit();
        }
    }

    fn attach_thread(&self) {
        let Some(pool) = self.pool else { return };
        let thread = pool.get_current_thread().inspect(|&thread| pool.restore_pin(thread));
        self.shared.workers[self.index].set_pool_thread(thread);
    }

    fn acquire_segment(&self) -> WorkerAction {
        self.shared.acquire_segment(self.index, self.work.handover_cost(), |count| self.get_claim_size(count))
    }

    /// Lets slow workers that are on their last claims migrate to this worker's CPU, which is about to be idle.
    fn unpin_stragglers(&self) {
        let thread = self.shared.workers[self.index].get_pool_thread();
        if let Some(pool) = self.pool.filter(|pool| thread.is_some_and(|thread| pool.get_pinned_cpu(thread).is_some()))
        {
            self.shared.find_straggler_threads(self.index).into_iter().for_each(|thread| pool.unpin_thread(thread));
        }
    }

    /// Waits until this worker is woken, or until it should retry a round after being idle for `idle_time`.
    fn wait_for_work(&self, idle_time: Seconds) {
        let (shared, wakeup) = (self.shared, &self.shared.workers[self.index].wakeup);
        if idle_time > 0.0 || !spin_until(|| wakeup.is_set()) {
            // A claim that outlasts the spin may have reached costly items.
            shared.preempt_claims();
            // Scaling by the number of idle workers keeps the total rate of retries independent of that number.
            let timeout = compute_retry_delay(idle_time) * shared.read_state(|state| state.count_idle().max(1)) as u32;
            match self.pool {
                Some(pool) => {
                    if idle_time > COORDINATOR_POLL_INTERVAL {
                        pool.poll_rayon_jobs();
                    }
                    pool.wait_in_task(|| wakeup.is_set(), timeout);
                }
                None => wakeup.wait_for(timeout),
            }
        }
        wakeup.clear();
    }

    /// Processes the installed segment, except for what is cut from it meanwhile.
    fn drain_slot(
        &mut self,
        lease: Lease,
        first_claim: Range<u64>,
        on_last_claim: impl Fn(),
        on_poll: &mut PollFn<'_>,
    ) {
        let slot = &self.shared.slots[self.index];
        let mut next_claim = Some(first_claim);
        while let Some(claim) = next_claim {
            if slot.count_unclaimed() == 0 {
                on_last_claim();
            }
            let end = self.process_claim(claim.clone());
            if end < claim.end {
                self.sizer.reset_size();
                self.shared.return_unstarted(self.index, claim.end - end);
            }
            on_poll();
            next_claim = slot.claim_grains(lease, self.get_claim_size(slot.count_unclaimed()));
        }
    }

    /// Processes `grains`, and returns the end of the part that was processed.
    fn process_claim(&mut self, grains: Range<u64>) -> u64 {
        let (shared, work) = (self.shared, self.work);
        let claim = Claim::new(grains.clone(), &shared.workers[self.index].preempt_flag);
        let state = self.state.get_or_insert_with(|| work.start(self.index));
        let claim_start = self.throttle.as_ref().map(Throttle::start_claim);
        let start = shared.clock.get_time();
        let end = work.process(state, claim);
        self.sizer.record_claim(end - grains.start, shared.clock.get_time() - start);
        if let Some((throttle, claim_start)) = self.throttle.as_mut().zip(claim_start) {
            throttle.charge_claim(claim_start, W::IS_CPU_BOUND, work.emitted(state));
            throttle.sleep_until_due(|| shared.get_stop_limit() == 0);
        }
        shared.slots[self.index].add_finished(end - grains.start);
        end
    }
}
