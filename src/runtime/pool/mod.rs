//! The thread pool that serves every run of an engine: files, slices and merges.
//!
//! # Tasks and requests
//!
//! A caller opens a [`Task`], which wraps a closure that takes a worker index, and *requests* workers one index at a
//! time. A request is not a promise. The thread may be starved or busy with another task, so the caller must be able
//! to finish alone. When it closes the task, unanswered requests are withdrawn, and it waits only for the threads that
//! entered. There is no start barrier, and nested and concurrent calls need no threads of their own.
//!
//! # The wake-up protocol
//!
//! One mutex guards the [`Dispatcher`](dispatcher::Dispatcher), in which each thread is idle or busy and has room for
//! one *offer*. A request becomes the offer of one idle thread, and only that thread is woken. If no thread is idle,
//! the request joins the *backlog*. A thread that finishes a request checks the backlog and marks itself idle in one
//! critical section. So a request is never in the backlog while a thread that may take it is idle.
//!
//! To wake a thread, the requester sets the thread's flag and then unparks it, after releasing the mutex. The thread
//! clears the flag before it looks for an offer, and an unpark that precedes the park makes the park return at once,
//! so no wake-up is lost. A thread spins on its flag briefly before it parks, which saves both system calls when calls
//! follow each other closely. `model_tests.rs` checks the protocol with loom.
//!
//! # Rayon
//!
//! The threads are also the workers of a rayon pool, so that rayon calls in a job's merge run on them. They never enter
//! rayon's own idle loop, for two reasons. Its cost is quadratic in the thread count. And a thread that waits in
//! `rayon::join` could pick up a request on top of its stack, and then wait for the run that it is itself blocking.
//! Instead a waiting caller periodically has idle threads look for rayon jobs; see [`Pool::poll_rayon_jobs`].

pub(super) mod dispatcher;
mod registry;
mod task;

pub(super) use self::registry::{Pool, TaskHandle, build_rayon_pool, spin_until};
