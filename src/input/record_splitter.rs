//! Finds the records that belong to a range of bytes.
//!
//! A record belongs to the range that contains its first byte. The search for a range's first record stays inside the
//! range, so a huge record is read once by its owner, and not once for every range that it covers.

use std::io;
use std::ops::Range;

use super::batch::Batch;
use super::layout::{FooterRule, Records};
use super::quote_index::QuoteIndex;
use super::record_ends::RecordEndScanner;
use crate::scan::WordRule;
use crate::scan::csv::CsvTransition;
use crate::{Error, Result};

const BATCH_SIZE: u64 = Batch::SIZE as u64;

/// The first search for the end of a range's last record covers this many bytes after the range.
pub(super) const RECORD_END_LOOKAHEAD: u64 = 2 << 10;

/// Receives a batch's offset, its bytes, and whether it is the last of its text.
type ConsumeBatchFn<'a> = &'a mut dyn FnMut(u64, &[u8], bool) -> Result<()>;

/// Bytes that can be borrowed a range at a time.
pub(super) trait TextRanges {
    fn get(&mut self, range: Range<u64>) -> Result<&[u8]>;
}

pub(super) fn build_too_long_error(records: Records, max_record: u64) -> Error {
    let (noun, question) = match records {
        Records::Words | Records::WordsBy(_) => ("word", ""),
        Records::Csv(_) => ("row", " (is a quote left open?)"),
        Records::Lines | Records::Bytes => ("line", ""),
    };
    Error::input(format!("a {noun} is longer than the limit of {max_record} bytes{question}"))
        .with_hint("`max_record` raises the limit")
}

/// Extends `buffer` to at least `len` bytes. `len` depends on the input, so a failed allocation is an error, not an abort.
pub(super) fn grow_buffer(buffer: &mut Vec<u8>, len: usize) -> io::Result<()> {
    if len > buffer.capacity() && buffer.try_reserve_exact(len + len / 8 - buffer.len()).is_err() {
        let message = format!("no memory is left for a record of over {} bytes", buffer.len());
        return Err(io::Error::new(io::ErrorKind::OutOfMemory, message));
    }
    buffer.resize(len.max(buffer.len()), 0);
    Ok(())
}

/// Splits one text into batches of whole records, for any number of workers at once.
pub(super) struct RecordSplitter {
    records: Records,
    max_record: u64,
    /// From the start of the first record to the end of the text.
    body: Range<u64>,
    /// Present for CSV.
    quote_index: Option<QuoteIndex>,
    footer: Option<FooterRule>,
}

impl RecordSplitter {
    pub(super) fn new(records: Records, max_record: u64, body: Range<u64>) -> RecordSplitter {
        let quote_index = match records {
            Records::Csv(dialect) if dialect.has_quoting => Some(QuoteIndex::new(dialect, max_record, body.clone())),
            _ => None,
        };
        RecordSplitter { records, max_record, body, quote_index, footer: None }
    }

    /// Makes a batch that ends in a footer count as the last one, even if blank rows follow it.
    pub(super) fn with_footer(self, footer: Option<FooterRule>) -> RecordSplitter {
        RecordSplitter { footer, ..self }
    }

    /// Calls `consume` with the records that start in `range`, a batch at a time.
    ///
    /// `next_start` is the first record start at or after the range's start, if the caller knows it; on return it is the same
    /// for the range's end. A record that is too long is an error at its offset.
    pub(super) fn split_range(
        &self,
        text: &mut dyn TextRanges,
        range: Range<u64>,
        next_start: &mut Option<u64>,
        consume: ConsumeBatchFn<'_>,
    ) -> Result<()> {
        // With step_count no longer than the limit, only the last record of a step can exceed it.
        let step_count = (range.end - range.start).div_ceil(BATCH_SIZE.min(self.max_record));
        let step_len = (range.end - range.start).div_ceil(step_count.max(1)).max(1);
        for step_start in (range.start..range.end).step_by(step_len as usize) {
            let step_end = range.end.min(step_start + step_len);
            if next_start.is_none() {
                *next_start = self.find_first_start(text, step_start..step_end)?;
            }
            let Some(start) = next_start.filter(|start| *start < step_end) else { continue };
            let (end, is_within_limit) = self.find_batch_end(text, start..step_end)?;
            if start < end {
                let is_last = end == self.body.end || self.ends_in_footer(text, start..end)?;
                consume(start, text.get(start..end)?, is_last)?;
            }
            if !is_within_limit {
                return Err(build_too_long_error(self.records, self.max_record).at_offset(end));
            }
            *next_start = Some(end);
            if let Some(quote_index) = &self.quote_index {
                quote_index.record_row_start(end);
            }
        }
        Ok(())
    }

