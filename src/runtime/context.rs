//! Runs a closure on an engine's pool, and makes that engine current for the calls of `map_parts` inside it.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::clock::Clock;
use super::hooks::Hooks;
use super::instance::Runtime;
use super::shared_state::{Signal, compute_retry_delay};
use crate::Result;
use crate::schedule::{Seconds, Trace, WorkerTrace};

/// The maximum time before an idle thread notices the rayon jobs of a merge.
const MAX_RAYON_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How long a merge waits for a pool thread before it runs on the calling thread.
const POOL_THREAD_TIMEOUT: Seconds = 0.005;

thread_local! {
    static CURRENT_CONTEXT: RefCell<Option<Arc<MergeContext>>> = const { RefCell::new(None) };
}

/// The engine whose `Job::merge` or `Engine::install` is running.
pub(super) struct MergeContext {
    pub(super) runtime: Arc<Runtime>,
    pub(super) hooks: Hooks,
    /// The clock of the run that the merge belongs to.
    pub(super) clock: Clock,
    /// The trace that merge segments are added to, if there is an observer.
    pub(super) trace: Option<Mutex<Trace>>,
}

impl MergeContext {
    /// Creates a context that adds to `trace`.
    pub(super) fn new(runtime: &Arc<Runtime>, hooks: &Hooks, clock: Clock, trace: Option<Trace>) -> Arc<MergeContext> {
        let (runtime, hooks) = (Arc::clone(runtime), hooks.clone());
        Arc::new(MergeContext { runtime, hooks, clock, trace: trace.map(Mutex::new) })
    }

    /// Returns the calling thread's context, or one for the global engine.
    pub(super) fn get_current() -> Arc<MergeContext> {
        let create_global = || MergeContext::new(Runtime::get_global(), &Hooks::default(), Clock::start(), None);
        CURRENT_CONTEXT.with_borrow(Option::clone).unwrap_or_else(create_global)
    }

    /// Calls `body` on this thread, with this as the current context.
    pub(super) fn enter<R>(self: &Arc<Self>, body: impl FnOnce() -> R) -> R {
        let _guard = RestoreContext(CURRENT_CONTEXT.replace(Some(Arc::clone(self))));
        body()
    }

    /// Calls `body` in this context on the fastest pool thread, or on this thread if the pool has none to spare.
    pub(super) fn run_on_pool<R: Send>(self: &Arc<Self>, body: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        if self.runtime.placement.is_inline {
            return self.enter(body);
        }
        let pool = self.runtime.get_pool()?;
        if pool.get_current_thread().is_some() {
            return self.enter(body);
        }

        let (body, result, done) = (Mutex::new(Some(body)), Mutex::new(None), Signal::default());
        done.register_thread();
        let run_body = |_| {
            let _guard = NotifyOnDrop(&done);
            let body = body.lock().take().expect("only one worker is requested");
            *result.lock() = Some(self.enter(body));
        };
        pool.open_task(false, &run_body, |task| {
            let (mut backoff_clock, mut is_waiting) = (Clock::start(), !task.request_worker(pool.get_fastest_thread()));
            while !done.is_set() {
                std::thread::park_timeout(compute_retry_delay(backoff_clock.get_time()).min(MAX_RAYON_POLL_INTERVAL));
                if is_waiting && backoff_clock.get_time() > POOL_THREAD_TIMEOUT {
                    is_waiting = false;
                    task.take_waiting_request().map(run_body);
                } else if !done.is_set() && pool.poll_rayon_jobs() {
                    backoff_clock = Clock::start();
                }
            }
        });
        result.into_inner().expect("`body` returned")
    }

    pub(super) fn take_trace(&self) -> Option<Trace> {
        self.trace.as_ref().map(|trace| std::mem::take(&mut *trace.lock()))
    }
}

/// Calls `body` on the pool of `runtime`, and makes `runtime` current.
pub(crate) fn install<R: Send>(
    runtime: &Arc<Runtime>,
    hooks: &Hooks,
    body: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    observe_context(runtime, hooks, |context| context.run_on_pool(body))
}

/// Calls `body` on this thread, and makes `runtime` current.
pub(crate) fn enter<R>(runtime: &Arc<Runtime>, hooks: &Hooks, body: impl FnOnce() -> R) -> R {
    observe_context(runtime, hooks, |context| context.enter(body))
}

/// Calls `body` with a new context. If `map_parts` runs in it, the observer receives a trace with no map phase.
fn observe_context<R>(runtime: &Arc<Runtime>, hooks: &Hooks, body: impl FnOnce(&Arc<MergeContext>) -> R) -> R {
    let create_trace = || Trace {
        grain: 1,
        workers: vec![WorkerTrace::default(); runtime.placement.worker_count],
        ..Trace::default()
    };
    let context = MergeContext::new(runtime, hooks, Clock::start(), hooks.observer.is_some().then(create_trace));
    let result = body(&context);
    if let Some((observer, trace)) = hooks.observer.as_ref().zip(context.take_trace())
        && trace.workers.iter().any(|worker| !worker.merge_segments.is_empty())
    {
        observer(Trace { merge_time: context.clock.get_time(), ..trace });
    }
    result
}

struct RestoreContext(Option<Arc<MergeContext>>);

impl Drop for RestoreContext {
    fn drop(&mut self) {
        CURRENT_CONTEXT.set(self.0.take());
    }
}

struct NotifyOnDrop<'a>(&'a Signal);

impl Drop for NotifyOnDrop<'_> {
    fn drop(&mut self) {
        self.0.notify();
    }
}
