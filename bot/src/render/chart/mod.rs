//! Bar and line charts as PNG.

mod canvas;
mod data;

use anyhow::Result;
use harness::exhibit::{Exhibit, Form, MAX_SERIES};
use plotters::style::RGBColor;

use self::canvas::{Align, Canvas, GRID, INK, MUTED};
use self::data::{Axis, ChartData, number};

const WIDTH: i32 = 1200;
const HEIGHT: i32 = 675;
const MARGIN: i32 = 36;
const TEXT: i32 = 22;
/// Up to this many bars lie on their side, where a long label has room.
const MAX_LYING_BARS: usize = 40;
/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; MAX_SERIES] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

pub fn chart_png(exhibit: &Exhibit) -> Result<Vec<u8>> {
    let data = ChartData::of(exhibit)?;
    let bars = data.labels.len() * data.series.len();
    let lying = exhibit.form == Form::Bar && data.positions.is_none() && bars <= MAX_LYING_BARS;
    let height = if lying {
        190 + data.labels.len() as i32 * band(&data)
    } else {
        HEIGHT
    };
    canvas::png(WIDTH, height, |canvas| {
        canvas.text(
            &canvas.fit(&exhibit.title, 32, WIDTH - 2 * MARGIN),
            (MARGIN, 44),
            32,
            INK,
            Align::Left,
        )?;
        legend(canvas, &data)?;
        if lying {
            lying_bars(canvas, &data)
        } else {
            upright(canvas, &data, exhibit.form)
        }
    })
}

/// The height of one label's bars.
fn band(data: &ChartData) -> i32 {
    data.series.len() as i32 * if data.labels.len() > 12 { 24 } else { 36 } + 12
}

fn legend(canvas: &Canvas, data: &ChartData) -> Result<()> {
    let mut x = MARGIN;
    for (series, colour) in data.series.iter().zip(COLOURS) {
        let name = canvas.fit(
            &series.name,
            TEXT,
            (WIDTH - 2 * MARGIN) / data.series.len() as i32 - 50,
        );
        canvas.rectangle((x, 80), (x + 16, 96), colour)?;
        canvas.text(&name, (x + 24, 88), TEXT, MUTED, Align::Left)?;
        x += canvas.width(&name, TEXT) + 50;
    }
    Ok(())
}

fn lying_bars(canvas: &Canvas, data: &ChartData) -> Result<()> {
    let labels: Vec<_> = data
        .labels
        .iter()
        .map(|label| canvas.fit(label, TEXT, WIDTH / 3))
        .collect();
    let widest = |texts: &mut dyn Iterator<Item = String>| {
        texts
            .map(|text| canvas.width(&text, TEXT))
            .max()
            .unwrap_or(0)
    };
    let label_edge = MARGIN + widest(&mut labels.iter().cloned());
    let axis = Axis::over(data.values(), true);
    let (left, right) = (
        label_edge + 16,
        WIDTH - MARGIN - widest(&mut data.values().map(number)) - 10,
    );
    let x = |value| axis.place(value, left, right);
    let (top, bottom) = (124, 124 + labels.len() as i32 * band(data));
    for (tick, text) in axis.ticks() {
        canvas.line(
            &[(x(tick), top), (x(tick), bottom)],
            if tick == 0.0 { MUTED } else { GRID },
            1,
        )?;
        canvas.text(&text, (x(tick), bottom + 22), TEXT, MUTED, Align::Centre)?;
    }
    let thickness = (band(data) - 12) / data.series.len() as i32;
    for (row, label) in labels.iter().enumerate() {
        let top = top + row as i32 * band(data);
        canvas.text(
            label,
            (label_edge, top + band(data) / 2),
            TEXT,
            INK,
            Align::Right,
        )?;
        for (at, (series, colour)) in data.series.iter().zip(COLOURS).enumerate() {
            let Some(value) = series.values[row] else {
                continue;
            };
            let y = top + 6 + at as i32 * thickness;
            canvas.rectangle((x(0.0), y), (x(value), y + thickness - 2), colour)?;
            canvas.text(
                &number(value),
                (x(value.max(0.0)) + 8, y + thickness / 2),
                TEXT,
                INK,
                Align::Left,
            )?;
        }
    }
    Ok(())
}

