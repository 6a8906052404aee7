//! Selects the decoder for a codec or an encoding.

use std::io::{self, BufReader};
use std::sync::Arc;

use super::encoded_lines::EncodedLineIndex;
use super::lz4::Lz4Reader;
use super::lz4_blocks::Lz4Index;
use super::member::{BoxedReader, MemberIndex};
use super::search::MagicNumberIndex;
use super::serial::{DECODER_BUFFER_SIZE, SerialDecoder, buffer_input};
use super::transcode::{EncodingError, Transcoder};
use super::{bzip2, gzip, xz};
use crate::input::mapping::SharedMapping;
use crate::input::signature::Codec;
use crate::input::storage::Storage;
use crate::{Error, Result};

/// A text encoding other than UTF-8.
#[derive(Clone, Copy)]
pub(in crate::input) struct Encoding(&'static encoding_rs::Encoding);

impl Encoding {
    /// Returns `None` for UTF-8, which is not transcoded.
    pub(in crate::input) fn from_label(label: &str) -> Result<Option<Encoding>> {
        match encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()) {
            Some(encoding) => Ok((encoding != encoding_rs::UTF_8).then_some(Encoding(encoding))),
            None => Err(Error::setting(format!(
                "unknown encoding {label:?}; some labels are utf-16le, latin1, windows-1251, shift_jis and gbk"
            ))),
        }
    }
}

/// Converts `input` to UTF-8. Without an `encoding`, it must start with a byte-order mark.
pub(in crate::input) fn transcode(input: BoxedReader<'_>, encoding: Option<Encoding>) -> Result<BoxedReader<'_>> {
    let decoder = resolve_encoding(encoding).new_decoder();
    Ok(Box::new(Transcoder::new(BufReader::with_capacity(DECODER_BUFFER_SIZE, input), decoder)))
}

/// Like [`transcode`], but returns the index of the lines in `storage`, or `None` if they can only be read serially.
pub(in crate::input) fn open_line_index(
    storage: &Arc<Storage>,
    encoding: Option<Encoding>,
) -> Option<Arc<dyn MemberIndex>> {
    Some(Arc::new(EncodedLineIndex::new(storage, resolve_encoding(encoding))?))
}

fn resolve_encoding(encoding: Option<Encoding>) -> &'static encoding_rs::Encoding {
    encoding.map_or(encoding_rs::UTF_16LE, |encoding| encoding.0)
}

/// Returns whether `error` is a transcoder's report of an invalid byte sequence.
pub(in crate::input) fn is_encoding_error(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<EncodingError>())
}

/// Decodes all members of `input` serially, and verifies their checksums.
pub(in crate::input) fn decompress(input: BoxedReader<'_>, codec: Codec) -> Result<BoxedReader<'_>> {
    let decoder = match codec {
        Codec::Gzip => gzip::create_decoder()?,
        Codec::Bzip2 => bzip2::create_decoder()?,
        Codec::Xz => xz::create_decoder()?,
        Codec::Lz4 => return Ok(Box::new(Lz4Reader::new(input))),
        #[cfg(feature = "zstd")]
        Codec::Zstd => super::zstd::create_decoder()?,
        #[cfg(not(feature = "zstd"))]
        Codec::Zstd => return Err(Error::input("reading zstd needs the `zstd` feature, which this build omits")),
    };
    Ok(Box::new(SerialDecoder::new(codec, decoder, buffer_input(input), 0)))
}

/// Returns the index of the members in `storage`, or `None` if it can only be decoded serially. The formats that
/// decode fast enough for a copy to matter call `map_file`.
pub(in crate::input) fn open_member_index(
    storage: &Arc<Storage>,
    codec: Codec,
    map_file: impl FnOnce() -> Option<SharedMapping>,
) -> Option<Arc<dyn MemberIndex>> {
    let storage = Arc::clone(storage);
    let (magic_number, create_decoder) = match codec {
        Codec::Gzip => (gzip::MAGIC_NUMBER, gzip::create_decoder as fn() -> _),
        #[cfg(feature = "zstd")]
        Codec::Zstd => (super::zstd::MAGIC_NUMBER, super::zstd::create_decoder as _),
        Codec::Bzip2 => return Some(Arc::new(bzip2::Bzip2Index::new(storage))),
        Codec::Xz => return Some(Arc::new(xz::XzIndex::parse(&storage)?)),
        Codec::Lz4 => return Some(Arc::new(Lz4Index::parse(&storage)?)),
        #[cfg(not(feature = "zstd"))]
        Codec::Zstd => return None,
    };
    Some(Arc::new(MagicNumberIndex { storage, mapping: map_file().map(Arc::new), codec, magic_number, create_decoder }))
}
