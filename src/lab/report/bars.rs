//! Bar charts of times.

use super::svg::{Canvas, MARGIN, TextStyle, WIDTH, get_series_color};
use crate::lab::display::format_seconds;
use crate::schedule::Seconds;

const PLOT_LEFT: f64 = 340.0;
const PLOT_RIGHT: f64 = WIDTH - MARGIN - 160.0;
const BAR_PITCH: f64 = 14.0;

/// Groups of bars on one scale.
pub(in crate::lab) struct BarChart<'a> {
    pub(in crate::lab) heading: &'a str,
    pub(in crate::lab) groups: Vec<BarGroup<'a>>,
}

/// Named times under one label.
pub(in crate::lab) struct BarGroup<'a> {
    pub(in crate::lab) label: String,
    pub(in crate::lab) bars: &'a [(&'a str, Seconds)],
}

/// Draws the charts one below the other. A name has the same colour in all of them.
pub(in crate::lab) fn draw_bar_charts(title: &str, charts: &[BarChart<'_>]) -> String {
    let mut canvas = Canvas::new(title);
    let mut series_names = Vec::new();
    for BarChart { heading, groups } in charts {
        canvas.append_heading(heading);
        let max_time = groups.iter().flat_map(|group| group.bars).map(|bar| bar.1).fold(1e-9, f64::max);
        for BarGroup { label, bars } in groups {
            let label_y = canvas.y + BAR_PITCH * bars.len() as f64 / 2.0 + 3.0;
            canvas.draw_text(PLOT_LEFT - 10.0, label_y, TextStyle::RightAligned, label);
            for &(name, time) in *bars {
                let series_index = series_names.iter().position(|&known| known == name).unwrap_or_else(|| {
                    series_names.push(name);
                    series_names.len() - 1
                });
                let (right, y) = (PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * time / max_time, canvas.y);
                canvas.draw_rect(PLOT_LEFT..right, y..y + BAR_PITCH - 2.0, get_series_color(series_index), "");
                canvas.draw_text(
                    right + 6.0,
                    y + 10.0,
                    TextStyle::LeftAligned,
                    &format!("{} {name}", format_seconds(time)),
                );
                canvas.y += BAR_PITCH;
            }
            canvas.y += 10.0;
        }
    }
    canvas.into_svg()
}
