//! The generator trait, its driver, and the distribution that several generators share.

use std::io::{self, Write};

use fastrand::Rng;

/// A kind of input.
pub trait Generator {
    /// Appends one record with its line end. `progress` is the fraction of the output already written, from 0 up to 1.
    fn append_record(&mut self, rng: &mut Rng, progress: f64, out: &mut Vec<u8>);
}

/// Writes whole records until there are at least `size` bytes. The same seed gives the same bytes on any machine.
pub fn write_records(generator: &mut dyn Generator, size: u64, seed: u64, out: &mut dyn Write) -> io::Result<()> {
    const BUFFER_SIZE: usize = 128 << 10;
    let mut rng = Rng::with_seed(seed);
    let mut buffer = Vec::new();
    let mut written = 0;
    while written < size {
        let previous_len = buffer.len();
        generator.append_record(&mut rng, written as f64 / size as f64, &mut buffer);
        written += (buffer.len() - previous_len) as u64;
        if buffer.len() >= BUFFER_SIZE || written >= size {
            out.write_all(&buffer)?;
            buffer.clear();
        }
    }
    Ok(())
}

/// A rank from 1 to `count`, with probability roughly proportional to `1 / rank` (Zipf's law).
///
/// It samples a power of two, then a rank uniformly below the next one. Logarithms would be smoother, but their
/// results differ between platforms.
pub fn sample_zipf(rng: &mut Rng, count: u64) -> u64 {
    loop {
        let power_of_two = 1 << rng.u32(..=count.max(1).ilog2());
        let rank = power_of_two | rng.u64(..) & (power_of_two - 1);
        if rank <= count.max(1) {
            return rank;
        }
    }
}
