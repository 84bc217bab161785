//! The report's pictures and sounds: one clip at each level, and the most confident mistakes.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use chorus_audio::playback::{FASTEST_RATE, SLOWEST_RATE, playable};
use chorus_audio::{Audio, Signal, spectrogram};
use chorus_core::{Result, Span, Task};
use chorus_dataset::Recording;
use chorus_infer::conditions::Treatment;
use chorus_infer::scoring::Facts;
use chorus_record::{
    CLEAN, Cell, Example, Media, Mistake, PredictionRow, Scores, Spectrogram, Tables,
};
use rayon::prelude::*;

use super::Collected;
use crate::plan::Plan;

const MAX_MISTAKES: usize = 6;
const MAX_EXAMPLES: usize = 64;
const WIDTH: usize = 200;
const HEIGHT: usize = 80;
const RANGE_DB: f64 = 70.0;

/// The system that ranks first on clean audio.
pub(super) fn best_cell<'a>(plan: &Plan, tables: &'a Tables) -> Option<&'a Cell> {
    let merit = |value| plan.metrics[0].direction().merit(value);
    let ranked = tables
        .results
        .iter()
        .filter(|row| row.cell.condition == CLEAN && row.metric == plan.metrics[0].name());
    let best = ranked.rev().max_by(|a, b| merit(a.figure.value).total_cmp(&merit(b.figure.value)));
    best.map(|best| &best.cell)
}

pub(super) fn gather(plan: &Plan, collected: &Collected<'_>, tables: &Tables) -> Result<Media> {
    if !plan.recordings.have_audio() {
        return Ok(Media::default());
    }
    // The best system's mistakes are the ones that the others are least likely to mend.
    let best = best_cell(plan, tables);
    let mut answers: Vec<&PredictionRow> =
        tables.predictions.iter().filter(|row| best == Some(&row.cell)).collect();
    answers.sort_by(|a, b| b.top_score.total_cmp(&a.top_score));

    let is_right = |row: &PredictionRow| {
        row.label == row.top_label || row.label.split(';').any(|label| label == row.top_label)
    };
    let Scores { classes, blocks, .. } = &collected.scores;
    let block = blocks.iter().find(|block| best == Some(&block.cell));
    let own = classes.iter().zip(block.map_or(&[][..], |block| block.scores.thresholds(0)));
    let own: HashMap<&String, f32> =
        own.filter_map(|(class, own)| Some((class, (*own)?))).collect();
    let is_claim = |row: &PredictionRow| {
        let threshold = own.get(&row.top_label).copied().unwrap_or(plan.suite.threshold);
        !row.top_label.is_empty()
            && (plan.dataset.task != Task::Multilabel || row.top_score as f32 >= threshold)
    };
    let mut files = HashSet::new();
    let wrong =
        answers.iter().filter(|row| !is_right(row) && is_claim(row) && files.insert(&row.file));
    let wrong: Vec<&PredictionRow> = wrong.take(MAX_MISTAKES).copied().collect();
    let is_call = |row: &PredictionRow| {
        plan.dataset.positive.is_none_or(|positive| row.label == plan.dataset.classes[positive])
    };
    let clearest = answers
        .iter()
        .find(|row| is_right(row) && is_call(row))
        .or(answers.first())
        .filter(|_| plan.conditions.trials.len() > 1);

    let recording = |row: &PredictionRow| {
        collected
            .scored
            .recordings
            .iter()
            .find(|(recording, _)| recording.clip.name == row.file)
            .expect("a prediction is of a scored clip")
    };
    // What is shown must be what was scored.
    let examples_of = |row| {
        let (scored, _) = recording(row);
        scored.file.while_unchanged(|| examples(plan, scored, row))?
    };
    let mistake_of = |row| {
        let scored = recording(row);
        scored.0.file.while_unchanged(|| mistake(plan, scored, row))?
    };
    let (examples, mistakes) = rayon::join(
        || clearest.copied().map_or(Ok(Vec::new()), examples_of),
        || wrong.par_iter().map(|row| mistake_of(row)).collect::<Result<_>>(),
    );
    Ok(Media { examples: examples?, mistakes: mistakes?, timelines: Vec::new() })
}

