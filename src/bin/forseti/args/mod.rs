//! The options that several commands share, one file per group.

pub mod common;
pub mod engine;
pub mod field;
pub mod format;
pub mod input;
pub mod output_format;
pub mod policy;
pub mod report;
pub mod speed;
pub mod sweep;
pub mod table;
pub mod values;
