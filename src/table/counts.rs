//! Tables of counts.

use super::local::Table;
use super::merged::Merged;
use super::value::Value;
use crate::Result;
use crate::scan::Span;

/// A table of how often each key was seen.
pub type Counts = Table<u64>;

impl Counts {
    /// Adds one to the count of each of `keys`.
    pub fn count(&mut self, text: &[u8], keys: &[Span]) -> Result<()> {
        self.update(text, keys, |_, count| *count += 1)
    }
}

/// Which rows of a table of counts to return, and in what order. The default is all, by count.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Selection {
    /// Only this many rows: those with the largest counts, whatever the order.
    pub top: Option<usize>,
    /// Only the keys seen at least this often.
    pub min_count: u64,
    /// The order of the rows.
    pub order: Order,
}

/// The order of a table of counts.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Order {
    /// Largest count first, and ties by key.
    #[default]
    Count,
    /// By the bytes of the key, column by column.
    Key,
}

impl Merged<u64> {
    /// Returns the selected keys and their counts, in memory whatever the budget.
    pub fn select(&self, Selection { top, min_count, order }: Selection) -> Result<Vec<(Vec<u8>, u64)>> {
        let sorted = self.sort_groups(&self.get_spare_budget(), top, |sorter, group| {
            let count = *group.value();
            if count < min_count {
                return Ok(());
            }
            let write_key = |key: &mut Vec<u8>| {
                encode_descending(count, key);
                group.append_key(key);
            };
            sorter.push_with(write_key, |payload| (count, group.key().len() as u64).encode(payload))
        })?;
        let mut rows = Vec::new();
        sorted.for_each(|record| {
            let (count, key_len) = <(u64, u64)>::decode(&mut record.payload());
            rows.push((record.key()[record.key().len() - key_len as usize..].to_vec(), count));
            Ok(())
        })?;
        if order == Order::Key {
            rows.sort_unstable();
        }
        Ok(rows)
    }
}

/// Counts below this are encoded in one byte.
const ONE_BYTE_LIMIT: u64 = 0xF0;

/// Appends bytes that sort larger counts first. No encoding is a prefix of another.
#[inline]
pub(crate) fn encode_descending(count: u64, out: &mut Vec<u8>) {
    if count < ONE_BYTE_LIMIT {
        return out.push(!(count as u8));
    }
    let zero_byte_count = count.leading_zeros() / 8;
    out.push(zero_byte_count as u8);
    out.extend_from_slice(&(!count).to_be_bytes()[zero_byte_count as usize..]);
}
