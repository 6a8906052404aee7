//! One command in a benchmark: how it is started and timed.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::error::Result;
use crate::output_check::OutputCheck;
use crate::settings::Settings;
use crate::timeout::wait_with_timeout;

/// The placeholder for the input's path.
pub const FILE: &str = "{file}";
/// The placeholder for a link to the input whose name ends in `.csv`. xan splits no other file among its threads.
pub const CSV_FILE: &str = "{file.csv}";
/// The placeholder for the binary under test.
pub const FORSETI: &str = "{forseti}";
/// The placeholder for this program.
pub const SELF: &str = "{self}";

/// The exit status of a shell or of `peers.py` when a program is not installed.
pub const NOT_INSTALLED_STATUS: i32 = 127;

pub struct Candidate {
    pub name: String,
    pub role: Role,
    pub check: OutputCheck,
    /// As in a shell, it may begin with `NAME=VALUE`. For an engine, it is the name of a query.
    pub command: Vec<String>,
}

#[derive(Clone, Copy, Deserialize, Eq, PartialEq, Serialize)]
pub enum Role {
    Command,
    Library,
    /// An alternative to forseti.
    Peer,
    /// A peer that is embedded in Python, and timed without its start-up.
    Engine,
    /// Timed for reference: forseti with other options, or a part of the work.
    Reference,
}

impl Role {
    pub fn is_peer(self) -> bool {
        matches!(self, Role::Peer | Role::Engine)
    }
}

/// How one run ended.
pub enum RunOutcome {
    Finished {
        seconds: f64,
    },
    TimedOut {
        seconds: f64,
    },
    /// The candidate is not installed, or is a peer that failed.
    Skipped {
        reason: Cow<'static, str>,
    },
}

impl RunOutcome {
    pub const NOT_INSTALLED: RunOutcome = RunOutcome::Skipped { reason: Cow::Borrowed("is not installed") };
}

impl Candidate {
    /// Runs once, for at most `timeout` seconds. A failure is an error unless this is a peer.
    pub fn run(
        &self,
        settings: &Settings,
        input: &Path,
        output_file: &NamedTempFile,
        timeout: Option<f64>,
    ) -> Result<RunOutcome> {
        let current_executable = std::env::current_exe()?;
        let link_directory = tempfile::tempdir()?;
        let csv_link = link_directory.path().join("input.csv");
        std::os::unix::fs::symlink(input.canonicalize()?, &csv_link)?;
        let substitute_placeholder = |word: &String| match word.as_str() {
            FILE => input.into(),
            CSV_FILE => csv_link.clone(),
            FORSETI => settings.forseti.clone(),
            SELF => current_executable.clone(),
            _ => PathBuf::from(word),
        };
        let variables = self.command.iter().map_while(|word| word.split_once('='));
        let words: Vec<_> = self.command[variables.clone().count()..].iter().map(substitute_placeholder).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(variables);
        command.stdin(Stdio::null()).stdout(output_file.reopen()?).stderr(Stdio::piped());
        if timeout.is_some() {
            command.process_group(0);
        }

        let start = Instant::now();
        let child = match command.spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound && self.role.is_peer() => {
                return Ok(RunOutcome::NOT_INSTALLED);
            }
            other => other?,
        };
        let pid = Pid::from_child(&child);
        let wait = || (child.wait_with_output(), start.elapsed().as_secs_f64());
        let Some((output, seconds)) = wait_with_timeout(pid, timeout, wait) else {
            return Ok(RunOutcome::TimedOut { seconds: timeout.unwrap_or_default() });
        };
        let output = output?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        Ok(match output.status.code() {
            Some(0) => RunOutcome::Finished { seconds },
            // grep exits with status 1 when nothing matches.
            Some(1) if stderr.is_empty() => RunOutcome::Finished { seconds },
            Some(NOT_INSTALLED_STATUS) => RunOutcome::NOT_INSTALLED,
            _ if self.role.is_peer() => {
                let last_line = stderr.lines().last().unwrap_or_default();
                RunOutcome::Skipped { reason: format!("failed, {}: {last_line:.100}", output.status).into() }
            }
            _ => return Err(format!("{} failed, {}: {stderr}", self.name, output.status).into()),
        })
    }
}
