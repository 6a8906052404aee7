//! Compares a candidate's output with the command's.

#![allow(unsafe_code)]

use std::fs::File;
use std::hash::{BuildHasher, Hash, Hasher};
use std::io;
use std::num::Wrapping;
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::DefaultHashBuilder;
use memmap2::Mmap;

/// The relative error that adding binary floats may cause.
const FLOAT_TOLERANCE: f64 = 1e-9;

/// How an output must agree with the command's.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum OutputCheck {
    /// Byte for byte.
    Exact,
    /// The same fields in the same lines, in any order of lines. The peer may add a header.
    UnorderedLines,
    /// The same table in any order of rows, with numbers equal to the command's precision. The peer may omit the header.
    RoundedTable,
    /// The same first field.
    FirstField,
    /// The outputs are not compared.
    Skip,
}

impl OutputCheck {
    pub fn compare_files(self, expected: &Path, actual: &Path) -> io::Result<bool> {
        // SAFETY: the commands that wrote these files have closed them.
        let (expected, actual) = unsafe { (Mmap::map(&File::open(expected)?)?, Mmap::map(&File::open(actual)?)?) };
        Ok(match self {
            OutputCheck::Exact => *expected == *actual,
            OutputCheck::UnorderedLines => *expected == *actual || compare_unordered_lines(&expected, &actual),
            OutputCheck::RoundedTable => compare_rounded_tables(&expected, &actual),
            OutputCheck::FirstField => split_fields(&expected).next() == split_fields(&actual).next(),
            OutputCheck::Skip => true,
        })
    }
}

/// Splits at the padding, separators and quotes that the candidates' output formats differ in.
fn split_fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b';' | b'"' | b'[' | b']');
    line.split(is_separator).filter(|field| !field.is_empty())
}

/// Compares the sums of the lines' hashes, which takes linear time and no memory.
fn compare_unordered_lines(expected: &[u8], actual: &[u8]) -> bool {
    let hash_builder = DefaultHashBuilder::default();
    let hash_line = |line| {
        let mut hasher = hash_builder.build_hasher();
        split_fields(line).for_each(|field| field.hash(&mut hasher));
        Wrapping(hasher.finish())
    };
    let [expected_sum, actual_sum] = [expected, actual].map(|text| text.lines().map(hash_line).sum::<Wrapping<_>>());
    actual_sum == expected_sum || actual.lines().next().map(hash_line) == Some(actual_sum - expected_sum)
}

fn compare_rounded_tables(expected: &[u8], actual: &[u8]) -> bool {
    let row_count = expected.lines().skip(1).count();
    let [expected_rows, actual_rows] = [expected, actual].map(|text| {
        let lines = text.lines().skip(usize::from(text.lines().count() > row_count));
        let mut rows: Vec<Vec<_>> = lines.map(|line| split_fields(line).collect()).collect();
        rows.sort_unstable();
        rows
    });
    let compare_rows = |(expected, actual): (&Vec<&[u8]>, &Vec<&[u8]>)| {
        // Where the command leaves a last cell empty, the peers print nothing, NaN or a null.
        let is_missing = |field: &&[u8]| matches!(*field, b"nan" | b"NaN" | br"\N");
        actual.get(expected.len()..).is_some_and(|extra_fields| extra_fields.iter().all(is_missing))
            && expected.iter().zip(actual).all(|(expected, actual)| compare_rounded_fields(expected, actual))
    };
    expected_rows.len() == actual_rows.len() && expected_rows.iter().zip(&actual_rows).all(compare_rows)
}

/// Returns whether the fields are equal, or `expected` is the number `actual` after rounding.
fn compare_rounded_fields(expected: &[u8], actual: &[u8]) -> bool {
    let parse_number = |field: &[u8]| field.to_str().ok()?.parse::<f64>().ok();
    let is_rounded = |(expected_value, actual_value): (f64, f64)| {
        let decimal_count = expected.split_once_str(".").map_or(0, |(_, decimals)| decimals.len());
        let tolerance = 0.5 / 10_f64.powi(decimal_count as i32) + FLOAT_TOLERANCE * actual_value.abs();
        (expected_value - actual_value).abs() <= tolerance
    };
    expected == actual || parse_number(expected).zip(parse_number(actual)).is_some_and(is_rounded)
}
