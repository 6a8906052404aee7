//! Draws runs on one time axis, with a row per worker. A segment's colour shows its offset in the input, and the
//! height of a row shows the worker's speed.

use std::ops::Range;

use super::svg::{
    AXIS_COLOR, BACKGROUND, Canvas, FOREGROUND, GRID_COLOR, MARGIN, Rgb, TextStyle, WIDTH, compute_time_ticks,
};
use crate::lab::display::{format_bytes, format_rate, format_seconds};
use crate::lab::run::{RunReport, WorkerReport};
use crate::schedule::Seconds;

const PLOT_LEFT: f64 = 88.0;
const PLOT_RIGHT: f64 = WIDTH - MARGIN - 84.0;
/// Narrower segments are drawn as one, which bounds the size of the file.
const MIN_SEGMENT_WIDTH: f64 = 3.0;
/// The minimum distance between two row labels.
const MIN_LABEL_PITCH: f64 = 12.0;
/// Rows that are closer together have no room to show a speed.
const MIN_SPEED_PITCH: f64 = 5.0;

const IDLE_COLOR: Rgb = GRID_COLOR;
const MERGE_PHASE_COLOR: Rgb = Rgb(0xc9ced4);
const MERGE_COLOR: Rgb = Rgb(0x8c959f);
const WASTED_COLOR: Rgb = Rgb(0xe5534b);
/// The gradient from the start of the input to its end.
const OFFSET_COLORS: [Rgb; 5] = [Rgb(0x5559c9), Rgb(0x3b8fd0), Rgb(0x2fb5a0), Rgb(0x86c94e), Rgb(0xf0b72f)];

/// Draws each named run below the previous one. The axis ends at `axis_end`, and a longer run is clipped.
pub(super) fn draw_timelines(title: &str, runs: &[(&str, &RunReport)], axis_end: Seconds) -> String {
    let workers = Vec::from_iter(runs.iter().flat_map(|(_, run)| &run.workers));
    let max_speed = workers.iter().flat_map(|worker| get_speed_profile(worker)).fold(f64::MIN_POSITIVE, f64::max);
    let mut timeline = Timeline { canvas: Canvas::new(title), axis_end: axis_end.max(1e-6), max_speed };
    runs.iter().for_each(|(name, run)| timeline.draw_run(name, run));

    let mut legend = OFFSET_COLORS.map(|color| (color, "")).to_vec();
    legend[OFFSET_COLORS.len() - 1].1 = "segments, from the start of the input to its end";
    legend.extend([
        (FOREGROUND, "cut"),
        (IDLE_COLOR, "idle"),
        (MERGE_PHASE_COLOR, "merge phase"),
        (MERGE_COLOR, "merging"),
    ]);
    if workers.iter().flat_map(|worker| &worker.segments).any(|segment| segment.is_wasted) {
        legend.push((WASTED_COLOR, "overtaken by a copy"));
    }
    timeline.canvas.append_legend(&legend);
    if runs.iter().any(|(_, run)| get_row_pitch(run) >= MIN_SPEED_PITCH) {
        let is_artificial = workers.iter().any(|worker| !worker.speed_samples.is_empty());
        let speed = if is_artificial { "speed at that time" } else { "mean rate" };
        timeline.canvas.append_caption(&format!(
            "The height of a row is the worker's {speed}. Its measured rate is on the right."
        ));
    }
    timeline.canvas.into_svg()
}

/// The worker's artificial speed at equal intervals of the run, or else its measured rate as a single value.
fn get_speed_profile(worker: &WorkerReport) -> Vec<f64> {
    if worker.speed_samples.is_empty() { Vec::from_iter(worker.get_rate()) } else { worker.speed_samples.clone() }
}

fn get_row_pitch(run: &RunReport) -> f64 {
    (240.0 / run.workers.len() as f64).clamp(1.5, 32.0)
}

fn get_offset_color(fraction: f64) -> Rgb {
    let position = fraction.clamp(0.0, 1.0) * (OFFSET_COLORS.len() - 1) as f64;
    OFFSET_COLORS[position as usize].interpolate(OFFSET_COLORS[position.ceil() as usize], position.fract())
}

struct Timeline {
    canvas: Canvas,
    axis_end: Seconds,
    /// The speed that fills the height of a row.
    max_speed: f64,
}

impl Timeline {
    fn get_x(&self, time: Seconds) -> f64 {
        PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (time / self.axis_end).min(1.0)
    }

