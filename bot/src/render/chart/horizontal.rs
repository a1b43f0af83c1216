//! Bars that run to the right, which leaves room for long labels.

use anyhow::Result;

use super::canvas::{Align, Canvas, INK, MUTED};
use super::data::{Axis, ChartData, number};
use super::layout::{COLOURS, MARGIN, TEXT_SIZE, WIDTH, grid_colour, widest};

/// The space above the bars, for the title and the legend.
const TOP: i32 = 124;
/// The space below the bars, for the ticks' labels.
const FOOTER: i32 = 66;
const THICK_BAR: i32 = 36;
const THIN_BAR: i32 = 24;
const MAX_ROWS_WITH_THICK_BARS: usize = 12;
const BETWEEN_BARS: i32 = 2;
const BETWEEN_ROWS: i32 = 12;
const AFTER_LABEL: i32 = 16;
const BEFORE_VALUE: i32 = 8;
const AFTER_VALUE: i32 = 2;

pub fn height(data: &ChartData) -> i32 {
    TOP + data.labels.len() as i32 * row_height(data) + FOOTER
}

pub fn draw(canvas: &Canvas, data: &ChartData) -> Result<()> {
    let labels: Vec<_> = data
        .labels
        .iter()
        .map(|label| canvas.fit(label, TEXT_SIZE, WIDTH / 3))
        .collect();
    let label_edge = MARGIN + widest(canvas, labels.iter());
    let value_width = BEFORE_VALUE + widest(canvas, data.values().map(number)) + AFTER_VALUE;
    let left = label_edge + AFTER_LABEL;
    let right = WIDTH - MARGIN - value_width;
    let bottom = height(data) - FOOTER;
    let axis = Axis::over(data.values(), true);
    let x = |value| axis.place(value, left, right);

    for (tick, text) in axis.ticks() {
        canvas.line(&[(x(tick), TOP), (x(tick), bottom)], grid_colour(tick), 1)?;
        let at = (x(tick), bottom + TEXT_SIZE);
        canvas.text(&text, at, TEXT_SIZE, MUTED, Align::Centre)?;
    }
    let thickness = bar_thickness(data);
    for (row, label) in labels.iter().enumerate() {
        let row_top = TOP + row as i32 * row_height(data);
        let at = (label_edge, row_top + row_height(data) / 2);
        canvas.text(label, at, TEXT_SIZE, INK, Align::Right)?;
        for (index, (series, colour)) in data.series.iter().zip(COLOURS).enumerate() {
            let Some(value) = series.values[row] else {
                continue;
            };
            let bar_top = row_top + BETWEEN_ROWS / 2 + index as i32 * thickness;
            let bar_bottom = bar_top + thickness - BETWEEN_BARS;
            canvas.rectangle((x(0.0), bar_top), (x(value), bar_bottom), colour)?;
            let at = (x(value.max(0.0)) + BEFORE_VALUE, bar_top + thickness / 2);
            canvas.text(&number(value), at, TEXT_SIZE, INK, Align::Left)?;
        }
    }
    Ok(())
}

fn bar_thickness(data: &ChartData) -> i32 {
    if data.labels.len() > MAX_ROWS_WITH_THICK_BARS {
        THIN_BAR
    } else {
        THICK_BAR
    }
}

/// The height of one label's bars.
fn row_height(data: &ChartData) -> i32 {
    data.series.len() as i32 * bar_thickness(data) + BETWEEN_ROWS
}
