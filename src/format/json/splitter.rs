//! Turns lines of JSON into rows: one per line, or one per element of the lists that the paths name with `[]`.

use super::children::ChildIndex;
use super::index::{BlockStructure, ChildCursor, JsonValue, StructuralIndex, trim_whitespace};
use super::path::{JsonPath, PathStep};
use super::shapes::ShapeAutomaton;
use super::validate::validate_line;
use crate::format::column_batch::{Column, ColumnBatch, ColumnSelectors, FlushFn, ListDepth};
use crate::format::unescape::unescape_columns;
use crate::scan::Span;
use crate::scan::simd::{Kernel, Portable, Simd, SimdLevel};
use crate::{Error, Result};

/// Fails if a file that starts with `line` is one JSON document over many lines. Some of its lines would be valid.
pub(in crate::format) fn check_first_line(line: &[u8]) -> Result<()> {
    let description = match line.trim_ascii() {
        b"{" => "indented JSON; convert it with jq -c .",
        b"[" | b"[{" | [b'[', b'{', .., b'}', b','] => "a top-level JSON array; convert it with jq -c '.[]'",
        _ => return Ok(()),
    };
    Err(Error::input(format_args!("expected one JSON value per line, got {description}")))
}

/// One requested path, from the innermost list that it passes through.
#[derive(Clone, Debug)]
struct Lookup {
    column_index: usize,
    path: JsonPath,
    /// The number of steps up to and including the last `[]`.
    prefix_len: usize,
    dotted_variants: Vec<JsonPath>,
}

/// What is looked up in the root value, or in each element of one list.
#[derive(Clone, Debug, Default)]
struct ListLevel {
    lookups: Vec<Lookup>,
    /// The steps to the list of the next level.
    steps_to_list: Option<Vec<PathStep>>,
    /// The path of that list, for messages.
    list_path: JsonPath,
}

#[derive(Clone, Debug)]
pub(in crate::format) struct JsonSplitter {
    levels: Vec<ListLevel>,
    /// Its slots are the lookups of each level in turn.
    shapes: ShapeAutomaton,
    blocks: Vec<BlockStructure>,
    /// The lists that are being iterated, outermost first.
    cursors: Vec<ChildCursor>,
    /// The cells of the current row, by column index.
    cells: Vec<Option<Span>>,
    /// The deepest position that any line has reached.
    max_depth: ListDepth,
    /// Whether an empty or absent list makes one row of absent cells.
    retains_empty_lists: bool,
}

impl JsonSplitter {
    /// Fails if the paths name two lists, neither of which contains the other.
    pub(in crate::format) fn new(
        selectors: ColumnSelectors<JsonPath>,
        retains_empty_lists: bool,
    ) -> Result<JsonSplitter> {
        let paths = selectors.iter().map(|(_, path)| path);
        let innermost = paths.max_by_key(|path| path.get_list_prefix().len()).cloned().unwrap_or_default();
        let is_each_element = |step: &PathStep| *step == PathStep::EachElement;
        let (mut levels, mut start) = (Vec::new(), 0);
        for (end, _) in innermost.steps.iter().enumerate().filter(|(_, step)| is_each_element(step)) {
            levels.push(ListLevel {
                lookups: Vec::new(),
                steps_to_list: Some(innermost.steps[start..end].to_vec()),
                list_path: JsonPath { steps: innermost.steps[..end].to_vec() },
            });
            start = end + 1;
        }
        levels.push(ListLevel::default());
        let cells = vec![None; selectors.last().map_or(0, |(column_index, _)| column_index + 1)];
        for (column_index, path) in selectors {
            let prefix = path.get_list_prefix();
            if !innermost.steps.starts_with(prefix) {
                return Err(Error::setting(format_args!(
                    "{path} and {innermost} iterate over unrelated lists; only one list, and lists inside it, can make rows"
                )));
            }
            let level = &mut levels[prefix.iter().filter(|step| is_each_element(step)).count()];
            let (prefix_len, dotted_variants) = (prefix.len(), path.list_dotted_variants());
            level.lookups.push(Lookup { column_index, path, prefix_len, dotted_variants });
        }
        let lookups = levels.iter().flat_map(|level| &level.lookups);
        let shapes = ShapeAutomaton::new(lookups.map(|lookup| lookup.path.clone()).collect());
        let (blocks, cursors, max_depth) = Default::default();
        Ok(JsonSplitter { levels, shapes, blocks, cursors, cells, max_depth, retains_empty_lists })
    }

