//! Chooses the grain size for a run, and the source that reads each file.

use std::sync::Arc;

use rayon::prelude::*;

use super::buffer::{BLOCK_SIZE, BufferPool};
use super::codec::TaskBudget;
use super::file_set::Input;
use super::head::LayoutFn;
use super::shard::{Shard, Share};
use super::signature::has_compressed_extension;
use super::source::{FileAccess, FileGroup, PlainFile, RecordSource, SequentialSource, SourceContext};
use crate::{Error, Result};

/// The default grain size divides each worker's share into this many grains, within the bounds below.
const GRAINS_PER_WORKER: u64 = 256;
const MIN_GRAIN_SIZE: u64 = 16;
const MAX_GRAIN_SIZE: u64 = 64 << 10;

/// The size that is assumed of a pipe.
const ASSUMED_STREAM_SIZE: u64 = 8 << 20;

/// A file that is named as compressed is assumed to decode to this many times its size.
const ASSUMED_COMPRESSION_RATIO: u64 = 8;

/// The number of files that stay open for the whole run.
const MAX_RETAINED_FILE_COUNT: usize = 16;

/// The engine's settings that a plan depends on.
pub(crate) struct PlanOptions {
    /// The grain size in bytes, if the user chose one.
    pub(crate) grain_size: Option<u64>,
    pub(crate) worker_count: usize,
    /// The number of workers that can decode at the same time.
    pub(crate) decoder_count: usize,
    pub(crate) memory_per_worker: usize,
    /// Whether to probe the files in parallel, on the current rayon pool.
    pub(crate) probes_in_parallel: bool,
}

/// The sources of one run, in input order.
pub(crate) struct InputPlan<'a> {
    pub(crate) grain_size: u64,
    pub(crate) sources: Vec<Box<dyn RecordSource + 'a>>,
    /// The error of the first file that could not be probed, which follows the last source.
    pub(crate) error: Option<Error>,
}

/// How one file is read.
enum FilePlan<'a> {
    /// It has no records in this shard.
    Skipped,
    Grouped(FileAccess<'a>),
    Sequential(Option<Share>),
}

impl<'a> InputPlan<'a> {
    pub(crate) fn new(input: &'a Input, layout: LayoutFn<'a>, options: &PlanOptions) -> InputPlan<'a> {
        if input.shard != Shard::ALL {
            // All shards must divide the same sizes, and a size is final only once its file has been opened.
            input.listing.files.iter().for_each(|file| drop(file.open_storage()));
        }
        let sizes = Vec::from_iter(input.get_file_sizes());
        let (grain_size, max_whole_size) = choose_grain_size(&sizes, options);
        let task_budget = TaskBudget::new(options.decoder_count, options.memory_per_worker);
        let context =
            Arc::new(SourceContext { input, layout, grain_size, buffer_pool: BufferPool::default(), task_budget });

        let mut probed_count = 0;
        let shares = input.shard.get_shares(sizes.iter().map(|size| size.unwrap_or(0)));
        let requests = Vec::from_iter(shares.zip(&sizes).enumerate().map(|(file_index, (share, size))| {
            let is_whole = share.bytes == (0..size.unwrap_or(0)) && (share.has_middle || !share.bytes.is_empty());
            let is_compressed = || has_compressed_extension(input.get_file(file_index).get_name());
            let is_small = |size: &u64| {
                *size <= max_whole_size && (*size <= max_whole_size / ASSUMED_COMPRESSION_RATIO || !is_compressed())
            };
            let whole_size = size.filter(|size| is_whole && is_small(size));
            probed_count += usize::from(whole_size.is_none() && !share.bytes.is_empty());
            let should_stay_open = probed_count <= MAX_RETAINED_FILE_COUNT;
            FileRequest { file_index, share: (!is_whole).then_some(share), whole_size, should_stay_open }
        }));
        let plan_file = |request: FileRequest| request.plan_file(&context);
        let file_plans: Vec<_> = if options.probes_in_parallel && probed_count > 1 {
            requests.into_par_iter().map(plan_file).collect()
        } else {
            requests.into_iter().map(plan_file).collect()
        };

        let (mut plan, mut group) = (InputPlan { grain_size, sources: Vec::new(), error: None }, None);
        for (file_index, file_plan) in file_plans.into_iter().enumerate() {
            match file_plan.or_else(|error| input.handle_file_error(file_index, error).map(|()| FilePlan::Skipped)) {
                Ok(FilePlan::Skipped) => {}
                Ok(FilePlan::Grouped(access)) => {
                    group.get_or_insert_with(|| FileGroup::new(Arc::clone(&context))).add_file(file_index, access);
                }
                Ok(FilePlan::Sequential(share)) => {
                    plan.sources.extend(group.take().map(|group| Box::new(group) as _));
                    plan.sources.push(Box::new(SequentialSource::new(Arc::clone(&context), file_index, share)));
                }
                Err(error) => {
                    plan.error = Some(error);
                    break;
                }
            }
        }
        plan.sources.extend(group.map(|group| Box::new(group) as _));
        plan
    }

    /// Returns the total size in bytes and in grains, unless a stream makes that unknown.
    pub(crate) fn get_size(&self) -> Option<(u64, u64)> {
        if let [source] = &self.sources[..] { source.get_size() } else { None }
    }
}

/// Returns the grain size, and the size of the largest file that is not worth splitting.
fn choose_grain_size(sizes: &[Option<u64>], options: &PlanOptions) -> (u64, u64) {
    let total_size = sizes.iter().map(|size| size.unwrap_or(ASSUMED_STREAM_SIZE)).sum::<u64>();
    let balanced_size = (total_size / (options.worker_count as u64 * GRAINS_PER_WORKER)).max(MIN_GRAIN_SIZE);
    // Each file takes at least one grain, and the window is charged for whole grains.
    let max_size = (2 * total_size / sizes.len().max(1) as u64).clamp(MIN_GRAIN_SIZE, MAX_GRAIN_SIZE);
    // A slot counts grains in 32 bits.
    let min_size = total_size.div_ceil(1 << 31).max(1);
    let grain_size = options.grain_size.unwrap_or(balanced_size.min(max_size)).min(1 << 40).max(min_size);
    (grain_size, options.grain_size.unwrap_or(balanced_size.min(BLOCK_SIZE as u64)))
}

/// What is known of a file before it is opened.
struct FileRequest {
    file_index: usize,
    /// The shard's part of the file, or `None` for all of it.
    share: Option<Share>,
    /// The file's size, if one worker reads all of it.
    whole_size: Option<u64>,
    should_stay_open: bool,
}

impl FileRequest {
    fn plan_file<'a>(self, context: &SourceContext<'a>) -> Result<FilePlan<'a>> {
        if let Some(size) = self.whole_size {
            return Ok(FilePlan::Grouped(FileAccess::Whole { size }));
        }
        let bytes = match &self.share {
            Some(Share { bytes, has_middle: false }) if bytes.is_empty() => return Ok(FilePlan::Skipped),
            Some(share) => share.bytes.clone(),
            None => 0..u64::MAX,
        };
        Ok(match PlainFile::probe(context, self.file_index, bytes, self.should_stay_open)? {
            Some(plain) if plain.get_size() == 0 => FilePlan::Skipped,
            Some(plain) => FilePlan::Grouped(FileAccess::Split(Box::new(plain))),
            None => FilePlan::Sequential(self.share),
        })
    }
}
