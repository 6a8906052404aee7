//! Shows the start of a file to the job, which chooses the file's layout.

use std::path::Path;

use super::batch::FileInfo;
use super::file_set::Input;
use super::layout::{Head, Layout, Records};
use super::record_splitter::build_too_long_error;
use crate::{Error, Result};

/// A job's function that chooses each file's [`Layout`].
pub(crate) type LayoutFn<'a> = &'a (dyn Fn(&mut dyn Head) -> Result<Layout> + Sync);

/// Decoded text whose start can be read without consuming it.
pub(super) trait Peek {
    /// Returns at least the first `size` bytes, or all of a shorter text.
    fn peek(&mut self, size: usize) -> Result<&[u8]>;
}

/// A [`Head`] that enforces the limit on a record's size.
struct LimitedHead<'a> {
    path: &'a Path,
    text: &'a mut dyn Peek,
    max_record: u64,
}

impl Head for LimitedHead<'_> {
    fn path(&self) -> &Path {
        self.path
    }

    fn peek(&mut self, size: usize) -> Result<&[u8]> {
        // A job examines several records at once, so a low limit on one record must not stop it.
        let limit = usize::try_from(self.max_record).unwrap_or(usize::MAX - 1).max(1 << 20);
        let bytes = self.text.peek(size.min(limit + 1))?;
        if size.min(bytes.len()) > limit {
            return Err(build_too_long_error(Records::Lines, self.max_record));
        }
        Ok(bytes)
    }
}

/// Calls `layout` on the start of file `file_index`. Returns what its batches share, and the offset of the first one.
pub(super) fn read_file_info(
    input: &Input,
    file_index: usize,
    layout: LayoutFn<'_>,
    text: &mut dyn Peek,
) -> Result<(FileInfo, u64)> {
    let path = input.get_file(file_index).get_name();
    let Layout { records, header, value, footer } =
        layout(&mut LimitedHead { path, text, max_record: input.max_record })?;
    if let Some(listener) = &input.on_lone_crs
        && has_lone_crs(text)
    {
        listener(path, records);
    }
    let Some(header_bytes) = text.peek(header.end)?.get(header.clone()) else {
        return Err(Error::setting(format!("the layout's header range {header:?} is outside the file")));
    };
    Ok((FileInfo { file_index, header: header_bytes.into(), records, value, footer }, header.end as u64))
}

/// Returns whether the start of `text` has several CRs, no LF, and none of the control bytes of binary data.
fn has_lone_crs(text: &mut dyn Peek) -> bool {
    const MAX_EXAMINED_SIZE: usize = 16 << 10;
    // Only the first line is awaited, since a pipe may be slow to yield the second.
    let mut examined_size = 0;
    while let Ok(bytes) = text.peek(MAX_EXAMINED_SIZE.min(examined_size + 1)) {
        let bytes = &bytes[..bytes.len().min(MAX_EXAMINED_SIZE)];
        if memchr::memchr(b'\n', &bytes[examined_size..]).is_some() {
            break;
        }
        if bytes.len() == examined_size {
            return memchr::memchr_iter(b'\r', bytes).count() > 1 && bytes.iter().all(|byte| *byte >= b'\t');
        }
        examined_size = bytes.len();
    }
    false
}
