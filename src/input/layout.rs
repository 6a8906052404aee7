//! Where a file's records begin, and what terminates each one.

use std::any::Any;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::Result;
use crate::scan::WordRule;
use crate::scan::csv::CsvDialect;

/// The unit of input that is never divided between batches.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Records {
    /// Lines, each ended by LF or by the end of its file.
    #[default]
    Lines,
    /// Runs of bytes between ASCII whitespace, so that even one huge line is divided among the workers.
    Words,
    /// Words by the given rule, which may also end at punctuation.
    WordsBy(WordRule),
    /// CSV rows, whose quoted cells may contain line breaks.
    Csv(CsvDialect),
    /// Single bytes: a batch may end at any byte.
    Bytes,
}

/// How a job splits one file into records.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The unit that is never divided between batches.
    pub records: Records,
    /// The range of the header in the [`Head`]. Batches start at its end, and each has access to it.
    pub header: Range<usize>,
    pub(super) value: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) footer: Option<FooterRule>,
}

/// Recognizes a record that has a special meaning if it is the last of its file, such as a row of totals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FooterRule {
    /// The byte between two cells. A row of only these is blank.
    pub(crate) separator: Option<u8>,
    pub(crate) may_be_footer: fn(&[u8]) -> bool,
}

impl Layout {
    /// Creates a layout whose batches start at the end of `header`.
    pub fn new(records: Records, header: Range<usize>) -> Layout {
        Layout { records, header, value: None, footer: None }
    }

    /// Guarantees that [`Batch::ends_file`](super::Batch::ends_file) is true for a batch whose last record satisfies
    /// `rule` and is followed only by blank rows. A stream withholds such a record until more text or its end arrives.
    #[cfg_attr(not(feature = "fields"), expect(dead_code, reason = "only formats have footers"))]
    pub(crate) fn with_footer(self, rule: FooterRule) -> Layout {
        Layout { footer: Some(rule), ..self }
    }

    /// Attaches a value, such as the parsed header, that [`Batch::get_layout_value`](super::Batch::get_layout_value)
    /// returns for each batch of the file.
    #[must_use]
    pub fn with_value(self, value: impl Any + Send + Sync) -> Layout {
        Layout { value: Some(Arc::new(value)), ..self }
    }
}

impl From<Records> for Layout {
    fn from(records: Records) -> Layout {
        Layout::new(records, 0..0)
    }
}

/// The start of a file's decoded text, read on demand.
pub trait Head {
    /// The file's name.
    fn path(&self) -> &Path;

    /// Returns at least the first `len` bytes, or all of a shorter file. Fails past the limit on a record's size.
    fn peek(&mut self, len: usize) -> Result<&[u8]>;
}
