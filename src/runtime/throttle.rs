//! Artificial speeds and links.
//!
//! A throttle tracks the time at which the work so far would be complete at the artificial speed, and sleeps when that
//! time is well ahead of the clock. Oversleeping then shortens the next sleep, so timer slack does not accumulate.
//! Every claim is charged for the time that it really took, so costly input stays proportionally costly.

use std::time::Duration;

use super::clock::Clock;
use crate::os::clock::{ThreadUsage, read_thread_usage};
use crate::schedule::{Seconds, Speed};

/// The shortest delay that is worth a sleep.
const MIN_SLEEP_TIME: Seconds = 500e-6;
/// The longest sleep between two checks of whether the run was stopped.
const MAX_SLEEP_TIME: Seconds = 0.02;
/// The most time that a worker may catch up after it was descheduled.
const MAX_CREDIT: Seconds = 0.02;
/// With more workers than cores, the speeds are scaled to use this fraction of the cores, so that each is attainable.
const TARGET_UTILIZATION: f64 = 0.6;

/// The artificial speed and link rate of every worker. Either list may be empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct ThrottleConfig {
    pub(crate) speeds: Vec<Speed>,
    /// The speed at which a worker never sleeps.
    pub(crate) full_speed: f64,
    /// In bytes per second.
    pub(crate) link_rates: Vec<f64>,
}

impl ThrottleConfig {
    /// Returns the full speed at which the fastest worker never sleeps, or a higher one if the cores are too few.
    pub(crate) fn compute_full_speed(speeds: &[Speed], core_count: usize) -> f64 {
        let max_speed = speeds.iter().map(Speed::get_peak).fold(0.0, f64::max);
        let total_speed: f64 = speeds.iter().map(Speed::get_peak).sum();
        if speeds.len() > core_count {
            max_speed.max(total_speed / (TARGET_UTILIZATION * core_count as f64))
        } else {
            max_speed
        }
    }

    /// Creates the throttle of `worker`, if it has a speed or a link. `clock` is the time axis of the speed.
    pub(super) fn create_throttle(&self, worker: usize, clock: Clock) -> Option<Throttle<'_>> {
        let (speed, link_rate) = (self.speeds.get(worker), self.link_rates.get(worker).copied());
        (speed.is_some() || link_rate.is_some()).then_some(Throttle {
            clock,
            speed,
            full_speed: self.full_speed,
            link_rate,
            work_due_time: 0.0,
            link_due_time: 0.0,
            emitted_bytes: 0,
        })
    }
}

/// The clocks at the start of a claim.
pub(super) struct ClaimStart {
    time: Seconds,
    usage: Option<ThreadUsage>,
}

/// One worker's throttle.
pub(super) struct Throttle<'a> {
    clock: Clock,
    speed: Option<&'a Speed>,
    full_speed: f64,
    link_rate: Option<f64>,
    work_due_time: Seconds,
    link_due_time: Seconds,
    emitted_bytes: u64,
}

impl Throttle<'_> {
    /// Records that the worker was idle until now, which does not let it run faster afterwards.
    pub(super) fn discard_credit(&mut self) {
        let now = self.clock.get_time();
        self.work_due_time = self.work_due_time.max(now);
        self.link_due_time = self.link_due_time.max(now);
    }

    pub(super) fn start_claim(&self) -> ClaimStart {
        ClaimStart { time: self.clock.get_time(), usage: read_thread_usage() }
    }

    /// Charges the claim that began at `start`, after which the worker has emitted `emitted_bytes` in total.
    pub(super) fn charge_claim(&mut self, start: ClaimStart, is_cpu_bound: bool, emitted_bytes: u64) {
        // Time spent waiting for a core is not charged, or workers that share one would slow each other. Time spent
        // blocked, such as on a child process, is charged unless the work `is_cpu_bound`.
        let work_time = match start.usage.zip(read_thread_usage()) {
            Some((before, after)) if is_cpu_bound || before.block_count == after.block_count => {
                (after.cpu_time - before.cpu_time).as_secs_f64()
            }
            _ => self.clock.get_time() - start.time,
        };
        self.add_work(start.time, work_time, emitted_bytes);
    }

    /// Sleeps until the work so far is due, unless the delay is short or `is_stopped` returns `true`.
    pub(super) fn sleep_until_due(&self, is_stopped: impl Fn() -> bool) {
        loop {
            let delay = self.get_due_time() - self.clock.get_time();
            if delay < MIN_SLEEP_TIME || is_stopped() {
                return;
            }
            std::thread::sleep(Duration::from_secs_f64(delay.min(MAX_SLEEP_TIME)));
        }
    }

    fn add_work(&mut self, start_time: Seconds, work_time: Seconds, emitted_bytes: u64) {
        let earliest_time = start_time - MAX_CREDIT;
        if let Some(speed) = self.speed {
            let start = self.work_due_time.max(earliest_time);
            self.work_due_time = speed.compute_finish_time(start, work_time * self.full_speed);
        }
        if let Some(link_rate) = self.link_rate {
            let new_bytes = emitted_bytes.saturating_sub(self.emitted_bytes);
            self.link_due_time = self.link_due_time.max(earliest_time) + new_bytes as f64 / link_rate;
            self.emitted_bytes += new_bytes;
        }
    }

    /// Transmission overlaps processing, so the slower of the two determines the rate.
    fn get_due_time(&self) -> Seconds {
        self.work_due_time.max(self.link_due_time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the due time after 1,000 claims of `work_time` and 10 emitted bytes each, at half of the full speed.
    fn compute_due_time(work_time: Seconds, link_rates: Vec<f64>) -> Seconds {
        let config = ThrottleConfig { speeds: vec![Speed::steady(1.0).unwrap()], full_speed: 2.0, link_rates };
        let mut throttle = config.create_throttle(0, Clock::start()).unwrap();
        (1..=1000).for_each(|claim_count| throttle.add_work(0.0, work_time, 10 * claim_count));
        (throttle.get_due_time() * 1e6).round() / 1e6
    }

    #[test]
    fn delay_is_proportional_to_the_cost_of_the_input() {
        assert_eq!([0.001, 0.0013, 0.004].map(|time| compute_due_time(time, Vec::new())), [2.0, 2.6, 8.0]);
    }

    #[test]
    fn slower_of_speed_and_link_determines_the_due_time() {
        assert_eq!([1e3, 1e6].map(|link_rate| compute_due_time(0.001, vec![link_rate])), [10.0, 2.0]);
    }
}
