//! ROC, precision-recall and threshold curves on clean audio.

use chorus_core::Task;

use crate::chart::{Axis, Plot, Series, Trace, XyChart};
use crate::document::Section;
use crate::text::number;
use crate::view::View;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("ROC, precision and thresholds");
    let dataset = &view.run.info.dataset;
    let pooling = match (dataset.task, &dataset.positive) {
        (Some(Task::Binary), Some(positive)) => {
            format!("On clean audio, for the class “{positive}”.")
        }
        _ => "On clean audio, micro-averaged: the decisions for all classes are pooled.".into(),
    };
    let roc = chart(view, "roc", "ROC", ["False positive rate", "True positive rate"])
        .map(|chart| XyChart { diagonal: Some((0.0, 1.0)), ..chart });
    let precision =
        chart(view, "precision_recall", "Precision against recall", ["Recall", "Precision"]);
    let plot = Plot::new(
        "roc-precision-recall",
        "ROC and precision-recall curves",
        format!("{pooling} The dashed line is chance."),
    );
    section.add(plot.legend(view.legend()).panels(roc.into_iter().chain(precision)));

    let curves = [
        ("threshold_precision", "Precision"),
        ("threshold_recall", "Recall"),
        ("threshold_f1", "F1"),
    ];
    let panels = curves
        .into_iter()
        .filter_map(|(curve, title)| chart(view, curve, "", ["Threshold", title]));
    let used = match dataset.task {
        Some(Task::Multiclass) | None => String::new(),
        _ => format!(" The suite's threshold is {}.", number(view.run.info.threshold)),
    };
    let caption = format!(
        "{pooling}{used} A threshold picked from these curves is tuned on the scored clips; fit it on a validation split."
    );
    section.add(
        Plot::new("thresholds", "Decisions at each threshold", caption)
            .legend(view.legend())
            .panels(panels),
    );
    if !section.blocks.is_empty() {
        section.add(view.shown_note());
    }
    section
}

/// One of `curves.csv`'s curves for each shown system, if any has it.
pub fn chart(view: &View, curve: &str, title: &str, [x, y]: [&str; 2]) -> Option<XyChart> {
    let rows: Vec<_> = view.run.tables.curves.iter().filter(|row| row.curve == curve).collect();
    let series = view.shown().into_iter().map(|scored| {
        let own: Vec<_> =
            rows.iter().filter(|row| scored.owns_clean(&row.cell) && row.n != Some(0)).collect();
        let binned = own.iter().any(|row| row.n.is_some());
        Series::plain(
            scored.look,
            if binned { Trace::Marked } else { Trace::Curve },
            own.iter().map(|row| (row.x, row.y)),
        )
    });
    let series: Vec<_> = series.filter(|series| !series.points.is_empty()).collect();
    (!series.is_empty()).then(|| XyChart::new(title, Axis::unit(x), Axis::unit(y), series))
}
