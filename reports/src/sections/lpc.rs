//! The spectral envelopes of LPC models, and a matcher's similarity for each clip.

use chorus_record::{BandwidthRow, EnvelopeRow, FilteredRow, SimilarityRow};

use crate::chart::{Axis, LegendKey, Look, Plot, Series, Trace, XyChart};
use crate::document::{Entry, Section, Table};
use crate::text;
use crate::view::{View, distinct, grouped};

pub fn section(view: &View) -> Section {
    let (mut section, tables) = (Section::new("Linear prediction"), &view.run.tables);
    let mut classes = distinct(
        tables
            .envelopes
            .iter()
            .map(|row| &*row.class)
            .chain(tables.similarity.iter().map(|row| &*row.label)),
    );
    classes.sort_unstable();
    let key = |class: &str| {
        let place = classes.iter().position(|known| *known == class).unwrap_or(0);
        LegendKey::new(class, Look::new(place, place))
    };
    for (model, rows) in grouped(&tables.similarity, |row| &*row.model) {
        section.add(similarity(model, rows, key));
    }
    for (model, rows) in grouped(&tables.envelopes, |row| &*row.model) {
        section.add(envelopes(model, rows, key));
    }
    section.add(bandwidths(&tables.bandwidth));
    for (model, rows) in grouped(&tables.filtered, |row| &*row.model) {
        section.add(filtered(model, &rows));
    }
    section
}

fn similarity(model: &str, mut rows: Vec<&SimilarityRow>, key: impl Fn(&str) -> LegendKey) -> Plot {
    rows.sort_by_key(|row| &row.label);
    let (threshold, last) = (rows[0].threshold, rows.len() as f64);
    let line = LegendKey::new(format!("Threshold, {}", text::number(threshold)), Look::NEUTRAL);
    let mut series =
        vec![Series::plain(line.look, Trace::Marked, [(0.0, threshold), (last, threshold)])];
    let mut legend = Vec::new();
    for (class, rows) in grouped(rows.into_iter().zip(1..), |(row, _)| &*row.label) {
        let points = rows.iter().map(|(row, number)| (f64::from(*number), row.similarity));
        series.push(Series::plain(key(class).look, Trace::Scatter, points));
        legend.push(key(class));
    }
    let caption = "Each mark is a clip's most similar window, on clean audio; those above the line are detections. similarity.csv names the clips.";
    Plot::new(format!("similarity-{model}"), format!("Similarity by file: {model}"), caption)
        .legend(legend.into_iter().chain([line]))
        .panels([XyChart::new(
            "",
            Axis::linear("Clips, by class"),
            Axis::linear("Cosine similarity"),
            series,
        )])
}

fn envelopes(model: &str, rows: Vec<&EnvelopeRow>, key: impl Fn(&str) -> LegendKey) -> Plot {
    let classes = grouped(rows, |row| &*row.class);
    let series = classes.iter().map(|(class, rows)| {
        Series::new(key(class).look, Trace::Curve, rows.iter().map(|row| (row.hz, row.level)))
    });
    let caption = "The median and the quartiles over up to 100 clips of each of the first 8 classes. A clip's envelope is the mean over its frames.";
    Plot::new(
        format!("envelopes-{model}"),
        format!("Spectral envelopes, as {model} hears them"),
        caption,
    )
    .legend(classes.iter().map(|(class, _)| key(class)))
    .panels([XyChart::new(
        "",
        Axis::linear("Frequency (Hz)"),
        Axis::linear("Level above the clip's mean (dB)"),
        series,
    )])
}

fn bandwidths(rows: &[BandwidthRow]) -> Table {
    let rows = grouped(rows, |row| (&*row.model, &*row.class)).into_iter().map(
        |((model, class), rows)| {
            let hertz = |row: &&BandwidthRow| Entry {
                detail: format!("{} to {}", text::roughly(row.hz.lo), text::roughly(row.hz.hi)),
                ..Entry::number(text::roughly(row.hz.value))
            };
            [Entry::text(model), Entry::text(class)]
                .into_iter()
                .chain(rows.iter().map(hertz))
                .collect()
        },
    );
    Table::new(
        "The envelopes' spread",
        ["Model", "Class", "Centroid (Hz)", "Bandwidth (Hz)"],
        rows,
        "bandwidth.csv",
    )
    .caption("Medians, with the quartiles.")
}

fn filtered(model: &str, rows: &[&FilteredRow]) -> Plot {
    let range = Axis::linear("Amplitude").including(
        rows.iter().flat_map(|row| [row.raw_min, row.raw_max, row.filtered_min, row.filtered_max]),
    );
    let panel = |title, extremes: fn(&FilteredRow) -> [f64; 2]| {
        let points = rows.iter().flat_map(|row| extremes(row).map(|value| (row.seconds, value)));
        let series = Series::plain(Look::new(0, 0), Trace::Curve, points);
        XyChart::new(title, Axis::linear("Time (s)"), range.clone(), [series])
    };
    let panels = [
        panel("Before", |row| [row.raw_min, row.raw_max]),
        panel("After", |row| [row.filtered_min, row.filtered_max]),
    ];
    let caption = format!("The loudest window of {}, at the model's sample rate.", rows[0].file);
    Plot::new(format!("filtered-{model}"), format!("The band-pass filter of {model}"), caption)
        .panels(panels)
}
