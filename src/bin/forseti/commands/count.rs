//! `forseti count`.

use std::path::{Path, PathBuf};

use forseti::Result;
use forseti::jobs::Count;
use forseti::output::RowWriter;

use crate::args::input::{InputArgs, note_lone_crs};
use crate::args::output_format::FormatArgs;
use crate::job::{JobArgs, Status};
use crate::output::Output;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the number of line feeds
    #[arg(short, long)]
    lines: bool,

    /// Print the number of words
    #[arg(short, long)]
    words: bool,

    /// Print the number of bytes, after decompressing and transcoding
    #[arg(short = 'c', long)]
    bytes: bool,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    format: FormatArgs,
}

impl JobArgs for Args {
    fn run(&self, session: &Session, out: &mut Output) -> Result<Status> {
        let requested = [self.lines, self.words, self.bytes];
        let selected = if requested.contains(&true) { requested } else { [true; 3] };
        let [counts_lines, counts_words, _] = selected;
        let mut input = self.input.open(session, out)?;
        if counts_lines {
            input = note_lone_crs(input, session, |_| true);
        }
        let sizes = Count::new(&input, counts_lines, counts_words).run(&session.engine, &input)?;

        let has_names = sizes.len() > 1 || self.input.files.iter().any(|file| file.is_dir());
        let columns =
            Vec::from_iter(select_cells(["lines", "words", "bytes"], selected).chain(has_names.then_some("file")));
        self.format.write_rows(out, |style, out| {
            let writer = RowWriter::new(style, columns);
            let total = has_names.then(|| (Path::new("total"), sizes.iter().copied().sum()));
            let mut text = writer.header().to_vec();
            for (name, size) in input.names().zip(sizes).chain(total) {
                let mut row = writer.start_row(&mut text);
                for number in select_cells([size.lines, size.words, size.bytes], selected) {
                    row.push_integer(number);
                }
                if has_names {
                    row.push_field(name.as_os_str().as_encoded_bytes());
                }
                row.finish()?;
            }
            Ok(out.write_all(&text)?)
        })?;
        Ok(Status::Success)
    }

    fn get_files(&self) -> &[PathBuf] {
        &self.input.files
    }
}

fn select_cells<T>(cells: [T; 3], selected: [bool; 3]) -> impl Iterator<Item = T> {
    cells.into_iter().zip(selected).filter_map(|(cell, is_selected)| is_selected.then_some(cell))
}
