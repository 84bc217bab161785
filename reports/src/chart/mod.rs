//! The chart kit. A chart is plain data; it is laid out as a [`Scene`] for each width of page, and the
//! widest gives both the SVG and the PNG file.

mod axis;
mod font;
mod heat_map;
mod labels;
mod layout;
mod palette;
mod plot;
mod raster;
mod ridges;
mod rows;
mod scene;
mod spectrogram;
mod stacks;
mod svg;
mod timeline;
mod xy;

pub use axis::Axis;
pub use heat_map::{HeatCell, HeatMap};
pub use layout::Screen;
pub use palette::{COLOURS, Look, dark_theme};
pub use plot::{LegendKey, Panel, PanelGrid, Plot};
pub use ridges::{Ridge, RidgeChart};
pub use rows::{Row, RowChart};
pub use spectrogram::{SpectrogramChart, spectrogram_png};
pub use stacks::StackChart;
pub use timeline::TimelineChart;
pub use xy::{Series, Trace, XyChart};

use scene::Scene;

pub trait Chart: Send + Sync {
    /// Lays the chart out at most `width` pixels wide, which can be as little as a phone's screen.
    /// No text is smaller than 11 pixels, so that a page may shrink it by a tenth.
    fn scene(&self, width: f32) -> Scene;

    /// The least width at which the chart reads well. It decides how many panels go in a row.
    fn wanted_width(&self) -> f32 {
        300.0
    }
}
