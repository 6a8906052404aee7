//! The options that every job takes.

use std::path::PathBuf;

use super::engine::EngineArgs;
use super::report::ReportArgs;
use super::values::Switch;

/// The options that every job takes.
#[derive(Clone, Debug, clap::Args)]
pub struct CommonArgs {
    /// Write to this file, which appears whole or not at all
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub output: Vec<PathBuf>,

    #[command(flatten)]
    pub engine: EngineArgs,

    /// Show a progress bar on standard error; auto shows it on a terminal, after half a second
    #[arg(long, value_name = "WHEN", default_value = "auto", help_heading = "Monitoring")]
    pub progress: Switch,

    #[command(flatten)]
    pub report: ReportArgs,
}
