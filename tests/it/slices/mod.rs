//! The library's calls over sources, iterators and lines.

mod drops;
pub mod fixtures;
mod lines;
mod results;
mod streams;
mod threads;
