//! The accumulators that aggregate functions are computed from. All arithmetic is exact, so no result depends on the
//! order of the rows.

mod batch;
mod counter;
mod decimal_column;
mod encoding;
mod layout;
mod list_storage;
mod reducer;
mod scalar_storage;
mod tier;
mod units;

pub(super) use batch::NumberBatch;
pub(super) use counter::{Counter, MissingCount};
pub(super) use decimal_column::{DecimalColumn, GroupValues};
pub(super) use layout::{ColumnId, FieldType, NumberAccumulator, StateLayout, UpdateScratch};
pub(super) use list_storage::ListStorage;
pub(super) use reducer::Reducer;
pub(super) use scalar_storage::{ScalarOperation, ScalarStorage};
pub(super) use units::Units;
