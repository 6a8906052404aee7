//! What a run over fields skipped.

use crate::format::Field;

/// What a run skipped, which its user should be told.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct ReadSummary {
    /// The number of bad records that were skipped.
    pub bad_record_count: u64,
    /// Whether a [`partial`](crate::fields::FormatOptions::partial) run skipped bad records and had no good one. See
    /// [`Fields::check_any_good_record`](crate::fields::Fields::check_any_good_record).
    pub has_only_bad_records: bool,
    /// Each number or time field with cells that are empty or contain `NA` or the like, and the count of those cells.
    pub missing_counts: Vec<(Field, u64)>,
    /// The number of records that [`Dedup`](crate::query::Dedup) kept because their key fields are all empty.
    pub keyless_record_count: u64,
    /// Descriptions of the rows that are not data, such as repeated headers.
    pub format_notes: Vec<String>,
}

impl ReadSummary {
    /// One line of text for each thing that was skipped.
    pub fn list_notes(&self) -> Vec<String> {
        let pluralize = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let mut notes = self.format_notes.clone();
        if self.bad_record_count > 0 {
            notes.push(format!("skipped {}", pluralize(self.bad_record_count, "bad record")));
        }
        for (field, count) in &self.missing_counts {
            notes.push(format!("column {}: left out {}", field.format_label(), pluralize(*count, "missing value")));
        }
        if self.keyless_record_count > 0 {
            notes.push(format!("kept {} with an empty key", pluralize(self.keyless_record_count, "record")));
        }
        notes
    }
}
