//! Times: how they are parsed and printed, and how they are rounded down to periods.

mod parse;
mod period;
mod syntax;

pub(super) use parse::is_past_max_time;
pub(super) use period::Period;
pub use syntax::TimeSyntax;
