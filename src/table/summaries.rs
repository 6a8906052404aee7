//! The columnar state that a table keeps beside its keys.

use std::any::Any;
use std::fmt::Debug;

/// One column of state, with an item for each group of a table.
///
/// The table finds a group index for each row, and the column's owner then updates it in a loop of its own.
pub(crate) trait Accumulator: Any + Debug + Send + Sync {
    /// Returns a column of the same kind, with no groups.
    fn create_empty(&self) -> Box<dyn Accumulator>;

    /// Adds empty groups, or removes the last ones.
    fn resize(&mut self, group_count: usize);

    /// Merges each of `source_groups` of `source`, which is of the same kind, into the corresponding one of `groups`.
    fn merge(&mut self, groups: &[u32], source: &dyn Accumulator, source_groups: &[u32]);

    /// Appends the state of `group`. The bytes depend only on the rows that it has seen.
    fn serialize(&self, group: usize, out: &mut Vec<u8>);

    /// Takes a serialized state off the front of `bytes`, and merges it into `group`. Returns `None` if it is invalid.
    fn merge_serialized(&mut self, group: usize, bytes: &mut &[u8]) -> Option<()>;

    /// Returns the bytes in use. It is called for each chunk of rows.
    fn get_memory_usage(&self) -> usize;
}

impl dyn Accumulator {
    /// # Panics
    /// If this is not an `A`.
    pub(crate) fn downcast<A: Accumulator>(&self) -> &A {
        (self as &dyn Any).downcast_ref().expect("the accumulator has the requested type")
    }
}

/// The columns of per-group state, such as sums and minimums, that `stats` keeps beside a table's keys.
#[derive(Debug, Default)]
pub struct Summaries {
    columns: Vec<Box<dyn Accumulator>>,
    group_count: usize,
}

impl Summaries {
    /// Adds a column, and returns its index.
    pub(crate) fn push(&mut self, mut column: Box<dyn Accumulator>) -> usize {
        column.resize(self.group_count);
        self.columns.push(column);
        self.columns.len() - 1
    }

    pub(crate) fn get<A: Accumulator>(&self, index: usize) -> &A {
        self.columns[index].downcast()
    }

    pub(crate) fn get_mut<A: Accumulator>(&mut self, index: usize) -> &mut A {
        (&mut *self.columns[index] as &mut dyn Any).downcast_mut().expect("the accumulator has the requested type")
    }

    /// Returns the same columns with no groups.
    pub(crate) fn create_empty(&self) -> Summaries {
        Summaries { columns: self.columns.iter().map(|column| column.create_empty()).collect(), group_count: 0 }
    }

    #[inline]
    pub(crate) fn resize(&mut self, group_count: usize) {
        if std::mem::replace(&mut self.group_count, group_count) != group_count {
            self.columns.iter_mut().for_each(|column| column.resize(group_count));
        }
    }

    pub(super) fn merge(&mut self, groups: &[u32], source: &Summaries, source_groups: &[u32]) {
        for (column, source) in self.columns.iter_mut().zip(&source.columns) {
            column.merge(groups, &**source, source_groups);
        }
    }

    #[inline]
    pub(super) fn serialize(&self, group: usize, out: &mut Vec<u8>) {
        self.columns.iter().for_each(|column| column.serialize(group, out));
    }

    #[inline]
    pub(super) fn merge_serialized(&mut self, group: usize, bytes: &mut &[u8]) -> Option<()> {
        self.columns.iter_mut().try_for_each(|column| column.merge_serialized(group, bytes))
    }

    #[inline]
    pub(super) fn get_memory_usage(&self) -> usize {
        self.columns.iter().map(|column| column.get_memory_usage()).sum()
    }
}
