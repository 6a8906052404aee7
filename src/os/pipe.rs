//! The capacity and readiness of pipes.

#[cfg(unix)]
use std::os::fd::AsFd;
use std::process::{ChildStdin, ChildStdout};
use std::time::Duration;

/// Requests a capacity of `size` bytes for `pipe`, and returns the new capacity. Only Linux can resize a pipe.
#[cfg(unix)]
pub fn set_pipe_size(pipe: impl AsFd, size: usize) -> std::io::Result<usize> {
    cfg_select! {
        target_os = "linux" => Ok(rustix::pipe::fcntl_setpipe_size(pipe, size)?),
        _ => {
            let _ = (pipe, size);
            Err(std::io::ErrorKind::Unsupported.into())
        }
    }
}

/// Like [`set_pipe_size`], but waits until the child has read the bytes that would not fit. Returns `None` on failure.
pub fn resize_child_stdin(pipe: &ChildStdin, size: usize) -> Option<usize> {
    cfg_select! {
        unix => loop {
            match set_pipe_size(pipe, size) {
                // With no events requested, the poll is a sleep that also detects that the reader has closed its end.
                Err(error)
                    if error.kind() == std::io::ErrorKind::ResourceBusy
                        && !poll_descriptor(pipe, rustix::event::PollFlags::empty(), Duration::from_millis(1)) => {}
                result => break result.ok(),
            }
        },
        _ => {
            let _ = (pipe, size);
            None
        }
    }
}

/// Returns how many of the bytes written to `pipe` the child has not read, or 0 where that is unknown.
pub fn count_unread_bytes(pipe: &ChildStdin) -> usize {
    cfg_select! {
        target_os = "linux" => rustix::io::ioctl_fionread(pipe).unwrap_or(0) as usize,
        _ => {
            let _ = pipe;
            0
        }
    }
}

/// Waits up to `timeout` until reading `pipe` would not block, and returns whether it is so. Always true on Windows.
pub fn wait_for_child_output(pipe: &ChildStdout, timeout: Duration) -> bool {
    cfg_select! {
        unix => poll_descriptor(pipe, rustix::event::PollFlags::IN, timeout),
        _ => {
            let _ = (pipe, timeout);
            true
        }
    }
}

/// Returns whether one of `events`, a hang-up or an error occurs within `timeout`.
#[cfg(unix)]
fn poll_descriptor(descriptor: impl AsFd, events: rustix::event::PollFlags, timeout: Duration) -> bool {
    let mut descriptors = [rustix::event::PollFd::new(&descriptor, events)];
    let timeout = timeout.try_into().ok();
    !matches!(rustix::event::poll(&mut descriptors, timeout.as_ref()), Ok(0) | Err(rustix::io::Errno::INTR))
}
