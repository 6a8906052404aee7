//! Wall-clock time in the units of the schedule.

use std::time::Instant;

use crate::schedule::Seconds;

/// Measures the wall-clock time since the start of a run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock(Instant);

impl Clock {
    pub(super) fn start() -> Clock {
        Clock(Instant::now())
    }

    #[inline]
    pub(super) fn get_time(self) -> Seconds {
        self.0.elapsed().as_secs_f64()
    }

    /// Returns the time on this clock at which `later` started.
    pub(super) fn get_offset_of(self, later: Clock) -> Seconds {
        later.0.duration_since(self.0).as_secs_f64()
    }
}
