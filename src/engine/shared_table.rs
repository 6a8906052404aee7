//! Lets the workers of a job share the partitions of a table.

use super::job::Worker;
use crate::table::{SharedTable, Table, Value};

impl<V: Value + 'static> Table<V> {
    /// Returns this worker's part of the run's one [`SharedTable`] of `V`s. All parts must be merged together.
    ///
    /// Unlike with [`Table::new`], a key that is not common is held once, however many workers see it.
    pub fn new_shared(worker: &Worker<'_>) -> Table<V> {
        worker.get_shared(|| SharedTable::new(worker.into(), worker.count)).create_table()
    }
}