    fn draw_run(&mut self, name: &str, run: &RunReport) {
        let end_time = run.get_end_time();
        let clipping_note = if end_time > self.axis_end { ", beyond the axis" } else { "" };
        self.canvas.append_heading(&format!("{name}: {}{clipping_note}", format_seconds(end_time)));
        let (top, pitch) = (self.canvas.y, get_row_pitch(run));
        let segments = run.workers.iter().flat_map(|worker| &worker.segments);
        let input_bytes = segments.map(|segment| segment.offset + segment.bytes).max().unwrap_or(1);
        for (index, worker) in run.workers.iter().enumerate() {
            let row_top = top + pitch * index as f64;
            let y = row_top..row_top + pitch * 0.88;
            if index % (MIN_LABEL_PITCH / pitch).ceil() as usize == 0 {
                let baseline = y.end.min(y.start.midpoint(y.end) + 10.0);
                self.canvas.draw_text(PLOT_LEFT - 8.0, baseline, TextStyle::RightAligned, &format!("worker {index}"));
                if let Some(rate) = worker.get_rate() {
                    self.canvas.draw_text(WIDTH - MARGIN, baseline, TextStyle::RightAligned, &format_rate(rate));
                }
            }
            self.canvas.draw_rect(PLOT_LEFT..self.get_x(end_time), y.clone(), IDLE_COLOR, "");
            self.draw_segments(worker, &y, input_bytes);
            self.draw_intervals(&run.merges, &y, MERGE_PHASE_COLOR);
            self.draw_intervals(&worker.merges, &y, MERGE_COLOR);
            self.draw_cuts(worker, &y);
            if pitch >= MIN_SPEED_PITCH {
                self.mask_above_speed(worker, &y, end_time);
            }
        }
        self.canvas.y = top + pitch * run.workers.len() as f64;
        self.draw_axis();
    }

    fn draw_segments(&mut self, worker: &WorkerReport, y: &Range<f64>, input_bytes: u64) {
        let mut remaining = worker.segments.as_slice();
        while let Some(first) = remaining.first().filter(|first| first.start < self.axis_end) {
            let left = self.get_x(first.start);
            let count = remaining.partition_point(|segment| self.get_x(segment.end) < left + MIN_SEGMENT_WIDTH).max(1);
            let group = remaining.split_off(..count).unwrap_or_default();
            let end_time = group[count - 1].end;
            let bytes: u64 = group.iter().map(|segment| segment.bytes).sum();
            let offset_color = get_offset_color((first.offset + bytes / 2) as f64 / input_bytes as f64);
            let (mut right, mut tooltip) = (self.get_x(end_time), String::new());
            if right - left > MIN_SEGMENT_WIDTH {
                // A thin gap separates the segment from the next.
                right -= 0.6;
                let [size, offset] = [bytes as f64, first.offset as f64].map(format_bytes);
                tooltip = format!("{size} from {offset}, in {}", format_seconds(end_time - first.start));
            }
            self.canvas.draw_rect(
                left..right,
                y.clone(),
                if first.is_wasted { WASTED_COLOR } else { offset_color },
                &tooltip,
            );
        }
    }

    fn draw_intervals(&mut self, intervals: &[Range<Seconds>], y: &Range<f64>, color: Rgb) {
        let extents: Vec<_> = intervals.iter().map(|time| self.get_x(time.start)..self.get_x(time.end)).collect();
        for group in extents.chunk_by(|previous, next| next.start - previous.end < 1.0) {
            self.canvas.draw_rect(group[0].start..group[group.len() - 1].end, y.clone(), color, "");
        }
    }

    fn draw_cuts(&mut self, worker: &WorkerReport, y: &Range<f64>) {
        let mut min_x = 0.0;
        for cut in worker.cuts.iter().filter(|cut| cut.time <= self.axis_end) {
            let x = self.get_x(cut.time);
            if x > min_x {
                let tooltip = format!("{} cut at {}", format_bytes(cut.bytes as f64), format_seconds(cut.time));
                self.canvas.draw_rect(x - 0.8..x + 0.8, y.clone(), FOREGROUND, &tooltip);
                min_x = x + MIN_SEGMENT_WIDTH;
            }
        }
    }

    /// Paints the background over the part of a row that is above the worker's speed.
    fn mask_above_speed(&mut self, worker: &WorkerReport, y: &Range<f64>, end_time: Seconds) {
        let profile = get_speed_profile(worker);
        let top = y.start - 0.5;
        let mut outline = vec![(self.get_x(end_time) + 1.0, top), (PLOT_LEFT - 1.0, top)];
        let mut sample_count = 0;
        for equal_samples in profile.chunk_by(|a, b| a == b) {
            let speed_y = y.end - (y.end - top) * equal_samples[0] / self.max_speed;
            let left = outline[outline.len() - 1].0;
            sample_count += equal_samples.len();
            let right = self.get_x(end_time * sample_count as f64 / profile.len() as f64) + 1.0;
            outline.extend([(left, speed_y), (right, speed_y)]);
        }
        self.canvas.draw_polygon(&outline, BACKGROUND);
    }

    fn draw_axis(&mut self) {
        let y = self.canvas.y;
        for (time, label) in compute_time_ticks(self.axis_end, 10.0) {
            let x = self.get_x(time);
            self.canvas.draw_rect(x - 0.5..x + 0.5, y..y + 4.0, AXIS_COLOR, "");
            self.canvas.draw_text(x, y + 17.0, TextStyle::Centered, &label);
        }
        self.canvas.y += 26.0;
    }
}
