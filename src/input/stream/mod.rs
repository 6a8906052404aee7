//! Turns a file that must be read sequentially into blocks of whole records.

mod blocks;
mod shard_range;
mod text_reader;

pub(super) use blocks::{Block, BlockReader};
pub(super) use shard_range::{SkippedMembers, count_skipped_lines};
pub(super) use text_reader::StreamContext;
