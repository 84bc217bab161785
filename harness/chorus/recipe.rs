//! Training models from recipes.

pub use chorus_learn::recipe::*;

/// The usual options: a finished model stays, nothing pauses, and `history.png` is drawn as the
/// reports' plots are.
pub fn default_options() -> TrainOptions {
    TrainOptions { overwrite: false, pause_after: None, plot: history_png }
}

fn history_png(curves: &LearningCurves) -> Vec<u8> {
    chorus_reports::history_png(&curves.title, curves.is_synthetic, &curves.losses, &curves.scores)
}