    /// Whether the last record of `batch` may be a footer, and only blank rows follow it.
    fn ends_in_footer(&self, text: &mut dyn TextRanges, batch: Range<u64>) -> Result<bool> {
        let Some(rule) = self.footer else { return Ok(false) };
        if rule.find_candidate(self.records, text.get(batch.clone())?).is_none() {
            return Ok(false);
        }
        for start in (batch.end..self.body.end).step_by(RECORD_END_LOOKAHEAD as usize) {
            if !text
                .get(start..self.body.end.min(start + RECORD_END_LOOKAHEAD))?
                .iter()
                .all(|&byte| rule.is_filler(byte))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn find_first_start(&self, text: &mut dyn TextRanges, range: Range<u64>) -> Result<Option<u64>> {
        if range.start == self.body.start {
            return Ok(Some(range.start));
        }
        let before = range.start - 1;
        let mut scanner = RecordEndScanner::new(self.records);
        if let Some(quote_index) = &self.quote_index {
            let compute = |range, dialect| Ok(CsvTransition::compute(text.get(range)?, dialect));
            scanner.csv_state = quote_index.find_state(before, compute)?;
        } else if let Records::WordsBy(_) = self.records {
            let context_start = before.saturating_sub(WordRule::CONTEXT_LEN as u64).max(self.body.start);
            scanner = scanner.skip_bytes(text.get(context_start..before)?);
        }
        Ok(scanner.find_first_end(text.get(before..range.end - 1)?).map(|len| before + len as u64))
    }

    /// Returns the end of the last record that starts in `range`, and true. If that record is too long, returns its
    /// start and false. `range` must begin at a record.
    fn find_batch_end(&self, text: &mut dyn TextRanges, range: Range<u64>) -> Result<(u64, bool)> {
        let Range { start, end: range_end } = range;
        let inner_len = (range_end - 1 - start) as usize;
        let mut scanner = RecordEndScanner::new(self.records).skip_bytes(&text.get(range)?[..inner_len]);
        let search_limit = self.body.end.min(range_end + self.max_record);
        let mut search_start = range_end - 1;
        // The record's end, without and with the byte that ends it.
        let (content_end, end) = loop {
            let search_end = search_limit
                .min(search_start + (search_start + 1 - range_end).clamp(RECORD_END_LOOKAHEAD, 16 * BATCH_SIZE));
            match scanner.find_first_end(&text.get(start..search_end)?[(search_start - start) as usize..]) {
                Some(len) => break (search_start + len as u64 - 1, search_start + len as u64),
                None if search_end == search_limit => break (search_end, search_end),
                None => search_start = search_end,
            }
        };
        if content_end - start <= self.max_record {
            return Ok((end, true));
        }
        let last_start = start
            + RecordEndScanner::new(self.records).find_last_end(text.get(start..range_end - 1)?).unwrap_or(0) as u64;
        Ok(if content_end - last_start <= self.max_record { (end, true) } else { (last_start, false) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl TextRanges for &[u8] {
        fn get(&mut self, range: Range<u64>) -> Result<&[u8]> {
            Ok(&self[range.start as usize..range.end as usize])
        }
    }

    /// Returns each record's start and its length without the terminator, from one serial scan.
    fn split_serially(records: Records, text: &[u8]) -> Vec<(u64, u64)> {
        let (mut scanner, mut offset, mut found) = (RecordEndScanner::new(records), 0, Vec::new());
        while offset < text.len() {
            let len = scanner.find_first_end(&text[offset..]).map_or(text.len() - offset, |len| len - 1);
            found.push((offset as u64, len as u64));
            offset += len + 1;
        }
        found
    }

    #[test]
    fn random_ranges_give_each_record_once_or_the_first_that_is_too_long() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..6000 {
            let records =
                [Records::Lines, Records::Words, Records::Csv(crate::scan::csv::CsvDialect::new(b',')), Records::Bytes]
                    [rng.usize(..4)];
            let alphabet = [&b"aaaa ,\n\""[..], b"aaaaaaaaaaaa,,,\n\n\n\"", b"\"\",\n"][rng.usize(..3)];
            let text: Vec<u8> = (0..rng.usize(..120)).map(|_| *rng.choice(alphabet).unwrap()).collect();
            let (len, max) = (text.len() as u64, rng.u64(1..60));
            let expected = split_serially(records, &text);
            let first_too_long = expected.iter().find(|(_, len)| *len > max).map(|(start, _)| *start);

            let splitter = RecordSplitter::new(records, max, 0..len);
            let (mut from, mut covered, mut next_start, mut failure) = (0, 0, None, None);
            while from < len && failure.is_none() {
                let to = len.min(from + rng.u64(1..30));
                next_start = next_start.filter(|_| rng.bool());
                let mut consume = |offset, bytes: &[u8], _| {
                    assert_eq!(offset, covered);
                    assert!((from..to).contains(&offset) && expected.iter().any(|(start, _)| *start == offset));
                    covered += bytes.len() as u64;
                    Ok(())
                };
                failure = splitter
                    .split_range(&mut &text[..], from..to, &mut next_start, &mut consume)
                    .err()
                    .and_then(|error| error.offset());
                from = to;
            }
            assert_eq!((failure, covered), (first_too_long, first_too_long.unwrap_or(len)), "{}", text.escape_ascii());
        }
    }
}
