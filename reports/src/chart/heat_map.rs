//! A grid of shares from 0 to 1, as shades. Only cells that hold something are drawn.

use super::palette::{GRID, INK, PAPER, RULE, shade};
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

impl Chart for HeatMap {
    fn scene(&self, width: f32) -> Scene {
        const SCALE_ROOM: f32 = 66.0;
        let tight = self.rows.len() > FEW_ROWS;
        let label = TextStyle { size: if tight { 11.0 } else { 12.0 }, ..TextStyle::LABEL };
        let [row_room, column_room] = [&self.rows, &self.columns]
            .map(|labels| font::column_width(labels.iter().map(String::as_str), label.size));
        let [row_title_room, column_title_room] =
            [0, 1].map(|axis| if self.axes[axis].is_empty() { 2.0 } else { 24.0 });
        let left = row_title_room + row_room + 8.0;
        let square = self.rows == self.columns;
        let (narrowest, widest) = if square { (TIGHT_ROW, 90.0) } else { (30.0, 56.0) };
        let cell_width = ((width - left - SCALE_ROOM) / self.columns.len() as f32)
            .clamp(narrowest, widest)
            .floor();
        let cell_height = match (square, tight) {
            (true, _) => cell_width,
            (false, true) => TIGHT_ROW,
            (false, false) => 26.0,
        };
        let top = if self.title.is_empty() { 6.0 } else { 28.0 };
        let area = Area::sized(
            (left.ceil(), top),
            cell_width * self.columns.len() as f32,
            cell_height * self.rows.len() as f32,
        );
        let vertical = column_room > cell_width - 4.0;
        let below = area.bottom + if vertical { column_room + 10.0 } else { 24.0 };
        let mut scene =
            Scene::new(area.right + SCALE_ROOM, (below + column_title_room).max(top + 140.0));
        scene.title(area.left, &self.title);
        scene.text(
            (9.0, area.centre().1),
            &self.axes[0],
            TextStyle::LABEL.middle().vertical(),
            f32::MAX,
        );
        scene.text(
            (area.centre().0, below + 10.0),
            &self.axes[1],
            TextStyle::LABEL.middle(),
            f32::MAX,
        );

        let cell_area = |row: usize, column: usize| {
            Area::sized(
                (area.left + cell_width * column as f32, top + cell_height * row as f32),
                cell_width,
                cell_height,
            )
        };
        for (row, name) in self.rows.iter().enumerate() {
            scene.hline(cell_area(row, 0).top, area.left, area.right, GRID);
            scene.text(
                (area.left - 6.0, cell_area(row, 0).centre().1),
                name,
                label.end(),
                row_room,
            );
        }
        for (column, name) in self.columns.iter().enumerate() {
            let x = cell_area(0, column).centre().0;
            scene.vline(cell_area(0, column).left, top, area.bottom, GRID);
            let (y, style) = if vertical {
                (area.bottom + 6.0, label.end().vertical())
            } else {
                (area.bottom + 13.0, label.middle())
            };
            scene.text((x, y), name, style, column_room);
        }
        if square {
            scene.line(vec![(area.left, top), (area.right, area.bottom)], 0.8, GRID);
        }
        for cell in self.cells.iter().filter(|cell| cell.share.is_finite()) {
            let place = cell_area(cell.row, cell.column);
            scene.rect(place, shade(cell.share));
            let style = TextStyle {
                size: if tight { 9.5 } else { 12.0 },
                colour: if cell.share > 0.62 { PAPER } else { INK },
                ..label.middle()
            };
            if style.width(&cell.text) < cell_width {
                scene.text(place.centre(), &cell.text, style, cell_width);
            }
        }
        [top, area.bottom].into_iter().for_each(|y| scene.hline(y, area.left, area.right, RULE));
        [area.left, area.right].into_iter().for_each(|x| scene.vline(x, top, area.bottom, RULE));
        self.draw_scale(&mut scene, Area::sized((area.right + 12.0, top), 10.0, 130.0));
        scene
    }
}

impl HeatMap {
    fn draw_scale(&self, scene: &mut Scene, bar: Area) {
        const STEPS: usize = 13;
        let height = bar.bottom - bar.top;
        for step in 0..STEPS {
            scene.rect(
                Area { top: bar.top + height * step as f32 / STEPS as f32, ..bar },
                shade(1.0 - step as f64 / (STEPS - 1) as f64),
            );
        }
        for (label, y) in [("1", bar.top + 4.0), ("0.5", bar.centre().1), ("0", bar.bottom - 4.0)] {
            scene.text((bar.right + 4.0, y), label, TextStyle::TICK, f32::MAX);
        }
        scene.text(
            (bar.right + 33.0, bar.centre().1),
            &self.scale,
            TextStyle::TICK.middle().vertical(),
            height + 10.0,
        );
    }
}
