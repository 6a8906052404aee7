//! Reads and validates a scenario file, and builds the machine of each run.

use std::fmt::Display;
use std::io::Read;
use std::iter::repeat_n;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use serde::Deserialize;
use toml::Spanned;

use super::jobs::Workload;
use super::values::{CountValue, FactorValue, MAX_WORKER_COUNT, VersionValue};
use super::workers::WorkerGroup;
use crate::lab::machine::Machine;
use crate::sim::{CoreSharing, SimulatedPolicy};
use crate::{Error, Result};

/// A larger file is assumed not to be a scenario.
const MAX_FILE_SIZE: u64 = 16 << 20;
const MAX_JOB_COUNT: usize = 4096;

/// The top-level keys of a scenario file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioTable {
    #[serde(rename = "version")]
    _version: VersionValue,
    name: Option<String>,
    #[serde(default)]
    seed: u64,
    #[serde(rename = "runs")]
    run_count: Option<CountValue>,
    #[serde(default)]
    policies: Vec<Spanned<String>>,
    #[serde(default, rename = "exclusive")]
    is_exclusive: bool,
    workers: Vec<Spanned<WorkerGroup>>,
    #[serde(default)]
    jobs: Vec<Spanned<Workload>>,
}

/// A machine and its jobs. A live run uses only [the machine](Scenario::build_machine).
///
/// ```
/// let scenario = forseti::lab::Scenario::parse(
///     r#"
///     version = 1
///     [[workers]]
///     count = 2
///     speed = 4
///     stalls = [{ at = "1s", for = "250ms" }]
///     "#,
/// )?;
/// let speeds = scenario.build_machine(0).speeds;
/// assert_eq!([speeds[1].get_value_at(0.9), speeds[1].get_value_at(1.1)], [4.0, 0.0]);
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The seed of the random walks and of the worker orders.
    pub seed: u64,
    name: Option<String>,
    path: Option<PathBuf>,
    pub(in crate::lab) source_text: Option<String>,
    pub(in crate::lab) run_count: Option<usize>,
    policies: Vec<Spanned<String>>,
    pub(in crate::lab) core_sharing: CoreSharing,
    /// Each worker's group, and a factor on the group's speeds.
    workers: Vec<(Arc<WorkerGroup>, f64)>,
    /// One entry per job, sorted by arrival time. There is at least one.
    pub(in crate::lab) jobs: Vec<Workload>,
}

impl Scenario {
    /// Reads a scenario file. An error names the file and the line.
    pub fn load(path: &Path) -> Result<Scenario> {
        let read_scenario = || {
            let mut bytes = Vec::new();
            std::fs::File::open(path)?.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
            if bytes.len() as u64 > MAX_FILE_SIZE {
                return Err(Error::setting("a scenario file can have at most 16 MiB"));
            }
            Scenario::parse(str::from_utf8(&bytes).map_err(|_| Error::setting("a scenario file must be UTF-8"))?)
        };
        read_scenario()
            .map(|scenario| Scenario { path: Some(path.into()), ..scenario })
            .map_err(|error| error.in_file(path))
    }

    /// Parses the text of a scenario file.
    pub fn parse(text: &str) -> Result<Scenario> {
        let table: ScenarioTable = toml::from_str(text)
            .map_err(|error| locate_error(text, error.span().unwrap_or_default().start, error.message().trim_end()))?;
        Ok(Scenario {
            seed: table.seed,
            name: table.name,
            path: None,
            source_text: Some(text.to_owned()),
            run_count: table.run_count.map(|count| count.0),
            policies: table.policies,
            core_sharing: if table.is_exclusive { CoreSharing::Exclusive } else { CoreSharing::TimeSliced },
            workers: expand_workers(text, table.workers)?,
            jobs: expand_jobs(text, table.jobs)?,
        })
    }

    /// A scenario with one worker for each of the constant `speeds`, and the default job.
    pub fn from_speeds(speeds: &[f64]) -> Result<Scenario> {
        let name = Some(format!("{} workers of constant speed", speeds.len()));
        Scenario { name, source_text: None, ..Scenario::parse("version = 1 \n [[workers]]")? }.with_speeds(speeds)
    }

    /// Replaces the workers by one for each of the constant `speeds`.
    pub fn with_speeds(self, speeds: &[f64]) -> Result<Scenario> {
        if !(1..=MAX_WORKER_COUNT).contains(&speeds.len()) {
            return Err(Error::setting(format!("expected 1 to {MAX_WORKER_COUNT} speeds, got {}", speeds.len())));
        }
        let build_worker = |&speed: &f64| {
            let speed =
                FactorValue::parse(&speed.to_string()).map_err(|error| Error::setting(format!("speed: {error}")))?;
            Ok((Arc::new(WorkerGroup::from_speed(speed)), 1.0))
        };
        Ok(Scenario { workers: speeds.iter().map(build_worker).collect::<Result<_>>()?, ..self })
    }

