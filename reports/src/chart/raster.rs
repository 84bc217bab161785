//! Scenes as a PNG file. Plotters' own bitmaps have jagged lines and misplace letters, so shapes
//! and glyphs are filled here by their exact coverage of each pixel.
//! tiny-skia needs 60% more instructions for the same shapes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::f32::consts::TAU;

use ab_glyph_rasterizer::{Rasterizer, point};
use chorus_record::Spectrogram;

use super::font;
use super::palette::{Colour, level_colour};
use super::scene::{Align, Area, Point, Scene, Shape, TextStyle};
use super::spectrogram::grid;

/// PNG pixels to a scene's pixel.
const DENSITY: f32 = 1.5;
/// The places within a pixel at which a glyph can start.
const PHASES: f32 = 3.0;

/// RGB pixels, or indices into `palette`.
pub fn encode_png(width: usize, height: usize, pixels: &[u8], palette: Option<Vec<u8>>) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(if palette.is_some() {
        png::ColorType::Indexed
    } else {
        png::ColorType::Rgb
    });
    palette.into_iter().for_each(|palette| encoder.set_palette(palette));
    encoder.set_compression(png::Compression::Fastest);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels))
        .expect("the pixels fill the picture");
    file
}

/// Draws each scene with its top left corner at the point beside it.
pub fn png<'a>(
    width: f32,
    height: f32,
    scenes: impl IntoIterator<Item = (Point, &'a Scene)>,
) -> Vec<u8> {
    let (width, height) = ((width * DENSITY).ceil() as usize, (height * DENSITY).ceil() as usize);
    let mut canvas = Canvas {
        width,
        height,
        pixels: vec![[255; 3]; width * height],
        origin: (0.0, 0.0),
        coverage: Rasterizer::new(0, 0),
    };
    for (origin, scene) in scenes {
        canvas.origin = origin;
        scene.shapes.iter().for_each(|shape| canvas.draw(shape));
    }
    encode_png(width, height, canvas.pixels.as_flattened(), None)
}

struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
    origin: Point,
    coverage: Rasterizer,
}

fn blend(pixel: &mut [u8; 3], colour: Colour, alpha: u8) {
    for (channel, ink) in pixel.iter_mut().zip([colour.0, colour.1, colour.2]) {
        *channel = ((u16::from(*channel) * u16::from(255 - alpha)
            + u16::from(ink) * u16::from(alpha)
            + 127)
            / 255) as u8;
    }
}

impl Canvas {
    fn draw(&mut self, shape: &Shape) {
        match shape {
            Shape::Rect(area, colour) => {
                self.rows(*area).for_each(|row| row.fill([colour.0, colour.1, colour.2]))
            }
            Shape::Polygon(corners, colour) => {
                self.fill(corners.iter().map(|corner| self.place(*corner)).collect(), *colour, 1.0)
            }
            Shape::Circle((x, y), radius, colour) => {
                let corners = (0..16)
                    .map(|corner| (corner as f32 * TAU / 16.0).sin_cos())
                    .map(|(sin, cos)| self.place((x + radius * cos, y + radius * sin)));
                self.fill(corners.collect(), *colour, 1.0);
            }
            Shape::Line(points, width, colour) => points.windows(2).for_each(|ends| {
                self.stroke(self.place(ends[0]), self.place(ends[1]), *width, *colour)
            }),
            Shape::Band(edges, opacity, colour) => {
                // Piece by piece, to keep each piece's box small; pieces meet between pixels, so no seam shows.
                for pair in edges.windows(2) {
                    let corners = [
                        (pair[0].0, pair[0].1),
                        (pair[1].0, pair[1].1),
                        (pair[1].0, pair[1].2),
                        (pair[0].0, pair[0].2),
                    ];
                    self.fill(
                        corners
                            .iter()
                            .map(|corner| self.place(*corner))
                            .map(|(x, y)| (x.round(), y))
                            .collect(),
                        *colour,
                        *opacity,
                    );
                }
            }
            Shape::Text(at, text, style) => self.text(*at, text, *style),
            Shape::Image(area, spectrogram) => self.image(*area, spectrogram),
        }
    }

    fn place(&self, (x, y): Point) -> Point {
        ((self.origin.0 + x) * DENSITY, (self.origin.1 + y) * DENSITY)
    }

    /// The whole pixels nearest to `area`, at least one each way.
    fn rows(&mut self, area: Area) -> impl ExactSizeIterator<Item = &mut [[u8; 3]]> {
        let (from, to) = (self.place((area.left, area.top)), self.place((area.right, area.bottom)));
        let span = |from: f32, to: f32, most: usize| {
            let (start, end) = if to - from < 1.5 {
                (((from + to) / 2.0) as usize, ((from + to) / 2.0) as usize + 1)
            } else {
                (from.round() as usize, to.round() as usize)
            };
            start.min(most)..end.min(most)
        };
        let (columns, rows) = (span(from.0, to.0, self.width), span(from.1, to.1, self.height));
        self.pixels[rows.start * self.width..rows.end * self.width]
            .chunks_exact_mut(self.width)
            .map(move |row| &mut row[columns.clone()])
    }

