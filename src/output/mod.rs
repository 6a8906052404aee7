//! Output formats: rows as tsv, csv, JSON Lines or an aligned table, with the escaping that each requires.

mod aligned;
mod escape;
mod row;
mod sorted_rows;

pub use aligned::AlignedWriter;
pub use escape::unescape_tsv;
pub use row::{Format, Row, RowWriter, Style};
