//! Random access to the independently decodable members of a compressed file.

use std::io::{self, Read};
use std::ops::Range;

/// The position of a reader that has decoded the last member.
pub(in crate::input) const END_POSITION: u64 = u64::MAX;

/// The default number of compressed bytes that one task decodes.
pub(super) const TASK_SIZE: u64 = 512 << 10;

/// The most output that a task holds, unless memory is short. This covers a block of `xz -6`.
pub(super) const MAX_TASK_OUTPUT_SIZE: usize = 32 << 20;

/// The most output that is decoded only to test a position.
const MAX_TRIAL_OUTPUT_SIZE: usize = 32 << 20;

pub(super) type BoxedReader<'a> = Box<dyn Read + Send + 'a>;

/// Decodes consecutive members. A *position* is an offset in the compressed file.
pub(in crate::input) trait MemberReader: Send {
    /// Decodes into `output`, which is not empty. Returns 0 at the first boundary between members whose position is at
    /// least `stop`, once the checksums before it have been verified.
    fn read_until(&mut self, output: &mut [u8], stop: u64) -> io::Result<usize>;

    /// Returns the position of the next member if `read_until` has just returned 0, and a lower bound otherwise.
    fn get_position(&self) -> u64;

    /// Returns the size of an `output` into which `read_until` would decode the next member without a copy, if that member
    /// starts before `stop` and the size is at most `max_size`.
    fn find_direct_output_size(&self, _stop: u64, _max_size: usize) -> Option<usize> {
        None
    }

    /// Returns the running value of a checksum that covers several members, if the format has one.
    fn get_stream_checksum(&self) -> Option<u32> {
        None
    }

    /// Supplies that checksum for the members before this reader's first one.
    fn resume_stream_checksum(&mut self, _previous_checksum: Option<u32>) {}
}

/// Finds the members of one file.
pub(in crate::input) trait MemberIndex: Send + Sync {
    /// Returns the first position in `range` at which a member may start. It can be a false positive, since a magic
    /// number can also occur inside a member.
    fn find_candidate(&self, range: Range<u64>) -> io::Result<Option<u64>>;

    /// Starts decoding at `position`, which is 0 or a candidate.
    fn open_reader(&self, position: u64) -> io::Result<Box<dyn MemberReader>>;

    /// Removes `range` of the file from the resident set, if the file is mapped.
    fn release_pages(&self, _range: Range<u64>) {}

    /// Returns how many compressed bytes one task should decode.
    fn get_task_size(&self) -> u64 {
        TASK_SIZE
    }

    /// Returns a check of the whole file's text, if its members cannot be verified separately.
    fn create_content_check(&self) -> Option<Box<dyn ContentCheck>> {
        None
    }

    /// Returns whether a range of the members can be decoded and verified without the others.
    fn is_divisible(&self) -> bool {
        self.create_content_check().is_none()
    }
}

/// Verifies the text of a whole file, which it receives in order.
pub(in crate::input) trait ContentCheck: Send {
    fn add_text(&mut self, text: &[u8]);

    fn verify(&self) -> io::Result<()>;
}

/// Returns whether there is a member after the first one, which must be short enough to test.
pub(in crate::input) fn has_several_members(index: &dyn MemberIndex, file_size: u64) -> io::Result<bool> {
    Ok(decode_and_discard(index, 0..1)?.is_some_and(|position| position < file_size))
}

/// Returns the position of the first member at or after `offset`, without decoding the members before it.
///
/// A candidate is accepted if the next [`TASK_SIZE`] bytes decode without an error. That rejects compressed data that
/// is stored inside a member, since gzip and zstd interrupt stored data with a block header at least every 128 KiB.
pub(in crate::input) fn find_boundary(index: &dyn MemberIndex, mut offset: u64) -> io::Result<u64> {
    if offset == 0 {
        return Ok(0);
    }
    while let Some(candidate) = index.find_candidate(offset..END_POSITION)? {
        match decode_and_discard(index, candidate..candidate + TASK_SIZE) {
            Ok(_) => return Ok(candidate),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => offset = candidate + 1,
            Err(error) => return Err(error),
        }
    }
    Ok(END_POSITION)
}

/// Decodes the members that start in `range` and returns the position after them, unless their output is too large.
fn decode_and_discard(index: &dyn MemberIndex, range: Range<u64>) -> io::Result<Option<u64>> {
    let (mut reader, mut buffer) = (index.open_reader(range.start)?, vec![0; 256 << 10]);
    let mut output_size = 0;
    while output_size < MAX_TRIAL_OUTPUT_SIZE {
        match reader.read_until(&mut buffer, range.end)? {
            0 => return Ok(Some(reader.get_position())),
            size => output_size += size,
        }
    }
    Ok(None)
}
