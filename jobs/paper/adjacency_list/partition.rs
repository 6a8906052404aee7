//! The buffered edge endpoints of the vertices that hash to one partition.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use forseti::Result;
use forseti::table::{Keys, Table};
use hashbrown::{DefaultHashBuilder, HashMap};

use super::neighbours::NeighbourList;

/// Large enough that a partition's vertices fit in the cache, and that the merge has small parts.
pub(super) const PARTITION_COUNT: usize = 256;

/// Returns the index of the partition of `vertex`, which is the same for every worker.
#[inline]
pub(super) fn get_partition_index(vertex: &[u8]) -> usize {
    static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
    HASHER.hash_one(vertex) as usize % PARTITION_COUNT
}

/// Concatenated records, each two `u32` lengths, a vertex, and an entry of its [`NeighbourList`].
#[derive(Clone, Debug, Default)]
pub(super) struct EndpointBuffer(Vec<u8>);

impl EndpointBuffer {
    #[inline]
    pub(super) fn push_endpoint(&mut self, vertex: &[u8], direction: u8, neighbour: &[u8]) {
        let lengths = [vertex.len(), NeighbourList::get_entry_len(neighbour)].map(|len| (len as u32).to_ne_bytes());
        self.0.extend_from_slice(lengths.as_flattened());
        self.0.extend_from_slice(vertex);
        NeighbourList::append_entry(direction, neighbour, &mut self.0);
    }

    pub(super) fn get_memory_usage(&self) -> usize {
        self.0.capacity()
    }

    /// Returns the vertex and the entry of each record.
    fn iter_endpoints(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut bytes = self.0.as_slice();
        std::iter::from_fn(move || {
            let mut read_len = || Some(u32::from_ne_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize);
            let (vertex_len, entry_len) = (read_len()?, read_len()?);
            Some((bytes.split_off(..vertex_len)?, bytes.split_off(..entry_len)?))
        })
    }
}

/// Distinct vertices, each with its neighbours.
pub(super) struct GroupedEndpoints {
    vertices: Keys,
    lists: Vec<NeighbourList>,
}

impl GroupedEndpoints {
    /// Groups the endpoints in `buffers` by vertex. The first pass measures the lists, so each is allocated once.
    pub(super) fn from_buffers(buffers: &[EndpointBuffer]) -> GroupedEndpoints {
        let iter_endpoints = || buffers.iter().flat_map(EndpointBuffer::iter_endpoints);
        let (mut vertices, mut indexes_by_name) = (Keys::default(), HashMap::new());
        let (mut list_sizes, mut list_indexes) = (Vec::new(), Vec::new());
        for (vertex, entry) in iter_endpoints() {
            let index = *indexes_by_name.entry(vertex).or_insert_with(|| {
                vertices.push(vertex);
                list_sizes.push(0);
                list_sizes.len() - 1
            });
            list_sizes[index] += entry.len();
            list_indexes.push(index);
        }
        let mut lists: Vec<_> = list_sizes.into_iter().map(NeighbourList::with_capacity).collect();
        iter_endpoints().zip(list_indexes).for_each(|((_, entry), index)| lists[index].extend(entry));
        GroupedEndpoints { vertices, lists }
    }

    pub(super) fn move_to_table(mut self, table: &mut Table<NeighbourList>) -> Result<()> {
        table.update(self.vertices.text(), self.vertices.spans(), |index, list| {
            list.append_list(std::mem::take(&mut self.lists[index]));
        })
    }
}
