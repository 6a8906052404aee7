//! The SVG primitives of the charts.
//!
//! They use only presentation attributes and hexadecimal colours. Renderers outside browsers ignore much of CSS, and
//! draw black where a fill is `var()` or `hsl()`. A chart has an opaque background, so it is legible on a dark page.

use std::fmt::{self, Write};
use std::ops::Range;

pub(super) const WIDTH: f64 = 960.0;
pub(super) const MARGIN: f64 = 20.0;
/// An estimate of the mean width of a character.
pub(super) const CHARACTER_WIDTH: f64 = 6.6;
const MAX_TITLE_LEN: usize = 130;

/// A colour as `0xRRGGBB`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rgb(pub(super) u32);

pub(super) const BACKGROUND: Rgb = Rgb(0xffffff);
pub(super) const FOREGROUND: Rgb = Rgb(0x1f2328);
pub(super) const AXIS_COLOR: Rgb = Rgb(0x59636e);
pub(super) const GRID_COLOR: Rgb = Rgb(0xe3e6ea);

/// The colour of series `index` of a chart.
pub(super) fn get_series_color(index: usize) -> Rgb {
    const PALETTE: [u32; 13] = [
        0x0a58ca, 0xd62728, 0x2ca02c, 0xff7f0e, 0x9467bd, 0x8c564b, 0xe377c2, 0x17becf, 0xa6a600, 0x6e7781, 0x006d5b,
        0x800040, 0x6fa8dc,
    ];
    Rgb(PALETTE[index % PALETTE.len()])
}

impl Rgb {
    /// The colour at `fraction` of the way from `self` to `other`.
    pub(super) fn interpolate(self, other: Rgb, fraction: f64) -> Rgb {
        let (from, to) = (self.0.to_be_bytes().map(f64::from), other.0.to_be_bytes().map(f64::from));
        Rgb(u32::from_be_bytes(std::array::from_fn(|index| (from[index] + (to[index] - from[index]) * fraction) as u8)))
    }
}

impl fmt::Display for Rgb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:06x}", self.0)
    }
}

/// Displays text so that XML and HTML read it as text.
pub(super) struct XmlEscaped<'a>(pub(super) &'a str);

impl fmt::Display for XmlEscaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(replace_control(character)),
        })
    }
}

/// Replaces a character that a terminal would interpret or that XML forbids.
pub(super) fn replace_control(character: char) -> char {
    let is_forbidden = character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
    if is_forbidden { char::REPLACEMENT_CHARACTER } else { character }
}

/// Shortens `text` to `max_len` characters and an ellipsis, if it is longer.
pub(super) fn truncate_text(text: &str, max_len: usize) -> String {
    text.char_indices().nth(max_len).map_or_else(|| text.to_owned(), |(offset, _)| format!("{}…", &text[..offset]))
}

/// The multiples of a round step from 0 to `max`, of which there are at most `max_count` above 0, with their labels.
pub(super) fn compute_time_ticks(max: f64, max_count: f64) -> Vec<(f64, String)> {
    let decade = 10_f64.powf((max / max_count).log10().floor());
    let step = [1.0, 2.0, 5.0].map(|factor| factor * decade).into_iter().find(|step| max / step <= max_count);
    let step = step.unwrap_or(10.0 * decade);
    let decimals = (-step.log10() - 1e-9).ceil() as usize;
    let times = (0..=(max / step) as u32).map(|index| step * f64::from(index));
    times.map(|time| (time, format!("{time:.decimals$} s"))).collect()
}

#[derive(Clone, Copy, Debug)]
pub(super) enum TextStyle {
    Heading,
    LeftAligned,
    Centered,
    RightAligned,
}

/// An SVG image of fixed width that grows downwards.
pub(super) struct Canvas {
    title: String,
    elements: String,
    /// The top of the area that is still empty.
    pub(super) y: f64,
}

