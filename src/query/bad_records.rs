//! Decides what a bad record does to a run: it ends the run, or it is counted and skipped.

use crate::format::ColumnBatch;
use crate::scan::Span;
use crate::{Batch, Error, Result};

const SKIP_HINT: &str = "`skip_bad` skips bad records";

/// One worker's bad records.
#[derive(Debug, Default)]
pub(super) struct BadRecords {
    is_skipping: bool,
    skipped_count: u64,
    /// The position and the error of the earliest record that was skipped.
    first_skipped: Option<((usize, u64), Error)>,
    /// Whether any record was read and was not bad.
    has_good_record: bool,
}

impl BadRecords {
    pub(super) fn new(is_skipping: bool) -> BadRecords {
        BadRecords { is_skipping, ..BadRecords::default() }
    }

    pub(super) fn count_skipped(&self) -> u64 {
        self.skipped_count
    }

    pub(super) fn is_skipping(&self) -> bool {
        self.is_skipping
    }

    /// The number of records in `cells`, or 0 once no more need to be counted to know that some record is good.
    pub(super) fn count_records(&self, cells: &ColumnBatch) -> u64 {
        if self.has_good_record { 0 } else { cells.records.chunk_by(Span::eq).count() as u64 }
    }

    pub(super) fn has_good_record(&self) -> bool {
        self.has_good_record
    }

    pub(super) fn mark_good_record(&mut self) {
        self.has_good_record = true;
    }

    /// Removes the records in `errors`, which are in input order, from `cells`. Unless they are skipped, it also
    /// removes all later rows, and returns the error that the run must fail with after the remaining rows.
    #[cold]
    pub(super) fn remove(
        &mut self,
        errors: Vec<(Span, Error)>,
        cells: &mut ColumnBatch,
        batch: &Batch<'_>,
    ) -> Option<Error> {
        let starts: Vec<u32> = errors.iter().map(|(record, _)| record.start).collect();
        let (record, error) = errors.into_iter().next()?;
        let offset = cells.offset + record.start as usize;
        if !self.is_skipping {
            cells.retain_records(|other| other.start < record.start);
            let error = if error.hint().is_none() { error.with_hint(SKIP_HINT) } else { error };
            return Some(batch.locate_error(offset, error));
        }
        cells.retain_records(|record| starts.binary_search(&record.start).is_err());
        self.skipped_count += starts.len() as u64;
        let position = (batch.file(), batch.offset() + offset as u64);
        if self.first_skipped.as_ref().is_none_or(|(first, _)| position < *first) {
            self.first_skipped = Some((position, batch.locate_error(offset, error)));
        }
        None
    }

    /// Fails if records were skipped and no worker had a good one.
    pub(super) fn check_any_good<'a>(workers: impl Iterator<Item = &'a BadRecords> + Clone) -> Result<()> {
        let first_skipped = workers.clone().filter_map(|worker| worker.first_skipped.as_ref());
        match first_skipped.min_by_key(|(position, _)| position) {
            Some((_, error)) if workers.into_iter().all(|worker| !worker.has_good_record) => {
                Err(Error::input(format_args!("every record is bad; the first is in {error}")))
            }
            _ => Ok(()),
        }
    }
}
