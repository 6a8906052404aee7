//! Computes exact aggregates of some fields, for each group of rows.

use forseti::Result;
use forseti::fields::{Field, Options};
use forseti::query::{AggregateSink, Aggregates, Query};

/// Aggregates each group of rows that share their key fields.
///
/// ```
/// use forseti::fields::{Field, Options};
/// use forseti::query::{Aggregates, TableOptions};
/// use forseti::{Engine, Input, jobs::Stats};
///
/// let aggregates = Aggregates::parse("mean,rows", &Field::list("temp")?)?;
/// let job = Stats { keys: Field::list("city")?, aggregates, options: Options::default() };
/// let input = Input::bytes("a.csv", "city,temp\nOslo,0.1\nOslo,0.2\n");
/// let (table, _summary) = Engine::global().run(&job.into_query()?, &input)?;
/// let mut out = Vec::new();
/// table.write(&TableOptions::default(), Default::default(), &mut out)?;
/// assert_eq!(out, b"city\ttemp_mean\trows\nOslo\t0.15\t2\n");
/// # Ok::<(), forseti::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stats {
    /// The fields to group by. With none, there is one group.
    pub keys: Vec<Field>,
    /// What is computed for each group.
    pub aggregates: Aggregates,
    /// How the input is read.
    pub options: Options,
}

impl Stats {
    /// Returns the job to run. Fails if the options do not fit the fields.
    pub fn into_query(self) -> Result<Query<AggregateSink>> {
        AggregateSink::build_query(self.keys, self.aggregates, self.options)
    }
}
