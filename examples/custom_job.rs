//! A job of your own: the ten most frequent words of some files. It is as fast as the built-in word count, because
//! the speed lives in `scan` and `table`.

use forseti::scan::{self};
use forseti::table::{Counts, Selection};
use forseti::{Batch, Engine, Input, Job, Result, Worker};

struct TopWords;

impl Job for TopWords {
    type State = Counts;
    type Output = Vec<(Vec<u8>, u64)>;

    fn start(&self, worker: &Worker<'_>) -> Counts {
        Counts::new(worker)
    }

    fn process(&self, counts: &mut Counts, batch: &Batch<'_>) -> Result<()> {
        scan::words(batch.bytes(), |text, words| counts.count(text, words))
    }

    fn merge(&self, states: Vec<Counts>) -> Result<Self::Output> {
        Counts::merge(states)?.select(Selection { top: Some(10), ..Selection::default() })
    }
}

fn main() -> Result<()> {
    for (word, count) in Engine::new().run(&TopWords, &Input::paths(std::env::args_os().skip(1))?)? {
        println!("{count}\t{}", String::from_utf8_lossy(&word));
    }
    Ok(())
}
