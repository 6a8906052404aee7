//! Hadoop's map phase: fixed splits, largest first, to the next idle worker.

use std::fmt;
use std::sync::Arc;

use super::settings::{self, PolicySettings};
use crate::schedule::round::{DispatchMode, Policy};
use crate::units::format_size;
use crate::{Error, Result};

/// Divides each file into splits before the run, and never cuts.
#[derive(Clone, Copy, Debug)]
pub struct Hadoop {
    /// The number of bytes in a split. A file's last split may be 10% longer.
    pub split: u64,
}

impl Default for Hadoop {
    fn default() -> Hadoop {
        Hadoop { split: 128 << 20 }
    }
}

impl Hadoop {
    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        if settings.take_value("speculate", "true|false (true when simulated)", |text| text.parse().ok())? == Some(true)
        {
            return Err(Error::setting("speculate=true processes bytes twice, so only the simulator supports it"));
        }
        Ok(Arc::new(Hadoop { split: settings.take_size("split")?.unwrap_or(Hadoop::default().split) }))
    }
}

impl Policy for Hadoop {
    fn get_dispatch_mode(&self) -> DispatchMode {
        DispatchMode::Splits { size: self.split }
    }
}

impl fmt::Display for Hadoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let split = (self.split != Hadoop::default().split).then(|| format_size(self.split));
        settings::write_policy(f, "hadoop", &[("split", split)])
    }
}
