//! Prints the command's own header once, although every process prints it.
//!
//! Only a first output line that equals the first process's can be dropped. It is a header if it shares a cell with the
//! input's header, or if the command prints it when given that header alone. It is data if it also occurs later in a
//! process's output. If there is no evidence either way, the run fails instead of guessing.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use forseti::{Error, ErrorKind, Result};

use super::runner::CommandRunner;

/// Output with no line end within this many bytes has no header.
const MAX_HEADER_SIZE: usize = 64 << 20;

/// Extracts the first line of a process's output, and detects whether it occurs again.
pub(super) struct FirstLine {
    input_header: Vec<u8>,
    bytes: Vec<u8>,
    is_complete: bool,
    /// The length of the current output line, as long as it is a prefix of `bytes`.
    matched_len: Option<usize>,
    is_repeated: bool,
}

impl FirstLine {
    pub(super) fn new(input_header: &[u8]) -> FirstLine {
        let input_header = input_header.to_vec();
        FirstLine { input_header, bytes: Vec::new(), is_complete: false, matched_len: Some(0), is_repeated: false }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Takes the next chunk of output. Returns the part after the first line, or `None` while that line is incomplete.
    pub(super) fn consume<'a>(&mut self, mut chunk: &'a [u8]) -> Option<&'a [u8]> {
        let line_ends: &[u8] = if self.input_header.ends_with(b"\r") { b"\r\n" } else { b"\n" };
        while !self.is_complete {
            let Some(index) = chunk.find_byteset(line_ends) else {
                self.bytes.extend_from_slice(chunk);
                self.is_complete = self.bytes.len() > MAX_HEADER_SIZE;
                return None;
            };
            self.bytes.extend_from_slice(&chunk[..=index]);
            chunk = &chunk[index + 1..];
            self.is_complete = !self.continues_on_next_line();
        }
        self.detect_repeat(chunk);
        Some(chunk)
    }

    /// The input's header can span several lines, because of comments above it or a quoted line break. So can a copy.
    fn continues_on_next_line(&self) -> bool {
        let count_byte = |text: &[u8], byte| memchr::memchr_iter(byte, text).count();
        count_byte(&self.bytes, b'\n') < count_byte(&self.input_header, b'\n')
            && (self.input_header.starts_with(&self.bytes) || count_byte(&self.bytes, b'"') % 2 == 1)
    }

    fn detect_repeat(&mut self, chunk: &[u8]) {
        for part in chunk.lines_with_terminator() {
            if self.is_repeated {
                return;
            }
            self.matched_len =
                self.matched_len.filter(|&len| self.bytes[len..].starts_with(part)).map(|len| len + part.len());
            self.is_repeated = self.matched_len == Some(self.bytes.len());
            if part.ends_with(b"\n") {
                self.matched_len = Some(0);
            }
        }
    }

    /// Returns the line without its padding, which differs between processes if the command aligns columns.
    fn get_key(&self) -> Vec<u8> {
        bstr::join(" ", self.bytes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()))
    }

    fn shares_cell_with_input_header(&self) -> bool {
        let input_cells = HashSet::<_>::from_iter(split_cells(&self.input_header));
        split_cells(&self.bytes).any(|cell| input_cells.contains(cell))
    }

    fn is_printed_for_header_alone(&self, runner: &CommandRunner<'_>) -> Result<bool> {
        let mut line = FirstLine::new(&self.input_header);
        runner.run_probe(&self.input_header, |chunk| _ = line.consume(chunk))?;
        Ok(line.is_complete && line.get_key() == self.get_key())
    }
}

fn quote_prefix(line: &[u8]) -> String {
    const MAX_LEN: usize = 100;
    format!("{:?}{}", line[..line.len().min(MAX_LEN)].as_bstr(), if line.len() > MAX_LEN { "..." } else { "" })
}

/// Splits at every common separator, because the command may convert between formats.
fn split_cells(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let cells = line.split(|byte| byte.is_ascii_whitespace() || b",;|".contains(byte));
    cells.map(|cell| cell.trim_with(|character| character == '"')).filter(|cell| !cell.is_empty())
}

