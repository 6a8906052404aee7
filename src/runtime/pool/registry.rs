//! The pool's threads: their main loop, their wake-ups and their affinity.

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam::utils::CachePadded;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use super::dispatcher::{Dispatcher, Request};
use super::task::Task;
use crate::os::affinity::ThreadId;
use crate::runtime::placement::Placement;
use crate::{Error, Result};

/// How long a thread spins before it parks. Unparking it costs about as much.
const SPIN_TIME: Duration = Duration::from_micros(20);

thread_local! {
    /// On a pool thread, the address of its registry and its index.
    static CURRENT_THREAD: Cell<Option<(*const Registry, usize)>> = const { Cell::new(None) };
}

/// Spins until `is_ready` returns `true` or [`SPIN_TIME`] has passed. Returns the last result.
pub(crate) fn spin_until(mut is_ready: impl FnMut() -> bool) -> bool {
    let mut start = None;
    while !is_ready() {
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME {
            return false;
        }
        std::hint::spin_loop();
    }
    true
}

/// Starts a rayon pool whose threads first call `on_start` with their index. Returns it with the threads' handles.
pub(crate) fn build_rayon_pool(
    thread_count: usize,
    stack_size: Option<usize>,
    on_start: impl Fn(usize) + Send + Sync + 'static,
) -> Result<(ThreadPool, Vec<Thread>)> {
    let mut handles = Vec::with_capacity(thread_count);
    let spawn = |rayon_thread: rayon::ThreadBuilder| {
        let builder = thread::Builder::new().name(format!("forseti-{}", rayon_thread.index()));
        let builder = stack_size.into_iter().fold(builder, thread::Builder::stack_size);
        builder.spawn(|| rayon_thread.run()).map(|handle| handles.push(handle.thread().clone()))
    };
    let pool = ThreadPoolBuilder::new().num_threads(thread_count).start_handler(on_start).spawn_handler(spawn).build();
    Ok((pool.map_err(Error::thread_spawn)?, handles))
}

/// One thread per worker. The threads exit when the pool is dropped.
pub(crate) struct Pool {
    registry: Arc<Registry>,
    rayon_pool: Option<ThreadPool>,
}

struct Registry {
    placement: Placement,
    threads: Box<[CachePadded<ThreadInfo>]>,
    state: Mutex<PoolState>,
    /// Twice the number of idle and waiting threads other than thread 0, plus 1 if thread 0 is idle. So the value
    /// exceeds a task's `min_thread` exactly if some thread could serve that task.
    idle_summary: AtomicUsize,
    /// Counts the requests that entered the backlog, so that a waiting thread can spin on it.
    backlog_generation: AtomicUsize,
    rayon_thread_count: AtomicUsize,
    /// The thread that was fastest in the latest run over files.
    fastest_thread: AtomicUsize,
    is_shut_down: AtomicBool,
}

#[derive(Default)]
struct ThreadInfo {
    handle: OnceLock<Thread>,
    is_notified: AtomicBool,
    should_poll_rayon: AtomicBool,
    /// The thread's identifier and CPU, if it is pinned.
    pin: OnceLock<(ThreadId, usize)>,
    is_unpinned: AtomicBool,
}

struct PoolState {
    dispatcher: Dispatcher<Arc<Task>>,
    waiters: Vec<Waiter>,
    /// The thread that was last asked to look for rayon jobs.
    poll_cursor: usize,
}

/// A thread that is idle inside a task. It may serve tasks nested in that one, which must end before it can anyway.
struct Waiter {
    handle: Thread,
    thread: Option<usize>,
    task: Arc<Task>,
}

impl Pool {
    pub(crate) fn start(placement: &Placement, stack_size: Option<usize>) -> Result<Pool> {
        let thread_count = placement.worker_count;
        let registry = Arc::new(Registry {
            placement: placement.clone(),
            threads: (0..thread_count).map(|_| CachePadded::default()).collect(),
            state: Mutex::new(PoolState {
                dispatcher: Dispatcher::new(thread_count),
                waiters: Vec::new(),
                poll_cursor: 0,
            }),
            idle_summary: AtomicUsize::new(2 * thread_count - 1),
            backlog_generation: AtomicUsize::new(0),
            rayon_thread_count: AtomicUsize::new(0),
            fastest_thread: AtomicUsize::new(0),
            is_shut_down: AtomicBool::new(false),
        });
        let on_start = {
            let registry = Arc::clone(&registry);
            move |thread| registry.run_thread(thread)
        };
        let (rayon_pool, handles) =
            build_rayon_pool(thread_count, stack_size, on_start).inspect_err(|_| registry.shut_down())?;
        for (info, handle) in registry.threads.iter().zip(handles) {
            info.handle.get_or_init(|| handle);
        }
        Ok(Pool { registry, rayon_pool: Some(rayon_pool) })
    }

