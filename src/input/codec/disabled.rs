//! Replaces `registry` in a build without the `codecs` feature.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use super::member::{BoxedReader, MemberIndex};
use crate::input::mapping::SharedMapping;
use crate::input::signature::Codec;
use crate::input::storage::Storage;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(in crate::input) enum Encoding {}

impl Encoding {
    pub(in crate::input) fn from_label(label: &str) -> Result<Option<Encoding>> {
        Err(build_feature_error(label, "codecs"))
    }
}

pub(in crate::input) fn transcode(_: BoxedReader<'_>, _: Option<Encoding>) -> Result<BoxedReader<'_>> {
    Err(build_feature_error("UTF-16", "codecs"))
}

pub(in crate::input) fn open_line_index(_: &Arc<Storage>, _: Option<Encoding>) -> Option<Arc<dyn MemberIndex>> {
    None
}

pub(in crate::input) fn is_encoding_error(_: &io::Error) -> bool {
    false
}

pub(in crate::input) fn decompress(_: BoxedReader<'_>, codec: Codec) -> Result<BoxedReader<'_>> {
    Err(build_feature_error(codec, if codec == Codec::Zstd { "zstd" } else { "codecs" }))
}

pub(in crate::input) fn open_member_index(
    _: &Arc<Storage>,
    _: Codec,
    _: impl FnOnce() -> Option<SharedMapping>,
) -> Option<Arc<dyn MemberIndex>> {
    None
}

fn build_feature_error(format: impl Display, feature: &str) -> Error {
    Error::input(format!("reading {format} needs the `{feature}` feature, which this build omits"))
}
