//! One worker's access to an open plain file: mapped, or read a batch at a time.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::Result;
use crate::input::head::Peek;
use crate::input::mapping::{MAX_MAPPING_WORKER_COUNT, REGION_SIZE, SharedMapping};
use crate::input::record_splitter::{RECORD_END_LOOKAHEAD, TextRanges, grow_buffer};
use crate::input::snapshot::build_change_error;
use crate::input::storage::Storage;

/// The kernel copies fastest between addresses with the same offset in a cache line.
const CACHE_LINE_SIZE: usize = 64;

pub(super) struct OpenFile {
    pub(super) storage: Arc<Storage>,
    pub(super) mapping: Option<SharedMapping>,
    /// The text's range in `storage`, which excludes a byte-order mark.
    pub(super) text: Range<u64>,
}

impl OpenFile {
    /// Converts a range of the text to a range of the mapping, which starts at the start of the file.
    pub(super) fn get_file_range(&self, range: Range<u64>) -> Range<u64> {
        let start = self.text.start + if let Storage::File { start, .. } = *self.storage { start } else { 0 };
        start + range.start..start + range.end
    }
}

/// The bytes of an unmapped file that one worker has read.
#[derive(Default)]
pub(super) struct ViewCache {
    /// The bytes of the storage that are in `buffer`, from `start_index` on.
    range: Range<u64>,
    buffer: Vec<u8>,
    start_index: usize,
    /// Whether this worker reads even the files that are mapped.
    bypasses_mapping: bool,
}

impl ViewCache {
    pub(super) fn for_worker(worker_index: usize) -> ViewCache {
        ViewCache { bypasses_mapping: worker_index >= MAX_MAPPING_WORKER_COUNT, ..ViewCache::default() }
    }

    /// Forgets the cached bytes, so that the buffer can be used for another file.
    pub(super) fn clear(&mut self) {
        self.range = 0..0;
    }

    fn read_range(&mut self, file: &OpenFile, range: Range<u64>) -> Result<&[u8]> {
        let ViewCache { range: cached, buffer, start_index, .. } = self;
        if range.start < cached.start || cached.end < range.end {
            if !cached.contains(&range.start) {
                *cached = range.start..range.start;
            }
            // The end of the last record is searched for next, so a little more than `range` is read.
            let size = (file.text.end.min(range.end + RECORD_END_LOOKAHEAD) - range.start) as usize;
            grow_buffer(buffer, size + CACHE_LINE_SIZE)?;
            let retained_start = *start_index + (range.start - cached.start) as usize;
            *start_index = (range.start as usize).wrapping_sub(buffer.as_ptr().addr()) % CACHE_LINE_SIZE;
            if retained_start != *start_index {
                buffer.copy_within(retained_start..retained_start + (cached.end - range.start) as usize, *start_index);
            }
            cached.start = range.start;
            while cached.end < range.end {
                let spare = &mut buffer[*start_index..][(cached.end - cached.start) as usize..size];
                match file.storage.read_at(spare, cached.end)? {
                    0 => return Err(build_change_error("truncated")),
                    read_size => cached.end += read_size as u64,
                }
            }
        }
        Ok(&buffer[*start_index..][(range.start - cached.start) as usize..(range.end - cached.start) as usize])
    }
}

/// The text of an open file.
pub(super) struct FileView<'a> {
    name: &'a Path,
    file: &'a OpenFile,
    cache: &'a mut ViewCache,
    /// The part of the mapping that this view has accessed and not released.
    accessed: Option<Range<u64>>,
}

impl<'a> FileView<'a> {
    pub(super) fn new(name: &'a Path, file: &'a OpenFile, cache: &'a mut ViewCache) -> FileView<'a> {
        FileView { name, file, cache, accessed: None }
    }

    /// Records that the records starting in `range` of the text have been processed.
    pub(super) fn mark_processed(self, range: Range<u64>) {
        let Some(mapping) = &self.file.mapping else { return };
        let range = self.file.get_file_range(range);
        // A very long record lies in regions that other workers have already completed.
        if let Some(accessed) = self.accessed.filter(|accessed| accessed.end > range.end + REGION_SIZE) {
            mapping.release_pages(range.end..accessed.end);
        }
        mapping.mark_processed(range);
    }
}

impl TextRanges for FileView<'_> {
    fn get(&mut self, range: Range<u64>) -> Result<&[u8]> {
        let OpenFile { storage, mapping, text } = self.file;
        let stored = text.start + range.start..text.start + range.end;
        match (&**storage, mapping.as_ref().filter(|_| !self.cache.bypasses_mapping)) {
            (Storage::Memory(bytes), _) => Ok(&bytes[stored.start as usize..stored.end as usize]),
            (_, None) => self.cache.read_range(self.file, stored).map_err(|error| error.in_file(self.name)),
            (_, Some(mapping)) => {
                let range = self.file.get_file_range(range);
                let accessed = self.accessed.get_or_insert(range.clone());
                // The search for the start of a CSV row can go back through much of the file.
                if range.end + REGION_SIZE < accessed.start {
                    mapping.release_pages(range.end..accessed.start);
                    accessed.start = range.end;
                }
                accessed.end = accessed.end.max(range.end);
                Ok(mapping.get_bytes(range))
            }
        }
    }
}

impl Peek for FileView<'_> {
    fn peek(&mut self, size: usize) -> Result<&[u8]> {
        // A caller that needs more asks for one further byte and parses from the start, so the prefix grows geometrically.
        const MAX_EXTRA_SIZE: u64 = 64 << 10;
        let extra_size = (size as u64).saturating_mul(3).clamp(RECORD_END_LOOKAHEAD, MAX_EXTRA_SIZE);
        self.get(0..(self.file.text.end - self.file.text.start).min(extra_size.saturating_add(size as u64)))
    }
}
