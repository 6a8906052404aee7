//! `adjacency-list`: each vertex of a graph, with the vertices that point to it and those that it points to.
//!
//! Appending to millions of lists one name at a time is dominated by cache misses and allocation. Workers therefore
//! only buffer the edges, partitioned by vertex. The merge groups one partition of all workers at a time, so unless the
//! buffers overflow, each list is allocated once and is in one table only.

mod neighbours;
mod partition;

use std::io::Write;
use std::mem;

use forseti::output::{RowWriter, Style};
use forseti::scan::edges;
use forseti::table::{Budget, Merged, Table};
use forseti::{Batch, Job, Result, Worker};
use parking_lot::Mutex;

use self::neighbours::{INCOMING, NeighbourList, OUTGOING};
use self::partition::{EndpointBuffer, GroupedEndpoints, PARTITION_COUNT, get_partition_index};
use super::lines::for_each_nonblank_line;

/// Turns a list of edges into adjacency lists.
#[derive(Clone, Copy, Debug, Default)]
pub struct AdjacencyList;

/// The output of [`AdjacencyList`].
#[derive(Debug)]
pub struct Graph(Merged<NeighbourList>);

/// One worker's buffered edges, and the lists of those that exceeded its buffers.
#[derive(Debug)]
pub struct AdjacencyState {
    table: Table<NeighbourList>,
    /// One buffer per partition.
    buffers: Vec<EndpointBuffer>,
    /// The memory usage of all `buffers` past which the largest moves to `table`.
    max_buffered_bytes: usize,
}

impl Job for AdjacencyList {
    type State = AdjacencyState;
    type Output = Graph;

    fn start(&self, worker: &Worker<'_>) -> AdjacencyState {
        let max_buffered_bytes = worker.memory / 3;
        AdjacencyState {
            table: Table::new(Budget { memory: worker.memory - max_buffered_bytes, ..worker.into() }),
            buffers: vec![EndpointBuffer::default(); PARTITION_COUNT],
            max_buffered_bytes,
        }
    }

    fn process(&self, state: &mut AdjacencyState, batch: &Batch<'_>) -> Result<()> {
        for_each_nonblank_line(batch, |_, line| {
            if let Some([source, target]) = edges::parse_edge(line)? {
                state.buffers[get_partition_index(source)].push_endpoint(source, OUTGOING, target);
                state.buffers[get_partition_index(target)].push_endpoint(target, INCOMING, source);
            }
            Ok(())
        })?;
        while state.count_buffered_bytes() > state.max_buffered_bytes
            && let Some(largest) = state.buffers.iter_mut().max_by_key(|buffer| buffer.get_memory_usage())
        {
            GroupedEndpoints::from_buffers(&[mem::take(largest)]).move_to_table(&mut state.table)?;
        }
        Ok(())
    }

    fn merge(&self, states: Vec<AdjacencyState>) -> Result<Graph> {
        let (tables, buffers): (Vec<_>, Vec<_>) =
            states.into_iter().map(|state| (Mutex::new(state.table), Mutex::new(state.buffers))).unzip();
        let group_partition = |(): &mut (), partition: usize| {
            let partition_buffers = buffers.iter().map(|buffers| mem::take(&mut buffers.lock()[partition]));
            let grouped = GroupedEndpoints::from_buffers(&Vec::from_iter(partition_buffers));
            // A worker processes adjacent partitions, so it seldom waits for the lock of their table.
            grouped.move_to_table(&mut tables[partition * tables.len() / PARTITION_COUNT].lock())
        };
        let part_count = if tables.is_empty() { 0 } else { PARTITION_COUNT };
        forseti::map_parts(part_count, usize::MAX, || (), group_partition)?;
        Table::merge(tables.into_iter().map(Mutex::into_inner).collect()).map(Graph)
    }

    fn emitted(&self, state: &AdjacencyState) -> u64 {
        state.table.size() + state.count_buffered_bytes() as u64
    }
}

impl AdjacencyState {
    fn count_buffered_bytes(&self) -> usize {
        self.buffers.iter().map(EndpointBuffer::get_memory_usage).sum()
    }
}

impl Graph {
    /// Writes the columns `vertex` and `neighbours`, the latter as `from{a,b}:to{c}`. Vertices and lists are sorted
    /// bytewise and deduplicated.
    pub fn write(self, style: Style, out: &mut dyn Write) -> Result<()> {
        let writer = RowWriter::new(style, ["vertex", "neighbours"]);
        writer.write_table(&self.0, out, |row, vertex, neighbours| {
            row.push_verbatim(vertex).push_verbatim(&neighbours.format_lists());
            Ok(())
        })
    }
}
