//! Writes a partial state.

use std::io::Write;

use super::frame::{FrameKind, write_frame};
use super::header::encode_header;
use super::provenance::{Provenance, ShardId};
use crate::Result;
use crate::query::aggregate::aggregated::Aggregated;
use crate::table::{Merged, Value, write_varint};

/// A frame ends with the record that takes it past this size.
const FRAME_SIZE: usize = 64 << 10;

struct FrameWriter<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
    /// The wrapping sum of the checksums of the frames so far.
    checksum_sum: u32,
}

impl FrameWriter<'_> {
    fn write_frame(&mut self, kind: FrameKind, body: &[u8]) -> Result<()> {
        self.line.clear();
        self.checksum_sum = self.checksum_sum.wrapping_add(write_frame(kind, body, &mut self.line));
        Ok(self.out.write_all(&self.line)?)
    }

    /// Writes the records of `table` in key order, so that the file does not depend on the schedule.
    fn write_table<V: Value>(&mut self, kind: FrameKind, table: &Merged<V>) -> Result<()> {
        let mut body = Vec::new();
        table.sort_by_key()?.for_each(|record| {
            record.append_to(&mut body);
            if body.len() >= FRAME_SIZE {
                self.write_frame(kind, &body)?;
                body.clear();
            }
            Ok(())
        })?;
        if body.is_empty() { Ok(()) } else { self.write_frame(kind, &body) }
    }
}

impl Aggregated {
    /// Writes the table as a partial state, which [`Merge`](crate::jobs::Merge) combines with those of other shards.
    pub fn write_partial(&self, provenance: &Provenance, out: &mut dyn Write) -> Result<()> {
        let mut writer = FrameWriter { out, line: Vec::new(), checksum_sum: 0 };
        let header = encode_header(&provenance.description, &provenance.options, &self.schema.definition);
        writer.write_frame(FrameKind::Header, &header)?;
        writer.write_table(FrameKind::Groups, &self.groups)?;
        if let Some(distinct) = &self.distinct {
            writer.write_table(FrameKind::Distinct, distinct)?;
        }
        let (shards, mut trailer) = (provenance.list_shards(writer.checksum_sum), Vec::new());
        write_varint(writer.checksum_sum.into(), &mut trailer);
        write_varint(shards.len() as u64, &mut trailer);
        for ShardId { input, count, number } in shards {
            [input, count, number].into_iter().for_each(|integer| write_varint(integer, &mut trailer));
        }
        writer.write_frame(FrameKind::Trailer, &trailer)
    }
}
