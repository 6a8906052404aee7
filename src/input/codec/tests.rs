//! Compares the parallel and serial decoders with the original text, `sirocco` with zlib-rs, and `mibz2` with
//! the `bzip2` crate.

use std::io::{self, Read, Write};
use std::sync::Arc;

use fastrand::Rng;
use flate2::Compression;
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use super::bzip2::Bzip2Index;
use super::encoded_lines::EncodedLineIndex;
use super::lz4_blocks::Lz4Index;
use super::member::{END_POSITION, MemberIndex, find_boundary};
use super::parallel::{ParallelDecoder, Task, TaskBudget, TaskScheduler};
use super::registry::{decompress, open_member_index};
use super::transcode::Transcoder;
use crate::fuzz::{check_property, choose_one, concat_random_tokens, corrupt_bytes};
use crate::input::buffer::{BufferPool, ByteStream};
use crate::input::signature::Codec;
use crate::input::storage::Storage;

fn generate_text(rng: &mut Rng, size: usize) -> Vec<u8> {
    let mut text = Vec::new();
    while text.len() < size {
        match rng.usize(..=text.len()) {
            start if rng.bool() => text.extend_from_within(start..text.len().min(start + rng.usize(..300))),
            _ => text.extend((0..rng.usize(..40)).map(|_| rng.alphanumeric() as u8)),
        }
    }
    text.truncate(size);
    text
}

fn encode_gzip(text: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn encode_bzip2(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn encode_lz4(text: &[u8], frame_info: FrameInfo) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(frame_info, Vec::new());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn create_storage(data: &[u8]) -> Arc<Storage> {
    Arc::new(Storage::Memory(data.to_vec().into()))
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

fn decode_serially(codec: Codec, data: &[u8]) -> io::Result<Vec<u8>> {
    read_all(decompress(Box::new(data), codec).unwrap())
}

/// Decodes with a thread for each task, and tasks that suspend after one buffer.
fn decode_in_parallel(codec: Codec, data: &[u8]) -> io::Result<Vec<u8>> {
    decode_with_tasks(codec, data, &TaskBudget::new(3, 0), &|task| drop(std::thread::spawn(task)))
}

fn decode_with_tasks(
    codec: Codec,
    data: &[u8],
    budget: &TaskBudget,
    submit: &(dyn Fn(Task) + Sync),
) -> io::Result<Vec<u8>> {
    match open_member_index(&create_storage(data), codec, || None) {
        Some(index) => decode_members(index, budget, submit),
        None => decode_serially(codec, data),
    }
}

fn decode_members(
    index: Arc<dyn MemberIndex>,
    budget: &TaskBudget,
    submit: &(dyn Fn(Task) + Sync),
) -> io::Result<Vec<u8>> {
    let (scheduler, buffers) = (TaskScheduler { budget, file_index: 0, submit }, BufferPool::default());
    let mut decoder = ParallelDecoder::new(index, 0..END_POSITION, Some(scheduler), &buffers)?;
    let mut buffer = buffers.take_buffer();
    while decoder.append_to(&mut buffer)? > 0 {}
    Ok(buffer.get_text().to_vec())
}

/// Returns at most a few bytes per read.
struct ShortReader<'a>(&'a [u8], Rng);

impl Read for ShortReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.1.usize(1..100).min(buffer.len());
        self.0.read(&mut buffer[..size])
    }
}

#[test]
fn gzip_agrees_with_zlib_rs_on_valid_and_corrupt_data() {
    let mut rng = Rng::with_seed(1);
    for iteration in 0..150 {
        let size = if iteration % 30 == 0 { 600_000 } else { rng.usize(..3000) };
        let text = generate_text(&mut rng, size);
        let valid = encode_gzip(&text, iteration % 10);
        let short_reader = Box::new(ShortReader(&valid, rng.fork()));
        assert!(read_all(decompress(short_reader, Codec::Gzip).unwrap()).unwrap() == text);

        for _ in 0..if size > 3000 { 2 } else { 20 } {
            let mut data = valid.clone();
            let index = rng.usize(1..data.len());
            if rng.usize(..4) == 0 {
                data.truncate(index)
            } else {
                data[index] ^= 1 << rng.usize(..8)
            }
            let expected = read_all(flate2::bufread::MultiGzDecoder::new(&data[..])).ok();
            assert!(decode_serially(Codec::Gzip, &data).ok() == expected, "iteration {iteration}, index {index}");
        }
    }
}

