//! A line chart of mean times with their confidence intervals.

use std::ops::Range;

use super::svg::{
    AXIS_COLOR, CHARACTER_WIDTH, Canvas, GRID_COLOR, MARGIN, Rgb, TextStyle, WIDTH, compute_time_ticks,
    get_series_color, truncate_text,
};
use crate::lab::display::format_seconds;
use crate::lab::statistics::SampleStats;
use crate::lab::sweep::Sweep;

const PLOT_LEFT: f64 = 76.0;
const PLOT_RIGHT: f64 = WIDTH - MARGIN - 270.0;
const MIN_PLOT_HEIGHT: f64 = 400.0;
const LABEL_PITCH: f64 = 16.0;
const MAX_LABEL_LEN: usize = 26;
/// An axis is logarithmic if its largest value is at least this many times its smallest.
const MIN_LOGARITHMIC_RATIO: f64 = 16.0;
/// Dashes keep coinciding lines visible, and distinguish them without colour.
const DASH_PATTERNS: [&str; 4] = ["none", "8 4", "2 3", "8 3 2 3"];

/// One policy's times at each point of a sweep.
pub(super) struct LineSeries<'a> {
    pub(super) name: &'a str,
    pub(super) times: Vec<&'a SampleStats>,
}

/// Maps values to pixels, linearly or logarithmically.
struct AxisScale {
    values: Range<f64>,
    pixels: Range<f64>,
    is_logarithmic: bool,
}

impl AxisScale {
    /// Values beyond the axis map to its ends.
    fn get_pixel(&self, value: f64) -> f64 {
        let Range { start, end } = self.values;
        let value = value.max(start).min(end);
        let fraction = match self.is_logarithmic {
            _ if start == end => 0.5,
            true => (value / start).log(end / start),
            false => (value - start) / (end - start),
        };
        self.pixels.start + (self.pixels.end - self.pixels.start) * fraction
    }
}

