//! A plot: panels that share a legend. A page reflows the panels; the files hold them in a grid.

use maud::{Markup, html};

use super::palette::{CAUTION, Look, PAPER};
use super::scene::{Area, Point, Scene, TextStyle};
use super::{Chart, raster, svg};

/// The width that panels share.
const PAGE: f32 = 940.0;
const GAP: f32 = 12.0;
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
    panel_width: Option<f32>,
}

pub struct Panel {
    pub width: f32,
    pub svg: Markup,
}

/// A plot in each of its forms.
pub struct Drawing {
    pub panels: Vec<Panel>,
    pub columns: usize,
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
            panel_width: None,
        }
    }

    pub fn panels<C: Chart + 'static>(mut self, charts: impl IntoIterator<Item = C>) -> Self {
        self.panels.extend(charts.into_iter().map(|chart| Box::new(chart) as Box<dyn Chart>));
        self
    }

    pub fn legend(self, keys: impl IntoIterator<Item = LegendKey>) -> Self {
        Self { legend: keys.into_iter().collect(), ..self }
    }

    /// Makes the panels narrow enough for three in a row.
    pub fn in_thirds(self) -> Self {
        Self { panel_width: Some(((PAGE - 2.0 * GAP) / 3.0).floor()), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.panels.is_empty()
    }

    /// `stamp` is printed on the SVG and PNG files, since they get shared without the report.
    pub fn draw(&self, stamp: &str) -> Drawing {
        let widen = if self.panels.len() == 1 { 1.2 } else { 1.0 };
        let scenes: Vec<Scene> = self
            .panels
            .iter()
            .map(|chart| chart.scene(self.panel_width.unwrap_or(chart.usual_width() * widen)))
            .collect();
        let widest = scenes.iter().map(|scene| scene.width).fold(1.0, f32::max);
        // Long labels widen a panel. A row may be 15% too wide, and be scaled down, before it wraps.
        let columns =
            (((PAGE * 1.15 + GAP) / (widest + GAP)) as usize).clamp(1, scenes.len().max(1));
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
            corners.iter().copied().zip(&scenes).chain([((MARGIN, MARGIN), &header)]),
        );

        let mut paper = Scene::new(width, height);
        paper.rect(Area::sized((0.0, 0.0), width, height), PAPER);
        let panels: Vec<Panel> = scenes.iter().map(Panel::of).collect();
        let file = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
                (svg::element(&paper))
                g transform={ "translate(" (MARGIN) " " (MARGIN) ")" } { (svg::element(&header)) }
                @for ((x, y), panel) in corners.iter().zip(&panels) {
                    g transform={ "translate(" (x) " " (y) ")" } { (panel.svg) }
                }
            }
        };
        Drawing { panels, columns, svg: file.into_string(), png }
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
