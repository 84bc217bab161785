//! From labelled recordings to batches of random, augmented windows.

use std::sync::Arc;

use chorus_audio::{Audio, FrontEnd};
use chorus_core::{Activation, Matrix, Result, Seed, Span};
use chorus_dataset::Dataset;
use rand::RngExt;
use rayon::prelude::*;

use super::teacher::Lesson;
use super::{Augment, Sound, between, dice};

/// One labelled thing: a whole recording, or one of its labelled windows.
#[derive(Clone)]
pub struct Example {
    pub sound: Arc<Sound>,
    /// `None` for the whole recording.
    pub span: Option<Span>,
    /// Each class that it holds, with its target.
    pub labels: Vec<(usize, f32)>,
    pub(super) lesson: Option<Arc<Lesson>>,
}

impl Example {
    /// One for each row that a suite would score of these sounds.
    pub fn all_of(dataset: &Dataset, sounds: &[Arc<Sound>]) -> Vec<Self> {
        let of_sound = |sound: &Arc<Sound>| -> Vec<Self> {
            let units =
                chorus_infer::units::Units::of(dataset, &sound.recording, sound.seconds).units;
            let example = |unit: chorus_record::Unit| Self {
                sound: Arc::clone(sound),
                span: unit.window,
                labels: unit.labels.into_iter().map(|class| (class, 1.0)).collect(),
                lesson: None,
            };
            units.into_iter().map(example).collect()
        };
        sounds.iter().flat_map(of_sound).collect()
    }
}

/// Cuts training windows, and runs them through the front end that inference uses.
pub struct Sampler<'a> {
    pub front_end: &'a FrontEnd,
    pub augment: &'a Augment,
    pub activation: Activation,
    pub classes: usize,
    /// The share of each target that is spread evenly.
    pub label_smoothing: f32,
}

impl Sampler<'_> {
    /// The inputs and the targets of a random window of each of `picks`, which index `examples`.
    /// Mixing draws on all of `examples`. The result depends on `seed`, and not on the threads.
    pub fn batch(
        &self,
        examples: &[Example],
        picks: &[usize],
        seed: Seed,
    ) -> Result<(Vec<f32>, Matrix)> {
        let input_len = self.front_end.input_shape().iter().product();
        let mut inputs = vec![0.0; picks.len() * input_len];
        let draw = |(row, (input, pick)): (usize, (&mut [f32], &usize))| {
            self.draw(examples, *pick, seed.nth(row), input)
        };
        let targets: Result<Vec<_>> =
            inputs.par_chunks_mut(input_len).zip(picks).enumerate().map(draw).collect();
        Ok((inputs, Matrix::new(self.classes, targets?.concat())))
    }

    fn draw(
        &self,
        examples: &[Example],
        pick: usize,
        seed: Seed,
        input: &mut [f32],
    ) -> Result<Vec<f32>> {
        let (mut audio, mut target) = self.crop(&examples[pick], seed.derive("crop"))?;
        if let Some(mix) = self.augment.mix {
            let (mut dice, mut own_power) = (dice(seed.derive("mix")), None);
            for _ in 0..mix.others {
                if dice.random_bool(mix.probability) {
                    let own_power = *own_power.get_or_insert_with(|| power(&audio.samples));
                    let (other, its_target) = self.crop(
                        &examples[dice.random_range(0..examples.len())],
                        Seed(dice.random()),
                    )?;
                    let amplitude = 10f32.powf(between(&mut dice, mix.level_db) as f32 / 20.0);
                    let gain = amplitude * (own_power / power(&other.samples)).sqrt();
                    // If either is silent, the other's labels would name what cannot be heard.
                    if gain.is_normal() {
                        audio.samples.resize(audio.samples.len().max(other.samples.len()), 0.0);
                        audio
                            .samples
                            .iter_mut()
                            .zip(other.samples)
                            .for_each(|(sum, added)| *sum += gain * added);
                        join_targets(self.activation, &mut target, &its_target, amplitude);
                    }
                }
            }
        }
        let audio = self.augment.add_noise(audio, seed.derive("noise"))?;
        self.front_end.window_features(audio.samples, input);
        if let Some(masks) = &self.augment.masks {
            masks.apply(input, seed.derive("masks"));
        }
        finish_target(self.activation, &mut target, self.label_smoothing);
        Ok(target)
    }

    /// At most a window of sound, after the chain, and its target.
    fn crop(&self, example: &Example, seed: Seed) -> Result<(Audio, Vec<f32>)> {
        let (signal, rate) = (example.sound.signal()?, self.front_end.sample_rate());
        let (all, chain_seed) = (&signal.audio().samples, seed.derive("chain"));
        let in_samples = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
        let window = in_samples(self.front_end.window_seconds());
        // A chain that speeds the sound up needs more of it to fill a window.
        let time_scale =
            self.augment.chain.as_ref().map_or(1.0, |chain| chain.time_scale(chain_seed));
        let size = ((window as f64 / time_scale).ceil() as usize).min(all.len());
        let [from, to] =
            example.span.map_or([0, all.len()], |span| [span.start, span.end].map(in_samples));
        // The window lies within the span, or holds all of a shorter one.
        let [first, last] =
            [from, to.saturating_sub(size)].map(|start| start.min(all.len() - size));
        let start = dice(seed).random_range(first.min(last)..=first.max(last));

        let mut audio = Audio { samples: all[start..][..size].to_vec(), rate };
        if let Some(chain) = &self.augment.chain {
            audio = chain.apply(&audio, chain_seed)?;
            audio.samples.truncate(window);
        }
        let mut target = vec![0.0; self.classes];
        example.labels.iter().for_each(|&(class, value)| target[class] = value);
        finish_target(self.activation, &mut target, 0.0);
        if let Some(lesson) = &example.lesson {
            let [start, end] = [start, start + size].map(|sample| sample as f64 / f64::from(rate));
            lesson.blend(Span { start, end }, &mut target);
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

/// Competing classes count by their sounds' amplitudes. Others are simply all present.
pub(super) fn join_targets(
    activation: Activation,
    target: &mut [f32],
    added: &[f32],
    amplitude: f32,
) {
    for (own, added) in target.iter_mut().zip(added) {
        *own = match activation {
            Activation::Softmax => *own + amplitude * added,
            Activation::Sigmoid => own.max(*added),
        };
    }
}

/// Makes a softmax target sum to one, and smooths either kind.
pub(super) fn finish_target(activation: Activation, target: &mut [f32], smoothing: f32) {
    let (total, even) = match activation {
        Activation::Softmax => {
            (target.iter().sum::<f32>().max(f32::MIN_POSITIVE), (target.len() as f32).recip())
        }
        Activation::Sigmoid => (1.0, 0.5),
    };
    target
        .iter_mut()
        .for_each(|value| *value = (1.0 - smoothing) * *value / total + smoothing * even);
}
