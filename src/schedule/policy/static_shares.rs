//! Static partitioning: shares that are assigned once and never cut.

use std::fmt;
use std::sync::Arc;

use super::settings::{self, PolicySettings};
use super::share::{ShareRecipient, assign_equal_shares, equalize_finish_times};
use crate::Result;
use crate::schedule::round::{Policy, Round};

/// Gives every worker a fixed fraction of the input, whatever its measured rate.
#[derive(Clone, Debug, Default)]
pub struct Static {
    /// The relative size of each worker's share. The shares are equal if it is empty.
    pub weights: Vec<f64>,
}

impl Policy for Static {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        if self.weights.is_empty() {
            return assign_equal_shares(round.unassigned, shares);
        }
        let weights = self.weights.iter().cycle().take(shares.len());
        let recipients: Vec<_> = weights.map(|&weight| ShareRecipient { start_time: 0.0, rate: weight }).collect();
        for (share, part) in shares.iter_mut().zip(equalize_finish_times(round.unassigned, &recipients, 0.0)) {
            *share += part;
        }
    }

    fn get_required_worker_count(&self) -> Option<usize> {
        (!self.weights.is_empty()).then_some(self.weights.len())
    }
}

impl Static {
    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        let parse_weight =
            |text: &str| text.trim().parse().ok().filter(|weight: &f64| weight.is_normal() && *weight > 0.0);
        let parse_weights = |text: &str| text.split('/').map(parse_weight).collect();
        let weights =
            settings.take_value("weights", "LIST (one positive number per worker, such as 1/3)", parse_weights)?;
        Ok(Arc::new(Static { weights: weights.unwrap_or_default() }))
    }
}

impl fmt::Display for Static {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let weights: Vec<_> = self.weights.iter().map(f64::to_string).collect();
        settings::write_policy(f, "static", &[("weights", (!weights.is_empty()).then(|| weights.join("/")))])
    }
}
