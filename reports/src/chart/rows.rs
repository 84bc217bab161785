//! Figures in labelled rows: rankings, forest plots and bars, each with its error bar.

use chorus_record::Interval;

use super::axis::{Axis, BOTTOM_MARGIN};
use super::labels::RowLabels;
use super::palette::{INK, Look, SHADE};
use super::scene::{Area, Scene, TextStyle};
use super::{Chart, font};

/// A chart with more rows than this, of one mark each, uses a heat map's tighter spacing.
pub(super) const FEW_ROWS: usize = 12;
pub(super) const TIGHT_ROW: f32 = 16.0;
/// Labels that would leave the axis less than this go above their rows.
pub(super) const SHORTEST_AXIS: f32 = 150.0;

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

    fn is_tight(&self) -> bool {
        self.rows.len() > FEW_ROWS
    }

    fn label_style(&self) -> TextStyle {
        TextStyle { size: if self.is_tight() { 11.0 } else { 12.0 }, ..TextStyle::LABEL }
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().map(|row| row.label.as_str())
    }

    fn note_room(&self) -> f32 {
        let notes = self.rows.iter().map(|row| row.note.as_str());
        font::widest(notes, TextStyle::TICK.size).min(130.0)
    }
}

impl Chart for RowChart {
    fn wanted_width(&self) -> f32 {
        RowLabels::wanted(self.labels(), self.label_style())
            + 1.5 * SHORTEST_AXIS
            + self.note_room()
    }

    fn scene(&self, width: f32) -> Scene {
        const MARK_STEP: f32 = 9.0;
        let (tight, note_room) = (self.is_tight(), self.note_room());
        let max_marks = self.rows.iter().map(|row| row.marks.len()).max().unwrap_or(1).max(1);
        let row_height = if tight { TIGHT_ROW } else { 26.0 } + MARK_STEP * (max_marks - 1) as f32;

        let right = width - note_room - 18.0;
        let labels =
            RowLabels::new(self.labels(), self.label_style(), right - SHORTEST_AXIS, width);
        let top = if self.title.is_empty() { 6.0 } else { 28.0 };
        let mut tops = vec![top];
        for row in 0..self.rows.len() {
            tops.push(tops[row] + labels.above(row) + row_height);
        }
        let area = Area { left: labels.left(), top, right, bottom: tops[self.rows.len()] };
        let mut scene = Scene::new(width, area.bottom + BOTTOM_MARGIN);
        scene.title(area.left, &self.title);
        if max_marks > 1 || tight || labels.total_above() > 0.0 {
            for ends in tops.windows(2).step_by(2) {
                scene.rect(Area { left: 0.0, right: width, top: ends[0], bottom: ends[1] }, SHADE);
            }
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
            let middle = tops[index + 1] - row_height / 2.0;
            labels.draw(&mut scene, index, tops[index], middle);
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
