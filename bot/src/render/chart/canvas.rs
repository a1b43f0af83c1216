//! Text and shapes on a bitmap. It is drawn large and scaled down, which smooths the edges.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub const INK: RGBColor = RGBColor(29, 28, 29);
pub const MUTED: RGBColor = RGBColor(97, 96, 97);
pub const GRID: RGBColor = RGBColor(226, 226, 226);

const FONT: &str = "DejaVu Sans";
const SCALE: i32 = 2;
const LONGEST_TEXT: usize = 150;

static FONT_LOADED: LazyLock<bool> = LazyLock::new(|| {
    plotters::style::register_font(FONT, FontStyle::Normal, include_bytes!("DejaVuSans.ttf"))
        .is_ok()
});

pub struct Canvas<'a>(DrawingArea<BitMapBackend<'a>, Shift>);

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
}

type Point = (i32, i32);

pub fn png(width: i32, height: i32, draw: impl FnOnce(&Canvas) -> Result<()>) -> Result<Vec<u8>> {
    ensure!(*FONT_LOADED, "the embedded font is damaged");
    let (row, rows) = (3 * (width * SCALE) as usize, (height * SCALE) as usize);
    let mut large = vec![255; row * rows];
    draw(&Canvas(
        BitMapBackend::with_buffer(&mut large, ((width * SCALE) as u32, rows as u32))
            .into_drawing_area(),
    ))?;
    let mut pixels = Vec::with_capacity(large.len() / 4);
    for pair in large.chunks_exact(2 * row) {
        for (upper, lower) in pair[..row].chunks_exact(6).zip(pair[row..].chunks_exact(6)) {
            let sum = |at: usize| {
                u16::from(upper[at])
                    + u16::from(upper[at + 3])
                    + u16::from(lower[at])
                    + u16::from(lower[at + 3])
            };
            pixels.extend_from_slice(&[(sum(0) / 4) as u8, (sum(1) / 4) as u8, (sum(2) / 4) as u8]);
        }
    }
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}

impl Canvas<'_> {
    pub fn text(
        &self,
        text: &str,
        at: Point,
        size: i32,
        colour: RGBColor,
        align: Align,
    ) -> Result<()> {
        let side = match align {
            Align::Left => HPos::Left,
            Align::Centre => HPos::Center,
            Align::Right => HPos::Right,
        };
        let style = (FONT, size * SCALE)
            .into_font()
            .color(&colour)
            .pos(Pos::new(side, VPos::Center));
        // Plotters centres the whole line, descenders and all.
        Ok(self
            .0
            .draw_text(text, &style, scaled((at.0, at.1 + size / 7)))?)
    }

    pub fn width(&self, text: &str, size: i32) -> i32 {
        (FONT, size * SCALE)
            .into_font()
            .box_size(text)
            .map_or(0, |(width, _)| width as i32 / SCALE)
    }

    /// The text on one line, with an ellipsis for what is wider than `room`.
    pub fn fit(&self, text: &str, size: i32, room: i32) -> String {
        let letters: Vec<_> = text
            .chars()
            .map(|sign| if sign.is_control() { ' ' } else { sign })
            .take(LONGEST_TEXT)
            .collect();
        let first = |count: usize| {
            letters[..count]
                .iter()
                .chain((count < letters.len()).then_some(&'…'))
                .collect::<String>()
        };
        let counts: Vec<_> = (0..=letters.len()).collect();
        first(
            counts
                .partition_point(|count| self.width(&first(*count), size) <= room)
                .saturating_sub(1),
        )
    }

    pub fn rectangle(&self, from: Point, to: Point, colour: RGBColor) -> Result<()> {
        Ok(self
            .0
            .draw(&Rectangle::new([scaled(from), scaled(to)], colour.filled()))?)
    }

    pub fn line(&self, points: &[Point], colour: RGBColor, width: i32) -> Result<()> {
        // Segment by segment: plotters draws spikes at the sharp corners of a thick path.
        for pair in points.windows(2) {
            let style = colour.stroke_width((width * SCALE) as u32);
            self.0
                .draw(&PathElement::new([scaled(pair[0]), scaled(pair[1])], style))?;
        }
        Ok(())
    }

    pub fn dot(&self, at: Point, colour: RGBColor) -> Result<()> {
        Ok(self
            .0
            .draw(&Circle::new(scaled(at), 5 * SCALE, colour.filled()))?)
    }
}

fn scaled((x, y): Point) -> Point {
    (x * SCALE, y * SCALE)
}
