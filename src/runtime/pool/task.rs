//! A borrowed closure that pool threads may enter until its caller closes it.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, Thread};

use parking_lot::Mutex;

type HelperFn<'a> = dyn Fn(usize) + Sync + 'a;

/// The bit of [`Task::status`] that is set once no thread may enter. The other bits count the threads inside.
const CLOSED: usize = 1 << (usize::BITS - 1);

thread_local! {
    /// The innermost task that this thread is executing.
    static CURRENT_TASK: RefCell<Option<Arc<Task>>> = const { RefCell::new(None) };
    /// The `min_thread` of that task, in a form that is cheaper to read.
    static CURRENT_MIN_THREAD: Cell<usize> = const { Cell::new(0) };
}

pub(super) struct Task {
    /// Not really `'static`: only a thread that is counted in `status` may dereference it.
    helper: *const HelperFn<'static>,
    status: AtomicUsize,
    caller: Thread,
    /// The task in which this one was opened.
    parent: Option<Arc<Task>>,
    /// The lowest index of a thread that may serve this task.
    pub(super) min_thread: usize,
    first_panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the pointer stands for a shared reference to a `Sync` closure.
unsafe impl Send for Task {}
// SAFETY: as above.
unsafe impl Sync for Task {}

impl PartialEq for Task {
    fn eq(&self, other: &Task) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Task {
    /// Opens a task for `helper` and calls `body`. Then closes the task, calls `on_close`, and waits for every thread
    /// that entered. Resumes the first panic of `body` or `helper`.
    pub(super) fn open_scope<R>(
        helper: &HelperFn<'_>,
        min_thread: usize,
        body: impl FnOnce(&Arc<Task>) -> R,
        on_close: impl FnOnce(&Arc<Task>),
    ) -> R {
        let task = Arc::new(Task {
            // SAFETY: only the lifetime changes, and this function neither returns nor unwinds while a thread is inside.
            helper: unsafe { std::mem::transmute::<&HelperFn<'_>, *const HelperFn<'static>>(helper) },
            status: AtomicUsize::new(0),
            caller: thread::current(),
            parent: Task::get_current(),
            min_thread,
            first_panic: Mutex::new(None),
        });
        let result = task.run_and_catch(|| body(&task));
        task.status.fetch_or(CLOSED, Relaxed);
        task.run_and_catch(|| on_close(&task));
        while task.status.load(Acquire) != CLOSED {
            thread::park();
        }
        let first_panic = task.first_panic.lock().take();
        match first_panic {
            Some(payload) => resume_unwind(payload),
            None => result.expect("`body` did not panic"),
        }
    }

    pub(super) fn get_current() -> Option<Arc<Task>> {
        CURRENT_TASK.with_borrow(Option::clone)
    }

    #[inline]
    pub(super) fn get_current_min_thread() -> usize {
        CURRENT_MIN_THREAD.get()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.status.load(Relaxed) & CLOSED != 0
    }

    pub(super) fn has_threads_inside(&self) -> bool {
        self.status.load(Relaxed) & !CLOSED != 0
    }

    /// Returns whether this task was opened, directly or not, inside `ancestor`.
    pub(super) fn is_nested_in(&self, ancestor: &Task) -> bool {
        std::iter::successors(self.parent.as_deref(), |task| task.parent.as_deref()).any(|task| task == ancestor)
    }

    /// Runs the closure as `worker` unless the task is closed. Calls `on_exit` in either case, before the caller of the
    /// task can return.
    pub(super) fn run_helper(self: &Arc<Task>, worker: usize, on_exit: impl FnOnce()) {
        if self.status.fetch_update(Acquire, Relaxed, |status| (status & CLOSED == 0).then_some(status + 1)).is_err() {
            return on_exit();
        }
        // SAFETY: this thread is counted in `status`, so the caller is still in `open_scope`, borrowing the closure.
        self.run_and_catch(|| unsafe { (*self.helper)(worker) });
        on_exit();
        if self.status.fetch_sub(1, Release) == CLOSED + 1 {
            self.caller.unpark();
        }
    }

    /// Calls `body` with this as the current task, and stores the first panic for the caller.
    fn run_and_catch<R>(self: &Arc<Task>, body: impl FnOnce() -> R) -> Option<R> {
        let outer = (CURRENT_TASK.replace(Some(Arc::clone(self))), CURRENT_MIN_THREAD.replace(self.min_thread));
        let outcome = catch_unwind(AssertUnwindSafe(body));
        CURRENT_TASK.set(outer.0);
        CURRENT_MIN_THREAD.set(outer.1);
        outcome.map_err(|payload| self.store_panic(payload)).ok()
    }

    fn store_panic(&self, payload: Box<dyn Any + Send>) {
        let mut first_panic = self.first_panic.lock();
        if first_panic.is_none() {
            *first_panic = Some(payload);
        } else {
            // Dropping a payload can panic again, and the caller must not unwind while threads are inside.
            drop(first_panic);
            let _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
        }
    }
}
