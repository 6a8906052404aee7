//! Runs the rounds of a row.
//!
//! Each round runs every candidate once and ratios are taken within a round, so that drift in the machine's speed
//! affects all candidates equally. The first to run pays for cold memory, so each round starts with the next candidate.
//! Every run writes its whole output to a file, and the outputs of the first round are compared with the command's.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::benchmark::{Benchmark, InputPaths};
use crate::candidate::{Candidate, Role, RunOutcome};
use crate::engines::EnginePool;
use crate::error::Result;
use crate::results::{ResultLog, Round, RowResult, Sample, compute_peer_cutoff};
use crate::settings::Settings;

/// Stopping a peer earlier than this would save less than restarting its engine costs.
const MIN_TIMEOUT_SECONDS: f64 = 0.5;
/// After a row with a larger input the engines are restarted, so that their heaps do not evict the page cache.
const MAX_SIZE_FOR_ENGINE_REUSE: u64 = 256 << 20;

pub struct RoundRunner<'a> {
    settings: &'a Settings,
    log: ResultLog,
    engines: EnginePool,
}

impl<'a> RoundRunner<'a> {
    pub fn new(settings: &'a Settings, log: ResultLog) -> RoundRunner<'a> {
        RoundRunner { settings, log, engines: EnginePool::default() }
    }

    /// Runs the rounds that the log lacks, and prints a line for each candidate.
    pub fn run_benchmark(&mut self, benchmark: &Benchmark) -> Result<()> {
        let (row, inputs) = (&benchmark.name, benchmark.prepare_inputs(self.settings)?);
        let byte_count = sum_over_files(&inputs.forseti, |path| Ok(path.metadata()?.len()))?;
        let size = self.settings.size.unwrap_or(byte_count);
        println!("{row}: {}, {:.0} MB", benchmark.dataset.get_name(), byte_count as f64 / 1e6);

        if self.needs_round(row, size) {
            sum_over_files(&inputs.forseti, warm_page_cache)?;
            if inputs.peers != inputs.forseti {
                sum_over_files(&inputs.peers, warm_page_cache)?;
            }
        }
        while self.needs_round(row, size) {
            let samples = self.run_round(benchmark, size, &inputs)?;
            self.log.append_round(Round { row: row.clone(), size, samples })?;
        }
        if size > MAX_SIZE_FOR_ENGINE_REUSE {
            self.engines = EnginePool::default();
        }
        print_result(self.log.get_result(row, size), byte_count);
        Ok(())
    }

    fn needs_round(&self, row: &str, size: u64) -> bool {
        let result = self.log.get_result(row, size);
        result.count_rounds() < self.settings.runs && result.sum_seconds() <= self.settings.max_row_seconds
    }

    /// Returns the candidates of the next round, in the order in which they run.
    fn select_candidates<'b>(&self, benchmark: &'b Benchmark, size: u64) -> Vec<&'b Candidate> {
        let result = self.log.get_result(&benchmark.name, size);
        let is_selected = |Candidate { name, role, .. }: &&Candidate| match role {
            Role::Command => true,
            _ if !self.settings.selects_candidate(name) => false,
            _ if result.count_rounds() == 0 => !self.log.predicts_slow_peer(&benchmark.name, size, name),
            _ => result.get_timing(name).is_some_and(|timing| !timing.timed_out) && !result.is_slow_peer(name),
        };
        let mut candidates: Vec<_> = benchmark.candidates.iter().filter(is_selected).collect();
        // The peer that was fastest on a smaller input runs before the others, and so gives them the shortest timeout.
        let predict_seconds = |candidate: &Candidate| match candidate.role.is_peer() {
            true => self.log.find_smaller_input_seconds(&benchmark.name, size, &candidate.name).unwrap_or(f64::MAX),
            false => 0.0,
        };
        candidates.sort_by(|a, b| predict_seconds(a).total_cmp(&predict_seconds(b)));
        let first_index = result.count_rounds() % candidates.len();
        candidates.rotate_left(first_index);
        candidates
    }

    fn run_round(&mut self, benchmark: &Benchmark, size: u64, inputs: &InputPaths) -> Result<Vec<Sample>> {
        let is_first_round = self.log.get_result(&benchmark.name, size).count_rounds() == 0;
        let (mut samples, mut expected_output) = (Vec::new(), None);
        for candidate @ Candidate { name, role, check, .. } in self.select_candidates(benchmark, size) {
            let timeout = (is_first_round && role.is_peer()).then(|| self.compute_timeout(&samples)).flatten();
            let input = if role.is_peer() { &inputs.peers } else { &inputs.forseti };
            let output = NamedTempFile::new()?;
            let outcome = match role {
                Role::Engine => self.engines.run_query(name, &candidate.command[0], input, output.path(), timeout)?,
                _ => candidate.run(self.settings, input, &output, timeout)?,
            };
            let (seconds, timed_out) = match outcome {
                RunOutcome::Finished { seconds } => (seconds, false),
                RunOutcome::TimedOut { seconds } => (seconds, true),
                RunOutcome::Skipped { reason } => {
                    println!("  {name:<24} {reason}");
                    continue;
                }
            };
            samples.push(Sample { candidate: name.clone(), role: *role, seconds, timed_out });
            match &expected_output {
                _ if timed_out || !is_first_round => {}
                None => expected_output = Some(output),
                Some(expected) if check.compare_files(expected.path(), output.path())? => {}
                Some(_) => {
                    let (_, path) = output.keep()?;
                    return Err(format!("the output of {name} differs from forseti's; see {}", path.display()).into());
                }
            }
        }
        Ok(samples)
    }

    /// Returns the seconds after which a peer is stopped, given the `samples` of this round so far.
    fn compute_timeout(&self, samples: &[Sample]) -> Option<f64> {
        let timeouts = samples.iter().map(|sample| match sample.role {
            Role::Command => sample.seconds * self.settings.timeout_factor,
            role if role.is_peer() && self.settings.log.is_some() => compute_peer_cutoff(sample.seconds),
            _ => f64::INFINITY,
        });
        Some(timeouts.fold(f64::INFINITY, f64::min).max(MIN_TIMEOUT_SECONDS)).filter(|seconds| seconds.is_finite())
    }
}

fn print_result(result: &RowResult, byte_count: u64) {
    for timing in result.list_timings() {
        let (name, seconds) = (timing.candidate, timing.seconds.median);
        print!("  {name:<24} {seconds:>8.4} s {:>7.0} MB/s", byte_count as f64 / 1e6 / seconds);
        match result.compute_ratio(name, Role::Command).filter(|_| timing.role != Role::Command) {
            None => println!(),
            Some(ratio) if timing.timed_out => println!(" {:>7.2}x and timed out", ratio.median),
            Some(ratio) => {
                println!(" {:>7.2}x ({:.2} to {:.2}, n={})", ratio.median, ratio.min, ratio.max, ratio.count)
            }
        }
    }
}

/// Sums `measure_file` over the file or directory tree at `path`.
fn sum_over_files(path: &Path, measure_file: fn(&Path) -> io::Result<u64>) -> io::Result<u64> {
    if path.is_dir() {
        return path.read_dir()?.map(|entry| sum_over_files(&entry?.path(), measure_file)).sum();
    }
    measure_file(path)
}

/// Reads a file into the page cache, and returns its size in bytes.
fn warm_page_cache(path: &Path) -> io::Result<u64> {
    io::copy(&mut io::BufReader::with_capacity(256 << 10, File::open(path)?), &mut io::sink())
}
