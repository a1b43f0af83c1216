//! The sizes and colours that every kind of chart shares. Sizes are in pixels.

use harness::exhibit::MAX_SERIES;
use plotters::style::RGBColor;

use super::canvas::{Canvas, GRID, MUTED};

pub const WIDTH: i32 = 1200;
pub const MARGIN: i32 = 36;
pub const TEXT_SIZE: i32 = 22;
/// Okabe and Ito's palette, which colour-blind readers can tell apart.
pub const COLOURS: [RGBColor; MAX_SERIES] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

/// The line at zero is darker than the rest of the grid.
pub fn grid_colour(tick: f64) -> RGBColor {
    if tick == 0.0 { MUTED } else { GRID }
}

/// The width of the widest of these texts.
pub fn widest(canvas: &Canvas, texts: impl Iterator<Item = impl AsRef<str>>) -> i32 {
    let widths = texts.map(|text| canvas.width(text.as_ref(), TEXT_SIZE));
    widths.max().unwrap_or(0)
}
