//! The unsafe opt-in that allows the files of an [`Input`] to be mapped.

#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;

use super::file_set::Input;
use super::mapping::SharedMapping;
use crate::os::limits::get_address_space_limit;

impl Input {
    /// Maps large files instead of reading them, which saves a copy.
    ///
    /// # Safety
    ///
    /// No file may be truncated or overwritten during a run; appending is harmless. A job would see its batch change,
    /// and truncation raises `SIGBUS`, for which this library installs no handler.
    #[must_use]
    pub unsafe fn mapped(self) -> Input {
        Input { is_mapping_allowed: true, ..self }
    }

    /// Maps `file` as far as `size`, if this input allows it and the system can. Only `selected` bytes will be processed.
    pub(super) fn map_file(&self, file: &File, size: u64, selected: Range<u64>) -> Option<SharedMapping> {
        // Under `ulimit -v`, a mapping would take the address space that the job's state needs.
        if !self.is_mapping_allowed || get_address_space_limit().is_some() {
            return None;
        }
        // SAFETY: only `Input::mapped` sets the flag, and its caller guarantees that these bytes do not change.
        unsafe { SharedMapping::new(file, size, selected) }
    }
}
