//! Parses a command line, and rewrites clap's usage errors as one line that says how to fix the command.

use std::error::Error as _;
use std::ffi::OsString;
use std::num::{IntErrorKind, ParseIntError};

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, FromArgMatches};
use forseti::{Error, Result};

/// Parses `args`, which do not include the program's name. If they ask for help or the version, prints it and exits.
pub fn parse_args<T: FromArgMatches>(definition: Command, args: &[OsString]) -> Result<T> {
    let mut definition = definition.no_binary_name(true);
    let result =
        definition.try_get_matches_from_mut(args).and_then(|mut matches| T::from_arg_matches_mut(&mut matches));
    result.map_err(|error| {
        if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            error.exit();
        }
        definition.build();
        let args = Vec::from_iter(args.iter().map(|arg| arg.display().to_string()));
        let (mut command, mut args) = (&definition, &args[..]);
        while let Some(subcommand) = args.first().and_then(|name| command.find_subcommand(name)) {
            (command, args) = (subcommand, &args[1..]);
        }
        Error::setting(UsageError { error, command, args }.format_message())
    })
}

struct UsageError<'a> {
    error: clap::Error,
    /// The innermost subcommand that was named.
    command: &'a Command,
    /// The arguments after that subcommand's name.
    args: &'a [String],
}

impl UsageError<'_> {
    fn format_message(&self) -> String {
        let arg = self.get_context(ContextKind::InvalidArg).join(" and ");
        let value = self.get_context(ContextKind::InvalidValue).concat();
        let integer_error = self.error.source().and_then(|source| source.downcast_ref::<ParseIntError>());
        match self.error.kind() {
            ErrorKind::UnknownArgument if arg.starts_with('-') => self.describe_unknown_option(&arg),
            ErrorKind::UnknownArgument => format!("unexpected argument '{arg}'; {}", self.refer_to_help()),
            ErrorKind::InvalidSubcommand => self.describe_unknown_subcommand(),
            ErrorKind::MissingRequiredArgument => {
                let position = if self.takes_command() { " after --" } else { "" };
                format!("{} needs {arg}{position}; {}", self.command.get_name(), self.refer_to_help())
            }
            ErrorKind::TooManyValues => format!("'{arg}' takes no value, but got '{value}'"),
            _ if let Some(error) = integer_error => {
                format!("invalid value '{value}' for '{arg}': {}", describe_integer_error(error))
            }
            _ => self.flatten_clap_message(),
        }
    }

    /// Clap suggests `-- -x` for every unknown option, which would make it a file name.
    fn describe_unknown_option(&self, option: &str) -> String {
        // Clap reports only the first unknown letter of a cluster such as `-top`.
        let contains_option = |arg: &String| match option.strip_prefix("--") {
            Some(_) => arg.starts_with(option),
            None => arg.starts_with('-') && !arg.starts_with("--") && arg.contains(&option[1..]),
        };
        let index = self.args.iter().position(contains_option);
        let arg = index.map_or(option, |index| &self.args[index]);
        let previous = index.and_then(|index| self.args[..index].last());

        if let Some(previous) = previous
            && self.find_option(previous).is_some_and(|option| option.get_action().takes_values())
        {
            return format!("'{previous}' needs a value; if that is '{arg}', write {previous}={arg}");
        }
        if self.find_option(&format!("-{arg}")).is_some() {
            return format!("unknown option '{arg}'; did you mean '-{arg}'?");
        }
        let hint = match &self.get_context(ContextKind::SuggestedArg)[..] {
            _ if option == "--version" => "`forseti --version` prints the version".to_owned(),
            _ if self.command.has_subcommands() && self.command.get_name() == "forseti" => {
                "options follow the job's name".to_owned()
            }
            [similar, ..] => format!("did you mean '{similar}'?"),
            [] if self.takes_command() && !self.args.iter().any(|arg| arg == "--") => {
                "the command to run and its options go after --".to_owned()
            }
            [] if self.command.get_name() == "grep" => {
                format!("{}, and -e takes a pattern that starts with '-'", self.refer_to_help())
            }
            [] => self.refer_to_help(),
        };
        format!("unknown option '{option}'; {hint}")
    }

    fn describe_unknown_subcommand(&self) -> String {
        let name = self.get_context(ContextKind::InvalidSubcommand).concat();
        // The most similar name is last.
        match self.get_context(ContextKind::SuggestedSubcommand).last() {
            Some(similar) => format!("unknown command '{name}'; did you mean '{similar}'?"),
            None => {
                let command = if self.command.get_name() == "help" { "forseti" } else { self.get_invocation() };
                format!("unknown command '{name}'; `{command} --help` lists the choices")
            }
        }
    }

    /// Returns clap's description and tips on one line, without the usage that follows them.
    fn flatten_clap_message(&self) -> String {
        let text = self.error.to_string();
        let paragraphs = text
            .trim_start_matches("error: ")
            .split("\n\n")
            .take_while(|paragraph| !paragraph.starts_with("Usage:") && !paragraph.starts_with("For more information"))
            .map(|paragraph| Vec::from_iter(paragraph.lines().map(str::trim)).join(" "));
        Vec::from_iter(paragraphs).join("; ")
    }

    fn refer_to_help(&self) -> String {
        format!("see `{} --help`", self.get_invocation())
    }

    fn get_invocation(&self) -> &str {
        self.command.get_bin_name().unwrap_or("forseti")
    }

    fn get_context(&self, kind: ContextKind) -> Vec<&str> {
        match self.error.get(kind) {
            Some(ContextValue::String(value)) => vec![value],
            Some(ContextValue::Strings(values)) => values.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// Finds the option that is written exactly as `text`, in its long or short form.
    fn find_option(&self, text: &str) -> Option<&Arg> {
        self.command.get_arguments().find(|option| {
            option.get_long().is_some_and(|long| text == format!("--{long}"))
                || option.get_short().is_some_and(|short| text == format!("-{short}"))
        })
    }

    /// Whether the last arguments are another command line, as for `pipe` and `compare`.
    fn takes_command(&self) -> bool {
        self.command.get_positionals().any(|arg| arg.is_last_set() || arg.is_trailing_var_arg_set())
    }
}

/// The standard messages refer to digits and to Rust types.
fn describe_integer_error(error: &ParseIntError) -> &'static str {
    match error.kind() {
        IntErrorKind::Zero => "expected at least 1",
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => "the number is too large",
        _ => "expected a whole number, such as 10",
    }
}
