//! Runs one real job under several policies.

mod benchmark;
mod fingerprint;
mod runner;
mod spinners;

pub use self::benchmark::PolicyBenchmark;
pub(super) use self::benchmark::describe_oversubscription;
pub use self::runner::BenchmarkJobFn;
pub use self::spinners::BusyCpu;
