//! The system calls that reading input needs beyond the standard library.

use std::fs::{File, Metadata};
use std::io;

/// Identifies a file without keeping it open, which a list of many files could not afford.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct FileId(#[cfg(unix)] (u64, u64), #[cfg(not(unix))] Option<std::time::SystemTime>);

impl From<&Metadata> for FileId {
    fn from(metadata: &Metadata) -> FileId {
        cfg_select! {
            unix => {
                use std::os::unix::fs::MetadataExt;
                FileId((metadata.dev(), metadata.ino()))
            }
            // The metadata has no stable file index here. The creation time has a resolution of 100 ns.
            _ => FileId(metadata.created().ok()),
        }
    }
}

/// Reads at `offset`, so that threads can share `file`.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    cfg_select! {
        unix => std::os::unix::fs::FileExt::read_at(file, buffer, offset),
        windows => std::os::windows::fs::FileExt::seek_read(file, buffer, offset),
    }
}

/// Duplicates standard input, bypassing the standard library's buffer.
pub fn open_stdin() -> io::Result<File> {
    cfg_select! {
        unix => std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().map(File::from),
        windows => std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned().map(File::from),
    }
}

/// Returns the metadata of `file` if it is a regular file.
pub fn get_regular_file_metadata(file: &File) -> Option<Metadata> {
    // On Windows `Metadata::is_file` is also true of a pipe, whose length is the number of bytes waiting in it.
    #[cfg(windows)]
    winapi_util::file::typ(file).ok().filter(winapi_util::file::Type::is_disk)?;
    file.metadata().ok().filter(Metadata::is_file)
}

/// Opens a named pipe or a device without waiting for a writer.
#[cfg(target_os = "linux")]
pub fn open_nonblocking(path: &std::path::Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Waits for at most `timeout` until a read of `file` would not block, and returns whether that is so.
#[cfg(target_os = "linux")]
pub fn wait_until_readable(file: &File, timeout: std::time::Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    poll(&mut [PollFd::new(file, PollFlags::IN)], timeout.try_into().ok().as_ref()).is_ok_and(|count| count > 0)
}
