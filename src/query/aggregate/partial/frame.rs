//! The frames of a partial state: a kind, a body and a checksum, escaped to form one line.

use crate::{Error, Result};

/// The start of a header frame, which is the start of the file. The version follows, in decimal, and then a space.
pub(super) const MAGIC: &[u8] = b"\x89forseti-partial ";
const VERSION: &str = "1";

/// Precedes an LF, a CR or itself, which is then stored with `ESCAPE_FLIP` flipped.
const ESCAPE: u8 = 0x1B;
const ESCAPE_FLIP: u8 = 0x40;

/// What a frame holds. The value is its first byte.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(u8)]
pub(super) enum FrameKind {
    Header = MAGIC[0],
    Groups = b'G',
    Distinct = b'D',
    Trailer = b'T',
}

fn compute_checksum(kind: FrameKind, body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[kind as u8]);
    hasher.update(body);
    hasher.finalize()
}

/// Appends a frame with its line feed, and returns its checksum.
pub(super) fn write_frame(kind: FrameKind, body: &[u8], out: &mut Vec<u8>) -> u32 {
    match kind {
        FrameKind::Header => out.extend([MAGIC, VERSION.as_bytes(), b" "].concat()),
        _ => out.push(kind as u8),
    }
    let checksum = compute_checksum(kind, body);
    for mut bytes in [body, &checksum.to_le_bytes()] {
        while let Some(offset) = memchr::memchr3(b'\n', b'\r', ESCAPE, bytes) {
            out.extend_from_slice(&bytes[..offset]);
            out.extend([ESCAPE, bytes[offset] ^ ESCAPE_FLIP]);
            bytes = &bytes[offset + 1..];
        }
        out.extend_from_slice(bytes);
    }
    out.push(b'\n');
    checksum
}

/// Replaces `body` by that of the frame in `line`, which includes its line feed. Returns its kind and checksum.
pub(super) fn read_frame(line: &[u8], body: &mut Vec<u8>) -> Result<(FrameKind, u32)> {
    let (kind, mut bytes) = match line.strip_suffix(b"\n").ok_or_else(build_truncation_error)? {
        [b'G', bytes @ ..] => (FrameKind::Groups, bytes),
        [b'D', bytes @ ..] => (FrameKind::Distinct, bytes),
        [b'T', bytes @ ..] => (FrameKind::Trailer, bytes),
        line => (FrameKind::Header, strip_magic(line)?),
    };
    body.clear();
    while let Some(offset) = memchr::memchr(ESCAPE, bytes) {
        body.extend_from_slice(&bytes[..offset]);
        body.push(bytes.get(offset + 1).ok_or_else(build_corruption_error)? ^ ESCAPE_FLIP);
        bytes = &bytes[offset + 2..];
    }
    body.extend_from_slice(bytes);
    let checksum = u32::from_le_bytes(*body.last_chunk().ok_or_else(build_corruption_error)?);
    body.truncate(body.len() - size_of_val(&checksum));
    if checksum == compute_checksum(kind, body) { Ok((kind, checksum)) } else { Err(build_corruption_error()) }
}

fn strip_magic(line: &[u8]) -> Result<&[u8]> {
    let line = line.strip_prefix(MAGIC).ok_or_else(build_corruption_error)?;
    let (version, rest) = line.split_at(line.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count());
    match (String::from_utf8_lossy(version), rest) {
        (version, [b' ', rest @ ..]) if version == VERSION => Ok(rest),
        (version, [b' ', ..]) if !version.is_empty() => Err(Error::input(format_args!(
            "the partial state has version {version}, and this release reads version {VERSION}"
        ))),
        _ => Err(build_corruption_error()),
    }
}

pub(super) fn build_truncation_error() -> Error {
    Error::input("the partial state is truncated")
}

pub(super) fn build_corruption_error() -> Error {
    Error::input("the partial state is corrupt")
}
