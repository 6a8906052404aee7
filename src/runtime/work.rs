//! The interface between a run and the code that processes its grains.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// The computation that a run applies to its grains.
pub(crate) trait Work: Sync {
    type State;

    /// The maximum number of grains in a claim.
    const MAX_CLAIM_SIZE: u64 = u64::MAX;

    /// Whether a throttle charges only CPU time, because the work blocks only on the other workers.
    const IS_CPU_BOUND: bool = false;

    /// Creates the state of the worker with this index.
    fn start(&self, worker: usize) -> Self::State;

    /// Processes `claim`, and returns the end of the processed grains.
    ///
    /// That is the end of the claim, unless the implementation stops early because the
    /// [preempt flag](Claim::get_preempt_flag) is set. It must process at least one grain.
    fn process(&self, state: &mut Self::State, claim: Claim<'_>) -> u64;

    /// Returns the number of bytes that `state` has sent over its artificial link so far.
    fn emitted(&self, _state: &Self::State) -> u64 {
        0
    }

    /// Returns the time that a worker loses when its next claim does not follow its previous one.
    fn handover_cost(&self) -> Duration {
        Duration::ZERO
    }
}

/// The exclusive right to process a range of grains. Only a run can create one, and it cannot be cloned.
#[derive(Debug)]
pub(crate) struct Claim<'a> {
    grains: Range<u64>,
    preempt_flag: &'a AtomicBool,
}

impl<'a> Claim<'a> {
    pub(super) fn new(grains: Range<u64>, preempt_flag: &'a AtomicBool) -> Claim<'a> {
        Claim { grains, preempt_flag }
    }

    pub(crate) fn get_range(&self) -> Range<u64> {
        self.grains.clone()
    }

    /// Returns the flag that is set when another worker could use the unstarted grains of this claim.
    pub(crate) fn get_preempt_flag(&self) -> &'a AtomicBool {
        self.preempt_flag
    }
}
