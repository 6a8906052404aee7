//! The sources of a run, each of which turns claimed grains into batches of whole records.

mod cursor;
mod files;
mod interface;
mod plain;
mod sequential;
mod view;

pub(crate) use cursor::ReadCursor;
pub(super) use files::{FileAccess, FileGroup};
pub(super) use interface::SourceContext;
pub(crate) use interface::{BatchFn, GrainError, GrainSink, RecordSource};
pub(super) use plain::PlainFile;
pub(super) use sequential::SequentialSource;
