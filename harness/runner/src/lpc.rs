//! Each class's spectral envelope, one clip before and after the filter, and a matcher's similarities.

use std::sync::Arc;

use chorus_audio::{FeatureSpec, FrontEnd, LpcValues, Preset, Signal, band_pass, resample};
use chorus_core::{Matrix, Result};
use chorus_dataset::{Recording, Recordings};
use chorus_eval::timing::quantile;
use chorus_infer::Env;
use chorus_infer::embed::{Embedded, Embedder, FeatureSet};
use chorus_infer::units::Units;
use chorus_learn::matcher::{Matcher, mean_of_rows};
use chorus_model::Model;
use chorus_record::{BandwidthRow, EnvelopeRow, FilteredRow, Interval, SimilarityRow, Tables};

use crate::Plan;

/// The clips of each class behind its envelope. More would not move the quartiles visibly.
const MAX_CLIPS: usize = 100;
const MAX_CLASSES: usize = 8;
const POINTS: usize = 64;
const WAVEFORM_COLUMNS: usize = 300;

/// Adds the tables for the plan's models on linear prediction, from clean audio.
pub(crate) fn describe(plan: &Plan, tables: &mut Tables, env: &Env) -> Result<()> {
    let (mut cards, mut views) = (Vec::new(), Vec::new());
    for (split, model) in plan.models() {
        let Some(features) =
            model.card.features.as_ref().filter(|features| features.preset == Preset::Lpc)
        else {
            continue;
        };
        if cards.contains(&&model.path) || matches!(model.origin, chorus_model::Origin::Python) {
            continue;
        }
        cards.push(&model.path);
        if let Some(matcher) = model.graph()?.as_ref().and_then(Matcher::of) {
            tables.similarity.extend(similarities(plan, model, split, &matcher, env)?);
        }
        // Models that differ only after the prediction hear the same.
        let envelope = view(model, features, LpcValues::Envelope)?;
        if !views.contains(&envelope.fingerprint()) {
            views.push(envelope.fingerprint());
            add_classes(
                plan,
                model,
                [&envelope, &view(model, features, LpcValues::Bandwidth)?],
                tables,
                env,
            )?;
            tables.filtered.extend(filtered(plan, model)?);
        }
    }
    Ok(())
}

/// The model's front end with other values, and no scaling.
fn view(model: &Model, features: &FeatureSpec, values: LpcValues) -> Result<Arc<FrontEnd>> {
    let FeatureSpec { preset, win_length, hop, window, preemphasis, fmin, fmax, order, .. } =
        *features;
    let (values, points) = (Some(values), Some(POINTS));
    let features = FeatureSpec {
        preset,
        win_length,
        hop,
        window,
        preemphasis,
        fmin,
        fmax,
        order,
        values,
        points,
        ..FeatureSpec::default()
    };
    FrontEnd::new(
        &model.card.audio.clone().unwrap_or_default(),
        &model.card.windows.clone().unwrap_or_default(),
        Some(&features),
    )
    .map(Arc::new)
}

fn some_of<'a>(recordings: impl Iterator<Item = &'a Recording>) -> Recordings {
    Recordings { readable: recordings.cloned().collect(), skipped: Vec::new() }
}

fn similarities(
    plan: &Plan,
    model: &Model,
    split: Option<&str>,
    matcher: &Matcher,
    env: &Env,
) -> Result<Vec<SimilarityRow>> {
    let scored = some_of(
        plan.recordings
            .readable
            .iter()
            .filter(|recording| split.is_none() || recording.clip.split.as_deref() == split),
    );
    let (pool, sources) = FeatureSet::of_dataset(
        &Embedder::features(model.front_end.clone()),
        &plan.dataset,
        &scored,
        env,
    )?;
    let rows = pool.items.iter().enumerate().map(|(index, item)| SimilarityRow {
        model: model.name.clone(),
        file: sources[item.recording].clip.name.clone(),
        label: Vec::from_iter(
            item.labels.iter().map(|class| plan.dataset.classes[*class].as_str()),
        )
        .join(";"),
        similarity: matcher.of_clip(pool.rows(index)).into(),
        threshold: matcher.threshold.into(),
    });
    Ok(rows.collect())
}

