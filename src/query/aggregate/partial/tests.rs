//! The reader of partial states against damaged files.

use bstr::ByteSlice;

use super::frame::{FrameKind, read_frame, write_frame};
use super::{PartialHeader, PartialReader};
use crate::fuzz::{check_property, corrupt_bytes};
use crate::input::{Head, Layout, Records};
use crate::output::{Format, Style};
use crate::{Batch, Engine, Error, Input, Job, Result, Worker};

const SAMPLE: &[u8] = include_bytes!("../../../../testdata/formats/stats-v1.part");

/// Merges one partial state, and prints it.
struct PrintPartial;

impl Job for PrintPartial {
    type State = PartialReader;
    type Output = Vec<u8>;

    fn layout(&self, head: &mut dyn Head) -> Result<Layout> {
        let header = PartialHeader::detect(head)?.ok_or_else(|| Error::input("not a partial state"))?;
        Ok(Layout::from(Records::Lines).with_value(header))
    }

    fn start(&self, worker: &Worker<'_>) -> PartialReader {
        PartialReader::new(worker)
    }

    fn process(&self, reader: &mut PartialReader, batch: &Batch<'_>) -> Result<()> {
        reader.read(batch.get_layout_value().unwrap(), batch)
    }

    fn merge(&self, readers: Vec<PartialReader>) -> Result<Vec<u8>> {
        let (table, provenance) =
            PartialReader::merge(readers, &["in".into()])?.ok_or_else(|| Error::input("empty"))?;
        let mut out = Vec::new();
        provenance.check_complete()?;
        table.write(&provenance.options, Style { format: Format::Jsonl, terminal: false }, &mut out)?;
        Ok(out)
    }
}

fn print_partial(engine: &Engine, file: &[u8]) -> Result<Vec<u8>> {
    engine.run(&PrintPartial, &Input::bytes("in", file.to_vec()))
}

#[test]
fn every_truncation_and_every_changed_byte_is_an_error() {
    let engine = Engine::builder().inline().build().unwrap();
    assert!(!print_partial(&engine, SAMPLE).unwrap().is_empty());
    for offset in 0..SAMPLE.len() {
        assert!(print_partial(&engine, &SAMPLE[..offset]).is_err(), "truncated at {offset}");
        let mut changed = SAMPLE.to_vec();
        changed[offset] ^= 1 << (offset % 8);
        assert!(print_partial(&engine, &changed).is_err(), "changed at {offset}");
    }
}

#[test]
fn dropped_or_repeated_frame_is_an_error() {
    let engine = Engine::builder().inline().build().unwrap();
    let lines: Vec<_> = SAMPLE.lines_with_terminator().collect();
    for (index, repeat_count) in (0..lines.len()).flat_map(|index| [(index, 0), (index, 2)]) {
        let file = [lines[..index].concat(), lines[index].repeat(repeat_count), lines[index + 1..].concat()].concat();
        assert!(print_partial(&engine, &file).is_err(), "frame {index} {repeat_count} times");
    }
}

/// Checksums would stop nearly every mutation, so this mutates one frame's body and then recomputes them.
#[test]
fn any_frame_body_is_merged_or_rejected_without_panic() {
    let engine = Engine::builder().inline().build().unwrap();
    let read_line = |line| {
        let mut body = Vec::new();
        (read_frame(line, &mut body).unwrap().0, body)
    };
    let frames: Vec<_> = SAMPLE.lines_with_terminator().map(read_line).collect();
    let generate = |rng: &mut fastrand::Rng| {
        let index = rng.usize(..frames.len());
        let mut body = corrupt_bytes(rng, frames[index].1.clone(), b"\0\x01\x02\x7f\x80\xff");
        if let Some(byte) = rng.choice(&mut body) {
            *byte = rng.u8(..);
        }
        [vec![index as u8], body].concat()
    };
    check_property(1500, generate, |_, case| {
        let Some((&changed_index, changed_body)) = case.split_first() else { return };
        let (mut file, mut checksum_sum) = (Vec::new(), 0_u32);
        for (index, (kind, body)) in frames.iter().enumerate() {
            let mut body = if index == usize::from(changed_index) { changed_body } else { body };
            let mut prefix = Vec::new();
            if *kind == FrameKind::Trailer {
                crate::table::read_varint(&mut body);
                crate::table::write_varint(checksum_sum.into(), &mut prefix);
            }
            checksum_sum = checksum_sum.wrapping_add(write_frame(*kind, &[&prefix, body].concat(), &mut file));
        }
        if let Ok(rows) = print_partial(&engine, &file) {
            assert!(rows.is_empty() || rows.ends_with(b"}\n"));
        }
    });
}
