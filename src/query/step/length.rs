//! The step that replaces a field by its length.

use std::str::FromStr;

use super::assignment::parse_assignment;
use super::operator::{Downstream, Operator, Step, StepBatch, StepOutput};
use crate::format::Field;
use crate::query::values::ValueSyntax;
use crate::{Error, Result, scan};

const EXPECTED_FORM: &str = "FIELD=chars, FIELD=words or FIELD=bytes";

/// Replaces a field by its length. It is parsed from `FIELD=chars`, `FIELD=words` or `FIELD=bytes`.
///
/// A character is a Unicode scalar value or an invalid byte, and words are separated by ASCII whitespace. An absent
/// field stays absent.
#[derive(Clone, Debug)]
pub struct Length {
    field: Field,
    unit: LengthUnit,
}

#[derive(Clone, Copy, Debug)]
enum LengthUnit {
    Chars,
    Words,
    Bytes,
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Length> {
        let (field, unit) = parse_assignment(text, EXPECTED_FORM)?;
        let unit = match unit.trim() {
            "chars" => LengthUnit::Chars,
            "words" => LengthUnit::Words,
            "bytes" => LengthUnit::Bytes,
            unit => return Err(Error::setting(format_args!("unknown unit {unit:?}; expected {EXPECTED_FORM}"))),
        };
        Ok(Length { field, unit })
    }
}

impl Step for Length {
    fn get_field(&self) -> &Field {
        &self.field
    }

    fn describe(&self) -> String {
        format!("length {}={:?}", self.field, self.unit)
    }

    fn create_operator(&self, field_index: usize, _syntax: &ValueSyntax) -> Result<Box<dyn Operator>> {
        Ok(Box::new(LengthOperator { field_index, unit: self.unit }))
    }
}

fn count_chars(text: &[u8]) -> u64 {
    match simdutf8::basic::from_utf8(text) {
        Ok(text) => text.chars().count() as u64,
        Err(_) => {
            text.utf8_chunks().map(|chunk| chunk.valid().chars().count() + chunk.invalid().len()).sum::<usize>() as u64
        }
    }
}

#[derive(Debug)]
struct LengthOperator {
    field_index: usize,
    unit: LengthUnit,
}

impl Operator for LengthOperator {
    fn apply(&mut self, rows: &mut StepBatch<'_>, _: &mut Downstream<'_>) -> Result<StepOutput> {
        rows.rewrite(self.field_index, |_, cell, output| {
            let length = match self.unit {
                LengthUnit::Chars => count_chars(cell),
                LengthUnit::Words => scan::count_words(cell),
                LengthUnit::Bytes => cell.len() as u64,
            };
            output.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
            Ok(())
        });
        Ok(StepOutput::InPlace)
    }
}
