//! Merges partial states.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;

use super::frame::{FrameKind, build_corruption_error, build_truncation_error, read_frame};
use super::header::{BodyReader, PartialHeader};
use super::provenance::{Provenance, ShardId};
use crate::query::aggregate::aggregated::{Aggregated, GroupTables, SharedGroupTables};
use crate::table::Budget;
use crate::{Batch, Error, Result, Worker};

/// The tables of a merge, which are created for the first header that any worker meets.
#[derive(Debug)]
struct SharedMerge {
    worker_budget: Budget,
    worker_count: usize,
    target: OnceLock<(PartialHeader, SharedGroupTables)>,
}

/// What the frames of one file add up to. A file may be several partial states, concatenated.
#[derive(Debug)]
struct FileTotals {
    header: PartialHeader,
    /// The number of headers, less that of trailers.
    open_count: i64,
    /// The checksums of the frames, less the sums that the trailers state.
    checksum_balance: u32,
    shards: Vec<ShardId>,
}

/// One worker's state in a merge of partial states.
#[derive(Debug)]
pub struct PartialReader {
    shared: Arc<SharedMerge>,
    tables: Option<GroupTables>,
    files: BTreeMap<usize, FileTotals>,
    body: Vec<u8>,
}

impl PartialReader {
    /// Creates a worker's state.
    pub fn new(worker: &Worker<'_>) -> PartialReader {
        let create_shared =
            || SharedMerge { worker_budget: worker.into(), worker_count: worker.count, target: OnceLock::new() };
        PartialReader {
            shared: worker.get_shared(create_shared),
            tables: None,
            files: BTreeMap::new(),
            body: Vec::new(),
        }
    }

    /// Merges the frames in a batch of lines, from a file that starts with `header`.
    pub fn read(&mut self, header: &PartialHeader, batch: &Batch<'_>) -> Result<()> {
        let SharedMerge { worker_budget, worker_count, target } = &*self.shared;
        let (target_header, shared_tables) = target
            .get_or_init(|| (header.clone(), SharedGroupTables::new(&header.schema, worker_budget, *worker_count)));
        // The frames of another query are only checked. Which file is at fault is decided at the end.
        let mut tables = (header.body == target_header.body)
            .then(|| self.tables.get_or_insert_with(|| shared_tables.create_tables()));
        let totals = self.files.entry(batch.file()).or_insert_with(|| FileTotals::new(header));
        batch
            .bytes()
            .lines_with_terminator()
            .try_for_each(|line| {
                let (kind, checksum) = read_frame(line, &mut self.body)?;
                match (kind, &mut tables) {
                    (FrameKind::Header, _) if *header.body != *self.body => {
                        return Err(build_mismatch_error(
                            &PartialHeader::decode(&self.body)?,
                            header,
                            "its first part",
                        ));
                    }
                    (FrameKind::Header, _) => totals.open_count += 1,
                    (FrameKind::Trailer, _) => {
                        return totals.read_trailer(&self.body).ok_or_else(build_corruption_error);
                    }
                    (FrameKind::Groups, Some(tables)) => tables.groups.merge_page(&self.body)?,
                    (FrameKind::Distinct, Some(tables)) => tables.distinct.merge_page(&self.body)?,
                    (_, None) => {}
                }
                totals.checksum_balance = totals.checksum_balance.wrapping_add(checksum);
                Ok(())
            })
            .map_err(|error| error.in_file(batch.path()))
    }

    /// Combines the workers' states. Returns `None` if none of the files, called `names`, is a partial state.
    ///
    /// Fails unless all files are whole partial states of one query, and no shard is repeated.
    pub fn merge(readers: Vec<PartialReader>, names: &[PathBuf]) -> Result<Option<(Aggregated, Provenance)>> {
        let (mut files, mut tables) = (BTreeMap::new(), Vec::new());
        for reader in readers {
            tables.extend(reader.tables);
            for (file, totals) in reader.files {
                files.entry(file).or_insert_with(|| FileTotals::new(&totals.header)).add(totals);
            }
        }
        let Some((&first_file, FileTotals { header, .. })) = files.first_key_value() else { return Ok(None) };
        let (first_name, mut shards) = (names[first_file].display().to_string(), Vec::new());
        for (file, name) in names.iter().enumerate() {
            let error = match files.get(&file) {
                None => Error::input(format_args!("expected a partial state, like {first_name}")),
                Some(totals) if totals.header.body != header.body => {
                    build_mismatch_error(&totals.header, header, &first_name)
                }
                Some(totals) if totals.open_count != 0 => build_truncation_error(),
                Some(totals) if totals.checksum_balance != 0 => build_corruption_error(),
                Some(totals) => {
                    shards.extend(totals.shards.iter().map(|&shard| (shard, name.clone())));
                    continue;
                }
            };
            return Err(error.in_file(name));
        }
        let provenance = Provenance::from_parts(header.description.clone(), header.options.clone(), shards)?;
        Ok(Some((Aggregated::merge(Arc::clone(&header.schema), tables)?, provenance)))
    }
}

impl FileTotals {
    fn new(header: &PartialHeader) -> FileTotals {
        FileTotals { header: header.clone(), open_count: 0, checksum_balance: 0, shards: Vec::new() }
    }

    fn add(&mut self, other: FileTotals) {
        self.open_count += other.open_count;
        self.checksum_balance = self.checksum_balance.wrapping_add(other.checksum_balance);
        self.shards.extend(other.shards);
    }

    fn read_trailer(&mut self, body: &[u8]) -> Option<()> {
        let mut reader = BodyReader(body);
        self.open_count -= 1;
        self.checksum_balance = self.checksum_balance.wrapping_sub(reader.read_integer()?.try_into().ok()?);
        self.shards.extend(reader.read_list(|reader| {
            let (input, count) = (reader.read_integer()?, reader.read_integer()?);
            let number = reader.read_integer().filter(|number| (1..=count).contains(number))?;
            Some(ShardId { input, count, number })
        })?);
        reader.0.is_empty().then_some(())
    }
}

/// Names the first comma-separated item in which the two queries differ.
fn build_mismatch_error(actual: &PartialHeader, expected: &PartialHeader, expected_source: &str) -> Error {
    let list_items = |header: &PartialHeader| -> Vec<String> {
        let options = [format!("{:?}", header.options)];
        let items = header.schema.function_names.iter().chain([&header.description]).chain(&options);
        items.flat_map(|text| text.split(", ")).map(str::to_owned).collect()
    };
    let difference = list_items(actual).into_iter().zip(list_items(expected)).find(|(a, b)| a != b);
    let detail = difference.map(|(actual, expected)| format!(": it has {actual:?} instead of {expected:?}"));
    Error::input(format_args!(
        "the partial state is of another query than {expected_source}{}",
        detail.unwrap_or_default()
    ))
}
