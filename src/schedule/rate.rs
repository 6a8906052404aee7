//! Estimates a worker's recent rate.

use super::time::Seconds;

/// What a worker was doing between two samples.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum WorkerPhase {
    /// No thread has joined as this worker.
    NotStarted,
    Idle,
    Busy,
}

/// An exponentially weighted mean of grains per second of wall-clock time. Stalls count, because a competing process
/// does not slow each claim: it deschedules the worker now and then.
#[derive(Debug, Default)]
pub(super) struct RateEstimator {
    weighted_grains: f64,
    weighted_time: Seconds,
    /// The total time in which the worker was busy, without handovers.
    busy_time: Seconds,
    finished_count: u64,
    sample_time: Seconds,
    /// When the worker was last known to be running or idle.
    heartbeat_time: Seconds,
    /// When the latest handover is expected to end.
    handover_end_time: Seconds,
}

impl RateEstimator {
    /// The time constant of the decay, as a fraction of the run so far, which suits runs of any length.
    const DECAY_TIME_FRACTION: f64 = 0.125;

    /// Records the worker's total `finished_count` at time `now`, and its `phase` since the previous sample.
    pub(super) fn record_sample(&mut self, now: Seconds, finished_count: u64, phase: WorkerPhase) {
        let has_progressed = finished_count > self.finished_count;
        if has_progressed && now < self.handover_end_time {
            // The handover was shorter than its estimate.
            self.handover_end_time = self.sample_time;
        }
        let elapsed = (now - self.sample_time.max(self.handover_end_time)).max(0.0);
        if phase == WorkerPhase::Busy {
            let decay_factor = if elapsed > 0.0 { (-elapsed / (now * Self::DECAY_TIME_FRACTION)).exp() } else { 1.0 };
            self.weighted_grains = self.weighted_grains * decay_factor + (finished_count - self.finished_count) as f64;
            self.weighted_time = self.weighted_time * decay_factor + elapsed;
            self.busy_time += elapsed;
        }
        if phase == WorkerPhase::Idle || has_progressed {
            self.heartbeat_time = now;
        }
        self.finished_count = finished_count;
        self.sample_time = now;
    }

    /// Records that the worker is running, even if it has finished nothing. The `handover_cost` that may follow does
    /// not count as a stall, or each round would take back what the previous one assigned.
    pub(super) fn record_heartbeat(&mut self, handover_cost: Seconds) {
        self.heartbeat_time = self.sample_time + handover_cost;
    }

    /// Records that a handover begins. Its time is excluded from the rate, or the worker would look slow just after it
    /// took over a segment, and lose that segment again.
    pub(super) fn record_handover(&mut self, handover_cost: Seconds) {
        self.handover_end_time = self.sample_time + handover_cost;
    }

    /// Returns the time that remains of the current handover.
    pub(super) fn get_handover_time_left(&self) -> Seconds {
        (self.handover_end_time - self.sample_time).max(0.0)
    }

    /// Returns the rate, once the worker has finished a grain.
    pub(super) fn get_rate(&self) -> Option<f64> {
        Some(self.weighted_grains / self.weighted_time).filter(|rate| rate.is_normal())
    }

    /// Returns the rate over the whole run, once the worker has finished a grain.
    pub(super) fn get_mean_rate(&self) -> Option<f64> {
        Some(self.finished_count as f64 / self.busy_time).filter(|rate| rate.is_normal())
    }

    /// Returns an upper bound on the rate, given that the worker has not yet finished its `claimed_count` grains.
    pub(super) fn get_max_rate(&self, claimed_count: u64) -> f64 {
        claimed_count.max(1) as f64 / (self.sample_time - self.heartbeat_time).max(0.0)
    }
}
