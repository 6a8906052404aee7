//! Aligns tab-separated lines into columns, for people to read.

use std::io::{self, Write};

use bstr::ByteSlice;
use memchr::memchr2_iter;
use unicode_width::UnicodeWidthStr;

use super::escape::is_number;

/// Column widths are computed from about this many bytes of rows at a time, which bounds memory.
const BLOCK_SIZE: usize = 4 << 20;
/// Aligned rows are written when they reach this many bytes.
const WRITE_SIZE: usize = 256 << 10;
/// A longer cell overflows its column, so that one outlier does not pad every other row.
const MAX_PADDED_WIDTH: usize = 200;
/// Columns are not truncated to fewer terminal cells than this.
const MIN_TRUNCATED_WIDTH: usize = 8;
/// The number of spaces between columns.
const COLUMN_GAP: usize = 2;
const ELLIPSIS: &str = "…";

/// A writer that takes tab-separated lines, the first being the header, and writes them as aligned columns.
///
/// Columns of numbers are right-aligned. Cells must have no control characters, which
/// [`Format::Table`](super::Format::Table) ensures. The output depends only on the bytes written, not on how they were
/// divided into calls.
///
/// ```
/// use std::io::Write;
///
/// let mut table = forseti::output::AlignedWriter::new(Vec::new(), None);
/// table.write_all(b"city\trows\nOslo\t7\nDen Haag\t12\n")?;
/// assert_eq!(table.finish()?, b"city      rows\nOslo         7\nDen Haag    12\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct AlignedWriter<W> {
    out: W,
    max_width: Option<usize>,
    pending: Vec<u8>,
    columns: Vec<ColumnLayout>,
    has_header: bool,
}

#[derive(Clone, Copy, Debug)]
struct ColumnLayout {
    width: usize,
    is_numeric: bool,
}

impl<W: Write> AlignedWriter<W> {
    /// With a `max_width`, the widest text columns are truncated until a row fits. Numbers are never truncated.
    pub fn new(out: W, max_width: Option<usize>) -> AlignedWriter<W> {
        AlignedWriter { out, max_width, pending: Vec::new(), columns: Vec::new(), has_header: false }
    }

    /// Writes the pending rows, and returns the underlying writer.
    pub fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        Ok(self.out)
    }

    fn write_block(&mut self) -> io::Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        let block = pending.to_str_lossy();
        iter_cells(&block).for_each(|cell| self.measure_cell(&cell));
        let columns = self.fit_columns();
        // Spaces are written only before text, so that no row ends with them.
        let (mut output, mut space_count) = (Vec::new(), 0);
        for Cell { text, width, column_index, ends_row } in iter_cells(&block) {
            let column = columns[column_index];
            let truncated = (self.max_width.is_some() && width > column.width).then(|| truncate(text, column.width));
            let (text, width) = truncated.as_deref().map_or((text, width), |text| (text, text.width()));
            let padding = column.width.saturating_sub(width);
            space_count += if column.is_numeric { padding } else { 0 };
            let visible = text.trim_end_matches(' ');
            if !visible.is_empty() {
                output.resize(output.len() + std::mem::take(&mut space_count), b' ');
                output.extend_from_slice(visible.as_bytes());
            }
            space_count += text.len() - visible.len() + if column.is_numeric { 0 } else { padding } + COLUMN_GAP;
            if ends_row {
                output.push(b'\n');
                space_count = 0;
            }
            if output.len() >= WRITE_SIZE {
                self.out.write_all(&output)?;
                output.clear();
            }
        }
        pending.clear();
        self.pending = pending;
        self.out.write_all(&output)
    }

    fn measure_cell(&mut self, cell: &Cell<'_>) {
        if cell.column_index == self.columns.len() {
            self.columns.push(ColumnLayout { width: 0, is_numeric: true });
        }
        let column = &mut self.columns[cell.column_index];
        column.is_numeric = column.is_numeric && (!self.has_header || is_numeric_cell(cell.text));
        column.width = column.width.max(cell.width);
        self.has_header |= cell.ends_row;
    }

    /// The columns, with the width of text columns capped at the largest value at which a row fits.
    fn fit_columns(&self) -> Vec<ColumnLayout> {
        let cap_width = |cap: usize| {
            self.columns.iter().map(move |&column| match column.is_numeric {
                true => column,
                false => ColumnLayout { width: column.width.min(cap), ..column },
            })
        };
        let fits = |&cap: &usize| {
            let row_width: usize = cap_width(cap).map(|column| column.width + COLUMN_GAP).sum();
            self.max_width.is_none_or(|max_width| row_width <= max_width + COLUMN_GAP)
        };
        let mut caps = (MIN_TRUNCATED_WIDTH..=self.max_width.unwrap_or(MAX_PADDED_WIDTH)).rev();
        cap_width(caps.find(fits).unwrap_or(MIN_TRUNCATED_WIDTH)).collect()
    }
}

