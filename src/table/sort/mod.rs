//! The external sort of records by their key bytes.
//!
//! In memory it is a sample sort: sampled keys divide the records into parts that fit a core's cache, and each part is
//! then gathered, sorted and formatted on its own, in parallel. A sorter that exceeds its budget writes its records to
//! disk as a sorted run, and the runs are merged, in several passes if there are too many to read at once.

mod buffer;
mod part;
mod runs;
mod sorted;
mod sorter;
mod splitters;

pub use sorted::Sorted;
pub use sorter::Sorter;
