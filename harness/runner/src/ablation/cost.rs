//! The wall time that an ensemble takes from audio files to scores.

use std::time::{Duration, Instant};

use chorus_core::Result;
use chorus_dataset::Recordings;
use chorus_infer::Classifier;
use chorus_infer::inputs::Input;
use chorus_infer::scoring::Job;
use chorus_model::{Catalogue, Folds, Setting, Windows};

use super::candidates::Candidates;
use super::config::EnsembleConfig;
use crate::Plan;
use crate::suite::ablation::Budget;

const MIN_AUDIO_SECONDS: f64 = 120.0;
/// A cascade's time depends on the sound, and its last stages are dear but rarely reached.
const MIN_CASCADE_AUDIO_SECONDS: f64 = 1200.0;
const RECORDINGS_PER_THREAD: usize = 4;
/// The fastest pass counts, since the first warms up and a busy machine only adds time.
const MAX_PASSES: usize = 5;
const PATIENCE: Duration = Duration::from_secs(5);

/// Times an ensemble's variants as `predict` would run their files.
pub struct Stopwatch<'a> {
    plan: &'a Plan,
    candidates: &'a Candidates<'a>,
    recordings: &'a Recordings,
}

/// What each member on each engine takes of a budget.
pub struct Prices<'a> {
    pub budget: Budget,
    /// Holds each member on each engine.
    pub offers: &'a EnsembleConfig,
    /// By candidate.
    pub seconds: Vec<f64>,
    stopwatch: &'a Stopwatch<'a>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(plan: &'a Plan, candidates: &'a Candidates<'a>, recordings: &'a Recordings) -> Self {
        Self { plan, candidates, recordings }
    }

    /// Enough recordings to hold `seconds` of audio and keep every thread busy. They are evenly
    /// spaced, so that no class or site stands for all.
    fn sample(&self, seconds: f64) -> Vec<Input> {
        let all = &self.recordings.readable;
        let total: f64 = all.iter().filter_map(|recording| recording.header.seconds()).sum();
        let count = (seconds / total * all.len() as f64).ceil() as usize;
        let count = count.max(RECORDINGS_PER_THREAD * self.plan.env.threads()).min(all.len());
        let places = (0..count).map(|index| (2 * index + 1) * all.len() / (2 * count));
        places.map(|place| Input::probe(&all[place].clip.path)).collect()
    }

    pub fn prices(&'a self, budget: Budget, offers: &'a EnsembleConfig) -> Result<Prices<'a>> {
        let (mut seconds, mut catalogue) =
            (vec![0.0; self.candidates.names.len()], self.catalogue());
        for (place, pick) in offers.picks.iter().enumerate() {
            let alone = offers.only([place]).with_equal_weights().edited(|spec| spec.rules.clear());
            seconds[*pick] = self.seconds(&alone, budget, &mut catalogue)?;
        }
        for cascade in self.candidates.cascade_configs() {
            seconds[cascade.picks[0]] = self.seconds(&cascade, budget, &mut catalogue)?;
        }
        Ok(Prices { budget, offers, seconds, stopwatch: self })
    }

    fn catalogue(&self) -> Catalogue {
        Catalogue::new(Windows::EndToEnd, Folds::Averaged, self.plan.env.is_offline())
    }

    /// For the budget's audio, as long recordings. Covers decoding, features, inference, averaging and
    /// rules, on the engines that the config names. Loading the models is left out.
    fn seconds(
        &self,
        config: &EnsembleConfig,
        budget: Budget,
        catalogue: &mut Catalogue,
    ) -> Result<f64> {
        let (env, entry) = (&self.plan.env, self.candidates.origin(config));
        let file = entry.system.source()?;
        let system = catalogue.ensemble_of(config.spec.clone(), &file, &Setting::default())?;
        let classifier = Classifier::load(system, entry.request, env)?;
        classifier.prepare_sessions()?;
        let workers = env.threads();
        let job = Job {
            recordings: workers,
            recording_seconds: budget.audio_hours * 3600.0 / workers as f64,
            workers,
        };
        let has_cascade = !classifier.system.cascades().is_empty();
        let sampled = if has_cascade { MIN_CASCADE_AUDIO_SECONDS } else { MIN_AUDIO_SECONDS };
        let (dataset, mut inputs) = (&self.plan.dataset, self.sample(sampled));
        let time = |inputs: &[Input]| classifier.time_files(inputs, dataset.channel, |_, _| ());
        let (began, mut fastest) = (Instant::now(), f64::INFINITY);
        for pass in 0..MAX_PASSES {
            if pass > 0 && began.elapsed() > PATIENCE {
                break;
            }
            let (costs, _) = match time(&inputs) {
                Err(error) if dataset.skip_unreadable => {
                    classifier.retain_scorable(&mut inputs, dataset.channel)?;
                    if inputs.is_empty() { Err(error) } else { time(&inputs) }
                }
                timed => timed,
            }?;
            fastest = fastest.min(classifier.project(&costs, job));
        }
        Ok(fastest)
    }
}

impl Prices<'_> {
    /// The sum of its members' prices.
    pub fn of(&self, config: &EnsembleConfig) -> f64 {
        config.picks.iter().map(|pick| self.seconds[*pick]).sum()
    }

    /// Times it as a whole, in which members share their decoding and features.
    pub fn measure(&self, config: &EnsembleConfig) -> Result<f64> {
        self.stopwatch.seconds(config, self.budget, &mut self.stopwatch.catalogue())
    }
}