#[test]
fn gzip_history_survives_reads_of_any_size() {
    let mut rng = Rng::with_seed(4);
    let text = generate_text(&mut rng, 700_000);
    let data = encode_gzip(&text, 6).repeat(2);
    let sizes = [1, 2, 300, (32 << 10) - 1, 32 << 10, (32 << 10) + 1, 100_000, 1 << 20];
    for _ in 0..20 {
        let (mut reader, mut actual) = (decompress(Box::new(&data[..]), Codec::Gzip).unwrap(), Vec::new());
        loop {
            let mut buffer = vec![0; rng.choice(sizes).unwrap()];
            match reader.read(&mut buffer).unwrap() {
                0 => break,
                size => actual.extend_from_slice(&buffer[..size]),
            }
        }
        assert!(actual == text.repeat(2));
    }
}

#[test]
fn all_gzip_text_precedes_a_checksum_error() {
    let mut rng = Rng::with_seed(6);
    for size in [1, 3000, 32 << 10, (256 << 10) + 5, 700_000] {
        let text = generate_text(&mut rng, size);
        let mut data = encode_gzip(&text, 6).repeat(2);
        *data.iter_mut().nth_back(7).unwrap() ^= 1;
        let readers: [Box<dyn Read + Send>; 2] = [Box::new(&data[..]), Box::new(ShortReader(&data, rng.fork()))];
        for reader in readers {
            let mut actual = Vec::new();
            assert!(decompress(reader, Codec::Gzip).unwrap().read_to_end(&mut actual).is_err());
            assert!(actual == text.repeat(2), "{size}");
        }
    }
}

#[test]
fn reader_decodes_the_tasks_that_no_worker_starts() {
    let text = generate_text(&mut Rng::with_seed(7), 1000);
    let queue = parking_lot::Mutex::new(Vec::new());
    let data = encode_bzip2(&text).repeat(20);
    let actual = decode_with_tasks(Codec::Bzip2, &data, &TaskBudget::new(2, 0), &|task| queue.lock().push(task));
    assert!(actual.unwrap() == text.repeat(20));
    assert!(queue.lock().len() > 10);
}

#[test]
fn bzip2_block_with_long_runs_is_not_held_whole() {
    let text = Vec::from_iter((0..3000).flat_map(|number| format!("{number:<3000}\n").into_bytes()));
    let data = encode_bzip2(&text);
    assert!(decode_in_parallel(Codec::Bzip2, &data).unwrap() == text);
    let index = Bzip2Index::new(create_storage(&data));
    assert!(index.decode_whole_block(32).is_none());
    let index = Bzip2Index::new(create_storage(&encode_bzip2(&text[..100_000])));
    assert!(index.decode_whole_block(32).is_some());
}

#[test]
fn whole_bzip2_blocks_agree_with_the_serial_decoder_on_corrupt_data() {
    let mut rng = Rng::with_seed(5);
    let text = Vec::from_iter((0..20_000).map(|_| rng.alphanumeric() as u8));
    let valid = encode_bzip2(&text);
    assert!(decode_in_parallel(Codec::Bzip2, &valid).unwrap() == text);
    // The first 64 bytes hold the block's header, including the flag of a randomised block.
    for index in (4..64).chain((0..40).map(|_| rng.usize(64..valid.len()))) {
        let mut data = valid.clone();
        data[index] ^= 0x80;
        assert!(decode_in_parallel(Codec::Bzip2, &data).ok() == decode_serially(Codec::Bzip2, &data).ok(), "{index}");
    }
}

#[test]
fn gzip_members_stored_inside_members_are_not_boundaries() {
    let inner = encode_gzip(b"inner member\n", 6).repeat(20_000);
    let member = encode_gzip(&inner, 0);
    let data = member.repeat(3);
    assert!(decode_in_parallel(Codec::Gzip, &data).unwrap() == inner.repeat(3));

    let index = open_member_index(&create_storage(&data), Codec::Gzip, || None).unwrap();
    assert_eq!(find_boundary(&*index, member.len() as u64 - 2000).unwrap(), member.len() as u64);
}

