//! Reads fields from records of any format: blank-separated, delimited, CSV, JSON Lines, logs and regex groups.
//!
//! A job holds [`Fields`], which specifies what to read, and gives each worker a [`Reader`]. The reader turns batches
//! into [`Rows`]: hundreds at a time, a column per field, after the [steps](crate::query::Steps), with values
//! parsed and bad records removed. A [`Query`](crate::query::Query) does this wiring for any
//! [`Sink`](crate::query::Sink).
//!
//! ```
//! use forseti::fields::{Field, Fields, Options, Reader, Rows};
//! use forseti::input::{Head, Layout};
//! use forseti::{Batch, Engine, Input, Job, Result, Worker};
//!
//! /// The length of the longest cell in a column.
//! struct Longest(Fields);
//!
//! impl Job for Longest {
//!     type State = (Reader, usize);
//!     type Output = usize;
//!
//!     fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
//!         self.0.layout(head)
//!     }
//!
//!     fn start(&self, _: &Worker<'_>) -> (Reader, usize) {
//!         (self.0.reader(), 0)
//!     }
//!
//!     fn process(&self, (reader, longest): &mut (Reader, usize), batch: &Batch<'_>) -> Result<()> {
//!         reader.read(batch, |rows: &Rows<'_>| {
//!             *longest = rows.column(0).map(<[u8]>::len).fold(*longest, usize::max);
//!             Ok(())
//!         })
//!     }
//!
//!     fn merge(&self, states: Vec<(Reader, usize)>) -> Result<usize> {
//!         let (readers, lengths): (Vec<Reader>, Vec<usize>) = states.into_iter().unzip();
//!         self.0.finish(readers)?;
//!         Ok(lengths.into_iter().max().unwrap_or(0))
//!     }
//! }
//!
//! let job = Longest(Fields::new(Field::list("city")?, Vec::new(), Options::default())?);
//! let input = Input::bytes("a.csv", b"id;City\n1;Oslo\n2;\"Den Haag\"\n".to_vec());
//! assert_eq!(Engine::builder().build()?.run(&job, &input)?, 8);
//! # Ok::<(), forseti::Error>(())
//! ```

pub use crate::format::{Field, FormatOptions, Pattern, Syntax, TotalRow, find_record_layout};
pub use crate::query::fields::Fields;
pub use crate::query::options::Options;
pub use crate::query::plan::Columns;
pub use crate::query::reader::Reader;
pub use crate::query::rows::Rows;
pub use crate::query::summary::ReadSummary;
