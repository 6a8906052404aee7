//! `count`: the lines, words and bytes of each file.

use std::iter::Sum;
use std::ops::AddAssign;

use forseti::input::{Head, Layout, Records};
use forseti::{Batch, Engine, Input, Job, Result, Worker, scan};

/// Counts each file of an input. The output has a [`TextSize`] for each of [`Input::names`].
#[derive(Clone, Copy, Debug)]
pub struct Count {
    file_count: usize,
    counts_lines: bool,
    counts_words: bool,
}

/// The amount of text in a file. A count that was not requested is 0.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct TextSize {
    /// Line feeds.
    pub lines: u64,
    /// Runs of bytes other than ASCII whitespace.
    pub words: u64,
    /// Bytes, after any decompression and transcoding.
    pub bytes: u64,
}

impl Count {
    /// Counts the bytes of `input`, and optionally its lines and words.
    pub fn new(input: &Input, counts_lines: bool, counts_words: bool) -> Count {
        Count { file_count: input.names().len(), counts_lines, counts_words }
    }

    /// Like [`Engine::run`], but if only bytes are counted, a few files that need no decoding are not read.
    pub fn run(&self, engine: &Engine, input: &Input) -> Result<Vec<TextSize>> {
        self.find_stated_sizes(input).map_or_else(|| engine.run(self, input), Ok)
    }

    fn find_stated_sizes(&self, input: &Input) -> Option<Vec<TextSize>> {
        const MAX_FILE_COUNT: usize = 64;
        let is_whole = input.get_shard().get_count() == 1;
        if self.counts_lines || self.counts_words || self.file_count > MAX_FILE_COUNT || !is_whole {
            return None;
        }
        let find_size = |file_index| Some(TextSize { bytes: input.find_text_size(file_index)?, ..TextSize::default() });
        (0..self.file_count).map(find_size).collect()
    }
}

impl Job for Count {
    /// A file index and a size for each sequence of batches from one file.
    type State = Vec<(usize, TextSize)>;
    type Output = Vec<TextSize>;

    fn layout(&self, _head: &mut dyn Head) -> Result<Layout> {
        Ok(if self.counts_words { Records::Words } else { Records::Bytes }.into())
    }

    fn start(&self, _worker: &Worker<'_>) -> Self::State {
        Vec::new()
    }

    fn process(&self, sizes: &mut Self::State, batch: &Batch<'_>) -> Result<()> {
        let text = batch.bytes();
        let size = TextSize {
            words: if self.counts_words { scan::count_words(text) } else { 0 },
            lines: if self.counts_lines { scan::count_lines(text) } else { 0 },
            bytes: text.len() as u64,
        };
        // Files that are decoded at the same time alternate, so more than the last entry is searched.
        match sizes.iter_mut().rev().take(64).find(|(file_index, _)| *file_index == batch.file()) {
            Some((_, sum)) => *sum += size,
            None => sizes.push((batch.file(), size)),
        }
        Ok(())
    }

    fn merge(&self, states: Vec<Self::State>) -> Result<Vec<TextSize>> {
        let mut sizes = vec![TextSize::default(); self.file_count];
        for (file_index, size) in states.into_iter().flatten() {
            sizes[file_index] += size;
        }
        Ok(sizes)
    }
}

impl AddAssign for TextSize {
    fn add_assign(&mut self, other: TextSize) {
        self.lines += other.lines;
        self.words += other.words;
        self.bytes += other.bytes;
    }
}

impl Sum for TextSize {
    fn sum<I: Iterator<Item = TextSize>>(sizes: I) -> TextSize {
        let mut total = TextSize::default();
        sizes.for_each(|size| total += size);
        total
    }
}
