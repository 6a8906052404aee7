//! Simulates the experiments of the Forseti paper and of ICMR, and checks the published claims against the results.

mod claims;
mod experiments;
mod summary;

pub use self::summary::simulate_paper;
