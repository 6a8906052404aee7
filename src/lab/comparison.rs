//! The statistics of several policies' runs, live or simulated, and the verdict on each policy.
//!
//! The serialized field names are keys of the JSON reports.

use serde::Serialize;

use super::provenance::RunProvenance;
use super::run::RunReport;
use super::statistics::{PairedRatio, SampleStats};
use crate::schedule::Seconds;

/// The default number of runs of each policy.
pub const DEFAULT_RUN_COUNT: usize = 5;

/// A smaller ratio is a tie even if it is significant, since the simulator's rounding can be as large.
const MIN_SLOWER_RATIO: f64 = 1.01;
/// A ratio that is not significant is a tie only if its interval ends below this.
const MAX_TIE_RATIO: f64 = 1.05;

/// The results of several policies on one job and one machine.
#[derive(Clone, Debug, Serialize)]
pub struct PolicyComparison {
    #[serde(skip)]
    pub(super) title: String,
    #[serde(skip)]
    pub(super) notes: Vec<String>,
    #[serde(skip)]
    pub(super) provenance: RunProvenance,
    #[serde(rename = "simulated")]
    pub(super) is_simulated: bool,
    /// A lower bound of the map time.
    #[serde(rename = "ideal")]
    pub(super) ideal_time: Option<Seconds>,
    pub(super) rows: Vec<PolicyResult>,
}

impl PolicyComparison {
    /// The seconds that each run of a policy took, in run order. `policy_name` is the name in the report's table.
    pub fn get_times(&self, policy_name: &str) -> Option<&[Seconds]> {
        self.rows.iter().find(|row| row.name == policy_name).map(|row| row.time.samples.as_slice())
    }
}

/// The runs of one policy.
#[derive(Clone, Debug, Serialize)]
pub(super) struct PolicyResult {
    pub(super) name: String,
    /// Whether this row is the default policy on only the fast workers.
    #[serde(rename = "fast_only")]
    pub(super) is_fast_only: bool,
    pub(super) time: SampleStats,
    pub(super) map_time: SampleStats,
    #[serde(rename = "gap")]
    pub(super) finish_gap: SampleStats,
    #[serde(rename = "idle")]
    pub(super) idle_fraction: SampleStats,
    #[serde(rename = "rounds")]
    pub(super) round_count: SampleStats,
    #[serde(rename = "cuts")]
    pub(super) cut_count: SampleStats,
    pub(super) cpu_time: Option<SampleStats>,
    pub(super) energy: Option<SampleStats>,
    /// The ratio of `time` to that of the best row.
    pub(super) ratio: Option<PairedRatio>,
    pub(super) verdict: Option<Verdict>,
    /// The run with the median time, or the lower of the two middle ones.
    #[serde(rename = "typical")]
    pub(super) median_run: RunReport,
    #[serde(rename = "typical_index")]
    pub(super) median_run_index: usize,
}

/// How a policy's time compares with the best one's.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    /// Every other policy is slower.
    Best,
    Tie,
    /// The interval allows both a tie and a loss, so more runs are needed.
    Unclear,
    Slower,
}

/// The name of the row that has only the fast workers, without their count.
pub(super) const FAST_ONLY_NAME: &str = "fast cores only";

impl PolicyResult {
    /// Summarizes `runs`, of which there must be at least one.
    pub(super) fn new(name: String, mut runs: Vec<RunReport>) -> PolicyResult {
        let summarize = |metric: fn(&RunReport) -> f64| SampleStats::new(runs.iter().map(metric));
        let summarize_optional = |metric: fn(&RunReport) -> Option<f64>| {
            runs.iter().map(metric).collect::<Option<Vec<_>>>().map(SampleStats::new)
        };
        let mut indexes = Vec::from_iter(0..runs.len());
        indexes.sort_by(|&a, &b| runs[a].time.total_cmp(&runs[b].time));
        let median_run_index = indexes[(runs.len() - 1) / 2];
        PolicyResult {
            name,
            is_fast_only: false,
            time: summarize(|run| run.time),
            map_time: summarize(|run| run.map_time),
            finish_gap: summarize(|run| run.finish_gap),
            idle_fraction: summarize(RunReport::get_idle_fraction),
            round_count: summarize(|run| run.round_count as f64),
            cut_count: summarize(|run| run.count_cuts() as f64),
            cpu_time: summarize_optional(|run| run.cpu_time),
            energy: summarize_optional(|run| run.energy),
            ratio: None,
            verdict: None,
            median_run: runs.swap_remove(median_run_index),
            median_run_index,
        }
    }

    pub(super) fn into_fast_only(self) -> PolicyResult {
        let name = format!("{FAST_ONLY_NAME} ({})", self.median_run.workers.len());
        PolicyResult { name, is_fast_only: true, ..self }
    }
}

/// Sets each row's ratio and verdict against the row with the lowest geometric mean time. One run gives neither.
pub(super) fn assign_verdicts(rows: &mut [PolicyResult]) {
    let get_log_mean = |index: usize| rows[index].time.get_log_mean();
    let Some(best_index) = (0..rows.len()).min_by(|&a, &b| get_log_mean(a).total_cmp(&get_log_mean(b))) else { return };
    let best_time = rows[best_index].time.clone();
    for row in rows.iter_mut() {
        row.ratio = row.time.divide_paired(&best_time);
        row.verdict = row.ratio.map(classify_ratio);
    }
    if rows[best_index].verdict.take().is_some() {
        let closest =
            [Verdict::Tie, Verdict::Unclear].into_iter().find(|&v| rows.iter().any(|row| row.verdict == Some(v)));
        rows[best_index].verdict = closest.or(Some(Verdict::Best));
    }
}

fn classify_ratio(PairedRatio { mean, interval }: PairedRatio) -> Verdict {
    if interval.low > 1.0 && mean >= MIN_SLOWER_RATIO {
        Verdict::Slower
    } else if interval.high < MAX_TIE_RATIO {
        Verdict::Tie
    } else {
        Verdict::Unclear
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    fn get_verdicts<const N: usize>(times: [&[f64]; N]) -> [Option<Verdict>; N] {
        let mut rows = times.map(|times| {
            PolicyResult::new(
                String::new(),
                times.iter().map(|&time| RunReport { time, ..RunReport::default() }).collect(),
            )
        });
        assign_verdicts(&mut rows);
        rows.map(|row| row.verdict)
    }

    #[test]
    fn policy_that_loses_every_pair_is_slower_although_ranges_overlap() {
        assert_eq!(get_verdicts([&[1.3, 2.5, 5.1, 3.9], &[1.0, 2.0, 4.0, 3.0]]), [Some(Slower), Some(Best)]);
    }

    #[test]
    fn narrow_interval_around_one_is_tie_and_wide_one_is_unclear() {
        assert_eq!(get_verdicts([&[1.0, 2.0, 3.0], &[1.01, 1.99, 3.01]]), [Some(Tie); 2]);
        assert_eq!(get_verdicts([&[1.0, 2.0, 3.0], &[1.5, 1.9, 3.9]]), [Some(Unclear); 2]);
        assert_eq!(get_verdicts([&[1.0, 1.0], &[1.005, 1.005], &[2.0, 2.0]]), [Some(Tie), Some(Tie), Some(Slower)]);
    }

    #[test]
    fn single_run_gives_no_verdict() {
        assert_eq!(get_verdicts([&[1.0], &[9.0]]), [None, None]);
    }
}
