//! Holds the errors of unreadable files until the printer reaches those files, so that they are reported in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use forseti::{Error, Input};
use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct PendingFileErrors(Arc<Mutex<BTreeMap<usize, Error>>>);

impl PendingFileErrors {
    /// Returns a copy of `input` that stores its files' errors here, instead of ending the run.
    pub(super) fn attach_to(&self, input: &Input) -> Input {
        let errors = Arc::clone(&self.0);
        input.clone().on_file_error(move |file_index, error| {
            errors.lock().insert(file_index, error);
        })
    }

    pub(super) fn take_error(&self, file_index: usize) -> Option<Error> {
        self.0.lock().remove(&file_index)
    }
}
