//! A discrete-event simulator that runs the live coordinator, rate estimator and policies in virtual time.
//!
//! Only the workers are modelled: a claim takes the time that a [`JobModel`] gives it, and no byte is read.

mod cluster;
mod job;
mod model;
mod policy;
mod round_cost;
mod speculation;

pub(crate) use self::cluster::simulate_jobs;
pub(crate) use self::job::JobOutcome;
pub(crate) use self::model::{CoreSharing, JobModel};
pub use self::policy::SimulatedPolicy;
pub use self::round_cost::time_round;
pub(crate) use self::speculation::AttemptResult;
