//! The most confident mistakes, to see and to hear.

use chorus_record::{Mistake, Spectrogram};

use crate::chart::SpectrogramChart;
use crate::document::{AudioClip, Block, Section};
use crate::text::{fixed, roughly};
use crate::view::View;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Most confident mistakes");
    let mistakes = &view.run.media.mistakes;
    if !mistakes.is_empty() {
        section.add(Block::Paragraph("Wrong answers on clean audio, surest first. Listen before blaming the model: a confident mistake can be a wrong label. Each picture and sound is an excerpt: the loudest few seconds of what was scored.".into()));
        section.add(Block::Clips(
            mistakes.iter().map(|mistake| clip(mistake, view.run.info.dataset.synthetic)).collect(),
        ));
    }
    section
}

fn clip(mistake: &Mistake, synthetic: bool) -> AudioClip {
    let Spectrogram { start_s, seconds, .. } = mistake.spectrogram;
    let mut facts = vec![
        ("Label", if mistake.label.is_empty() { "(none)".into() } else { mistake.label.clone() }),
        ("Answer", format!("{} ({})", mistake.predicted, fixed(mistake.score, 2))),
        ("System", mistake.system.clone()),
        ("File", format!("{}{}", mistake.file, if synthetic { " (synthetic)" } else { "" })),
        ("Excerpt", format!("{} to {} s", roughly(start_s), roughly(start_s + seconds))),
    ];
    if mistake.speed != 1.0 {
        let (factor, way) = if mistake.speed > 1.0 {
            (mistake.speed, "faster")
        } else {
            (1.0 / mistake.speed, "slower")
        };
        facts.push(("Plays", format!("{} times {way} than recorded", roughly(factor))));
    }
    AudioClip {
        picture: SpectrogramChart {
            title: String::new(),
            spectrogram: mistake.spectrogram.clone(),
        },
        facts,
        wav: mistake.wav.clone(),
    }
}
