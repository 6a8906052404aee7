//! The SVG chart of results: a dot plot of each row's ratios on a logarithmic axis, in two panels.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use crate::results::RowSummary;
use crate::svg::{AXIS_COLOR, BACKGROUND, Canvas, FOREGROUND, GRID_COLOR, MARGIN, Rgb, TextStyle, WIDTH};

/// The axis, as powers of two.
const EXPONENTS: RangeInclusive<i32> = -2..=5;
const PANEL_WIDTH: f64 = WIDTH / 2.0;
const LABEL_WIDTH: f64 = 230.0;
const ROW_HEIGHT: f64 = 15.0;
/// The command's colour at each size, from the largest down.
const SIZE_COLORS: [Rgb; 3] = [Rgb(0x0a58ca), Rgb(0xe8710a), Rgb(0x2ca02c)];
/// The background of the ratios below 1.
const LOSS_COLOR: Rgb = Rgb(0xfdecec);

pub fn draw_chart(rows: &[RowSummary<'_>]) -> String {
    let comparisons = rows.iter().flat_map(RowSummary::list_throughput_comparisons);
    let sizes: BTreeMap<_, _> = comparisons.map(|comparison| (comparison.size, comparison.size_label)).collect();
    let colors: BTreeMap<_, _> = sizes.keys().copied().rev().zip(SIZE_COLORS).collect();

    let mut canvas = Canvas::new("The best peer's time divided by forseti's. Above 1×, forseti is faster.");
    let mut legend = Vec::new();
    for (size, label) in sizes.iter().rev() {
        legend.push((colors[size], format!("command, {label}")));
        legend.push((get_library_color(colors[size]), format!("library, {label}")));
    }
    canvas.append_legend(&Vec::from_iter(legend.iter().map(|(color, label)| (*color, label.as_str()))));

    let panel_row_count = rows.len().div_ceil(2).max(1);
    let top = canvas.y + 2.0 * ROW_HEIGHT;
    let y = top..top + ROW_HEIGHT * panel_row_count as f64;
    for (panel_index, rows) in rows.chunks(panel_row_count).enumerate() {
        let left = PANEL_WIDTH * panel_index as f64;
        let panel = Panel { x: left + LABEL_WIDTH..left + PANEL_WIDTH - MARGIN, y: y.clone() };
        panel.draw_axis(&mut canvas);
        rows.iter().enumerate().for_each(|(row_index, row)| panel.draw_row(&mut canvas, row_index, row, &colors));
    }
    canvas.y = y.end + 1.5 * ROW_HEIGHT;
    canvas.append_caption(
        "The rows are ordered by the command's lowest ratio. A ratio beyond the axis is drawn at its end.",
    );
    canvas.into_svg()
}

fn get_library_color(command_color: Rgb) -> Rgb {
    command_color.interpolate(BACKGROUND, 0.55)
}

/// The plot area of one panel.
struct Panel {
    x: Range<f64>,
    y: Range<f64>,
}

impl Panel {
    fn compute_x(&self, ratio: f64) -> f64 {
        let (min, max) = (f64::from(*EXPONENTS.start()), f64::from(*EXPONENTS.end()));
        self.x.start + (self.x.end - self.x.start) * (ratio.log2().clamp(min, max) - min) / (max - min)
    }

    fn draw_axis(&self, canvas: &mut Canvas) {
        canvas.draw_rect(self.x.start..self.compute_x(1.0), self.y.clone(), LOSS_COLOR, "");
        for exponent in EXPONENTS {
            let ratio = 2_f64.powi(exponent);
            let (color, width, dash_pattern) = match exponent {
                0 => (FOREGROUND, 1.5, "none"),
                1 => (AXIS_COLOR, 1.5, "4 3"),
                _ => (GRID_COLOR, 1.0, "none"),
            };
            let x = self.compute_x(ratio);
            canvas.draw_line(&[(x, self.y.start), (x, self.y.end)], color, width, dash_pattern);
            let label = if exponent < 0 { format!("1/{}", ratio.recip()) } else { format!("{ratio}×") };
            for baseline in [self.y.start - 6.0, self.y.end + ROW_HEIGHT] {
                canvas.draw_text(x, baseline, TextStyle::Centered, &label);
            }
        }
    }

    fn draw_row(&self, canvas: &mut Canvas, row_index: usize, row: &RowSummary<'_>, colors: &BTreeMap<u64, Rgb>) {
        let y = self.y.start + ROW_HEIGHT * (row_index as f64 + 0.5);
        canvas.draw_text(self.x.start - 8.0, y + 4.0, TextStyle::RightAligned, row.name);
        canvas.draw_line(&[(self.x.start, y), (self.x.end, y)], GRID_COLOR, 0.5, "none");
        let mut draw_diamond = |ratio, radius, color| {
            let x = self.compute_x(ratio);
            canvas.draw_polygon(&[(x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)], color);
        };
        // The command's markers are drawn last, over the library's.
        for comparison in row.list_throughput_comparisons() {
            if let Some(ratio) = comparison.library_ratio {
                draw_diamond(ratio, 4.5, get_library_color(colors[&comparison.size]));
            }
        }
        for comparison in row.list_throughput_comparisons() {
            draw_diamond(comparison.command_ratio, 5.5, colors[&comparison.size]);
        }
    }
}
