//! Deterministic benchmark inputs of any size.
//!
//! Each kind of input is a file in this directory that implements [`Generator`].

mod edges;
mod generator;
mod log;
mod measurements;
mod ratings;
mod text;

pub use edges::Edges;
pub use fastrand::Rng;
pub use generator::{Generator, sample_zipf, write_records};
pub use log::Log;
pub use measurements::Measurements;
pub use ratings::Ratings;
pub use text::ZipfText;
