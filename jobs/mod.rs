//! The built-in jobs, each written against the public API alone.

mod count;
mod freq;
pub mod grep;
mod merge;
pub mod paper;
mod pipe;
mod stats;
mod wordcount;

pub use count::{Count, TextSize};
pub use freq::Freq;
pub use merge::{Merge, MergeOutput, MergeState};
pub use pipe::Pipe;
pub use stats::Stats;
pub use wordcount::WordCount;
