//! `forseti completions` and `forseti man`.

use std::io::{self, Write};

use clap::{Arg, Args, Command, Subcommand};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use forseti::Result;

use super::jobs::JobCommand;
use crate::args::common::CommonArgs;
use crate::args::input::ReadArgs;
use crate::job::Status;
use crate::output::Output;

pub fn print_completions(shell: Shell, mut definition: Command) -> Result<Status> {
    // The generator panics if it cannot write, so it is given memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition, "forseti", &mut script);
    print(&script)
}

/// Prints one page, with a section for each command and one for the options that the jobs have in common.
pub fn print_man_page(definition: Command) -> Result<Status> {
    let mut top = definition.disable_help_subcommand(true);
    top.build();
    let mut page = Vec::new();
    let whole = Man::new(top.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    write_section("description", top.clone(), &mut page)?;

    let common = CommonArgs::augment_args(ReadArgs::augment_args(Command::new("JOB")));
    let is_common = |option: &Arg| common.get_arguments().any(|other| other.get_id() == option.get_id());
    write_section(
        "options of every job",
        common.clone().disable_help_flag(true).help_template("{all-args}"),
        &mut page,
    )?;
    for command in top.get_subcommands() {
        let name = command.get_name();
        let hide_common = |option: Arg| {
            if JobCommand::has_subcommand(name) && is_common(&option) { option.hide(true) } else { option }
        };
        write_section(name, command.clone().mut_args(hide_common), &mut page)?;
        for kind in command.get_subcommands() {
            write_section(&format!("{name} {}", kind.get_name()), kind.clone(), &mut page)?;
        }
    }
    print(&page)
}

/// Writes a command's help as it stands, narrow enough for a manual's margin.
fn write_section(title: &str, command: Command, page: &mut Vec<u8>) -> io::Result<()> {
    let help = command.term_width(72).render_long_help().to_string();
    let mut section = Roff::new();
    section.control("SH", [title.to_uppercase().as_str()]).control("nf", []);
    help.lines().for_each(|line| _ = section.text([roman(line)]));
    section.control("fi", []).to_writer(page)
}

fn print(text: &[u8]) -> Result<Status> {
    let mut out = Output::open(None)?;
    out.write_all(text)?;
    out.finish()?;
    Ok(Status::Success)
}
