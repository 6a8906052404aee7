//! Line iteration shared by the paper's line-oriented jobs.

use forseti::scan;
use forseti::{Batch, ErrorKind, Result};

/// Calls `visit` with the byte offset in `batch` and the text of each non-blank line.
///
/// An [`ErrorKind::Input`] error from `visit` gets the file and line number added.
#[inline]
pub(super) fn for_each_nonblank_line(
    batch: &Batch<'_>,
    mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    scan::lines(batch.bytes(), |text, lines| {
        for span in lines {
            let (offset, line) = (batch.bytes().len() - text.len() + span.start as usize, span.of(text));
            if !line.trim_ascii_start().is_empty() {
                visit(offset, line).map_err(|error| match error.kind() {
                    ErrorKind::Input => batch.locate_error(offset, error),
                    _ => error,
                })?;
            }
        }
        Ok(())
    })
}
