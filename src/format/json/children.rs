//! Follows many paths into one value, in time linear in its size.
//!
//! [`StructuralIndex::find_value`] scans a container once for each path, which is quadratic if a path is given for each
//! of thousands of members.

use hashbrown::HashMap;

use super::index::{ChildCursor, JsonValue, StructuralIndex};
use super::path::PathStep;

/// The children of the containers that paths have entered, by each container's offset in its line.
#[derive(Debug, Default)]
pub(super) struct ChildIndex {
    objects: HashMap<u32, HashMap<Vec<u8>, JsonValue>>,
    arrays: HashMap<u32, Vec<JsonValue>>,
}

impl ChildIndex {
    /// From this many paths on, listing the children is faster than scanning for each.
    pub(super) const MIN_PATH_COUNT: usize = 64;

    /// Returns the same as [`StructuralIndex::find_value`]. All calls must be for the same line.
    pub(super) fn find_value(
        &mut self,
        index: &StructuralIndex<'_>,
        value: JsonValue,
        steps: &[PathStep],
    ) -> Option<JsonValue> {
        steps.iter().try_fold(value, |container, step| {
            let mut cursor = ChildCursor::new(container);
            let children = std::iter::from_fn(|| index.next_child(&mut cursor));
            match (step, index.get_first_byte(container)) {
                (PathStep::Key(key), b'{') => {
                    let list_members = || children.filter_map(|member| index.split_member(member)).collect();
                    self.objects.entry(container.span.start).or_insert_with(list_members).get(key.as_bytes()).copied()
                }
                (&PathStep::Index(position), b'[') => {
                    let elements = self.arrays.entry(container.span.start).or_insert_with(|| children.collect());
                    elements.get(if position < 0 { elements.len() } else { 0 }.checked_add_signed(position)?).copied()
                }
                _ => None,
            }
        })
    }
}
