//! Standard output as an unbuffered writer that reports every failure. [`io::Stdout`] treats `EBADF` as success.

#![allow(unsafe_code)]

use std::fs::{File, Metadata};
use std::io::{self, Write};

/// With the default pipe size, the writer and the reader spend most of their time waking each other. The total size of
/// a user's pipes is limited, so the pipe is enlarged only after this many bytes have been written.
#[cfg(unix)]
const STDOUT_PIPE_SIZE: usize = 1 << 20;

pub struct Stdout {
    /// A duplicate of the descriptor.
    file: File,
    #[cfg(unix)]
    written_bytes: usize,
}

impl Stdout {
    pub fn open() -> io::Result<Stdout> {
        Ok(cfg_select! {
            unix => Stdout { file: std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?.into(), written_bytes: 0 },
            windows => Stdout { file: std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?.into() },
        })
    }

    pub fn get_metadata(&self) -> Option<Metadata> {
        self.file.metadata().ok()
    }
}

#[cfg(unix)]
impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.written_bytes < STDOUT_PIPE_SIZE && self.written_bytes + bytes.len() >= STDOUT_PIPE_SIZE {
            let _ = forseti::os::pipe::set_pipe_size(&self.file, STDOUT_PIPE_SIZE);
        }
        self.file.write(bytes).inspect(|&len| self.written_bytes = self.written_bytes.saturating_add(len))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A Windows console needs the conversion to UTF-16 that [`io::Stdout`] does.
#[cfg(windows)]
impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Before `main`, Rust's runtime opens `/dev/null` in place of a closed standard descriptor, so `>&-` would discard the
/// results and `<&-` would be an empty input. This constructor runs earlier.
#[cfg(unix)]
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static CONSTRUCTOR: extern "C" fn() = reserve_closed_descriptors;

/// Opens `/dev/null` in the opposite direction for a closed stdin or stdout, so that using it fails with `EBADF`.
#[cfg(unix)]
extern "C" fn reserve_closed_descriptors() {
    for (descriptor, flags) in [(libc::STDIN_FILENO, libc::O_WRONLY), (libc::STDOUT_FILENO, libc::O_RDONLY)] {
        // SAFETY: `F_GETFD` takes no argument, and the path is a C string. `open` returns the lowest free descriptor.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) < 0 {
                libc::open(c"/dev/null".as_ptr(), flags);
            }
        }
    }
}
