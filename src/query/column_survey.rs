//! Lists the fields of a file, each with how often it is filled and its first value.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::OnceLock;

use super::fields::Fields;
use super::options::Options;
use super::plan::Columns;
use super::reader::Reader;
use super::rows::Rows;
use crate::format::{Field, FileSurvey, PathTrie, survey_file};
use crate::input::{Head, Records};
use crate::{Batch, Engine, Error, Input, Result};

/// The fields of the first 1,000 records of a file.
///
/// ```
/// use forseti::{Engine, Input, fields::Options, query::ColumnSurvey};
///
/// let input = Input::bytes("a.csv", "Weather\ncity;temp\nOslo;\nRome;21\n");
/// let survey = ColumnSurvey::run(Engine::global(), &input, &Options::default())?;
/// assert_eq!(survey.description, "CSV with separator ';', header on line 2");
/// assert_eq!((&survey.columns[1].name[..], survey.columns[1].filled_count), ("temp", 1));
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnSurvey {
    /// The format, the separator and the header's line that were chosen, in words.
    pub description: String,
    /// The fields, in the order of their first occurrence.
    pub columns: Vec<ColumnSample>,
}

/// One field of a [`ColumnSurvey`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ColumnSample {
    /// The name or number that selects the field.
    pub name: String,
    /// The number of rows in which it is not empty.
    pub filled_count: u64,
    /// Its first value that is not empty.
    pub first_value: Vec<u8>,
}

impl ColumnSurvey {
    /// Surveys `input`, which must be one file or stream. The steps of `options` apply to the records that are read.
    pub fn run(engine: &Engine, input: &Input, options: &Options) -> Result<ColumnSurvey> {
        let [path] = input.names().collect::<Vec<_>>()[..] else {
            return Err(Error::setting(format_args!("expected one file to survey, got {}", input.names().len())));
        };
        let survey = OnceLock::new();
        let layout = |head: &mut dyn Head| {
            _ = survey.set(survey_file(head, &options.format)?);
            Ok(Records::Bytes.into())
        };
        engine.stream(input, layout, |_| (), |(), _| Ok(()), |()| Ok(ControlFlow::Break(())))?;
        let Some(survey) = survey.into_inner().filter(|survey| !survey.sample.is_empty()) else {
            return Ok(ColumnSurvey { description: "no records".to_owned(), columns: Vec::new() });
        };
        Ok(ColumnSurvey { columns: count_values(engine, path, &survey, options)?, description: survey.description })
    }
}

impl ColumnSample {
    fn add_cell(&mut self, cell: &[u8]) {
        if self.filled_count == 0 {
            self.first_value = cell.to_vec();
        }
        self.filled_count += u64::from(!cell.is_empty());
    }

    /// Adds the counts of `later`, which are those of later rows.
    fn merge_counts(&mut self, later: ColumnSample) {
        if self.filled_count == 0 {
            self.first_value = later.first_value;
        }
        self.filled_count += later.filled_count;
    }
}

/// Reads the sample once for the fields outside lists, and once for those inside.
///
/// A step on the elements of a list needs rows, which unrelated lists cannot make together. The sample is then read
/// once for each list.
fn count_values(engine: &Engine, path: &Path, survey: &FileSurvey, options: &Options) -> Result<Vec<ColumnSample>> {
    let sample = Input::bytes(path, &survey.sample[..]);
    let options = Options { format: survey.options.clone(), ..options.clone() };
    let has_list_step =
        !options.steps.splits.is_empty() || options.steps.iter().any(|step| step.get_field().name().contains("[]"));
    let (mut columns, mut indices_by_pass) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, surveyed) in survey.fields.iter().enumerate() {
        columns.push(ColumnSample { name: surveyed.name.clone(), ..ColumnSample::default() });
        let pass = (surveyed.list_path.ends_with("[]"), has_list_step.then_some(&surveyed.list_path));
        indices_by_pass.entry(pass).or_default().push(index);
    }
    let build_fields = |texts, options| Fields::with_columns(Columns { texts, ..Columns::default() }, options);
    // With no fields outside lists, the sample is still read, so that a malformed record is reported.
    if indices_by_pass.keys().all(|&(is_in_list, _)| is_in_list) && survey.options.is_jsonl(path) {
        count_cells(engine, &sample, &build_fields(vec![".".parse()?], options.clone())?, 0, |_, _| ())?;
    }
    for (&(is_in_list, _), indices) in &indices_by_pass {
        // What is a list in one record may be another value in the next.
        let options = Options { skip_bad: options.skip_bad || is_in_list, ..options.clone() };
        let texts: Vec<Field> = indices.iter().map(|&index| survey.fields[index].field.clone()).collect();
        let counts = if is_in_list && !has_list_step {
            let trie = PathTrie::new(&texts)?;
            count_cells(engine, &sample, &build_fields(vec![".".parse()?], options)?, indices.len(), |rows, counts| {
                let (text, records) = rows.records();
                let records = records.iter().map(|record| record.of(text));
                trie.for_each_cell(records, |field_index, cell| counts[field_index].add_cell(cell));
            })?
        } else {
            count_cells(engine, &sample, &build_fields(texts, options)?, indices.len(), |rows, counts| {
                for (text_index, column) in counts.iter_mut().enumerate() {
                    let (text, cells) = rows.get_texts(text_index);
                    cells.iter().for_each(|cell| column.add_cell(cell.of(text)));
                }
            })?
        };
        indices.iter().zip(counts).for_each(|(&index, counted)| columns[index].merge_counts(counted));
    }
    Ok(columns)
}

/// Returns `column_count` unnamed columns, to which `add_rows` has added the cells of all rows of `input`.
fn count_cells(
    engine: &Engine,
    input: &Input,
    fields: &Fields,
    column_count: usize,
    add_rows: impl Fn(&Rows<'_>, &mut [ColumnSample]) + Sync,
) -> Result<Vec<ColumnSample>> {
    let count_batch = |reader: &mut Reader, batch: &Batch<'_>| {
        let mut columns = vec![ColumnSample::default(); column_count];
        reader.read(batch, |rows| {
            add_rows(rows, &mut columns);
            Ok(())
        })?;
        Ok(columns)
    };
    let mut totals = vec![ColumnSample::default(); column_count];
    let consume_batch = |columns: Vec<ColumnSample>| {
        totals.iter_mut().zip(columns).for_each(|(total, column)| total.merge_counts(column));
        Ok(ControlFlow::Continue(()))
    };
    engine.stream(input, |head| fields.layout(head), |_| fields.reader(), count_batch, consume_batch)?;
    Ok(totals)
}
