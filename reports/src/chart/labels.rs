//! The names of a chart's rows: beside the rows where they fit, and else above them, so that a narrow
//! chart need not shorten any.

use super::font;
use super::scene::{Scene, TextStyle};

const LINE: f32 = 15.0;
const MAX_LINES: usize = 3;
/// Between a label and its row.
const GAP: f32 = 12.0;
/// Leaves room for half of the first tick's label.
const MARGIN: f32 = 18.0;
/// A chart asks for no more room than this for its labels.
const WIDEST: f32 = 460.0;

pub(super) struct RowLabels {
    style: TextStyle,
    lines: Vec<Vec<String>>,
    /// Their width, if they stand beside the rows.
    beside: Option<f32>,
}

impl RowLabels {
    /// The room that `labels` would like beside the rows.
    pub fn wanted<'a>(labels: impl IntoIterator<Item = &'a str>, style: TextStyle) -> f32 {
        font::widest(labels, style.size).min(WIDEST) + GAP + 4.0
    }

    /// For a chart `width` wide, of which they may take `room`.
    pub fn new<'a>(
        labels: impl IntoIterator<Item = &'a str>,
        style: TextStyle,
        room: f32,
        width: f32,
    ) -> Self {
        let labels: Vec<&str> = labels.into_iter().collect();
        let widest = font::widest(labels.iter().copied(), style.size);
        let beside = (widest + GAP + 4.0 <= room + 0.5).then_some(widest);
        let wrap = |label: &str| font::wrap(label, style.size, width - MARGIN - 4.0, MAX_LINES);
        Self { style, lines: labels.into_iter().map(wrap).collect(), beside }
    }

    /// Where the rows start.
    pub fn left(&self) -> f32 {
        self.beside.map_or(MARGIN, |width| width + GAP + 4.0)
    }

    /// The height that a row's label takes above it.
    pub fn above(&self, row: usize) -> f32 {
        if self.beside.is_some() { 0.0 } else { LINE * self.lines[row].len() as f32 }
    }

    pub fn total_above(&self) -> f32 {
        (0..self.lines.len()).map(|row| self.above(row)).sum()
    }

    /// For a row that starts at `top`, and whose marks are centred on `middle`.
    pub fn draw(&self, scene: &mut Scene, row: usize, top: f32, middle: f32) {
        for (place, line) in self.lines[row].iter().enumerate() {
            let (at, style) = match self.beside {
                Some(_) => ((self.left() - GAP, middle), self.style.end()),
                None => ((MARGIN + 3.0, top + LINE * place as f32 + 10.0), self.style),
            };
            scene.text(at, line, style, f32::MAX);
        }
    }
}
