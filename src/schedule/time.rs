//! The unit of time.

/// A time since the start of a run, or a duration, real or simulated.
pub type Seconds = f64;
