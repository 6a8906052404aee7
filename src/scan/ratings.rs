//! Parses the ratings format of the PUMA benchmarks: one movie per line, as `movie:user_rating,user_rating,...`.

use std::str::FromStr;

use bstr::ByteSlice;

use crate::{Error, Result};

/// One user's rating of a movie.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Rating {
    /// The user's ID.
    pub user: u64,
    /// The rating, on any scale.
    pub value: i32,
}

/// Splits `line` into the movie's ID and its list of ratings.
pub fn split_movie(line: &[u8]) -> Result<(u64, &[u8])> {
    let colon = memchr::memchr(b':', line).ok_or_else(|| build_syntax_error(line, "movie:user_rating,..."))?;
    let movie_id = parse_integer(&line[..colon]).ok_or_else(|| build_syntax_error(&line[..colon], "a movie ID"))?;
    Ok((movie_id, &line[colon + 1..]))
}

/// Calls `visit` with each entry of a list such as `10_5,11_3`. The list may be empty.
///
/// ```
/// use forseti::scan::ratings;
///
/// let (movie, list) = ratings::split_movie(b"7:10_5,11_3")?;
/// let mut total = 0;
/// ratings::for_each_rating(list, |rating| total += rating.value)?;
/// assert_eq!((movie, total), (7, 8));
/// # Ok::<(), forseti::Error>(())
/// ```
#[inline]
pub fn for_each_rating(list: &[u8], mut visit: impl FnMut(Rating)) -> Result<()> {
    let mut rest = list.trim_ascii();
    if rest.is_empty() {
        return Ok(());
    }
    loop {
        while let Some((rating, len)) = rest.first_chunk().and_then(parse_short_entry) {
            visit(rating);
            rest = &rest[len..];
        }
        let (rating, remainder) = parse_entry(rest)?;
        visit(rating);
        let Some(remainder) = remainder else { return Ok(()) };
        rest = remainder;
    }
}

/// Returns the movie ID of `line`, and replaces the contents of `ratings` with its ratings.
pub fn parse_line(line: &[u8], ratings: &mut Vec<Rating>) -> Result<u64> {
    let (movie_id, list) = split_movie(line)?;
    ratings.clear();
    for_each_rating(list, |rating| ratings.push(rating))?;
    Ok(movie_id)
}

/// The SWAR fast path: parses up to eight digits, `_`, one digit and a comma. Returns the rating and its length in
/// bytes.
#[inline(always)]
fn parse_short_entry(bytes: &[u8; 11]) -> Option<(Rating, usize)> {
    const ONES: u64 = u64::MAX / 0xff;
    let digits = u64::from_le_bytes(*bytes.first_chunk()?) ^ (ONES * b'0' as u64);
    // A byte above 9 has its top bit set before or after the addition. A carry corrupts only the bytes after the first
    // non-digit.
    let non_digits = (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80);
    let len = non_digits.trailing_zeros() as usize / 8;
    let (1.., [b'_', value @ b'0'..=b'9', b',', ..]) = (len, &bytes[len..]) else { return None };
    // Combine adjacent groups of one, two and then four digits.
    let mut user = digits << (64 - 8 * len);
    user = (user.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    user = (user.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    user = user.wrapping_mul(10_000 << 32 | 1) >> 32;
    Some((Rating { user, value: i32::from(value - b'0') }, len + 3))
}

/// The slow path: parses the first entry of `list`, and returns the text after its comma, if it has one.
fn parse_entry(list: &[u8]) -> Result<(Rating, Option<&[u8]>)> {
    let (entry, remainder) = match list.iter().position(|byte| *byte == b',') {
        Some(comma) => (&list[..comma], Some(&list[comma + 1..])),
        None => (list, None),
    };
    let parse = || -> Option<Rating> {
        let separator = entry.iter().position(|byte| *byte == b'_')?;
        Some(Rating { user: parse_integer(&entry[..separator])?, value: parse_integer(&entry[separator + 1..])? })
    };
    Ok((parse().ok_or_else(|| build_entry_error(entry))?, remainder))
}

#[cold]
fn build_entry_error(entry: &[u8]) -> Error {
    // Only a number of ten or more digits can overflow.
    if entry.windows(10).any(|digits| digits.iter().all(u8::is_ascii_digit)) {
        let limits = format!("a user up to {} and a rating from {} to {}", u64::MAX, i32::MIN, i32::MAX);
        return build_syntax_error(entry, &format!("user_rating as integers, with {limits}"));
    }
    build_syntax_error(entry, "user_rating as integers, such as 10_5")
}

fn parse_integer<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// Builds the error for `text` not being `expected`. It quotes at most 40 bytes.
#[cold]
pub(super) fn build_syntax_error(text: &[u8], expected: &str) -> Error {
    let (start, rest) = text.split_at(text.len().min(40));
    Error::input(format_args!("{:?}{} is not {expected}", start.as_bstr(), if rest.is_empty() { "" } else { "..." }))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::fuzz::{check_property, corrupt_bytes};

    fn parse_reference(line: &str) -> Option<(u64, Vec<Rating>)> {
        let rating = |entry: &str| {
            let (user, value) = entry.split_once('_')?;
            Some(Rating { user: user.trim_ascii().parse().ok()?, value: value.trim_ascii().parse().ok()? })
        };
        let (movie, list) = line.split_once(':')?;
        let entries = list.split(',').filter(|_| !list.trim_ascii().is_empty());
        Some((movie.trim_ascii().parse().ok()?, entries.map(rating).collect::<Option<_>>()?))
    }

    #[test]
    fn any_line_is_parsed_as_by_split_and_parse() {
        let generate = |rng: &mut Rng| {
            let entry = |_| format!("{}_{}", rng.u64(..) >> rng.u32(..64), rng.i32(-1..12));
            let line = format!("7:{}", (0..6).map(entry).collect::<Vec<_>>().join(","));
            corrupt_bytes(rng, line, b"7_,/: -\xe9")
        };
        check_property(3000, generate, |_, line| {
            let mut ratings = Vec::new();
            let actual = parse_line(line, &mut ratings).ok().map(|movie| (movie, ratings));
            assert_eq!(actual, str::from_utf8(line).ok().and_then(parse_reference));
        });
    }
}
