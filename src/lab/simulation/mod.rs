//! Runs a scenario through the simulator, and compares the policies by the results.

mod runner;
#[cfg(test)]
mod tests;

pub(super) use self::runner::Simulation;
pub use self::runner::simulate_scenario;
