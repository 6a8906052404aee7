//! Parses columns of decimal numbers exactly: `21.5` is 215 tenths, never the nearest binary fraction.
//!
//! Decimals without an exponent are parsed several at a time in vector registers. The rest are parsed one by one, and
//! only those of more than 18 digits need big integers.

mod column;
mod decimal;
mod literal;
mod swar;
mod syntax;
#[cfg(test)]
mod tests;

pub use column::{Number, Numbers};
pub use decimal::Decimal;
pub(crate) use decimal::{POWERS_OF_TEN, Quotient, ShortestFloat};
pub use literal::parse_leading_integer;
pub use syntax::NumberSyntax;
pub(crate) use syntax::is_missing;
