//! Partial states: the unmerged groups of one or more shards, as a file. `docs/statistics.md` specifies the format.
//!
//! The file is a sequence of frames, each escaped to be one line. So merging is an ordinary job over lines: it runs in
//! parallel, and reads compressed files, pipes and concatenated files.

mod frame;
mod header;
mod provenance;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use header::PartialHeader;
pub use provenance::Provenance;
pub use reader::PartialReader;
