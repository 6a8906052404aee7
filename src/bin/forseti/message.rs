//! Notes and errors on standard error.

use std::fmt::Display;
use std::io::Write;

use forseti::Error;

/// Prints one line. Control characters are escaped, because `text` can contain file names and cells.
pub fn print_note(text: impl Display) {
    let mut line = String::from("forseti: ");
    for character in text.to_string().chars() {
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line.push('\n');
    // A failure to write to standard error cannot be reported.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub fn print_error(error: &Error) {
    print_note(format_error(error));
}

/// `error`, followed by its hint.
pub fn format_error(error: &Error) -> String {
    match error.hint() {
        Some(hint) => format!("{error} ({})", format_hint(hint)),
        None => error.to_string(),
    }
}

/// Replaces each setting that `hint` names in backticks with its flag: `max_record` becomes `--max-record`.
fn format_hint(hint: &str) -> String {
    let parts = hint.split('`').enumerate();
    parts
        .map(|(index, part)| if index % 2 == 1 { format!("--{}", part.replace('_', "-")) } else { part.into() })
        .collect()
}
