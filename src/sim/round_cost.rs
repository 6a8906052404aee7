//! Measures the wall time of a rebalance round, for `benches/rounds.rs`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::schedule::policy::Forseti;
use crate::schedule::{Coordinator, CoordinatorConfig, DispatchMode};

/// Times the default policy's most expensive round: the first among workers of four speeds, which changes every share.
pub fn time_round(worker_count: usize) -> Duration {
    const SHARE: u64 = 1 << 16;
    let mut coordinator = Coordinator::new(CoordinatorConfig {
        policy: Arc::new(Forseti::default()),
        dispatch_mode: DispatchMode::Planned,
        workers: worker_count,
        grain: 1,
        records_trace: false,
    });
    coordinator.release_grains(0..SHARE * worker_count as u64);
    coordinator.rebalance(0.0);
    let slots = coordinator.get_slots();
    for (worker, slot) in slots.iter().enumerate() {
        let lease = coordinator.install_next_segment(worker, 0.0).expect("each worker has a share");
        let finished_count = SHARE / (1 + worker as u64 % 4);
        slot.claim_grains(lease, finished_count);
        slot.add_finished(finished_count);
    }
    let start = Instant::now();
    coordinator.rebalance(1.0);
    start.elapsed()
}
