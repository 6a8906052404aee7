//! `forseti grep`.

mod context_shorthand;
mod globs;

use std::ffi::OsString;
use std::path::PathBuf;

use bstr::ByteSlice;
use clap::{ArgAction, ColorChoice};
use forseti::input::ListOptions;
use forseti::jobs::grep::{Grep, GrepOptions, MatchBoundary, OutputMode, PatternOptions};
use forseti::{Error, Result};

pub use self::context_shorthand::expand_context_shorthand;
use self::globs::GlobArgs;
use crate::args::input::ReadArgs;
use crate::job::{JobArgs, Status};
use crate::message;
use crate::output::Output;
use crate::session::Session;

const MATCHING: &str = "Matching";
const PRINTING: &str = "Printing";
const CONTEXT: &str = "Context";

#[derive(Debug, clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// A regular expression in Rust's syntax; with -e or -f, this is the first FILE
    #[arg(required_unless_present_any = ["regexp", "pattern_files"])]
    pattern: Option<OsString>,

    /// Files or directories, compressed or not; none, or -, means standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// A pattern; may be repeated, and a line is selected if any matches
    #[arg(short = 'e', long, value_name = "PATTERN", allow_hyphen_values = true, help_heading = MATCHING)]
    regexp: Vec<OsString>,

    /// Read patterns from FILE, one per line
    #[arg(short = 'f', long = "file", value_name = "FILE", help_heading = MATCHING)]
    pattern_files: Vec<PathBuf>,

    /// Treat patterns as literal strings
    #[arg(short = 'F', long, help_heading = MATCHING)]
    fixed_strings: bool,

    /// Match letters in either case
    #[arg(short, long, help_heading = MATCHING)]
    ignore_case: bool,

    /// Cancel an earlier -i
    #[arg(long = "no-ignore-case", overrides_with = "ignore_case", help_heading = MATCHING)]
    _no_ignore_case: bool,

    /// Match whole words only
    #[arg(short, long, help_heading = MATCHING)]
    word_regexp: bool,

    /// Match whole lines only
    #[arg(short = 'x', long, help_heading = MATCHING)]
    line_regexp: bool,

    /// Select the lines that do not match
    #[arg(short = 'v', long, help_heading = MATCHING)]
    invert_match: bool,

    /// Stop after N selected lines of each file
    #[arg(short, long, value_name = "N", help_heading = MATCHING)]
    max_count: Option<u64>,

    /// Print only the matches, one per line
    #[arg(short, long, help_heading = PRINTING)]
    only_matching: bool,

    /// Print only the number of selected lines in each file
    #[arg(short, long, help_heading = PRINTING)]
    count: bool,

    /// Print only the names of the files with a selected line
    #[arg(short = 'l', long, overrides_with = "files_without_match", help_heading = PRINTING)]
    files_with_matches: bool,

    /// Print only the names of the files with no selected line
    #[arg(short = 'L', long, help_heading = PRINTING)]
    files_without_match: bool,

    /// Print nothing, and stop at the first selected line
    #[arg(short, long, visible_alias = "silent", help_heading = PRINTING)]
    quiet: bool,

    /// Prefix each line with its line number
    #[arg(short = 'n', long, help_heading = PRINTING)]
    line_number: bool,

    /// Prefix each line, or each match under -o, with its byte offset
    #[arg(short, long, help_heading = PRINTING)]
    byte_offset: bool,

    /// Prefix each line with its file's name; the default for several files or a directory
    #[arg(short = 'H', long, overrides_with = "no_filename", help_heading = PRINTING)]
    with_filename: bool,

    /// Never prefix a line with its file's name
    #[arg(short = 'h', long, help_heading = PRINTING)]
    no_filename: bool,

    /// End each file name with a NUL byte, as xargs -0 expects
    #[arg(short = 'Z', long, help_heading = PRINTING)]
    null: bool,

    /// Highlight matches; --color alone means auto, which highlights on a terminal
    #[arg(
        long,
        alias = "colour",
        value_name = "WHEN",
        num_args = 0..=1,
        require_equals = true,
        default_value = "never",
        default_missing_value = "auto",
        help_heading = PRINTING
    )]
    color: ColorChoice,

    /// Print N lines after each selected line
    #[arg(short = 'A', long, value_name = "N", help_heading = CONTEXT)]
    after_context: Option<usize>,

    /// Print N lines before each selected line
    #[arg(short = 'B', long, value_name = "N", help_heading = CONTEXT)]
    before_context: Option<usize>,

    /// Print N lines before and after each selected line; -N is short for this
    #[arg(short = 'C', long, value_name = "N", help_heading = CONTEXT)]
    context: Option<usize>,

    /// The line between groups of context
    #[arg(long, value_name = "TEXT", default_value = "--", allow_hyphen_values = true, help_heading = CONTEXT)]
    group_separator: OsString,

    /// Print no line between groups of context
    #[arg(long, overrides_with = "group_separator", help_heading = CONTEXT)]
    no_group_separator: bool,

    /// Search the current directory if there is no FILE; a directory is always searched recursively
    #[arg(short, long, help_heading = "Input")]
    recursive: bool,

    #[command(flatten)]
    globs: GlobArgs,

    /// Print no message for a file that cannot be read; the exit status is still 2
    #[arg(short = 's', long, help_heading = "Input")]
    no_messages: bool,

    /// Accepted for compatibility: patterns are always extended regular expressions
    #[arg(short = 'E', long = "extended-regexp", help_heading = MATCHING)]
    _extended_regexp: bool,

    /// Accepted for compatibility: every file is searched as text
    #[arg(short = 'a', long = "text", help_heading = "Input")]
    _text: bool,

    /// Accepted for compatibility: the lines from a pipe are always printed without delay
    #[arg(long = "line-buffered", help_heading = PRINTING)]
    _line_buffered: bool,

    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,

    #[command(flatten)]
    reading: ReadArgs,
}

