//! Finds a file's header and separator as people save them: under comments and titles, with any common separator.

mod decision;
mod head_text;
mod names;
mod repeat;
mod row;
#[cfg(test)]
mod tests;

pub(super) use decision::{HeaderRule, TableLayout, decide_layout};
pub(super) use head_text::{HeadText, inspect_head};
pub(super) use names::Header;
pub(super) use row::{build_total_row_rule, is_total_row, measure_row};
