//! An [`Engine`] runs a [`Job`] over files, and maps or folds slices.

mod budget;
mod builder;
mod coalescer;
mod dispatcher;
mod files;
mod functions;
mod instance;
mod job;
mod lines;
mod ordered;
mod ordered_fold;
mod reorder;
mod shared_table;
mod slices;
mod tasks;
mod window;

pub use self::builder::EngineBuilder;
pub use self::functions::*;
pub use self::instance::Engine;
pub use self::job::{Job, Worker};
pub use self::slices::{Chunks, ChunksMut, Enumerate, Source, chunks, chunks_mut, enumerate};
