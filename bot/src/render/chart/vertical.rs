//! Lines and upright bars, with the labels along the bottom.

use anyhow::Result;
use harness::exhibit::{Form, Series};
use plotters::style::RGBColor;

use super::canvas::{Align, Canvas, MUTED};
use super::data::{Axis, ChartData};
use super::layout::{COLOURS, MARGIN, TEXT_SIZE, WIDTH, grid_colour, widest};

pub const HEIGHT: i32 = 675;
const TOP: i32 = 130;
const BOTTOM: i32 = HEIGHT - 64;
const RIGHT: i32 = WIDTH - MARGIN;
const AFTER_TICK_LABEL: i32 = 12;
/// How much of a row's width its bars fill.
const BAR_SHARE: f64 = 0.8;

const THICK_LINE: i32 = 3;
const THIN_LINE: i32 = 2;
const MAX_POINTS_ON_THICK_LINE: usize = 120;
const MAX_POINTS_WITH_DOTS: usize = 40;

const LABEL_Y: i32 = BOTTOM + 28;
const LABEL_MARK_LENGTH: i32 = 8;
const LABEL_PADDING: i32 = 16;
const BETWEEN_LABELS: i32 = 24;
/// The least space between a label and the picture's left edge.
const LABEL_INSET: i32 = 4;
/// A label may be this wide even if its row is narrower. Its neighbours are then left out.
const MIN_LABEL_ROOM: i32 = 200;
const MAX_LABELS_MEASURED: usize = 200;

/// The area that the values are drawn in.
struct Plot<'a> {
    data: &'a ChartData,
    form: Form,
    axis: Axis,
    left: i32,
}

pub fn draw(canvas: &Canvas, data: &ChartData, form: Form) -> Result<()> {
    let axis = Axis::over(data.values(), form == Form::Bar);
    let tick_width = widest(canvas, axis.ticks().map(|(_, text)| text));
    let plot = Plot {
        data,
        form,
        axis,
        left: MARGIN + tick_width + AFTER_TICK_LABEL,
    };
    plot.draw_grid(canvas)?;
    for (index, (series, colour)) in data.series.iter().zip(COLOURS).enumerate() {
        if form == Form::Line {
            plot.draw_line(canvas, series, colour)?;
        } else {
            plot.draw_bars(canvas, series, index, colour)?;
        }
    }
    plot.draw_labels(canvas)
}

impl Plot<'_> {
    fn width(&self) -> f64 {
        f64::from(RIGHT - self.left)
    }

    fn row_width(&self) -> f64 {
        self.width() / self.data.labels.len() as f64
    }

    /// The centre of a row. A line's dates are spaced by time, and anything else evenly.
    fn x(&self, row: usize) -> f64 {
        let left = f64::from(self.left);
        let row_width = self.row_width();
        match &self.data.positions {
            Some(positions) if self.form == Form::Line => {
                left + row_width / 2.0 + positions[row] * (self.width() - row_width)
            }
            _ => left + row_width * (row as f64 + 0.5),
        }
    }

    fn y(&self, value: f64) -> i32 {
        self.axis.place(value, BOTTOM, TOP)
    }

    fn draw_grid(&self, canvas: &Canvas) -> Result<()> {
        for (tick, text) in self.axis.ticks() {
            let y = self.y(tick);
            canvas.line(&[(self.left, y), (RIGHT, y)], grid_colour(tick), 1)?;
            let at = (self.left - AFTER_TICK_LABEL, y);
            canvas.text(&text, at, TEXT_SIZE, MUTED, Align::Right)?;
        }
        Ok(())
    }

    /// A missing value leaves a gap.
    fn draw_line(&self, canvas: &Canvas, series: &Series, colour: RGBColor) -> Result<()> {
        let mut points = Vec::with_capacity(series.values.len());
        for (row, value) in series.values.iter().enumerate() {
            points.push(value.map(|value| (self.x(row) as i32, self.y(value))));
        }
        let thickness = if points.len() > MAX_POINTS_ON_THICK_LINE {
            THIN_LINE
        } else {
            THICK_LINE
        };
        for run in points.split(Option::is_none) {
            let run: Vec<_> = run.iter().flatten().copied().collect();
            canvas.line(&run, colour, thickness)?;
            if points.len() <= MAX_POINTS_WITH_DOTS || run.len() == 1 {
                for point in run {
                    canvas.dot(point, colour)?;
                }
            }
        }
        Ok(())
    }

    /// `index` is the series' position among the bars of each row.
    fn draw_bars(
        &self,
        canvas: &Canvas,
        series: &Series,
        index: usize,
        colour: RGBColor,
    ) -> Result<()> {
        let group_width = self.row_width() * BAR_SHARE;
        let bar_width = group_width / self.data.series.len() as f64;
        for (row, value) in series.values.iter().enumerate() {
            let Some(value) = *value else {
                continue;
            };
            let start = self.x(row) - group_width / 2.0 + bar_width * index as f64;
            let end = start + bar_width.max(1.0);
            canvas.rectangle(
                (start as i32, self.y(0.0)),
                (end as i32, self.y(value)),
                colour,
            )?;
        }
        Ok(())
    }

    /// Draws as many labels as fit, evenly spaced.
    fn draw_labels(&self, canvas: &Canvas) -> Result<()> {
        let labels = &self.data.labels;
        let room = (self.row_width() as i32 - LABEL_PADDING).max(MIN_LABEL_ROOM);
        let width = widest(canvas, labels.iter().take(MAX_LABELS_MEASURED)).min(room);
        let mut next_free = i32::MIN;
        for (row, label) in labels.iter().enumerate() {
            let x = self.x(row) as i32;
            if x < next_free || x + width / 2 >= WIDTH {
                continue;
            }
            canvas.line(&[(x, BOTTOM), (x, BOTTOM + LABEL_MARK_LENGTH)], MUTED, 1)?;
            let centre = x.max(width / 2 + LABEL_INSET);
            let text = canvas.fit(label, TEXT_SIZE, room);
            canvas.text(&text, (centre, LABEL_Y), TEXT_SIZE, MUTED, Align::Centre)?;
            next_free = centre + width + BETWEEN_LABELS;
        }
        Ok(())
    }
}
