//! Shares of a whole, as one stacked bar in each labelled row.

use super::Chart;
use super::axis::{Axis, BOTTOM_MARGIN};
use super::labels::RowLabels;
use super::palette::{Look, ON_DARK};
use super::rows::SHORTEST_AXIS;
use super::scene::{Area, Scene, TextStyle};
use crate::text::percent;

const ROW: f32 = 26.0;

pub struct StackChart {
    pub axis_title: &'static str,
    /// Each row's label and its shares, which add up to one.
    pub rows: Vec<(String, Vec<(Look, f64)>)>,
}

impl Chart for StackChart {
    fn scene(&self, width: f32) -> Scene {
        let labels = self.rows.iter().map(|(label, _)| label.as_str());
        let right = width - 20.0;
        let labels = RowLabels::new(labels, TextStyle::LABEL, right - 1.5 * SHORTEST_AXIS, width);
        let length = right - labels.left();
        let height = ROW * self.rows.len() as f32 + labels.total_above();
        let area = Area::sized((labels.left(), 6.0), length, height);
        let mut scene = Scene::new(width, area.bottom + BOTTOM_MARGIN);
        let axis = Axis::linear(self.axis_title);
        axis.fit([0.0, 100.0], 6)
            .between(area.left, area.right)
            .draw_bottom(&mut scene, area, false);

        let mut top = area.top;
        for (index, (_, shares)) in self.rows.iter().enumerate() {
            let (middle, mut left) = (top + labels.above(index) + ROW / 2.0, area.left);
            labels.draw(&mut scene, index, top, middle);
            top = middle + ROW / 2.0;
            for (look, share) in shares {
                let size = length * *share as f32;
                // The gap keeps neighbouring parts distinct when printed in greyscale.
                let bar = Area::sized((left, middle - 9.0), (size - 1.0).max(size / 2.0), 18.0);
                scene.rect(bar, look.colour);
                let style = TextStyle { colour: ON_DARK, bold: true, ..TextStyle::TICK.middle() };
                if style.width(&percent(*share)) + 6.0 < size {
                    scene.text(bar.centre(), &percent(*share), style, size);
                }
                left += size;
            }
        }
        scene
    }

    fn wanted_width(&self) -> f32 {
        640.0
    }
}
