//! The [`Job`], which writes each batch to the right process.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::OnceLock;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

use bstr::ByteSlice;
use forseti::fields::{FormatOptions, Syntax, find_record_layout};
use forseti::input::{Head, Layout, Records};
use forseti::{Batch, Engine, Error, Job, Result, Worker};
use parking_lot::Mutex;

use super::context::PipeContext;
use super::options::Pipe;
use super::position::InputPosition;
use super::process::CommandProcess;
use super::start_cost::StartCostEstimator;

/// A regular file is read this far in advance, so that the last batch of a small one is known to be the last.
const LOOKAHEAD_SIZE: usize = 256 << 10;

pub(super) struct PipeJob<'scope, 'env, 'a> {
    scope: &'scope Scope<'scope, 'env>,
    context: &'scope PipeContext<'a>,
    format: FormatOptions,
    /// The indices of the files with each name.
    file_indices: HashMap<&'a Path, Vec<usize>>,
    first_header: OnceLock<Vec<u8>>,
    open_processes: Mutex<OpenProcesses<'scope>>,
    start_cost: Mutex<StartCostEstimator>,
}

struct OpenProcesses<'scope> {
    /// For each worker that is between two batches, the process that it wrote to last.
    by_worker: Vec<Option<CommandProcess<'scope>>>,
    /// The positions at which processes' inputs start. A process whose input reaches one has had all its input.
    input_starts: BTreeSet<InputPosition>,
}

pub(super) struct PipeWorkerState<'scope> {
    worker_index: usize,
    /// The reader threads of the processes that the worker has closed and not yet waited for.
    closed_readers: Vec<ScopedJoinHandle<'scope, ()>>,
}

impl<'scope, 'env, 'a> PipeJob<'scope, 'env, 'a> {
    pub(super) fn new(scope: &'scope Scope<'scope, 'env>, context: &'scope PipeContext<'a>, engine: &Engine) -> Self {
        let &Pipe { csv, separator, escape, header, .. } = context.options;
        let syntax = if csv { Syntax::Csv } else { Syntax::ByName };
        let mut format = FormatOptions::default();
        (format.syntax, format.separator, format.escape, format.header) = (syntax, separator, escape, header);
        let mut file_indices = HashMap::<_, Vec<_>>::new();
        for (index, &name) in context.file_names.iter().enumerate() {
            file_indices.entry(name).or_default().push(index);
        }
        let by_worker = (0..engine.get_worker_count()).map(|_| None).collect();
        PipeJob {
            scope,
            context,
            format,
            file_indices,
            first_header: OnceLock::new(),
            open_processes: Mutex::new(OpenProcesses { by_worker, input_starts: BTreeSet::new() }),
            start_cost: Mutex::default(),
        }
    }

