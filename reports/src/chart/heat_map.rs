//! A grid of shares from 0 to 1, as shades. Only cells that hold something are drawn.

use super::palette::{GRID, ON_DARK, ON_LIGHT, RULE, shade};
use super::rows::{FEW_ROWS, TIGHT_ROW};
use super::scene::{Area, Scene, TextStyle};
use super::{Chart, font};

pub struct HeatCell {
    pub row: usize,
    pub column: usize,
    pub share: f64,
    /// Written in the cell, if it fits.
    pub text: String,
}

pub struct HeatMap {
    pub title: String,
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    pub cells: Vec<HeatCell>,
    /// The titles of the rows and of the columns; either may be empty.
    pub axes: [String; 2],
    /// What the shades measure.
    pub scale: String,
}

/// The least that a column with a label of its own takes.
const NARROWEST_COLUMN: f32 = 13.0;
/// Enough for two decimals.
const FIGURE_COLUMN: f32 = 25.0;
const LONGEST_LABEL: f32 = 290.0;
const SCALE_HEIGHT: f32 = 42.0;

fn borrowed(labels: &[String]) -> Vec<&str> {
    labels.iter().map(String::as_str).collect()
}

impl HeatMap {
    /// Whether the columns are the rows again, as in a confusion matrix.
    fn is_square(&self) -> bool {
        self.columns.starts_with(&self.rows)
    }

    fn label_style(&self) -> TextStyle {
        TextStyle { size: if self.rows.len() > FEW_ROWS { 11.0 } else { 12.0 }, ..TextStyle::LABEL }
    }

    fn label_room(&self, labels: &[String]) -> f32 {
        font::widest(borrowed(labels), self.label_style().size).min(LONGEST_LABEL)
    }

    /// The room left of the rows' labels.
    fn margin(&self) -> f32 {
        if self.axes[0].is_empty() { 2.0 } else { 22.0 }
    }

    /// The labels of the rows and of the columns. Where the columns are too narrow for names, the
    /// rows are numbered, and every fifth column shows its number.
    fn labels(&self, is_numbered: bool) -> [Vec<String>; 2] {
        if !is_numbered {
            return [self.rows.clone(), self.columns.clone()];
        }
        let rows = self.rows.iter().zip(1..).map(|(name, number)| format!("{name} {number}"));
        let columns = self.columns.iter().zip(1..).map(|(name, number)| match number {
            _ if number > self.rows.len() => name.clone(),
            _ if number % 5 == 0 && number < self.rows.len() => number.to_string(),
            _ => String::new(),
        });
        [rows.collect(), columns.collect()]
    }

    /// The grid's lines, and the cells that hold something.
    fn draw_cells(&self, scene: &mut Scene, area: Area, (width, height): (f32, f32)) {
        let corner = |row: usize, column: usize| {
            (area.left + width * column as f32, area.top + height * row as f32)
        };
        for row in 0..self.rows.len() {
            scene.hline(corner(row, 0).1, area.left, area.right, GRID);
        }
        for column in 0..self.columns.len() {
            scene.vline(corner(0, column).0, area.top, area.bottom, GRID);
        }
        if self.is_square() {
            scene.line(vec![corner(0, 0), corner(self.rows.len(), self.rows.len())], 0.8, GRID);
        }
        for cell in self.cells.iter().filter(|cell| cell.share.is_finite()) {
            let place = Area::sized(corner(cell.row, cell.column), width, height);
            scene.rect(place, shade(cell.share));
            let colour = if cell.share > 0.62 { ON_DARK } else { ON_LIGHT };
            let style = TextStyle { colour, ..self.label_style().middle() };
            if style.width(&cell.text) < width {
                scene.text(place.centre(), &cell.text, style, width);
            }
        }
        for y in [area.top, area.bottom] {
            scene.hline(y, area.left, area.right, RULE);
        }
        for x in [area.left, area.right] {
            scene.vline(x, area.top, area.bottom, RULE);
        }
    }

