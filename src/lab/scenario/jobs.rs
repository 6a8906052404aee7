//! The cost model of a simulated job. The deserialized field names are keys of scenario files.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;

use super::values::{CountValue, FactorValue, FractionValue, NonNegativeValue, RateValue, SizeValue, TimeValue};
use crate::schedule::Seconds;

/// One `[[jobs]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::lab) struct Workload {
    pub(super) count: CountValue,
    #[serde(rename = "start")]
    pub(in crate::lab) arrival_time: TimeValue,
    pub(in crate::lab) size: SizeValue,
    #[serde(rename = "files")]
    pub(in crate::lab) file_count: CountValue,
    /// The throughput of a worker of speed 1.
    rate: RateValue,
    costs: CostProfile,
    /// The bytes transmitted per input byte.
    #[serde(rename = "emits")]
    output_ratio: NonNegativeValue,
    #[serde(rename = "startup")]
    pub(in crate::lab) startup_cost: TimeValue,
    #[serde(rename = "handover")]
    pub(in crate::lab) handover_cost: TimeValue,
    #[serde(rename = "merge")]
    pub(in crate::lab) merge_time: TimeValue,
}

/// A range of the input whose cost per byte is `factor` times the default.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct CostRange {
    from: FractionValue,
    to: FractionValue,
    factor: FactorValue,
}

/// Cost ranges, each with the total extra cost of the ranges before it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<CostRange>")]
struct CostProfile(Arc<[(CostRange, f64)]>);

impl From<Vec<CostRange>> for CostProfile {
    fn from(ranges: Vec<CostRange>) -> CostProfile {
        let mut total = 0.0;
        let attach_prefix_sum = |range: CostRange| {
            let prefix_sum = total;
            total += range.get_extra_cost_until(1.0);
            (range, prefix_sum)
        };
        CostProfile(ranges.into_iter().map(attach_prefix_sum).collect())
    }
}

impl CostRange {
    fn get_extra_cost_until(&self, position: f64) -> f64 {
        (position.min(self.to.0) - self.from.0) * (self.factor.0 - 1.0)
    }
}

impl CostProfile {
    /// The cost of the input before `position`, where the whole input at the default cost is 1.
    fn get_cost_until(&self, position: f64) -> f64 {
        let started_ranges = &self.0[..self.0.partition_point(|(range, _)| range.from.0 < position)];
        position
            + started_ranges.last().map_or(0.0, |(range, prefix_sum)| prefix_sum + range.get_extra_cost_until(position))
    }
}

impl Default for Workload {
    fn default() -> Workload {
        Workload {
            count: CountValue(1),
            arrival_time: TimeValue(0.0),
            size: SizeValue(1 << 30),
            file_count: CountValue(1),
            rate: RateValue(f64::from(100 << 20)),
            costs: CostProfile::default(),
            output_ratio: NonNegativeValue(0.0),
            startup_cost: TimeValue(0.0),
            handover_cost: TimeValue(0.0),
            merge_time: TimeValue(0.0),
        }
    }
}

impl Workload {
    /// The time that a worker of speed 1 needs for a range of the input, given as fractions of it.
    pub(in crate::lab) fn get_work(&self, range: Range<f64>) -> Seconds {
        let cost = self.costs.get_cost_until(range.end) - self.costs.get_cost_until(range.start);
        cost.max(0.0) * self.size.0 as f64 / self.rate.0
    }

    /// An upper bound of the highest cost per byte, divided by the mean.
    pub(in crate::lab) fn get_peak_cost_ratio(&self) -> f64 {
        self.costs.0.iter().map(|(range, _)| range.factor.0).fold(1.0, f64::max) / self.costs.get_cost_until(1.0)
    }

    /// The time to transmit the output of a `fraction` of the input at `link_rate`.
    pub(in crate::lab) fn get_transmit_time(&self, fraction: f64, link_rate: Option<&f64>) -> Seconds {
        link_rate.map_or(0.0, |rate| fraction * self.size.0 as f64 * self.output_ratio.0 / rate)
    }

    /// Whether the cost ranges are in ascending order and do not overlap.
    pub(super) fn has_ordered_costs(&self) -> bool {
        self.costs.0.iter().flat_map(|(range, _)| [range.from.0, range.to.0]).is_sorted()
    }
}