/// Draws each series against the values of `sweep`. The first series is emphasized.
pub(super) fn draw_line_chart(title: &str, sweep: &Sweep, series: &[LineSeries<'_>], caption: &str) -> String {
    let mut canvas = Canvas::new(title);
    canvas.append_heading(&format!("Time against {}", sweep.key.get_axis_title()));
    let top = canvas.y + 10.0;
    let bottom = top + MIN_PLOT_HEIGHT.max(LABEL_PITCH * series.len() as f64);
    let y_scale = draw_time_axis(&mut canvas, series, bottom..top);
    let x_scale = draw_sweep_axis(&mut canvas, sweep, bottom);

    let xs: Vec<_> = sweep.points.iter().map(|point| x_scale.get_pixel(point.value)).collect();
    for (index, line) in series.iter().enumerate().rev() {
        draw_series(&mut canvas, &xs, &y_scale, line, index);
    }
    draw_labels(&mut canvas, &y_scale, series);
    canvas.y = bottom + 46.0;
    canvas.append_caption(caption);
    canvas.into_svg()
}

fn draw_time_axis(canvas: &mut Canvas, series: &[LineSeries<'_>], pixels: Range<f64>) -> AxisScale {
    let iter_times = || series.iter().flat_map(|line| &line.times);
    let min = iter_times().map(|time| time.mean).fold(f64::MAX, f64::min).max(1e-9);
    let max = iter_times().map(|time| time.mean).fold(min, f64::max);
    let is_logarithmic = max >= MIN_LOGARITHMIC_RATIO * min;
    // The wide interval of very few runs is clipped, so that it does not flatten the lines.
    let highest = iter_times().filter_map(|time| time.interval).map(|interval| interval.high).fold(max, f64::max);
    let values = if is_logarithmic { 0.8 * min } else { 0.0 }..1.03 * highest.min(1.25 * max);
    let ticks = if is_logarithmic {
        let factors: &[f64] = if max < 1e4 * min { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = values.start.log10().floor() as i32..=values.end.log10() as i32;
        let times = powers.flat_map(|power| factors.iter().map(move |factor| (factor * 10_f64.powi(power), power)));
        let format_tick = |(time, power): (f64, i32)| (time, format!("{time:.*} s", (-power).max(0) as usize));
        times.filter(|(time, _)| values.contains(time)).map(format_tick).collect()
    } else {
        compute_time_ticks(values.end, 10.0)
    };
    let scale = AxisScale { values, pixels, is_logarithmic };
    for (time, label) in ticks {
        let y = scale.get_pixel(time);
        canvas.draw_rect(PLOT_LEFT..PLOT_RIGHT, y - 0.5..y + 0.5, GRID_COLOR, "");
        canvas.draw_text(PLOT_LEFT - 8.0, y + 4.0, TextStyle::RightAligned, &label);
    }
    scale
}

fn draw_sweep_axis(canvas: &mut Canvas, sweep: &Sweep, y: f64) -> AxisScale {
    let (min, max) = (sweep.points[0].value, sweep.points[sweep.points.len() - 1].value);
    let is_logarithmic = min > 0.0 && max >= MIN_LOGARITHMIC_RATIO * min;
    let scale = AxisScale { values: min..max, pixels: PLOT_LEFT + 16.0..PLOT_RIGHT, is_logarithmic };
    canvas.draw_rect(PLOT_LEFT..PLOT_RIGHT, y - 0.5..y + 0.5, AXIS_COLOR, "");
    let mut previous_label_end = 0.0;
    for point in &sweep.points {
        let (x, half_width) = (scale.get_pixel(point.value), CHARACTER_WIDTH * (point.label.len() + 1) as f64 / 2.0);
        canvas.draw_rect(x - 0.5..x + 0.5, y..y + 5.0, AXIS_COLOR, "");
        if x - half_width >= previous_label_end {
            canvas.draw_text(x, y + 19.0, TextStyle::Centered, &point.label);
            previous_label_end = x + half_width;
        }
    }
    canvas.draw_text(PLOT_LEFT.midpoint(PLOT_RIGHT), y + 38.0, TextStyle::Centered, sweep.key.get_axis_title());
    scale
}

/// The colour, width and dash pattern of series `index`.
fn get_line_style(index: usize) -> (Rgb, f64, &'static str) {
    (get_series_color(index), if index == 0 { 2.6 } else { 1.6 }, DASH_PATTERNS[index % DASH_PATTERNS.len()])
}

fn draw_series(canvas: &mut Canvas, xs: &[f64], y_scale: &AxisScale, line: &LineSeries<'_>, index: usize) {
    let (color, width, dash_pattern) = get_line_style(index);
    let points: Vec<_> = xs.iter().zip(&line.times).map(|(&x, time)| (x, y_scale.get_pixel(time.mean))).collect();
    canvas.draw_line(&points, color, width, dash_pattern);
    for (&(x, y), time) in points.iter().zip(&line.times) {
        if let Some(interval) = time.interval {
            let [low, high] = [interval.low, interval.high].map(|time| y_scale.get_pixel(time));
            let (left, right) = (x - 4.0, x + 4.0);
            let error_bar = [(left, low), (right, low), (x, low), (x, high), (left, high), (right, high)];
            canvas.draw_line(&error_bar, color, 1.0, "none");
        }
        canvas.draw_rect(
            x - 2.5..x + 2.5,
            y - 2.5..y + 2.5,
            color,
            &format!("{}: {}", line.name, format_seconds(time.mean)),
        );
    }
}

/// Labels each series beside its last point. Labels that would overlap are moved apart and connected by a line.
fn draw_labels(canvas: &mut Canvas, y_scale: &AxisScale, series: &[LineSeries<'_>]) {
    let get_last_time = |index: usize| series[index].times.last().map_or(0.0, |time| time.mean);
    let mut indexes = Vec::from_iter(0..series.len());
    indexes.sort_by(|&a, &b| get_last_time(b).total_cmp(&get_last_time(a)));
    let mut min_y = y_scale.pixels.end;
    for (rank, index) in indexes.into_iter().enumerate() {
        let line_end_y = y_scale.get_pixel(get_last_time(index));
        let max_y = y_scale.pixels.start - LABEL_PITCH * (series.len() - rank - 1) as f64;
        let y = line_end_y.max(min_y).min(max_y);
        min_y = y + LABEL_PITCH;
        let (color, width, dash_pattern) = get_line_style(index);
        canvas.draw_line(&[(PLOT_RIGHT + 6.0, line_end_y), (PLOT_RIGHT + 30.0, y)], color, 0.6, "none");
        canvas.draw_line(&[(PLOT_RIGHT + 30.0, y), (PLOT_RIGHT + 54.0, y)], color, width, dash_pattern);
        let label =
            format!("{}, {}", truncate_text(series[index].name, MAX_LABEL_LEN), format_seconds(get_last_time(index)));
        canvas.draw_text(PLOT_RIGHT + 60.0, y + 4.0, TextStyle::LeftAligned, &label);
    }
}
