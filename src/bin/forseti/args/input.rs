//! The arguments that name a job's input and say how to read it.

use std::path::{Path, PathBuf};

use forseti::input::{ListOptions, PathEntry, Records, Shard};
use forseti::units::parse_size;
use forseti::{Input, Result};
use globset::{GlobBuilder, GlobMatcher};

use crate::output::Output;
use crate::session::Session;
use crate::{message, signals};

#[derive(Clone, Debug, clap::Args)]
pub struct InputArgs {
    /// Files or directories, compressed or not; none, or -, means standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub reading: ReadArgs,
}

impl InputArgs {
    pub fn open(&self, session: &Session, out: &Output) -> Result<Input> {
        self.reading.open(&self.files, session, out)
    }
}

/// The options alone, for a command whose files are not all of its positional arguments.
#[derive(Clone, Debug, clap::Args)]
pub struct ReadArgs {
    /// In directories, read only the files that match, or with a leading ! skip them; repeatable
    #[arg(long = "glob", value_name = "PATTERN", value_parser = parse_glob, help_heading = "Input")]
    globs: Vec<GlobRule>,

    /// In directories, also read the entries whose names begin with a dot
    #[arg(long, help_heading = "Input")]
    hidden: bool,

    /// Transcode from this encoding, such as latin1 or shift_jis; a byte-order mark overrides it
    #[arg(long, value_name = "LABEL", help_heading = "Input")]
    encoding: Option<String>,

    /// Reject a record that is longer than this; more than 2G counts as 2G
    #[arg(long, value_name = "SIZE", default_value = "256M", value_parser = parse_size, help_heading = "Input")]
    max_record: u64,

    /// Process only the I-th of N parts of the input, counting from 1
    #[arg(long, value_name = "I/N", help_heading = "Input")]
    pub shard: Option<Shard>,

    /// Read files instead of mapping them
    #[arg(long, help_heading = "Input")]
    no_mmap: bool,
}

impl ReadArgs {
    /// Lists `files`, or standard input if there are none, and checks that `out` is not among them.
    pub fn open(&self, files: &[PathBuf], session: &Session, out: &Output) -> Result<Input> {
        self.open_with(files, ListOptions::default(), session, out)
    }

    /// Like [`open`](ReadArgs::open), with further `options` for the listing.
    pub fn open_with(&self, files: &[PathBuf], options: ListOptions, session: &Session, out: &Output) -> Result<Input> {
        let mut options = options.include_hidden(self.hidden);
        if !self.globs.is_empty() {
            let rules = self.globs.clone();
            options = options.with_filter(move |entry| is_selected(&rules, entry));
        }
        let mut input = match files {
            [] if !options.defaults_to_current_directory() => Input::paths(["-"]),
            // One file needs no threads.
            [file] if !file.is_dir() => Input::paths_with(files, &options),
            _ => session.engine.install(|| Input::paths_with(files, &options)),
        }?;
        out.check_not_input(&input)?;
        note_skipped(session, input.get_hidden_entries(), "names that begin with a dot are read only with --hidden");
        note_skipped(session, input.passed_over(), "links, pipes and devices in a directory are read only if named");

        input = note_lone_crs(input, session, |records| records == Records::Lines);
        input = input.max_record(self.max_record).allow_relative_offsets(true);
        if let Some(label) = &self.encoding {
            input = input.encoding(label)?;
        }
        if let Some(shard) = self.shard {
            input = input.shard(shard);
        }
        Ok(if self.no_mmap { input } else { signals::enable_mapping(input) })
    }
}

fn note_skipped(session: &Session, paths: &[PathBuf], reason: &str) {
    if let [first, others @ ..] = paths {
        let suffix = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        session.print_note(format_args!("skipped {}{suffix}: {reason}", first.display()));
    }
}

/// Prints a note for each file whose lines end in CR alone, if `is_affected` is true of its type of record.
pub fn note_lone_crs(input: Input, session: &Session, is_affected: fn(Records) -> bool) -> Input {
    const NOTE: &str = r"lines seem to end in CR alone, so the file is read as one line (tr '\r' '\n' converts it)";
    let is_quiet = session.is_quiet;
    input.on_lone_crs(move |file, records| {
        if is_affected(records) && !is_quiet {
            message::print_note(format_args!("{}: {NOTE}", file.display()));
        }
    })
}

/// One `--glob`, with the syntax of a line of `.gitignore`.
#[derive(Clone, Debug)]
struct GlobRule {
    matcher: GlobMatcher,
    /// The pattern started with `!`.
    is_exclusion: bool,
    /// The pattern ended with `/`.
    needs_directory: bool,
    /// The pattern had any other `/`, so it matches the path below the named directory and not the last component.
    is_anchored: bool,
}

fn parse_glob(text: &str) -> Result<GlobRule, globset::Error> {
    let (is_exclusion, pattern) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest));
    let (needs_directory, pattern) = pattern.strip_suffix('/').map_or((false, pattern), |rest| (true, rest));
    let glob =
        GlobBuilder::new(pattern.trim_start_matches("./").trim_start_matches('/')).literal_separator(true).build()?;
    let matcher = glob.compile_matcher();
    Ok(GlobRule { matcher, is_exclusion, needs_directory, is_anchored: pattern.contains('/') })
}

impl GlobRule {
    fn is_match(&self, entry: &PathEntry<'_>) -> bool {
        let name = Path::new(entry.path.file_name().unwrap_or_default());
        (entry.is_directory || !self.needs_directory)
            && if self.is_anchored {
                self.matcher.is_match(entry.relative_path) || self.matcher.is_match(entry.path)
            } else {
                self.matcher.is_match(name)
            }
    }
}

/// The last matching rule decides. A file that matches none is selected only if every rule is an exclusion.
fn is_selected(rules: &[GlobRule], entry: &PathEntry<'_>) -> bool {
    entry.is_named
        || match rules.iter().rfind(|rule| rule.is_match(entry)) {
            Some(rule) => !rule.is_exclusion,
            None => entry.is_directory || rules.iter().all(|rule| rule.is_exclusion),
        }
}
