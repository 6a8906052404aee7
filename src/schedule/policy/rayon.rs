//! The baseline of a typical Rust program.

use std::fmt;

use crate::schedule::round::{DispatchMode, Policy};

/// Rayon's own parallel iterator over the grains, with its default splitting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rayon;

impl Policy for Rayon {
    fn get_dispatch_mode(&self) -> DispatchMode {
        DispatchMode::Rayon
    }
}

impl fmt::Display for Rayon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("rayon")
    }
}
