//! The log of rounds, and the times and ratios that follow from it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::candidate::Role;
use crate::error::Result;

/// The input sizes that the table and the chart show.
const REPORTED_SIZES: [(&str, u64); 4] =
    [("1 KB", 1 << 10), ("10 MB", 10 << 20), ("1 GB", 1 << 30), ("10 GB", 10 << 30)];
/// The minimum input size whose results predict how peers compare on larger inputs.
const MIN_PREDICTIVE_SIZE: u64 = 100_000_000;
/// A smaller input measures only start-up.
const MIN_THROUGHPUT_SIZE: u64 = 1 << 20;

/// Returns the time from which a peer is clearly slower than one that takes `seconds`, given noise and fixed costs.
pub fn compute_peer_cutoff(seconds: f64) -> f64 {
    1.5 * seconds + 0.05
}

/// One line of the log.
#[derive(Deserialize, Serialize)]
pub struct Round {
    pub row: String,
    pub size: u64,
    /// In the order in which the candidates ran.
    pub samples: Vec<Sample>,
}

/// One run of one candidate.
#[derive(Deserialize, Serialize)]
pub struct Sample {
    pub candidate: String,
    pub role: Role,
    pub seconds: f64,
    /// If set, `seconds` is a lower bound.
    pub timed_out: bool,
}

/// The rounds of each row at each size.
pub struct ResultLog {
    path: Option<PathBuf>,
    results: BTreeMap<(String, u64), RowResult>,
}

impl ResultLog {
    /// Reads the log at `path`, if it exists. Without a path, the log is kept in memory.
    pub fn open(path: Option<&Path>) -> Result<ResultLog> {
        let mut log = ResultLog { path: path.map(PathBuf::from), results: BTreeMap::new() };
        if let Some(path) = path.filter(|path| path.exists()) {
            for line in fs::read_to_string(path)?.lines() {
                log.insert_round(serde_json::from_str(line)?);
            }
        }
        Ok(log)
    }

    pub fn append_round(&mut self, round: Round) -> Result<()> {
        if let Some(path) = &self.path {
            let line = serde_json::to_string(&round)? + "\n";
            File::options().append(true).create(true).open(path)?.write_all(line.as_bytes())?;
        }
        self.insert_round(round);
        Ok(())
    }

    fn insert_round(&mut self, Round { row, size, samples }: Round) {
        self.results.entry((row, size)).or_default().rounds.push(samples);
    }

    pub fn get_result(&self, row: &str, size: u64) -> &RowResult {
        static EMPTY: RowResult = RowResult { rounds: Vec::new() };
        self.results.get(&(row.to_owned(), size)).unwrap_or(&EMPTY)
    }

    /// Returns the results of `row` on inputs smaller than `size`, largest first, with their sizes.
    fn list_smaller_inputs(&self, row: &str, size: u64) -> impl Iterator<Item = (u64, &RowResult)> {
        self.results.range((row.to_owned(), 0)..(row.to_owned(), size)).rev().map(|((_, size), result)| (*size, result))
    }

    /// Returns whether `peer` was slow on an input that is smaller than `size`, but large enough to be predictive.
    pub fn predicts_slow_peer(&self, row: &str, size: u64, peer: &str) -> bool {
        self.list_smaller_inputs(row, size)
            .any(|(size, result)| size >= MIN_PREDICTIVE_SIZE && result.is_slow_peer(peer))
    }

    pub fn find_smaller_input_seconds(&self, row: &str, size: u64, candidate: &str) -> Option<f64> {
        Some(self.list_smaller_inputs(row, size).next()?.1.get_timing(candidate)?.seconds.median)
    }

    /// Summarizes those of `row_names` that have a result for a peer, with the lowest ratio first.
    pub fn summarize_rows<'a>(&'a self, row_names: impl Iterator<Item = &'a str>) -> Vec<RowSummary<'a>> {
        let summarize_row = |name| {
            let compare = |&(size_label, size)| self.get_result(name, size).compare_with_best_peer(size_label, size);
            RowSummary { name, comparisons: REPORTED_SIZES.iter().filter_map(compare).collect() }
        };
        let mut rows: Vec<_> = row_names.map(summarize_row).filter(|row| !row.comparisons.is_empty()).collect();
        rows.sort_by(|a, b| a.get_min_ratio().total_cmp(&b.get_min_ratio()));
        rows
    }
}

