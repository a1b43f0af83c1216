//! Bar and line charts as PNG.

mod canvas;
mod data;
mod horizontal;
mod layout;
mod vertical;

use anyhow::Result;
use harness::exhibit::{Exhibit, Form};

use self::canvas::{Align, Canvas, INK, MUTED};
use self::data::ChartData;
use self::layout::{COLOURS, MARGIN, TEXT_SIZE, WIDTH};

/// Up to this many bars are drawn horizontally, where a long label has room.
const MAX_HORIZONTAL_BARS: usize = 40;
const INNER_WIDTH: i32 = WIDTH - 2 * MARGIN;
const TITLE_SIZE: i32 = 32;
const TITLE_Y: i32 = 44;
const LEGEND_Y: i32 = 88;
const SWATCH_SIZE: i32 = 16;
const AFTER_SWATCH: i32 = 8;
/// What an entry of the legend takes beside its name: its swatch, and the space to the next.
const LEGEND_ENTRY_PADDING: i32 = 50;

pub fn chart_png(exhibit: &Exhibit) -> Result<Vec<u8>> {
    let data = ChartData::of(exhibit)?;
    let bars = data.labels.len() * data.series.len();
    let is_horizontal =
        exhibit.form == Form::Bar && data.positions.is_none() && bars <= MAX_HORIZONTAL_BARS;
    let height = if is_horizontal {
        horizontal::height(&data)
    } else {
        vertical::HEIGHT
    };
    canvas::png(WIDTH, height, |canvas| {
        let title = canvas.fit(&exhibit.title, TITLE_SIZE, INNER_WIDTH);
        canvas.text(&title, (MARGIN, TITLE_Y), TITLE_SIZE, INK, Align::Left)?;
        draw_legend(canvas, &data)?;
        if is_horizontal {
            horizontal::draw(canvas, &data)
        } else {
            vertical::draw(canvas, &data, exhibit.form)
        }
    })
}

fn draw_legend(canvas: &Canvas, data: &ChartData) -> Result<()> {
    let top = LEGEND_Y - SWATCH_SIZE / 2;
    let mut x = MARGIN;
    for (series, colour) in data.series.iter().zip(COLOURS) {
        let room = INNER_WIDTH / data.series.len() as i32 - LEGEND_ENTRY_PADDING;
        let name = canvas.fit(&series.name, TEXT_SIZE, room);
        canvas.rectangle((x, top), (x + SWATCH_SIZE, top + SWATCH_SIZE), colour)?;
        let at = (x + SWATCH_SIZE + AFTER_SWATCH, LEGEND_Y);
        canvas.text(&name, at, TEXT_SIZE, MUTED, Align::Left)?;
        x += canvas.width(&name, TEXT_SIZE) + LEGEND_ENTRY_PADDING;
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
            // The second series' orange must appear below the legend.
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
