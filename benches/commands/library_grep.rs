//! Runs a `grep` row through the library. Its short options mean other things in the other jobs.

use std::path::PathBuf;

use clap::Parser;
use forseti::jobs::grep::{Grep, GrepOptions, MatchBoundary, OutputMode, PatternOptions};
use forseti::{Engine, Input};

use crate::error::Result;
use crate::library::open_stdout;

/// The subset of the command's arguments that the rows use.
#[derive(Parser)]
struct GrepArgs {
    input: PathBuf,
    #[arg(short = 'e')]
    patterns: Vec<String>,
    #[arg(short = 'f')]
    pattern_file: Option<PathBuf>,
    #[arg(short = 'F')]
    fixed_strings: bool,
    #[arg(short)]
    ignore_case: bool,
    #[arg(short)]
    words: bool,
    #[arg(short = 'v')]
    invert: bool,
    #[arg(short)]
    count: bool,
    #[arg(short)]
    only_matching: bool,
    #[arg(short)]
    lists_files: bool,
    #[arg(short = 'n')]
    line_numbers: bool,
    #[arg(short = 'C')]
    context: Option<usize>,
    #[arg(long)]
    encoding: Option<String>,
}

pub fn run(args: &[String]) -> Result<()> {
    let mut args = GrepArgs::try_parse_from(args)?;
    if let Some(path) = &args.pattern_file {
        args.patterns.extend(std::fs::read_to_string(path)?.lines().map(String::from));
    }
    let pattern_options = PatternOptions {
        fixed_strings: args.fixed_strings,
        ignore_case: args.ignore_case,
        boundary: if args.words { MatchBoundary::Word } else { MatchBoundary::None },
    };
    let output_mode = match (args.count, args.only_matching) {
        (true, _) => OutputMode::Count,
        (_, true) => OutputMode::Matches,
        _ if args.lists_files => OutputMode::FilesWithMatches,
        _ => OutputMode::Lines,
    };
    let options = GrepOptions {
        invert: args.invert,
        output_mode,
        before_context: args.context.unwrap_or_default(),
        after_context: args.context.unwrap_or_default(),
        group_separator: args.context.map(|_| b"--".to_vec()),
        file_names: args.input.is_dir(),
        line_numbers: args.line_numbers,
        ..GrepOptions::default()
    };
    let mut input = Input::paths([&args.input])?;
    if let Some(label) = &args.encoding {
        input = input.encoding(label)?;
    }
    Grep::new(&args.patterns, pattern_options, options)?.run(&Engine::new(), &input, &mut open_stdout()?)?;
    Ok(())
}
