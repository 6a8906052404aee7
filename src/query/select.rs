//! The sink that prints rows, or whole records, in input order.

use std::io::Write;
use std::sync::Arc;

use super::fields::Fields;
use super::options::Options;
use super::ordered::{ChunkBuilder, stream_chunks};
use super::plan::Columns;
use super::row_printer::RowPrinter;
use super::rows::Rows;
use super::sink::Query;
use super::summary::ReadSummary;
use super::top::TopSink;
use crate::format::Field;
use crate::output::Style;
use crate::table::{SpillFiles, Spool};
use crate::{Batch, Engine, Input, Result};

/// Output for files is buffered up to this size. A mistyped field is detected only at the end of the input, and small
/// inputs then print nothing.
const INITIAL_BUFFER_SIZE: usize = 1 << 20;

/// The output for one batch moves to disk past this size, which it can reach if a field repeats beside a list.
const MAX_CHUNK_SIZE: usize = 4 << 20;

/// Prints some fields of each row, or each record that has a row, in input order and as the input arrives.
///
/// ```
/// use forseti::fields::{Field, Options};
/// use forseti::query::Select;
/// use forseti::{Engine, Input};
///
/// let mut options = Options::default();
/// options.steps.conditions.push("temp>15".parse()?);
/// let input = Input::bytes("a.csv", "city,temp\nOslo,4\nRome,18\n");
/// let mut out = Vec::new();
/// Select::new(Field::list("city")?, options)?.run(Engine::global(), &input, Default::default(), &mut out)?;
/// assert_eq!(out, b"Rome\n");
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Select {
    fields: Fields,
    order: Option<SelectOrder>,
    is_raw: bool,
}

/// The order of a [sorted](Select::sorted) selection: by the number in a field, with ties in input order.
#[derive(Clone, Debug)]
pub struct SelectOrder {
    /// The field. Rows in which it is missing are left out.
    pub field: Field,
    /// Whether the smallest number comes first.
    pub is_ascending: bool,
    /// The maximum number of rows.
    pub limit: Option<usize>,
}

impl Select {
    /// With no `fields`, whole records are printed unchanged, under the input's header.
    pub fn new(fields: Vec<Field>, options: Options) -> Result<Select> {
        Select::build(fields, None, options)
    }

    /// Like [`new`](Select::new), but the rows are printed in `order`, once the whole input has been read.
    pub fn sorted(fields: Vec<Field>, order: SelectOrder, options: Options) -> Result<Select> {
        Select::build(fields, Some(order), options)
    }

    fn build(texts: Vec<Field>, order: Option<SelectOrder>, mut options: Options) -> Result<Select> {
        options.format.whole_records = true;
        let numbers = order.iter().map(|order| order.field.clone()).collect();
        let fields = Fields::with_columns(Columns { texts, numbers, ..Columns::default() }, options)?;
        Ok(Select { fields, order, is_raw: false })
    }

    /// If `is_raw`, fields are printed without tsv's escapes and csv's formula guard.
    #[must_use]
    pub fn with_raw_fields(self, is_raw: bool) -> Select {
        Select { is_raw, ..self }
    }

    /// The fields that are read.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// Writes the rows to `out`. If a record is bad, the unsorted rows before it have been written.
    pub fn run(&self, engine: &Engine, input: &Input, style: Style, out: &mut dyn Write) -> Result<ReadSummary> {
        let printer = RowPrinter::new(&self.fields, input, style, self.is_raw);
        let Some(SelectOrder { is_ascending, limit, .. }) = self.order else {
            return self.stream_rows(engine, input, &printer, out);
        };
        let query = Query { fields: self.fields.clone(), sink: TopSink { printer, limit, is_ascending } };
        let (rows, summary) = engine.run(&query, input)?;
        engine.enter(|| query.sink.write(rows, out))?;
        Ok(summary)
    }

    fn stream_rows(
        &self,
        engine: &Engine,
        input: &Input,
        printer: &RowPrinter<'_>,
        out: &mut dyn Write,
    ) -> Result<ReadSummary> {
        let is_stream = !input.is_repeatable();
        let mut initial_buffer = Some(Vec::new());
        let write_chunk = |chunk: TextChunk| {
            match &mut initial_buffer {
                Some(buffer) if !is_stream && buffer.len() < INITIAL_BUFFER_SIZE && chunk.spilled.is_none() => {
                    buffer.extend(chunk.text)
                }
                _ => {
                    initial_buffer.take().map_or(Ok(()), |buffer| printer.write_with_header(&buffer, out))?;
                    chunk.spilled.map_or(Ok(()), |mut spool| spool.drain_to(out))?;
                    out.write_all(&chunk.text)?;
                }
            }
            if is_stream {
                out.flush()?;
            }
            Ok(())
        };
        let builder = TextChunkBuilder { printer, spill_files: SpillFiles::new(engine.get_worker(0).temp_dir) };
        let result = stream_chunks(engine, input, &self.fields, |head| printer.layout(head), &builder, write_chunk);
        let is_bad_record = result.as_ref().is_err_and(|error| error.offset().is_some());
        if let Some(buffer) = initial_buffer.filter(|buffer| result.is_ok() || is_bad_record && !buffer.is_empty()) {
            printer.write_with_header(&buffer, out)?;
        }
        result
    }
}

/// The output for one batch.
struct TextChunk {
    /// The output that precedes `text`, if there is any.
    spilled: Option<Spool>,
    spilled_size: usize,
    text: Vec<u8>,
    /// The offset in the batch of the last record that was printed.
    last_offset: Option<usize>,
}

struct TextChunkBuilder<'a> {
    printer: &'a RowPrinter<'a>,
    spill_files: Arc<SpillFiles>,
}

impl ChunkBuilder for TextChunkBuilder<'_> {
    type Chunk = TextChunk;

    fn start_chunk(&self, _batch: &Batch<'_>) -> TextChunk {
        TextChunk { spilled: None, spilled_size: 0, text: Vec::new(), last_offset: None }
    }

    fn add_rows(&self, chunk: &mut TextChunk, rows: &Rows<'_>) -> Result<()> {
        let TextChunk { spilled, spilled_size, text, last_offset } = chunk;
        if text.len() > MAX_CHUNK_SIZE {
            spilled.get_or_insert_with(|| Spool::new(&self.spill_files, MAX_CHUNK_SIZE)).push(text)?;
            *spilled_size += text.len();
            text.clear();
        }
        let previous_offset = last_offset.replace(rows.offset(rows.count() - 1));
        // A record with very many rows arrives in several parts.
        let is_printed = |&row: &usize| self.printer.prints_records() && previous_offset == Some(rows.offset(row));
        self.printer.create_formatter(rows)((0..rows.count()).take_while(is_printed).count()..rows.count(), text)
    }

    fn get_size(&self, chunk: &TextChunk) -> usize {
        chunk.spilled_size + chunk.text.capacity()
    }
}
