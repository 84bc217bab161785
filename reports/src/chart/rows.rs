//! Figures in labelled rows: rankings, forest plots and bars, each with its error bar.

use chorus_record::Interval;

use super::axis::{Axis, BOTTOM_MARGIN};
use super::palette::{INK, Look, SHADE};
use super::scene::{Area, Scene, TextStyle};
use super::{Chart, font};

/// A chart with more rows than this, of one mark each, uses a heat map's tighter spacing.
pub(super) const FEW_ROWS: usize = 12;
pub(super) const TIGHT_ROW: f32 = 16.0;

pub struct Row {
    pub label: String,
    /// Several marks are stacked within the row.
    pub marks: Vec<(Look, Interval)>,
    /// Written right of the plot.
    pub note: String,
}

pub struct RowChart {
    pub title: String,
    pub axis: Axis,
    pub rows: Vec<Row>,
    /// Bars from zero in place of markers.
    pub bars: bool,
    /// The value at which a dashed line is drawn.
    pub reference: Option<f64>,
}

impl RowChart {
    pub fn new(title: impl Into<String>, axis: Axis, rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            title: title.into(),
            axis,
            rows: rows.into_iter().collect(),
            bars: false,
            reference: None,
        }
    }
}

impl Chart for RowChart {
    fn scene(&self, width: f32) -> Scene {
        const MARK_STEP: f32 = 9.0;
        let tight = self.rows.len() > FEW_ROWS;
        let label_type = TextStyle { size: if tight { 11.0 } else { 12.0 }, ..TextStyle::LABEL };
        let label_room =
            font::column_width(self.rows.iter().map(|row| row.label.as_str()), label_type.size);
        let note_room =
            font::column_width(self.rows.iter().map(|row| row.note.as_str()), TextStyle::TICK.size);
        let max_marks = self.rows.iter().map(|row| row.marks.len()).max().unwrap_or(1).max(1);
        let row_height = if tight { TIGHT_ROW } else { 26.0 } + MARK_STEP * (max_marks - 1) as f32;

        let (left, right_margin) = (label_room + 16.0, note_room + 18.0);
        let top = if self.title.is_empty() { 6.0 } else { 28.0 };
        let area = Area::sized(
            (left, top),
            (width - left - right_margin).max(180.0),
            row_height * self.rows.len() as f32,
        );
        let mut scene = Scene::new(area.right + right_margin, area.bottom + BOTTOM_MARGIN);
        scene.title(area.left, &self.title);
        if max_marks > 1 || tight {
            (0..self.rows.len()).step_by(2).for_each(|row| {
                scene.rect(
                    Area::sized((0.0, top + row_height * row as f32), scene.width, row_height),
                    SHADE,
                )
            });
        }
        let values = self
            .rows
            .iter()
            .flat_map(|row| &row.marks)
            .flat_map(|(_, figure)| [figure.value, figure.lo, figure.hi]);
        let scale = self
            .axis
            .fit(values.chain(self.reference).chain(self.bars.then_some(0.0)), 6)
            .between(area.left, area.right);
        scale.draw_bottom(&mut scene, area, true);
        if let Some(x) = self.reference.and_then(|value| scale.place(value)) {
            scene.dashed_line((x, area.top), (x, area.bottom));
        }

        for (index, row) in self.rows.iter().enumerate() {
            let middle = top + row_height * (index as f32 + 0.5);
            scene.text((left - 12.0, middle), &row.label, label_type.end(), label_room);
            scene.text((area.right + 12.0, middle), &row.note, TextStyle::TICK, note_room);
            for (place, (look, figure)) in row.marks.iter().enumerate() {
                let y = middle + MARK_STEP * (place as f32 - (row.marks.len() - 1) as f32 / 2.0);
                let Some(x) = scale.place(figure.value) else { continue };
                let roomy = max_marks == 1 && !tight;
                if self.bars {
                    let half = if roomy { 7.0 } else { 3.5 };
                    scene.rect(
                        Area {
                            left: x.min(scale.origin()),
                            right: x.max(scale.origin()),
                            top: y - half,
                            bottom: y + half,
                        },
                        look.colour,
                    );
                }
                if let Some((lo, hi)) = scale.place(figure.lo).zip(scale.place(figure.hi)) {
                    let (thickness, colour) = if self.bars {
                        (1.0, INK)
                    } else {
                        (if roomy { 2.0 } else { 1.4 }, look.colour)
                    };
                    scene.line(vec![(lo, y), (hi, y)], thickness, colour);
                }
                if !self.bars {
                    scene.marker((x, y), if roomy { 4.6 } else { 3.4 }, *look);
                }
            }
        }
        scene
    }
}