#[test]
fn members_of_any_size_and_ratio_are_decoded_in_order() {
    let mut rng = Rng::with_seed(2);
    let incompressible = Vec::from_iter((0..600_000).map(|_| rng.u8(..)));
    let parts = [b"a".to_vec(), incompressible.clone(), vec![b'x'; 2_500_000], vec![], incompressible, b"z".to_vec()];
    let gzip = parts.iter().flat_map(|part| encode_gzip(part, 1)).collect();
    #[cfg(feature = "zstd")]
    let zstd = parts.iter().flat_map(|part| zstd::encode_all(&part[..], 1).unwrap()).collect();
    let files: Vec<(Codec, Vec<u8>)> = vec![
        (Codec::Gzip, gzip),
        #[cfg(feature = "zstd")]
        (Codec::Zstd, zstd),
    ];
    for (codec, mut data) in files {
        assert!(decode_in_parallel(codec, &data).unwrap() == parts.concat(), "{codec}");
        let budget = TaskBudget::new(2, usize::MAX);
        assert!(decode_with_tasks(codec, &data, &budget, &|task| task()).unwrap() == parts.concat(), "{codec}");
        assert!(decode_with_tasks(codec, &data, &budget, &drop).unwrap() == parts.concat(), "{codec}, dropped tasks");
        let index = data.len() - 1000;
        data.truncate(index);
        assert!(decode_in_parallel(codec, &data).is_err(), "{codec}");
    }
}

#[test]
fn lz4_blocks_of_any_size_are_decoded_in_order_and_verified() {
    let mut rng = Rng::with_seed(8);
    let incompressible = Vec::from_iter((0..700_000).map(|_| rng.u8(..)));
    let text = [generate_text(&mut rng, 300_000), incompressible].concat().repeat(5);
    for block_size in [BlockSize::Max64KB, BlockSize::Max256KB, BlockSize::Max4MB] {
        let mut data = encode_lz4(&text, FrameInfo::new().block_size(block_size).content_checksum(true));
        assert!(Lz4Index::parse(&create_storage(&data)).is_some());
        assert!(decode_in_parallel(Codec::Lz4, &data).unwrap() == text);
        assert!(decode_with_tasks(Codec::Lz4, &data, &TaskBudget::new(2, usize::MAX), &|task| task()).unwrap() == text);
        *data.iter_mut().nth_back(1000).unwrap() ^= 1;
        assert!(decode_in_parallel(Codec::Lz4, &data).is_err());
    }
}

#[test]
fn bzip2_markers_inside_a_block_are_not_boundaries() {
    // A block's header has a bitmap of the bytes that occur in it. With these bytes, it contains the block marker.
    let has_bit = |byte: &u8| 0x3141_5926_5359_u64 >> (47 - byte) & 1 == 1;
    let alphabet = Vec::from_iter((0..48).filter(has_bit));
    let text = Vec::from_iter(alphabet.iter().copied().cycle().take(2000));
    let data = encode_bzip2(&text).repeat(5);
    let index = open_member_index(&create_storage(&data), Codec::Bzip2, || None).unwrap();
    assert!(index.find_candidate(5..data.len() as u64 / 5).unwrap().is_some(), "expected a false candidate");
    assert!(decode_in_parallel(Codec::Bzip2, &data).unwrap() == text.repeat(5));
}

#[test]
fn bzip2_stream_checksum_detects_an_error_that_block_checksums_miss() {
    let text = generate_text(&mut Rng::with_seed(3), 350_000);
    let mut data = encode_bzip2(&text);
    assert!(decode_in_parallel(Codec::Bzip2, &data).unwrap() == text);
    let index = data.len() - 3;
    data[index] ^= 1;
    assert!(decode_in_parallel(Codec::Bzip2, &data).unwrap_err().to_string().contains("checksum"));
}

#[test]
fn parallel_and_serial_decoders_agree_on_every_corrupt_or_truncated_file() {
    let files = [
        (Codec::Bzip2, [encode_bzip2(b"one\n"), encode_bzip2(b""), encode_bzip2(b"two\n")].concat()),
        (Codec::Xz, include_bytes!("../../../testdata/two-streams.xz").to_vec()),
        (Codec::Lz4, encode_lz4(&b"one\n".repeat(20), FrameInfo::new().content_checksum(true).content_size(Some(80)))),
    ];
    for (codec, valid) in files {
        for index in 4..valid.len() {
            let mut corrupt = valid.clone();
            corrupt[index] ^= 1 << (index % 8);
            for data in [&corrupt, &valid[..index]] {
                assert_eq!(decode_in_parallel(codec, data).ok(), decode_serially(codec, data).ok(), "{codec}, {index}");
            }
        }
    }
}

/// Returns up to three concatenated members from `encode`, with a few bytes replaced.
fn generate_corrupt_members(rng: &mut Rng, encode: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let members = (0..rng.usize(1..4)).flat_map(|_| encode(&generate_text(&mut rng.fork(), rng.usize(..200))));
    let data = Vec::from_iter(members);
    corrupt_bytes(rng, data, b"\0\x01\x1f\x8b\xff")
}

