//! Decides which worker processes which grains.
//!
//! This module has no threads, clocks or bytes. Work is a range of *grains* and time is an argument, so live runs and
//! the simulator drive the same code.
//!
//! The coordinator assigns *segments* of grains to each worker's queue. A worker installs one segment at a time in its
//! *slot* and *claims* grains from the front. Whenever a worker is *drained*, which means that it has no unclaimed
//! grains, the coordinator runs a rebalance *round*: a [`Policy`] computes each worker's share, and the coordinator
//! *cuts* the excess from the back of the slots and reassigns it.

mod claim;
mod coordinator;
pub mod policy;
mod rate;
mod round;
mod segment;
mod slot;
mod speed;
#[cfg(test)]
mod tests;
mod time;
mod trace;
mod worker_state;

pub(crate) use claim::ClaimSizer;
pub(crate) use coordinator::{Coordinator, CoordinatorConfig};
pub use round::{DispatchMode, Load, Policy, Round};
pub(crate) use slot::{Lease, Slot};
pub use speed::Speed;
pub use time::Seconds;
pub use trace::{Cut, ProcessedSegment, Trace, WorkerTrace};