fn examples(plan: &Plan, recording: &Recording, row: &PredictionRow) -> Result<Vec<Example>> {
    let (clip, conditions) = (&recording.clip.id, &plan.conditions);
    let clean = Signal::open(&recording.clip.path, plan.dataset.channel)?.signal;
    let (start, sound) = stretch_to_show(&clean, row)?;
    let start_s = start as f64 / f64::from(sound.rate);
    let mut noises = Vec::new();
    for noise in 0..conditions.noises.len().min(MAX_EXAMPLES) {
        noises.push(conditions.draw(&clean, clip, noise, 0)?);
    }
    let example = |treatment| {
        let heard = match treatment {
            Treatment::Clean => sound.clone(),
            Treatment::Noise { noise, snr_db } => match &noises[noise] {
                Some(draw) => draw.mix(&sound, start, snr_db)?,
                None => sound.clone(),
            },
            Treatment::Perturbation(index) => {
                let (perturbation, seed) = (
                    &conditions.perturbations[index],
                    conditions.perturbation_seed(clip, index, 0),
                );
                let scale = perturbation.time_scale(seed);
                let changed = perturbation.apply_to(&clean, seed)?;
                let span =
                    Span { start: start_s * scale, end: (start_s + sound.seconds()) * scale };
                changed.excerpt(samples_of(span, changed.rate(), changed.sample_count()))?
            }
        };
        let condition = conditions.describe(treatment);
        Ok(Example {
            file: row.file.clone(),
            label: row.label.clone(),
            condition: condition.name,
            snr_db: condition.snr_db,
            spectrogram: picture(&heard, start_s),
        })
    };
    conditions
        .treatments()
        .take(MAX_EXAMPLES)
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(example)
        .collect()
}

/// A long recording is not read until an excerpt is asked for.
pub(super) fn open_for_excerpts(
    plan: &Plan,
    (recording, facts): &(&Recording, Facts),
) -> Result<Signal> {
    let (path, channel, rate) = (&recording.clip.path, plan.dataset.channel, recording.header.rate);
    let len = (facts.seconds * f64::from(rate)).round() as usize;
    match Signal::unmeasured(path, channel, rate, len) {
        Some(long) => Ok(long),
        None => Ok(Signal::open(path, channel)?.signal),
    }
}

fn mistake(plan: &Plan, scored: &(&Recording, Facts), row: &PredictionRow) -> Result<Mistake> {
    let (start, sound) = stretch_to_show(&open_for_excerpts(plan, scored)?, row)?;
    let spectrogram = picture(&sound, start as f64 / f64::from(sound.rate));
    let (wav, speed) = playable(sound);
    Ok(Mistake {
        system: row.cell.system.clone(),
        file: row.file.clone(),
        label: row.label.clone(),
        predicted: row.top_label.clone(),
        score: row.top_score,
        spectrogram,
        wav,
        speed,
    })
}

/// The loudest stretch of the scored window or clip that is short enough to embed, and the sample
/// at which it starts.
fn stretch_to_show(signal: &Signal, row: &PredictionRow) -> Result<(usize, Audio)> {
    const MAX_SAMPLES: usize = 2 * FASTEST_RATE as usize;
    let scored =
        Span { start: row.start_s.unwrap_or(0.0), end: row.end_s.unwrap_or(signal.seconds()) };
    let within = samples_of(scored, signal.rate(), signal.sample_count());
    let length = within.len().min(MAX_SAMPLES).min(5 * signal.rate().max(SLOWEST_RATE) as usize);
    signal.loudest(within, length)
}

/// At least one of a recording's `count` samples.
pub(super) fn samples_of(span: Span, rate: u32, count: usize) -> Range<usize> {
    let index = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
    let start = index(span.start).min(count - 1);
    start..index(span.end).clamp(start + 1, count)
}

fn picture(sound: &Audio, start_s: f64) -> Spectrogram {
    picture_of_width(sound, start_s, WIDTH)
}

pub(super) fn picture_of_width(sound: &Audio, start_s: f64, width: usize) -> Spectrogram {
    let levels = spectrogram(sound, width, HEIGHT, RANGE_DB);
    Spectrogram {
        start_s,
        seconds: sound.seconds(),
        top_hz: f64::from(sound.rate) / 2.0,
        range_db: RANGE_DB,
        width,
        levels,
    }
}
