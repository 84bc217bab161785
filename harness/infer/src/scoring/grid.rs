//! Runs the pipelines on the versions of one recording that the cache lacks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chorus_audio::{DrawnNoise, FrontEnd, Level, Mix, Signal, Window};
use chorus_core::Result;
use rayon::prelude::*;

use super::costs::StageClock;
use super::outputs::Outputs;
use super::rounds::Selection;
use crate::Env;
use crate::conditions::{Conditions, Treatment};
use crate::engines::{Feeder, Pipeline, Position};

/// One recording's raw outputs by pipeline and trial, and the work of filling the gaps.
pub(crate) struct OutputGrid<'a> {
    pub pipelines: Vec<&'a Pipeline>,
    pub outputs: Vec<Vec<Option<Outputs>>>,
    pub(super) selection: Arc<Selection>,
    /// The threads that the recording should keep busy.
    pub(super) threads: usize,
    pub(super) clock: &'a StageClock,
    pub(super) env: &'a Env,
}

/// One for each pipeline. A window's tag is its trial.
pub(super) type Feeders<'a> = Vec<Feeder<'a, (usize, Window)>>;

/// Some trials that share one recording and one draw of each noise.
struct Versions<'a> {
    signal: &'a Signal,
    /// How much a perturbation stretched the recording.
    time_scale: f64,
    /// The trial that is `signal` itself.
    plain: Option<usize>,
    noisy: Vec<Noisy<'a>>,
}

impl Versions<'_> {
    fn trials(&self) -> impl Iterator<Item = usize> {
        let noisy = self.noisy.iter().flat_map(|(_, levels)| levels).map(|(trial, _)| *trial);
        self.plain.into_iter().chain(noisy)
    }
}

/// A noise, with the trial and the gain of each of its levels. A silent clip gets no noise.
type Noisy<'a> = (Option<&'a Signal>, Vec<(usize, f32)>);

impl<'a> OutputGrid<'a> {
    pub fn window_count(&self) -> u64 {
        self.outputs.iter().flatten().flatten().map(Outputs::window_count).sum()
    }

    fn lacks(&self, trial: usize) -> bool {
        self.outputs.iter().any(|trials| trials[trial].is_none())
    }

    pub fn is_complete(&self) -> bool {
        self.outputs.iter().flatten().all(Option::is_some)
    }

    /// Fills every gap. `drawn` is shown each noise's first draw, if it is made; `None` stands for a silent clip.
    pub fn fill(
        &mut self,
        clean: &Signal,
        clip: &str,
        conditions: &Conditions,
        mut drawn: impl FnMut(usize, Option<&DrawnNoise>),
    ) -> Result<()> {
        let repeats = conditions.trials.iter().map(|trial| trial.repeat + 1).max().unwrap_or(1);
        for repeat in 0..repeats {
            let mut levels = vec![Vec::new(); conditions.noises.len()];
            for (index, trial) in
                conditions.trials.iter().enumerate().filter(|(_, trial)| trial.repeat == repeat)
            {
                match trial.treatment {
                    Treatment::Noise { noise, snr_db } if self.lacks(index) => {
                        levels[noise].push((index, snr_db))
                    }
                    Treatment::Perturbation(which) if self.lacks(index) => {
                        let (perturbation, seed) = (
                            &conditions.perturbations[which],
                            conditions.perturbation_seed(clip, which, repeat),
                        );
                        let time_scale = perturbation.time_scale(seed);
                        // Once stretched, the labelled windows no longer have the model's length.
                        let labelled = if time_scale == 1.0 {
                            clean.labelled_windows().clone()
                        } else {
                            Default::default()
                        };
                        let signal =
                            perturbation.apply_to(clean, seed)?.with_labelled_windows(labelled);
                        self.run(&Versions {
                            signal: &signal,
                            time_scale,
                            plain: Some(index),
                            noisy: Vec::new(),
                        })?;
                    }
                    _ => {}
                }
            }
            let mut draws = Vec::new();
            for (noise, levels) in
                levels.iter().enumerate().filter(|(_, levels)| !levels.is_empty())
            {
                draws.push((noise, conditions.draw(clean, clip, noise, repeat)?, levels));
            }
            // A silent clip has no SNR, so nothing is added to it.
            let noisy = draws.iter().map(|(_, draw, levels)| {
                let gain = |snr_db| draw.as_ref().map_or(0.0, |draw| draw.gain(snr_db));
                (
                    draw.as_ref().map(DrawnNoise::signal),
                    levels.iter().map(|&(trial, snr_db)| (trial, gain(snr_db))).collect(),
                )
            });
            self.run(&Versions {
                signal: clean,
                time_scale: 1.0,
                plain: Some(0),
                noisy: noisy.collect(),
            })?;
            draws
                .iter()
                .filter(|_| repeat == 0)
                .for_each(|(noise, draw, _)| drawn(*noise, draw.as_ref()));
        }
        Ok(())
    }

