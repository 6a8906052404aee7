//! An artificial speed over time, for throttled and simulated workers. Policies never see it.

use super::time::Seconds;
use crate::{Error, Result};

/// A piecewise constant speed. The last step lasts forever.
#[derive(Clone, Debug, PartialEq)]
pub struct Speed {
    /// The start time and speed of each step. The first time is 0, and times ascend.
    steps: Vec<(Seconds, f64)>,
}

impl Speed {
    /// Creates a constant speed, which must be positive.
    pub fn steady(speed: f64) -> Result<Speed> {
        Speed::stepped(speed, [])
    }

    /// Creates a speed that starts at `initial` and takes each new value at its time. Zero is a stall, which must end.
    pub fn stepped(initial: f64, changes: impl IntoIterator<Item = (Seconds, f64)>) -> Result<Speed> {
        let steps: Vec<(Seconds, f64)> = std::iter::once((0.0, initial)).chain(changes).collect();
        if !steps.iter().all(|&(time, speed)| time.is_finite() && speed.is_finite() && speed >= 0.0) {
            Err(Error::setting("speeds and their times must be finite, and not negative"))
        } else if !steps.is_sorted_by_key(|step| step.0) {
            Err(Error::setting("changes of speed must be in order of time"))
        } else if steps[steps.len() - 1].1 == 0.0 {
            Err(Error::setting("a speed must end above zero, or the worker would never finish"))
        } else {
            Ok(Speed { steps })
        }
    }

    /// Returns the speed at `time`.
    pub fn get_value_at(&self, time: Seconds) -> f64 {
        self.steps[self.find_step(time)].1
    }

    /// Returns the highest speed at any time.
    pub fn get_peak(&self) -> f64 {
        self.steps.iter().map(|step| step.1).fold(0.0, f64::max)
    }

    /// Returns the time at which `work` that begins at `start` is complete. A unit of work takes a second at speed 1.
    pub(crate) fn compute_finish_time(&self, start: Seconds, mut work: f64) -> Seconds {
        let mut now = start;
        let mut speed = self.get_value_at(start);
        for &(until, next) in &self.steps[self.find_step(start) + 1..] {
            let capacity = speed * (until - now);
            if work < capacity {
                break;
            }
            (work, now, speed) = (work - capacity, until, next);
        }
        now + work / speed
    }

    /// Returns the work done from `start` to `end`.
    #[cfg(feature = "lab")]
    pub(crate) fn integrate_work(&self, start: Seconds, end: Seconds) -> f64 {
        let (mut work, mut now, mut speed) = (0.0, start, self.get_value_at(start));
        for &(until, next) in self.steps[self.find_step(start) + 1..].iter().take_while(|step| step.0 < end) {
            (work, now, speed) = (work + speed * (until - now), until, next);
        }
        work + speed * (end - now)
    }

    fn find_step(&self, time: Seconds) -> usize {
        self.steps.partition_point(|step| step.0 <= time).saturating_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_pauses_during_a_stall_and_resumes_at_the_new_speed() {
        let speed = Speed::stepped(2.0, [(1.0, 0.0), (3.0, 4.0)]).unwrap();
        assert_eq!(
            [
                speed.compute_finish_time(0.0, 1.0),
                speed.compute_finish_time(0.5, 3.0),
                speed.compute_finish_time(2.0, 2.0)
            ],
            [0.5, 3.5, 3.5]
        );
    }

    #[test]
    fn speed_that_cannot_finish_is_rejected() {
        for speed in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert!(Speed::steady(speed).is_err());
        }
        assert!(Speed::stepped(1.0, [(2.0, 1.0), (1.0, 1.0)]).is_err());
    }
}
