//! The serialization of spill files and partial states: varints, and records of a key and a payload.
//!
//! A varint is unsigned LEB128. A record is the lengths of its key and its payload, as varints, and then both. A page
//! is a sequence of whole records.

use super::bytes::append_prefix;

/// Appends `value` as a varint.
#[inline]
pub(crate) fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Takes a varint off the front of `bytes`. Returns `None` if it is truncated or too long.
#[inline]
pub(crate) fn read_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Appends the length of `bytes`, and then `bytes`.
#[inline]
pub(crate) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// Takes what [`write_bytes`] wrote off the front of `bytes`.
#[inline]
pub(crate) fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::try_from(read_varint(bytes)?).ok()?;
    bytes.split_off(..len)
}

/// A record that is being appended to a page: first its key, then its payload.
pub(super) struct RecordHeader {
    start: usize,
}

impl RecordHeader {
    /// The header's size if both lengths are below 128.
    const MIN_SIZE: usize = 2;

    /// Reserves the header at the end of `page`.
    #[inline(always)]
    pub(super) fn reserve(page: &mut Vec<u8>) -> RecordHeader {
        page.extend_from_slice(&[0; RecordHeader::MIN_SIZE]);
        RecordHeader { start: page.len() - RecordHeader::MIN_SIZE }
    }

    /// Returns all that was appended to `page` since the header.
    #[inline(always)]
    pub(super) fn get_body<'a>(&self, page: &'a [u8]) -> &'a [u8] {
        &page[self.start + RecordHeader::MIN_SIZE..]
    }

    /// Removes the record from `page`.
    #[inline(always)]
    pub(super) fn discard(self, page: &mut Vec<u8>) {
        page.truncate(self.start);
    }

    /// Completes the record, of whose body the first `key_len` bytes are the key.
    #[inline(always)]
    pub(super) fn finish(self, key_len: usize, page: &mut Vec<u8>) {
        let payload_len = self.get_body(page).len() - key_len;
        if key_len | payload_len < 0x80 {
            page[self.start..][..RecordHeader::MIN_SIZE].copy_from_slice(&[key_len as u8, payload_len as u8]);
        } else {
            let end = page.len();
            write_varint(key_len as u64, page);
            write_varint(payload_len as u64, page);
            let header: Vec<u8> = page.drain(end..).collect();
            page.splice(self.start..self.start + RecordHeader::MIN_SIZE, header);
        }
    }
}

/// A key and a payload, borrowed from a page.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The page, from the start of the record.
    bytes: &'a [u8],
    key_start: usize,
    key_end: usize,
    len: usize,
}

impl<'a> Record<'a> {
    /// Parses the record at the start of `bytes`. Returns `None` if there is no whole one.
    #[inline(always)]
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Record<'a>> {
        let (key_start, key_len, payload_len) = match *bytes {
            [key_len, payload_len, ..] if key_len | payload_len < 0x80 => (2, key_len.into(), payload_len.into()),
            _ => {
                let mut rest = bytes;
                let [key_len, payload_len] = [(); 2].map(|()| usize::try_from(read_varint(&mut rest)?).ok());
                (bytes.len() - rest.len(), key_len?, payload_len?)
            }
        };
        let key_end = key_start.checked_add(key_len)?;
        let len = key_end.checked_add(payload_len)?;
        (len <= bytes.len()).then_some(Record { bytes, key_start, key_end, len })
    }

    /// Takes a record off the front of `page`.
    #[inline(always)]
    pub(super) fn take(page: &mut &'a [u8]) -> Option<Record<'a>> {
        let record = Record::parse(page)?;
        *page = &page[record.len..];
        Some(record)
    }

    /// The bytes by which records are sorted or grouped.
    #[inline]
    pub fn key(&self) -> &'a [u8] {
        &self.bytes[self.key_start..self.key_end]
    }

    /// The bytes that accompany the key.
    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        &self.bytes[self.key_end..self.len]
    }

    /// The key and the rest of the page after it, which lets a short key be loaded or copied at a fixed length.
    #[inline]
    pub(crate) fn padded_key(&self) -> &'a [u8] {
        &self.bytes[self.key_start..]
    }

    #[inline]
    pub(super) fn key_len(&self) -> usize {
        self.key_end - self.key_start
    }

    /// The size of the serialized record.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The serialized record.
    #[inline]
    pub(super) fn as_bytes(&self) -> &'a [u8] {
        &self.bytes[..self.len]
    }

    /// Appends the serialized record to `page`.
    #[inline(always)]
    pub(crate) fn append_to(&self, page: &mut Vec<u8>) {
        append_prefix(self.bytes, self.len, page);
    }
}

/// Returns the records of a page.
#[inline]
pub(super) fn read_records(mut page: &[u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || Record::take(&mut page))
}
