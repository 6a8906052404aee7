//! Sorts the groups of a table, and prints them.
//!
//! Each group becomes a record of the external sort. Its sort key is a prefix and then the group's key. Its payload is
//! the length of that prefix and the row count, as varints, and then the formatted cells of the aggregates.

use std::cell::Cell;
use std::io::Write;

use super::function::AggregateValue;
use super::ranking::{COUNT_COLUMN, Ranking, SortKey, reverse_order};
use super::schema::KeyColumns;
use crate::output::{Format, RowWriter, Style};
use crate::scan::Decimal;
use crate::table::{Budget, GroupRef, Merged, Record, Sorted, Sorter, read_varint, write_varint};
use crate::{Error, Result};

/// A group, as a record of the sort holds it.
struct SortedGroup<'a> {
    /// The group's key, and whatever follows it in the page.
    padded_key: &'a [u8],
    key_len: usize,
    row_count: u64,
    cells: &'a [u8],
}

impl<'a> SortedGroup<'a> {
    #[inline(always)]
    fn parse(record: Record<'a>) -> SortedGroup<'a> {
        let mut cells = record.payload();
        let prefix_len = read_varint(&mut cells).unwrap_or(0) as usize;
        let row_count = read_varint(&mut cells).unwrap_or(0);
        SortedGroup {
            padded_key: &record.padded_key()[prefix_len..],
            key_len: record.key().len() - prefix_len,
            row_count,
            cells,
        }
    }

    fn key(&self) -> &'a [u8] {
        &self.padded_key[..self.key_len]
    }
}

/// Pushes the record of a group, whose prefix, key and cells the closures append.
#[inline(always)]
fn push_record(
    sorter: &mut Sorter,
    is_reversed: bool,
    row_count: u64,
    write_prefix: impl FnOnce(&mut Vec<u8>),
    write_key: impl Fn(&mut Vec<u8>),
    write_cells: impl FnOnce(&mut Vec<u8>),
) -> Result<()> {
    let prefix_len = Cell::new(0);
    let write_sort_key = |out: &mut Vec<u8>| {
        let start = out.len();
        write_prefix(out);
        if is_reversed {
            write_key(out);
            reverse_order(start, out);
        }
        prefix_len.set(out.len() - start);
        write_key(out);
    };
    sorter.push_with(write_sort_key, |payload| {
        write_varint(prefix_len.get() as u64, payload);
        write_varint(row_count, payload);
        write_cells(payload);
    })
}

/// Appends the cells that follow the key in the row of `group`.
fn write_cells(ranking: &Ranking<'_>, writer: &RowWriter, group: &GroupRef<'_, u64>, out: &mut Vec<u8>) {
    let (schema, decimals) = (ranking.schema, ranking.options.decimals.map(u32::from));
    let mut row = writer.resume_row(schema.definition.keys.get_names().len(), out);
    for function in &schema.functions {
        match function.finish(group, decimals) {
            None => _ = row.push_missing(),
            Some(AggregateValue::Count(count)) => _ = row.push_integer(count),
            Some(AggregateValue::Number(number)) => number.write(decimals, row.start_cell()),
            Some(AggregateValue::ShortNumber { units, scale }) => match decimals {
                None => Decimal::write_short(units, scale, row.start_cell()),
                Some(_) => Decimal::new(units.into(), scale).write(decimals, row.start_cell()),
            },
            Some(AggregateValue::Float(float)) => float.write(row.start_cell()),
            Some(AggregateValue::Time(time)) => {
                let mut text = Vec::new();
                schema.definition.times.write(time, &mut text);
                row.push_field(&text);
            }
        }
    }
}

/// Returns the records of the selected groups, in the order of output.
fn sort_groups(groups: &Merged<u64>, ranking: &Ranking<'_>, writer: &RowWriter, budget: &Budget) -> Result<Sorted> {
    let Ranking { options, rank, order, .. } = *ranking;
    // The top rows are selected by rank. If they are printed in another order, a second sort follows.
    let is_sorted_twice = options.top.is_some() && (order != rank || options.reverse);
    let budget = budget.divide(1 + usize::from(is_sorted_twice));
    let (sort_key, is_reversed) = if options.top.is_some() { (rank, false) } else { (order, options.reverse) };
    let sorted = groups.sort_groups(&budget, options.top, |sorter, group| match *group.value() {
        u64::MAX => Err(Error::input("a count does not fit in 64 bits")),
        row_count if row_count < options.min_count => Ok(()),
        row_count => push_record(
            sorter,
            is_reversed,
            row_count,
            |out| ranking.encode_prefix(sort_key, &group, out),
            |out| group.append_key(out),
            |out| write_cells(ranking, writer, &group, out),
        ),
    })?;
    if !is_sorted_twice {
        return Ok(sorted);
    }
    let mut sorter = Sorter::new(budget);
    sorted.for_each(|record| {
        let group = SortedGroup::parse(record);
        let write_prefix = |out: &mut Vec<u8>| match order {
            SortKey::Key { is_natural } => ranking.encode_key_order(is_natural, group.key(), out),
            SortKey::Rank(_) => out.extend_from_slice(&record.key()[..record.key().len() - group.key_len]),
        };
        let write_key = |out: &mut Vec<u8>| out.extend_from_slice(group.key());
        push_record(&mut sorter, options.reverse, group.row_count, write_prefix, write_key, |out| {
            out.extend(group.cells)
        })
    })?;
    Sorter::merge(vec![sorter])
}

/// Returns the sum and the maximum of the groups' row counts.
fn total_counts(groups: &Merged<u64>) -> Result<(u128, u64)> {
    let add =
        |(total, max): (u128, u64), (other_total, other_max): (u128, u64)| (total + other_total, max.max(other_max));
    let totals = groups.fold_groups(Default::default, |totals, group| {
        *totals = add(*totals, ((*group.value()).into(), *group.value()));
        Ok(())
    })?;
    Ok(totals.into_iter().fold((0, 0), add))
}

/// Prints the header, if the format has one, and the rows that `ranking` selects.
pub(super) fn print_table(
    groups: &Merged<u64>,
    ranking: &Ranking<'_>,
    style: Style,
    out: &mut dyn Write,
) -> Result<()> {
    let schema = ranking.schema;
    let (keys, is_count_table) = (&schema.definition.keys, schema.is_count_table());
    let totals = (is_count_table && style.format == Format::Table).then(|| total_counts(groups)).transpose()?;
    let names = keys.get_names().iter().chain(&schema.function_names).map(String::as_str);
    let names = is_count_table.then_some(COUNT_COLUMN).into_iter().chain(names);
    let writer = RowWriter::new(style, names.chain(totals.iter().flat_map(|_| ["share", ""])));
    let writer = if is_count_table { writer } else { writer.with_header() };
    let budget = groups.get_spare_budget();
    writer.write_sorted(sort_groups(groups, ranking, &writer, &budget)?, &budget, out, |row, record| {
        let group = SortedGroup::parse(record);
        if is_count_table {
            row.push_integer(group.row_count);
        }
        match keys {
            KeyColumns::Verbatim(_) | KeyColumns::TabSeparated(_) => {
                row.push_verbatim_prefix(group.padded_key, group.key_len)
            }
            KeyColumns::Fields(names) => row.push_key(group.key(), names.len()),
        };
        row.push_formatted(group.cells);
        if let Some((total, max_count)) = totals {
            row.push_share(group.row_count, total, max_count);
        }
        Ok(())
    })
}
