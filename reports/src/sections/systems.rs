//! What each system is, and what each engine's figures stand for.

use chorus_record::{EngineInfo, SystemInfo};

use super::provenance::short_hash;
use crate::document::{Entry, Section, Table};
use crate::text::names;
use crate::view::{View, distinct};

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Systems and engines");
    let info = &view.run.info;
    let untrained: Vec<_> = info
        .systems
        .iter()
        .filter(|system| system.random_weights)
        .map(|system| system.name.as_str())
        .collect();
    if !untrained.is_empty() {
        section.caution(format!(
            "The weights of {} are random, so only timings mean anything there.",
            names(untrained)
        ));
    }
    let systems = info.systems.iter().map(|system| {
        vec![
            view.system_entry(&system.name),
            Entry::prose(description(system)),
            Entry::text(short_hash(&system.hash)),
        ]
    });
    section.add(Table::new("Systems", ["System", "What it is", "Hash"], systems, "run.json"));
    section.add(Table::new(
        "Engines",
        ["Engine", "Version", "Runs in", "What its figures stand for"],
        info.engines.iter().map(engine),
        "run.json",
    ));
    section
}

fn description(system: &SystemInfo) -> String {
    let members =
        (!system.members.is_empty()).then(|| format!("Ensemble of {}", system.members.join(", ")));
    let parts = members
        .into_iter()
        .chain([system.summary.clone()])
        .chain(system.random_weights.then(|| "random weights".into()));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

fn engine(engine: &EngineInfo) -> Vec<Entry> {
    let batches: Vec<_> = distinct(engine.models.iter().map(|(_, batch)| *batch))
        .iter()
        .map(usize::to_string)
        .collect();
    let batch = if batches.is_empty() {
        String::new()
    } else {
        format!(", batch {}", batches.join(" or "))
    };
    let device = format!("{:?}", engine.device).to_uppercase();
    vec![
        Entry::text(&engine.name),
        Entry::text(&engine.version),
        Entry::text(format!("{} on {device}{batch}", engine.precision)),
        Entry::prose(&engine.description),
    ]
}
