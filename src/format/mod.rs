//! Dialects and headers: turns a batch of bytes into a [`ColumnBatch`], with a column for each requested [`Field`].
//!
//! A [`Projection`] holds the fields and the [`FormatOptions`]. It resolves them against the start of each file once,
//! and gives each worker a [`Parser`]. A format is a splitter in its own file, with a variant in `splitter.rs` and an
//! arm in `plan.rs`.

mod bits;
mod blanks;
mod column_batch;
mod field;
mod header;
mod json;
mod lines;
mod logfmt;
mod matches;
mod offsets;
mod options;
mod parser;
mod pattern;
mod plan;
mod projection;
mod quoting;
mod separated;
mod splitter;
mod survey;
#[cfg(test)]
mod tests;
mod unescape;
mod web_log;

pub(crate) use column_batch::{Column, ColumnBatch};
pub use field::Field;
pub(crate) use field::quote_cell;
pub(crate) use json::PathTrie;
pub use options::{FormatOptions, Syntax, TotalRow};
pub(crate) use parser::Parser;
pub use pattern::Pattern;
pub use plan::find_record_layout;
pub(crate) use projection::Projection;
pub(crate) use survey::{FileSurvey, survey_file};