impl JobArgs for Args {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let depends_on_earlier_lines =
            self.line_number || self.byte_offset || self.max_count.is_some() || self.has_context();
        if self.reading.shard.is_some() && depends_on_earlier_lines {
            return Err(Error::setting(
                "-n, -b, -m and context need the whole file, so they cannot be used with --shard",
            ));
        }
        let paths = self.get_paths();
        let grep = Grep::new(&self.read_patterns(out)?, self.get_pattern_options(), self.get_options(&paths, out))?;
        let globs = self.globs.clone();
        let list_options = ListOptions::default()
            .defer_errors(true)
            .default_to_current_directory(self.recursive)
            .with_filter(move |entry| globs.accepts_entry(entry));
        let input = self.reading.open_with(&paths, list_options, session, out)?;
        let mut has_failed_file = false;
        let has_selected_line = grep.run_past_errors(&session.engine, &input, out, |error| {
            has_failed_file = true;
            if !self.no_messages {
                message::print_error(&error);
            }
        })?;
        Ok(match (has_selected_line, has_failed_file) {
            (true, false) => Status::Success,
            (true, true) if self.quiet => Status::Success,
            (false, false) => Status::NoMatch,
            (_, true) => Status::Failure,
        })
    }

    fn get_files(&self) -> &[PathBuf] {
        // With -e or -f, `files` lacks the first file, which is parsed as `pattern`.
        if self.has_positional_pattern() { &self.files } else { &[] }
    }

    fn is_streaming(&self) -> bool {
        true
    }
}

impl Args {
    fn has_positional_pattern(&self) -> bool {
        self.regexp.is_empty() && self.pattern_files.is_empty()
    }

    fn has_context(&self) -> bool {
        self.after_context.or(self.before_context).or(self.context).is_some()
    }

    fn get_paths(&self) -> Vec<PathBuf> {
        let first_path = self.pattern.iter().filter(|_| !self.has_positional_pattern()).map(PathBuf::from);
        first_path.chain(self.files.iter().cloned()).collect()
    }

    fn read_patterns(&self, out: &Output) -> Result<Vec<Vec<u8>>> {
        let arguments = self.pattern.iter().filter(|_| self.has_positional_pattern()).chain(&self.regexp);
        let mut patterns: Vec<_> = arguments.map(|pattern| pattern.as_encoded_bytes().to_vec()).collect();
        for path in &self.pattern_files {
            patterns.extend(crate::side_file::read_text(path, out)?.lines().map(<[u8]>::to_vec));
        }
        Ok(patterns)
    }

    fn get_pattern_options(&self) -> PatternOptions {
        let boundary = match self {
            Args { line_regexp: true, .. } => MatchBoundary::Line,
            Args { word_regexp: true, .. } => MatchBoundary::Word,
            _ => MatchBoundary::None,
        };
        PatternOptions { fixed_strings: self.fixed_strings, ignore_case: self.ignore_case, boundary }
    }

    fn get_options(&self, paths: &[PathBuf], out: &Output) -> GrepOptions {
        let has_several_files = match paths {
            [] => self.recursive,
            [path] => path.is_dir(),
            _ => true,
        };
        let has_separator = self.has_context() && !self.no_group_separator;
        GrepOptions {
            invert: self.invert_match,
            max_count: self.max_count,
            output_mode: self.get_output_mode(),
            before_context: self.before_context.or(self.context).unwrap_or(0),
            after_context: self.after_context.or(self.context).unwrap_or(0),
            group_separator: has_separator.then(|| self.group_separator.as_encoded_bytes().to_vec()),
            file_names: self.with_filename || (has_several_files && !self.no_filename),
            null_after_name: self.null,
            line_numbers: self.line_number,
            byte_offsets: self.byte_offset,
            color: match self.color {
                ColorChoice::Auto => out.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb"),
                choice => choice == ColorChoice::Always,
            },
        }
    }

    /// As in GNU grep, the option that prints the least takes precedence.
    fn get_output_mode(&self) -> OutputMode {
        match self {
            Args { quiet: true, .. } => OutputMode::Quiet,
            Args { files_with_matches: true, .. } => OutputMode::FilesWithMatches,
            Args { files_without_match: true, .. } => OutputMode::FilesWithoutMatch,
            Args { count: true, .. } => OutputMode::Count,
            Args { only_matching: true, .. } => OutputMode::Matches,
            _ => OutputMode::Lines,
        }
    }
}
