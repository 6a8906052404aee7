//! The settings of a search.

use super::boundary::MatchBoundary;

/// How patterns are interpreted.
#[derive(Clone, Copy, Debug, Default)]
pub struct PatternOptions {
    /// Patterns are literal strings, not regular expressions.
    pub fixed_strings: bool,
    /// Letters match under Unicode simple case folding.
    pub ignore_case: bool,
    /// What must surround a match.
    pub boundary: MatchBoundary,
}

/// Which lines are selected, and how they are printed.
#[derive(Clone, Debug, Default)]
pub struct GrepOptions {
    /// Select the lines that do not match.
    pub invert: bool,
    /// Select at most this many lines of each file.
    pub max_count: Option<u64>,
    /// What is printed.
    pub output_mode: OutputMode,
    /// The number of context lines to print before each selected line.
    pub before_context: usize,
    /// The number of context lines to print after each selected line.
    pub after_context: usize,
    /// A line to print between lines that are not adjacent in the input.
    pub group_separator: Option<Vec<u8>>,
    /// Prefix each line or count with its file's name.
    pub file_names: bool,
    /// End each file name with a NUL byte, instead of a separator or a line feed.
    pub null_after_name: bool,
    /// Prefix each line or match with its line number.
    pub line_numbers: bool,
    /// Prefix each line or match with its byte offset in the decoded file.
    pub byte_offsets: bool,
    /// Highlight matches and prefixes with GNU grep's default colors.
    pub color: bool,
}

/// What a search prints.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum OutputMode {
    /// Each selected line.
    #[default]
    Lines,
    /// Each match, on its own line.
    Matches,
    /// The number of selected lines in each file.
    Count,
    /// The name of each file that has a selected line.
    FilesWithMatches,
    /// The name of each file that has no selected line.
    FilesWithoutMatch,
    /// Nothing. The search ends at the first selected line.
    Quiet,
}

impl GrepOptions {
    /// Resets the options that have no effect in the output mode.
    pub(super) fn clear_unused(self) -> GrepOptions {
        if self.prints_lines() {
            return self;
        }
        GrepOptions { before_context: 0, after_context: 0, group_separator: None, line_numbers: false, ..self }
    }

    /// The number of selected lines after which the rest of a file can be skipped.
    pub(super) fn get_selection_limit(&self) -> u64 {
        let max_count = self.max_count.unwrap_or(u64::MAX);
        if self.prints_lines() || self.output_mode == OutputMode::Count { max_count } else { max_count.min(1) }
    }

    pub(super) fn prints_lines(&self) -> bool {
        matches!(self.output_mode, OutputMode::Lines | OutputMode::Matches)
    }

    pub(super) fn has_context(&self) -> bool {
        self.before_context > 0 || self.after_context > 0
    }

    pub(super) fn needs_match_ranges(&self) -> bool {
        self.output_mode == OutputMode::Matches || (self.output_mode == OutputMode::Lines && self.color)
    }

    /// Whether the printer handles lines one at a time. Otherwise it copies a batch's selected lines or matches in one piece, or
    /// only counts them.
    pub(super) fn needs_line_entries(&self) -> bool {
        let has_prefix = self.file_names || self.line_numbers || self.byte_offsets;
        let has_groups = self.has_context() || self.group_separator.is_some();
        self.max_count.is_some() || (self.prints_lines() && (self.color || has_prefix || has_groups))
    }
}
