//! ICMR: balances map and shuffle together, and never cuts.
//!
//! Worker `i` maps at `v_i` and meanwhile transmits `alpha` bytes per input byte at `t_i / N_i`, so it consumes input
//! at `min(v_i, t_i / (alpha * N_i))`. A link throttles its worker here, so the measured rate is that minimum.

use std::fmt;
use std::sync::Arc;

use super::settings::{self, PolicySettings};
use super::share::{self, ShareRecipient};
use crate::Result;
use crate::schedule::round::{Policy, Round};
use crate::units::format_size;

/// Assigns equal probes first. Each later round assigns half of the unassigned grains, by the current rates.
#[derive(Clone, Copy, Debug)]
pub struct Icmr {
    /// The number of bytes in a probe.
    pub probe: u64,
}

impl Default for Icmr {
    fn default() -> Icmr {
        Icmr { probe: 1 << 20 }
    }
}

impl Policy for Icmr {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        let probe = round.count_grains(self.probe);
        if round.workers.iter().any(|load| load.finished < probe.div_ceil(2)) {
            let part = probe.min(round.unassigned.div_ceil(shares.len() as u64));
            return round.dry_workers().for_each(|worker| shares[worker] = part);
        }
        let recipients: Vec<_> = round
            .workers
            .iter()
            .map(|load| ShareRecipient { start_time: load.estimate_time_left(), rate: load.rate })
            .collect();
        // A round that is shorter than its handovers would cost more than a fresh measurement gains.
        let total_rate: f64 = recipients.iter().map(|recipient| recipient.rate).sum();
        let min_batch = probe.max((10.0 * round.handover_cost * total_rate) as u64);
        let batch = if round.unassigned / 2 < min_batch { round.unassigned } else { round.unassigned / 2 };
        for (share, part) in shares.iter_mut().zip(share::equalize_finish_times(batch, &recipients, 0.0)) {
            *share += part;
        }
    }
}

impl Icmr {
    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        Ok(Arc::new(Icmr { probe: settings.take_size("probe")?.unwrap_or(Icmr::default().probe) }))
    }
}

impl fmt::Display for Icmr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let probe = (self.probe != Icmr::default().probe).then(|| format_size(self.probe));
        settings::write_policy(f, "icmr", &[("probe", probe)])
    }
}
