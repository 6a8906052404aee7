//! `termvector`: the frequent words of each file.
//!
//! Words are counted per file in a hash table. Only those that reach `min_count` are then given a key that sorts by
//! file, descending count and word.

use std::io::Write;
use std::path::{Path, PathBuf};

use forseti::input::{Head, Layout, Records};
use forseti::output::{RowWriter, Style};
use forseti::scan;
use forseti::table::{Budget, Sorted, Sorter, Table, Value};
use forseti::{Batch, Input, Job, Result, Worker};

/// Lists the words that occur at least `min_count` times in each file of an input.
#[derive(Clone, Debug)]
pub struct TermVector {
    /// The files' names, sorted.
    paths: Vec<PathBuf>,
    /// Each file's index in `paths`.
    ranks: Vec<u64>,
    min_count: u64,
}

/// The output of [`TermVector`].
#[derive(Debug)]
pub struct FrequentTerms {
    paths: Vec<PathBuf>,
    rows: Sorted,
    budget: Budget,
}

/// One word's `(file, count)` entries. A file may have several entries.
#[derive(Clone, Debug, Default)]
pub struct PerFileCounts {
    /// The entry of the file in which the word last occurred.
    latest: (u64, u64),
    earlier: Vec<(u64, u64)>,
}

impl TermVector {
    /// Creates a job for `input` that lists the words with at least `min_count` occurrences.
    pub fn new(input: &Input, min_count: u64) -> TermVector {
        let mut files: Vec<(usize, &Path)> = input.names().enumerate().collect();
        files.sort_by_key(|(_, path)| path.as_os_str());
        let mut ranks = vec![0; files.len()];
        (0..).zip(&files).for_each(|(rank, (file, _))| ranks[*file] = rank);
        TermVector { paths: files.iter().map(|(_, path)| path.into()).collect(), ranks, min_count }
    }
}

impl Job for TermVector {
    type State = (Table<PerFileCounts>, Budget);
    type Output = FrequentTerms;

    fn layout(&self, _head: &mut dyn Head) -> Result<Layout> {
        Ok(Records::Words.into())
    }

    fn start(&self, worker: &Worker<'_>) -> Self::State {
        // Half of all the memory is for the words, and half for the rows.
        let budget = |memory: usize| Budget { memory, ..worker.into() };
        (Table::new(budget(worker.memory / 2)), budget(worker.memory / 2 * worker.count))
    }

    fn process(&self, (table, _): &mut Self::State, batch: &Batch<'_>) -> Result<()> {
        let file = self.ranks[batch.file()];
        scan::words(batch.bytes(), |text, words| table.update(text, words, |_, counts| counts.increment(file)))
    }

    fn merge(&self, states: Vec<Self::State>) -> Result<FrequentTerms> {
        let (tables, mut budgets): (Vec<Table<PerFileCounts>>, Vec<Budget>) = states.into_iter().unzip();
        let budget = budgets.pop().unwrap_or_default();
        let mut sorter = Sorter::new(budget.clone());
        let mut entries = Vec::new();
        Table::merge(tables)?.for_each(|word, counts| {
            entries.clear();
            entries.extend(counts.iter_entries());
            entries.sort_unstable();
            for file in entries.chunk_by(|a, b| a.0 == b.0) {
                let count: u64 = file.iter().map(|(_, count)| count).sum();
                if count >= self.min_count {
                    let rank = u128::from(file[0].0) << 64 | u128::from(!count);
                    sorter.push_with(|key| key.extend(rank.to_be_bytes().iter().chain(word)), |_| ())?;
                }
            }
            Ok(())
        })?;
        Ok(FrequentTerms { paths: self.paths.clone(), rows: Sorter::merge(vec![sorter])?, budget })
    }

    fn emitted(&self, (table, _): &Self::State) -> u64 {
        table.size()
    }
}

impl FrequentTerms {
    /// Writes `path`, `word` and `count`, by path, descending count and word.
    pub fn write(self, style: Style, out: &mut dyn Write) -> Result<()> {
        let writer = RowWriter::new(style, ["path", "word", "count"]);
        writer.write_sorted(self.rows, &self.budget, out, |row, record| {
            let (rank, word) = record.key().split_first_chunk().expect("a key starts with its rank");
            let rank = u128::from_be_bytes(*rank);
            let path = &self.paths[(rank >> 64) as usize];
            row.push_field(path.as_os_str().as_encoded_bytes()).push_verbatim(word).push_integer(!(rank as u64));
            Ok(())
        })
    }
}

impl PerFileCounts {
    #[inline]
    fn increment(&mut self, file: u64) {
        if self.latest.0 != file {
            self.earlier.extend((self.latest.1 > 0).then_some(self.latest));
            self.latest = (file, 0);
        }
        self.latest.1 += 1;
    }

    fn iter_entries(&self) -> impl Iterator<Item = (u64, u64)> {
        self.earlier.iter().copied().chain((self.latest.1 > 0).then_some(self.latest))
    }
}

impl Value for PerFileCounts {
    fn merge(&mut self, other: &PerFileCounts) {
        self.earlier.extend(other.iter_entries());
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.latest.encode(out);
        self.earlier.encode(out);
    }

    fn decode(bytes: &mut &[u8]) -> PerFileCounts {
        PerFileCounts { latest: Value::decode(bytes), earlier: Value::decode(bytes) }
    }

    #[inline]
    fn heap_size(&self) -> usize {
        self.earlier.heap_size()
    }
}
