//! A spectrogram as a PNG file, and as a panel with axes.

use chorus_record::Spectrogram;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::Chart;
use super::palette::{RULE, level_colour};
use super::raster::encode_png;
use super::scene::{Area, Scene, Shape, TextStyle};
use crate::text::number;

/// The levels as indices into a palette, so that the file shows the picture and loses nothing.
pub fn spectrogram_png(spectrogram: &Spectrogram) -> Vec<u8> {
    shaded_png(spectrogram, 1)
}

/// For a page, with 32 shades. They look much the same as 256, and take far less room.
pub(super) fn small_png(spectrogram: &Spectrogram) -> Vec<u8> {
    shaded_png(spectrogram, 8)
}

fn shaded_png(spectrogram: &Spectrogram, levels_per_shade: u8) -> Vec<u8> {
    let colours = (0..=255).step_by(levels_per_shade.into()).map(level_colour);
    let palette = colours.flat_map(|colour| [colour.0, colour.1, colour.2]).collect();
    let (width, height, levels) = grid(spectrogram);
    let shades = Vec::from_iter(levels.iter().map(|level| level / levels_per_shade));
    encode_png(width, height, &shades, Some(palette))
}

/// The width, height and levels; one black pixel for a clip too short to have any.
pub(super) fn grid(spectrogram: &Spectrogram) -> (usize, usize, &[u8]) {
    match spectrogram.levels.len().checked_div(spectrogram.width) {
        None | Some(0) => (1, 1, &[0]),
        Some(height) => {
            (spectrogram.width, height, &spectrogram.levels[..spectrogram.width * height])
        }
    }
}

pub struct SpectrogramChart {
    pub title: String,
    pub spectrogram: Spectrogram,
}

impl Chart for SpectrogramChart {
    fn scene(&self, width: f32) -> Scene {
        let top = if self.title.is_empty() { 6.0 } else { 22.0 };
        let area = Area::sized((40.0, top), width - 50.0, (width * 0.44).round().min(200.0));
        let mut scene = Scene::new(width, area.bottom + 34.0);
        scene.text(
            (area.left, 11.0),
            &self.title,
            TextStyle { size: 12.0, ..TextStyle::TITLE },
            width - area.left,
        );
        draw(&mut scene, area, &self.spectrogram);
        scene
    }

    fn wanted_width(&self) -> f32 {
        212.0
    }
}

/// The picture in `area`, with its axes to the left and below.
pub(super) fn draw(scene: &mut Scene, area: Area, spectrogram: &Spectrogram) {
    let Spectrogram { start_s, seconds, top_hz, .. } = *spectrogram;
    let tick = TextStyle::TICK;
    let ticks = |from: f64, length: f64| {
        let ticks = if (from + length).is_finite() && length > 1e-6 {
            RangedCoordf64::from(from..from + length).key_points(5)
        } else {
            Vec::new()
        };
        ticks.into_iter().map(move |value| (((value - from) / length) as f32, number(value)))
    };
    for (share, label) in ticks(0.0, top_hz / 1000.0) {
        let y = area.bottom - share * (area.bottom - area.top);
        scene.hline(y, area.left - 3.0, area.left, RULE);
        scene.text((area.left - 5.0, y), &label, tick.end(), f32::MAX);
    }
    for (share, label) in ticks(start_s, seconds) {
        let x = area.left + share * (area.right - area.left);
        scene.vline(x, area.bottom, area.bottom + 3.0, RULE);
        scene.text((x, area.bottom + 11.0), &label, tick.middle(), f32::MAX);
    }
    scene.text(
        (area.left - 33.0, area.centre().1),
        "Frequency (kHz)",
        tick.middle().vertical(),
        f32::MAX,
    );
    scene.text((area.centre().0, area.bottom + 25.0), "Time (s)", tick.middle(), f32::MAX);
    scene.shapes.push(Shape::Image(area, spectrogram.clone()));
}
