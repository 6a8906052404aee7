//! Decompression and transcoding. The decoders come from crates; the search for boundaries and the scheduling are here.
//!
//! A compressed file is a sequence of *members* that can be decoded independently: gzip members, zstd frames, or the
//! blocks of bzip2, xz and lz4. The members of a transcoded file are its lines. A pipe is decoded serially. A file is
//! decoded by a [`ParallelDecoder`].

#[cfg(feature = "codecs")]
mod bzip2;
#[cfg(feature = "codecs")]
mod encoded_lines;
#[cfg(feature = "codecs")]
mod gzip;
#[cfg(feature = "codecs")]
mod lz4;
#[cfg(feature = "codecs")]
mod lz4_blocks;
mod member;
mod parallel;
#[cfg_attr(not(feature = "codecs"), path = "disabled.rs")]
mod registry;
#[cfg(feature = "codecs")]
mod search;
#[cfg(feature = "codecs")]
mod serial;
#[cfg(all(test, feature = "codecs"))]
mod tests;
#[cfg(feature = "codecs")]
mod transcode;
#[cfg(feature = "codecs")]
mod xz;
#[cfg(feature = "zstd")]
mod zstd;

pub(super) use member::{END_POSITION, MemberIndex, find_boundary, has_several_members};
pub(crate) use parallel::Task;
pub(super) use parallel::{ParallelDecoder, TaskBudget, TaskScheduler};
pub(super) use registry::{Encoding, decompress, is_encoding_error, open_line_index, open_member_index, transcode};