fn add_classes(
    plan: &Plan,
    model: &Model,
    [envelope, bandwidth]: [&Arc<FrontEnd>; 2],
    tables: &mut Tables,
    env: &Env,
) -> Result<()> {
    let [low, high] = envelope.band_hz();
    for (class, name) in plan.dataset.classes.iter().enumerate().take(MAX_CLASSES) {
        let may_hold = |recording: &&Recording| {
            plan.dataset.has_windows() || recording.clip.labels.contains(&class)
        };
        let recordings = some_of(plan.recordings.readable.iter().filter(may_hold).take(MAX_CLIPS));
        if recordings.readable.is_empty() {
            continue;
        }
        let mean_frames = |front_end: &Arc<FrontEnd>| -> Result<Vec<Vec<f32>>> {
            let pool = frames_of(plan, &recordings, front_end, env)?;
            let (items, width) = (
                (0..pool.items.len()).filter(|item| pool.items[*item].labels.contains(&class)),
                front_end.input_shape()[1],
            );
            Ok(items
                .map(|item| {
                    mean_of_rows(pool.rows(item).flat_map(|row| row.chunks_exact(width)), width)
                })
                .collect())
        };
        let (mut envelopes, spreads) = (mean_frames(envelope)?, mean_frames(bandwidth)?);
        for levels in &mut envelopes {
            let mean = levels.iter().sum::<f32>() / POINTS as f32;
            levels.iter_mut().for_each(|level| *level -= mean);
        }
        let (model, class) = (|| model.name.clone(), || name.clone());
        tables.envelopes.extend((0..POINTS).map(|point| {
            let hz = low + (high - low) * point as f64 / (POINTS - 1) as f64;
            EnvelopeRow { model: model(), class: class(), hz, level: quartiles(&envelopes, point) }
        }));
        tables.bandwidth.extend(["centroid", "bandwidth"].into_iter().enumerate().map(
            |(column, measure)| BandwidthRow {
                model: model(),
                class: class(),
                measure: measure.into(),
                hz: quartiles(&spreads, column),
            },
        ));
    }
    Ok(())
}

/// The recordings' frames. Each window of a long one is reduced to its mean frame, which leaves
/// any mean over whole windows as it is.
fn frames_of(
    plan: &Plan,
    recordings: &Recordings,
    front_end: &Arc<FrontEnd>,
    env: &Env,
) -> Result<FeatureSet> {
    let (dataset, embedder) = (&plan.dataset, Embedder::features(Arc::clone(front_end)));
    let (long, short): (Vec<_>, Vec<_>) =
        recordings.readable.iter().partition(|recording| embedder.is_too_long(recording));
    let mut pool = match short[..] {
        [] => FeatureSet::default(),
        _ => FeatureSet::of_dataset(&embedder, dataset, &some_of(short.into_iter()), env)?.0,
    };
    let width = front_end.input_shape()[1];
    for recording in long {
        let mut rows = Matrix::zeros(0, width);
        let reduce = |frames: &[f32]| {
            rows.extend(&mean_of_rows(frames.chunks_exact(width), width));
            Ok(())
        };
        // A file that does not open has been reported by the scoring.
        let Ok((seconds, windows)) = embedder.visit_features(dataset, recording, reduce) else {
            continue;
        };
        let units = Units::of(dataset, recording, seconds).units;
        let embedded = Embedded { seconds, windows, rows, warnings: Vec::new() };
        pool.add(embedded, units.into_iter().map(|unit| (unit.window, unit.labels)));
    }
    Ok(pool)
}

fn quartiles(rows: &[Vec<f32>], column: usize) -> Interval {
    let [lo, value, hi] = [0.25, 0.5, 0.75]
        .map(|share| quantile(rows.iter().map(|row| f64::from(row[column])), share));
    Interval { value, lo, hi }
}

/// The loudest window of the first clip of the positive class.
fn filtered(plan: &Plan, model: &Model) -> Result<Vec<FilteredRow>> {
    let mut recordings: Vec<&Recording> = plan.recordings.readable.iter().collect();
    recordings.sort_by_key(|recording| {
        plan.dataset.positive.is_some_and(|positive| !recording.clip.labels.contains(&positive))
    });
    // A file that does not open has been reported by the scoring.
    let open = |recording: &&Recording| {
        Some((
            recording.clip.name.clone(),
            Signal::open(&recording.clip.path, plan.dataset.channel).ok()?.signal,
        ))
    };
    let Some((file, signal)) = recordings.iter().find_map(open) else { return Ok(Vec::new()) };
    let length = ((model.front_end.window_seconds() * f64::from(signal.rate())) as usize)
        .clamp(1, signal.sample_count());
    let (start, sound) = signal.loudest(0..signal.sample_count(), length)?;
    let raw = resample(&sound, model.front_end.sample_rate());
    let mut passed = raw.clone();
    band_pass(&mut passed, model.front_end.band_hz());

    let step = raw.samples.len().div_ceil(WAVEFORM_COLUMNS).max(1);
    let extremes = |samples: &[f32]| {
        [f32::min, f32::max].map(|pick| samples.iter().copied().reduce(pick).unwrap_or(0.0).into())
    };
    let columns = raw.samples.chunks(step).zip(passed.samples.chunks(step)).enumerate().map(
        |(column, (before, after))| {
            let ([raw_min, raw_max], [filtered_min, filtered_max]) =
                (extremes(before), extremes(after));
            let seconds = start as f64 / f64::from(signal.rate())
                + (column * step) as f64 / f64::from(raw.rate);
            FilteredRow {
                model: model.name.clone(),
                file: file.clone(),
                seconds,
                raw_min,
                raw_max,
                filtered_min,
                filtered_max,
            }
        },
    );
    Ok(columns.collect())
}
