//! grep's `--include`, `--exclude` and `--exclude-dir`.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command};
use forseti::input::PathEntry;
use globset::{GlobBuilder, GlobMatcher};

/// The relative order of `--include` and `--exclude` matters, and clap's derive macro would discard it.
#[derive(Clone, Debug)]
pub struct GlobArgs {
    /// In command-line order, each with whether it includes.
    file_globs: Vec<(GlobMatcher, bool)>,
    excluded_directories: Vec<GlobMatcher>,
}

impl GlobArgs {
    /// Returns whether `entry` is searched, by GNU grep's rules.
    pub fn accepts_entry(&self, entry: &PathEntry<'_>) -> bool {
        let is_match = |glob: &GlobMatcher| {
            // `.` and `..` have no name, and are never excluded.
            entry
                .path
                .file_name()
                .is_some_and(|name| glob.is_match(name) || (entry.is_named && matches_suffix(glob, entry.path)))
        };
        if entry.is_directory {
            return !self.excluded_directories.iter().any(is_match);
        }
        match self.file_globs.iter().rfind(|(glob, _)| is_match(glob)) {
            Some(&(_, includes)) => includes,
            None => self.file_globs.first().is_none_or(|&(_, includes)| !includes),
        }
    }
}

/// Returns whether `glob` matches the last components of `path`, for any number of components.
fn matches_suffix(glob: &GlobMatcher, path: &Path) -> bool {
    (0..path.iter().count()).any(|skipped_count| glob.is_match(path.iter().skip(skipped_count).collect::<PathBuf>()))
}

fn parse_glob(text: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(text.trim_end_matches('/')).build()?.compile_matcher())
}

impl clap::Args for GlobArgs {
    fn augment_args(command: Command) -> Command {
        let options = [
            ("include", "Search only the files whose name matches; may be repeated"),
            ("exclude", "Skip the files whose name matches; the last matching --include or --exclude decides"),
            ("exclude-dir", "Skip the directories whose name matches; may be repeated"),
        ];
        command.args(options.map(|(name, help)| {
            let option = Arg::new(name).long(name).value_name("GLOB").help(help).help_heading("Input");
            option.action(ArgAction::Append).value_parser(parse_glob)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        GlobArgs::augment_args(command)
    }
}

impl clap::FromArgMatches for GlobArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<GlobArgs, clap::Error> {
        let get_globs = |name| matches.get_many::<GlobMatcher>(name).into_iter().flatten().cloned();
        let mut file_globs = Vec::new();
        for (name, includes) in [("include", true), ("exclude", false)] {
            let indices = matches.indices_of(name).into_iter().flatten();
            file_globs.extend(indices.zip(get_globs(name)).map(|(index, glob)| (index, (glob, includes))));
        }
        file_globs.sort_by_key(|&(index, _)| index);
        Ok(GlobArgs {
            file_globs: file_globs.into_iter().map(|(_, glob)| glob).collect(),
            excluded_directories: get_globs("exclude-dir").collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = GlobArgs::from_arg_matches(matches)?;
        Ok(())
    }
}
