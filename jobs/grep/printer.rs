//! Consumes the workers' results in input order, and decides which of their lines are printed.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use forseti::scan::Span;
use forseti::{Error, Input, Result};

use super::file_errors::PendingFileErrors;
use super::line_writer::LineWriter;
use super::options::{GrepOptions, OutputMode};
use super::selection::{BatchResult, ExtractedLine};

/// The minimum time between two flushes, when the input is files.
const FLUSH_INTERVAL: Duration = Duration::from_millis(5);

pub(super) struct Printer<'a> {
    options: &'a GrepOptions,
    input: &'a Input,
    paths: Vec<&'a Path>,
    errors: &'a PendingFileErrors,
    on_file_error: &'a mut dyn FnMut(Error),
    /// The file index and the offset after the last selected line of each file that has reached `max_count`.
    stop_positions: Vec<(usize, u64)>,
    writer: LineWriter<'a>,
    flush_interval: Duration,
    /// The file being printed. All earlier files are finished.
    file_index: usize,
    file: FileProgress,
    has_selected_line: bool,
    has_printed_line: bool,
}

/// The printer's state within one file.
#[derive(Default)]
struct FileProgress {
    /// The number of lines before the next batch.
    line_count: u64,
    selected_count: u64,
    /// The number of lines of after-context that are still to be printed.
    pending_after_count: usize,
    /// The offset after the last printed line.
    printed_end: Option<u64>,
    /// The unprinted lines at the end of the earlier batches, which may become before-context.
    carried_lines: VecDeque<CarriedLine>,
}

