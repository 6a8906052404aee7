//! Positions in the whole input.

use std::ops::Range;

use forseti::Batch;

/// A position in the input, not counting headers. The end of a file equals the start of the next.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct InputPosition {
    pub(super) file_index: usize,
    offset: u64,
}

impl InputPosition {
    pub(super) fn get_file_range(file_index: usize) -> Range<InputPosition> {
        InputPosition { file_index, offset: 0 }..InputPosition { file_index: file_index + 1, offset: 0 }
    }

    pub(super) fn get_batch_range(batch: &Batch<'_>) -> Range<InputPosition> {
        let start = InputPosition { file_index: batch.file(), offset: batch.offset() - batch.header().len() as u64 };
        if batch.ends_file() {
            start..InputPosition::get_file_range(start.file_index).end
        } else {
            start..InputPosition { offset: start.offset + batch.bytes().len() as u64, ..start }
        }
    }
}
