//! Writes to a child's stdin, and limits the unread bytes to a few milliseconds of the child's work.
//!
//! Bytes in a pipe count as processed, so no other worker can take them. A full pipe of the default size can be seconds
//! of work for a slow filter, while a small pipe slows a fast filter down. The size therefore adapts to the child's rate.
//!
//! A writer that blocks is woken for every page that the child reads. Where that would be frequent, it sleeps instead
//! until about a third of the pipe has been read.

use std::io::{self, Write};
use std::ops::Range;
use std::process::ChildStdin;
use std::thread;
use std::time::{Duration, Instant};

use forseti::os::pipe::{count_unread_bytes, resize_child_stdin};

const MIN_PIPE_SIZE: usize = 4 << 10;
const MAX_PIPE_SIZE: usize = 256 << 10;
/// The assumed size of a pipe that cannot be resized.
const DEFAULT_PIPE_SIZE: usize = 64 << 10;
/// The pipe doubles if a cycle takes less than this.
const PIPE_GROW_THRESHOLD: Duration = Duration::from_millis(1);
/// The pipe returns to `MIN_PIPE_SIZE` if a cycle takes longer than this.
const PIPE_SHRINK_THRESHOLD: Duration = Duration::from_millis(10);
/// The durations of a cycle for which the writer sleeps. A shorter sleep would overrun, and leave the child idle.
const SLEEPING_CYCLE_TIMES: Range<Duration> = Duration::from_micros(250)..PIPE_SHRINK_THRESHOLD;

/// Writes in cycles of `pipe_size` bytes, and times each cycle.
pub(super) struct ChildStdinWriter {
    /// `None` once the child has closed its end, as `head` does.
    pipe: Option<ChildStdin>,
    pipe_size: usize,
    cycle_count: u64,
    cycle_remaining_bytes: usize,
    cycle_write_time: Duration,
    /// How long to sleep when the pipe is nearly full, if not to block.
    sleep_time: Option<Duration>,
}

impl ChildStdinWriter {
    pub(super) fn new(pipe: ChildStdin) -> ChildStdinWriter {
        let pipe_size = resize_child_stdin(&pipe, MIN_PIPE_SIZE).unwrap_or(DEFAULT_PIPE_SIZE);
        ChildStdinWriter {
            pipe: Some(pipe),
            pipe_size,
            cycle_count: 0,
            cycle_remaining_bytes: pipe_size,
            cycle_write_time: Duration::ZERO,
            sleep_time: None,
        }
    }

    /// Whether the child has started to read, or never will. The first cycle only fills the pipe.
    pub(super) fn has_child_read(&self) -> bool {
        self.cycle_count >= 2 || self.pipe.is_none()
    }

    pub(super) fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let Some(pipe) = &mut self.pipe
            && !bytes.is_empty()
        {
            let max_chunk_size = if self.sleep_time.is_some() { self.pipe_size / 4 } else { self.pipe_size };
            let (chunk, rest) = bytes.split_at(self.cycle_remaining_bytes.min(max_chunk_size).min(bytes.len()));
            let write_start = Instant::now();
            if let Some(sleep_time) = self.sleep_time
                && count_unread_bytes(pipe) + max_chunk_size >= self.pipe_size
            {
                thread::sleep(sleep_time);
            }
            match pipe.write_all(chunk) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.pipe = None,
                result => result?,
            }
            self.cycle_write_time += write_start.elapsed();
            self.cycle_remaining_bytes -= chunk.len();
            if self.cycle_remaining_bytes == 0 {
                self.finish_cycle();
            }
            bytes = rest;
        }
        Ok(())
    }

    fn finish_cycle(&mut self) {
        let write_time = std::mem::take(&mut self.cycle_write_time);
        self.cycle_count += 1;
        let new_size = match self.cycle_count {
            // These include the child's start-up.
            ..=2 => self.pipe_size,
            _ if write_time < PIPE_GROW_THRESHOLD => MAX_PIPE_SIZE.min(self.pipe_size * 2),
            _ if write_time > PIPE_SHRINK_THRESHOLD => MIN_PIPE_SIZE,
            _ => self.pipe_size,
        };
        let should_sleep =
            self.pipe_size.min(new_size) >= DEFAULT_PIPE_SIZE && SLEEPING_CYCLE_TIMES.contains(&write_time);
        self.sleep_time = should_sleep.then(|| write_time / 3);
        if let Some(pipe) = self.pipe.as_ref().filter(|_| new_size != self.pipe_size) {
            self.pipe_size = resize_child_stdin(pipe, new_size).unwrap_or(self.pipe_size);
        }
        self.cycle_remaining_bytes = self.pipe_size;
    }
}
