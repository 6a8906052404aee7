//! The Forseti paper's simpler variant: a drained worker takes grains from one worker, and the others are unchanged.

use std::fmt;
use std::sync::Arc;

use super::settings::{self, PolicySettings};
use super::share;
use crate::Result;
use crate::schedule::round::{Policy, Round};
use crate::units::format_size;

/// The worker `l` that would end last keeps `D * R_l / (R_l + R_f)` of its `D`, and the finisher `f` takes the tail.
#[derive(Clone, Copy, Debug, Default)]
pub struct OneToOne {
    /// The size in bytes of the splits that are assigned until none is left, instead of equal shares.
    pub split: Option<u64>,
}

impl Policy for OneToOne {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        if round.unassigned > 0 {
            return share::assign_without_rates(round, self.split, shares);
        }
        let loads = round.workers;
        let mut donors: Vec<_> = (0..loads.len()).filter(|&worker| loads[worker].unclaimed > 0).collect();
        donors.sort_by(|&a, &b| loads[b].estimate_time_left().total_cmp(&loads[a].estimate_time_left()));
        for (finisher, last) in round.dry_workers().zip(donors) {
            let (f, l) = (&loads[finisher], &loads[last]);
            // The tail with which both end together, though the finisher starts late.
            let lead_time = l.estimate_time_left() - f.estimate_time_left() - round.handover_cost;
            let tail = ((lead_time * l.rate * f.rate / (l.rate + f.rate)).round() as u64).min(l.unclaimed);
            shares[last] -= tail;
            shares[finisher] += tail;
        }
    }
}

impl OneToOne {
    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        Ok(Arc::new(OneToOne { split: settings.take_size("split")? }))
    }
}

impl fmt::Display for OneToOne {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        settings::write_policy(f, "one-to-one", &[("split", self.split.map(format_size))])
    }
}
