//! Vectors that may grow large, in memory that comes directly from the kernel.
//!
//! A general-purpose allocator keeps freed memory for each thread, which defeats a memory budget, and it does not
//! align large blocks to huge pages, which spare page faults and TLB misses.

#![allow(unsafe_code)]

/// A vector that lies on huge pages once it is large, grows without copying, and returns its memory when dropped.
pub(crate) type LargeVec<T> = allocator_api2::vec::Vec<T, PageAllocator>;

/// Allocations of at least this size are rounded up to whole huge pages.
const HUGE_THRESHOLD: usize = 1 << 20;
const HUGE_PAGE_SIZE: usize = 2 << 20;

/// Returns an empty [`LargeVec`].
pub(crate) const fn new_large_vec<T>() -> LargeVec<T> {
    LargeVec::new_in(PageAllocator {})
}

/// Returns the bytes of `vec` that are in use, rounded up to its page size.
pub(crate) fn get_resident_size<T>(vec: &LargeVec<T>) -> usize {
    let is_huge = cfg!(target_os = "linux") && vec.capacity() * size_of::<T>() >= HUGE_THRESHOLD;
    size_of_val(vec.as_slice()).next_multiple_of(if is_huge { HUGE_PAGE_SIZE } else { 1 })
}

/// Appends `items` with one `memcpy`. The vector's own `extend_from_slice` copies an item at a time.
#[inline]
pub(crate) fn append_slice<T: Copy>(vec: &mut LargeVec<T>, items: &[T]) {
    vec.reserve(items.len());
    vec.spare_capacity_mut()[..items.len()].write_copy_of_slice(items);
    // SAFETY: that many items after the current length were just initialized.
    unsafe { vec.set_len(vec.len() + items.len()) };
}

/// Requests huge pages for the part of `bytes` that they can cover, which spares page faults if it is not yet in use.
pub(crate) fn request_huge_pages(bytes: &mut [u8]) {
    let start = bytes.as_ptr().align_offset(HUGE_PAGE_SIZE).min(bytes.len());
    let size = (bytes.len() - start) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    if size > 0 {
        // SAFETY: the range lies within `bytes`, and this advice does not change its contents.
        #[cfg(target_os = "linux")]
        let _ =
            unsafe { rustix::mm::madvise(bytes[start..].as_mut_ptr().cast(), size, rustix::mm::Advice::LinuxHugepage) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) use allocator_api2::alloc::Global as PageAllocator;

/// Gives each large allocation an anonymous mapping of its own, and leaves small ones to the global allocator.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PageAllocator {}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::c_void;
    use std::ptr::{self, NonNull};

    use allocator_api2::alloc::{AllocError, Allocator, Global, Layout};
    use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};

    use super::{HUGE_PAGE_SIZE, HUGE_THRESHOLD, PageAllocator};

    const MAPPING_THRESHOLD: usize = 128 << 10;
    const MIN_PAGE_SIZE: usize = 4096;

    /// Returns the length of the mapping for `layout`, or `None` if the global allocator serves it.
    fn get_mapping_len(layout: Layout) -> Option<usize> {
        let page_size = if layout.size() >= HUGE_THRESHOLD { HUGE_PAGE_SIZE } else { MIN_PAGE_SIZE };
        // A sanitizer does not see these system calls, and would take a reused address for a data race.
        (layout.size() >= MAPPING_THRESHOLD && layout.align() <= MIN_PAGE_SIZE && !cfg!(sanitized))
            .then(|| layout.size().next_multiple_of(page_size))
    }

    fn finish_mapping(address: *mut c_void, len: usize, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if len >= HUGE_PAGE_SIZE {
            // SAFETY: the range is a mapping of this allocator, and this advice does not change its contents.
            let _ = unsafe { mm::madvise(address, len, Advice::LinuxHugepage) };
        }
        NonNull::new(ptr::slice_from_raw_parts_mut(address.cast(), layout.size())).ok_or(AllocError)
    }

    // SAFETY: a block stays valid until it is passed to `deallocate` or `grow`, whose layout selects the same source
    // of memory as it did when the block was allocated.
    unsafe impl Allocator for PageAllocator {
        fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            let Some(len) = get_mapping_len(layout) else { return Global.allocate(layout) };
            let protection = ProtFlags::READ | ProtFlags::WRITE;
            // SAFETY: the kernel chooses the address, so no existing memory is replaced.
            let address = unsafe { mm::mmap_anonymous(ptr::null_mut(), len, protection, MapFlags::PRIVATE) };
            finish_mapping(address.map_err(|_| AllocError)?, len, layout)
        }

        unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
            // SAFETY: the caller guarantees that `block` was allocated here with `layout`.
            unsafe {
                match get_mapping_len(layout) {
                    Some(len) => _ = mm::munmap(block.as_ptr().cast(), len),
                    None => Global.deallocate(block, layout),
                }
            }
        }

        unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Result<NonNull<[u8]>, AllocError> {
            // A block is copied onto its first huge page, since remapping it would keep its small pages.
            if let (Some(old_len), Some(len)) = (get_mapping_len(old), get_mapping_len(new))
                && (old_len >= HUGE_PAGE_SIZE || len < HUGE_PAGE_SIZE)
            {
                // SAFETY: the caller guarantees that `block` was allocated here with `old`, and gives it up.
                let address = unsafe { mm::mremap(block.as_ptr().cast(), old_len, len, MremapFlags::MAYMOVE) };
                return finish_mapping(address.map_err(|_| AllocError)?, len, new);
            }
            let grown = self.allocate(new)?;
            // SAFETY: as above. The new block is separate from the old, and the caller guarantees that it is no smaller.
            unsafe {
                block.copy_to_nonoverlapping(grown.cast(), old.size());
                self.deallocate(block, old);
            }
            Ok(grown)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contents_survive_growth_across_every_threshold() {
        let mut vec = new_large_vec();
        let numbers: Vec<u32> = (0..2_000_000).collect();
        numbers.chunks(10_007).for_each(|chunk| append_slice(&mut vec, chunk));
        assert!(vec[..] == numbers[..]);
    }
}
