//! Spectrograms of one clip in each condition.

use chorus_record::Example;

use crate::chart::{Plot, SpectrogramChart};
use crate::document::{Block, Section};
use crate::text::number;
use crate::view::{Condition, View};

/// Further plots are folded away.
const MAX_OPEN: usize = 2;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("What the models hear");
    let examples = &view.run.media.examples;
    let Some(first) = examples.first() else { return section };
    let label = if first.label.is_empty() { String::new() } else { format!(" ({})", first.label) };
    let range = number(first.spectrogram.range_db);
    section.add(Block::Paragraph(format!("An excerpt of one clip, {}{label}. In each panel, yellow is the loudest point, and black is {range} dB or more below it.", first.file)));

    let mut rest: Vec<(Condition, &Example)> = examples
        .iter()
        .map(|example| (Condition::new(&example.condition, example.snr_db), example))
        .collect();
    let clean: Vec<_> =
        rest.extract_if(.., |(condition, _)| *condition == Condition::CLEAN).collect();
    let picture = |(condition, example): &(Condition, &Example)| SpectrogramChart {
        title: condition.label(),
        spectrogram: example.spectrogram.clone(),
    };
    let mut plots = Vec::new();
    for sweep in &view.sweeps {
        let own: Vec<_> = sweep
            .levels
            .iter()
            .filter_map(|(_, level)| {
                Some(rest.remove(rest.iter().position(|(condition, _)| condition == level)?))
            })
            .collect();
        if !own.is_empty() {
            let title = format!("One clip at each level of {}", sweep.phrase());
            plots.push(
                Plot::new(format!("spectrograms-{}", sweep.name), title, "")
                    .panels(clean.iter().chain(&own).map(picture)),
            );
        }
    }
    if !rest.is_empty() || plots.is_empty() {
        let title = if rest.is_empty() { "One clip" } else { "One clip under each chain" };
        plots.push(
            Plot::new("spectrograms", title, "").panels(clean.iter().chain(&rest).map(picture)),
        );
    }
    let mut plots = plots.into_iter();
    plots.by_ref().take(MAX_OPEN).for_each(|plot| section.add(plot));
    section.add(Block::folded("The other conditions", plots));
    section
}
