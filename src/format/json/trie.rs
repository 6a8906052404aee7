//! Finds the cells of many JSON paths in one pass over a record, even if the paths iterate over unrelated lists.
//!
//! The JSON splitter makes rows, so it can follow only one list in a pass. Here the paths form a trie, which is
//! traversed together with the record.

use std::collections::{BTreeMap, HashMap};

use super::index::{ChildCursor, JsonValue, StructuralIndex, trim_whitespace};
use super::path::{JsonPath, PathStep};
use super::validate::validate_line;
use crate::Result;
use crate::format::field::Field;
use crate::format::unescape::unescape_to_vec;
use crate::scan::Span;
use crate::scan::simd::Portable;

#[derive(Debug, Default)]
struct TrieNode {
    parent: Option<usize>,
    /// The children for the keys of an object, and for the elements of an array.
    members: HashMap<Vec<u8>, usize>,
    element: Option<usize>,
    /// The index of the field whose path ends here.
    field_index: Option<usize>,
}

/// A trie of JSON paths. Node 0 is the root.
#[derive(Debug)]
pub(crate) struct PathTrie {
    nodes: Vec<TrieNode>,
}

impl PathTrie {
    /// `fields` must be distinct paths whose steps are keys and `[]`, as those of a survey are.
    pub(crate) fn new(fields: &[Field]) -> Result<PathTrie> {
        let mut nodes = vec![TrieNode::default()];
        for (field_index, field) in fields.iter().enumerate() {
            let mut node = 0;
            for step in JsonPath::resolve(field)?.steps {
                let new_node = nodes.len();
                let child = match step {
                    PathStep::Key(key) => *nodes[node].members.entry(key.into_bytes()).or_insert(new_node),
                    _ => *nodes[node].element.get_or_insert(new_node),
                };
                if child == new_node {
                    nodes.push(TrieNode { parent: Some(node), ..TrieNode::default() });
                }
                node = child;
            }
            nodes[node].field_index = Some(field_index);
        }
        Ok(PathTrie { nodes })
    }

    /// Calls `callback` with the field index and the text of each cell of `records`.
    ///
    /// A field gets the cells that the splitter gives it when bad records are skipped: the last of two equal keys
    /// counts, and a record has no cells for a path that applies `[]` to a value other than an array or `null`.
    pub(crate) fn for_each_cell<'a>(
        &self,
        records: impl Iterator<Item = &'a [u8]>,
        mut callback: impl FnMut(usize, &[u8]),
    ) {
        let (mut blocks, mut values) = (Vec::new(), Vec::new());
        // For each node, the index of the last record in which its parent was not an array.
        let mut rejected_records = vec![None; self.nodes.len()];
        for (record_index, record) in records.enumerate() {
            let line = trim_whitespace(record, Span::new(0, record.len())).of(record);
            let Ok(index) = validate_line(Portable, line, line.len(), &mut blocks) else { continue };
            self.collect_values(&index, 0, index.get_root(), &mut values);
            for &(node, _) in values.iter().filter(|(_, value)| index.get_first_byte(*value) != b'[') {
                self.nodes[node].element.inspect(|&element| rejected_records[element] = Some(record_index));
            }
            for (node, value) in values.drain(..) {
                let mut ancestors = std::iter::successors(Some(node), |&node| self.nodes[node].parent);
                if let Some(field_index) = self.nodes[node].field_index
                    && ancestors.all(|node| rejected_records[node] != Some(record_index))
                {
                    match value.span.of(line) {
                        [b'"', contents @ .., b'"'] => callback(field_index, &unescape_to_vec(contents)),
                        text => callback(field_index, text),
                    }
                }
            }
        }
    }

    /// Appends `value`, which is at `node`, and each value inside it that has a node. `null` is omitted.
    fn collect_values(
        &self,
        index: &StructuralIndex<'_>,
        node: usize,
        value: JsonValue,
        values: &mut Vec<(usize, JsonValue)>,
    ) {
        let mut cursor = ChildCursor::new(value);
        let children = std::iter::from_fn(|| index.next_child(&mut cursor));
        match (index.get_first_byte(value), &self.nodes[node]) {
            (b'n', _) => return,
            (b'[', &TrieNode { element: Some(element), .. }) => {
                children.for_each(|child| self.collect_values(index, element, child, values));
            }
            (b'{', TrieNode { members, .. }) => {
                let mut last_values = BTreeMap::new();
                for (key, child) in children.filter_map(|member| index.split_member(member)) {
                    last_values.extend(members.get(&key).map(|&node| (node, child)));
                }
                last_values.into_iter().for_each(|(node, child)| self.collect_values(index, node, child, values));
            }
            _ => {}
        }
        values.push((node, value));
    }
}
