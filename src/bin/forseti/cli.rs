//! The top level of the command line: the subcommands and the main help page.

use std::fmt::Write;

use clap::Subcommand;
use forseti::Result;

use crate::commands::jobs::JobCommand;
use crate::commands::{compare, cores, generate, grep, manual, simulate};
use crate::job::Status;
use crate::runner::run_job;
use crate::signals;
use crate::usage::parse_args;

/// The jobs of the Forseti paper, which the help lists separately, start at this one.
const FIRST_PAPER_JOB: &str = "wordmean";

const ABOUT: &str =
    "Counts, searches and summarises large files, rebalancing as it runs so that fast and slow cores finish together";

const AFTER_HELP: &str = "\
Examples:
  forseti wordcount --top 10 book.txt
  forseti freq -f 1 --top 10 access.log*
  forseti stats -g city -f temp -a count,mean,p99 weather.csv
  forseti compare --speeds 1,2,3 -- wordcount book.txt

Options follow the job's name. `forseti JOB --help` lists them, with an example. Sizes take K, M and G, in powers of \
1024. The exit status is 0 for success, 1 if grep selects nothing and 2 for an error. \
FORSETI_SIMD=avx2 or portable caps the instruction set.";

/// The jobs, and the tools around them.
#[derive(Debug, clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub enum Command {
    #[command(flatten)]
    Job(JobCommand),
    /// Time one job under each policy, on this machine
    #[command(after_help = "Example:\n  forseti compare --speeds 1,2,3 --report report.html -- wordcount big.txt")]
    Compare(compare::CompareArgs),
    /// Compare the policies in virtual time, at any size
    #[command(after_help = "Example:\n  forseti simulate --paper --report paper.html")]
    Simulate(simulate::SimulateArgs),
    /// List each allowed CPU with its class and measured speed
    #[command(after_help = "Example:\n  taskset -c 0-3 forseti cores")]
    Cores(cores::CoresArgs),
    /// Generate reproducible benchmark input
    #[command(after_help = "Example:\n  forseti generate text --size 1G --vocabulary 60000 > text.txt")]
    Generate(generate::GenerateArgs),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  forseti completions bash > ~/.local/share/bash-completion/completions/forseti")]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  forseti man | man -l -")]
    Man,
}

impl Command {
    pub fn run(&self) -> Result<Status> {
        // `run_job` installs its own handlers, because a job on tiny input does not need the thread.
        if !matches!(self, Command::Job(_)) {
            signals::install_handlers()?;
        }
        match self {
            Command::Job(job) => {
                let (job, common) = job.get_args();
                run_job(job, common)
            }
            Command::Compare(args) => args.run(),
            Command::Simulate(args) => args.run(),
            Command::Cores(args) => args.run(),
            Command::Generate(args) => args.run(),
            Command::Completions { shell } => manual::print_completions(*shell, build_definition()),
            Command::Man => manual::print_man_page(build_definition()),
        }
    }
}

/// The top-level command, without its subcommands.
fn build_root() -> clap::Command {
    clap::Command::new("forseti")
        .bin_name("forseti")
        .version(env!("CARGO_PKG_VERSION"))
        .max_term_width(110)
        .args_override_self(true)
        .after_help(AFTER_HELP)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

/// The whole command line, for parsing, completions and the manual.
fn build_definition() -> clap::Command {
    let cli = Command::augment_subcommands(build_root()).about(ABOUT).long_about(None);
    let (heading, literal) = (*cli.get_styles().get_header(), *cli.get_styles().get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    let mut group = "";
    for command in cli.get_subcommands() {
        let name = command.get_name();
        let own_group = match group {
            _ if !JobCommand::has_subcommand(name) => "Tools",
            _ if name == FIRST_PAPER_JOB => "The paper's jobs",
            "" => "Jobs",
            current => current,
        };
        if std::mem::replace(&mut group, own_group) != own_group {
            let _ = write!(template, "\n{heading}{group}:{heading:#}\n");
        }
        let _ = writeln!(template, "  {literal}{name:<18}{literal:#} {}", command.get_about().unwrap_or_default());
    }
    let _ = write!(template, "\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

/// Parses the process's arguments. If they ask for help or the version, prints it and exits.
pub fn parse_command() -> Result<Command> {
    let mut args = Vec::from_iter(std::env::args_os().skip(1));
    // Building the tools' options and the main help page would lengthen the start of every job.
    let is_job = args.first().and_then(|name| name.to_str()).is_some_and(JobCommand::has_subcommand);
    let definition = if is_job { JobCommand::augment_subcommands(build_root()) } else { build_definition() };
    if let Some(command) = args.first().filter(|&name| name == "grep").and_then(|name| definition.find_subcommand(name))
    {
        args = grep::expand_context_shorthand(args, command);
    }
    parse_args(definition, &args)
}
