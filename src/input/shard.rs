//! Divides one input among separate runs.

use std::ops::Range;
use std::str::FromStr;

use crate::{Error, Result};

/// One of several parts that tile an input: each record is in exactly one.
///
/// The parts are equal ranges of the files' stored bytes, concatenated, so they depend only on the list of files and
/// their sizes. A record belongs to the part that holds its first byte. A compressed file is divided between its
/// independent blocks, and a file that cannot be divided belongs to the part that holds its middle byte.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Shard {
    number: u64,
    count: u64,
}

impl Shard {
    pub(super) const ALL: Shard = Shard { number: 1, count: 1 };

    /// Creates part `number`, from 1, of `count`.
    pub fn new(number: u64, count: u64) -> Result<Shard> {
        if !(1..=count).contains(&number) {
            return Err(Error::setting(format!("the shard number must be from 1 to the count {count}, got {number}")));
        }
        Ok(Shard { number, count })
    }

    /// Returns the number of this part, from 1.
    pub fn get_number(self) -> u64 {
        self.number
    }

    /// Returns the number of parts.
    pub fn get_count(self) -> u64 {
        self.count
    }

    /// Returns this shard's share of each of the files with these `sizes`.
    pub(super) fn get_shares(self, sizes: impl Iterator<Item = u64> + Clone) -> impl Iterator<Item = Share> {
        let total_size = sizes.clone().sum::<u64>().max(1);
        let get_end = |number| (u128::from(total_size) * u128::from(number)).div_ceil(u128::from(self.count)) as u64;
        let range = get_end(self.number - 1)..get_end(self.number);
        sizes.scan(0, move |next_start, size| {
            let start = std::mem::replace(next_start, *next_start + size);
            let clamp_to_file = |offset: u64| offset.saturating_sub(start).min(size);
            let has_middle = range.contains(&(start + size / 2).min(total_size - 1));
            Some(Share { bytes: clamp_to_file(range.start)..clamp_to_file(range.end), has_middle })
        })
    }
}

/// Parses `2/8` as the second shard of eight.
impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Shard> {
        let parse_pair =
            |(number, count): (&str, &str)| Some((number.trim().parse().ok()?, count.trim().parse().ok()?));
        match text.split_once('/').and_then(parse_pair) {
            Some((number, count)) => Shard::new(number, count),
            None => Err(Error::setting(format!("expected a shard such as 2/8, got {text:?}"))),
        }
    }
}

/// The part of one file that belongs to a shard.
pub(super) struct Share {
    /// The shard's stored bytes, if the file can be divided.
    pub(super) bytes: Range<u64>,
    /// Whether the shard has the whole file otherwise.
    pub(super) has_middle: bool,
}
