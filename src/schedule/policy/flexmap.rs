//! FlexMap: a segment is sized for its worker when it starts, and never cut.

use std::fmt;
use std::sync::Arc;

use super::settings::{self, PolicySettings};
use crate::Result;
use crate::schedule::round::{Policy, Round};
use crate::units::format_size;

/// Gives a drained worker one unit times its speed relative to the slowest.
#[derive(Clone, Copy, Debug)]
pub struct FlexMap {
    /// The minimum number of bytes in a unit. A unit grows until a handover takes only a tenth of a segment's time.
    pub unit: u64,
}

impl Default for FlexMap {
    fn default() -> FlexMap {
        FlexMap { unit: 8 << 20 }
    }
}

impl Policy for FlexMap {
    fn plan(&self, round: &Round<'_>, shares: &mut [u64]) {
        let min_rate = round.workers.iter().map(|load| load.rate).fold(f64::INFINITY, f64::min);
        let has_rates = round.workers.iter().any(|load| load.finished > 0);
        let min_efficient_unit = if has_rates { 9.0 * round.handover_cost * min_rate } else { 0.0 };
        let unit = min_efficient_unit.max(round.count_grains(self.unit) as f64);
        for worker in round.dry_workers() {
            shares[worker] = (unit * (round.workers[worker].rate / min_rate).min(Self::MAX_UNITS)) as u64;
        }
    }
}

impl FlexMap {
    const MAX_UNITS: f64 = 10.0;

    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        Ok(Arc::new(FlexMap { unit: settings.take_size("unit")?.unwrap_or(FlexMap::default().unit) }))
    }
}

impl fmt::Display for FlexMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = (self.unit != FlexMap::default().unit).then(|| format_size(self.unit));
        settings::write_policy(f, "flexmap", &[("unit", unit)])
    }
}
