//! Reads pipes, devices and readers, which may block forever, without preventing the run from stopping.
//!
//! On Linux a pipe is polled. Anything else is read by a relay thread, which is detached if its read never returns.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::buffer::{BLOCK_SIZE, ByteStream, ReaderStream, read_uninterrupted};
use crate::{Error, Result};

/// How often a blocked read checks whether the run has stopped.
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Returns whether the run still needs a stream's bytes.
pub(super) type ShouldContinueFn<'a> = &'a (dyn Fn() -> bool + Sync);

/// A stream that can be read only once, and has not been opened for reading.
pub(super) enum UnopenedStream {
    /// A named pipe or a device. Even opening one may block.
    Path(PathBuf),
    File(File),
    Reader(Box<dyn Read + Send>),
}

impl UnopenedStream {
    pub(super) fn open(self, should_continue: ShouldContinueFn<'_>) -> Result<Box<dyn ByteStream + '_>> {
        match self {
            #[cfg(target_os = "linux")]
            UnopenedStream::Path(path) => {
                Ok(Box::new(PolledPipe::new(crate::os::read::open_nonblocking(&path)?, should_continue)))
            }
            #[cfg(target_os = "linux")]
            UnopenedStream::File(file) => Ok(Box::new(PolledPipe::new(file, should_continue))),
            _ => {
                let (sender, chunks) = mpsc::sync_channel(2);
                let relay = move || drop(self.relay_chunks(&sender).or_else(|error| sender.send(Err(error))));
                let builder = thread::Builder::new().name("forseti-relay".into());
                let thread = Some(builder.spawn(relay).map_err(Error::thread_spawn)?);
                let reader = RelayedReader { chunks, chunk: io::Cursor::default(), thread, should_continue };
                Ok(Box::new(ReaderStream { reader, can_block: true }))
            }
        }
    }

    fn relay_chunks(self, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
        let mut reader = match self {
            UnopenedStream::Path(path) => Box::new(File::open(path)?),
            UnopenedStream::File(file) => Box::new(file),
            UnopenedStream::Reader(reader) => reader,
        };
        let mut buffer = vec![0; BLOCK_SIZE / 2];
        loop {
            let size = read_uninterrupted(&mut reader, &mut buffer)?;
            if size == 0 || sender.send(Ok(buffer[..size].to_vec())).is_err() {
                return Ok(());
            }
        }
    }
}

fn check_not_stopped(should_continue: ShouldContinueFn<'_>) -> io::Result<()> {
    if should_continue() { Ok(()) } else { Err(io::Error::other("the run has stopped")) }
}

/// Reads a pipe or device only when that does not block.
///
/// Splicing the pipe's pages to another pipe before copying them would be faster, but incorrect: a writer that uses
/// `vmsplice` may overwrite them as soon as they have left its pipe.
#[cfg(target_os = "linux")]
struct PolledPipe<'a> {
    file: File,
    should_continue: ShouldContinueFn<'a>,
}

#[cfg(target_os = "linux")]
impl PolledPipe<'_> {
    fn new(file: File, should_continue: ShouldContinueFn<'_>) -> PolledPipe<'_> {
        // With a larger pipe, the writer and the reader wake each other less often.
        let _ = crate::os::pipe::set_pipe_size(&file, BLOCK_SIZE);
        PolledPipe { file, should_continue }
    }
}

#[cfg(target_os = "linux")]
impl Read for PolledPipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            check_not_stopped(self.should_continue)?;
            if self.wait_until_ready(CANCEL_POLL_INTERVAL) {
                match self.file.read(buffer) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    result => return result,
                }
            }
        }
    }
}

#[cfg(target_os = "linux")]
impl ByteStream for PolledPipe<'_> {
    fn wait_until_ready(&self, timeout: Duration) -> bool {
        crate::os::read::wait_until_readable(&self.file, timeout)
    }

    fn append_to(&mut self, buffer: &mut super::buffer::TextBuffer) -> io::Result<usize> {
        buffer.append_with(|spare| read_uninterrupted(self, spare))
    }
}

/// Receives what a relay thread reads.
struct RelayedReader<'a> {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
    thread: Option<JoinHandle<()>>,
    should_continue: ShouldContinueFn<'a>,
}

impl Read for RelayedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            match self.chunks.recv_timeout(CANCEL_POLL_INTERVAL) {
                Ok(chunk) => self.chunk = io::Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => check_not_stopped(self.should_continue)?,
                // A panic in the reader must not be mistaken for the end of its data.
                Err(RecvTimeoutError::Disconnected) => match self.thread.take().map(JoinHandle::join) {
                    Some(Err(payload)) => std::panic::resume_unwind(payload),
                    _ => break,
                },
            }
        }
        self.chunk.read(buffer)
    }
}
