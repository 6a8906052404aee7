//! Which query and which shards a table holds the result of.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::query::aggregate::ranking::TableOptions;
use crate::{Error, Input, Result};

/// How many files, and how many bytes of each, tell apart inputs whose sizes are equal.
const SAMPLED_FILE_COUNT: usize = 16;
const SAMPLE_SIZE: u64 = 4096;

/// One shard of one input.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct ShardId {
    /// A hash that tells inputs apart.
    pub(super) input: u64,
    pub(super) count: u64,
    pub(super) number: u64,
}

/// Which query and which shards a table holds the result of. A partial state stores it, and a merge checks it.
#[derive(Clone, Debug)]
pub struct Provenance {
    pub(super) description: String,
    /// The options that the table is printed with unless others are given.
    pub options: TableOptions,
    /// Sorted, each with the partial state that it came from, or with none if it was just read.
    shards: Vec<(ShardId, Option<PathBuf>)>,
}

impl Provenance {
    /// Describes a run over `input`. Two runs must have the same `description` only if their results can be merged.
    pub fn new(description: String, options: TableOptions, input: &Input) -> Provenance {
        let shard = input.get_shard();
        // Shards may see their input under different names, so it is identified by its sizes and first bytes.
        let mut hasher = crc32fast::Hasher::new();
        for (index, (name, size)) in input.names().zip(input.get_file_sizes()).enumerate() {
            if size.is_some() && index < SAMPLED_FILE_COUNT {
                hasher.update(&read_sample(name).unwrap_or_default());
            }
            hasher.update(&size.unwrap_or(u64::MAX).to_le_bytes());
            hasher.update(if shard.get_count() == 1 { name.as_os_str().as_encoded_bytes() } else { b"" });
        }
        let id = ShardId { input: hasher.finalize().into(), count: shard.get_count(), number: shard.get_number() };
        Provenance { description, options, shards: vec![(id, None)] }
    }

    /// Fails if a shard is repeated, or if one input was divided in two ways.
    pub(super) fn from_parts(
        description: String,
        options: TableOptions,
        mut shards: Vec<(ShardId, PathBuf)>,
    ) -> Result<Provenance> {
        shards.sort();
        for [(previous, previous_path), (shard, path)] in shards.array_windows() {
            let (ShardId { count, number, .. }, other_path) = (shard, previous_path.display());
            let message = if shard == previous {
                format!("shard {number}/{count} is repeated: it is also in {other_path}")
            } else if shard.input == previous.input && shard.count != previous.count {
                format!("it holds shard {number}/{count}, but {other_path} is one of {} shards", previous.count)
            } else {
                continue;
            };
            return Err(Error::input(message).in_file(path));
        }
        Ok(Provenance { description, options, shards: shards.into_iter().map(|(id, path)| (id, Some(path))).collect() })
    }

    /// Returns the shards to store in a partial state whose frames have this checksum.
    pub(super) fn list_shards(&self, checksum: u32) -> impl ExactSizeIterator<Item = ShardId> {
        self.shards.iter().map(move |&(id, ref path)| match path {
            // Whole streams have neither a name nor a size, so only their results tell them apart.
            None if id.count == 1 => ShardId { input: u64::from(checksum) << 32 | id.input, ..id },
            _ => id,
        })
    }

    /// Fails if some shards of an input were merged and others were not.
    pub fn check_complete(&self) -> Result<()> {
        for shards in self.shards.chunk_by(|a, b| a.0.input == b.0.input) {
            let (ShardId { count, .. }, Some(path)) = &shards[0] else { continue };
            let missing_count = count.saturating_sub(shards.len() as u64);
            if missing_count == 0 {
                continue;
            }
            let present_prefix = shards.iter().zip(1..).take_while(|((shard, _), number)| shard.number == *number);
            let mut message = format!("shard {}/{count}", present_prefix.count() + 1);
            message +=
                &if missing_count > 1 { format!(" and {} more are", missing_count - 1) } else { " is".to_owned() };
            message += " missing";
            if let Some((_, Some(other_path))) = self.shards.iter().find(|(other, _)| other.input != shards[0].0.input)
            {
                message +=
                    &format!(" from the input of {}; {} is from another input", path.display(), other_path.display());
            }
            return Err(Error::input(message));
        }
        Ok(())
    }
}

/// Returns the first bytes of the regular file at `path`. An input in memory has a name, but no file.
fn read_sample(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut sample = Vec::new();
    File::open(path)?.take(SAMPLE_SIZE).read_to_end(&mut sample)?;
    Ok(sample)
}