impl Canvas {
    pub(super) fn new(title: &str) -> Canvas {
        let mut canvas = Canvas { title: title.to_owned(), elements: String::new(), y: 36.0 };
        canvas.draw_text(MARGIN, 26.0, TextStyle::LeftAligned, &truncate_text(title, MAX_TITLE_LEN));
        canvas
    }

    /// Draws a rectangle. An empty `tooltip` is omitted.
    pub(super) fn draw_rect(&mut self, x: Range<f64>, y: Range<f64>, fill: Rgb, tooltip: &str) {
        let end = if tooltip.is_empty() {
            "/>".to_owned()
        } else {
            format!("><title>{}</title></rect>", XmlEscaped(tooltip))
        };
        let (left, top, width, height) = (x.start, y.start, (x.end - x.start).max(0.0), (y.end - y.start).max(0.0));
        self.elements += &format!(
            "<rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" fill=\"{fill}\"{end}\n"
        );
    }

    pub(super) fn draw_polygon(&mut self, points: &[(f64, f64)], fill: Rgb) {
        let points = format_points(points);
        self.elements += &format!("<polygon points=\"{points}\" fill=\"{fill}\"/>\n");
    }

    /// Draws a line through `points`. `dash_pattern` is a value of `stroke-dasharray`.
    pub(super) fn draw_line(&mut self, points: &[(f64, f64)], stroke: Rgb, width: f64, dash_pattern: &str) {
        self.elements += &format!(
            "<polyline points=\"{}\" fill=\"none\" stroke=\"{stroke}\" stroke-width=\"{width}\" \
             stroke-dasharray=\"{dash_pattern}\"/>\n",
            format_points(points)
        );
    }

    pub(super) fn draw_text(&mut self, x: f64, baseline: f64, style: TextStyle, text: &str) {
        let attributes = match style {
            TextStyle::Heading => &format!(" font-size=\"14\" font-weight=\"bold\" fill=\"{FOREGROUND}\""),
            TextStyle::LeftAligned => "",
            TextStyle::Centered => " text-anchor=\"middle\"",
            TextStyle::RightAligned => " text-anchor=\"end\"",
        };
        self.elements += &format!("<text x=\"{x:.1}\" y=\"{baseline:.1}\"{attributes}>{}</text>\n", XmlEscaped(text));
    }

    /// Draws a heading on a new line.
    pub(super) fn append_heading(&mut self, text: &str) {
        self.draw_text(MARGIN, self.y + 18.0, TextStyle::Heading, &truncate_text(text, MAX_TITLE_LEN));
        self.y += 28.0;
    }

    /// Draws a caption on a new line.
    pub(super) fn append_caption(&mut self, text: &str) {
        self.draw_text(MARGIN, self.y + 16.0, TextStyle::LeftAligned, text);
        self.y += 20.0;
    }

    /// Draws a line of swatches, each followed by its label unless that is empty.
    pub(super) fn append_legend(&mut self, entries: &[(Rgb, &str)]) {
        let mut x = MARGIN;
        for &(color, label) in entries {
            self.draw_rect(x..x + 12.0, self.y + 8.0..self.y + 20.0, color, "");
            x += 12.0;
            if !label.is_empty() {
                self.draw_text(x + 6.0, self.y + 18.0, TextStyle::LeftAligned, label);
                x += 26.0 + CHARACTER_WIDTH * label.len() as f64;
            }
        }
        self.y += 24.0;
    }

    pub(super) fn into_svg(self) -> String {
        let height = (self.y + MARGIN / 2.0).ceil();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" width=\"{WIDTH}\" \
             height=\"{height}\" role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" \
             fill=\"{AXIS_COLOR}\">\n<title>{}</title>\n\
             <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"{BACKGROUND}\"/>\n{}</svg>\n",
            XmlEscaped(&self.title),
            self.elements,
        )
    }
}

fn format_points(points: &[(f64, f64)]) -> String {
    points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" ")
}
