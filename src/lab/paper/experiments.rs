//! The configurations of the published experiments.
//!
//! The papers give no node speeds or startup costs. Each job's rate is derived from one absolute time of the paper's
//! Table 2, and the other costs are assumptions. Nothing is fitted to the published percentages.

use serde::Serialize;

use crate::Result;
use crate::lab::scenario::Scenario;
use crate::lab::simulation::Simulation;
use crate::schedule::Seconds;
use crate::sim::SimulatedPolicy;

pub(super) const ASSUMPTIONS: [&str; 4] = [
    "Each job's rate makes its ideal map phase 75% of its published time on its largest input at 1-2-3.",
    "HistogramRatings and WordMean have no published time, and take WordCount's rate. Only the map phase is simulated.",
    "A task takes 3 s to start and a handover 1 s. Speeds vary within 15%. The fastest node is the same in every mix.",
    "Competing jobs arrive together and queue for nodes. ICMR's remote site transmits at half its processing rate.",
];
const WALK: &str = "walk = { every = '10s', step = 0.05, within = 0.15, moves = 150 }";
const OVERHEADS: &str = "startup = '3s' \n handover = '1s'";
/// The paper states that the map phase is up to this fraction of a job's time.
const MAP_FRACTION: f64 = 0.75;

/// The label and the specification of each policy: the paper's four, then the default.
pub(super) const POLICIES: [(&str, &str); 5] = [
    ("paper's forseti", "forseti:split=128M,omega=0.05,sigma=0.9,epsilon=15s"),
    ("one-to-one", "one-to-one:split=128M"),
    ("skewtune", "skewtune:split=128M"),
    ("hadoop", "hadoop:speculate=true"),
    ("default forseti", "forseti"),
];
pub(super) const ONE_TO_ONE: usize = 1;
pub(super) const SKEWTUNE: usize = 2;
pub(super) const HADOOP: usize = 3;
const ICMR_POLICIES: [(&str, &str); 3] =
    [("icmr", "icmr:probe=8M"), ("static", "static"), ("default forseti", "forseti")];

/// A row of the paper's Table 2, which ran on 100 nodes: job, speed count, gigabytes, rounds and mean seconds.
const TABLE_2: [(&str, usize, u32, u32, u32); 10] = [
    ("WordCount", 3, 10, 9, 338),
    ("WordCount", 3, 50, 14, 568),
    ("Classification", 3, 30, 6, 247),
    ("Classification", 3, 100, 10, 400),
    ("KMeans", 2, 30, 5, 188),
    ("KMeans", 3, 30, 6, 248),
    ("KMeans", 4, 30, 7, 309),
    ("TermVector", 2, 10, 5, 236),
    ("TermVector", 3, 10, 7, 306),
    ("TermVector", 4, 10, 8, 368),
];

#[derive(Clone, Copy)]
struct ExperimentConfig {
    series: &'static str,
    job: &'static str,
    node_count: usize,
    /// The nodes' speeds are in the ratio 1 to `speed_count`.
    speed_count: usize,
    gigabytes: u32,
    job_count: usize,
}

