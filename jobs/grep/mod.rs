//! `grep`: prints the lines that match a pattern, in input order.
//!
//! Workers search batches independently (`matcher`) and extract the lines that may be printed (`selection`). The
//! `printer` receives their results in order, so it alone handles what crosses batches: line numbers, context and the
//! limit per file.

mod boundary;
mod brackets;
mod case_folding;
mod file_errors;
mod grams;
mod hir;
mod line_writer;
mod literal_searcher;
mod matcher;
mod options;
mod pattern;
mod pattern_set;
mod positions;
mod prefilter;
mod printer;
mod regex_matcher;
mod required_literals;
mod selection;

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use forseti::input::Records;
use forseti::{Engine, Error, Input, Result};

pub use self::boundary::MatchBoundary;
use self::file_errors::PendingFileErrors;
use self::matcher::Matcher;
pub use self::options::{GrepOptions, OutputMode, PatternOptions};
use self::pattern::PatternList;
use self::printer::Printer;
use self::selection::{BatchResult, LineSelector};

/// A compiled search.
///
/// ```
/// use forseti::jobs::grep::{Grep, GrepOptions, PatternOptions};
/// use forseti::{Engine, Input};
///
/// let options = GrepOptions { line_numbers: true, after_context: 1, ..GrepOptions::default() };
/// let grep = Grep::new(&["time(d )?out"], PatternOptions::default(), options)?;
/// let mut output = Vec::new();
/// grep.run(&Engine::new(), &Input::bytes("log", "ok\ntimed out\nretrying\nok\n"), &mut output)?;
/// assert_eq!(output, b"2:timed out\n3-retrying\n");
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Grep {
    matcher: Matcher,
    options: GrepOptions,
}

impl Grep {
    /// Compiles a search for the lines that match any of `patterns`, which are in the syntax of the `regex` crate.
    ///
    /// # Errors
    /// If a pattern is invalid or too large, or has a bracket expression that `grep -E` would read differently.
    pub fn new(patterns: &[impl AsRef<[u8]>], pattern_options: PatternOptions, options: GrepOptions) -> Result<Grep> {
        let options = options.clear_unused();
        let matcher = Matcher::new(&PatternList::parse(patterns, pattern_options)?, options.needs_match_ranges())?;
        Ok(Grep { matcher, options })
    }

    /// Searches `input` and streams the results to `output`. Returns whether any line was selected.
    ///
    /// If standard input is a file and `max_count` is reached, its offset is left just after the last selected line.
    pub fn run(&self, engine: &Engine, input: &Input, output: &mut dyn Write) -> Result<bool> {
        self.search_input(engine, input, output, &PendingFileErrors::default(), &mut drop)
    }

    /// Like [`run`](Grep::run), but a file that cannot be read does not end the search. Its error is passed to
    /// `on_file_error`, after the results of the earlier files have been flushed.
    pub fn run_past_errors(
        &self,
        engine: &Engine,
        input: &Input,
        output: &mut dyn Write,
        mut on_file_error: impl FnMut(Error),
    ) -> Result<bool> {
        let errors = PendingFileErrors::default();
        self.search_input(engine, &errors.attach_to(input), output, &errors, &mut on_file_error)
    }

    fn search_input(
        &self,
        engine: &Engine,
        input: &Input,
        output: &mut dyn Write,
        errors: &PendingFileErrors,
        on_file_error: &mut dyn FnMut(Error),
    ) -> Result<bool> {
        if self.options.max_count == Some(0) && self.options.output_mode != OutputMode::FilesWithoutMatch {
            return Ok(false);
        }
        let mut printer = Printer::new(&self.options, input, output, errors, on_file_error);
        // The printer needs nothing more from the files before this index.
        let first_unfinished_file = AtomicUsize::new(0);
        engine.stream(
            input,
            |_| Ok(Records::Lines.into()),
            |_| LineSelector::new(self.matcher.clone(), &self.options),
            |selector, batch| {
                let is_needed = batch.file() >= first_unfinished_file.load(Ordering::Relaxed);
                let result = if is_needed { selector.search_batch(batch)? } else { BatchResult::new(batch) };
                batch.set_result_size(result.get_heap_size());
                Ok(result)
            },
            |result| {
                printer.print_batch(&result)?;
                first_unfinished_file.store(printer.get_file_index(), Ordering::Relaxed);
                Ok(printer.get_control_flow())
            },
        )?;
        printer.finish()
    }
}