impl<W: Write> Write for AlignedWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A block ends at the first line feed past `BLOCK_SIZE`.
        let search_start = BLOCK_SIZE.saturating_sub(self.pending.len()).min(bytes.len());
        let block_end = bytes[search_start..].find_byte(b'\n').map(|offset| search_start + offset + 1);
        let len = block_end.unwrap_or(bytes.len());
        self.pending.extend_from_slice(&bytes[..len]);
        if block_end.is_some() {
            self.write_block()?;
        }
        Ok(len)
    }

    /// Flushes the underlying writer. Pending rows stay pending, since their column widths are not yet known.
    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

struct Cell<'a> {
    text: &'a str,
    /// The number of terminal cells that it occupies.
    width: usize,
    column_index: usize,
    ends_row: bool,
}

/// Iterates over the cells of all lines of `block`.
fn iter_cells(block: &str) -> impl Iterator<Item = Cell<'_>> {
    let unterminated_end = (!block.is_empty() && !block.ends_with('\n')).then_some(block.len());
    let (mut start, mut next_column_index) = (0, 0);
    memchr2_iter(b'\t', b'\n', block.as_bytes()).chain(unterminated_end).map(move |end| {
        let text = &block[std::mem::replace(&mut start, end + 1)..end];
        let (column_index, ends_row) = (next_column_index, block.as_bytes().get(end) != Some(&b'\t'));
        next_column_index = if ends_row { 0 } else { column_index + 1 };
        Cell { text, width: if text.is_ascii() { text.len() } else { text.width() }, column_index, ends_row }
    })
}

/// Whether a cell is missing, or is a number with an optional unit, such as `12.5%`, `3.20 s` or `1.9x`.
fn is_numeric_cell(cell: &str) -> bool {
    if cell.bytes().all(|byte| byte.is_ascii_digit()) {
        return true;
    }
    let number = cell.trim_end_matches(|character: char| character.is_ascii_alphabetic() || "%µ/".contains(character));
    cell == "-" || is_number(number.trim_end().as_bytes())
}

/// The longest prefix of `cell` that fits in `width` terminal cells together with an ellipsis.
fn truncate(cell: &str, width: usize) -> String {
    let mut remaining_width = width.saturating_sub(ELLIPSIS.width());
    let fits =
        |grapheme: &&str| remaining_width.checked_sub(grapheme.width()).map(|rest| remaining_width = rest).is_some();
    unicode_segmentation::UnicodeSegmentation::graphemes(cell, true).take_while(fits).chain([ELLIPSIS]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn align(text: &str, max_width: Option<usize>, chunk_size: usize) -> String {
        let mut writer = AlignedWriter::new(Vec::new(), max_width);
        text.as_bytes().chunks(chunk_size).for_each(|chunk| writer.write_all(chunk).unwrap());
        String::from_utf8(writer.finish().unwrap()).unwrap()
    }

    #[test]
    fn wide_characters_count_as_two_cells() {
        assert_eq!(align("key\tn\n日本語\t1\nab\t12.5%\n", None, 1), "key         n\n日本語      1\nab      12.5%\n");
    }

    #[test]
    fn max_width_truncates_text_but_not_numbers() {
        let text = "n\tpath\n123456789012\t/a/very/long/path/name\n1\t/short\n";
        assert_eq!(align(text, Some(24), 5), "           n  path\n123456789012  /a/very/l…\n           1  /short\n");
    }

    #[test]
    fn output_does_not_depend_on_write_boundaries() {
        let filler = "x".repeat(4000);
        let text: String = (0..1200_u64).map(|row| format!("{}\t{filler}\n", row.pow(6))).collect();
        assert!(text.len() > BLOCK_SIZE);
        assert!(align(&text, None, 777) == align(&text, None, usize::MAX));
    }
}
