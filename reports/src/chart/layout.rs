//! How a plot's panels share a page's width. Each kind of screen gets a layout of its own, since a
//! chart that is merely scaled down has text too small to read.

use super::Chart;
use super::scene::Scene;

pub(super) const GAP: f32 = 12.0;
const MAX_COLUMNS: usize = 4;
/// A panel may be shown up to this much larger than it was laid out.
const MAX_ZOOM: f32 = 1.35;

/// `report.css` says at which widths each begins.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Screen {
    Wide,
    /// A tablet, or paper.
    Medium,
    Phone,
}

impl Screen {
    fn width(self) -> f32 {
        match self {
            Self::Wide => 940.0,
            Self::Medium => 660.0,
            Self::Phone => 324.0,
        }
    }
}

/// A plot's panels, laid out for one width.
pub(super) struct Layout {
    pub screens: Vec<Screen>,
    /// The most that go in a row.
    pub columns: usize,
    pub scenes: Vec<Scene>,
}

impl Layout {
    pub fn panel_width(&self) -> f32 {
        self.scenes.iter().map(|scene| scene.width).fold(1.0, f32::max)
    }
}

/// As few rows as `page` allows, evenly filled. Returns the number of columns and their width.
fn grid(panels: usize, wanted: f32, page: f32) -> (usize, f32) {
    let most = (((page + GAP) / (wanted + GAP)) as usize).clamp(1, MAX_COLUMNS);
    let columns = panels.div_ceil(panels.div_ceil(most).max(1)).max(1);
    (columns, ((page + GAP) / columns as f32 - GAP).floor())
}

/// The widest first. Screens whose panels would be about as wide share a layout.
pub(super) fn layouts(charts: &[Box<dyn Chart>]) -> Vec<Layout> {
    let wanted = charts.iter().map(|chart| chart.wanted_width()).fold(0.0, f32::max);
    let mut layouts: Vec<Layout> = Vec::new();
    for screen in [Screen::Wide, Screen::Medium, Screen::Phone] {
        let (columns, width) = grid(charts.len(), wanted, screen.width());
        let suits = |layout: &&mut Layout| {
            let own = layout.panel_width();
            own <= width && (width <= own * MAX_ZOOM || screen == Screen::Phone)
        };
        match layouts.iter_mut().find(suits) {
            Some(layout) => layout.screens.push(screen),
            None => {
                let scenes = charts.iter().map(|chart| chart.scene(width)).collect();
                layouts.push(Layout { screens: vec![screen], columns, scenes });
            }
        }
    }
    layouts
}

#[cfg(test)]
mod tests {
    use super::grid;

    #[test]
    fn panels_fill_the_page_in_even_rows() {
        let grids = [1, 2, 3, 4, 5].map(|panels| grid(panels, 300.0, 940.0));
        assert_eq!(grids, [(1, 940.0), (2, 464.0), (3, 305.0), (2, 464.0), (3, 305.0)]);
        assert_eq!(grid(2, 700.0, 324.0), (1, 324.0));
    }
}
