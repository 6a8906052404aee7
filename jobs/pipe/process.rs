//! One process of the command. A worker writes its stdin while a dedicated thread reads its stdout.

use std::ops::Range;
use std::path::Path;
use std::process::{ChildStdout, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope, ScopedJoinHandle};

use forseti::os::process::ChildHandle;
use forseti::{Batch, Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::context::PipeContext;
use super::merger::ProcessOutput;
use super::position::InputPosition;
use super::stdin::ChildStdinWriter;

pub(super) struct CommandProcess<'scope> {
    stdin: ChildStdinWriter,
    /// The header that the process has been given.
    header: Vec<u8>,
    /// The position after the last byte that the process has been given.
    input_end: InputPosition,
    input_bytes: Arc<Mutex<InputBytes>>,
    /// Gives the reader thread the final `input_end`.
    end_sender: Sender<InputPosition>,
    reader: ScopedJoinHandle<'scope, ()>,
}

impl<'scope> CommandProcess<'scope> {
    /// Starts the command for input that begins at `input_start`, and writes `header` to it.
    pub(super) fn start(
        scope: &'scope Scope<'scope, '_>,
        context: &'scope PipeContext<'_>,
        input_start: InputPosition,
        header: &[u8],
    ) -> Result<Self> {
        let (child, stdin, stdout) = context.runner.spawn(Stdio::inherit())?;
        let (end_sender, end_receiver) = mpsc::channel();
        let input_bytes = Arc::default();
        let reader = OutputReader { context, child, input_bytes: Arc::clone(&input_bytes), end_receiver };
        let output = context.merger.create_output(input_start, header);
        let reader = thread::Builder::new()
            .spawn_scoped(scope, move || reader.run(stdout, output).unwrap_or_else(|error| context.runner.fail(error)))
            .map_err(Error::thread_spawn)?;
        let mut stdin = ChildStdinWriter::new(stdin);
        stdin.write(header)?;
        Ok(CommandProcess { stdin, header: header.into(), input_end: input_start, input_bytes, end_sender, reader })
    }

    pub(super) fn get_input_end(&self) -> InputPosition {
        self.input_end
    }

    /// Whether `batch` directly follows the process's input so far, under the same header.
    pub(super) fn is_continued_by(&self, batch: &Batch<'_>) -> bool {
        self.input_end == InputPosition::get_batch_range(batch).start && self.header == batch.header()
    }

    pub(super) fn has_started_reading(&self) -> bool {
        self.stdin.has_child_read()
    }

    /// Writes `batch`, followed by `line_end`.
    pub(super) fn write_batch(&mut self, batch: &Batch<'_>, line_end: &[u8]) -> Result<()> {
        let range = InputPosition::get_batch_range(batch);
        self.input_bytes.lock().add_batch(batch, self.input_end == range.start);
        self.input_end = range.end;
        self.stdin.write(batch.bytes())?;
        Ok(self.stdin.write(line_end)?)
    }

    /// Closes the process's stdin, and returns the thread that waits for it to exit.
    pub(super) fn close(self) -> ScopedJoinHandle<'scope, ()> {
        // The reader has already returned if the run has failed.
        let _ = self.end_sender.send(self.input_end);
        self.reader
    }
}

/// The last contiguous range of input that a process has been given, for error messages. Each end is a file index and
/// a byte offset that includes the file's header.
#[derive(Default)]
struct InputBytes(Option<Range<(usize, u64)>>);

impl InputBytes {
    fn add_batch(&mut self, batch: &Batch<'_>, is_contiguous: bool) {
        let start = match &self.0 {
            Some(range) if is_contiguous => range.start,
            _ => (batch.file(), batch.offset()),
        };
        self.0 = Some(start..(batch.file(), batch.offset() + batch.bytes().len() as u64));
    }

    fn describe(&self, file_names: &[&Path]) -> String {
        let Some(Range { start: (start_file, start), end: (end_file, end) }) = self.0 else {
            return "empty input".to_owned();
        };
        let (start_name, end_name) = (file_names[start_file].display(), file_names[end_file].display());
        if start_file == end_file {
            format!("bytes {start} to {end} of {end_name}")
        } else {
            format!("byte {start} of {start_name} to byte {end} of {end_name}")
        }
    }
}

struct OutputReader<'scope, 'a> {
    context: &'scope PipeContext<'a>,
    child: ChildHandle<'scope>,
    input_bytes: Arc<Mutex<InputBytes>>,
    end_receiver: Receiver<InputPosition>,
}

impl OutputReader<'_, '_> {
    fn run(self, stdout: ChildStdout, mut output: ProcessOutput) -> Result<()> {
        let PipeContext { runner, merger, .. } = self.context;
        // After a failure the output is still read, so that a process can write while it cleans up.
        let on_output = |bytes: &[u8]| {
            let result = runner.cancel_token.check().and_then(|()| merger.write(&mut output, bytes, runner));
            result.unwrap_or_else(|error| runner.fail(error));
        };
        let on_exit = |status| self.check_status(status).unwrap_or_else(|error| runner.fail(error));
        runner.read_until_exit(&self.child, stdout, on_output, on_exit)?;
        drop(self.child);
        // A process can exit before its input ends. If the run fails, that end is never sent.
        let Ok(input_end) = self.end_receiver.recv() else { return Ok(()) };
        runner.cancel_token.check()?;
        merger.close(output, input_end, runner)
    }

    fn check_status(&self, status: ExitStatus) -> Result<()> {
        let PipeContext { options, file_names, .. } = self.context;
        if status.code().is_some_and(|code| options.ok_statuses.contains(&code)) {
            return Ok(());
        }
        let input = self.input_bytes.lock().describe(file_names);
        let error = Error::new(ErrorKind::Job, format!("{:?} failed ({status}) on {input}", options.program));
        Err(if status.code().is_some() {
            error.with_hint("`ok_status` allows other statuses; grep needs 0,1")
        } else {
            error
        })
    }
}
