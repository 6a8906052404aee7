//! Rewrites grep's `-NUM` option, which clap cannot parse, as `--context=NUM`.

use std::ffi::OsString;

use clap::{Arg, Command};

/// Expands each `-NUM` in `args`, including those combined with other flags as in `-in3`. `command` identifies the
/// options that take a value, because their values are left unchanged.
pub fn expand_context_shorthand(args: Vec<OsString>, command: &Command) -> Vec<OsString> {
    // A subcommand's arguments are defined only when it is built, which most command lines need not pay for twice.
    let has_digit_option =
        |arg: &OsString| matches!(arg.as_encoded_bytes(), [b'-', rest @ ..] if rest.iter().any(u8::is_ascii_digit));
    if !args.iter().any(has_digit_option) {
        return args;
    }
    let mut command = command.clone();
    command.build();
    let takes_value = |is_option: &dyn Fn(&Arg) -> bool| {
        command
            .get_arguments()
            .any(|arg| is_option(arg) && arg.get_action().takes_values() && !arg.is_require_equals_set())
    };
    let (mut args, mut expanded) = (args.into_iter(), Vec::new());
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or_default();
        let following_value_count = if text == "--" {
            usize::MAX
        } else if let Some(name) = text.strip_prefix("--") {
            usize::from(takes_value(&|arg| arg.get_long() == Some(name)))
        } else if let Some(cluster) = text.strip_prefix('-') {
            let value_option_offset = cluster.find(|flag| takes_value(&|arg| arg.get_short() == Some(flag)));
            let (flags, value_option) = cluster.split_at(value_option_offset.unwrap_or(cluster.len()));
            let following_value_count = usize::from(value_option.len() == 1);
            if let Some(number) = flags.split(|flag: char| !flag.is_ascii_digit()).rfind(|digits| !digits.is_empty()) {
                expanded.push(format!("--context={number}").into());
                let other_options = flags.replace(|flag: char| flag.is_ascii_digit(), "") + value_option;
                expanded.extend((!other_options.is_empty()).then(|| format!("-{other_options}").into()));
                expanded.extend(args.by_ref().take(following_value_count));
                continue;
            }
            following_value_count
        } else {
            0
        };
        expanded.push(arg);
        expanded.extend(args.by_ref().take(following_value_count));
    }
    expanded
}
