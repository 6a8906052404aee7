//! Runs the record pipeline for sinks that consume their results in input order.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use parking_lot::Mutex;

use super::fields::Fields;
use super::rows::Rows;
use super::summary::ReadSummary;
use crate::input::{Head, Layout};
use crate::{Batch, Engine, Input, Result};

/// The parallel stage of an ordered sink, which converts the rows of each batch into a chunk.
pub(super) trait ChunkBuilder: Sync {
    type Chunk: Send;

    fn start_chunk(&self, batch: &Batch<'_>) -> Self::Chunk;

    fn add_rows(&self, chunk: &mut Self::Chunk, rows: &Rows<'_>) -> Result<()>;

    /// The bytes that `chunk` holds, which limits how far the workers run ahead of the consumer.
    fn get_size(&self, chunk: &Self::Chunk) -> usize;
}

/// Calls `consume` on each batch's chunk, in input order and on this thread. If a record is bad, `consume` receives
/// exactly the rows before it, however the input was divided into batches.
pub(super) fn stream_chunks<B: ChunkBuilder>(
    engine: &Engine,
    input: &Input,
    fields: &Fields,
    layout: impl Fn(&mut dyn Head) -> Result<Layout> + Sync,
    builder: &B,
    mut consume: impl FnMut(B::Chunk) -> Result<()>,
) -> Result<ReadSummary> {
    let readers: Vec<_> = (0..engine.get_worker_count()).map(|_| Mutex::new(None)).collect();
    // The chunks of the batches that failed, by the file index and offset of the bad record.
    let partial_chunks = Mutex::new(BTreeMap::new());
    let build_chunk = |worker_index: &mut usize, batch: &Batch<'_>| {
        let mut chunk = builder.start_chunk(batch);
        let mut reader = readers[*worker_index].lock();
        match reader.get_or_insert_with(|| fields.reader()).read(batch, |rows| builder.add_rows(&mut chunk, rows)) {
            Ok(()) => {
                batch.set_result_size(builder.get_size(&chunk));
                Ok(chunk)
            }
            Err(error) => {
                partial_chunks.lock().insert((batch.file(), error.offset()), chunk);
                Err(error)
            }
        }
    };
    let result = engine.stream(
        input,
        layout,
        |worker| worker.index,
        build_chunk,
        |chunk| consume(chunk).map(ControlFlow::Continue),
    );
    if let (Err(error), Some(((file_index, offset), chunk))) = (&result, partial_chunks.into_inner().pop_first())
        && (error.path(), error.offset()) == (input.names().nth(file_index), offset)
    {
        consume(chunk)?;
    }
    result?;
    fields.finish(readers.into_iter().filter_map(Mutex::into_inner))
}
