//! Formats the rows that `select` prints: their text fields, or else their whole records.

use std::io::{self, Write};
use std::ops::Range;

use super::fields::Fields;
use super::rows::{Rows, append_record};
use super::shared_header::SharedHeader;
use crate::input::{Head, Layout};
use crate::output::{RowWriter, Style};
use crate::scan::Span;
use crate::{Input, Result};

pub(super) enum RowPrinter<'a> {
    Fields(&'a Fields, RowWriter),
    Records(SharedHeader<'a>),
}

impl<'a> RowPrinter<'a> {
    pub(super) fn new(fields: &'a Fields, input: &'a Input, style: Style, is_raw: bool) -> RowPrinter<'a> {
        match &fields.columns().texts[..] {
            [] => RowPrinter::Records(SharedHeader::new(fields, input)),
            texts => {
                let writer = RowWriter::new(style, texts.iter().map(|field| field.name()));
                RowPrinter::Fields(fields, writer.with_raw_fields(is_raw))
            }
        }
    }

    pub(super) fn prints_records(&self) -> bool {
        matches!(self, RowPrinter::Records(_))
    }

    pub(super) fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        match self {
            RowPrinter::Fields(fields, _) => fields.layout(head),
            RowPrinter::Records(header) => header.layout(head),
        }
    }

    /// Writes the header, if the output has one, and then `text`.
    pub(super) fn write_with_header(&self, text: &[u8], out: &mut dyn Write) -> io::Result<()> {
        match self {
            RowPrinter::Fields(_, writer) => out.write_all(writer.header())?,
            RowPrinter::Records(header) => out.write_all(&header.get_line())?,
        }
        out.write_all(text)
    }

    /// Returns a function that appends the output for a range of `rows`. A whole record is appended once.
    #[inline]
    pub(super) fn create_formatter(&self, rows: &Rows<'_>) -> impl Fn(Range<usize>, &mut Vec<u8>) -> Result<()> {
        let column_count = if let RowPrinter::Fields(fields, _) = self { fields.columns().texts.len() } else { 0 };
        let columns: Vec<_> = (0..column_count).map(|index| rows.get_texts(index)).collect();
        move |range, out| {
            let RowPrinter::Fields(_, writer) = self else {
                let (input, records) = rows.records();
                for same_record in records[range].chunk_by(Span::eq) {
                    append_record(input, same_record[0], rows.batch().records(), out);
                }
                return Ok(());
            };
            if writer.try_copy_rows(&columns, range.clone(), out) {
                return Ok(());
            }
            for row_index in range {
                let mut row = writer.start_row(out);
                for (text, spans) in &columns {
                    row.push_field(spans[row_index].of(text));
                }
                row.finish().map_err(|error| rows.locate_error(row_index, error))?;
            }
            Ok(())
        }
    }
}
