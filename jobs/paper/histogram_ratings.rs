//! `histogram-ratings`: how often each rating was given.

use std::io::Write;

use forseti::output::{RowWriter, Style};
use forseti::scan::ratings;
use forseti::table::{Counts, Merged};
use forseti::{Batch, Job, Result, Worker};

use super::lines::for_each_nonblank_line;

/// Ratings in `0..DIRECT_COUNT_LIMIT` are counted in an array, and all others in a hash table.
const DIRECT_COUNT_LIMIT: i32 = 128;

/// Counts the ratings in lines of `movie:user_rating,...`.
#[derive(Clone, Copy, Debug, Default)]
pub struct HistogramRatings;

/// One worker's counts.
#[derive(Debug)]
pub struct RatingCounts {
    direct: [u64; DIRECT_COUNT_LIMIT as usize],
    overflow: Counts,
}

/// The output of [`HistogramRatings`].
#[derive(Debug)]
pub struct RatingHistogram(Merged<u64>);

impl Job for HistogramRatings {
    type State = RatingCounts;
    type Output = RatingHistogram;

    fn start(&self, worker: &Worker<'_>) -> RatingCounts {
        RatingCounts { direct: [0; DIRECT_COUNT_LIMIT as usize], overflow: Counts::new(worker) }
    }

    fn process(&self, counts: &mut RatingCounts, batch: &Batch<'_>) -> Result<()> {
        let mut values = Vec::new();
        for_each_nonblank_line(batch, |_, line| {
            ratings::for_each_rating(ratings::split_movie(line)?.1, |rating| values.push(rating.value))
        })?;
        // Random increments of a few counters in memory stall on store forwarding, so ratings below 16 are counted in
        // one register, a byte each.
        for chunk in values.chunks(u8::MAX.into()) {
            let mut packed: u128 = 0;
            for &value in chunk {
                match value {
                    0..16 => packed += 1 << (8 * value),
                    16..DIRECT_COUNT_LIMIT => counts.direct[value as usize] += 1,
                    _ => add_count(&mut counts.overflow, value, 1)?,
                }
            }
            for (count, increment) in counts.direct.iter_mut().zip(packed.to_le_bytes()) {
                *count += u64::from(increment);
            }
        }
        Ok(())
    }

    fn merge(&self, states: Vec<RatingCounts>) -> Result<RatingHistogram> {
        let mut tables = Vec::new();
        for RatingCounts { direct, mut overflow } in states {
            for (value, count) in (0..).zip(direct).filter(|(_, count)| *count > 0) {
                add_count(&mut overflow, value, count)?;
            }
            tables.push(overflow);
        }
        Counts::merge(tables).map(RatingHistogram)
    }
}

/// Adds `count` to the rating `value`. The key has its sign bit flipped, so that byte order is numeric order.
fn add_count(table: &mut Counts, value: i32, count: u64) -> Result<()> {
    table.update_one(&(value ^ i32::MIN).to_be_bytes(), |total| *total += count)
}

impl RatingHistogram {
    /// Writes `rating` and `count`, by rating.
    pub fn write(self, style: Style, out: &mut dyn Write) -> Result<()> {
        RowWriter::new(style, ["rating", "count"]).write_table(&self.0, out, |row, key, count| {
            let value = i32::from_be_bytes(key.try_into().expect("a key is a 4-byte rating")) ^ i32::MIN;
            row.push_number(itoa::Buffer::new().format(value)).push_integer(*count);
            Ok(())
        })
    }
}
