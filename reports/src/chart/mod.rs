//! The chart kit. A chart is plain data; it is laid out once as a [`Scene`], which then gives both
//! the SVG and the PNG.

mod axis;
mod font;
mod heat_map;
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
pub use palette::{COLOURS, Look};
pub use plot::{LegendKey, Panel, Plot};
pub use ridges::{Ridge, RidgeChart};
pub use rows::{Row, RowChart};
pub use spectrogram::{SpectrogramChart, spectrogram_png};
pub use stacks::StackChart;
pub use timeline::TimelineChart;
pub use xy::{Series, Trace, XyChart};

use scene::Scene;

pub trait Chart: Send + Sync {
    /// Lays the chart out `width` pixels wide, or wider where its labels need it.
    fn scene(&self, width: f32) -> Scene;

    /// The width of one of several panels.
    fn usual_width(&self) -> f32 {
        450.0
    }
}
