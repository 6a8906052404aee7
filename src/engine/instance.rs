//! The [`Engine`] type: its shared resources, and the settings that can differ between its clones.

use std::fmt;
use std::sync::Arc;

use super::budget::{MemoryBudget, MemoryReservation};
use super::job::Worker;
use crate::Result;
use crate::runtime::{self, CancelToken, Hooks, Progress, Run, Runtime};
use crate::schedule::policy::Forseti;
use crate::schedule::{Policy, Trace};

/// A pool of workers, and the policy that distributes work among them.
///
/// The threads start on first use, sleep between calls, and exit when the last clone is dropped. Clones share them, so
/// the `with_` methods are cheap enough to use for a single call. Nested and concurrent calls share them too.
#[derive(Clone)]
pub struct Engine {
    runtime: Arc<Runtime>,
    budget: Arc<MemoryBudget>,
    grain_size: Option<u64>,
    policy: Arc<dyn Policy>,
    hooks: Hooks,
}

impl Engine {
    pub(super) fn from_parts(runtime: Arc<Runtime>, budget: MemoryBudget, grain_size: Option<u64>) -> Engine {
        let policy = Arc::new(Forseti::default());
        Engine { runtime, budget: Arc::new(budget), grain_size, policy, hooks: Hooks::default() }
    }

    /// Returns an engine with the same workers and another policy.
    #[must_use]
    pub fn with_policy(&self, policy: Arc<dyn Policy>) -> Engine {
        Engine { policy, ..self.clone() }
    }

    /// Returns an engine whose runs over files and merges fail soon after `token`, or an earlier token, is cancelled.
    #[must_use]
    pub fn with_cancel(&self, token: &CancelToken) -> Engine {
        let mut engine = self.clone();
        engine.hooks.cancel_tokens.push(token.clone());
        engine
    }

    /// Returns an engine that calls `callback` on the calling thread, at most 20 times a second and when a run ends.
    #[must_use]
    pub fn with_progress(&self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Engine {
        let mut engine = self.clone();
        engine.hooks.on_progress = Some(Arc::new(callback));
        engine
    }

    /// Returns an engine that passes the [`Trace`] of each run to `observer`, on the calling thread.
    #[must_use]
    pub fn with_observer(&self, observer: impl Fn(Trace) + Send + Sync + 'static) -> Engine {
        let mut engine = self.clone();
        engine.hooks.observer = Some(Arc::new(observer));
        engine
    }

    /// Calls `task` so that table operations, [`map_parts`](crate::map_parts) and rayon calls inside it run on this
    /// engine's workers.
    ///
    /// If other calls occupy every worker, `task` runs on the calling thread, and its rayon calls use that thread's pool.
    pub fn install<R: Send>(&self, task: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        runtime::install(&self.runtime, &self.hooks, task)
    }

    /// Like [`install`](Engine::install), for a `task` that must stay on this thread and makes no rayon calls.
    #[cfg_attr(not(feature = "fields"), expect(dead_code, reason = "only queries call it"))]
    pub(crate) fn enter<R>(&self, task: impl FnOnce() -> R) -> R {
        runtime::enter(&self.runtime, &self.hooks, task)
    }

    /// Returns the number of workers.
    pub fn get_worker_count(&self) -> usize {
        self.runtime.placement.worker_count
    }

    /// Returns the CPUs that the workers run on.
    pub fn get_cpus(&self) -> &[usize] {
        &self.runtime.placement.cpus
    }

    /// Returns whether the engine pins its workers. Under [`Pin::Auto`](crate::Pin::Auto), a [`Trace`] shows whether the
    /// system allowed it.
    pub fn is_pinned(&self) -> bool {
        self.runtime.placement.is_pinned
    }

    /// Returns the artificial speed at which a worker never sleeps, or 0 if there are no artificial speeds.
    pub fn get_full_speed(&self) -> f64 {
        self.runtime.throttles.full_speed
    }

    /// Returns the resources of the worker with this index in a run that has the engine to itself.
    pub fn get_worker(&self, index: usize) -> Worker<'_> {
        self.budget.get_worker(index, 0)
    }

    /// Reserves part of the memory budget for one run.
    pub(crate) fn reserve_memory(&self) -> MemoryReservation<'_> {
        self.budget.reserve_memory()
    }

    /// Returns the grain size in bytes, if one was configured.
    pub(crate) fn get_grain_size(&self) -> Option<u64> {
        self.grain_size
    }

    /// Returns whether a call that the current thread made now could get a helper.
    #[inline]
    pub(crate) fn has_idle_worker(&self) -> bool {
        self.runtime.has_idle_worker()
    }

    /// Returns whether runs report to a progress callback or an observer.
    pub(crate) fn has_hooks(&self) -> bool {
        self.hooks.on_progress.is_some() || self.hooks.observer.is_some()
    }

    /// Creates a run whose grains represent `grain_size` bytes each.
    pub(crate) fn start_run(&self, grain_size: u64) -> Run<'_> {
        Run::new(&self.runtime, &self.hooks, Arc::clone(&self.policy), grain_size)
    }

    pub(super) fn get_runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("placement", &self.runtime.placement)
            .field("policy", &format_args!("{}", self.policy))
            .finish_non_exhaustive()
    }
}
