//! The serialization of a number, which depends only on its value.
//!
//! A number is first stripped of trailing zeros after the point. It is then a varint of twice its scale, followed by
//! its units as a zigzag varint. If they exceed 64 bits, the first varint is odd, and the units are a length and that
//! many bytes of little-endian two's complement.

use dashu_int::IBig;

use crate::scan::Decimal;
use crate::table::{read_bytes, read_varint, write_bytes, write_varint};

/// The limits of a serialized number. The sum of the squares of any valid input is within them.
const MAX_SCALE: u64 = 4400;
const MAX_UNITS_SIZE: usize = 4096;

pub(super) fn write_units(mut units: i64, mut scale: u32, out: &mut Vec<u8>) {
    while scale > 0 && units % 10 == 0 {
        (units, scale) = (units / 10, scale - 1);
    }
    write_varint(u64::from(scale) << 1, out);
    write_varint(((units << 1) ^ (units >> 63)).cast_unsigned(), out);
}

pub(super) fn write_decimal(number: Decimal, out: &mut Vec<u8>) {
    let Decimal { units, scale } = number.normalize();
    match i64::try_from(&units) {
        Ok(units) => write_units(units, scale, out),
        Err(_) => {
            write_varint(u64::from(scale) << 1 | 1, out);
            write_bytes(&units.to_le_bytes(), out);
        }
    }
}

/// Takes a number off the front of `bytes`. Returns `None` if it is truncated or exceeds the limits.
#[inline]
pub(super) fn read_decimal(bytes: &mut &[u8]) -> Option<Decimal> {
    let head = read_varint(bytes).filter(|head| head >> 1 <= MAX_SCALE)?;
    let units = if head & 1 == 0 {
        let zigzag = read_varint(bytes)?;
        IBig::from((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    } else {
        IBig::from_le_bytes(read_bytes(bytes).filter(|units| units.len() <= MAX_UNITS_SIZE)?)
    };
    Some(Decimal { units, scale: (head >> 1) as u32 })
}
