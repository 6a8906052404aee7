//! Decodes the members of one file on several workers, with exactly the result of a serial decoder.
//!
//! One reader moves through the file in order, so its position is always a true boundary or inside a true member.
//! Ahead of it, tasks decode speculatively from candidate positions. When the reader stops exactly at the start of a
//! task, that candidate is verified: the task's output, its error if any, and its reader are adopted. A task that the
//! reader passes started inside a member and is discarded. Whatever no task covers, the reader decodes itself.
//!
//! A task suspends after a bounded amount of output, so a highly compressed member is finished by the in-order reader.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;
use std::{io, mem};

use parking_lot::Mutex;

use super::member::{ContentCheck, END_POSITION, MAX_TASK_OUTPUT_SIZE, MemberIndex, MemberReader};
use crate::input::buffer::{BLOCK_SIZE, BufferPool, ByteStream, TextBuffer};
use crate::input::mapping::REGION_SIZE;

/// How far past the in-order reader candidates are searched for, per task.
const SEARCH_DISTANCE: u64 = 16 << 20;

/// How long the in-order reader waits for a worker to start a task, before it decodes those members itself. Workers
/// take tasks last, so a later input that never ends would otherwise stop this one.
const START_TIMEOUT: Duration = Duration::from_millis(200);

/// A part of the decoding, which any worker can run.
pub(crate) type Task = Box<dyn FnOnce() + Send>;

/// Limits the number and the output of the tasks for all files of a run.
pub(in crate::input) struct TaskBudget {
    worker_count: usize,
    max_output_size: usize,
    /// The indexes of the files that are submitting tasks.
    active_files: Mutex<BTreeSet<usize>>,
}

impl TaskBudget {
    /// Creates a budget under which pending output takes at most about half of `memory_per_worker`.
    pub(in crate::input) fn new(worker_count: usize, memory_per_worker: usize) -> TaskBudget {
        let max_output_size = (memory_per_worker / 4).clamp(BLOCK_SIZE, MAX_TASK_OUTPUT_SIZE);
        TaskBudget { worker_count, max_output_size, active_files: Mutex::default() }
    }

    /// Returns how many tasks file `file_index` may have. The earliest file gets enough for every worker, and the others
    /// one each, so the total is linear in the worker count.
    fn get_task_limit(&self, file_index: usize) -> usize {
        let mut active_files = self.active_files.lock();
        active_files.insert(file_index);
        if active_files.first() == Some(&file_index) { 2 * self.worker_count } else { 1 }
    }
}

/// Passes the tasks of one file to the workers.
#[derive(Clone, Copy)]
pub(in crate::input) struct TaskScheduler<'a> {
    pub(in crate::input) budget: &'a TaskBudget,
    pub(in crate::input) file_index: usize,
    /// May drop the task, whose members the in-order reader then decodes.
    pub(in crate::input) submit: &'a (dyn Fn(Task) + Sync),
}

/// A speculative decoding task. Dropping it cancels the task.
struct DecodeTask {
    start: u64,
    receiver: mpsc::Receiver<TaskOutput>,
    /// Set by the worker that starts the task, or by the in-order reader if it stops waiting.
    is_taken: Arc<AtomicBool>,
}

struct TaskOutput {
    buffers: VecDeque<TextBuffer>,
    /// The reader after `buffers`, or the error that follows them.
    reader: io::Result<Box<dyn MemberReader>>,
}

/// Decodes the members that start in `range`, into buffers of at most `remaining_size` bytes in total.
fn run_task(
    index: &dyn MemberIndex,
    range: Range<u64>,
    buffer_pool: &BufferPool,
    mut remaining_size: usize,
    keep_alive: &Weak<AtomicBool>,
) -> TaskOutput {
    let mut buffers = VecDeque::<TextBuffer>::new();
    let reader = index.open_reader(range.start).and_then(|mut reader| {
        while keep_alive.strong_count() > 0 {
            // The capacity of a buffer is a power of two.
            let max_size = (remaining_size + 1).next_power_of_two() / 2;
            let required_size = reader.find_direct_output_size(range.end, max_size).unwrap_or(0).max(1);
            let buffer = match buffers.back_mut() {
                Some(buffer) if buffer.get_spare_size() >= required_size => buffer,
                _ if remaining_size < BLOCK_SIZE => break,
                _ => {
                    let buffer = buffers.push_back_mut(buffer_pool.take_buffer_with_capacity(required_size));
                    remaining_size = remaining_size.saturating_sub(buffer.get_spare_size());
                    buffer
                }
            };
            if buffer.append_with(|spare| reader.read_until(spare, range.end))? == 0 {
                break;
            }
        }
        Ok(reader)
    });
    buffers.retain(|buffer| !buffer.get_text().is_empty());
    TaskOutput { buffers, reader }
}

/// The decoded bytes of a range of members.
pub(in crate::input) struct ParallelDecoder<'a> {
    index: Arc<dyn MemberIndex>,
    /// `None` if decoding is serial.
    scheduler: Option<TaskScheduler<'a>>,
    buffer_pool: BufferPool,
    /// The end of the range.
    end: u64,
    /// Adopted output that precedes the reader's.
    buffers: VecDeque<TextBuffer>,
    reader: Box<dyn MemberReader>,
    content_check: Option<Box<dyn ContentCheck>>,
    /// The error of an adopted task, which follows `buffers`.
    error: Option<io::Error>,
    tasks: VecDeque<DecodeTask>,
    /// The position from which to search for the next candidate.
    search_start: u64,
    /// The position before which the file's mapped pages have been released.
    released_end: u64,
    /// False until the first member has ended, so that a file with one member is not searched.
    is_speculating: bool,
    /// Whether no worker had started the last task when it was needed.
    is_starved: bool,
}