    pub(in crate::format) fn split(
        &mut self,
        text: &[u8],
        lines: &[Span],
        rows: &mut ColumnBatch,
        flush: FlushFn<'_>,
    ) -> Result<()> {
        let flush = &mut |rows: &mut ColumnBatch| {
            unescape_columns(text, rows);
            flush(rows)
        };
        SimdLevel::get_active().run(SplitJsonLines { splitter: self, text, lines, rows, flush })?;
        unescape_columns(text, rows);
        for (level, ListLevel { lookups, .. }) in self.levels.iter().enumerate() {
            let depth = self.max_depth.min(ListDepth { level, has_list: false });
            lookups.iter().for_each(|lookup| rows.columns[lookup.column_index].list_depth = depth);
        }
        Ok(())
    }
}

struct SplitJsonLines<'a> {
    splitter: &'a mut JsonSplitter,
    text: &'a [u8],
    lines: &'a [Span],
    rows: &'a mut ColumnBatch,
    flush: FlushFn<'a>,
}

impl Kernel for SplitJsonLines<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Result<()> {
        let SplitJsonLines {
            splitter: JsonSplitter { levels, shapes, blocks, cursors, cells, max_depth, retains_empty_lists },
            text,
            lines,
            rows,
            flush,
        } = self;
        cursors.clear();
        let lines_len = lines.last().map_or(0, |line| line.end as usize);
        let may_match_shapes = shapes.is_enabled() && simdutf8::basic::from_utf8(&text[..lines_len]).is_ok();
        'lines: for &line in lines {
            let trimmed = trim_whitespace(text, line);
            if trimmed.is_empty() {
                continue;
            }
            if may_match_shapes
                && shapes.is_enabled()
                && let Some(matched) = shapes.match_line(simd, text, trimmed)
            {
                if let [root, list] = &levels[..] {
                    *max_depth = ListDepth { level: matched.element_count.min(1), has_list: false }.max(*max_depth);
                    let row_count = matched.element_count.max(usize::from(*retains_empty_lists));
                    rows.has_empty_list_record |= row_count == 0;
                    for row_index in 0..row_count {
                        rows.start_row(line, flush)?;
                        let root_values = (0..).map(|slot| shapes.get_value(matched, slot));
                        push_values(text, &root.lookups, root_values, matched.has_escapes, rows);
                        let values = shapes.get_element_values(row_index);
                        push_values(text, &list.lookups, values, matched.has_escapes, rows);
                    }
                    continue;
                }
                rows.records.push(line);
                for (slot, lookup) in levels[0].lookups.iter().enumerate() {
                    let cell = shapes.get_value(matched, slot).and_then(|value| convert_to_cell(text, value));
                    push_cell(text, cell, matched.has_escapes, &mut rows.columns[lookup.column_index]);
                }
                continue;
            }
            let index = match validate_line(simd, &text[trimmed.start as usize..], trimmed.len(), blocks) {
                Ok(index) => index,
                Err(kind) => {
                    rows.malformed.push((line, kind.build_error(line.of(text))));
                    continue;
                }
            };
            rows.has_records = true;
            if may_match_shapes && shapes.is_enabled() {
                shapes.learn_line(trimmed.of(text));
            }
            let (mut next_value, mut row_count) = (Some(index.get_root()), 0);
            while let Some(value) = next_value.take() {
                let level = &levels[cursors.len()];
                let mut children = (level.lookups.len() >= ChildIndex::MIN_PATH_COUNT).then(ChildIndex::default);
                for lookup in &level.lookups {
                    let cell = find_cell(
                        simd,
                        &index,
                        children.as_mut(),
                        value,
                        lookup,
                        &mut rows.columns[lookup.column_index],
                    );
                    cells[lookup.column_index] =
                        cell.map(|cell| Span { start: trimmed.start + cell.start, end: trimmed.start + cell.end });
                }
                let mut is_row = true;
                if let Some(steps) = &level.steps_to_list {
                    let list = index.find_value(simd, value, steps).filter(|&list| index.get_first_byte(list) != b'n');
                    if let Some(list) = list.filter(|&list| index.get_first_byte(list) != b'[') {
                        rows.reject_record(
                            line,
                            row_count,
                            build_list_error(&level.list_path, list.span.of(index.text)),
                        );
                        if rows.fatal.is_some() {
                            return Ok(());
                        }
                        cursors.clear();
                        continue 'lines;
                    }
                    let has_elements = list.is_some_and(|list| index.has_children(list));
                    let depth = match has_elements {
                        true => ListDepth { level: cursors.len() + 1, has_list: false },
                        false => ListDepth { level: cursors.len(), has_list: list.is_some() },
                    };
                    *max_depth = depth.max(*max_depth);
                    is_row = *retains_empty_lists && !has_elements;
                    if is_row {
                        let inner_lookups = levels[cursors.len() + 1..].iter().flat_map(|level| &level.lookups);
                        inner_lookups.for_each(|lookup| cells[lookup.column_index] = None);
                    }
                    cursors.extend(list.map(ChildCursor::new));
                }
                if is_row {
                    row_count += 1;
                    rows.start_row(line, flush)?;
                    for lookup in levels.iter().flat_map(|level| &level.lookups) {
                        let (column, cell) = (&mut rows.columns[lookup.column_index], cells[lookup.column_index]);
                        // Beside a list a cell repeats, and searching it for every row would be quadratic.
                        column.has_escapes |= index.has_escapes && levels.len() > 1;
                        push_cell(text, cell, index.has_escapes, column);
                    }
                }
                while let Some(cursor) = cursors.last_mut() {
                    next_value = index.next_child(cursor);
                    if next_value.is_some() {
                        break;
                    }
                    cursors.pop();
                }
            }
            rows.has_empty_list_record |= row_count == 0;
        }
        Ok(())
    }
}

