//! Distributions in labelled rows, each a density with its median marked.

use super::Chart;
use super::axis::{Axis, BOTTOM_MARGIN};
use super::labels::RowLabels;
use super::palette::Look;
use super::rows::SHORTEST_AXIS;
use super::scene::{Area, Scene, Shape, TextStyle};

const ROW: f32 = 30.0;
/// The density is a histogram of this many pixels a bin, smoothed over its neighbours.
const BIN: f32 = 1.5;
const KERNEL: [f32; 5] = [1.0, 3.0, 4.0, 3.0, 1.0];

pub struct Ridge {
    pub label: String,
    pub look: Look,
    /// In rising order, and not empty.
    pub samples: Vec<f64>,
}

pub struct RidgeChart {
    pub title: String,
    pub axis: Axis,
    pub ridges: Vec<Ridge>,
}

impl Ridge {
    fn at(&self, share: f64) -> f64 {
        self.samples[(share * (self.samples.len() - 1) as f64).round() as usize]
    }

    /// From the quickest sample to the 99th percentile, since one stall would squeeze all the rest.
    pub fn extent(&self) -> [f64; 2] {
        [self.at(0.0), self.at(0.99)]
    }
}

impl RidgeChart {
    fn labels(&self) -> impl Iterator<Item = &str> {
        self.ridges.iter().map(|ridge| ridge.label.as_str())
    }
}

impl Chart for RidgeChart {
    fn wanted_width(&self) -> f32 {
        RowLabels::wanted(self.labels(), TextStyle::LABEL) + 2.0 * SHORTEST_AXIS
    }

    fn scene(&self, width: f32) -> Scene {
        let right = width - 16.0;
        let labels = RowLabels::new(self.labels(), TextStyle::LABEL, right - SHORTEST_AXIS, width);
        let bottom = 28.0 + ROW * self.ridges.len() as f32 + labels.total_above();
        let area = Area { left: labels.left(), top: 28.0, right, bottom };
        let mut scene = Scene::new(width, area.bottom + BOTTOM_MARGIN);
        scene.title(area.left, &self.title);
        let scale = self.axis.fit(self.ridges.iter().flat_map(Ridge::extent), 6);
        let scale = scale.between(area.left, area.right);
        scale.draw_bottom(&mut scene, area, true);

        let mut top = area.top;
        for (index, ridge) in self.ridges.iter().enumerate() {
            let base = top + labels.above(index) + ROW - 6.0;
            labels.draw(&mut scene, index, top, base - 6.0);
            top = base + 6.0;
            let Some((start, end)) = scale.place(ridge.at(0.0)).zip(scale.place(ridge.at(0.99)))
            else {
                continue;
            };
            let mut density = vec![0.0; ((end - start) / BIN) as usize + KERNEL.len()];
            let shown = ridge.samples.iter().filter(|sample| **sample <= ridge.at(0.99));
            for x in shown.filter_map(|sample| scale.place(*sample)) {
                let bins = density[((x - start) / BIN) as usize..].iter_mut();
                bins.zip(KERNEL).for_each(|(bin, weight)| *bin += weight);
            }
            let peak = density.iter().copied().fold(1.0, f32::max);
            let edge = |(bin, height): (usize, &f32)| {
                (start + (bin as f32 - 2.0) * BIN, base - (ROW - 10.0) * height / peak, base)
            };
            let edges = density.iter().enumerate().map(edge).collect();
            scene.shapes.push(Shape::Band(edges, 0.45, ridge.look.colour));
            scene.line(vec![(start, base), (end, base)], 1.2, ridge.look.colour);
            let median = scale.place(ridge.at(0.5)).unwrap_or(start);
            scene.marker((median, base), 3.6, ridge.look);
        }
        scene
    }
}
