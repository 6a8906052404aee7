//! SkewTune: one straggler at a time is redistributed to all workers, as if its data and not its worker were slow.

use std::fmt;
use std::sync::Arc;

use super::settings::{self, PolicySettings};
use super::share::{self, ShareRecipient};
use crate::Result;
use crate::schedule::round::{Load, Policy, Round};
use crate::units::format_size;

/// Once nothing is unassigned, cuts the worker with the most time left, and divides its grains by when each worker is free.
#[derive(Clone, Copy, Debug, Default)]
pub struct SkewTune {
    /// The size in bytes of the splits that are assigned until none is left, instead of equal shares.
    pub split: Option<u64>,
}

impl Policy for SkewTune {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        if round.unassigned > 0 {
            return share::assign_without_rates(round, self.split, shares);
        }
        let loads = round.workers;
        let straggler = (0..loads.len())
            .filter(|&worker| {
                loads[worker].unclaimed > 0 && loads[worker].estimate_time_left() / 2.0 > round.handover_cost
            })
            .max_by(|&a, &b| loads[a].estimate_time_left().total_cmp(&loads[b].estimate_time_left()));
        let Some(straggler) = straggler else { return };
        let Load { rate, claimed, unclaimed, .. } = loads[straggler];
        let mut recipients: Vec<_> = loads
            .iter()
            .map(|load| ShareRecipient { start_time: load.estimate_time_left() + round.handover_cost, rate })
            .collect();
        recipients[straggler].start_time = claimed as f64 / rate;
        shares[straggler] = 0;
        for (share, part) in
            shares.iter_mut().zip(share::equalize_finish_times(unclaimed, &recipients, round.handover_cost))
        {
            *share += part;
        }
    }
}

impl SkewTune {
    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        Ok(Arc::new(SkewTune { split: settings.take_size("split")? }))
    }
}

impl fmt::Display for SkewTune {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        settings::write_policy(f, "skewtune", &[("split", self.split.map(format_size))])
    }
}
