//! Estimates the cost of starting a process, which is the handover cost in ordered mode.
//!
//! A worker whose process is starting makes almost no progress, so the policy would take its share, and the recipient
//! would start a process and lose the share in the same way. To prevent that, the reported cost is prohibitive while any
//! process is starting, and until its worker's measured rate has had time to recover. It is also prohibitive
//! while every process's input has fitted in its pipe: no worker has had to wait then, so none is slower than another.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const PROHIBITIVE_COST: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct StartCostEstimator {
    start_count: usize,
    total_wait_time: Duration,
    has_any_process_read: bool,
    /// The phase of each worker, by index, whose rate may still be distorted by a start.
    phases: HashMap<usize, StartPhase>,
}

enum StartPhase {
    /// The worker is waiting for its previous process to exit, or for the new one to start reading.
    Waiting {
        since: Instant,
    },
    Recovering {
        until: Instant,
    },
}

impl StartCostEstimator {
    pub(super) fn record_start(&mut self) {
        self.start_count += 1;
    }

    pub(super) fn get_start_count(&self) -> usize {
        self.start_count
    }

    /// Records that a worker is about to start a process, or to write to one that is not known to be reading.
    pub(super) fn begin_wait(&mut self, worker_index: usize) {
        if !matches!(self.phases.get(&worker_index), Some(StartPhase::Waiting { .. })) {
            self.phases.insert(worker_index, StartPhase::Waiting { since: Instant::now() });
        }
    }

    /// Records that the write has returned, and whether the process has read by now.
    pub(super) fn end_wait(&mut self, worker_index: usize, has_process_read: bool) {
        if let Some(StartPhase::Waiting { since }) = self.phases.get(&worker_index) {
            self.total_wait_time += since.elapsed();
        }
        self.has_any_process_read |= has_process_read;
        self.phases.insert(worker_index, StartPhase::Recovering { until: Instant::now() + self.get_mean_cost() / 2 });
    }

    /// Records that a worker's process has had all its input, so that the worker has no share to lose.
    pub(super) fn record_close(&mut self, worker_index: usize) {
        self.phases.remove(&worker_index);
    }

    pub(super) fn estimate_cost(&mut self) -> Duration {
        let now = Instant::now();
        self.phases.retain(|_, phase| !matches!(phase, StartPhase::Recovering { until } if *until <= now));
        if self.has_any_process_read && self.phases.is_empty() { self.get_mean_cost() } else { PROHIBITIVE_COST }
    }

    fn get_mean_cost(&self) -> Duration {
        self.total_wait_time.div_f64(self.start_count.max(1) as f64)
    }
}
