//! Where a benchmark's input comes from.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use forseti::lab::generate::{self, Generator, Rng};
use tempfile::TempDir;

use crate::error::Result;
use crate::settings::Settings;

const DEFAULT_SIZE: u64 = 256 << 20;
/// A larger input repeats one of this size, and is removed after use.
const MAX_CACHED_SIZE: u64 = 1 << 30;

/// A file's name under `--data`, and how to generate a substitute if it is missing.
#[derive(Clone, Copy)]
pub enum Dataset {
    /// By `forseti generate` with these arguments.
    Generated(&'static str, &'static [&'static str]),
    /// By a function that appends a record.
    Records(&'static str, fn(&mut Rng, &mut Vec<u8>)),
    /// The same, but never repeated however large it is.
    Unique(&'static str, fn(&mut Rng, &mut Vec<u8>)),
    /// By a header line and such a function.
    Table(&'static str, &'static str, fn(&mut Rng, &mut Vec<u8>)),
    /// By a shell script that turns another input, `$0`, into the file or directory `$1`. `$2` is forseti.
    Derived(&'static str, &'static Dataset, &'static str),
}

impl Dataset {
    pub fn get_name(self) -> &'static str {
        let (Dataset::Generated(file_name, _)
        | Dataset::Records(file_name, _)
        | Dataset::Unique(file_name, _)
        | Dataset::Table(file_name, ..)
        | Dataset::Derived(file_name, ..)) = self;
        file_name
    }

    /// Returns the input's path. A generated or resized input is cached.
    pub fn prepare(self, settings: &Settings, size: Option<u64>) -> Result<PathBuf> {
        let real_path = self.find_real_file(settings, size);
        if let Some(path) = settings.file.as_ref().or(real_path.as_ref().filter(|_| size.is_none())) {
            return Ok(path.clone());
        }
        let size = size.unwrap_or(DEFAULT_SIZE);
        let path = self.get_cache_path(settings, size);
        if !path.exists() {
            std::fs::create_dir_all(&settings.cache)?;
            let staging_directory = TempDir::new_in(&settings.cache)?;
            let staged_path = staging_directory.path().join(self.get_name());
            match real_path {
                Some(real_path) => copy_resized(&real_path, size, &staged_path)?,
                None => self.generate_file(settings, size, &staged_path)?,
            }
            std::fs::rename(staged_path, &path)?;
            // Otherwise the kernel would write it back during the benchmark.
            Command::new("sync").status()?;
        }
        Ok(path)
    }

    /// Removes the cached input if it is larger than [`MAX_CACHED_SIZE`].
    pub fn remove_if_large(self, settings: &Settings) -> io::Result<()> {
        match settings.size.filter(|&size| size > MAX_CACHED_SIZE).map(|size| self.get_cache_path(settings, size)) {
            Some(path) if path.is_dir() => std::fs::remove_dir_all(path),
            Some(path) if path.exists() => std::fs::remove_file(path),
            _ => Ok(()),
        }
    }

    /// Returns the file under `--data`, unless repeating or truncating it to `size` would make it invalid.
    fn find_real_file(self, settings: &Settings, size: Option<u64>) -> Option<PathBuf> {
        let is_usable = size.is_none() || !matches!(self, Dataset::Table(..) | Dataset::Derived(..));
        Some(settings.data.as_ref()?.join(self.get_name())).filter(|path| is_usable && path.exists())
    }

    fn get_cache_path(self, settings: &Settings, size: u64) -> PathBuf {
        settings.cache.join(format!("{}-{size}-{}", self.get_origin(settings, size), self.get_name()))
    }

    /// Distinguishes a real input from its substitutes, of which it may have one of each kind.
    fn get_origin(self, settings: &Settings, size: u64) -> &'static str {
        match self {
            _ if self.find_real_file(settings, Some(size)).is_some() => "data",
            Dataset::Derived(_, from, _) => from.get_origin(settings, size),
            Dataset::Generated(..) => "generated",
            _ => "records",
        }
    }

    fn generate_file(self, settings: &Settings, size: u64, path: &Path) -> Result<()> {
        let mut command: Command;
        match self {
            Dataset::Generated(..) | Dataset::Records(..) if size > MAX_CACHED_SIZE => {
                return Ok(copy_resized(&self.prepare(settings, Some(MAX_CACHED_SIZE))?, size, path)?);
            }
            Dataset::Records(_, record) | Dataset::Unique(_, record) => {
                return Ok(generate::write_records(&mut RecordGenerator(record), size, 1, &mut File::create(path)?)?);
            }
            Dataset::Table(_, header, record) => {
                let mut file = File::create(path)?;
                writeln!(file, "{header}")?;
                return Ok(generate::write_records(&mut RecordGenerator(record), size, 1, &mut file)?);
            }
            Dataset::Generated(_, args) => {
                command = Command::new(&settings.forseti);
                command.arg("generate").args(args).arg(format!("--size={size}")).stdout(File::create(path)?);
            }
            Dataset::Derived(_, from, script) => {
                command = Command::new("sh");
                command.args(["-ec", script]).arg(from.prepare(settings, Some(size))?);
                command.arg(path).arg(&settings.forseti);
            }
        }
        if !command.status()?.success() {
            return Err(format!("cannot generate {}", self.get_name()).into());
        }
        Ok(if let Dataset::Derived(_, from, _) = self { from.remove_if_large(settings) } else { Ok(()) }?)
    }
}

/// Repeats the file `from` into `to`, up to the end of the line that reaches `size`. Within 1% of `size` it stops at
/// the end of a copy, where no quoted field can be open. A CSV header is written once, since peers would count its
/// repetitions as data.
fn copy_resized(from: &Path, size: u64, to: &Path) -> io::Result<()> {
    let (mut out, mut remaining_bytes) = (File::create(to)?, size);
    while remaining_bytes > size / 100 {
        let mut copy = BufReader::with_capacity(4 << 20, File::open(from)?);
        if remaining_bytes < size && from.extension().is_some_and(|extension| extension == "csv") {
            copy.skip_until(b'\n')?;
        }
        let mut rest_of_line = Vec::new();
        remaining_bytes -= io::copy(&mut copy.by_ref().take(remaining_bytes), &mut out)?;
        copy.read_until(b'\n', &mut rest_of_line)?;
        out.write_all(&rest_of_line)?;
    }
    Ok(())
}

struct RecordGenerator(fn(&mut Rng, &mut Vec<u8>));

impl Generator for RecordGenerator {
    fn append_record(&mut self, rng: &mut Rng, _progress: f64, out: &mut Vec<u8>) {
        self.0(rng, out);
    }
}
