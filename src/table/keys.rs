//! Keys that are not a range of the input: lowercased, unescaped, or composed of several columns.
//!
//! Columns are joined by a zero byte, and the bytes 0 and 1 within them become `1 1` and `1 2`. Comparing two such keys
//! byte by byte then compares them column by column.

use std::borrow::Cow;

use super::map::CHUNK_SIZE;
use crate::scan::Span;
use crate::scan::simd::{Kernel, Simd, SimdLevel};

const SEPARATOR: u8 = 0;
const ESCAPE: u8 = 1;

/// A scratch buffer of keys, to be added to a [`Table`](super::Table) together and then cleared.
///
/// ```
/// # use forseti::table::{Budget, Counts, Keys};
/// # let mut counts = Counts::new(Budget::default());
/// let mut keys = Keys::default();
/// keys.push_columns(["GET", "404"]);
/// counts.count(keys.text(), keys.spans())?;
/// keys.clear();
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Keys {
    text: Vec<u8>,
    spans: Vec<Span>,
}

impl Keys {
    /// Adds a key of one column.
    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.push_with(|text| text.extend_from_slice(key));
    }

    /// Adds the bytes that `write` appends as one key.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.text.len();
        write(&mut self.text);
        self.spans.push(Span::new(start, self.text.len()));
    }

    /// Adds a key that sorts column by column, and that [`split_columns`] decodes. A single column is not escaped.
    #[inline]
    pub fn push_columns(&mut self, columns: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.push_with(|text| {
            let mut start = text.len();
            let mut is_composite = false;
            for (index, column) in columns.into_iter().enumerate() {
                is_composite = index > 0;
                if is_composite {
                    terminate_column(start, text);
                    start = text.len();
                }
                text.extend_from_slice(column.as_ref());
            }
            if is_composite {
                escape_column(start, text);
            }
        });
    }

    /// The bytes that the [`spans`](Keys::spans) refer to.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The keys, in the order they were added.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Returns whether there are enough keys for a table to work at full speed. More only occupy cache.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.spans.len() >= CHUNK_SIZE || self.text.len() >= 64 << 10
    }

    /// Removes the keys, and keeps the memory.
    pub fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
    }
}

#[cfg(feature = "fields")]
impl Keys {
    /// Replaces the keys by one for each row of `columns`, as [`push_columns`](Keys::push_columns) encodes them.
    ///
    /// It checks all rows at once for bytes that need escaping, which is much faster than a cell at a time.
    pub(crate) fn join(&mut self, columns: &[(&[u8], &[Span])]) {
        SimdLevel::get_active().run(JoinColumns { keys: self, columns });
    }

    #[inline(always)]
    fn join_columns<'a>(&mut self, columns: impl AsRef<[(&'a [u8], &'a [Span])]>) {
        /// Cells are copied at this fixed length, and the excess is then overwritten.
        const STRIDE: usize = 32;
        let columns = columns.as_ref();
        let row_count = columns.first().map_or(0, |first| first.1.len());
        let get_size = |(_, cells): &(&[u8], &[Span])| cells.iter().map(|cell| cell.len() + 1).sum::<usize>();
        self.text.resize(columns.iter().map(get_size).sum::<usize>() + STRIDE, 0);
        let (out, mut len) = (&mut self.text[..], 0);
        self.spans.resize(row_count, Span::default());
        for (row, key) in self.spans.iter_mut().enumerate() {
            let start = len;
            for (text, cell) in columns.iter().map(|&(text, cells)| (text, cells[row])) {
                match text[cell.start as usize..].first_chunk::<STRIDE>() {
                    Some(stride) if cell.len() <= STRIDE => out[len..len + STRIDE].copy_from_slice(stride),
                    _ => out[len..len + cell.len()].copy_from_slice(cell.of(text)),
                }
                out[len + cell.len()] = SEPARATOR;
                len += cell.len() + 1;
            }
            *key = Span::new(start, len - 1);
        }
        let count_special = |bytes: &[u8]| usize::from(bytes.iter().map(|&byte| u8::from(byte <= ESCAPE)).sum::<u8>());
        if columns.len() > 1 && out[..len].chunks(128).map(count_special).sum::<usize>() > row_count * columns.len() {
            self.clear();
            for row in 0..row_count {
                self.push_columns(columns.iter().map(|(text, cells)| cells[row].of(text)));
            }
        }
    }

    /// Lowercases every key, using `scratch` if some are not ASCII.
    pub(crate) fn lowercase(&mut self, scratch: &mut Keys) {
        if self.text.is_ascii() {
            return self.text.make_ascii_lowercase();
        }
        scratch.clear();
        for key in &self.spans {
            scratch.push_with(|out| crate::scan::append_lowercase(key.of(&self.text), out));
        }
        std::mem::swap(self, scratch);
    }
}

#[cfg(feature = "fields")]
struct JoinColumns<'a> {
    keys: &'a mut Keys,
    columns: &'a [(&'a [u8], &'a [Span])],
}

#[cfg(feature = "fields")]
impl Kernel for JoinColumns<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, _simd: S) {
        match *self.columns {
            // Two columns are the most common, and a constant count unrolls the inner loop.
            [first, second] => self.keys.join_columns([first, second]),
            _ => self.keys.join_columns(self.columns),
        }
    }
}

/// Escapes `key[start..]` and appends the separator, so that whatever follows only breaks ties in the sort order.
#[inline]
pub(crate) fn terminate_column(start: usize, key: &mut Vec<u8>) {
    escape_column(start, key);
    key.push(SEPARATOR);
}

#[inline]
fn escape_column(start: usize, key: &mut Vec<u8>) {
    if key[start..].iter().any(|&byte| byte <= ESCAPE) {
        for byte in key.split_off(start) {
            match byte {
                SEPARATOR | ESCAPE => key.extend([ESCAPE, byte + 1]),
                _ => key.push(byte),
            }
        }
    }
}

/// Returns the columns of a key that [`Keys::push_columns`] encoded from `column_count` of them.
pub fn split_columns(key: &[u8], column_count: usize) -> impl Iterator<Item = Cow<'_, [u8]>> {
    key.splitn(column_count, |&byte| byte == SEPARATOR).map(move |mut column| {
        if column_count == 1 || !column.contains(&ESCAPE) {
            return Cow::Borrowed(column);
        }
        std::iter::from_fn(|| match *column.split_off_first()? {
            ESCAPE => column.split_off_first().map(|byte| byte.wrapping_sub(1)),
            byte => Some(byte),
        })
        .collect()
    })
}