/// The results of one experiment. The serialized field names are keys of the JSON report.
#[derive(Debug, Default, Serialize)]
pub(super) struct Experiment {
    pub(super) series: &'static str,
    pub(super) job: &'static str,
    #[serde(rename = "set_up")]
    pub(super) description: String,
    /// The job, rounds and seconds of Table 2.
    pub(super) published: Option<(&'static str, u32, u32)>,
    /// The mean for the first policy.
    #[serde(rename = "rounds")]
    pub(super) round_count: f64,
    /// Each policy's mean time.
    pub(super) times: Vec<(&'static str, Seconds)>,
    /// Each policy's time in each run.
    pub(super) samples: Vec<Vec<Seconds>>,
    /// The text of the scenario.
    pub(super) scenario: String,
}

impl Experiment {
    fn run(
        scenario_text: String,
        policies: &[(&'static str, &str)],
        run_count: usize,
        seed: u64,
    ) -> Result<Experiment> {
        let mut scenario = Scenario::parse(&scenario_text)?;
        scenario.seed = seed;
        let simulation = Simulation::new(&scenario, run_count);
        let results = policies.iter().map(|(_, policy)| Ok(simulation.run_policy(&SimulatedPolicy::parse(policy)?)));
        let results: Vec<_> = results.collect::<Result<_>>()?;
        Ok(Experiment {
            round_count: results[0].round_count.mean,
            times: policies.iter().zip(&results).map(|((label, _), result)| (*label, result.time.mean)).collect(),
            samples: results.into_iter().map(|result| result.time.samples).collect(),
            scenario: scenario_text,
            ..Experiment::default()
        })
    }

    /// The seconds that the first policy saves against policy `baseline`.
    pub(super) fn get_lead(&self, baseline: usize) -> Seconds {
        self.times[baseline].1 - self.times[0].1
    }

    /// The lead as a fraction of the baseline's time.
    pub(super) fn get_relative_lead(&self, baseline: usize) -> f64 {
        self.get_lead(baseline) / self.times[baseline].1
    }
}

pub(super) fn run_forseti_experiments(run_count: usize, seed: u64) -> Result<Vec<Experiment>> {
    let run_experiment = |config: ExperimentConfig| {
        let ExperimentConfig { series, job, node_count, speed_count, gigabytes, job_count } = config;
        let speeds = (1..=speed_count).map(|speed| speed.to_string()).collect::<Vec<_>>().join("-");
        let multiplier = if job_count > 1 { format!("{job_count} x ") } else { String::new() };
        let description = format!("{node_count} nodes at {speeds}, {multiplier}{gigabytes} GB");
        let published_row = TABLE_2.iter().find(|row| (row.0, row.1, row.2) == (job, speed_count, gigabytes));
        let published = published_row.map(|row| (job, row.3, row.4));
        let experiment = Experiment::run(format_scenario(config), &POLICIES, run_count, seed)?;
        Ok(Experiment { series, job, description, published, ..experiment })
    };
    list_configs().into_iter().map(run_experiment).collect()
}

pub(super) fn run_icmr_experiment(run_count: usize, seed: u64) -> Result<Experiment> {
    let scenario_text = format!(
        "version = 1 \n [[jobs]] \n size = '8G' \n rate = '2M' \n emits = 1 \n {OVERHEADS} \n\
         [[workers]] \n count = 4 \n {WALK} \n [[workers]] \n count = 4 \n link = '1M' \n {WALK}"
    );
    let description = "8 nodes at two sites, 8 GB".to_owned();
    Ok(Experiment {
        series: "ICMR",
        job: "map and shuffle",
        description,
        ..Experiment::run(scenario_text, &ICMR_POLICIES, run_count, seed)?
    })
}

fn list_configs() -> Vec<ExperimentConfig> {
    let base =
        ExperimentConfig { series: "size", job: "", node_count: 100, speed_count: 3, gigabytes: 300, job_count: 1 };
    let mut configs = Vec::new();
    for job in ["WordCount", "Classification"] {
        configs.extend([10, 30, 50, 100].map(|gigabytes| ExperimentConfig { job, gigabytes, ..base }));
    }
    for (job, gigabytes) in [("KMeans", 30), ("TermVector", 10)] {
        let base = ExperimentConfig { series: "heterogeneity", job, gigabytes, ..base };
        configs.extend([2, 3, 4].map(|speed_count| ExperimentConfig { speed_count, ..base }));
    }
    for (job, gigabytes) in [("HistogramRatings", 30), ("WordMean", 10)] {
        let base = ExperimentConfig { series: "contention", job, gigabytes, ..base };
        configs.extend([2, 3, 5].map(|job_count| ExperimentConfig { job_count, ..base }));
    }
    configs.extend(["Classification", "KMeans"].map(|job| ExperimentConfig {
        series: "cloud",
        job,
        node_count: 144,
        ..base
    }));
    configs
}

/// The rate of the fastest node, in bytes per second, at which the job's largest experiment at 1-2-3 has an ideal map
/// phase of `MAP_FRACTION` of its published time. A job that is not in Table 2 has the rate of WordCount.
fn derive_rate(job: &str) -> f64 {
    const TOTAL_SPEED: f64 = 100.0 * 2.0 / 3.0;
    match TABLE_2.iter().rfind(|row| row.0 == job && row.1 == 3) {
        Some(&(_, _, gigabytes, _, seconds)) => {
            f64::from(gigabytes) * f64::from(1 << 30) / (MAP_FRACTION * f64::from(seconds) * TOTAL_SPEED)
        }
        None => derive_rate("WordCount"),
    }
}

/// The fastest nodes have speed 1, whatever the mix.
fn format_scenario(config: ExperimentConfig) -> String {
    let ExperimentConfig { job, node_count, speed_count, gigabytes, job_count, .. } = config;
    let rate = derive_rate(job).round();
    let mut text = format!(
        "version = 1 \n exclusive = true \n [[jobs]] \n count = {job_count} \n size = '{gigabytes}G' \n rate = {rate} \n {OVERHEADS} \n"
    );
    for level in 0..speed_count {
        let (count, speed) = ((node_count - level).div_ceil(speed_count), (level + 1) as f64 / speed_count as f64);
        text += &format!("[[workers]] \n count = {count} \n speed = {speed} \n {WALK} \n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mix_has_all_nodes_and_same_fastest_speed() {
        for config in list_configs() {
            let speeds = Scenario::parse(&format_scenario(config)).unwrap().build_machine(0).get_initial_speeds();
            assert_eq!(speeds.len(), config.node_count);
            assert_eq!([speeds[0], speeds[speeds.len() - 1]], [1.0 / config.speed_count as f64, 1.0]);
        }
    }
}
