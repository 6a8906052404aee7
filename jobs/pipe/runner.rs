//! Starts the command's processes, reads their output, and stops all of them after the first failure.

use std::io::{self, Read, Write};
use std::process::{ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use forseti::os::affinity::{get_thread_affinity, set_thread_affinity};
use forseti::os::pipe::wait_for_child_output;
use forseti::os::process::{ChildHandle, ChildSet};
use forseti::{CancelToken, Engine, Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::options::Pipe;

const READ_BUFFER_SIZE: usize = 64 << 10;

/// The interval between checks of a process's exit status while its stdout is open.
const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct CommandRunner<'a> {
    options: &'a Pipe,
    /// The CPUs that processes may use, if that differs from their worker's affinity.
    cpus: Option<&'a [usize]>,
    children: Arc<ChildSet>,
    /// Cancelled by the first failure, so that the run stops even while it waits for input.
    pub(super) cancel_token: CancelToken,
    /// The first failure. Later ones are its consequences.
    first_error: Mutex<Option<Error>>,
}

impl<'a> CommandRunner<'a> {
    pub(super) fn new(options: &'a Pipe, engine: &'a Engine) -> Self {
        CommandRunner {
            options,
            cpus: (engine.is_pinned() && !options.pinned).then(|| engine.get_cpus()),
            children: ChildSet::new(),
            cancel_token: CancelToken::new(),
            first_error: Mutex::new(None),
        }
    }

    /// Starts a process. The calling thread's affinity is widened meanwhile, because the process inherits it.
    pub(super) fn spawn(&self, stderr: Stdio) -> Result<(ChildHandle<'_>, ChildStdin, ChildStdout)> {
        let Pipe { program, args, .. } = self.options;
        let old_cpus = self.cpus.and_then(|cpus| {
            let old_cpus = get_thread_affinity();
            set_thread_affinity(cpus).ok().map(|()| old_cpus)
        });
        let result = self.children.spawn(Command::new(program).args(args).stderr(stderr));
        old_cpus.map(|cpus| set_thread_affinity(&cpus));
        result.map_err(|error| Error::new(ErrorKind::Job, format!("cannot start {program:?}: {error}")))
    }

    /// Passes a process's output to `on_output` until its stdout is closed, then waits for it to exit.
    ///
    /// `on_exit` may be called repeatedly, and before the output ends: a process that the command started in the
    /// background can keep stdout open.
    pub(super) fn read_until_exit(
        &self,
        child: &ChildHandle<'_>,
        mut stdout: ChildStdout,
        mut on_output: impl FnMut(&[u8]),
        on_exit: impl Fn(ExitStatus),
    ) -> Result<()> {
        let poll_exit = || -> Result<bool> {
            if self.children.kill_if_due() {
                return Err(Error::new(ErrorKind::Cancelled, "the process was killed"));
            }
            Ok(child.try_wait()?.map(&on_exit).is_some())
        };
        let mut buffer = vec![0; READ_BUFFER_SIZE];
        let mut last_poll = Instant::now();
        loop {
            if wait_for_child_output(&stdout, STATUS_POLL_INTERVAL) {
                match stdout.read(&mut buffer) {
                    Ok(0) => break,
                    Ok(len) => on_output(&buffer[..len]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error.into()),
                }
            }
            if last_poll.elapsed() >= STATUS_POLL_INTERVAL {
                poll_exit()?;
                last_poll = Instant::now();
            }
        }
        // A process normally exits within microseconds of closing its stdout.
        let closed_at = Instant::now();
        while !poll_exit()? {
            thread::sleep((closed_at.elapsed() / 4).clamp(Duration::from_micros(20), STATUS_POLL_INTERVAL));
        }
        Ok(())
    }

    /// Runs the command on `input` alone. Its stderr and exit status are ignored.
    pub(super) fn run_probe(&self, input: &[u8], on_output: impl FnMut(&[u8])) -> Result<()> {
        let (child, mut stdin, stdout) = self.spawn(Stdio::null())?;
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, move || stdin.write_all(input)).map_err(Error::thread_spawn)?;
            self.read_until_exit(&child, stdout, on_output, |_| ())
        })
    }

    /// Stops the run with `error`, unless it has failed already.
    pub(super) fn fail(&self, error: Error) {
        self.first_error.lock().get_or_insert(error);
        self.children.terminate();
        self.cancel_token.cancel();
    }

    /// Returns the first failure. If there was none, whatever the command left running may continue.
    pub(super) fn finish(self) -> Result<()> {
        self.first_error.into_inner().map_or(Ok(()), Err).inspect(|()| self.children.release())
    }
}
