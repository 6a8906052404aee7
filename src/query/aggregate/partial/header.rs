//! The first frame of a partial state, which holds the query.

use std::sync::Arc;

use super::frame::{MAGIC, build_corruption_error, build_truncation_error, read_frame};
use crate::Result;
use crate::input::Head;
use crate::query::aggregate::ranking::{SortOrder, TableOptions};
use crate::query::aggregate::schema::{KeyColumns, Schema, TableDefinition};
use crate::query::time::TimeSyntax;
use crate::scan::NumberSyntax;
use crate::table::{read_bytes, read_varint, write_bytes, write_varint};

/// The query of a partial state.
#[derive(Clone, Debug)]
pub struct PartialHeader {
    /// The frame's body. Partial states can be merged only if these are equal.
    pub(super) body: Arc<[u8]>,
    pub(super) description: String,
    pub(super) options: TableOptions,
    pub(super) schema: Arc<Schema>,
}

impl PartialHeader {
    /// Returns the header of a file, for [`Layout::with_value`](crate::input::Layout::with_value), or `None` if the
    /// file is not a partial state.
    pub fn detect(head: &mut dyn Head) -> Result<Option<PartialHeader>> {
        let mut len = MAGIC.len();
        loop {
            let bytes = head.peek(len)?;
            if !bytes.starts_with(MAGIC) {
                return Ok(None);
            }
            if let Some(end) = memchr::memchr(b'\n', bytes) {
                let mut body = Vec::new();
                read_frame(&bytes[..=end], &mut body)?;
                return PartialHeader::decode(&body).map(Some);
            }
            if bytes.len() < len {
                return Err(build_truncation_error());
            }
            len = 2 * bytes.len();
        }
    }

    pub(super) fn decode(body: &[u8]) -> Result<PartialHeader> {
        let mut reader = BodyReader(body);
        let parts = reader.read_all().filter(|_| reader.0.is_empty());
        let (description, options, definition, scales, zone) = parts.ok_or_else(build_corruption_error)?;
        let parse_scale = |scale: &String| (!scale.is_empty()).then(|| scale.parse()).transpose();
        let bucket_scales = scales.iter().map(parse_scale).collect::<Result<_>>()?;
        let definition =
            TableDefinition { bucket_scales, times: TimeSyntax::default().with_zone(&zone)?, ..definition };
        Ok(PartialHeader { body: body.into(), description, options, schema: Arc::new(Schema::new(definition)?) })
    }
}

pub(super) fn encode_header(description: &str, options: &TableOptions, definition: &TableDefinition) -> Vec<u8> {
    let mut body = Vec::new();
    let out = &mut body;
    let flags = [
        matches!(definition.keys, KeyColumns::Verbatim(_)),
        definition.numbers.decimal_comma,
        definition.numbers.thousands,
        options.reverse,
        options.fill,
        matches!(definition.keys, KeyColumns::TabSeparated(_)),
    ];
    write_bytes(description.as_bytes(), out);
    write_varint(flags.into_iter().rfold(0, |bits, flag| bits << 1 | u64::from(flag)), out);
    write_bytes(options.sort.as_ref().map_or("", SortOrder::get_name).as_bytes(), out);
    write_varint(options.decimals.map_or(0, |decimals| u64::from(decimals) + 1), out);
    write_bytes(definition.times.format_zone().as_bytes(), out);
    write_varint(definition.bucket_scales.len() as u64, out);
    for (name, scale) in definition.keys.get_names().iter().zip(&definition.bucket_scales) {
        write_bytes(name.as_bytes(), out);
        write_bytes(scale.as_ref().map(ToString::to_string).unwrap_or_default().as_bytes(), out);
    }
    write_varint(definition.field_names.len() as u64, out);
    definition.field_names.iter().for_each(|name| write_bytes(name.as_bytes(), out));
    write_varint(definition.calls.len() as u64, out);
    for (name, field) in &definition.calls {
        write_bytes(name.as_bytes(), out);
        write_varint(field.map_or(0, |field| field as u64 + 1), out);
    }
    body
}

/// The unread bytes of a frame's body.
pub(super) struct BodyReader<'a>(pub(super) &'a [u8]);

impl BodyReader<'_> {
    pub(super) fn read_integer(&mut self) -> Option<u64> {
        read_varint(&mut self.0)
    }

    /// Reads a number that is stored plus one, with zero for none.
    fn read_optional<T: TryFrom<u64>>(&mut self) -> Option<Option<T>> {
        self.read_integer()?.checked_sub(1).map(T::try_from).transpose().ok()
    }

    fn read_string(&mut self) -> Option<String> {
        String::from_utf8(read_bytes(&mut self.0)?.to_vec()).ok()
    }

    /// Reads a count and that many items. The list grows as items are read, so the count drives no allocation.
    pub(super) fn read_list<T>(&mut self, read_item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.read_integer()?).map(|_| read_item(self)).collect()
    }

    /// Reads a header: its description, options and definition, and the bucket scales and time zone as text.
    fn read_all(&mut self) -> Option<(String, TableOptions, TableDefinition, Vec<String>, String)> {
        let (description, bits) = (self.read_string()?, self.read_integer()?);
        let [is_verbatim, decimal_comma, thousands, reverse, fill, is_tab_separated] =
            std::array::from_fn(|bit| bits >> bit & 1 == 1);
        let sort = Some(self.read_string()?).filter(|name| !name.is_empty()).as_deref().map(SortOrder::parse);
        let options = TableOptions { sort, reverse, fill, decimals: self.read_optional()?, ..TableOptions::default() };
        let zone = self.read_string()?;
        let keys = self.read_list(|reader| reader.read_string().zip(reader.read_string()))?;
        let (mut names, scales): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        let keys = match (is_verbatim, is_tab_separated, names.len()) {
            (false, false, _) => KeyColumns::Fields(names),
            (true, false, 1) => KeyColumns::Verbatim(names.remove(0)),
            (false, true, 1) => KeyColumns::TabSeparated(names.remove(0)),
            _ => return None,
        };
        let definition = TableDefinition {
            field_names: self.read_list(BodyReader::read_string)?,
            calls: self.read_list(|reader| reader.read_string().zip(reader.read_optional()))?,
            numbers: NumberSyntax { decimal_comma, thousands },
            ..TableDefinition::new(keys)
        };
        Some((description, options, definition, scales, zone))
    }
}
