//! A plot: panels that share a legend. A page reflows the panels; the files hold them in a grid.

use maud::{Markup, html};

use super::layout::{GAP, Layout, Screen, layouts};
use super::palette::{CAUTION, Look, PAPER};
use super::scene::{Area, Point, Scene, TextStyle};
use super::{Chart, raster, svg};

const MARGIN: f32 = 12.0;

#[derive(Debug, Clone, PartialEq)]
pub struct LegendKey {
    pub label: String,
    pub look: Look,
}

impl LegendKey {
    pub fn new(label: impl Into<String>, look: Look) -> Self {
        Self { label: label.into(), look }
    }
}

pub struct Plot {
    /// Names its files in `plots/`.
    pub name: String,
    pub title: String,
    /// Tells how to read the plot.
    pub caption: String,
    pub legend: Vec<LegendKey>,
    panels: Vec<Box<dyn Chart>>,
}

pub struct Panel {
    pub width: f32,
    pub svg: Markup,
}

/// A plot's panels, as a page shows them on some screens.
pub struct PanelGrid {
    pub screens: Vec<Screen>,
    pub columns: usize,
    pub panels: Vec<Panel>,
}

/// A plot in each of its forms.
pub struct Drawing {
    pub grids: Vec<PanelGrid>,
    pub svg: String,
    pub png: Vec<u8>,
}

impl Panel {
    pub fn new(chart: &dyn Chart, width: f32) -> Self {
        Self::of(&chart.scene(width))
    }

    /// A series' marker, shown before its name.
    pub fn swatch(look: Look) -> Self {
        let mut scene = Scene::new(14.0, 14.0);
        scene.marker((7.0, 7.0), 4.6, look);
        Self::of(&scene)
    }

    fn of(scene: &Scene) -> Self {
        Self { width: scene.width, svg: svg::element(scene) }
    }
}

impl Plot {
    pub fn new(
        name: impl Into<String>,
        title: impl Into<String>,
        caption: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            caption: caption.into(),
            legend: Vec::new(),
            panels: Vec::new(),
        }
    }

    pub fn panels<C: Chart + 'static>(mut self, charts: impl IntoIterator<Item = C>) -> Self {
        self.panels.extend(charts.into_iter().map(|chart| Box::new(chart) as Box<dyn Chart>));
        self
    }

    pub fn legend(self, keys: impl IntoIterator<Item = LegendKey>) -> Self {
        Self { legend: keys.into_iter().collect(), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.panels.is_empty()
    }

    /// `stamp` is printed on the SVG and PNG files, since they get shared without the report.
    pub fn draw(&self, stamp: &str) -> Drawing {
        let layouts = layouts(&self.panels);
        let Layout { columns, ref scenes, .. } = layouts[0];
        let widest = layouts[0].panel_width();
        let width = (widest + GAP) * columns as f32 - GAP;

        let header = self.header(width, stamp);
        let (mut corners, mut top): (Vec<Point>, f32) = (Vec::new(), MARGIN + header.height);
        for row in scenes.chunks(columns) {
            corners.extend(
                (0..row.len()).map(|column| (MARGIN + (widest + GAP) * column as f32, top)),
            );
            top += row.iter().map(|scene| scene.height).fold(0.0, f32::max) + GAP;
        }
        let (width, height) = (width + 2.0 * MARGIN, top);
        let png = raster::png(
            width,
            height,
            corners.iter().copied().zip(scenes).chain([((MARGIN, MARGIN), &header)]),
        );

        let mut paper = Scene::new(width, height);
        paper.rect(Area::sized((0.0, 0.0), width, height), PAPER);
        let grid = |Layout { screens, columns, scenes }| PanelGrid {
            screens,
            columns,
            panels: scenes.iter().map(Panel::of).collect(),
        };
        let grids: Vec<PanelGrid> = layouts.into_iter().map(grid).collect();
        let file = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
                (svg::element(&paper))
                g transform={ "translate(" (MARGIN) " " (MARGIN) ")" } { (svg::element(&header)) }
                @for ((x, y), panel) in corners.iter().zip(&grids[0].panels) {
                    g transform={ "translate(" (x) " " (y) ")" } { (panel.svg) }
                }
            }
        };
        Drawing { grids, svg: file.into_string(), png }
    }

    /// The title, the stamp and the legend, wrapped to `width`.
    fn header(&self, width: f32, stamp: &str) -> Scene {
        const LINE: f32 = 19.0;
        let mut scene = Scene::new(width, 0.0);
        let stamp_type = TextStyle { size: 11.0, colour: CAUTION, ..TextStyle::TITLE.end() };
        scene.text((width - 1.0, 10.0), stamp, stamp_type, width);
        scene.text(
            (1.0, 10.0),
            &self.title,
            TextStyle { size: 15.0, ..TextStyle::TITLE },
            width - stamp_type.width(stamp) - 14.0,
        );
        let (mut x, mut y) = (width, 14.0);
        for key in &self.legend {
            let room = TextStyle::LABEL.width(&key.label).min(width - 20.0);
            if x + room + 16.0 > width {
                (x, y) = (0.0, y + LINE);
            }
            scene.marker((x + 7.0, y), 4.4, key.look);
            scene.text((x + 17.0, y), &key.label, TextStyle::LABEL, room);
            x += room + 32.0;
        }
        scene.height = y + 16.0;
        scene
    }
}
