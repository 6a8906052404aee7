//! Counts lines for the line numbers in error messages.

use super::layout::Records;
use crate::scan::count_lines;
use crate::{Error, Result};

/// Adds the result of `count_earlier_lines` to the line number of `error`, if it has one.
pub(super) fn add_earlier_lines(error: Error, count_earlier_lines: impl FnOnce() -> Result<u64>) -> Result<Error> {
    Ok(match error.line() {
        Some(line) => error.at_line(line + count_earlier_lines()?),
        None => error,
    })
}

/// Returns the number of line terminators in `text`: CRs in a file whose rows end in CR, and LFs otherwise.
pub(super) fn count_line_ends(records: Records, text: &[u8]) -> u64 {
    match records {
        Records::Csv(dialect) if dialect.splits_at_cr => memchr::memchr_iter(b'\r', text).count() as u64,
        _ => count_lines(text),
    }
}
