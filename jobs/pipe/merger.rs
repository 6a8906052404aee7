//! Joins the outputs of the processes into one.
//!
//! In ordered mode, the process with the earliest unprinted input writes straight through, and the others are buffered
//! until their turn. In unordered mode, each process writes its complete lines at once and buffers an incomplete one.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use forseti::Result;
use forseti::table::{SpillFiles, Spool};
use parking_lot::Mutex;

use super::header::{FirstLine, HeaderFilter};
use super::options::Pipe;
use super::position::InputPosition;
use super::runner::CommandRunner;

/// The most output of one process that is buffered in memory.
const SPOOL_PAGE_SIZE: usize = 128 << 10;

pub(super) struct OutputMerger<'a> {
    options: &'a Pipe,
    spill_files: Arc<SpillFiles>,
    /// A slow reader of the output blocks the thread that holds this lock, which puts back-pressure on every process.
    printer: Mutex<OutputPrinter<'a>>,
}

/// The unprinted output of one process.
pub(super) struct ProcessOutput {
    input_start: InputPosition,
    /// The first line, if the output may have a header. It is not part of `buffer`.
    first_line: Option<FirstLine>,
    has_started_printing: bool,
    buffer: Spool,
}

struct OutputPrinter<'a> {
    out: &'a mut (dyn Write + Send),
    header_filter: HeaderFilter,
    /// Ordered mode: the output for all input before this position has been printed.
    printed_until: InputPosition,
    /// Ordered mode: the outputs of exited processes, each with the end of its input, by the start of its input.
    completed: BTreeMap<InputPosition, (ProcessOutput, InputPosition)>,
    /// Unordered mode: whether the last process to exit left a line without a line end.
    needs_line_end: bool,
}

impl<'a> OutputMerger<'a> {
    pub(super) fn new(options: &'a Pipe, temp_dir: &Path, out: &'a mut (dyn Write + Send)) -> Self {
        let printer = OutputPrinter {
            out,
            header_filter: HeaderFilter::new(options.output_header == Some(true)),
            printed_until: InputPosition::default(),
            completed: BTreeMap::new(),
            needs_line_end: false,
        };
        OutputMerger { options, spill_files: SpillFiles::new(temp_dir), printer: Mutex::new(printer) }
    }

    pub(super) fn create_output(&self, input_start: InputPosition, input_header: &[u8]) -> ProcessOutput {
        let may_have_header = self.options.output_header.unwrap_or(!input_header.is_empty());
        let first_line = may_have_header.then(|| FirstLine::new(input_header));
        let buffer = Spool::new(&self.spill_files, SPOOL_PAGE_SIZE);
        ProcessOutput { input_start, first_line, has_started_printing: false, buffer }
    }

    /// Appends `bytes` to `output`, and prints as much of it as is due.
    pub(super) fn write(&self, output: &mut ProcessOutput, mut bytes: &[u8], runner: &CommandRunner<'_>) -> Result<()> {
        if let Some(first_line) = &mut output.first_line {
            let Some(rest) = first_line.consume(bytes) else { return Ok(()) };
            bytes = rest;
        }
        let mut printer = self.printer.lock();
        let due_len = if self.options.ordered {
            (printer.printed_until == output.input_start).then_some(bytes.len())
        } else {
            memchr::memrchr(b'\n', bytes).map(|index| index + 1).or(output.buffer.is_empty().then_some(0))
        };
        if let Some(len) = due_len {
            printer.print_output(output, &bytes[..len], runner)?;
        }
        drop(printer);
        output.buffer.push(&bytes[due_len.unwrap_or(0)..])
    }

    /// Takes the complete `output` of a process whose input ended at `input_end`.
    pub(super) fn close(
        &self,
        mut output: ProcessOutput,
        input_end: InputPosition,
        runner: &CommandRunner<'_>,
    ) -> Result<()> {
        // Text without a line end is not a header.
        if let Some(first_line) = output.first_line.take_if(|line| !line.is_complete()) {
            output.buffer.push(first_line.as_bytes())?;
        }
        let printer = &mut *self.printer.lock();
        if !self.options.ordered {
            let has_incomplete_line = !output.buffer.is_empty();
            printer.print_remainder(output, runner)?;
            printer.needs_line_end |= has_incomplete_line;
            return Ok(());
        }
        if printer.printed_until != output.input_start {
            output.buffer.release_memory()?;
        }
        printer.completed.insert(output.input_start, (output, input_end));
        while let Some((output, input_end)) = printer.completed.remove(&printer.printed_until) {
            printer.print_remainder(output, runner)?;
            printer.printed_until = input_end;
        }
        Ok(())
    }

    /// Records that no process will get the input in `range`.
    pub(super) fn skip_input(&self, range: Range<InputPosition>, runner: &CommandRunner<'_>) -> Result<()> {
        self.close(self.create_output(range.start, b""), range.end, runner)
    }

    /// Prints the outputs that still wait behind a gap in the input, such as the start of a shard.
    pub(super) fn finish(&self, runner: &CommandRunner<'_>) -> Result<()> {
        let mut printer = self.printer.lock();
        while let Some((_, (output, _))) = printer.completed.pop_first() {
            printer.print_remainder(output, runner)?;
        }
        Ok(())
    }
}

impl OutputPrinter<'_> {
    /// Prints the unprinted part of `output`, followed by `bytes`.
    fn print_output(&mut self, output: &mut ProcessOutput, bytes: &[u8], runner: &CommandRunner<'_>) -> Result<()> {
        let is_start = !std::mem::replace(&mut output.has_started_printing, true);
        let first_line = match &output.first_line {
            Some(line) if is_start && self.header_filter.should_print(line, runner)? => line.as_bytes(),
            _ => &[],
        };
        if first_line.is_empty() && output.buffer.is_empty() && bytes.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut self.needs_line_end) {
            self.out.write_all(b"\n")?;
        }
        self.out.write_all(first_line)?;
        output.buffer.drain_to(self.out)?;
        self.out.write_all(bytes)?;
        Ok(self.out.flush()?)
    }

    fn print_remainder(&mut self, mut output: ProcessOutput, runner: &CommandRunner<'_>) -> Result<()> {
        self.print_output(&mut output, &[], runner)?;
        output.first_line.map_or(Ok(()), |line| self.header_filter.check_completed_output(&line))
    }
}
