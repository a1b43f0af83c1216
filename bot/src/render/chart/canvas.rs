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
/// How many times larger the bitmap is drawn. [`halved`] undoes it.
const SCALE: i32 = 2;
const BYTES_PER_PIXEL: usize = 3;
const DOT_RADIUS: i32 = 5;
const LONGEST_TEXT: usize = 150;

static FONT_LOADED: LazyLock<bool> = LazyLock::new(|| {
    plotters::style::register_font(FONT, FontStyle::Normal, include_bytes!("DejaVuSans.ttf"))
        .is_ok()
});

/// A bitmap to draw on. Its coordinates are those of the finished picture.
pub struct Canvas<'a>(DrawingArea<BitMapBackend<'a>, Shift>);

/// Which part of a text lies at the point that it is drawn at.
#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
}

type Point = (i32, i32);

pub fn png(width: i32, height: i32, draw: impl FnOnce(&Canvas) -> Result<()>) -> Result<Vec<u8>> {
    ensure!(*FONT_LOADED, "the embedded font is damaged");
    let large_width = (width * SCALE) as u32;
    let large_height = (height * SCALE) as u32;
    let row_bytes = BYTES_PER_PIXEL * large_width as usize;
    let mut large = vec![u8::MAX; row_bytes * large_height as usize];
    let backend = BitMapBackend::with_buffer(&mut large, (large_width, large_height));
    draw(&Canvas(backend.into_drawing_area()))?;
    let pixels = halved(&large, row_bytes);
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}

/// The picture at half its width and height. Each pixel is the mean of a square of four.
fn halved(large: &[u8], row_bytes: usize) -> Vec<u8> {
    let mut pixels = Vec::with_capacity(large.len() / 4);
    for two_rows in large.chunks_exact(2 * row_bytes) {
        let upper_pairs = two_rows[..row_bytes].chunks_exact(2 * BYTES_PER_PIXEL);
        let lower_pairs = two_rows[row_bytes..].chunks_exact(2 * BYTES_PER_PIXEL);
        for (upper, lower) in upper_pairs.zip(lower_pairs) {
            let sum = |pair: &[u8], channel: usize| {
                u16::from(pair[channel]) + u16::from(pair[channel + BYTES_PER_PIXEL])
            };
            let mean = |channel| ((sum(upper, channel) + sum(lower, channel)) / 4) as u8;
            pixels.extend_from_slice(&[mean(0), mean(1), mean(2)]);
        }
    }
    pixels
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
        // Plotters centres the whole line with its descenders, which leaves the letters a little high.
        let (x, y) = at;
        let lowered = (x, y + size / 7);
        Ok(self.0.draw_text(text, &style, scaled(lowered))?)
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
            .map(|c| if c.is_control() { ' ' } else { c })
            .take(LONGEST_TEXT)
            .collect();
        let cut_to = |count: usize| {
            let mut text: String = letters[..count].iter().collect();
            if count < letters.len() {
                text.push('…');
            }
            text
        };
        let counts: Vec<_> = (0..=letters.len()).collect();
        let too_many = counts.partition_point(|count| self.width(&cut_to(*count), size) <= room);
        cut_to(too_many.saturating_sub(1))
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
        Ok(self.0.draw(&Circle::new(
            scaled(at),
            DOT_RADIUS * SCALE,
            colour.filled(),
        ))?)
    }
}

fn scaled((x, y): Point) -> Point {
    (x * SCALE, y * SCALE)
}
