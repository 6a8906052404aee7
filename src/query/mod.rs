//! The record pipeline, on which `freq`, `stats`, `select`, `dedup` and `wordcount -f` are built.
//!
//! ```text
//! batch -> format -> column batch -> steps -> typed rows -> sink
//! ```
//!
//! [`Fields`](crate::fields::Fields) covers everything up to the rows, including the [`Steps`]. A [`Query`] pairs it
//! with a [`Sink`], and is a [`Job`](crate::Job). Every stage handles hundreds of rows per call, a column at a time.

mod aggregate;
mod bad_records;
mod column_survey;
mod dedup;
pub(crate) mod fields;
pub(crate) mod options;
mod ordered;
pub(crate) mod plan;
pub(crate) mod reader;
mod row_builder;
mod row_printer;
mod row_runs;
pub(crate) mod rows;
mod select;
mod shard_check;
mod shared_header;
mod sink;
mod step;
pub(crate) mod summary;
mod time;
mod top;
mod values;
mod words;

pub use aggregate::{
    AggregateSink, AggregateState, Aggregated, Aggregates, KeyColumns, PartialHeader, PartialReader, Provenance,
    SortOrder, TableOptions,
};
pub use column_survey::{ColumnSample, ColumnSurvey};
pub use dedup::Dedup;
pub use jiff::Timestamp;
pub use select::{Select, SelectOrder};
pub use sink::{Query, Sink};
pub use step::{Bucket, BucketScale, Condition, Length, Split, Steps, Substitution};
pub use time::TimeSyntax;
pub use words::{WordSink, WordSinkState};
