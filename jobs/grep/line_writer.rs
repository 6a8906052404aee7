//! Formats lines, counts and file names as GNU grep does.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::options::{GrepOptions, OutputMode};
use super::selection::ExtractedLine;

const BUFFER_SIZE: usize = 64 << 10;

// The SGR parameters of GNU grep's default colors.
const MATCH_COLOR: &str = "01;31";
const FILE_NAME_COLOR: &str = "35";
const NUMBER_COLOR: &str = "32";
const SEPARATOR_COLOR: &str = "36";

pub(super) struct LineWriter<'a> {
    options: &'a GrepOptions,
    output: BufWriter<&'a mut dyn Write>,
    last_flush_time: Instant,
}

impl<'a> LineWriter<'a> {
    pub(super) fn new(options: &'a GrepOptions, output: &'a mut dyn Write) -> LineWriter<'a> {
        LineWriter { options, output: BufWriter::with_capacity(BUFFER_SIZE, output), last_flush_time: Instant::now() }
    }

    /// Writes `line`, or only its matches under [`OutputMode::Matches`].
    #[inline]
    pub(super) fn write_line(&mut self, path: &Path, line: ExtractedLine<'_>) -> io::Result<()> {
        if self.options.output_mode == OutputMode::Matches {
            return line.matches.iter().try_for_each(|span| {
                self.write_prefix(path, line, line.offset + u64::from(span.start))?;
                self.write_colored(MATCH_COLOR, span.of(line.text))?;
                self.output.write_all(b"\n")
            });
        }
        self.write_prefix(path, line, line.offset)?;
        let mut written_len = 0;
        for span in line.matches {
            self.output.write_all(&line.text[written_len..span.start as usize])?;
            self.write_colored(MATCH_COLOR, span.of(line.text))?;
            written_len = span.end as usize;
        }
        self.write_terminated(&line.text[written_len..])
    }

    /// Writes `text`, and a line feed if it does not end with one.
    #[inline]
    pub(super) fn write_terminated(&mut self, text: &[u8]) -> io::Result<()> {
        self.output.write_all(text)?;
        if text.ends_with(b"\n") { Ok(()) } else { self.output.write_all(b"\n") }
    }

    pub(super) fn write_group_separator(&mut self, separator: &[u8]) -> io::Result<()> {
        self.write_colored(SEPARATOR_COLOR, separator)?;
        self.output.write_all(b"\n")
    }

    pub(super) fn write_count(&mut self, path: &Path, count: u64) -> io::Result<()> {
        self.write_name_prefix(path, b":")?;
        writeln!(self.output, "{count}")
    }

    pub(super) fn write_file_name(&mut self, path: &Path) -> io::Result<()> {
        self.write_colored(FILE_NAME_COLOR, path.as_os_str().as_encoded_bytes())?;
        self.output.write_all(if self.options.null_after_name { b"\0" } else { b"\n" })
    }

    /// Flushes the buffered output, unless the last flush was less than `min_interval` ago.
    pub(super) fn flush_if_due(&mut self, min_interval: Duration) -> io::Result<()> {
        if !self.output.buffer().is_empty() && self.last_flush_time.elapsed() >= min_interval {
            self.flush()?;
        }
        Ok(())
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.output.flush()?;
        self.last_flush_time = Instant::now();
        Ok(())
    }

    #[inline(always)]
    fn write_prefix(&mut self, path: &Path, line: ExtractedLine<'_>, byte_offset: u64) -> io::Result<()> {
        let separator = if line.is_selected { b":" } else { b"-" };
        self.write_name_prefix(path, separator)?;
        if self.options.line_numbers {
            self.write_number_prefix(line.number, separator)?;
        }
        if self.options.byte_offsets {
            self.write_number_prefix(byte_offset, separator)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn write_name_prefix(&mut self, path: &Path, separator: &[u8; 1]) -> io::Result<()> {
        if !self.options.file_names {
            return Ok(());
        }
        self.write_colored(FILE_NAME_COLOR, path.as_os_str().as_encoded_bytes())?;
        if self.options.null_after_name {
            self.output.write_all(b"\0")
        } else {
            self.write_colored(SEPARATOR_COLOR, separator)
        }
    }

    #[inline(always)]
    fn write_number_prefix(&mut self, number: u64, separator: &[u8; 1]) -> io::Result<()> {
        self.write_colored(NUMBER_COLOR, itoa::Buffer::new().format(number).as_bytes())?;
        self.write_colored(SEPARATOR_COLOR, separator)
    }

    #[inline(always)]
    fn write_colored(&mut self, color: &str, text: &[u8]) -> io::Result<()> {
        if self.options.color { self.write_with_escapes(color, text) } else { self.output.write_all(text) }
    }

    /// Each color change is followed by "erase in line", so that a wrapped line does not keep the color.
    fn write_with_escapes(&mut self, color: &str, text: &[u8]) -> io::Result<()> {
        let parts = [b"\x1b[", color.as_bytes(), b"m\x1b[K", text, b"\x1b[m\x1b[K"];
        parts.into_iter().try_for_each(|part| self.output.write_all(part))
    }
}