    /// Calls `body` with a task through which it can request threads to run `helper`. Returns when `body` and every
    /// call of `helper` have returned, and resumes the first panic of either.
    ///
    /// If `is_caller_working`, a caller from outside the pool substitutes for thread 0, which then stays idle.
    pub(crate) fn open_task<R>(
        &self,
        is_caller_working: bool,
        helper: &(dyn Fn(usize) + Sync),
        body: impl FnOnce(TaskHandle) -> R,
    ) -> R {
        let min_thread = match self.get_current_thread() {
            Some(_) => Task::get_current_min_thread(),
            None => usize::from(is_caller_working),
        };
        let registry = &self.registry;
        let body = |task: &Arc<Task>| body(TaskHandle { registry: Arc::clone(registry), task: Arc::clone(task) });
        Task::open_scope(helper, min_thread, body, |task| {
            registry.update_state(|state| state.dispatcher.withdraw_requests(task));
            spin_until(|| !task.has_threads_inside());
        })
    }

    /// Returns the index of the calling thread, if it belongs to this pool.
    pub(crate) fn get_current_thread(&self) -> Option<usize> {
        self.registry.get_current_thread()
    }

    #[inline]
    pub(crate) fn has_idle_thread(&self) -> bool {
        self.registry.idle_summary.load(Relaxed) > Task::get_current_min_thread()
    }

    pub(crate) fn get_fastest_thread(&self) -> usize {
        self.registry.fastest_thread.load(Relaxed)
    }

    pub(crate) fn set_fastest_thread(&self, thread: usize) {
        self.registry.fastest_thread.store(thread, Relaxed);
    }

    pub(crate) fn get_pinned_cpu(&self, thread: usize) -> Option<usize> {
        self.registry.threads[thread].pin.get().map(|&(_, cpu)| cpu)
    }

    /// Lets a pinned `thread` run on any of the engine's CPUs, until it calls [`restore_pin`](Self::restore_pin).
    pub(crate) fn unpin_thread(&self, thread: usize) {
        let info = &self.registry.threads[thread];
        if let Some((id, _)) = info.pin.get()
            && !info.is_unpinned.load(Relaxed)
            && id.set_affinity(&self.registry.placement.cpus).is_ok()
        {
            info.is_unpinned.store(true, Release);
        }
    }

    /// Pins the calling thread, which has index `thread`, again if it was unpinned.
    pub(crate) fn restore_pin(&self, thread: usize) {
        if self.registry.threads[thread].is_unpinned.swap(false, Acquire) {
            self.registry.placement.apply_worker_affinity(thread);
        }
    }

    /// Has idle threads look for rayon jobs, and returns whether rayon seems to need more threads.
    ///
    /// Rayon cannot wake the pool's threads, so a caller that waits for user code must call this periodically. Each
    /// call wakes one more thread than are running rayon jobs, so their number doubles until the cores are full.
    pub(crate) fn poll_rayon_jobs(&self) -> bool {
        let registry = &self.registry;
        if self.get_current_thread().is_some() {
            while rayon::yield_local() == Some(Yield::Executed) {}
        }
        let running_count = registry.rayon_thread_count.load(Relaxed);
        let free_core_count = registry.placement.count_cores().saturating_sub(running_count);
        let max_count = (running_count + 1).min(free_core_count).max(1);
        let threads = registry.update_state(|state| state.select_polling_threads(registry.threads.len(), max_count));
        for &thread in &threads {
            registry.threads[thread].should_poll_rayon.store(true, Relaxed);
            registry.wake_thread(thread);
        }
        running_count > 0 && free_core_count > 0 && !threads.is_empty()
    }

    /// Waits inside the current task until `is_woken` returns `true` or `timeout` has passed. Whoever makes `is_woken`
    /// true must then unpark this thread. Returns early after serving a nested task or running rayon jobs.
    pub(crate) fn wait_in_task(&self, is_woken: impl Fn() -> bool, timeout: Duration) {
        let (registry, handle, thread) = (&self.registry, thread::current(), self.get_current_thread());
        let task = Task::get_current().expect("the thread is inside a task");
        let take_nested_request =
            |state: &mut PoolState| state.dispatcher.take_from_backlog(|request| request.task.is_nested_in(&task));

        let generation = registry.backlog_generation.load(Relaxed);
        let request = registry.update_state(|state| {
            take_nested_request(state).or_else(|| {
                state.waiters.push(Waiter { handle: handle.clone(), thread, task: Arc::clone(&task) });
                None
            })
        });
        let request = request.or_else(|| {
            if !spin_until(|| is_woken() || registry.backlog_generation.load(Relaxed) != generation) {
                thread::park_timeout(timeout);
            }
            registry.update_state(|state| {
                state.waiters.retain(|waiter| waiter.handle.id() != handle.id());
                take_nested_request(state)
            })
        });
        if let Some(request) = request {
            request.task.run_helper(request.worker, || ());
        } else if thread.is_some_and(|thread| registry.threads[thread].should_poll_rayon.swap(false, Relaxed)) {
            registry.run_rayon_jobs();
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A process cannot end before its threads have run, which a pinned thread on a contended CPU does late.
        (0..self.registry.threads.len()).for_each(|thread| self.unpin_thread(thread));
        // Rayon is terminated first, so that the threads exit without entering its idle loop.
        self.rayon_pool = None;
        self.registry.shut_down();
    }
}

/// Requests threads for an open task. After the task is closed, requests have no effect.
#[derive(Clone)]
pub(crate) struct TaskHandle {
    registry: Arc<Registry>,
    task: Arc<Task>,
}

impl TaskHandle {
    /// Requests a thread to run the task as `worker`. Returns `false` if no thread is idle, so that the request waits.
    pub(crate) fn request_worker(&self, worker: usize) -> bool {
        let (registry, task) = (&self.registry, &self.task);
        let (thread, waiter) = registry.update_state(|state| {
            if task.is_closed() {
                return (None, None);
            }
            let request = Request { task: Arc::clone(task), worker, min_thread: task.min_thread };
            if let Some(thread) = state.dispatcher.submit_request(request) {
                return (Some(thread), None);
            }
            registry.backlog_generation.fetch_add(1, Relaxed);
            let index = state.waiters.iter().position(|waiter| task.is_nested_in(&waiter.task));
            (None, index.map(|index| state.waiters.swap_remove(index)))
        });
        waiter.inspect(|waiter| waiter.handle.unpark());
        thread.inspect(|&thread| registry.wake_thread(thread)).is_some()
    }

