//! What the report says of a run. To add a section, write its file and list it in [`SECTIONS`].

mod ablation;
mod ablation_findings;
mod active_learning;
mod band_snr;
mod calibration;
mod chains;
mod changed_parts;
mod classes;
mod clips;
mod comparison;
mod confusion;
mod curves;
mod events;
mod examples;
mod exits;
mod flips;
mod gates;
mod hierarchy;
mod label_order;
mod latency;
mod latency_findings;
mod lpc;
mod measurements;
mod mistakes;
mod probes;
mod provenance;
mod ranking;
mod search;
mod ship;
mod slices;
mod sweep_findings;
mod sweep_summary;
mod sweeps;
mod systems;
mod terms;
mod thresholds;
mod throughput;
mod time_limit;
mod timed;
mod timing_doubts;
mod verdict;
mod warnings;

use chorus_record::Run;

use crate::document::{Document, Section};
use crate::text;
use crate::view::{View, distinct};

/// In the order of the report, and of findings that are equally important.
const SECTIONS: &[fn(&View) -> Section] = &[
    label_order::section,
    timing_doubts::section,
    gates::section,
    comparison::section,
    ship::section,
    time_limit::section,
    throughput::section,
    latency::section,
    ablation::section,
    search::section,
    active_learning::section,
    thresholds::section,
    sweeps::section,
    sweep_summary::section,
    chains::section,
    verdict::section,
    ranking::section,
    flips::section,
    band_snr::section,
    examples::section,
    events::section,
    confusion::section,
    classes::section,
    slices::section,
    curves::section,
    calibration::section,
    hierarchy::section,
    exits::section,
    lpc::section,
    probes::section,
    mistakes::section,
    measurements::section,
    clips::section,
    warnings::section,
    systems::section,
    provenance::section,
];

pub fn describe(run: &Run) -> Document {
    let view = View::new(run);
    let stamp = if run.info.dataset.synthetic { "Synthetic data" } else { "" };
    let title = if run.info.title.trim().is_empty() { "Untitled run" } else { &run.info.title };
    Document::new(
        title.into(),
        byline(&view),
        stamp,
        terms::terms(&view),
        SECTIONS.iter().map(|section| section(&view)).collect(),
    )
}

fn byline(view: &View) -> Vec<String> {
    let (info, dataset) = (&view.run.info, &view.run.info.dataset);
    let counted = |count: usize, noun: &str| {
        if count == 0 { String::new() } else { text::count(count, noun) }
    };
    let splits = dataset
        .splits
        .iter()
        .map(String::as_str)
        .chain(dataset.synthetic.then_some("synthetic"))
        .collect::<Vec<_>>()
        .join(", ");
    let engines: Vec<&str> = info.engines.iter().map(|engine| engine.name.as_str()).collect();
    let facts = [
        if splits.is_empty() {
            dataset.name.clone()
        } else {
            format!("{} ({splits})", dataset.name)
        },
        counted(dataset.clips, "clip"),
        counted(dataset.windows.unwrap_or(0), "window"),
        dataset.positive.as_ref().map_or_else(
            || counted(dataset.classes, "class"),
            |positive| format!("positive: {positive}, from a score of {}", info.threshold as f32),
        ),
        counted(distinct(view.scored_systems.iter().map(|scored| scored.system)).len(), "system"),
        if engines.is_empty() { String::new() } else { format!("on {}", engines.join(", ")) },
        info.git
            .as_ref()
            .map_or(String::new(), |git| format!("commit {}", provenance::commit(git))),
        info.started.split('T').next().unwrap_or_default().into(),
    ];
    facts.into_iter().filter(|fact| !fact.is_empty()).collect()
}