#[test]
fn any_gzip_data_that_zlib_rs_accepts_has_the_same_text() {
    let generate = |rng: &mut Rng| {
        let level = rng.u32(..10);
        generate_corrupt_members(rng, |text| encode_gzip(text, level))
    };
    check_property(200, generate, |rng, data| {
        let actual = read_all(decompress(Box::new(ShortReader(data, rng.fork())), Codec::Gzip).unwrap()).ok();
        assert_eq!(actual, decode_serially(Codec::Gzip, data).ok());
        // The converse does not hold, because zlib-rs rejects the zero padding that gzip allows.
        if let Ok(expected) = read_all(flate2::bufread::MultiGzDecoder::new(data)) {
            assert_eq!(actual, Some(expected));
        }
    });
}

#[test]
fn any_compressed_data_decodes_the_same_in_parallel_and_serially() {
    let generate = |rng: &mut Rng| match rng.u8(..5) {
        0 => generate_corrupt_members(rng, encode_bzip2),
        1 => generate_corrupt_members(rng, |_| include_bytes!("../../../testdata/two-streams.xz").to_vec()),
        2 => generate_corrupt_members(rng, |text| {
            encode_lz4(text, FrameInfo::new().content_checksum(text.len() % 2 == 0))
        }),
        #[cfg(feature = "zstd")]
        3 => generate_corrupt_members(rng, |text| zstd::encode_all(text, 1).unwrap()),
        _ => generate_corrupt_members(rng, |text| encode_gzip(text, 6)),
    };
    check_property(100, generate, |_, data| {
        let codec = match data {
            [0x1f, 0x8b, ..] => Codec::Gzip,
            [b'B', b'Z', b'h', ..] => Codec::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Codec::Xz,
            [0x04, 0x22, 0x4d, 0x18, ..] => Codec::Lz4,
            #[cfg(feature = "zstd")]
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Codec::Zstd,
            _ => return,
        };
        assert_eq!(decode_in_parallel(codec, data).ok(), decode_serially(codec, data).ok(), "{codec}");
    });
}

#[test]
fn any_encoded_text_is_transcoded_in_pieces_as_it_is_whole() {
    let generate = |rng: &mut Rng| {
        let text = concat_random_tokens(rng, &["a", "\n", "é", "語", "😀", "\u{feff}"], 100);
        let utf16_bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        corrupt_bytes(rng, utf16_bytes, b"\0\x81\xd8\xfe\xff")
    };
    check_property(300, generate, |rng, data| {
        let encodings =
            [encoding_rs::UTF_16LE, encoding_rs::SHIFT_JIS, encoding_rs::GB18030, encoding_rs::WINDOWS_1252];
        let encoding = choose_one(rng, &encodings);
        let (expected, _, is_invalid) = encoding.decode(data);
        let expected = (!is_invalid).then_some(expected.as_bytes());
        let transcoder = Transcoder::new(io::BufReader::new(ShortReader(data, rng.fork())), encoding.new_decoder());
        assert_eq!(read_all(transcoder).ok().as_deref(), expected);

        let index = EncodedLineIndex::new(&create_storage(data), encoding).unwrap();
        let read_in_pieces = |rng: &mut Rng| {
            let (mut text, mut position, mut buffer) = (Vec::new(), 0, [0; 100]);
            while position != END_POSITION {
                let (mut reader, stop) = (index.open_reader(position)?, position + rng.u64(1..20));
                while let size @ 1.. = reader.read_until(&mut buffer[..rng.usize(1..100)], stop)? {
                    text.extend_from_slice(&buffer[..size]);
                }
                position = reader.get_position();
            }
            io::Result::Ok(text)
        };
        assert_eq!(read_in_pieces(rng).ok().as_deref(), expected);
    });
}

#[test]
fn encoded_lines_are_transcoded_in_parallel() {
    let mut rng = Rng::with_seed(9);
    // In UTF-16, U+0A05 next to U+0100 contains a line feed at an odd offset.
    let tokens = ["word ", "\n", "\u{a05}", "\u{100}", "😀", "\n\u{feff}"];
    let text = String::from_iter((0..600_000).map(|_| rng.choice(tokens).unwrap()));
    for convert_unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let data = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(convert_unit));
        let index = EncodedLineIndex::new(&create_storage(&data), encoding_rs::WINDOWS_1252).unwrap();
        assert!(decode_members(Arc::new(index), &TaskBudget::new(2, 0), &|task| task()).unwrap() == text.as_bytes());
    }
}