/// An unselected [`ExtractedLine`] that outlives its batch.
struct CarriedLine {
    number: u64,
    offset: u64,
    text: Vec<u8>,
    matches: Vec<Span>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(
        options: &'a GrepOptions,
        input: &'a Input,
        output: &'a mut dyn Write,
        errors: &'a PendingFileErrors,
        on_file_error: &'a mut dyn FnMut(Error),
    ) -> Printer<'a> {
        Printer {
            options,
            input,
            paths: input.names().collect(),
            errors,
            on_file_error,
            stop_positions: Vec::new(),
            writer: LineWriter::new(options, output),
            // The next batch of a pipe can take arbitrarily long, as with `tail -f`.
            flush_interval: if input.is_repeatable() { FLUSH_INTERVAL } else { Duration::ZERO },
            file_index: 0,
            file: FileProgress::default(),
            has_selected_line: false,
            has_printed_line: false,
        }
    }

    pub(super) fn print_batch(&mut self, result: &BatchResult) -> Result<()> {
        self.finish_files_before(result.file_index)?;
        if result.file_index == self.file_index {
            let limit = self.options.get_selection_limit();
            if self.options.needs_line_entries() {
                self.print_entries(result, limit)?;
            } else {
                self.file.selected_count = limit.min(self.file.selected_count + result.selected_count);
                if !result.text.is_empty() {
                    self.writer.write_terminated(&result.text)?;
                }
            }
            self.has_selected_line |= self.file.selected_count > 0;
            if self.file.selected_count == limit && self.file.pending_after_count == 0 {
                // An error later in this file is ignored, because whether it has been found yet depends on timing.
                self.finish_file()?;
            }
        }
        Ok(self.writer.flush_if_due(self.flush_interval)?)
    }

    /// Returns the index of the first unfinished file.
    pub(super) fn get_file_index(&self) -> usize {
        self.file_index
    }

    /// Returns `Break` if no further batch can change the outcome.
    pub(super) fn get_control_flow(&self) -> ControlFlow<()> {
        if self.is_status_decided() || self.file_index == self.paths.len() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// Finishes the remaining files, and returns whether any line was selected.
    pub(super) fn finish(mut self) -> Result<bool> {
        if !self.is_status_decided() {
            self.finish_files_before(self.paths.len())?;
        }
        self.writer.flush()?;
        self.stop_positions.iter().try_for_each(|&(file_index, offset)| self.input.seek_stdin(file_index, offset))?;
        Ok(self.has_selected_line)
    }

    fn is_status_decided(&self) -> bool {
        self.has_selected_line && self.options.output_mode == OutputMode::Quiet
    }

    /// Prints the selected lines of `result` and their context, until the file has `limit` selected lines.
    fn print_entries(&mut self, result: &BatchResult, limit: u64) -> io::Result<()> {
        // The unprinted lines since the last printed one. Workers extract enough lines before each selected line and
        // each end of a batch that the last `before_context` of these are consecutive in the file.
        let mut unprinted_lines = Vec::new();
        for line in result.iter_lines(self.file.line_count) {
            if line.is_selected && self.file.selected_count < limit {
                if self.options.before_context > 0 {
                    self.print_before_context(&unprinted_lines)?;
                    unprinted_lines.clear();
                }
                self.print_line(line)?;
                self.file.selected_count += 1;
                self.file.pending_after_count = self.options.after_context;
                if Some(self.file.selected_count) == self.options.max_count {
                    self.stop_positions.push((self.file_index, line.get_end_offset()));
                }
            } else if self.file.pending_after_count > 0 {
                // A selected line beyond the limit is printed as context, without highlighting.
                let matches = if line.is_selected { &[] } else { line.matches };
                self.print_line(ExtractedLine { is_selected: false, matches, ..line })?;
                self.file.pending_after_count -= 1;
            } else if self.file.selected_count == limit {
                break;
            } else if self.options.before_context > 0 {
                unprinted_lines.push(line);
            }
        }
        let carried_lines = self.file.trim_before_context(&unprinted_lines, self.options.before_context);
        self.file.carried_lines.extend(carried_lines.iter().map(|line| CarriedLine {
            number: line.number,
            offset: line.offset,
            text: line.text.to_vec(),
            matches: line.matches.to_vec(),
        }));
        self.file.line_count += result.line_count;
        Ok(())
    }

    fn print_before_context(&mut self, unprinted_lines: &[ExtractedLine<'_>]) -> io::Result<()> {
        let batch_lines = self.file.trim_before_context(unprinted_lines, self.options.before_context);
        while let Some(CarriedLine { number, offset, text, matches }) = self.file.carried_lines.pop_front() {
            self.print_line(ExtractedLine { is_selected: false, number, offset, text: &text, matches: &matches })?;
        }
        batch_lines.iter().try_for_each(|&line| self.print_line(line))
    }

    #[inline]
    fn print_line(&mut self, line: ExtractedLine<'_>) -> io::Result<()> {
        let is_adjacent = self.file.printed_end.replace(line.get_end_offset()) == Some(line.offset);
        if let Some(separator) = &self.options.group_separator
            && std::mem::replace(&mut self.has_printed_line, true)
            && !is_adjacent
        {
            self.writer.write_group_separator(separator)?;
        }
        if self.options.prints_lines() { self.writer.write_line(self.paths[self.file_index], line) } else { Ok(()) }
    }

    /// Finishes each unfinished file before `end_index`, including those that have had no batch.
    fn finish_files_before(&mut self, end_index: usize) -> io::Result<()> {
        while self.file_index < end_index {
            if let Some(error) = self.errors.take_error(self.file_index) {
                self.writer.flush()?;
                (self.on_file_error)(error);
                self.start_next_file();
            } else {
                self.finish_file()?;
            }
        }
        Ok(())
    }

    /// Prints the current file's count or name, if the output mode has one.
    fn finish_file(&mut self) -> io::Result<()> {
        let (path, selected_count) = (self.paths[self.file_index], self.file.selected_count);
        self.start_next_file();
        match self.options.output_mode {
            OutputMode::Count => self.writer.write_count(path, selected_count),
            OutputMode::FilesWithMatches if selected_count > 0 => self.writer.write_file_name(path),
            OutputMode::FilesWithoutMatch if selected_count == 0 => self.writer.write_file_name(path),
            _ => Ok(()),
        }
    }

    fn start_next_file(&mut self) {
        self.file_index += 1;
        self.file = FileProgress::default();
    }
}

impl FileProgress {
    /// Keeps the last `max_count` lines of `carried_lines` followed by `batch_lines`. Returns the part of `batch_lines`
    /// that is kept.
    fn trim_before_context<'a, T>(&mut self, batch_lines: &'a [T], max_count: usize) -> &'a [T] {
        let batch_lines = &batch_lines[batch_lines.len().saturating_sub(max_count)..];
        let excess_count = (self.carried_lines.len() + batch_lines.len()).saturating_sub(max_count);
        self.carried_lines.drain(..excess_count);
        batch_lines
    }
}
