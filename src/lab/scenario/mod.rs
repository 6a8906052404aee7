//! Modelled machines: workers whose speeds change over time, their links, and the jobs that the simulator runs on them.

mod file;
mod jobs;
mod lists;
#[cfg(test)]
mod tests;
mod values;
mod workers;

pub use self::file::Scenario;
pub(super) use self::jobs::Workload;
pub use self::lists::{parse_links, parse_speeds};
pub(super) use self::values::MAX_WORKER_COUNT;