/// Decides which first lines to print. It sees them in the order in which they would be printed.
pub(super) struct HeaderFilter {
    /// Whether the user has stated that the output has a header.
    is_header_declared: bool,
    candidate: Option<HeaderCandidate>,
    /// For each first line of a completed output, by its key, whether an output that starts with it repeats it.
    completed_lines: HashMap<Vec<u8>, bool>,
}

/// The first line of the first process that printed one. A file with another header can start a new candidate.
struct HeaderCandidate {
    key: Vec<u8>,
    input_header: Vec<u8>,
    /// `None` until a second process has printed a line.
    is_header: Option<bool>,
}

impl HeaderFilter {
    pub(super) fn new(is_header_declared: bool) -> HeaderFilter {
        HeaderFilter { is_header_declared, candidate: None, completed_lines: HashMap::new() }
    }

    /// Returns `false` if `line` is a header that has been printed already.
    pub(super) fn should_print(&mut self, line: &FirstLine, runner: &CommandRunner<'_>) -> Result<bool> {
        let key = line.get_key();
        let is_comparable =
            |candidate: &&mut HeaderCandidate| candidate.key == key || candidate.input_header == line.input_header;
        let Some(candidate) = self.candidate.as_mut().filter(is_comparable) else {
            let is_header = self.is_header_declared.then_some(true);
            self.candidate = Some(HeaderCandidate { key, input_header: line.input_header.clone(), is_header });
            self.completed_lines.clear();
            return Ok(true);
        };
        match candidate.is_header {
            Some(true) if candidate.key != key => {
                let (expected, actual) = (quote_prefix(&candidate.key), quote_prefix(&key));
                let message =
                    format!("the command's header differs between processes: expected {expected}, got {actual}");
                Err(Error::new(ErrorKind::Job, message).with_hint("`output_header` no prints every line"))
            }
            Some(is_header) => Ok(!is_header),
            None => {
                // A value in the data can equal the name of a column.
                let is_repeated = self.completed_lines.get(&key) == Some(&true);
                let is_header = candidate.key == key
                    && ((!is_repeated && line.shares_cell_with_input_header())
                        || line.is_printed_for_header_alone(runner)?);
                candidate.is_header = Some(is_header);
                Ok(!is_header)
            }
        }
    }

    /// Fails if `line`, whose process has exited, starts two outputs and is known neither as a header nor as data.
    pub(super) fn check_completed_output(&mut self, line: &FirstLine) -> Result<()> {
        if self.candidate.as_ref().is_some_and(|candidate| candidate.is_header == Some(true)) {
            return Ok(());
        }
        let key = line.get_key();
        let was_repeated = self.completed_lines.get(&key).copied();
        if was_repeated == Some(false) && !line.is_repeated {
            let message =
                format!("two processes printed {} first, which may or may not be a header", quote_prefix(&key));
            return Err(Error::new(ErrorKind::Job, message).with_hint("specify `output_header` yes or no"));
        }
        self.completed_lines.insert(key, line.is_repeated || was_repeated == Some(true));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_line_is_independent_of_chunk_size() {
        for (input_header, output, expected_line, is_repeated) in [
            ("id\n", "ab\nabc\nxab\na\n", "ab\n", false),
            ("id\n", "ab\nabc\nab\nc", "ab\n", true),
            ("id\n", "5\" disk\nb\n", "5\" disk\n", false),
            ("id\r\n", "id\r\n1\r\n", "id\r\n", false),
            ("id\r", "id\r1\r", "id\r", false),
            ("# note\nid\n", "# note\nid\n1\n", "# note\nid\n", false),
            ("# note\nid\n", "id\n1\n", "id\n", false),
            ("\"a\nb\",c\n", "c,\"a\nb\"\n1,2\n", "c,\"a\nb\"\n", false),
        ] {
            for chunk_size in 1..=output.len() {
                let mut line = FirstLine::new(input_header.as_bytes());
                let rest = Vec::from_iter(output.as_bytes().chunks(chunk_size).filter_map(|chunk| line.consume(chunk)));
                assert_eq!((line.as_bytes(), line.is_repeated), (expected_line.as_bytes(), is_repeated), "{output:?}");
                assert_eq!(rest.concat(), output.as_bytes()[expected_line.len()..]);
            }
        }
    }
}
