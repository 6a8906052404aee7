//! Renders results as text, JSON, CSV, SVG or HTML. Text from the user is escaped in each format.

mod bars;
mod comparison;
mod document;
mod lines;
mod run;
mod svg;
mod sweep;
mod timeline;

pub(super) use self::bars::{BarChart, BarGroup, draw_bar_charts};
pub(super) use self::document::{CsvCell, CsvTable, TextTable};
pub use self::document::{Report, ReportFormat};
