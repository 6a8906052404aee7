//! The settings of the record pipeline.

use super::step::Steps;
use super::time::TimeSyntax;
use crate::format::FormatOptions;
use crate::format::Pattern;
use crate::scan::NumberSyntax;

/// How [`Fields`](crate::fields::Fields) are read. The default follows each file's name, has no steps, and fails at the
/// first bad record.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How records are split into fields.
    pub format: FormatOptions,
    /// How numbers are written.
    pub numbers: NumberSyntax,
    /// How times are written.
    pub times: TimeSyntax,
    /// If there are any, only records that match one of them are read.
    pub matching: Vec<Pattern>,
    /// Records that match one of them are not read.
    pub excluding: Vec<Pattern>,
    /// The transformations and filters of fields.
    pub steps: Steps,
    /// Whether keys are lowercased.
    pub lowercase: bool,
    /// Whether a row is dropped if an earlier row of its record has the same key.
    pub once_per_record: bool,
    /// Whether bad records are counted and skipped.
    pub skip_bad: bool,
}
