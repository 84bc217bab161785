//! The ways to run each model that were timed, and what int8 does to each layer.

use chorus_record::{FormRow, Interval, LayerRow, OptimizeRow};

use super::share;
use crate::chart::{Axis, LegendKey, Look, Plot, Series, Trace, XyChart};
use crate::document::{Block, Entry, Section, Table};
use crate::measured::amount;
use crate::text::NO_VALUE;
use crate::view::{View, grouped};

/// The layers of a model that its table lists.
const WORST_LAYERS: usize = 8;

pub fn add(section: &mut Section, view: &View, of: &OptimizeRow) {
    let tables = &view.run.tables;
    let forms = Vec::from_iter(tables.forms.iter().filter(|row| row.system == of.system));
    let mut stages = Vec::from_iter(forms.iter().copied().filter(|row| row.stage.is_some()));
    stages.sort_by_key(|row| row.stage);
    let stage = |row: &&FormRow| {
        let name = Entry::text(format!("{}. {}", row.stage.unwrap_or(0), row.model));
        [name].into_iter().chain(figures(row)).collect()
    };
    let header = ["Stage"].into_iter().chain(FIGURES);
    let table = Table::new(
        format!("What {}-fast runs", of.system),
        header,
        stages.iter().map(stage),
        "forms.csv",
    );
    section.add(table.caption(CAPTION));

    let by_model = grouped(forms, |row| &row.model).into_iter().flat_map(|(_, rows)| rows);
    let tried = |row: &FormRow| {
        let note = row.stage.map_or_else(|| row.note.clone(), |stage| format!("stage {stage}"));
        [Entry::text(&row.model)]
            .into_iter()
            .chain(figures(row))
            .chain([Entry::text(note)])
            .collect()
    };
    let header = ["Model"].into_iter().chain(FIGURES).chain(["Note"]);
    let table = Table::new("Each form", header, by_model.map(tried), "forms.csv").caption(CAPTION);
    section.add(Block::folded(format!("All that was tried for {}", of.system), [table]));

    let measured =
        tables.layers.iter().filter(|row| row.system == of.system && row.error.is_some());
    section.add(layers(&grouped(measured, |row| &row.model), &of.system));
}

const FIGURES: [&str; 8] = [
    "Precision",
    "Engine",
    "Batch",
    "ms",
    "Load, ms",
    "File, MB",
    "Parameters, M",
    "Multiply-adds, M",
];
const CAPTION: &str = "Times are the engine's, for an average recording on one thread. Multiply-adds are for one window.";

fn figures(row: &FormRow) -> [Entry; 8] {
    let millions = |count: Option<u64>| {
        Entry::number(count.map_or(NO_VALUE.to_owned(), |count| amount(count as f64 / 1e6)))
    };
    [
        Entry::text(&row.precision),
        Entry::text(&row.backend),
        Entry::count(row.batch),
        Entry::number(amount(row.milliseconds)),
        Entry::number(amount(row.start_up_ms)),
        millions(row.file_bytes),
        millions(row.parameters),
        millions(row.multiply_adds),
    ]
}

fn layers(models: &[(&String, Vec<&LayerRow>)], system: &str) -> Block {
    let error = |row: &LayerRow| row.error.unwrap_or(0.0);
    let looks = [(true, "in int8", Look::new(0, 0)), (false, "kept in f32", Look::new(1, 1))];
    let panel = |(model, rows): &(&String, Vec<&LayerRow>)| {
        let series = looks.map(|(is_int8, _, look)| {
            let own = rows.iter().zip(1..).filter(|(row, _)| row.is_int8 == is_int8);
            let point = |(row, place): (&&LayerRow, i32)| {
                (place.into(), Interval::value_only(100.0 * error(row)))
            };
            Series::new(look, Trace::Scatter, own.map(point))
        });
        XyChart::new(
            *model,
            Axis::linear("Layer"),
            Axis::linear("Error (%)").including([0.0]),
            series,
        )
    };
    let caption = "How far the logits move with one layer alone in int8, as a share of their spread. Layers that would save no time are left out.";
    let plot = Plot::new(format!("layers-{system}"), "Each layer's error", caption)
        .panels(models.iter().take(12).map(panel))
        .legend(looks.map(|(_, label, look)| LegendKey::new(label, look)));
    let worst = models.iter().flat_map(|(_, rows)| {
        let mut rows = rows.clone();
        rows.sort_by(|a, b| error(b).total_cmp(&error(a)));
        rows.into_iter().take(WORST_LAYERS)
    });
    let entries = |row: &LayerRow| {
        let texts = [&row.model, &row.layer, &row.treatment].map(Entry::text);
        texts.into_iter().chain([Entry::number(share(error(row)))]).collect()
    };
    let header = ["Model", "Layer", "Treatment", "Error"];
    let table = Table::new("The layers with most error", header, worst.map(entries), "layers.csv");
    Block::folded(
        format!("What int8 does to the layers of {system}"),
        [Block::from(plot), table.into()],
    )
}
