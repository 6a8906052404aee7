//! Reads a small file that an option names, such as a list of patterns or of centroids.

use std::ops::ControlFlow;
use std::path::Path;

use forseti::input::Records;
use forseti::{Engine, Input, Result};

use crate::output::Output;

/// Returns the file's text, decoded like any input. A separate engine keeps this run out of the job's reports.
pub fn read_text(path: &Path, out: &Output) -> Result<Vec<u8>> {
    let input = Input::paths([path])?;
    out.check_not_input(&input)?;
    let mut text = Vec::new();
    Engine::builder().inline().build()?.stream(
        &input,
        |_| Ok(Records::Lines.into()),
        |_| (),
        |(), batch| Ok(batch.bytes().to_vec()),
        |bytes| {
            text.extend(bytes);
            Ok(ControlFlow::Continue(()))
        },
    )?;
    Ok(text)
}
