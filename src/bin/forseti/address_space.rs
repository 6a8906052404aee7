//! Handles `ulimit -v` and `ulimit -d`, under which even small allocations can fail.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use forseti::os::limits::get_address_space_limit;
use signal_hook::consts::SIGABRT;
use signal_hook::low_level;

static HAS_ALLOCATION_FAILED: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: FailureRecordingAllocator = FailureRecordingAllocator;

/// If the address space is limited, reduces the allocator's use of it and turns a failed allocation into an error.
pub fn configure_allocator() -> io::Result<()> {
    if get_address_space_limit().is_none() {
        return Ok(());
    }
    // glibc reserves 64 MiB for each thread's arena. If that fails, it retries at every allocation and maps a page for
    // each one, which is slow and soon exhausts the address space.
    // SAFETY: `mallopt` takes no pointer.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    // Rust aborts when an allocation fails, and the signal is the only hook for that in stable Rust.
    // SAFETY: the handler only reads an atomic and calls `write` and `_exit`, which are async-signal-safe.
    unsafe { low_level::register(SIGABRT, exit_if_out_of_memory) }.map(drop)
}

/// An abort with any other cause takes the default action.
fn exit_if_out_of_memory() {
    const MESSAGE: &[u8] = b"forseti: out of memory under the limit that ulimit sets (raise it, or lower -j)\n";
    if HAS_ALLOCATION_FAILED.load(Ordering::Relaxed) {
        let _ = rustix::io::write(rustix::stdio::stderr(), MESSAGE);
        low_level::exit(2);
    }
    let _ = low_level::emulate_default_handler(SIGABRT);
}

/// The system allocator, except that it sets `HAS_ALLOCATION_FAILED`.
struct FailureRecordingAllocator;

// SAFETY: each method passes its arguments to `System` and returns its result.
unsafe impl GlobalAlloc for FailureRecordingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        record_if_null(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        record_if_null(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        record_if_null(unsafe { System.realloc(pointer, layout, new_size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn record_if_null(pointer: *mut u8) -> *mut u8 {
    if pointer.is_null() {
        HAS_ALLOCATION_FAILED.store(true, Ordering::Relaxed);
    }
    pointer
}
