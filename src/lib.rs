//! A parallel map that needs no tuning, and a data engine for large files. Both rebalance while they run, so that fast
//! and slow cores, and cheap and costly items, finish together.
//!
//! # Slices, vectors and ranges
//!
//! [`map`] and [`fold`] need no set-up. Results come in order, closures may borrow, and the `try_` forms return the
//! error of the lowest index.
//!
//! ```
//! let lines = ["to be", "or not", "to be"];
//! let lengths: Vec<usize> = forseti::map(&lines, |line| line.len());
//! let total: usize = forseti::fold(&lengths, || 0, |sum, len| sum + len, |a, b| a + b);
//! assert_eq!(total, 16);
//! ```
//!
//! A [`Source`] can also be a tuple of sources, [`enumerate`], [`chunks`] or [`chunks_mut`]. There are also
//! [`filter_map`], [`flat_map`] and [`find_map`], [`map_with`] for a state per worker, [`fold_ordered`] for floats, and
//! [`map_iter`] for any iterator. Each is a method of [`Engine`] too, for other settings.
//!
//! # Files and streams
//!
//! An [`Input`] is files, directories or a reader, compressed or not. Its lines are mapped and folded in the same way.
//!
//! ```
//! use forseti::{Engine, Input};
//!
//! let input = Input::bytes("notes.txt", "one\ntwo\nthree\n"); // or Input::paths(["logs/"])?
//! let lengths = Engine::global().map_lines(&input, |line| line.len())?;
//! assert_eq!(lengths, [3, 3, 5]);
//! # Ok::<(), forseti::Error>(())
//! ```
//!
//! # Jobs
//!
//! A [`Job`] sees a [`Batch`] of whole records at a time, with a state per worker and a merge. The speed of the
//! built-in jobs lives in [`scan`] and [`table`], so your own get it too.
//!
//! ```
//! use forseti::table::{Counts, Selection};
//! use forseti::{Batch, Engine, Input, Job, Result, Worker};
//!
//! struct Words;
//!
//! impl Job for Words {
//!     type State = Counts;
//!     type Output = Vec<(Vec<u8>, u64)>;
//!
//!     fn start(&self, worker: &Worker<'_>) -> Counts {
//!         Counts::new(worker)
//!     }
//!
//!     fn process(&self, counts: &mut Counts, batch: &Batch<'_>) -> Result<()> {
//!         forseti::scan::words(batch.bytes(), |text, words| counts.count(text, words))
//!     }
//!
//!     fn merge(&self, states: Vec<Counts>) -> Result<Self::Output> {
//!         Counts::merge(states)?.select(Selection::default())
//!     }
//! }
//!
//! let table = Engine::global().run(&Words, &Input::bytes("play.txt", "be or be"))?;
//! assert_eq!(table, [(b"be".to_vec(), 2), (b"or".to_vec(), 1)]);
//! # Ok::<(), forseti::Error>(())
//! ```
//!
//! # Side effects
//!
//! The library prints nothing, installs no signal handler, pins only when [asked](EngineBuilder::pin), never changes
//! the caller's affinity, and uses no CPU between calls. With `default-features = false` it brings no argument parser,
//! regex engine or codec.

extern crate self as forseti;

mod engine;
mod error;
#[cfg(feature = "fields")]
pub mod fields;
#[cfg(feature = "fields")]
mod format;
#[cfg(test)]
mod fuzz;
pub mod input;
#[doc(hidden)]
pub mod os;
pub mod output;
#[cfg(feature = "fields")]
pub mod query;
mod runtime;
pub mod scan;
pub mod schedule;
pub mod table;
pub mod units;

#[cfg(feature = "jobs")]
#[path = "../jobs/mod.rs"]
pub mod jobs;
#[cfg(feature = "lab")]
pub mod lab;
#[cfg(feature = "lab")]
mod sim;

pub use crate::engine::{
    Chunks, ChunksMut, Engine, EngineBuilder, Enumerate, Job, Source, Worker, chunks, chunks_mut, enumerate,
};
pub use crate::engine::{
    filter_map, find_map, flat_map, fold, fold_batches, fold_lines, fold_ordered, fold_with, for_each, map, map_iter,
    map_lines, map_stream, map_with, run, stream, try_fold, try_fold_lines, try_for_each, try_map, try_map_iter,
    try_map_lines, try_map_with,
};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::input::{Batch, Input};
pub use crate::runtime::{
    CancelToken, Core, CoreClass, Pin, Progress, get_allowed_cpus, get_current_worker_count, map_parts, measure_cores,
    set_thread_affinity,
};
pub use crate::schedule::Policy;

/// Runs the Rust examples of the README and the manual as doctests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
#[cfg_attr(feature = "lab", doc = include_str!("../docs/comparing.md"))]
#[doc = include_str!("../docs/queries.md")]
struct Manual;
