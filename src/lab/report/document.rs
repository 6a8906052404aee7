//! The parts of a report, and their serialization to each file format.

use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::svg::{XmlEscaped, replace_control};
use crate::lab::provenance::RunProvenance;
use crate::output::{AlignedWriter, Format, RowWriter, Style};
use crate::{Error, Result};

/// The version of the JSON format. It changes only when a key is removed or changes its meaning.
const JSON_VERSION: u32 = 1;

const PAGE_STYLE: &str = "\
:root{color-scheme:light dark}\
body{font:15px/1.5 system-ui,sans-serif;max-width:1100px;margin:2em auto;padding:0 1em}\
h1{font-size:1.3em;overflow-wrap:anywhere}p{margin:.2em 0}div{overflow-x:auto;margin:1em 0}\
table{border-collapse:collapse;font-variant-numeric:tabular-nums;min-width:100%}\
th,td{padding:.25em .6em;text-align:right;white-space:nowrap;border-bottom:1px solid #8884}\
.text{text-align:left}svg{width:100%;height:auto;margin-top:1em}";

/// The file formats of a [`Report`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// Every metric, segment and cut, with the provenance.
    Json,
    /// One row per run, or for a single run one per worker.
    Csv,
    /// The chart alone.
    Svg,
    /// A self-contained page with the tables and the chart.
    Html,
}

impl ReportFormat {
    /// The format that the extension of `path` names.
    pub fn from_path(path: &Path) -> Result<ReportFormat> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("json") => Ok(ReportFormat::Json),
            Some("csv") => Ok(ReportFormat::Csv),
            Some("svg") => Ok(ReportFormat::Svg),
            Some("html" | "htm") => Ok(ReportFormat::Html),
            _ => Err(Error::setting("a report's name must end in .csv, .json, .svg or .html")),
        }
    }
}

/// A result with its tables, notes, chart and data. It displays as the tables and notes.
#[derive(Clone, Debug)]
pub struct Report {
    pub(in crate::lab) title: String,
    pub(in crate::lab) tables: Vec<TextTable>,
    pub(in crate::lab) notes: Vec<String>,
    pub(in crate::lab) svg: String,
    pub(in crate::lab) csv: CsvTable,
    /// The JSON object without `title` and `notes`.
    pub(in crate::lab) json: Value,
}

impl Report {
    /// A JSON object that has `data` under the key `kind`.
    pub(in crate::lab) fn build_json(kind: &str, data: &impl Serialize, provenance: &RunProvenance) -> Value {
        json!({ "version": JSON_VERSION, "kind": kind, kind: data, "provenance": provenance })
    }

    /// Records the command-line arguments in the JSON's provenance.
    #[must_use]
    pub fn with_arguments(mut self, arguments: &[String]) -> Report {
        self.json["provenance"]["arguments"] = json!(arguments);
        self
    }

    /// The contents of a file in `format`.
    pub fn render(&self, format: ReportFormat) -> String {
        match format {
            ReportFormat::Json => {
                let mut json = self.json.clone();
                (json["title"], json["notes"]) = (json!(self.title), json!(self.notes));
                format!("{json}\n")
            }
            ReportFormat::Csv => self.csv.render(),
            ReportFormat::Svg => self.svg.clone(),
            ReportFormat::Html => fmt::from_fn(|page| self.write_html(page)).to_string(),
        }
    }

    fn write_html(&self, page: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = XmlEscaped(&self.title);
        writeln!(page, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
        writeln!(page, "<meta name=\"viewport\" content=\"width=device-width\">")?;
        writeln!(page, "<title>{title}</title>\n<style>{PAGE_STYLE}</style>\n<h1>{title}</h1>")?;
        self.tables.iter().try_for_each(|table| table.write_html(page))?;
        self.notes.iter().try_for_each(|note| writeln!(page, "<p>{}</p>", XmlEscaped(note)))?;
        writeln!(page, "{}</html>", self.svg)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", sanitize_text(&self.title))?;
        self.tables.iter().try_for_each(|table| writeln!(f, "{}", table.align_columns()))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", sanitize_text(note)))
    }
}

fn sanitize_text(text: &str) -> String {
    text.chars().map(replace_control).collect()
}

/// Formatted cells for people to read. The first row is the header.
#[derive(Clone, Debug)]
pub(in crate::lab) struct TextTable(Vec<Vec<String>>);

impl TextTable {
    pub(in crate::lab) fn new(header: impl IntoIterator<Item = impl Into<String>>) -> TextTable {
        TextTable(vec![header.into_iter().map(Into::into).collect()])
    }

    pub(in crate::lab) fn push_row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells = Vec::from_iter(cells);
        assert_eq!(cells.len(), self.0[0].len(), "a row needs one cell per column");
        self.0.push(cells);
    }

    pub(in crate::lab) fn align_columns(&self) -> String {
        let mut writer = AlignedWriter::new(Vec::new(), None);
        let written = self.0.iter().try_for_each(|row| {
            writeln!(writer, "{}", row.iter().map(|cell| sanitize_text(cell)).collect::<Vec<_>>().join("\t"))
        });
        let bytes = written.and_then(|()| writer.finish()).expect("writing to a Vec cannot fail");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn write_html(&self, page: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_text = |column: usize| self.0[1..].iter().any(|row| row[column].starts_with(char::is_alphabetic));
        let classes: Vec<_> =
            (0..self.0[0].len()).map(|column| if is_text(column) { " class=\"text\"" } else { "" }).collect();
        page.write_str("<div><table>\n")?;
        for (index, row) in self.0.iter().enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            page.write_str("<tr>")?;
            row.iter()
                .zip(&classes)
                .try_for_each(|(cell, class)| write!(page, "<{tag}{class}>{}</{tag}>", XmlEscaped(cell)))?;
            page.write_str("</tr>\n")?;
        }
        page.write_str("</table></div>")?;
        page.write_char('\n')
    }
}

/// Unrounded values for other programs to read.
#[derive(Clone, Debug)]
pub(in crate::lab) struct CsvTable {
    pub(in crate::lab) header: Vec<&'static str>,
    pub(in crate::lab) rows: Vec<Vec<CsvCell>>,
}

#[derive(Clone, Debug)]
pub(in crate::lab) enum CsvCell {
    Text(String),
    Number(f64),
    Missing,
}

impl From<Option<f64>> for CsvCell {
    fn from(number: Option<f64>) -> CsvCell {
        number.map_or(CsvCell::Missing, CsvCell::Number)
    }
}

impl CsvTable {
    fn render(&self) -> String {
        let writer = RowWriter::new(Style { format: Format::Csv, terminal: false }, &self.header);
        let mut bytes = writer.header().to_vec();
        for cells in &self.rows {
            let mut row = writer.start_row(&mut bytes);
            for cell in cells {
                match cell {
                    CsvCell::Text(text) => row.push_field(text.as_bytes()),
                    CsvCell::Number(number) => row.push_number(number.to_string()),
                    CsvCell::Missing => row.push_missing(),
                };
            }
            row.finish().expect("CSV can represent any cell");
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
