//! The subcommands, one file each. `jobs.rs` registers the jobs, and `cli.rs` the tools.

mod columns;
pub mod compare;
pub mod cores;
mod count;
mod dedup;
mod freq;
pub mod generate;
pub mod grep;
pub mod jobs;
pub mod manual;
mod merge;
mod paper;
mod pipe;
mod select;
pub mod simulate;
mod stats;
mod wordcount;
