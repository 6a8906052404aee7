//! Keyed aggregation and sorting, within a memory budget.
//!
//! A worker adds batches of keys to its own [`Table`]. [`Table::merge`] combines the tables into hash partitions, in
//! which each key occurs once, and the workers of a [`SharedTable`] also overflow into those while they run. Partitions
//! that exceed the [`Budget`] are spilled to disk, and aggregated one at a time when they are read. All ordering is
//! done by one external sort, [`Sorter`], on keys that are encoded to sort as bytes.
//!
//! ```
//! use forseti::table::{Budget, Counts, Selection};
//!
//! let mut counts = Counts::new(Budget::default());
//! forseti::scan::words(b"to be or not to be", |text, words| counts.count(text, words))?;
//! let top = Counts::merge(vec![counts])?.select(Selection { top: Some(2), ..Selection::default() })?;
//! assert_eq!(top, [(b"be".to_vec(), 2), (b"to".to_vec(), 2)]);
//! # Ok::<(), forseti::Error>(())
//! ```

// Summaries, rankings and key sets are used only by queries.
#![cfg_attr(not(feature = "fields"), allow(dead_code, unused_imports))]

mod budget;
mod bytes;
mod counting_sort;
mod counts;
mod groups;
mod key_set;
mod keys;
mod local;
mod map;
mod merged;
mod parallel;
mod partitions;
mod record;
mod record_keys;
mod sort;
mod spool;
mod summaries;
#[cfg(test)]
mod tests;
mod value;

pub use budget::Budget;
pub(crate) use bytes::append_prefix;
pub use counting_sort::sort_by_bucket;
pub(crate) use counts::encode_descending;
pub use counts::{Counts, Order, Selection};
pub(crate) use groups::GroupRef;
pub(crate) use key_set::KeySet;
pub(crate) use keys::terminate_column;
pub use keys::{Keys, split_columns};
pub use local::{SharedTable, Table};
pub use merged::Merged;
pub use record::Record;
pub(crate) use record::{read_bytes, read_varint, write_bytes, write_varint};
pub(crate) use record_keys::RecordKeys;
pub use sort::{Sorted, Sorter};
pub use spool::{SpillFiles, Spool};
pub(crate) use summaries::Accumulator;
pub use summaries::Summaries;
pub use value::Value;
