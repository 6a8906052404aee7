//! Records in memory, and their division into parts.

use super::part::Part;
use super::splitters::{LANE_COUNT, Splitters};
use crate::os::pages::{LargeVec, append_slice, new_large_vec};
use crate::scan::prefetch;
use crate::table::counting_sort::sort_by_bucket;
use crate::table::record::{Record, read_records};

/// The size of a part, which is sorted within a core's own cache.
pub(super) const PART_SIZE: usize = 384 << 10;

/// The bytes that a [`Part`] adds to each record.
const PART_RECORD_OVERHEAD: usize = 24;

/// Parts are numbered by `u16`.
const MAX_PART_COUNT: usize = 1 << 16;

/// Consecutive pages of records, of less than 4 GiB.
#[derive(Debug)]
pub(super) struct Chunk {
    bytes: LargeVec<u8>,
    /// The offset of each page. The first record of each is the sample that parts are chosen from.
    page_offsets: Vec<u32>,
    record_count: usize,
}

impl Chunk {
    pub(super) fn with_capacity(capacity: usize) -> Chunk {
        let mut bytes = new_large_vec();
        bytes.reserve_exact(capacity);
        Chunk { bytes, page_offsets: Vec::new(), record_count: 0 }
    }

    pub(super) fn get_spare_capacity(&self) -> usize {
        self.bytes.capacity() - self.bytes.len()
    }

    pub(super) fn push_page(&mut self, page: &[u8], record_count: usize) {
        self.record_count += record_count;
        self.page_offsets.push(self.bytes.len() as u32);
        append_slice(&mut self.bytes, page);
    }

    #[inline(always)]
    fn get_record(&self, offset: u32) -> Record<'_> {
        Record::parse(&self.bytes[offset as usize..]).expect("a record starts at the offset")
    }

    /// Lists the records by part.
    pub(super) fn index_by_part(&self, splitters: &Splitters<'_>) -> PartIndex {
        let (mut parts, mut offsets, mut lanes) = (
            Vec::with_capacity(self.record_count),
            Vec::with_capacity(self.record_count),
            Vec::with_capacity(LANE_COUNT),
        );
        let mut offset = 0;
        for record in read_records(&self.bytes) {
            offsets.push(offset as u32);
            offset += record.len();
            lanes.push(record);
            if lanes.len() == LANE_COUNT || offset == self.bytes.len() {
                splitters.classify(&lanes, &mut parts);
                lanes.clear();
            }
        }
        let mut record_offsets = vec![0; offsets.len()];
        let items = parts.iter().map(|&part| (usize::from(part), 1));
        let part_starts = sort_by_bucket(splitters.get_part_count(), items, |index, position| {
            record_offsets[position] = offsets[index]
        });
        PartIndex { record_offsets, part_starts }
    }
}

/// Returns splitters that divide `chunks` into parts that fit the cache, and into `min_part_count` if they are large.
pub(super) fn choose_splitters(chunks: &[Chunk], min_part_count: usize) -> Splitters<'_> {
    let size: usize = chunks.iter().map(|chunk| chunk.bytes.len() + PART_RECORD_OVERHEAD * chunk.record_count).sum();
    let part_count = size.div_ceil(PART_SIZE).max(min_part_count.min(size / (PART_SIZE / 4)));
    let sample =
        chunks.iter().flat_map(|chunk| chunk.page_offsets.iter().map(|&offset| chunk.get_record(offset).key()));
    Splitters::new(sample.collect(), part_count.clamp(1, MAX_PART_COUNT))
}

/// The offsets of a chunk's records, by part.
#[derive(Debug)]
pub(super) struct PartIndex {
    record_offsets: Vec<u32>,
    part_starts: Vec<u32>,
}

impl PartIndex {
    fn get_offsets(&self, part: usize) -> &[u32] {
        &self.record_offsets[self.part_starts[part] as usize..self.part_starts[part + 1] as usize]
    }
}

/// Chunks that are divided into the same parts.
#[derive(Debug)]
pub(super) struct PartitionedChunks {
    chunks: Vec<(Chunk, PartIndex)>,
    /// The number of records before each part.
    part_starts: Vec<usize>,
    limit: usize,
}

impl PartitionedChunks {
    /// Takes an index for each of `chunks`. Only the first `limit` records in key order will be loaded.
    pub(super) fn new(chunks: Vec<Chunk>, indexes: Vec<PartIndex>, limit: usize) -> PartitionedChunks {
        let part_count = indexes.first().map_or(0, |index| index.part_starts.len() - 1);
        let count_before = |part: usize| indexes.iter().map(|index| index.part_starts[part] as usize).sum();
        let part_starts = (0..part_count).map(count_before).take_while(|&start| start < limit).collect();
        PartitionedChunks { chunks: chunks.into_iter().zip(indexes).collect(), part_starts, limit }
    }

    pub(super) fn get_part_count(&self) -> usize {
        self.part_starts.len()
    }

    /// Replaces `part` by the sorted records of the part at `part_index`.
    pub(super) fn load_part(&self, part_index: usize, part: &mut Part) {
        const PREFETCH_DISTANCE: usize = 16;
        part.clear();
        let locations = self
            .chunks
            .iter()
            .flat_map(|(chunk, index)| index.get_offsets(part_index).iter().map(move |&offset| (chunk, offset)));
        let mut ahead = locations.clone().skip(PREFETCH_DISTANCE);
        locations.for_each(|(chunk, offset)| {
            if let Some((chunk, offset)) = ahead.next() {
                let start = chunk.bytes.as_ptr().wrapping_add(offset as usize);
                prefetch(start);
                prefetch(start.wrapping_add(47));
            }
            part.push(chunk.get_record(offset));
        });
        part.sort();
        part.truncate(self.limit - self.part_starts[part_index]);
    }
}
