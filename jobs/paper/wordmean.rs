//! `wordmean`: the mean length of a word.

use std::io::Write;

use forseti::input::{Head, Layout, Records};
use forseti::output::{RowWriter, Style};
use forseti::{Batch, Job, Result, Worker, scan};

/// Counts the words between ASCII whitespace, and the characters in them.
#[derive(Clone, Copy, Debug, Default)]
pub struct WordMean;

/// The output of [`WordMean`].
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct WordLengths {
    /// The number of words.
    pub count: u64,
    /// Their total length in Unicode scalar values. A byte that is not UTF-8 counts as one.
    pub length: u64,
}

impl WordLengths {
    /// Returns the mean length, or `None` if `count` is 0.
    pub fn get_mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.length as f64 / self.count as f64)
    }

    /// Writes a row each for the count, the length and the mean.
    pub fn write(self, style: Style, out: &mut dyn Write) -> Result<()> {
        let writer = RowWriter::new(style, ["name", "value"]);
        let mut text = writer.header().to_vec();
        writer.start_row(&mut text).push_field(b"count").push_integer(self.count).finish()?;
        writer.start_row(&mut text).push_field(b"length").push_integer(self.length).finish()?;
        if let Some(mean) = self.get_mean() {
            writer.start_row(&mut text).push_field(b"mean").push_number(mean.to_string()).finish()?;
        }
        Ok(out.write_all(&text)?)
    }
}

impl Job for WordMean {
    type State = WordLengths;
    type Output = WordLengths;

    fn layout(&self, _head: &mut dyn Head) -> Result<Layout> {
        Ok(Records::Words.into())
    }

    fn start(&self, _worker: &Worker<'_>) -> WordLengths {
        WordLengths::default()
    }

    fn process(&self, lengths: &mut WordLengths, batch: &Batch<'_>) -> Result<()> {
        let text = batch.bytes();
        lengths.count += scan::count_words(text);
        lengths.length += match simdutf8::basic::from_utf8(text) {
            Ok(text) => count_non_whitespace_chars(text),
            Err(_) => text
                .utf8_chunks()
                .map(|chunk| count_non_whitespace_chars(chunk.valid()) + chunk.invalid().len() as u64)
                .sum(),
        };
        Ok(())
    }

    fn merge(&self, states: Vec<WordLengths>) -> Result<WordLengths> {
        Ok(WordLengths {
            count: states.iter().map(|state| state.count).sum(),
            length: states.iter().map(|state| state.length).sum(),
        })
    }
}

/// Counts the characters other than ASCII whitespace. Each chunk's sum fits in a `u8`, which lets the compiler
/// vectorize it.
fn count_non_whitespace_chars(text: &str) -> u64 {
    let starts_char = |byte: &u8| -> u8 { (!matches!(byte, b' ' | b'\t'..=b'\r' | 0x80..=0xbf)).into() };
    text.as_bytes().chunks(192).map(|chunk| u64::from(chunk.iter().map(starts_char).sum::<u8>())).sum()
}
