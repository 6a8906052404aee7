//! Counts the occurrences of each word.

use forseti::input::{Head, Layout, Records};
use forseti::scan::Tokenizer;
use forseti::table::{Counts, Merged};
use forseti::{Batch, Job, Result, Worker};

/// Counts words, or whatever else its tokenizer finds.
#[derive(Clone, Debug, Default)]
pub struct WordCount {
    /// What is counted. The default is words between whitespace.
    pub tokenizer: Tokenizer,
}

impl Job for WordCount {
    type State = (Tokenizer, Counts);
    type Output = Merged<u64>;

    fn layout(&self, _head: &mut dyn Head) -> Result<Layout> {
        Ok(if self.tokenizer.needs_lines() { Records::Lines } else { Records::WordsBy(self.tokenizer.rule()) }.into())
    }

    fn start(&self, worker: &Worker<'_>) -> Self::State {
        (self.tokenizer.clone(), Counts::new_shared(worker))
    }

    fn process(&self, (tokenizer, counts): &mut Self::State, batch: &Batch<'_>) -> Result<()> {
        tokenizer.check_encoding(batch.bytes()).map_err(|(offset, error)| batch.locate_error(offset, error))?;
        tokenizer.split(batch.bytes(), |text, words| counts.count(text, words))
    }

    fn merge(&self, states: Vec<Self::State>) -> Result<Merged<u64>> {
        Counts::merge(states.into_iter().map(|(_, counts)| counts).collect())
    }

    fn emitted(&self, (_, counts): &Self::State) -> u64 {
        counts.size()
    }
}
