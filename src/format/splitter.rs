//! Dispatches to the splitter of a file's format, once per column batch.

use std::sync::Arc;

use super::blanks::BlankSplitter;
use super::column_batch::{ColumnBatch, FlushFn};
use super::header::Header;
use super::json::JsonSplitter;
use super::lines::LineScanner;
use super::logfmt::LogfmtSplitter;
use super::matches::MatchSplitter;
use super::separated::SeparatedSplitter;
use super::web_log::LogSplitter;
use crate::Result;
use crate::scan::Span;

/// A format, the fields to take from it, and scratch memory.
#[derive(Clone, Debug)]
pub(super) enum Splitter {
    /// Whole lines, with no fields.
    Lines,
    Separated(SeparatedSplitter),
    Blanks(BlankSplitter, Option<Arc<Header>>),
    Json(JsonSplitter),
    Log(LogSplitter),
    Logfmt(LogfmtSplitter),
    Matches(MatchSplitter),
}

/// The scratch memory of the formats whose records are lines.
#[derive(Debug, Default)]
pub(super) struct LineBuffers {
    scanner: LineScanner,
    lines: Vec<Span>,
}

impl Splitter {
    /// Fills `rows` from the first records of the non-empty `text`, and returns the number of bytes that they cover.
    /// Rows that do not fit in one batch are passed to `flush` first.
    pub(super) fn split(
        &mut self,
        text: &[u8],
        LineBuffers { scanner, lines }: &mut LineBuffers,
        rows: &mut ColumnBatch,
        flush: FlushFn<'_>,
    ) -> Result<usize> {
        rows.reset();
        if let Splitter::Separated(splitter) = self {
            return Ok(splitter.split(text, rows));
        }
        rows.clear_rows();
        let len = scanner.scan(text, !matches!(self, Splitter::Lines), lines);
        match self {
            Splitter::Lines | Splitter::Separated(_) => rows.records.extend_from_slice(lines),
            Splitter::Blanks(splitter, header) => {
                if let Some(header) = header.as_ref().filter(|header| header.has_skippable_records(text, lines, false))
                {
                    lines.retain(|&line| rows.fatal.is_none() && !header.skip_record(text, line, rows));
                }
                splitter.split(text, lines, rows);
            }
            Splitter::Json(splitter) => splitter.split(text, lines, rows, flush)?,
            Splitter::Log(splitter) => splitter.split(text, lines, rows),
            Splitter::Logfmt(splitter) => splitter.split(text, lines, rows),
            Splitter::Matches(splitter) => splitter.split(text, lines, rows, flush)?,
        }
        Ok(len)
    }
}
