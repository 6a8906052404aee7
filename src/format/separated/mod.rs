//! Cells with one byte between them, with or without CSV's quotes.

mod boundaries;
mod splitter;
mod unquote;

pub(super) use splitter::SeparatedSplitter;