    /// Returns whether a request of this task is waiting for a thread.
    pub(crate) fn has_waiting_request(&self) -> bool {
        self.registry.state.lock().dispatcher.is_in_backlog(&self.task)
    }

    /// Withdraws one waiting request, so that the caller can serve it, and returns its worker index.
    pub(crate) fn take_waiting_request(&self) -> Option<usize> {
        let request = self.registry.state.lock().dispatcher.take_from_backlog(|request| request.task == self.task);
        request.map(|request| request.worker)
    }
}

impl Registry {
    /// The main loop of the thread with index `thread`.
    fn run_thread(&self, thread: usize) {
        let info = &self.threads[thread];
        info.handle.get_or_init(thread::current);
        if let Some(cpu) = self.placement.apply_worker_affinity(thread) {
            info.pin.get_or_init(|| (ThreadId::get_current(), cpu));
        }
        CURRENT_THREAD.set(Some((self, thread)));
        let release_thread = || self.update_state(|state| state.dispatcher.release_thread(thread));

        // Pairs with `shut_down`, which may not have seen `handle` if the pool failed to start.
        drop(self.state.lock());
        while !self.is_shut_down.load(Acquire) {
            if !spin_until(|| info.is_notified.load(Relaxed)) {
                while !info.is_notified.load(Relaxed) {
                    thread::park();
                }
            }
            info.is_notified.swap(false, AcqRel);
            loop {
                if let Some(request) = self.update_state(|state| state.dispatcher.accept_offer(thread)) {
                    request.task.run_helper(request.worker, release_thread);
                    // The task may have left jobs behind with `rayon::spawn`.
                    info.should_poll_rayon.store(rayon_core::current_thread_has_pending_tasks() == Some(true), Relaxed);
                } else if info.should_poll_rayon.swap(false, Relaxed)
                    && self.update_state(|state| state.dispatcher.start_polling(thread))
                {
                    self.run_rayon_jobs();
                    release_thread();
                } else {
                    break;
                }
            }
        }
        CURRENT_THREAD.set(None);
    }

    fn run_rayon_jobs(&self) {
        self.rayon_thread_count.fetch_add(1, Relaxed);
        let run_job = || rayon::yield_now() == Some(Yield::Executed);
        if run_job() {
            while spin_until(run_job) {}
        }
        self.rayon_thread_count.fetch_sub(1, Relaxed);
    }

    fn get_current_thread(&self) -> Option<usize> {
        CURRENT_THREAD.get().filter(|&(registry, _)| std::ptr::eq(registry, self)).map(|(_, thread)| thread)
    }

    fn update_state<R>(&self, update: impl FnOnce(&mut PoolState) -> R) -> R {
        let mut state = self.state.lock();
        let result = update(&mut state);
        let idle_count = state.dispatcher.count_available() + state.waiters.len();
        self.idle_summary.store(2 * idle_count - usize::from(state.dispatcher.is_available(0)), Relaxed);
        result
    }

    fn wake_thread(&self, thread: usize) {
        let info = &self.threads[thread];
        info.is_notified.swap(true, AcqRel);
        info.handle.get().map(Thread::unpark);
    }

    fn shut_down(&self) {
        self.update_state(|_| self.is_shut_down.store(true, Release));
        (0..self.threads.len()).for_each(|thread| self.wake_thread(thread));
    }
}

impl PoolState {
    /// Selects up to `max_count` idle or waiting threads, round-robin, so that a rayon broadcast reaches all of them.
    fn select_polling_threads(&mut self, thread_count: usize, max_count: usize) -> Vec<usize> {
        let is_waiting = |thread| self.waiters.iter().any(|waiter| waiter.thread == Some(thread));
        let threads: Vec<_> = (1..=thread_count)
            .map(|offset| (self.poll_cursor + offset) % thread_count)
            .filter(|&thread| self.dispatcher.is_available(thread) || is_waiting(thread))
            .take(max_count)
            .collect();
        self.poll_cursor = threads.last().copied().unwrap_or(self.poll_cursor);
        threads
    }
}
