//! The lower bound of a map phase.

use crate::schedule::Seconds;

/// Finds by bisection the earliest time at which `get_finished_fraction`, which must not decrease, reaches 1.
pub(super) fn find_ideal_time(get_finished_fraction: impl Fn(Seconds) -> f64) -> Option<Seconds> {
    let mut high = (-30..100).map(|power| 2_f64.powi(power)).find(|&time| get_finished_fraction(time) >= 1.0)?;
    let mut low = 0.0_f64;
    for _ in 0..40 {
        let time = low.midpoint(high);
        if get_finished_fraction(time) >= 1.0 { high = time } else { low = time }
    }
    Some(high)
}
