//! Shares of a whole, as one stacked bar in each labelled row.

use super::axis::{Axis, BOTTOM_MARGIN};
use super::palette::{Look, PAPER};
use super::scene::{Area, Scene, TextStyle};
use super::{Chart, font};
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
        let room = font::column_width(labels, TextStyle::LABEL.size);
        let length = (width - room - 36.0).max(240.0);
        let area = Area::sized((room + 16.0, 6.0), length, ROW * self.rows.len() as f32);
        let mut scene = Scene::new(area.right + 20.0, area.bottom + BOTTOM_MARGIN);
        let axis = Axis::linear(self.axis_title);
        axis.fit([0.0, 100.0], 6)
            .between(area.left, area.right)
            .draw_bottom(&mut scene, area, false);

        for (index, (label, shares)) in self.rows.iter().enumerate() {
            let (middle, mut left) = (area.top + ROW * (index as f32 + 0.5), area.left);
            scene.text((left - 12.0, middle), label, TextStyle::LABEL.end(), room);
            for (look, share) in shares {
                let size = length * *share as f32;
                // The gap keeps neighbouring parts distinct when printed in greyscale.
                let bar = Area::sized((left, middle - 9.0), (size - 1.0).max(size / 2.0), 18.0);
                scene.rect(bar, look.colour);
                let style = TextStyle { colour: PAPER, bold: true, ..TextStyle::TICK.middle() };
                if style.width(&percent(*share)) + 6.0 < size {
                    scene.text(bar.centre(), &percent(*share), style, size);
                }
                left += size;
            }
        }
        scene
    }

    fn usual_width(&self) -> f32 {
        640.0
    }
}
