//! The threads and throttles that an engine's runs share.

use std::env::{self, VarError};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::placement::{Pin, Placement};
use super::pool::Pool;
use super::rayon_scheduler::RayonScheduler;
use super::throttle::ThrottleConfig;
use crate::{Error, Result};

/// The environment variable that sets the worker count of the global engine.
const THREADS_VARIABLE: &str = "FORSETI_THREADS";

static GLOBAL_RUNTIME: OnceLock<Arc<Runtime>> = OnceLock::new();

/// The execution resources of one engine. Threads start on first use.
pub(crate) struct Runtime {
    pub(crate) placement: Placement,
    pub(crate) throttles: ThrottleConfig,
    stack_size: Option<usize>,
    pool: OnceLock<Pool>,
    rayon_scheduler: OnceLock<RayonScheduler>,
    is_rayon_scheduler_reserved: AtomicBool,
    /// Serializes attempts to start threads.
    start_lock: Mutex<()>,
}

impl Runtime {
    pub(crate) fn new(placement: Placement, throttles: ThrottleConfig, stack_size: Option<usize>) -> Arc<Runtime> {
        let (pool, rayon_scheduler, is_rayon_scheduler_reserved, start_lock) = Default::default();
        Arc::new(Runtime {
            placement,
            throttles,
            stack_size,
            pool,
            rayon_scheduler,
            is_rayon_scheduler_reserved,
            start_lock,
        })
    }

    /// Returns the runtime of the global engine, creating it if necessary.
    ///
    /// # Panics
    /// If `FORSETI_THREADS` is invalid.
    pub(crate) fn get_global() -> &'static Arc<Runtime> {
        GLOBAL_RUNTIME.get_or_init(|| {
            let placement = read_threads_variable().and_then(|count| Placement::new(count, None, Pin::Off));
            let placement = placement.unwrap_or_else(|error| panic!("invalid {THREADS_VARIABLE}: {error}"));
            Runtime::new(placement, ThrottleConfig::default(), None)
        })
    }

    /// Makes this the runtime of the global engine. Returns `false` if there already is one.
    pub(crate) fn set_global(self: &Arc<Runtime>) -> bool {
        GLOBAL_RUNTIME.set(Arc::clone(self)).is_ok()
    }

    /// Returns whether a call that the current thread made now could get a helper.
    #[inline]
    pub(crate) fn has_idle_worker(&self) -> bool {
        self.placement.worker_count > 1 && self.pool.get().is_none_or(Pool::has_idle_thread)
    }

    /// Returns the thread pool, starting it if necessary.
    pub(super) fn get_pool(&self) -> Result<&Pool> {
        self.get_or_start(&self.pool, Pool::start)
    }

    /// Returns the index of the calling thread, if it belongs to the pool.
    pub(super) fn get_current_thread(&self) -> Option<usize> {
        self.pool.get()?.get_current_thread()
    }

    /// Reserves the threads of the `rayon` policy, unless another run has them.
    pub(super) fn reserve_rayon_scheduler(&self) -> Option<RayonReservation<'_>> {
        (!self.is_rayon_scheduler_reserved.swap(true, Relaxed)).then(|| RayonReservation(self))
    }

    fn get_or_start<'a, T>(
        &self,
        cell: &'a OnceLock<T>,
        start: fn(&Placement, Option<usize>) -> Result<T>,
    ) -> Result<&'a T> {
        if let Some(threads) = cell.get() {
            return Ok(threads);
        }
        let _guard = self.start_lock.lock();
        match cell.get() {
            Some(threads) => Ok(threads),
            None => start(&self.placement, self.stack_size).map(|threads| cell.get_or_init(|| threads)),
        }
    }
}

/// One run's exclusive use of the threads of the `rayon` policy.
pub(super) struct RayonReservation<'a>(&'a Runtime);

impl RayonReservation<'_> {
    pub(super) fn get_scheduler(&self) -> Result<&RayonScheduler> {
        self.0.get_or_start(&self.0.rayon_scheduler, RayonScheduler::start)
    }
}

impl Drop for RayonReservation<'_> {
    fn drop(&mut self) {
        self.0.is_rayon_scheduler_reserved.store(false, Relaxed);
    }
}

/// Returns the value of `FORSETI_THREADS`, or `None` if it is unset, empty or 0.
fn read_threads_variable() -> Result<Option<usize>> {
    match env::var(THREADS_VARIABLE).as_deref().map(str::trim) {
        Ok("" | "0") | Err(VarError::NotPresent) => Ok(None),
        Ok(text) => text.parse().map(Some).map_err(|_| Error::setting(format!("expected a number, got {text:?}"))),
        Err(error) => Err(Error::setting(error.to_string())),
    }
}
