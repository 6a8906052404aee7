//! Forseti: whenever one worker is drained, rebalance the workers so that all of them finish together.
//!
//! It follows Alamro, Lan and Subramaniam, "Forseti: Dynamic chunk-level reshaping for data processing on heterogeneous
//! clusters". With rates `R_n` and unprocessed amounts `D_n`, the common finish time and each worker's share are
//!
//! ```text
//! tau = sum(D_n) / sum(R_n)        B_n = R_n * tau
//! ```
//!
//! | module | what it does |
//! |---|---|
//! | [`proportional`] | solves these equations, and moves every worker to its share at once |
//! | [`incremental`] | moves toward the same shares one segment at a time, if handovers are expensive |
//! | [`thresholds`] | applies the paper's `omega`, `sigma` and `epsilon`, if any is set |

mod incremental;
mod proportional;
mod thresholds;

use std::fmt;
use std::sync::Arc;

use self::incremental::TailPlanner;
use self::proportional::RebalanceGroup;
use self::thresholds::Thresholds;
use super::settings::{self, PolicySettings};
use super::share::assign_without_rates;
use crate::Result;
use crate::schedule::round::{Policy, Round};
use crate::schedule::time::Seconds;
use crate::units::format_size;

/// A handover is expensive if it takes more than this fraction of the remaining time.
const EXPENSIVE_HANDOVER_FRACTION: f64 = 0.001;

/// The default policy. The paper's thresholds are off unless set, because they exempt a stalled worker from cuts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forseti {
    /// The number of bytes that each worker starts with, instead of an equal share.
    pub split: Option<u64>,
    /// The fraction of its current segment that a worker must have claimed before that segment can be cut.
    pub omega: Option<f64>,
    /// The fraction of its current segment after which a worker is not rebalanced.
    pub sigma: Option<f64>,
    /// The remaining time at or below which running work is not rebalanced.
    pub epsilon: Option<Seconds>,
}

impl Policy for Forseti {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        if round.workers.iter().all(|load| load.finished + load.claimed + load.unclaimed == 0) {
            return assign_without_rates(round, self.split, shares);
        }
        if self.has_thresholds() {
            let Forseti { split, omega, sigma, epsilon } = *self;
            return Thresholds { split, omega, sigma, epsilon }.plan_round(round, shares);
        }
        let Some(group) = create_group(round) else { return };
        if is_incremental(round, group.tau) {
            TailPlanner::new(round, group.tau).assign_tails(shares);
        } else if let Some(group) = group.exclude_balanced_workers() {
            group.assign_shares(shares);
        }
    }

    fn plan_ahead(&self, round: &Round<'_>, shares: &mut [u64]) {
        if !self.has_thresholds()
            && let Some(group) = create_group(round)
            && is_incremental(round, group.tau)
        {
            TailPlanner::new(round, group.tau).reserve_tails(shares);
        }
    }
}

/// Returns the group of all workers, or `None` if no grain can move.
fn create_group(round: &Round<'_>) -> Option<RebalanceGroup> {
    RebalanceGroup::new(round.workers.iter().copied().enumerate(), round.unassigned, round.handover_cost)
}

/// Returns whether grains can move only by cuts, and handovers are expensive.
fn is_incremental(round: &Round<'_>, tau: Seconds) -> bool {
    round.unassigned == 0 && round.handover_cost > EXPENSIVE_HANDOVER_FRACTION * tau
}

impl Forseti {
    fn has_thresholds(&self) -> bool {
        self.omega.or(self.sigma).or(self.epsilon).is_some()
    }

    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        Ok(Arc::new(Forseti {
            split: settings.take_size("split")?,
            omega: settings.take_fraction("omega")?,
            sigma: settings.take_fraction("sigma")?,
            epsilon: settings.take_seconds("epsilon")?,
        }))
    }
}

impl fmt::Display for Forseti {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = [
            ("split", self.split.map(format_size)),
            ("omega", self.omega.map(|omega| omega.to_string())),
            ("sigma", self.sigma.map(|sigma| sigma.to_string())),
            ("epsilon", self.epsilon.map(|epsilon| format!("{epsilon}s"))),
        ];
        settings::write_policy(f, "forseti", &values)
    }
}
