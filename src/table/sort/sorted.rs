//! Reads the result of a sort, a wave of parts at a time.

use parking_lot::Mutex;

use super::buffer::{PART_SIZE, PartitionedChunks};
use super::part::Part;
use super::runs::RunMerger;
use crate::Result;
use crate::runtime::get_current_worker_count;
use crate::table::parallel::fold_parts;
use crate::table::record::{Record, read_records};

/// The parts per worker in a wave. With more, workers wait less at its end, and more output is buffered.
const WAVE_PARTS_PER_WORKER: usize = 32;

/// The maximum number of parts in a wave.
const MAX_WAVE_LEN: usize = 256;

/// Records in key order. Those with equal keys are in no particular order.
#[derive(Debug)]
pub struct Sorted {
    source: PartSource,
    /// The bytes of output that may be buffered.
    buffer_size: usize,
}

#[derive(Debug)]
pub(super) enum PartSource {
    Memory(PartitionedChunks),
    /// The merge, and the index of the part that it yields next.
    Disk(Mutex<(RunMerger, usize)>),
}

impl Sorted {
    pub(super) fn new(source: PartSource, buffer_size: usize) -> Sorted {
        Sorted { source, buffer_size }
    }

    /// Calls `visit` with each record in order, on this thread.
    pub fn for_each(self, mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let copy_record = |record: Record<'_>, page: &mut Vec<u8>| {
            record.append_to(page);
            Ok(())
        };
        self.format(copy_record, |page| read_records(page).try_for_each(&mut visit))
    }

    /// Calls `format` in parallel to append each record to a buffer, and `write` with the buffers in order, on this
    /// thread. Of several errors, it returns the first in that order.
    pub fn format(
        self,
        format: impl Fn(Record<'_>, &mut Vec<u8>) -> Result<()> + Sync,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let max_wave_len = (self.buffer_size / (2 * PART_SIZE)).clamp(1, MAX_WAVE_LEN);
        let wave_len = max_wave_len.min(WAVE_PARTS_PER_WORKER * get_current_worker_count());
        let mut outputs: Vec<_> = (0..wave_len).map(|_| Mutex::new((Vec::new(), Ok(())))).collect();
        let idle_parts = Mutex::new(Vec::new());
        for first_part in (0..).step_by(wave_len) {
            let part_count = match &self.source {
                PartSource::Memory(chunks) => wave_len.min(chunks.get_part_count().saturating_sub(first_part)),
                PartSource::Disk(merger) => {
                    if merger.lock().0.is_finished() {
                        0
                    } else {
                        wave_len
                    }
                }
            };
            if part_count == 0 {
                break;
            }
            let create_part = || idle_parts.lock().pop().unwrap_or_default();
            let parts = fold_parts(part_count, create_part, |part, index| {
                let part_index = self.source.load_part(first_part + index, part)?;
                let (bytes, result) = &mut *outputs[part_index - first_part].lock();
                bytes.clear();
                *result = part.iter().try_for_each(|record| format(record, bytes));
                Ok(())
            })?;
            idle_parts.lock().extend(parts);
            for (bytes, result) in outputs[..part_count].iter_mut().map(Mutex::get_mut) {
                std::mem::replace(result, Ok(())).and_then(|()| write(bytes))?;
            }
        }
        Ok(())
    }
}

impl PartSource {
    /// Loads a part and returns its index. That is `part_index`, except in a merge, which yields its parts in order.
    fn load_part(&self, part_index: usize, part: &mut Part) -> Result<usize> {
        match self {
            PartSource::Memory(chunks) => {
                chunks.load_part(part_index, part);
                Ok(part_index)
            }
            PartSource::Disk(merger) => {
                let (merger, next_index) = &mut *merger.lock();
                merger.load_part(part)?;
                Ok(std::mem::replace(next_index, *next_index + 1))
            }
        }
    }
}