    fn start_process(&self, input_start: InputPosition, header: &[u8]) -> Result<CommandProcess<'scope>> {
        self.context.runner.cancel_token.check()?;
        self.start_cost.lock().record_start();
        CommandProcess::start(self.scope, self.context, input_start, header)
    }

    /// Takes the process whose input `batch` continues, whichever worker wrote to it last, or starts a new one.
    fn take_ordered_process(
        &self,
        state: &mut PipeWorkerState<'scope>,
        batch: &Batch<'_>,
    ) -> Result<CommandProcess<'scope>> {
        let start = InputPosition::get_batch_range(batch).start;
        let mut open = self.open_processes.lock();
        match open.by_worker[state.worker_index].take() {
            Some(own) if own.is_continued_by(batch) => return Ok(own),
            own => state.closed_readers.extend(own.map(CommandProcess::close)),
        }
        match open.by_worker.iter_mut().find_map(|other| other.take_if(|other| other.get_input_end() == start)) {
            Some(previous) if previous.is_continued_by(batch) => return Ok(previous),
            Some(previous) => state.closed_readers.push(previous.close()),
            None => _ = open.input_starts.insert(start),
        }
        drop(open);
        self.start_cost.lock().begin_wait(state.worker_index);
        // Waiting bounds the number of processes if the command does its work after its input ends, as `sort` does.
        state.closed_readers.drain(..).for_each(join_reader);
        self.start_process(start, batch.header())
    }

    fn take_unordered_process(&self, worker_index: usize, batch: &Batch<'_>) -> Result<CommandProcess<'scope>> {
        let expected = self.first_header.get().map_or(&[][..], |header| header.trim_ascii()).as_bstr();
        let actual = batch.header().trim_ascii().as_bstr();
        if expected != actual {
            let message = format_args!(
                "headers differ: expected {expected:?}, got {actual:?}; unordered mode requires the same header in every file"
            );
            return Err(Error::input(message).in_file(batch.path()));
        }
        let own = self.open_processes.lock().by_worker[worker_index].take();
        own.map_or_else(|| self.start_process(InputPosition::default(), batch.header()), Ok)
    }

    /// Returns the line end that a file's last record lacks. The last record of an ordered input is left as it is.
    fn get_missing_line_end(&self, batch: &Batch<'_>) -> &'static [u8] {
        let is_last_file = self.context.options.ordered && batch.file() + 1 == self.context.file_names.len();
        match (batch.bytes().last(), batch.records()) {
            (Some(b'\n'), _) | (Some(b'\r'), Records::Csv { .. }) => b"",
            _ if is_last_file => b"",
            _ => b"\n",
        }
    }
}

impl<'scope> Job for PipeJob<'scope, '_, '_> {
    type State = PipeWorkerState<'scope>;
    type Output = ();

    fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        let file_indices = &self.file_indices[head.path()];
        // Reading ahead in a pipe could block.
        let lookahead_size = if head.path().is_file() { LOOKAHEAD_SIZE } else { 1 };
        let Layout { records, header, .. } = find_record_layout(head, &self.format)?;
        let text = head.peek(header.end + lookahead_size)?;
        if header.end > 0 {
            self.first_header.get_or_init(|| text[..header.end].to_vec());
        }
        // A file without records yields no batch, and later output must not wait for one.
        if text.len() == header.end {
            for &index in file_indices {
                self.context.merger.skip_input(InputPosition::get_file_range(index), &self.context.runner)?;
            }
        }
        // The lines above a header belong to it.
        Ok(Layout::new(records, 0..header.end))
    }

    fn start(&self, worker: &Worker<'_>) -> PipeWorkerState<'scope> {
        // Unless it needs a header, the process can start up while the worker waits for input.
        if !self.context.options.ordered && self.context.options.header != Some(true) {
            match self.start_process(InputPosition::default(), b"") {
                Ok(process) => self.open_processes.lock().by_worker[worker.index] = Some(process),
                Err(error) => self.context.runner.fail(error),
            }
        }
        PipeWorkerState { worker_index: worker.index, closed_readers: Vec::new() }
    }

    fn process(&self, state: &mut PipeWorkerState<'scope>, batch: &Batch<'_>) -> Result<()> {
        self.context.runner.cancel_token.check()?;
        let is_ordered = self.context.options.ordered;
        let mut process = if is_ordered {
            self.take_ordered_process(state, batch)?
        } else {
            self.take_unordered_process(state.worker_index, batch)?
        };
        let is_starting = !process.has_started_reading();
        if is_starting {
            self.start_cost.lock().begin_wait(state.worker_index);
        }
        process.write_batch(batch, self.get_missing_line_end(batch))?;
        if is_starting {
            self.start_cost.lock().end_wait(state.worker_index, process.has_started_reading());
        }
        let mut open = self.open_processes.lock();
        let end = process.get_input_end();
        if is_ordered && (open.input_starts.remove(&end) || end.file_index == self.context.file_names.len()) {
            state.closed_readers.push(process.close());
            self.start_cost.lock().record_close(state.worker_index);
        } else {
            open.by_worker[state.worker_index] = Some(process);
        }
        Ok(())
    }

    fn merge(&self, states: Vec<PipeWorkerState<'scope>>) -> Result<()> {
        let open = std::mem::take(&mut self.open_processes.lock().by_worker);
        // Even with no input the command runs once, as it would in a shell's pipeline.
        let min_process_count = if self.context.options.ordered { 1 } else { open.len() };
        let mut readers = Vec::from_iter(states.into_iter().flat_map(|state| state.closed_readers));
        readers.extend(open.into_iter().flatten().map(CommandProcess::close));
        while self.start_cost.lock().get_start_count() < min_process_count {
            let header = self.first_header.get().map_or(&[][..], Vec::as_slice);
            readers.push(self.start_process(InputPosition::default(), header)?.close());
        }
        readers.into_iter().for_each(join_reader);
        self.context.runner.cancel_token.check()?;
        self.context.merger.finish(&self.context.runner)
    }

    fn handover_cost(&self) -> Duration {
        if self.context.options.ordered { self.start_cost.lock().estimate_cost() } else { Duration::ZERO }
    }
}

fn join_reader(reader: ScopedJoinHandle<'_, ()>) {
    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}