#[cold]
fn build_list_error(path: &JsonPath, value: &[u8]) -> Error {
    let description = match value[0] {
        b'{' => "an object",
        b'"' => "a string",
        b't' | b'f' => "a boolean",
        _ => "a number",
    };
    Error::input(format_args!("{path} is {description}, but [] needs an array"))
}

#[inline(always)]
fn find_cell<S: Simd>(
    simd: S,
    index: &StructuralIndex<'_>,
    children: Option<&mut ChildIndex>,
    value: JsonValue,
    lookup: &Lookup,
    column: &mut Column,
) -> Option<Span> {
    let steps = &lookup.path.steps[lookup.prefix_len..];
    let cell = match children {
        Some(children) => children.find_value(index, value, steps),
        None => index.find_value(simd, value, steps),
    };
    let has_value = cell.is_some();
    let cell = cell.and_then(|cell| convert_to_cell(index.text, cell.span));
    column.is_seen |= cell.is_some();
    if !column.is_seen {
        let mut suggest = |text: String| _ = column.suggestions.insert(text);
        if has_value {
            suggest("null counts as absent".to_owned());
        }
        for variant in &lookup.dotted_variants {
            if index.find_value(simd, value, &variant.steps[lookup.prefix_len..]).is_some() {
                suggest(format!("for the key that contains a dot, write '{variant}'"));
            }
        }
        if lookup.prefix_len == 0
            && index.get_first_byte(value) == b'['
            && matches!(lookup.path.steps[..], [PathStep::Key(_), ..])
        {
            suggest(format!("a line is a top-level array, so write '.[]{}'", lookup.path));
        }
    }
    cell
}

/// Returns the contents of a string, `None` for `null`, and any other value as written.
#[inline(always)]
fn convert_to_cell(text: &[u8], value: Span) -> Option<Span> {
    match text[value.start as usize] {
        b'n' => None,
        b'"' => Some(Span { start: value.start + 1, end: value.end - 1 }),
        _ => Some(value),
    }
}

/// Appends a cell for each of `lookups`. A cell outside the list repeats, so it is not searched for escapes.
#[inline(always)]
fn push_values(
    text: &[u8],
    lookups: &[Lookup],
    values: impl Iterator<Item = Option<Span>>,
    line_has_escapes: bool,
    rows: &mut ColumnBatch,
) {
    for (lookup, value) in lookups.iter().zip(values) {
        let column = &mut rows.columns[lookup.column_index];
        column.has_escapes |= line_has_escapes && lookup.prefix_len == 0;
        push_cell(text, value.and_then(|value| convert_to_cell(text, value)), line_has_escapes, column);
    }
}

#[inline(always)]
fn push_cell(text: &[u8], cell: Option<Span>, line_has_escapes: bool, column: &mut Column) {
    if line_has_escapes && !column.has_escapes {
        column.has_escapes = cell.is_some_and(|cell| cell.of(text).contains(&b'\\'));
    }
    column.push(cell);
}

/// Calls `callback` with the path of each scalar in `line`, if that is JSON. Array elements have the step `[]`.
pub(in crate::format) fn for_each_leaf_path(line: &[u8], callback: &mut dyn FnMut(&JsonPath)) {
    fn visit(index: &StructuralIndex<'_>, value: JsonValue, path: &mut JsonPath, callback: &mut dyn FnMut(&JsonPath)) {
        let first_byte = index.get_first_byte(value);
        if !matches!(first_byte, b'{' | b'[') {
            return callback(path);
        }
        let mut cursor = ChildCursor::new(value);
        while let Some(mut child) = index.next_child(&mut cursor) {
            let mut step = PathStep::EachElement;
            if first_byte == b'{'
                && let Some((key, member_value)) = index.split_member(child)
            {
                (step, child) = (PathStep::Key(String::from_utf8_lossy(&key).into_owned()), member_value);
            }
            path.steps.push(step);
            visit(index, child, path, callback);
            path.steps.pop();
        }
    }
    let (line, mut blocks) = (trim_whitespace(line, Span::new(0, line.len())).of(line), Vec::new());
    if !line.is_empty()
        && let Ok(index) = validate_line(Portable, line, line.len(), &mut blocks)
    {
        visit(&index, index.get_root(), &mut JsonPath::default(), callback);
    }
}
