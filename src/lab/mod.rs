//! Compares scheduling policies, live or simulated, writes reports, and generates inputs.
//!
//! [`PolicyBenchmark`] runs a real job under several policies, and [`simulate_scenario`] does so in virtual time. Both
//! return a [`PolicyComparison`]. A [`Sweep`] repeats a comparison for several values of one parameter. A [`Report`] renders
//! any of these, or a single run.

mod comparison;
mod display;
pub mod generate;
mod ideal;
mod live;
mod machine;
mod paper;
mod provenance;
mod report;
mod run;
mod scenario;
mod simulation;
mod statistics;
mod sweep;

pub use self::comparison::{DEFAULT_RUN_COUNT, PolicyComparison};
pub use self::live::{BenchmarkJobFn, BusyCpu, PolicyBenchmark};
pub use self::machine::Machine;
pub use self::paper::simulate_paper;
pub use self::report::{Report, ReportFormat};
pub use self::scenario::{Scenario, parse_links, parse_speeds};
pub use self::simulation::simulate_scenario;
pub use self::sweep::{Sweep, SweepKey, SweepPoint};
pub use crate::sim::SimulatedPolicy;
#[doc(hidden)]
pub use crate::sim::time_round;