impl<'a> ParallelDecoder<'a> {
    /// Decodes the members that start in `range`, which starts with one. Unless `index` is divisible, that must be the
    /// whole file.
    pub(in crate::input) fn new(
        index: Arc<dyn MemberIndex>,
        range: Range<u64>,
        scheduler: Option<TaskScheduler<'a>>,
        buffer_pool: &BufferPool,
    ) -> io::Result<ParallelDecoder<'a>> {
        debug_assert!(index.is_divisible() || range == (0..END_POSITION));
        Ok(ParallelDecoder {
            reader: index.open_reader(range.start)?,
            content_check: index.create_content_check(),
            index,
            scheduler,
            buffer_pool: buffer_pool.clone(),
            end: range.end,
            buffers: VecDeque::new(),
            error: None,
            tasks: VecDeque::new(),
            search_start: range.start + 1,
            released_end: range.start - range.start % REGION_SIZE,
            is_speculating: false,
            is_starved: false,
        })
    }

    /// Returns the position after the last member of the range, once all its bytes have been read.
    pub(in crate::input) fn get_position(&self) -> u64 {
        self.reader.get_position()
    }

    /// Decodes into `output` with the in-order reader. Returns 0 at the end, or when there are adopted buffers.
    fn decode_in_order(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.buffers.is_empty() {
            self.error.take().map_or(Ok(()), Err)?;
            self.submit_tasks()?;
            let stop = self.tasks.front().map_or(self.search_start, |task| task.start).min(self.end);
            let size = self.reader.read_until(output, stop)?;
            let position = self.reader.get_position();
            self.release_input(position);
            if size > 0 || position >= self.end {
                return Ok(size);
            }
            self.is_speculating = true;
            while self.tasks.pop_front_if(|task| task.start < position).is_some() {}
            if let Some(task) = self.tasks.pop_front_if(|task| task.start == position) {
                self.submit_tasks()?;
                self.adopt_task(&task);
            } else if self.tasks.is_empty() {
                self.search_start = self.search_start.max(position + self.index.get_task_size());
            }
        }
        Ok(0)
    }

    fn release_input(&mut self, position: u64) {
        let end = position - position % REGION_SIZE;
        if end > self.released_end {
            self.index.release_pages(mem::replace(&mut self.released_end, end)..end);
        }
    }

    fn adopt_task(&mut self, task: &DecodeTask) {
        let timeout = if self.is_starved { Duration::ZERO } else { START_TIMEOUT };
        let output = task.receiver.recv_timeout(timeout).ok();
        self.is_starved = !task.is_taken.swap(true, Relaxed);
        let output = output.or_else(|| if self.is_starved { None } else { task.receiver.recv().ok() });
        let Some(TaskOutput { buffers, reader }) = output else { return };
        self.buffers = buffers;
        match reader {
            Ok(mut reader) => {
                reader.resume_stream_checksum(self.reader.get_stream_checksum());
                self.reader = reader;
            }
            Err(error) => self.error = Some(error),
        }
    }

    fn submit_tasks(&mut self) -> io::Result<()> {
        let Some(scheduler) = self.scheduler.filter(|_| self.is_speculating) else { return Ok(()) };
        let task_limit = scheduler.budget.get_task_limit(scheduler.file_index);
        let search_end = self.reader.get_position().saturating_add(task_limit as u64 * SEARCH_DISTANCE).min(self.end);
        while self.tasks.len() < task_limit && self.search_start < search_end {
            let Some(start) = self.index.find_candidate(self.search_start..search_end)? else {
                self.search_start = search_end;
                break;
            };
            self.search_start = self.end.min(start + self.index.get_task_size());
            let (range, max_output_size) = (start..self.search_start, scheduler.budget.max_output_size);
            let (index, buffer_pool) = (Arc::clone(&self.index), self.buffer_pool.clone());
            let ((sender, receiver), is_taken) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
            let keep_alive = Arc::downgrade(&is_taken);
            (scheduler.submit)(Box::new(move || {
                if keep_alive.upgrade().is_some_and(|is_taken| !is_taken.swap(true, Relaxed)) {
                    // Sending fails if the task has been discarded.
                    let _ = sender.send(run_task(&*index, range, &buffer_pool, max_output_size, &keep_alive));
                }
            }));
            self.tasks.push_back(DecodeTask { start, receiver, is_taken });
        }
        Ok(())
    }
}

impl ByteStream for ParallelDecoder<'_> {
    /// A task's buffer becomes a block of its own, since appending to it would copy.
    fn wait_until_ready(&self, _timeout: Duration) -> bool {
        self.tasks.is_empty() && self.buffers.is_empty()
    }

    fn append_to(&mut self, buffer: &mut TextBuffer) -> io::Result<usize> {
        let mut size = 0;
        if self.buffers.is_empty() {
            size = buffer.append_with(|spare| self.decode_in_order(spare))?;
        }
        if let Some(next) = self.buffers.pop_front() {
            size = next.get_text().len();
            buffer.append_buffer(next)?;
        }
        match &mut self.content_check {
            Some(check) if size == 0 => check.verify()?,
            Some(check) => check.add_text(&buffer.get_text()[buffer.get_text().len() - size..]),
            None => {}
        }
        Ok(size)
    }
}

impl Drop for ParallelDecoder<'_> {
    fn drop(&mut self) {
        if let Some(TaskScheduler { budget, file_index, .. }) = self.scheduler {
            budget.active_files.lock().remove(&file_index);
        }
    }
}