fn upright(canvas: &Canvas, data: &ChartData, form: Form) -> Result<()> {
    let axis = Axis::over(data.values(), form == Form::Bar);
    let left = MARGIN
        + 12
        + axis
            .ticks()
            .map(|(_, text)| canvas.width(&text, TEXT))
            .max()
            .unwrap_or(0);
    let (right, top, bottom) = (WIDTH - MARGIN, 130, HEIGHT - 64);
    let y = |value| axis.place(value, bottom, top);
    for (tick, text) in axis.ticks() {
        canvas.line(
            &[(left, y(tick)), (right, y(tick))],
            if tick == 0.0 { MUTED } else { GRID },
            1,
        )?;
        canvas.text(&text, (left - 12, y(tick)), TEXT, MUTED, Align::Right)?;
    }
    let slot = f64::from(right - left) / data.labels.len() as f64;
    let x = |row: usize| match data.positions.as_ref().filter(|_| form == Form::Line) {
        Some(positions) => {
            f64::from(left) + slot / 2.0 + positions[row] * (f64::from(right - left) - slot)
        }
        None => f64::from(left) + slot * (row as f64 + 0.5),
    };
    for (at, (series, colour)) in data.series.iter().zip(COLOURS).enumerate() {
        if form == Form::Line {
            let points: Vec<_> = (series.values.iter().enumerate())
                .map(|(row, value)| Some((x(row) as i32, y((*value)?))))
                .collect();
            draw_line(canvas, &points, colour)?;
            continue;
        }
        let width = slot * 0.8 / data.series.len() as f64;
        for (row, value) in series
            .values
            .iter()
            .enumerate()
            .filter_map(|(row, value)| Some((row, (*value)?)))
        {
            let start = x(row) - slot * 0.4 + width * at as f64;
            canvas.rectangle(
                (start as i32, y(0.0)),
                ((start + width).max(start + 1.0) as i32, y(value)),
                colour,
            )?;
        }
    }
    // As many labels as fit, evenly spaced.
    let room = (slot as i32 - 16).max(200);
    let widest = data
        .labels
        .iter()
        .take(200)
        .map(|label| canvas.width(label, TEXT).min(room))
        .max()
        .unwrap_or(0);
    let mut free = i32::MIN;
    for (row, label) in data.labels.iter().enumerate() {
        let centre = x(row) as i32;
        if centre >= free && centre + widest / 2 < WIDTH {
            canvas.line(&[(centre, bottom), (centre, bottom + 8)], MUTED, 1)?;
            canvas.text(
                &canvas.fit(label, TEXT, room),
                (centre.max(widest / 2 + 4), bottom + 28),
                TEXT,
                MUTED,
                Align::Centre,
            )?;
            free = centre.max(widest / 2 + 4) + widest + 24;
        }
    }
    Ok(())
}

/// A missing value leaves a gap.
fn draw_line(canvas: &Canvas, points: &[Option<(i32, i32)>], colour: RGBColor) -> Result<()> {
    for run in points.split(Option::is_none) {
        let run: Vec<_> = run.iter().flatten().copied().collect();
        canvas.line(&run, colour, if points.len() > 120 { 2 } else { 3 })?;
        if points.len() <= 40 || run.len() == 1 {
            run.iter()
                .try_for_each(|point| canvas.dot(*point, colour))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn awkward_charts_are_drawn() {
        let day = |n: i32| (jiff::civil::date(2025, 1, 1) + jiff::Span::new().days(n)).to_string();
        let long = "Veitingahúsið Þrír Frakkar við Baldursgötu, önnur hæð til vinstri";
        let many: Vec<_> = (0..500)
            .map(|n| json!([day(n), 90_000.0 * (f64::from(n) / 30.0).sin(), n * 211]))
            .collect();
        let charts = [
            (
                Form::Bar,
                json!([
                    [long, 1_250_000, 3],
                    ["Café Ünal", -420_000.5, null],
                    ["Ωμέγα", 0, 880_000]
                ]),
            ),
            (Form::Bar, json!([["Only", 0.004, 0.01]])),
            (
                Form::Bar,
                json!(
                    (1..=12)
                        .map(|n| json!([format!("2026-{n:02}"), n * n, 70 - 9 * n]))
                        .collect::<Vec<_>>()
                ),
            ),
            (Form::Line, json!([[day(0), 5, 5]])),
            (
                Form::Line,
                json!([
                    [day(0), 101, 99],
                    [day(1), null, 98],
                    [day(2), 103, 97],
                    [day(9), 104, 99.5]
                ]),
            ),
            (Form::Line, json!(many)),
        ];
        for (at, (form, rows)) in charts.into_iter().enumerate() {
            let table = json!({"columns": ["label", "this_year", "last_year"], "rows": rows, "truncated": false});
            let exhibit = Exhibit {
                form,
                title: "Tekjur á mánuði".into(),
                table: serde_json::from_value(table).unwrap(),
            };
            let file = chart_png(&exhibit).unwrap();
            let mut reader = png::Decoder::new(std::io::Cursor::new(&file))
                .read_info()
                .unwrap();
            let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
            reader.next_frame(&mut pixels).unwrap();
            // Below the legend, the second series' orange.
            assert!(
                pixels[3 * 1200 * 110..]
                    .chunks(3)
                    .any(|pixel| pixel == [230, 159, 0]),
                "chart {at}"
            );
            if let Ok(folder) = std::env::var("CHART_FOLDER") {
                std::fs::write(format!("{folder}/{at}.png"), file).unwrap();
            }
        }
    }
}