    /// The front ends that can take this recording in sections.
    fn divisible_front_ends(&self, signal: &Signal) -> Vec<&'a FrontEnd> {
        let front_ends = self.pipelines.iter().map(|pipeline| &*pipeline.front_end);
        front_ends.filter(|front_end| !front_end.needs_whole(signal)).collect()
    }

    /// Scores a recording's sections on every free thread, as they are decoded. Pipelines that need
    /// the whole recording keep their gaps.
    fn run_in_sections(&mut self, versions: &Versions<'_>) -> Result<()> {
        if versions.noisy.is_empty() && !versions.plain.is_some_and(|trial| self.lacks(trial)) {
            return Ok(());
        }
        let front_ends = self.divisible_front_ends(versions.signal);
        // Pipelines with a state are given the feeders that carry it, and the others none.
        let score = |section: &Signal, carried: Option<&mut Feeders<'a>>| -> Result<_> {
            // What this pass need not do is marked as done, by outputs without windows.
            let marks = |(trials, pipeline): (&Vec<Option<Outputs>>, &&Pipeline)| {
                let is_left = pipeline.has_state() != carried.is_some()
                    || pipeline.front_end.needs_whole(versions.signal);
                trials
                    .iter()
                    .map(|done| (is_left || done.is_some()).then(Outputs::default))
                    .collect()
            };
            let mut part = OutputGrid {
                pipelines: self.pipelines.clone(),
                outputs: self.outputs.iter().zip(&self.pipelines).map(marks).collect(),
                selection: Arc::clone(&self.selection),
                threads: 1,
                clock: self.clock,
                env: self.env,
            };
            if part.is_complete() {
                return Ok(Vec::new());
            }
            if front_ends.iter().any(|front_end| !front_end.windows(section).list().is_empty()) {
                let noises = versions
                    .noisy
                    .iter()
                    .map(|(noise, _)| noise.map(|noise| noise.under(section)).transpose())
                    .collect::<Result<Vec<_>>>()?;
                let noisy = noises
                    .iter()
                    .zip(&versions.noisy)
                    .map(|(noise, (_, levels))| (noise.as_ref(), levels.clone()))
                    .collect();
                let versions = Versions { signal: section, noisy, ..*versions };
                match carried {
                    Some(feeders) => part.feed(&versions, feeders)?,
                    None => part.run_whole(&versions)?,
                }
            }
            Ok(part.outputs)
        };
        // A long recording has sections enough.
        let least = if versions.signal.is_too_long_for(&front_ends) { 1 } else { self.threads };
        let batch = self.pipelines.first().map_or(1, |pipeline| pipeline.batch());
        let mut sections = versions.signal.sections(&front_ends, least, batch)?;
        let decoded =
            std::iter::from_fn(|| self.clock.time(|costs| &mut costs.decode, || sections.next()));
        // A state needs the sections in order, and they leave the decoder one at a time.
        let mut carried = self.feeders();
        let in_order = decoded.enumerate().map(|(index, section)| {
            let section = section?;
            Ok((index, score(&section, Some(&mut carried))?, section))
        });
        let finish = |scored: Result<(usize, _, Signal)>| {
            let (index, with_state, section) = scored?;
            Ok((index, [with_state, score(&section, None)?]))
        };
        let mut parts: Vec<_> = if self.pipelines.iter().all(|pipeline| pipeline.has_state()) {
            // Other threads would only wait here, when they could take other recordings.
            in_order.map(finish).collect::<Result<_>>()?
        } else {
            in_order.par_bridge().map(finish).collect::<Result<_>>()?
        };
        parts.sort_by_key(|(index, _)| *index);
        for part in parts.into_iter().flat_map(|(_, passes)| passes) {
            for (whole, part) in self.outputs.iter_mut().flatten().zip(part.into_iter().flatten()) {
                let part = part.filter(|part| !part.windows.is_empty());
                part.into_iter().for_each(|part| whole.get_or_insert_default().append(part));
            }
        }
        self.flush(carried)
    }

    fn run(&mut self, versions: &Versions<'_>) -> Result<()> {
        let front_ends = self.divisible_front_ends(versions.signal);
        let is_long = !front_ends.is_empty() && versions.signal.is_too_long_for(&front_ends);
        if front_ends.len() == self.pipelines.len() && (is_long || self.threads > 1) {
            return self.run_in_sections(versions);
        }
        if is_long {
            self.run_in_sections(versions)?;
        }
        self.run_whole(versions)
    }

    fn run_whole(&mut self, versions: &Versions<'_>) -> Result<()> {
        let mut feeders = self.feeders();
        self.feed(versions, &mut feeders)?;
        self.flush(feeders)
    }

    pub(super) fn feeders(&self) -> Feeders<'a> {
        let is_later_round = matches!(*self.selection, Selection::Only(_));
        let feeder = if is_later_round { Feeder::taking_turns } else { Feeder::new };
        self.pipelines.iter().map(|pipeline| feeder(pipeline.network.as_deref())).collect()
    }

    /// Feeds a clean recording in the place of a trial, so that several can share the engines' batches.
    pub(super) fn feed_clean(
        &mut self,
        signal: &Signal,
        place: usize,
        feeders: &mut Feeders<'_>,
    ) -> Result<()> {
        self.feed(
            &Versions { signal, time_scale: 1.0, plain: Some(place), noisy: Vec::new() },
            feeders,
        )
    }

    /// Runs the batches that are not yet full.
    pub(super) fn flush(&mut self, mut feeders: Feeders<'_>) -> Result<()> {
        for (index, (feeder, outputs)) in feeders.iter_mut().zip(&mut self.outputs).enumerate() {
            feeder.flush(&mut keep_in(outputs))?;
            self.clock.book(|costs| {
                let member = &mut costs.members[index];
                member.windows += feeder.windows;
                member.slots += feeder.calls * self.pipelines[index].batch();
                member.inference += feeder.time_in_engine.as_secs_f64();
            });
        }
        Ok(())
    }

    /// Works out each distinct front end's features once, for all the pipelines that share it.
    fn feed(&mut self, versions: &Versions<'_>, feeders: &mut Feeders<'_>) -> Result<()> {
        let keys: Vec<_> = self.pipelines.iter().map(|pipeline| pipeline.front_end_key).collect();
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by_key(|&index| keys[index]);
        let time_in_engines = |feeders: &Feeders<'_>| {
            feeders.iter().map(|feeder| feeder.time_in_engine).sum::<Duration>()
        };
        for sharing in order.chunk_by(|a, b| keys[*a] == keys[*b]) {
            let lacks =
                |trial: usize| sharing.iter().any(|index| self.outputs[*index][trial].is_none());
            if !versions.trials().any(lacks) {
                continue;
            }
            let has_gap = |index: &&usize| self.outputs[**index].iter().any(Option::is_none);
            let first = *sharing.iter().find(has_gap).expect("one of them lacks a trial");
            if self.clock.is_on() && sharing.iter().any(|index| self.selection.scores_all(*index)) {
                // Otherwise it happens bit by bit, as the features read the samples.
                let resample = || self.pipelines[first].front_end.resample(versions.signal);
                self.clock.time(|costs| &mut costs.members[first].resample, resample);
            }
            let (started, before) = (Instant::now(), time_in_engines(feeders));
            self.feed_sharing_features(sharing, versions, feeders)?;
            let features = started.elapsed().saturating_sub(time_in_engines(feeders) - before);
            self.clock.book(|costs| costs.members[first].features += features.as_secs_f64());
        }
        Ok(())
    }

    fn feed_sharing_features(
        &mut self,
        sharing: &[usize],
        versions: &Versions<'_>,
        feeders: &mut Feeders<'_>,
    ) -> Result<()> {
        let gaps: Vec<Vec<bool>> = sharing
            .iter()
            .map(|&index| self.outputs[index].iter().map(Option::is_none).collect())
            .collect();
        let wanted = |trial: usize| gaps.iter().any(|gaps| gaps[trial]);
        let plain = versions.plain.filter(|&trial| wanted(trial));
        let (mut noises, mut trials, mut gains) = (Vec::new(), Vec::new(), Vec::new());
        for (noise, levels) in &versions.noisy {
            let levels: (Vec<usize>, Vec<f32>) =
                levels.iter().copied().filter(|&(trial, _)| wanted(trial)).unzip();
            if !levels.0.is_empty() {
                noises.push(noise.unwrap_or(versions.signal));
                trials.push(levels.0);
                gains.push(levels.1);
            }
        }
        let mixes: Vec<Mix<'_>> =
            noises.iter().zip(&gains).map(|(noise, gains)| Mix { noise, gains }).collect();

        let (front_end, time_scale) = (&self.pipelines[sharing[0]].front_end, versions.time_scale);
        let trial_of = |level: Level| match level {
            Level::Clean => plain.expect("the clean level comes only when asked for"),
            Level::Noisy { mix, gain } => trials[mix][gain],
        };
        let (pipelines, selection) = (&self.pipelines, &*self.selection);
        let takers = |trial: usize, is_added: bool| {
            let lacking = sharing.iter().zip(&gaps).filter(move |(_, gaps)| gaps[trial]);
            // A labelled window takes its scores from the frames of the card's own windows.
            let takes = move |index: &usize| !(is_added && pipelines[*index].has_frames());
            lacking.map(|(index, _)| *index).filter(takes)
        };
        // Spans are kept in the original's time, where the labels are.
        let in_original_time = |window: Window| window.in_original_time(time_scale);
        let mut listed = Vec::new();
        let is_wanted = &mut |level: Level, window: &Window| {
            let (trial, window) = (trial_of(level), in_original_time(window.clone()));
            let listing = takers(trial, window.is_added).filter(|index| selection.lists(*index));
            listed.extend(listing.map(|index| (index, trial, window.clone())));
            takers(trial, window.is_added).any(|index| selection.scores(index, trial, &window))
        };
        let feed = |level: Level, window: Window, features: &[f32]| {
            self.env.check_cancelled()?;
            let trial = trial_of(level);
            let position = Position { sequence: trial, real_steps: front_end.real_steps(&window) };
            let window = in_original_time(window);
            let is_scored = |index: &usize| selection.scores(*index, trial, &window);
            takers(trial, window.is_added).filter(is_scored).try_for_each(|index| {
                let keep = &mut keep_in(&mut self.outputs[index]);
                feeders[index].push((trial, window.clone()), features, position, keep)
            })
        };
        front_end.sweep_where(versions.signal, plain.is_some(), &mixes, is_wanted, feed)?;
        for (index, trial, window) in listed {
            self.clock.book(|costs| costs.members[index].listed += 1);
            self.outputs[index][trial].get_or_insert_default().skip(window);
        }
        Ok(())
    }
}

fn keep_in(trials: &mut [Option<Outputs>]) -> impl FnMut((usize, Window), &[f32]) {
    |(trial, window), row| trials[trial].get_or_insert_default().push(window, row)
}
