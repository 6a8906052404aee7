//! A directed graph with uniform out-degrees and Zipf-distributed in-degrees.

use fastrand::Rng;

use super::generator::{Generator, sample_zipf};

/// How many times more vertices the expensive part of a skewed graph uses.
const EXPENSIVE_VERTEX_FACTOR: u64 = 16;

/// Lines of `source,target`.
#[derive(Clone, Copy, Debug)]
pub struct Edges {
    /// The vertices are numbered from 1 to this.
    pub vertices: u64,
    /// The fraction of the edges, at the start, between additional low-degree vertices, which cost more to group.
    pub skew: f64,
}

impl Generator for Edges {
    fn append_record(&mut self, rng: &mut Rng, progress: f64, out: &mut Vec<u8>) {
        let vertices = self.vertices.clamp(1, u64::MAX / EXPENSIVE_VERTEX_FACTOR);
        let endpoints = if progress < self.skew {
            [(); 2].map(|()| rng.u64(vertices + 1..=vertices * EXPENSIVE_VERTEX_FACTOR))
        } else {
            [rng.u64(1..=vertices), sample_zipf(rng, vertices)]
        };
        for (vertex, separator) in endpoints.into_iter().zip(*b",\n") {
            out.extend_from_slice(itoa::Buffer::new().format(vertex).as_bytes());
            out.push(separator);
        }
    }
}
