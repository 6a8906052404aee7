//! The sink of `freq` and `stats`: groups rows by key, aggregates each group, and prints the groups as a table.
//!
//! The hash table returns a group index for each row, and every accumulator then updates one column of state in a loop
//! of its own. Each aggregate function, in `function/`, names the accumulators that it needs and computes its result
//! from them, so functions of one field share their state. Spill files and partial states hold the same serialized
//! accumulators.

mod aggregated;
mod function;
mod list;
mod partial;
mod print;
mod ranking;
mod schema;
mod sink;
mod state;
#[cfg(test)]
mod tests;

pub use aggregated::Aggregated;
pub use list::Aggregates;
pub use partial::{PartialHeader, PartialReader, Provenance};
pub use ranking::{SortOrder, TableOptions};
pub use schema::KeyColumns;
pub use sink::{AggregateSink, AggregateState};
