//! Counts the occurrences of each line, or of each combination of some fields.

use forseti::fields::Fields;
use forseti::query::{AggregateSink, Query};

/// Counts rows by their key fields.
///
/// ```
/// use forseti::fields::{Field, Fields, Options};
/// use forseti::table::Selection;
/// use forseti::{Engine, Input, jobs::Freq};
///
/// let job = Freq { fields: Fields::new(Field::list("city")?, Vec::new(), Options::default())? };
/// let input = Input::bytes("a.csv", "id,city\n1,Oslo\n2,Bergen\n3,Oslo\n");
/// let (table, _summary) = Engine::global().run(&job.into_query(), &input)?;
/// assert_eq!(table.row_counts().select(Selection::default())?, [(b"Oslo".to_vec(), 2), (b"Bergen".to_vec(), 1)]);
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Freq {
    /// The key fields. With none, the key is the whole line.
    pub fields: Fields,
}

impl Freq {
    /// Returns the job to run.
    pub fn into_query(self) -> Query<AggregateSink> {
        AggregateSink::build_count_query(self.fields)
    }
}
