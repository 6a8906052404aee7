//! A group of identical workers, and their speed over time. The deserialized field names are keys of scenario files.

use fastrand::Rng;
use serde::Deserialize;

use super::values::{CountValue, FactorValue, FractionValue, NonNegativeValue, RateValue, TimeValue};
use crate::lab::machine::PowerDraw;
use crate::schedule::{Seconds, Speed};

const DEFAULT_WALK_MOVE_COUNT: usize = 2000;
/// A walk only slows a worker. A speed of zero requires a stall, which has an end.
const MIN_WALK_FACTOR: f64 = 0.01;

/// One `[[workers]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WorkerGroup {
    pub(super) count: CountValue,
    pub(super) speed: FactorValue,
    pub(super) link: Option<RateValue>,
    steps: Vec<SpeedStep>,
    stalls: Vec<Stall>,
    walk: Option<RandomWalk>,
    power: Option<PowerTable>,
}

/// A new speed from time `at` on.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SpeedStep {
    at: TimeValue,
    speed: FactorValue,
}

/// An interval in which the speed is zero. Stalls may overlap.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stall {
    at: TimeValue,
    #[serde(rename = "for")]
    duration: TimeValue,
}

/// A factor on the speed that starts at 1 and changes at every `interval`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct RandomWalk {
    #[serde(rename = "every")]
    interval: TimeValue,
    #[serde(rename = "step")]
    max_step: FractionValue,
    #[serde(rename = "within")]
    max_deviation: FractionValue,
    /// After this many moves the factor is constant.
    #[serde(rename = "moves")]
    move_count: Option<CountValue>,
}

/// Watts per worker.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PowerTable {
    busy: NonNegativeValue,
    idle: NonNegativeValue,
}

impl Default for WorkerGroup {
    fn default() -> WorkerGroup {
        WorkerGroup::from_speed(FactorValue(1.0))
    }
}

impl WorkerGroup {
    pub(super) fn from_speed(speed: FactorValue) -> WorkerGroup {
        let (steps, stalls) = (Vec::new(), Vec::new());
        WorkerGroup { count: CountValue(1), speed, link: None, steps, stalls, walk: None, power: None }
    }

    pub(super) fn get_power_draw(&self) -> Option<PowerDraw> {
        self.power.map(|power| PowerDraw { busy: power.busy.0, idle: power.idle.0 })
    }

    /// One worker's speed: `factor` times the latest step times the worker's own walk, or zero during a stall.
    pub(super) fn build_speed(&self, factor: f64, rng: &mut Rng) -> Speed {
        let walk = self.walk.map_or_else(Vec::new, |walk| walk.generate_moves(rng));
        let mut steps: Vec<_> = self.steps.iter().map(|step| (step.at.0, step.speed.0)).collect();
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let stall_starts = sort_times(self.stalls.iter().map(|stall| stall.at.0));
        let stall_ends = sort_times(self.stalls.iter().map(|stall| stall.at.0 + stall.duration.0));
        let get_speed_at = |time: Seconds| {
            let count_past = |times: &[Seconds]| times.partition_point(|&other| other <= time);
            if count_past(&stall_starts) > count_past(&stall_ends) {
                return 0.0;
            }
            factor
                * find_latest_value(&steps, time).unwrap_or(self.speed.0)
                * find_latest_value(&walk, time).unwrap_or(1.0)
        };
        let stall_times = stall_starts.iter().chain(&stall_ends).copied();
        let change_times = sort_times(steps.iter().chain(&walk).map(|step| step.0).chain(stall_times));
        Speed::stepped(get_speed_at(0.0), change_times.into_iter().map(|time| (time, get_speed_at(time))))
            .expect("the times are finite and sorted, and every stall ends")
    }
}

impl RandomWalk {
    /// The time and the new factor of each move.
    fn generate_moves(self, rng: &mut Rng) -> Vec<(Seconds, f64)> {
        let (min, max) = ((1.0 - self.max_deviation.0).max(MIN_WALK_FACTOR), 1.0 + self.max_deviation.0);
        let mut factor = 1.0;
        let generate_move = |number: usize| {
            factor = (factor + self.max_step.0 * (2.0 * rng.f64() - 1.0)).clamp(min, max);
            (number as f64 * self.interval.0, factor)
        };
        (1..=self.move_count.map_or(DEFAULT_WALK_MOVE_COUNT, |count| count.0)).map(generate_move).collect()
    }
}

fn sort_times(times: impl Iterator<Item = Seconds>) -> Vec<Seconds> {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times
}

fn find_latest_value(steps: &[(Seconds, f64)], time: Seconds) -> Option<f64> {
    steps[..steps.partition_point(|step| step.0 <= time)].last().map(|step| step.1)
}