    fn draw_scale(&self, scene: &mut Scene, bar: Area) {
        const STEPS: usize = 13;
        for step in 0..STEPS {
            let left = bar.left + (bar.right - bar.left) * step as f32 / STEPS as f32;
            scene.rect(Area { left, ..bar }, shade(step as f64 / (STEPS - 1) as f64));
        }
        let (x, y) = bar.centre();
        scene.text((bar.left - 5.0, y), "0", TextStyle::TICK.end(), f32::MAX);
        scene.text((bar.right + 5.0, y), "1", TextStyle::TICK, f32::MAX);
        scene.text((x, bar.bottom + 11.0), &self.scale, TextStyle::TICK.middle(), 170.0);
    }
}

impl Chart for HeatMap {
    fn wanted_width(&self) -> f32 {
        let column = if self.is_square() { TIGHT_ROW } else { 34.0 };
        self.margin() + self.label_room(&self.rows) + 16.0 + column * self.columns.len() as f32
    }

    fn scene(&self, width: f32) -> Scene {
        let (style, square, count) =
            (self.label_style(), self.is_square(), self.columns.len() as f32);
        let free = width - self.margin() - 16.0;
        let for_labels = free - count * if square { NARROWEST_COLUMN } else { FIGURE_COLUMN };
        let is_numbered = square && for_labels < self.label_room(&self.rows).min(140.0);
        let [rows, columns] = self.labels(is_numbered);
        let for_labels = if is_numbered { free / 2.0 } else { for_labels.max(free / 3.0) };
        let (row_room, column_room) =
            (self.label_room(&rows).min(for_labels), self.label_room(&columns));

        let cell_width = ((free - row_room) / count).min(if square { 110.0 } else { 90.0 });
        let cell_height = match (square, self.rows.len() > FEW_ROWS) {
            (true, _) => {
                cell_width.clamp(NARROWEST_COLUMN, (560.0 / count).max(TIGHT_ROW)).min(70.0)
            }
            (false, true) => TIGHT_ROW,
            (false, false) => 26.0,
        };
        let top = if self.title.is_empty() { 6.0 } else { 28.0 };
        let area = Area::sized(
            (self.margin() + row_room + 8.0, top),
            cell_width * count,
            cell_height * rows.len() as f32,
        );
        let vertical = column_room > cell_width - 4.0;
        let below = area.bottom + if vertical { column_room + 10.0 } else { 24.0 };
        let scale_top = below + if self.axes[1].is_empty() { 6.0 } else { 28.0 };
        let mut scene =
            Scene::new((area.right + 8.0).max(220.0).min(width), scale_top + SCALE_HEIGHT);
        scene.title(area.left, &self.title);
        let (x, y) = area.centre();
        let x = x.clamp(90.0, scene.width - 90.0);
        scene.text((9.0, y), &self.axes[0], TextStyle::LABEL.middle().vertical(), 2.0 * y);
        scene.text((x, below + 10.0), &self.axes[1], TextStyle::LABEL.middle(), f32::MAX);

        for (row, name) in
            font::fit_apart(&borrowed(&rows), style.size, row_room).iter().enumerate()
        {
            let y = top + cell_height * (row as f32 + 0.5);
            scene.text((area.left - 6.0, y), name, style.end(), f32::MAX);
        }
        let columns = font::fit_apart(&borrowed(&columns), style.size, column_room);
        for (column, name) in columns.iter().enumerate() {
            let (below, style) =
                if vertical { (6.0, style.end().vertical()) } else { (13.0, style.middle()) };
            let x = area.left + cell_width * (column as f32 + 0.5);
            scene.text((x, area.bottom + below), name, style, f32::MAX);
        }
        self.draw_cells(&mut scene, area, (cell_width, cell_height));
        self.draw_scale(&mut scene, Area::sized((x - 65.0, scale_top), 130.0, 10.0));
        scene
    }
}
