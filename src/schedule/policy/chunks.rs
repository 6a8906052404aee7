//! Small equal chunks from a shared cursor. It is the strongest simple baseline.

use std::fmt;
use std::sync::Arc;

use super::settings::{self, PolicySettings};
use crate::Result;
use crate::schedule::round::{DispatchMode, Policy};
use crate::units::format_size;

/// Each worker takes the next chunk when it has finished the previous one.
#[derive(Clone, Copy, Debug)]
pub struct Chunks {
    /// The number of bytes in a chunk, or of items for a slice.
    pub size: u64,
}

impl Default for Chunks {
    fn default() -> Chunks {
        Chunks { size: 1 << 20 }
    }
}

impl Chunks {
    pub(super) fn from_settings(settings: &mut PolicySettings<'_>) -> Result<Arc<dyn Policy>> {
        Ok(Arc::new(Chunks { size: settings.take_size("size")?.unwrap_or(Chunks::default().size) }))
    }
}

impl Policy for Chunks {
    fn get_dispatch_mode(&self) -> DispatchMode {
        DispatchMode::Cursor { size: self.size }
    }
}

impl fmt::Display for Chunks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = (self.size != Chunks::default().size).then(|| format_size(self.size));
        settings::write_policy(f, "chunks", &[("size", size)])
    }
}
