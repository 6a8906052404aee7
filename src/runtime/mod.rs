//! Executes a schedule on threads: the pool, the worker's and the coordinator's loops, and artificial speeds.
//!
//! This layer does not know what a grain represents; a [`Work`] implementation does. `docs/scheduler.md` follows a run
//! from start to finish.

mod affinity;
mod cancel;
mod clock;
mod context;
mod cores;
mod hooks;
mod instance;
#[cfg(test)]
mod model_tests;
mod parts;
mod placement;
mod pool;
mod rayon_scheduler;
mod run;
mod run_state;
mod shared_state;
mod throttle;
mod work;
mod worker;

#[cfg(feature = "lab")]
pub(crate) use affinity::check_allowed;
pub use affinity::{get_allowed_cpus, set_thread_affinity};
pub use cancel::CancelToken;
pub(crate) use context::{enter, install};
pub use cores::{Core, CoreClass, measure_cores};
pub(crate) use hooks::Hooks;
pub use hooks::Progress;
pub(crate) use instance::Runtime;
pub use parts::{get_current_worker_count, map_parts};
pub use placement::Pin;
pub(crate) use placement::Placement;
pub(crate) use run::Run;
pub(crate) use throttle::ThrottleConfig;
pub(crate) use work::{Claim, Work};
