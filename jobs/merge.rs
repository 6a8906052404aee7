//! Adds up tables of counts, or merges partial states, such as those of the shards of one input.

use std::path::PathBuf;

use bstr::ByteSlice;
use forseti::input::{Head, Layout, Records};
use forseti::output::unescape_tsv;
use forseti::query::{Aggregated, KeyColumns, PartialHeader, PartialReader, Provenance};
use forseti::scan::{self, Span};
use forseti::table::{Counts, Keys, Value};
use forseti::{Batch, Error, Input, Job, Result, Worker};

/// The bytes of a file that are examined for a histogram, which is never longer.
const MAX_HISTOGRAM_SIZE: usize = 4096;
/// The common scales of ratings end here or below.
const MAX_COMMON_RATING: i32 = 10;

/// Adds up lines of the form `COUNT<TAB>KEY`, of which blank ones are skipped, or else merges partial states.
#[derive(Clone, Debug)]
pub struct Merge {
    names: Vec<PathBuf>,
    keys: Option<KeyColumns>,
}

/// One worker's state of a [`Merge`].
#[derive(Debug)]
pub struct MergeState {
    counts: Counts,
    partials: PartialReader,
    backslashes: Backslashes,
}

/// What the backslashes in the keys tell about how a table was written. Later variants override earlier ones.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Backslashes {
    None,
    /// Each could be an escape.
    Ambiguous,
    /// Some are not an escape, so the keys are verbatim.
    Literal,
}

/// The output of [`Merge`].
#[derive(Debug)]
#[non_exhaustive]
pub struct MergeOutput {
    /// The merged table.
    pub table: Aggregated,
    /// The query and the shards of the partial states, if those were merged.
    pub provenance: Option<Provenance>,
    /// Whether the keys may be fields with tsv's escapes as well as verbatim text. Only tsv prints both alike.
    pub has_ambiguous_keys: bool,
}

impl Merge {
    /// A job for `input`. In tables of counts, the keys are `keys` if given, and otherwise [`KeyColumns::TabSeparated`].
    pub fn new(input: &Input, keys: Option<KeyColumns>) -> Merge {
        Merge { names: input.names().map(PathBuf::from).collect(), keys }
    }

    fn add_counts(&self, state: &mut MergeState, batch: &Batch<'_>) -> Result<()> {
        let (mut keys, mut counts, mut joined_keys) = (Vec::new(), Vec::new(), Keys::default());
        if self.keys.is_none() {
            state.backslashes = state.backslashes.max(classify_backslashes(batch.bytes()));
        }
        scan::lines(batch.bytes(), |text, lines| {
            keys.clear();
            counts.clear();
            joined_keys.clear();
            for &line in lines.iter().filter(|line| !line.is_empty()) {
                let offset = batch.bytes().len() - text.len() + line.start as usize;
                let locate_error = |error| batch.locate_error(offset, error);
                let (count, key) = parse_line(text, line).map_err(locate_error)?;
                counts.push(count);
                match &self.keys {
                    Some(KeyColumns::Fields(names)) => {
                        join_fields(key.of(text), names.len(), &mut joined_keys).map_err(locate_error)?;
                    }
                    _ => keys.push(key),
                }
            }
            let (text, keys) =
                if keys.is_empty() { (joined_keys.text(), joined_keys.spans()) } else { (text, &keys[..]) };
            state.counts.update(text, keys, |row, sum| sum.merge(&counts[row]))
        })
    }
}

impl Job for Merge {
    type State = MergeState;
    type Output = MergeOutput;

    fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        let layout = Layout::from(Records::Lines);
        match (PartialHeader::detect(head)?, &self.keys) {
            (Some(header), None) => Ok(layout.with_value(header)),
            (Some(_), Some(_)) => {
                Err(Error::setting("a partial state names its own keys").with_hint("omit `fields` and `verbatim`"))
            }
            (None, None) if is_histogram(head.peek(MAX_HISTOGRAM_SIZE)?) => {
                Err(Error::input("the rows look like RATING<TAB>COUNT from histogram-ratings, not COUNT<TAB>KEY")
                    .with_hint("`verbatim` reads the first column as counts"))
            }
            (None, _) => Ok(layout),
        }
    }

    fn start(&self, worker: &Worker<'_>) -> MergeState {
        MergeState {
            counts: Counts::new_shared(worker),
            partials: PartialReader::new(worker),
            backslashes: Backslashes::None,
        }
    }

    fn process(&self, state: &mut MergeState, batch: &Batch<'_>) -> Result<()> {
        match batch.get_layout_value() {
            Some(header) => state.partials.read(header, batch),
            None => self.add_counts(state, batch),
        }
    }

    fn merge(&self, states: Vec<MergeState>) -> Result<MergeOutput> {
        let has_ambiguous_keys = states.iter().map(|state| state.backslashes).max() == Some(Backslashes::Ambiguous);
        let (counts, partials) = states.into_iter().map(|state| (state.counts, state.partials)).unzip();
        if let Some((table, provenance)) = PartialReader::merge(partials, &self.names)? {
            return Ok(MergeOutput { table, provenance: Some(provenance), has_ambiguous_keys });
        }
        let keys = self.keys.clone().unwrap_or_else(|| KeyColumns::TabSeparated("key".to_owned()));
        Ok(MergeOutput {
            table: Aggregated::from_counts(Counts::merge(counts)?, keys),
            provenance: None,
            has_ambiguous_keys,
        })
    }

    fn emitted(&self, state: &MergeState) -> u64 {
        state.counts.size()
    }
}

/// Returns a line's count and key.
#[inline]
fn parse_line(text: &[u8], line: Span) -> Result<(u64, Span)> {
    let (digit_count, count) = scan::parse_leading_integer(&text[line.start as usize..]);
    if digit_count == 0 || line.of(text).get(digit_count) != Some(&b'\t') {
        let prefix = &line.of(text)[..line.len().min(40)];
        return Err(Error::input(format_args!("expected a count, a tab and a key, got {:?}", prefix.as_bstr())));
    }
    let count = count.ok_or_else(|| Error::input("the count does not fit in 64 bits"))?;
    Ok((count, Span::new(line.start as usize + digit_count + 1, line.end as usize)))
}

/// Pushes `key`, which is `field_count` escaped fields between tabs.
fn join_fields(key: &[u8], field_count: usize, keys: &mut Keys) -> Result<()> {
    let cells = key.split(|&byte| byte == b'\t');
    match cells.clone().count() {
        count if count == field_count => keys.push_columns(cells.map(unescape_tsv)),
        count => return Err(Error::input(format_args!("expected {field_count} fields after the count, got {count}"))),
    }
    Ok(())
}

fn classify_backslashes(mut text: &[u8]) -> Backslashes {
    let mut backslashes = Backslashes::None;
    while let Some(offset) = text.find_byte(b'\\') {
        let [b't' | b'n' | b'r' | b'\\', rest @ ..] = &text[offset + 1..] else { return Backslashes::Literal };
        (backslashes, text) = (Backslashes::Ambiguous, rest);
    }
    backslashes
}

/// Returns whether a whole file is pairs of integers that may be one histogram, or several concatenated.
///
/// A histogram ascends by its first column, and a table of counts descends by it unless it was sorted by key. A file in
/// both orders is a histogram if its first column is common ratings or four consecutive numbers. One row has no order.
fn is_histogram(file: &[u8]) -> bool {
    let parse_row = |line: &[u8]| {
        let (first, second) = line.to_str().ok()?.split_once('\t')?;
        Some((first.parse::<i32>().ok()?, second.parse::<u64>().ok()?))
    };
    let rows = (file.len() < MAX_HISTOGRAM_SIZE).then(|| file.lines().map(parse_row).collect::<Option<Vec<_>>>());
    let Some(rows) = rows.flatten() else { return false };
    let is_one_histogram = |rows: &[(i32, u64)]| {
        let is_in_key_order =
            rows.is_sorted_by(|a, b| a.1 < b.1) || rows.is_sorted_by(|a, b| a.1.to_string() < b.1.to_string());
        let is_consecutive = rows.len() >= 4 && rows.is_sorted_by(|a, b| a.0.checked_add(1) == Some(b.0));
        let has_common_ratings = matches!(rows, [_, .., (last, _)] if *last <= MAX_COMMON_RATING);
        !is_in_key_order || is_consecutive || has_common_ratings
    };
    !rows.is_empty() && rows.chunk_by(|a, b| a.0 < b.0).all(is_one_histogram)
}
