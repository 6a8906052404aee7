//! The embedded engines. Each runs in a `peers.py` process that serves many queries, since starting one takes longer than
//! a query on a small input.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Lines, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::Pid;

use crate::candidate::{NOT_INSTALLED_STATUS, RunOutcome};
use crate::error::Result;
use crate::timeout::wait_with_timeout;

const PEERS_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers.py");

/// The idle processes, by the name of their engine.
#[derive(Default)]
pub struct EnginePool(HashMap<String, EngineProcess>);

impl EnginePool {
    /// Runs `query` on `engine` for at most `timeout` seconds. The time excludes loading the engine and connecting to it.
    pub fn run_query(
        &mut self,
        engine: &str,
        query: &str,
        input: &Path,
        output: &Path,
        timeout: Option<f64>,
    ) -> Result<RunOutcome> {
        let mut process = self.0.remove(engine).map_or_else(|| EngineProcess::spawn(engine), Ok)?;
        let outcome = process.run_request(&serde_json::to_string(&(query, input, output))?, timeout)?;
        if let RunOutcome::Finished { .. } = outcome {
            self.0.insert(engine.to_owned(), process);
        }
        Ok(outcome)
    }
}

struct EngineProcess {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl EngineProcess {
    fn spawn(engine: &str) -> io::Result<EngineProcess> {
        let mut command = Command::new("python3");
        command.args(["-B", PEERS_SCRIPT, engine]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut child = command.spawn()?;
        let replies = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        Ok(EngineProcess { child, replies })
    }

    /// The process replies with an empty line when the query starts, and with its seconds when it ends.
    fn run_request(&mut self, request: &str, timeout: Option<f64>) -> Result<RunOutcome> {
        let is_sent = writeln!(self.child.stdin.as_ref().expect("stdin is piped"), "{request}").is_ok();
        if is_sent && self.replies.next().is_some() {
            match wait_with_timeout(Pid::from_child(&self.child), timeout, || self.replies.next()) {
                None => return Ok(RunOutcome::TimedOut { seconds: timeout.unwrap_or_default() }),
                Some(Some(reply)) => return Ok(RunOutcome::Finished { seconds: reply?.parse()? }),
                Some(None) => {}
            }
        }
        Ok(match self.child.wait()? {
            status if status.code() == Some(NOT_INSTALLED_STATUS) => RunOutcome::NOT_INSTALLED,
            status => RunOutcome::Skipped { reason: format!("failed, {status}").into() },
        })
    }
}

impl Drop for EngineProcess {
    fn drop(&mut self) {
        // An error means that the process has already ended.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
