//! Parallel calls over slices, vectors, ranges and iterators. One grain is one item.
//!
//! Every call over a [`Source`] except `map_stream` is an ordered fold (`work`): a worker keeps one accumulator for as
//! long as its claims are adjacent, and the caller merges the accumulators in input order. `map` is the fold whose
//! accumulator is a range of the output vector (`collect`). The loops over a claim's items are in `item_range`.

mod adapters;
mod collect;
mod fold;
mod integers;
mod item_range;
mod iter;
mod map;
mod owned;
mod source;
mod stream;
mod work;

pub use self::adapters::{Chunks, ChunksMut, Enumerate, chunks, chunks_mut, enumerate};
pub use self::source::Source;
