//! The plot of a training's history.

use crate::chart::{Axis, LegendKey, Look, Plot, Series, Trace, XyChart};

/// A name, and each epoch's number and value.
type Curve = (String, Vec<(f64, f64)>);

/// A PNG file with a panel of `losses`, and one of `scores` if there are any.
pub fn history_png(title: &str, is_synthetic: bool, losses: &[Curve], scores: &[Curve]) -> Vec<u8> {
    let look = |index| Look::new(index, index);
    let panel = |(y, curves, first): (Axis, &[Curve], usize)| {
        let series = curves.iter().zip(first..).map(|((_, points), index)| {
            Series::plain(look(index), Trace::Curve, points.iter().copied())
        });
        (!curves.is_empty()).then(|| XyChart::new("", Axis::linear("Epoch"), y, series))
    };
    let panels = [
        (Axis::linear("Loss").including([0.0]), losses, 0),
        (Axis::linear("Score").including([0.0, 1.0]), scores, losses.len()),
    ];
    let legend = losses
        .iter()
        .chain(scores)
        .zip(0..)
        .map(|((name, _), index)| LegendKey::new(name.clone(), look(index)));
    let plot = Plot::new("history", format!("Training of {title}"), "")
        .legend(legend)
        .panels(panels.into_iter().filter_map(panel));
    plot.draw(if is_synthetic { "Synthetic data" } else { "" }).png
}
