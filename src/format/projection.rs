//! The entry point of the layer: the fields that a job reads, and how.

use std::path::PathBuf;
use std::sync::Arc;

use super::field::Field;
use super::header::{build_total_row_rule, inspect_head};
use super::matches::list_groups;
use super::options::{FileFormat, FormatOptions, Syntax, TableFormat, TotalRow};
use super::parser::Parser;
use super::plan::FilePlan;
use crate::input::{Head, Layout};
use crate::{Error, Result};

/// The fields that a job reads, and how records are split into them.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    fields: Arc<[Field]>,
    options: FormatOptions,
}

impl Projection {
    /// With no `fields`, a batch has records and no columns. The same field may be requested twice.
    pub(crate) fn new(fields: Vec<Field>, options: FormatOptions) -> Result<Projection> {
        options.validate()?;
        Ok(Projection { fields: fields.into(), options })
    }

    /// Returns the groups of the patterns in `options`, or no fields if it has no patterns.
    pub(crate) fn list_pattern_fields(options: &FormatOptions) -> Result<Vec<Field>> {
        match &options.syntax {
            Syntax::Patterns(patterns) if patterns.is_empty() => Err(Error::setting("`syntax` has no patterns")),
            Syntax::Patterns(patterns) => Ok(list_groups(patterns)),
            _ => Ok(Vec::new()),
        }
    }

    /// Resolves the fields against one file, for [`Job::layout`](crate::Job::layout).
    /// [`Batch::header`](crate::Batch::header) is then the header row, with its terminator.
    pub(crate) fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        let path: PathBuf = head.path().into();
        let format = match self.options.select_format(&path, &self.fields) {
            format if !self.fields.is_empty() => format,
            FileFormat::Table(format) if self.options.whole_records && format != TableFormat::Blanks => {
                FileFormat::Table(format)
            }
            _ => FileFormat::Lines,
        };
        let plan = inspect_head(head, |text| FilePlan::new(text, format, &self.fields, &self.options))
            .map_err(|error| error.in_file(&path))?;
        let mut layout = Layout::new(plan.get_records(), plan.header_range.clone());
        if plan.header.is_some() && self.options.total_row != TotalRow::Keep {
            layout = layout.with_footer(build_total_row_rule(plan.dialect));
        }
        Ok(layout.with_value(plan))
    }

    /// Creates a parser for one worker and one run.
    pub(crate) fn create_parser(&self) -> Parser {
        Parser::new(Arc::clone(&self.fields), self.options.total_row)
    }

    /// Fails if the `parsers` have read records and none had one of the fields.
    pub(crate) fn check_fields_seen(&self, parsers: &mut [Parser]) -> Result<()> {
        parsers.iter_mut().for_each(Parser::collect_usage);
        let is_unseen = |&index: &usize| {
            let usages = parsers.iter().map(|parser| &parser.usage[index]);
            // A field inside lists that are all empty has had no chance to occur.
            usages.clone().all(|usage| !usage.is_seen)
                && !usages.map(|usage| usage.list_depth).max().is_some_and(|depth| depth.has_list)
        };
        if parsers.iter().any(|parser| parser.rows.has_records)
            && let Some(index) = (0..self.fields.len()).find(is_unseen)
        {
            let suggestion = parsers.iter().flat_map(|parser| &parser.usage[index].suggestions).min();
            let suggestion = suggestion.map_or(String::new(), |text| format!("; {text}"));
            return Err(Error::input(format_args!(
                "no record has field {}{suggestion}",
                self.fields[index].format_label()
            )));
        }
        Ok(())
    }

    /// Returns notes for the user on what the `parsers` skipped. Fails if there were records and none had one of the
    /// fields, unless the input is [`partial`](FormatOptions::partial).
    pub(crate) fn finish(&self, parsers: impl IntoIterator<Item = Parser>) -> Result<Vec<String>> {
        let mut parsers: Vec<Parser> = parsers.into_iter().collect();
        if !self.options.partial {
            self.check_fields_seen(&mut parsers)?;
        }
        let counts = [
            (parsers.iter().map(|parser| parser.rows.repeated_header_count).sum::<u64>(), "repeated header"),
            (parsers.iter().map(|parser| parser.skipped_total_count).sum(), "total row"),
        ];
        let format_note = |(count, noun)| format!("skipped {count} {noun}{}", if count == 1 { "" } else { "s" });
        Ok(counts.into_iter().filter(|(count, _)| *count > 0).map(format_note).collect())
    }
}
