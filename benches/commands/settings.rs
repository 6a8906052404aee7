//! The harness's command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use forseti::units::parse_size;

/// Times whole commands in interleaved rounds, and checks that their outputs agree.
#[derive(clap::Parser)]
pub struct Settings {
    /// Run only the rows whose names contain one of these
    pub rows: Vec<String>,
    /// Omit the rows whose names contain one of these
    #[arg(long, value_delimiter = ',')]
    pub skip: Vec<String>,
    /// List the rows and their candidates, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Compare only with the candidates whose names contain one of these
    #[arg(long, value_delimiter = ',')]
    pub against: Vec<String>,
    /// The number of timed rounds
    #[arg(long, default_value_t = 5, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub runs: usize,
    /// Start no further round of a row whose rounds have taken this long
    #[arg(long, default_value_t = f64::INFINITY)]
    pub max_row_seconds: f64,
    /// A directory of real inputs; missing ones are generated
    #[arg(long)]
    pub data: Option<PathBuf>,
    /// Use this input for every row
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// Truncate, repeat or generate every input to this size
    #[arg(long, value_parser = parse_size)]
    pub size: Option<u64>,
    /// The directory for generated and resized inputs
    #[arg(long, default_value = env!("CARGO_TARGET_TMPDIR"))]
    pub cache: PathBuf,
    /// Write the inputs to the cache, and run nothing
    #[arg(long)]
    pub prepare: bool,
    /// Stop a peer after this multiple of forseti's time
    #[arg(long, default_value_t = f64::INFINITY)]
    pub timeout_factor: f64,
    /// Append each round to this file, and continue from the rounds that it already has
    #[arg(long)]
    pub log: Option<PathBuf>,
    /// Print the log as a Markdown table, and run nothing
    #[arg(long, requires = "log")]
    pub table: bool,
    /// Print the log as an SVG chart, and run nothing
    #[arg(long, requires = "log", conflicts_with = "table")]
    pub chart: bool,
    /// The binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_forseti"))]
    pub forseti: PathBuf,
    /// Passed by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    pub bench: bool,
}

impl Settings {
    pub fn selects_row(&self, name: &str) -> bool {
        (self.rows.is_empty() || contains_any(name, &self.rows)) && !contains_any(name, &self.skip)
    }

    pub fn selects_candidate(&self, name: &str) -> bool {
        self.against.is_empty() || contains_any(name, &self.against)
    }
}

fn contains_any(name: &str, filters: &[String]) -> bool {
    filters.iter().any(|filter| name.contains(filter))
}
