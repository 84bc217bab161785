//! From labelled recordings to batches of random, augmented windows.

use std::sync::Arc;

use chorus_audio::{Audio, FrontEnd};
use chorus_core::{Activation, Matrix, Result, Seed, Span};
use chorus_infer::units::Units;
use rand::RngExt;
use rayon::prelude::*;

use super::audio::TrainingAudio;
use super::augment::{Augment, uniform};
use super::teacher::TeacherScores;
use crate::recipe::targets::{mix_targets, normalize_and_smooth};
use crate::recipe::training_set::{ExampleLabels, TrainingSet};
use crate::training::{Sampling, seeded_rng};

/// A whole recording, or one of its windows.
#[derive(Clone)]
pub(super) struct Example {
    pub audio: Arc<TrainingAudio>,
    /// `None` for the whole recording.
    pub span: Option<Span>,
    pub labels: ExampleLabels,
    /// A teacher's scores for the recording, and their share of the target.
    pub teacher: Option<(Arc<TeacherScores>, f32)>,
}

impl Example {
    /// One for each row that a suite would score of these recordings; `None` for a row that
    /// [cannot be learned from](TrainingSet::labels_of).
    pub fn all_of(
        set: &TrainingSet<'_>,
        recordings: &[Arc<TrainingAudio>],
        activation: Activation,
        secondary_weight: Option<f32>,
    ) -> Vec<Option<Self>> {
        let mut examples = Vec::new();
        for audio in recordings {
            let units = Units::of(set.dataset, &audio.recording, audio.seconds).units;
            examples.extend(units.into_iter().map(|unit| {
                let place = (&audio.recording.clip, unit.window);
                let labels = set.labels_of(place, &unit.labels, activation, secondary_weight)?;
                Some(Self { audio: Arc::clone(audio), span: unit.window, labels, teacher: None })
            }));
        }
        examples
    }

    pub fn unlabelled(audio: &Arc<TrainingAudio>, span: Span) -> Self {
        // A recording that the front end has repeated is cut anywhere, as a labelled one is.
        let span = audio.keeps_timing.then_some(span);
        Self { audio: Arc::clone(audio), span, labels: ExampleLabels::default(), teacher: None }
    }
}

/// Cuts training windows, and runs them through the front end that inference uses.
pub(super) struct Sampler<'a> {
    pub front_end: &'a FrontEnd,
    pub augment: &'a Augment,
    pub activation: Activation,
    pub classes: usize,
    /// The share of each target that is spread evenly.
    pub label_smoothing: f32,
    /// By which the examples to mix in are drawn, as an epoch's own are.
    pub sampling: Option<&'a Sampling>,
}

impl Sampler<'_> {
    /// The inputs and the targets of a random window of each example that `indices` names.
    /// Mixing draws on all of `examples`. The result depends on `seed`, and not on the threads.
    pub fn batch(
        &self,
        examples: &[Example],
        indices: &[usize],
        seed: Seed,
    ) -> Result<(Vec<f32>, Matrix)> {
        let input_len = self.front_end.input_shape().iter().product();
        let mut inputs = vec![0.0; indices.len() * input_len];
        let draw = |(row, (input, index)): (usize, (&mut [f32], &usize))| {
            self.draw(examples, *index, seed.nth(row), input)
        };
        let targets: Result<Vec<_>> =
            inputs.par_chunks_mut(input_len).zip(indices).enumerate().map(draw).collect();
        Ok((inputs, Matrix::new(self.classes, targets?.concat())))
    }

    fn draw(
        &self,
        examples: &[Example],
        index: usize,
        seed: Seed,
        input: &mut [f32],
    ) -> Result<Vec<f32>> {
        let (mut audio, mut target) = self.crop(&examples[index], seed.derive("crop"))?;
        if let Some(mix) = self.augment.mix {
            let mut rng = seeded_rng(seed.derive("mix"));
            let mut own_power = None;
            for _ in 0..mix.others {
                if rng.random_bool(mix.probability) {
                    let own_power = *own_power.get_or_insert_with(|| power(&audio.samples));
                    let other = match self.sampling {
                        Some(sampling) => sampling.at(rng.random()),
                        None => rng.random_range(0..examples.len()),
                    };
                    let (other, other_target) = self.crop(&examples[other], Seed(rng.random()))?;
                    let amplitude = 10f32.powf(uniform(&mut rng, mix.level_db) as f32 / 20.0);
                    let gain = amplitude * (own_power / power(&other.samples)).sqrt();
                    // If either is silent, the other's labels would name what cannot be heard.
                    if gain.is_normal() {
                        audio.samples.resize(audio.samples.len().max(other.samples.len()), 0.0);
                        for (sum, added) in audio.samples.iter_mut().zip(other.samples) {
                            *sum += gain * added;
                        }
                        mix_targets(self.activation, &mut target, &other_target, amplitude);
                    }
                }
            }
        }
        let audio = self.augment.add_noise(audio, seed.derive("noise"))?;
        self.front_end.window_features(audio.samples, input);
        if let Some(masks) = &self.augment.masks {
            masks.apply(input, seed.derive("masks"));
        }
        normalize_and_smooth(self.activation, &mut target, self.label_smoothing);
        Ok(target)
    }

    /// A random crop of at most one window, after the perturbation chain, and its target.
    fn crop(&self, example: &Example, seed: Seed) -> Result<(Audio, Vec<f32>)> {
        let sound = example.audio.sound()?;
        let rate = self.front_end.sample_rate();
        let len = sound.sample_count();
        let chain_seed = seed.derive("chain");
        let in_samples = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
        let window = in_samples(self.front_end.window_seconds());
        // A chain that speeds the sound up needs more of it to fill a window.
        let time_scale =
            self.augment.chain.as_ref().map_or(1.0, |chain| chain.time_scale(chain_seed));
        let size = ((window as f64 / time_scale).ceil() as usize).min(len);
        let [from, to] =
            example.span.map_or([0, len], |span| [span.start, span.end].map(in_samples));
        // The window lies within the span, or holds all of a shorter one.
        let [first, last] = [from, to.saturating_sub(size)].map(|start| start.min(len - size));
        let start = seeded_rng(seed).random_range(first.min(last)..=first.max(last));

        let mut audio = Audio { samples: sound.read(start..start + size)?.into_owned(), rate };
        if let Some(chain) = &self.augment.chain {
            audio = chain.apply(&audio, chain_seed)?;
            audio.samples.truncate(window);
        }
        let mut target = vec![0.0; self.classes];
        example.labels.targets.iter().for_each(|&(class, value)| target[class] = value);
        normalize_and_smooth(self.activation, &mut target, 0.0);
        if let Some((scores, weight)) = &example.teacher {
            let [start, end] = [start, start + size].map(|sample| sample as f64 / f64::from(rate));
            scores.blend(Span { start, end }, *weight, &mut target);
        }
        Ok((audio, target))
    }
}

fn power(samples: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let mut sums = [0.0f32; 16];
    for chunk in samples.chunks(sums.len()) {
        sums.iter_mut().zip(chunk).for_each(|(sum, sample)| *sum += sample * sample);
    }
    sums.iter().sum::<f32>() / samples.len() as f32
}
