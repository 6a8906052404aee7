//! The options that print and save reports.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use forseti::lab::{Report, ReportFormat, Scenario};
use forseti::schedule::Trace;
use forseti::{Engine, Result};

use crate::output::{Output, check_writable};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Monitoring")]
pub struct ReportArgs {
    /// Print each worker's metrics on standard error
    #[arg(long = "summary")]
    prints_summary: bool,

    #[command(flatten)]
    pub files: ReportFiles,
}

impl ReportArgs {
    /// Whether the job must be traced.
    pub fn is_enabled(&self) -> bool {
        self.prints_summary || !self.files.paths.is_empty()
    }

    /// Prints and saves the report of a job, which has one trace per pass.
    pub fn write_reports(&self, traces: &[Trace], engine: &Engine, scenario: Option<&Scenario>) -> Result<()> {
        if !self.is_enabled() {
            return Ok(());
        }
        let report = Report::from_traces(&format_command_line(), traces, engine, scenario);
        if self.prints_summary {
            io::stderr().write_all(report.to_string().as_bytes())?;
        }
        self.files.save_report(report)
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct ReportFiles {
    /// Save the metrics or their chart as FILE.html, FILE.svg, FILE.json or FILE.csv; may be repeated
    #[arg(long = "report", value_name = "FILE", value_parser = PathBufValueParser::new().try_map(check_report_path))]
    pub paths: Vec<PathBuf>,
}

impl ReportFiles {
    /// Saves `report` and prints its tables as the command's result. A failure of either does not prevent the other.
    pub fn save_and_print(&self, report: Report) -> Result<()> {
        let text = report.to_string();
        let save_result = self.save_report(report);
        let mut out = Output::open(None)?;
        save_result.and(out.write_all(text.as_bytes()).map_err(Into::into).and_then(|()| out.finish()))
    }

    fn save_report(&self, report: Report) -> Result<()> {
        let report = report.with_arguments(&get_redacted_arguments());
        self.paths.iter().try_for_each(|path| {
            let mut file = Output::open(Some(path))?;
            file.write_all(report.render(ReportFormat::from_path(path)?).as_bytes())?;
            file.finish()
        })
    }
}

/// Fails before the run if a report could not be saved at `path`.
fn check_report_path(path: PathBuf) -> Result<PathBuf> {
    ReportFormat::from_path(&path)?;
    check_writable(&path)?;
    Ok(path)
}

/// The title of a live report.
pub fn format_command_line() -> String {
    format!("forseti {}", get_redacted_arguments().join(" "))
}

/// The arguments of this process. Of `pipe`'s command only the program's file name remains, since its arguments may
/// contain secrets and reports get shared.
fn get_redacted_arguments() -> Vec<String> {
    let mut arguments: Vec<_> = std::env::args_os().skip(1).map(|argument| argument.display().to_string()).collect();
    if let Some(program_index) = find_pipe_program(&arguments) {
        let program = arguments.drain(program_index..).next().unwrap_or_default();
        arguments.extend(Path::new(&program).file_name().map(|name| name.display().to_string()));
    }
    arguments
}

/// The index after the first `--` that follows `pipe`, if the subcommand is `pipe` or `compare`.
fn find_pipe_program(arguments: &[String]) -> Option<usize> {
    arguments.first().filter(|subcommand| matches!(subcommand.as_str(), "pipe" | "compare"))?;
    let from_pipe = arguments.iter().enumerate().skip_while(|(_, argument)| *argument != "pipe");
    from_pipe.filter(|(_, argument)| *argument == "--").map(|(index, _)| index + 1).next()
}