    /// The workers of one run. Runs differ only in their random walks.
    pub fn build_machine(&self, run_index: usize) -> Machine {
        let mut rng = Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ run_index as u64);
        let iter_groups = || self.workers.iter().map(|(group, _)| group);
        let has_links = iter_groups().any(|group| group.link.is_some());
        let links = iter_groups().map(|group| group.link.map_or(f64::INFINITY, |rate| rate.0));
        Machine {
            speeds: self.workers.iter().map(|(group, factor)| group.build_speed(*factor, &mut rng)).collect(),
            links: if has_links { links.collect() } else { Vec::new() },
            power_draws: iter_groups().filter_map(|group| group.get_power_draw()).collect(),
        }
    }

    pub(in crate::lab) fn get_title(&self) -> String {
        let file_name = self.path.as_ref().map(|path| path.display().to_string());
        self.name.clone().or(file_name).unwrap_or_else(|| "a scenario".to_owned())
    }

    /// Parses the policies that the file names.
    pub(in crate::lab) fn parse_policies(&self) -> Result<Vec<SimulatedPolicy>> {
        let parse_policy = |name: &Spanned<String>| {
            SimulatedPolicy::parse(name.get_ref()).map_err(|error| {
                let error = locate_error(self.source_text.as_deref().unwrap_or_default(), name.span().start, error);
                if let Some(path) = &self.path { error.in_file(path) } else { error }
            })
        };
        self.policies.iter().map(parse_policy).collect()
    }

    /// Scales the speeds so that the slowest is `ratio` times slower than the fastest, which is unchanged. The others
    /// keep their positions between the two on a logarithmic scale. Of equal workers, the last half become slow.
    pub(in crate::lab) fn set_speed_ratio(&mut self, ratio: f64) -> Result<()> {
        let worker_count = self.workers.len();
        if worker_count < 2 {
            return Err(Error::setting("a speed ratio needs at least 2 workers, got 1"));
        }
        let speeds: Vec<_> = self.workers.iter().map(|(group, factor)| group.speed.0 * factor).collect();
        let max_speed = speeds.iter().copied().fold(0.0, f64::max);
        let min_speed = speeds.iter().copied().fold(max_speed, f64::min);
        for (index, ((_, factor), speed)) in self.workers.iter_mut().zip(speeds).enumerate() {
            let position = match min_speed < max_speed {
                true => (max_speed / speed).log(max_speed / min_speed),
                false => f64::from(index >= worker_count.div_ceil(2)),
            };
            *factor *= max_speed / ratio.powf(position) / speed;
        }
        Ok(())
    }

    /// Resamples the workers, so that each group keeps its proportion.
    pub(in crate::lab) fn set_worker_count(&mut self, worker_count: usize) {
        let get_source_index = |index| (2 * index + 1) * self.workers.len() / (2 * worker_count);
        self.workers = (0..worker_count).map(|index| self.workers[get_source_index(index)].clone()).collect();
    }
}

fn expand_workers(text: &str, groups: Vec<Spanned<WorkerGroup>>) -> Result<Vec<(Arc<WorkerGroup>, f64)>> {
    let has_power_model = groups.iter().any(|group| group.get_ref().get_power_draw().is_some());
    let mut workers = Vec::new();
    for group in groups {
        let (offset, group) = (group.span().start, Arc::new(group.into_inner()));
        let count = group.count.0;
        if workers.len() + count > MAX_WORKER_COUNT {
            return Err(locate_error(text, offset, format!("a scenario can have at most {MAX_WORKER_COUNT} workers")));
        }
        if has_power_model && group.get_power_draw().is_none() {
            return Err(locate_error(text, offset, "missing `power`, which another [[workers]] table has"));
        }
        workers.extend(repeat_n((group, 1.0), count));
    }
    if workers.is_empty() {
        return Err(locate_error(text, 0, "a scenario needs at least one [[workers]] table"));
    }
    Ok(workers)
}

fn expand_jobs(text: &str, tables: Vec<Spanned<Workload>>) -> Result<Vec<Workload>> {
    let mut jobs = Vec::new();
    for table in tables {
        let (offset, job) = (table.span().start, table.into_inner());
        let count = job.count.0;
        if !job.has_ordered_costs() {
            return Err(locate_error(text, offset, "the ranges of `costs` must be in order, and must not overlap"));
        }
        if jobs.len() + count > MAX_JOB_COUNT {
            return Err(locate_error(text, offset, format!("a scenario can have at most {MAX_JOB_COUNT} jobs")));
        }
        jobs.extend(repeat_n(job, count));
    }
    jobs.sort_by(|a, b| a.arrival_time.0.total_cmp(&b.arrival_time.0));
    Ok(if jobs.is_empty() { vec![Workload::default()] } else { jobs })
}

/// An error at the line that contains byte `offset` of `text`.
fn locate_error(text: &str, offset: usize, message: impl Display) -> Error {
    let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    Error::setting(message).at_line(line as u64)
}
