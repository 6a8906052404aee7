//! Writes the rows of a sort or a table, which are formatted in parallel.

use std::io::Write;

use super::row::{Row, RowWriter};
use crate::Result;
use crate::table::{Budget, Merged, Record, Sorted, SpillFiles, Spool, Value};

/// The most output that is held in memory until it is known that every row can be written.
const MAX_SPOOL_MEMORY: usize = 4 << 20;

impl RowWriter {
    /// Writes the header, then a row for each record in order, whose cells `fill_row` pushes.
    ///
    /// If a row is not valid in the format, nothing is written. For that, JSON is spooled within `budget`.
    pub fn write_sorted(
        &self,
        sorted: Sorted,
        budget: &Budget,
        out: &mut dyn Write,
        fill_row: impl Fn(&mut Row<'_>, Record<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let format_row = |record: Record<'_>, buffer: &mut Vec<u8>| {
            let mut row = self.start_row(buffer);
            fill_row(&mut row, record)?;
            row.finish()
        };
        out.write_all(self.header())?;
        if self.can_reject_text() {
            let mut spool = Spool::new(&SpillFiles::new(&budget.temp_dir), MAX_SPOOL_MEMORY.min(budget.memory / 8));
            sorted.format(format_row, |rows| spool.push(rows))?;
            spool.drain_to(out)?;
        } else {
            sorted.format(format_row, |rows| Ok(out.write_all(rows)?))?;
        }
        Ok(out.flush()?)
    }

    /// [`write_sorted`](RowWriter::write_sorted) for each key and value of `table`, in key order.
    pub fn write_table<V: Value>(
        &self,
        table: &Merged<V>,
        out: &mut dyn Write,
        fill_row: impl Fn(&mut Row<'_>, &[u8], &V) -> Result<()> + Sync,
    ) -> Result<()> {
        self.write_sorted(table.sort_by_key()?, &table.get_spare_budget(), out, |row, record| {
            fill_row(row, record.key(), &V::decode(&mut record.payload()))
        })
    }
}