    fn stroke(&mut self, from: Point, to: Point, width: f32, colour: Colour) {
        let length = (to.0 - from.0).hypot(to.1 - from.1);
        if length < 0.01 {
            return;
        }
        let (along_x, along_y) = ((to.0 - from.0) / length, (to.1 - from.1) / length);
        let (dx, dy) = (-along_y * width * DENSITY / 2.0, along_x * width * DENSITY / 2.0);
        // Short pieces have small boxes. Each overlaps the next, which hides the seams and fills the joints.
        let pieces = (length / 24.0).ceil();
        for piece in 0..pieces as usize {
            let [start, end] =
                [piece as f32 * length / pieces - 0.6, (piece + 1) as f32 * length / pieces + 0.6]
                    .map(|run| (from.0 + along_x * run, from.1 + along_y * run));
            self.fill(
                vec![
                    (start.0 + dx, start.1 + dy),
                    (end.0 + dx, end.1 + dy),
                    (end.0 - dx, end.1 - dy),
                    (start.0 - dx, start.1 - dy),
                ],
                colour,
                1.0,
            );
        }
    }

    fn fill(&mut self, mut corners: Vec<Point>, colour: Colour, opacity: f32) {
        corners.iter_mut().for_each(|(x, y)| {
            (*x, *y) =
                (x.clamp(0.0, self.width as f32 - 1.0), y.clamp(0.0, self.height as f32 - 1.0))
        });
        let bounds = |part: fn(&Point) -> f32| {
            corners.iter().map(part).fold((usize::MAX, 0), |(low, high), at| {
                (low.min(at as usize), high.max(at as usize + 1))
            })
        };
        let ((left, right), (top, bottom)) = (bounds(|corner| corner.0), bounds(|corner| corner.1));
        let box_width = right - left;
        self.coverage.reset(box_width, bottom - top);
        let local = |index: usize| {
            point(
                corners[index % corners.len()].0 - left as f32,
                corners[index % corners.len()].1 - top as f32,
            )
        };
        (0..corners.len())
            .for_each(|index| self.coverage.draw_line(local(index), local(index + 1)));
        let (mut row_start, mut column) = (top * self.width + left, 0);
        self.coverage.for_each_pixel(|_, covered| {
            if covered > 0.004 {
                blend(
                    &mut self.pixels[row_start + column],
                    colour,
                    (covered * opacity * 255.0 + 0.5) as u8,
                );
            }
            column += 1;
            if column == box_width {
                (row_start, column) = (row_start + self.width, 0);
            }
        });
    }

    fn image(&mut self, area: Area, spectrogram: &Spectrogram) {
        let (width, height, levels) = grid(spectrogram);
        let palette: Vec<_> =
            (0..=255).map(level_colour).map(|colour| [colour.0, colour.1, colour.2]).collect();
        let rows = self.rows(area);
        let (row_count, mut columns) = (rows.len(), Vec::new());
        for (y, row) in rows.enumerate() {
            if columns.is_empty() {
                columns.extend((0..row.len()).map(|x| x * width / row.len()));
            }
            let source = &levels[y * height / row_count * width..];
            row.iter_mut()
                .zip(&columns)
                .for_each(|(pixel, column)| *pixel = palette[usize::from(source[*column])]);
        }
    }

    fn text(&mut self, at: Point, text: &str, style: TextStyle) {
        thread_local! {
            static GLYPHS: RefCell<HashMap<(char, u32, bool, u8), Glyph>> = RefCell::default();
        }
        let (anchor, size) = (self.place(at), style.size * DENSITY);
        let before = match style.align {
            Align::Start => 0.0,
            Align::Middle => 0.5,
            Align::End => 1.0,
        };
        let (anchor_x, anchor_y, baseline) =
            (anchor.0.round() as i32, anchor.1.round() as i32, (size * 0.33).round() as i32);
        let mut pen = -before * style.width(text) * DENSITY;
        GLYPHS.with_borrow_mut(|glyphs| {
            for character in text.chars() {
                let (start, phase) = (pen.floor(), ((pen - pen.floor()) * PHASES) as u8);
                let glyph = glyphs
                    .entry((character, size.to_bits(), style.bold, phase))
                    .or_insert_with(|| Glyph::new(character, size, style.bold, phase));
                for (dx, dy, alpha) in &glyph.pixels {
                    let (along, across) =
                        (start as i32 + i32::from(*dx), baseline + i32::from(*dy));
                    let (x, y) = if style.vertical {
                        (anchor_x + across, anchor_y - along - 1)
                    } else {
                        (anchor_x + along, anchor_y + across)
                    };
                    if (0..self.width as i32).contains(&x) && (0..self.height as i32).contains(&y) {
                        blend(
                            &mut self.pixels[y as usize * self.width + x as usize],
                            style.colour,
                            *alpha,
                        );
                    }
                }
                pen += glyph.advance;
            }
        });
    }
}

struct Glyph {
    advance: f32,
    /// Each inked pixel's offset from the pen, and its coverage.
    pixels: Vec<(i16, i16, u8)>,
}

impl Glyph {
    fn new(character: char, size: f32, bold: bool, phase: u8) -> Self {
        let mut pixels = Vec::new();
        if let Some(outline) = font::outline(character, size, bold, f32::from(phase) / PHASES) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, covered| {
                pixels.push((
                    corner.x as i16 + x as i16,
                    corner.y as i16 + y as i16,
                    (covered * 255.0) as u8,
                ))
            });
            pixels.retain(|(_, _, alpha)| *alpha > 0);
        }
        Self { advance: font::advance(character, bold) * size, pixels }
    }
}
