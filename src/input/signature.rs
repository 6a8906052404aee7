//! Detects a file's format from its first bytes.
//!
//! Each signature is specific enough that ordinary text does not match it: `BZh is ...` and `PAR1 says` are text. None
//! extends past a line feed, so the first line of a slow pipe is enough to decide.

use std::fmt;
use std::path::Path;

use crate::{Error, Result};

/// The file name extensions of compressed data, in lowercase.
pub(crate) const COMPRESSED_EXTENSIONS: [&str; 10] =
    ["gz", "bgz", "tgz", "zst", "zstd", "bz2", "xz", "lz4", "lzma", "br"];

/// The size of the longest signature, which is tar's.
pub(super) const SIGNATURE_SIZE: usize = 265;

/// How much of a file with a compressed extension is searched for a NUL.
const BINARY_CHECK_SIZE: usize = 8 << 10;

/// How stored bytes are converted to text.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum ContentType {
    /// The bytes after a byte-order mark of `bom_size` bytes are the text.
    Text {
        bom_size: usize,
    },
    /// The bytes must be transcoded.
    EncodedText,
    Compressed(Codec),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Codec::Gzip => "gzip",
            Codec::Zstd => "zstd",
            Codec::Bzip2 => "bzip2",
            Codec::Xz => "xz",
            Codec::Lz4 => "lz4",
        })
    }
}

impl ContentType {
    /// Returns whether `head`, a prefix of a file, is long enough for [`ContentType::detect`].
    pub(super) fn is_detectable(head: &[u8]) -> bool {
        head.len() >= SIGNATURE_SIZE || head.contains(&b'\n') || detect_codec(head).is_some()
    }

    /// Fails for a binary format that is not supported. `has_encoding` is whether the user named an encoding.
    pub(super) fn detect(head: &[u8], has_encoding: bool) -> Result<ContentType> {
        if let Some(description) = detect_unsupported_format(head) {
            return Err(Error::input(format!("this is {description} first")));
        }
        Ok(match (detect_codec(head), head) {
            (Some(codec), _) => ContentType::Compressed(codec),
            // gzip data that is truncated after its magic number.
            (_, [0x1f, 0x8b]) => ContentType::Compressed(Codec::Gzip),
            (_, [0xef, 0xbb, 0xbf, ..]) => ContentType::Text { bom_size: 3 },
            (_, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => ContentType::EncodedText,
            _ if has_encoding => ContentType::EncodedText,
            _ => ContentType::Text { bom_size: 0 },
        })
    }
}

fn detect_codec(head: &[u8]) -> Option<Codec> {
    Some(match head {
        [0x1f, 0x8b, _, ..] => Codec::Gzip,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Codec::Zstd,
        [0xfd, b'7', b'z', b'X', ..] => Codec::Xz,
        [4, 0x22, 0x4d, 0x18, ..] | [2, 0x21, 0x4c, 0x18, ..] => Codec::Lz4,
        [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
            if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
        {
            Codec::Bzip2
        }
        _ => return None,
    })
}

/// Returns the name of an unsupported format, and how to convert it.
fn detect_unsupported_format(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..] => {
            "a zip archive or an xlsx workbook, not text; unpack it or export it as CSV"
        }
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => "a 7z archive, not text; unpack it",
        [b'R', b'a', b'r', b'!', 0x1a, 7, ..] => "a rar archive, not text; unpack it",
        [0x1f, 0x9d, 0x89..=0x90, ..] => "compress (.Z) data, which is not supported; decompress it",
        [b'P', b'A', b'R', b'1', 0x15, ..] => "a Parquet file, not text; export it as CSV",
        [0xd0, 0xcf, 0x11, 0xe0, 0xa1, 0xb1, ..] => "an xls or other Office file, not text; export it as CSV",
        [b'%', b'P', b'D', b'F', b'-', b'1' | b'2', b'.', b'0'..=b'9', rest @ ..]
            if rest.strip_prefix(b" ").unwrap_or(rest).first().is_some_and(|next| b"\r\n%".contains(next)) =>
        {
            "a PDF file, not text; extract its text"
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "UTF-32, which is not supported; convert it to UTF-8",
        _ if head.starts_with(b"SQLite format 3\0") => "an SQLite database, not text; export it as CSV",
        _ if matches!(head.get(257..SIGNATURE_SIZE), Some(b"ustar\x0000" | b"ustar  \0"))
            && !head[..257].contains(&b'\n') =>
        {
            "a tar archive, not text; unpack it"
        }
        _ => return None,
    })
}

pub(super) fn has_compressed_extension(name: &Path) -> bool {
    name.extension().is_some_and(|actual| COMPRESSED_EXTENSIONS.iter().any(|known| actual.eq_ignore_ascii_case(known)))
}

/// Returns how many bytes [`check_extension`] examines of the file called `name`.
pub(super) fn get_extension_check_size(name: &Path) -> usize {
    if has_compressed_extension(name) { BINARY_CHECK_SIZE } else { 0 }
}

/// Fails if a file in no known format is named as compressed and `head` is binary. Text under such a name is accepted,
/// since HTTP clients decompress downloads without renaming them.
pub(super) fn check_extension(name: &Path, head: &[u8]) -> Result<()> {
    if head[..head.len().min(get_extension_check_size(name))].contains(&0) {
        return Err(Error::input(
            "the name has a compressed extension, but the data is neither text nor gzip, zstd, bzip2, xz or lz4; \
             it is corrupt, or must be decompressed first",
        ));
    }
    Ok(())
}