/// The rounds of one row at one size.
#[derive(Default)]
pub struct RowResult {
    rounds: Vec<Vec<Sample>>,
}

/// One candidate's times over the rounds.
pub struct Timing<'a> {
    pub candidate: &'a str,
    pub role: Role,
    pub seconds: SampleStats,
    pub timed_out: bool,
}

impl RowResult {
    pub fn count_rounds(&self) -> usize {
        self.rounds.len()
    }

    pub fn sum_seconds(&self) -> f64 {
        self.rounds.iter().flatten().map(|sample| sample.seconds).sum()
    }

    pub fn list_timings(&self) -> impl Iterator<Item = Timing<'_>> {
        self.rounds.first().into_iter().flatten().filter_map(|sample| self.get_timing(&sample.candidate))
    }

    pub fn get_timing(&self, candidate: &str) -> Option<Timing<'_>> {
        let mut samples = self.rounds.iter().flatten().filter(|sample| sample.candidate == candidate);
        let seconds = SampleStats::compute(samples.clone().map(|sample| sample.seconds))?;
        let Sample { candidate, role, timed_out, .. } = samples.next_back()?;
        Some(Timing { candidate, role: *role, seconds, timed_out: *timed_out })
    }

    /// Divides the time of `candidate` by that of the command or the library, in each round that ran both.
    pub fn compute_ratio(&self, candidate: &str, divisor: Role) -> Option<SampleStats> {
        SampleStats::compute(self.rounds.iter().filter_map(|samples| {
            let dividend = samples.iter().find(|sample| sample.candidate == candidate)?;
            Some(dividend.seconds / samples.iter().find(|sample| sample.role == divisor)?.seconds)
        }))
    }

    fn find_best_peer(&self) -> Option<Timing<'_>> {
        let peers = self.list_timings().filter(|timing| timing.role.is_peer());
        peers.min_by(|a, b| a.seconds.median.total_cmp(&b.seconds.median))
    }

    /// Returns whether `candidate` is a peer that is clearly slower than another.
    pub fn is_slow_peer(&self, candidate: &str) -> bool {
        self.get_timing(candidate).zip(self.find_best_peer()).is_some_and(|(timing, best)| {
            let exceeds_cutoff = timing.seconds.min > compute_peer_cutoff(best.seconds.median);
            timing.role.is_peer() && (exceeds_cutoff || timing.timed_out && !best.timed_out)
        })
    }

    fn compare_with_best_peer(&self, size_label: &'static str, size: u64) -> Option<PeerComparison<'_>> {
        let peer = self.find_best_peer()?;
        Some(PeerComparison {
            size_label,
            size,
            command_seconds: self.list_timings().find(|timing| timing.role == Role::Command)?.seconds.median,
            command_ratio: self.compute_ratio(peer.candidate, Role::Command)?.median,
            library_ratio: self.compute_ratio(peer.candidate, Role::Library).map(|ratio| ratio.median),
            peer,
        })
    }
}

/// One row against its best peer, at each size in ascending order.
pub struct RowSummary<'a> {
    pub name: &'a str,
    pub comparisons: Vec<PeerComparison<'a>>,
}

impl RowSummary<'_> {
    /// Returns the comparisons that measure more than start-up.
    pub fn list_throughput_comparisons(&self) -> impl Iterator<Item = &PeerComparison<'_>> {
        self.comparisons.iter().filter(|comparison| comparison.size >= MIN_THROUGHPUT_SIZE)
    }

    fn get_min_ratio(&self) -> f64 {
        self.list_throughput_comparisons().map(|comparison| comparison.command_ratio).fold(f64::INFINITY, f64::min)
    }
}

/// One row against its best peer at one size. A ratio is the peer's time over forseti's.
pub struct PeerComparison<'a> {
    pub size_label: &'static str,
    pub size: u64,
    pub peer: Timing<'a>,
    pub command_seconds: f64,
    pub command_ratio: f64,
    pub library_ratio: Option<f64>,
}

pub struct SampleStats {
    pub count: usize,
    pub min: f64,
    pub median: f64,
    pub max: f64,
}

impl SampleStats {
    fn compute(values: impl Iterator<Item = f64>) -> Option<SampleStats> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Some(SampleStats { count: values.len(), min: values[0], median, max: values[last] })
    }
}
