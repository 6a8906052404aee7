//! Parses a graph's edges: one per line, as `source,target` or separated by blanks as in SNAP's files.

use super::ratings::build_syntax_error;
use crate::Result;

/// Returns the source and the target on `line`, or `None` if it is blank or a `#` comment.
///
/// A line with a comma is split there, so its names may hold spaces.
///
/// ```
/// use forseti::scan::edges;
///
/// assert_eq!(edges::parse_edge(b"30\t1412")?, Some([&b"30"[..], b"1412"]));
/// assert_eq!(edges::parse_edge(b"New York, Oslo")?, Some([&b"New York"[..], b"Oslo"]));
/// assert_eq!(edges::parse_edge(b"# Nodes: 2")?, None);
/// assert!(edges::parse_edge(b"1 2 3").is_err());
/// # Ok::<(), forseti::Error>(())
/// ```
#[inline]
pub fn parse_edge(line: &[u8]) -> Result<Option<[&[u8]; 2]>> {
    let line = line.trim_ascii();
    if matches!(line, [] | [b'#', ..]) {
        return Ok(None);
    }
    let is_separator = |byte: &u8| *byte == b',' || byte.is_ascii_whitespace();
    if let Some(separator @ 1..) = line.iter().position(is_separator)
        && let target @ [_, ..] = &line[separator + 1..]
        && !target.iter().any(is_separator)
    {
        return Ok(Some([&line[..separator], target]));
    }
    parse_padded_edge(line)
        .map(Some)
        .ok_or_else(|| build_syntax_error(line, "an edge: two names, with a comma or blanks between them"))
}

/// The slow path, for a `line` with more than one comma or blank.
fn parse_padded_edge(line: &[u8]) -> Option<[&[u8]; 2]> {
    if line.contains(&b',') {
        take_two_names(line.split(|byte| *byte == b',').map(<[u8]>::trim_ascii))
    } else {
        take_two_names(line.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()))
    }
}

fn take_two_names<'a>(mut names: impl Iterator<Item = &'a [u8]>) -> Option<[&'a [u8]; 2]> {
    let endpoints = [names.next()?, names.next()?];
    let is_name = |name: &&[u8]| !name.is_empty() && !name.contains(&b'\t');
    (names.next().is_none() && endpoints.iter().all(is_name)).then_some(endpoints)
}
