//! How much memory a table or a sort may use.

use std::path::PathBuf;

/// The least memory that a table or a sort works in.
const MIN_MEMORY: usize = 256 << 10;

/// The resources of one table or sort. A job's [`Worker`](crate::Worker) converts into its share of the engine's.
#[derive(Clone, Debug)]
pub struct Budget {
    /// The bytes past which data spills to disk. Less than 256 KiB counts as that much.
    pub memory: usize,
    /// The directory for spill files. They have no name, so they vanish with the process.
    pub temp_dir: PathBuf,
}

impl Budget {
    pub(super) fn get_memory(&self) -> usize {
        self.memory.max(MIN_MEMORY)
    }

    /// Returns one of `count` equal parts of this budget.
    #[must_use]
    pub fn divide(&self, count: usize) -> Budget {
        Budget { memory: self.memory / count.max(1), temp_dir: self.temp_dir.clone() }
    }
}

impl Default for Budget {
    /// No limit.
    fn default() -> Budget {
        Budget { memory: usize::MAX, temp_dir: std::env::temp_dir() }
    }
}
