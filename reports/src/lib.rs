//! Run folders, plots and reports.
//!
//! `folder` stores a [`Run`](chorus_record::Run) and reads it back. Each file in `sections` turns
//! some of a run's tables into a section of the `document`, with plots from the `chart` kit, and
//! `render` shows that document as HTML, Markdown and terminal text.

mod chart;
mod document;
mod findings;
mod folder;
mod gate_words;
mod history;
mod leads;
mod measured;
mod render;
mod sections;
mod text;
mod view;

pub use folder::{Destination, read, write};
pub use history::history_png;
pub use render::{draw, terminal};
