//! Parsers for the values that several options take.

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// The value of an option that is on, off, or decided by the command.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Switch {
    Auto,
    On,
    Off,
}

/// Parses one of the names in `choices`. The library's enums do not depend on clap, so they cannot derive this.
pub fn parse_choice<T: Copy + Send + Sync>(choices: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| name))
        .map(|chosen| choices.iter().find(|(name, _)| *name == chosen).expect("clap has checked the name").1)
}

/// Parses the argument of `-d`.
pub fn parse_separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        b"\\t" => Ok(b'\t'),
        b"\\0" => Ok(0),
        [b'\\', b'x', _, _] => {
            u8::from_str_radix(&text[2..], 16).map_err(|_| "expected two hexadecimal digits after \\x")
        }
        _ => Err("a separator is one byte, \\t for a tab, or a code such as \\x01"),
    }
}

/// The value of an option that cannot be repeated, if it was given. A second value would otherwise replace the first.
pub fn get_single<'a, T>(values: &'a [T], flag: &str) -> forseti::Result<Option<&'a T>> {
    match values {
        [_, _, ..] => Err(forseti::Error::setting(format_args!("{flag} can be given only once"))),
        _ => Ok(values.first()),
    }
}
