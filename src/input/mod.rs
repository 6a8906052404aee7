//! Turns files and streams into batches of whole records.
//!
//! An [`Input`] lists files. For each run, a *plan* assigns them to *sources*, which number their bytes as grains and
//! turn a claim of grains into [`Batch`]es. A plain file is split in place, wherever the claims fall. A pipe, or a
//! compressed or transcoded file, is decoded into *blocks* of whole records, and a block is then split as a file is.

mod batch;
mod buffer;
mod codec;
mod file;
mod file_set;
mod head;
mod layout;
mod line_count;
mod listing;
mod mapping;
mod mapping_opt_in;
mod pipe;
mod plan;
mod quote_index;
mod record_ends;
mod record_splitter;
mod shard;
mod signature;
mod snapshot;
mod source;
mod storage;
mod stream;

pub use batch::Batch;
pub(crate) use codec::Task;
pub use file_set::Input;
pub(crate) use head::LayoutFn;
#[cfg(feature = "fields")]
pub(crate) use layout::FooterRule;
pub use layout::{Head, Layout, Records};
pub use listing::{ListOptions, PathEntry};
pub(crate) use plan::{InputPlan, PlanOptions};
pub use shard::Shard;
#[cfg(feature = "fields")]
pub(crate) use signature::COMPRESSED_EXTENSIONS;
pub(crate) use source::{BatchFn, GrainError, GrainSink, ReadCursor};

pub use crate::scan::csv::CsvDialect;
