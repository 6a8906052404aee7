//! The one header under which whole records of several files are printed.

use std::path::Path;

use bstr::ByteSlice;
use parking_lot::Mutex;

use super::fields::Fields;
use crate::format::quote_cell;
use crate::input::{Head, Layout};
use crate::{Error, Input, Result};

pub(super) struct SharedHeader<'a> {
    fields: &'a Fields,
    input: &'a Input,
    /// The index and the header of the earliest file so far that has one.
    first: Mutex<Option<(usize, Vec<u8>)>>,
}

impl<'a> SharedHeader<'a> {
    pub(super) fn new(fields: &'a Fields, input: &'a Input) -> SharedHeader<'a> {
        SharedHeader { fields, input, first: Mutex::new(None) }
    }

    /// [`Fields::layout`], which also fails if the file's header differs from another's by more than its terminator.
    pub(super) fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        let layout = self.fields.layout(head)?;
        if layout.header.is_empty() {
            return Ok(layout);
        }
        let header = head.peek(layout.header.end)?[layout.header.clone()].to_vec();
        let mut first = self.first.lock();
        // Files are opened in parallel, so this one may precede the earliest so far.
        let search_len = first.as_ref().map_or(usize::MAX, |(file_index, _)| *file_index);
        let earlier_index = self.input.names().take(search_len).position(|name| name == head.path());
        if let Some((first_index, first_header)) = &*first
            && trim_terminator(first_header) != trim_terminator(&header)
        {
            let first_path = self.input.names().nth(*first_index).expect("the index is that of a file");
            let mut files = [(first_path, &first_header[..]), (head.path(), &header)];
            files.rotate_left(usize::from(earlier_index.is_some()));
            return Err(build_mismatch_error(files));
        }
        if let Some(file_index) = earlier_index {
            *first = Some((file_index, header));
        }
        Ok(layout)
    }

    /// The header with its terminator, or nothing if no file has one.
    pub(super) fn get_line(&self) -> Vec<u8> {
        let mut line = self.first.lock().as_ref().map(|(_, header)| header.clone()).unwrap_or_default();
        line.extend(line.last().is_some_and(|last| !b"\r\n".contains(last)).then_some(b'\n'));
        line
    }
}

fn trim_terminator(header: &[u8]) -> &[u8] {
    header.trim_end_with(|character| matches!(character, '\r' | '\n'))
}

fn build_mismatch_error([(first_path, expected), (path, actual)]: [(&Path, &[u8]); 2]) -> Error {
    let [expected, actual] = [expected, actual].map(|header| quote_cell(trim_terminator(header)));
    Error::input(format_args!(
        "header {actual} differs from {expected} in {}, so their whole records cannot be printed under one header",
        first_path.display()
    ))
    .in_file(path)
}
