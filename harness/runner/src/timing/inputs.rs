//! The audio that contestants are timed on.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use chorus_audio::{Signal, Window};
use chorus_core::{Error, Result};
use chorus_dataset::Recording;
use chorus_infer::inputs::Input;
use chorus_infer::probe::noises;
use chorus_infer::scoring::Job;
use chorus_model::{ConfiguredModel, System, distinct_models};
use rayon::prelude::*;
use tempfile::TempDir;

use super::protocol::Task;
use crate::Plan;

/// The windows that latency's calls rotate through.
const WINDOWS: usize = 16;
/// No further recording is decoded for latency's windows, or for checking throughput's answers,
/// once this much audio is.
const ENOUGH_SECONDS: f64 = 120.0;
const MAX_CHECKED: usize = 8;
/// Over a longer recording, the slow first calls do not show.
const TOO_LONG_TO_WARM_UP: f64 = 30.0;

pub(super) enum Inputs {
    Windows {
        models: Vec<ModelInputs>,
        /// Holds their files for as long as they are needed.
        _folder: TempDir,
    },
    Files {
        files: Vec<PathBuf>,
        /// How many of the first are checked.
        checked: usize,
        shortest: Option<PathBuf>,
    },
}

/// The windows that one model is timed on.
pub(super) struct ModelInputs {
    model: Arc<ConfiguredModel>,
    pub features: Vec<Vec<f32>>,
    /// Holds them as the network's inputs.
    file: PathBuf,
}

impl ModelInputs {
    pub fn find<'a>(all: &'a [Self], model: &Arc<ConfiguredModel>) -> &'a Self {
        all.iter().find(|own| Arc::ptr_eq(&own.model, model)).expect("every timed model has inputs")
    }
}

/// At most `most` recordings, evenly spaced so that no class or site stands for all.
fn spread(plan: &Plan, most: usize) -> Vec<&Recording> {
    let all = &plan.recordings.readable;
    let count = most.min(all.len());
    (0..count).map(|index| &all[(2 * index + 1) * all.len() / (2 * count)]).collect()
}

/// `None` for a damaged recording that the dataset allows to be skipped.
fn read(plan: &Plan, recording: &Recording) -> Result<Option<Signal>> {
    match Signal::open_clean(&recording.clip.path, plan.dataset.channel, |_| ()) {
        Ok(opened) => Ok(Some(opened.signal)),
        Err(_) if plan.dataset.skip_unreadable => Ok(None),
        Err(error) => Err(error),
    }
}

/// How many of the first recordings, of these lengths, hold enough audio; two if there are two.
fn enough(seconds: impl Iterator<Item = f64>) -> usize {
    let mut total = 0.0;
    let is_needed = |(index, seconds): &(usize, f64)| {
        total += seconds;
        *index < 2 || total - seconds < ENOUGH_SECONDS
    };
    seconds.enumerate().take_while(is_needed).count()
}

/// What a suite without a dataset is timed on: noises that fill every model's window.
fn synthetic_noises(plan: &Plan) -> Vec<Signal> {
    let models = distinct_models(&plan.timed_systems);
    let front_ends = || models.iter().map(|configured| &configured.models.first().front_end);
    let rate = front_ends().map(|front_end| front_end.sample_rate()).max();
    let seconds = front_ends().map(|front_end| front_end.window_seconds()).fold(0.0, f64::max);
    rate.into_iter().flat_map(|rate| noises(rate, seconds)).map(Signal::new).collect()
}

fn nothing_to_time(plan: &Plan) -> Error {
    Error::input("none of the recordings that were picked for timing can be read")
        .in_file(&plan.dataset.path)
        .help("`bench check` on the dataset lists the damaged files")
}

impl Inputs {
    pub fn windows(plan: &Plan) -> Result<Self> {
        let lengths =
            spread(plan, WINDOWS).into_iter().map(|one| one.header.seconds().unwrap_or(0.0));
        let signals = spread(plan, enough(lengths))
            .into_par_iter()
            .filter_map(|recording| read(plan, recording).transpose());
        let signals: Vec<Signal> = signals.collect::<Result<_>>()?;
        let signals = if plan.suite.dataset.is_some() { signals } else { synthetic_noises(plan) };
        if signals.is_empty() {
            return Err(nothing_to_time(plan));
        }
        let folder =
            tempfile::tempdir().map_err(|cause| Error::writing(&std::env::temp_dir(), cause))?;
        let mut models = Vec::new();
        for (index, configured) in distinct_models(&plan.timed_systems).into_iter().enumerate() {
            let model = configured.models.first();
            let front_end = model.shifted_front_end(configured.setting.shift)?;
            // Calls can be compared only if they have one length.
            let front_end = front_end.at_nominal_length().map_or(front_end, Arc::new);
            let (mut own, mut inputs) = (Vec::new(), Vec::new());
            for signal in &signals {
                let evenly = |windows: &[Window]| {
                    let count = WINDOWS.div_ceil(signals.len()).min(windows.len());
                    (0..count).map(|place| (2 * place + 1) * windows.len() / (2 * count)).collect()
                };
                for one in front_end.chosen_features(signal, evenly)? {
                    model.append_input(&one, &mut inputs);
                    own.push(one);
                }
            }
            let path = folder.path().join(index.to_string());
            fs::write(&path, bytemuck::cast_slice(&inputs))
                .map_err(|cause| Error::writing(&path, cause))?;
            models.push(ModelInputs { model: Arc::clone(configured), features: own, file: path });
        }
        Ok(Self::Windows { models, _folder: folder })
    }

    /// Decoding each file once finds the damaged ones, and brings all into the page cache. Where
    /// the dataset allows skipping, `retain_scorable` takes out those that a model fails on.
    pub fn files(
        plan: &Plan,
        most: usize,
        workers: usize,
        retain_scorable: impl FnOnce(&mut Vec<Input>) -> Result<()>,
    ) -> Result<Self> {
        let measure = |recording: &Recording| {
            Ok(read(plan, recording)?.map(|signal| (recording.clip.path.clone(), signal.seconds())))
        };
        let found = spread(plan, most.max(workers)).into_par_iter().map(measure);
        let mut found: Vec<(PathBuf, f64)> =
            found.filter_map(Result::transpose).collect::<Result<_>>()?;
        if plan.dataset.skip_unreadable {
            let mut scorable = found.iter().map(|(path, _)| Input::probe(path)).collect();
            retain_scorable(&mut scorable)?;
            let scorable: HashSet<PathBuf> = scorable.into_iter().map(|input| input.path).collect();
            found.retain(|(path, _)| scorable.contains(path));
        }
        if found.is_empty() {
            return Err(nothing_to_time(plan));
        }
        // With the longest first, no worker is left alone with one at the end.
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        // An idle worker would make the others look faster than they are side by side.
        found = found.iter().cycle().take(found.len().max(workers)).cloned().collect();
        let shortest = found.iter().min_by(|a, b| a.1.total_cmp(&b.1));
        Ok(Self::Files {
            checked: enough(found.iter().map(|(_, seconds)| *seconds)).min(MAX_CHECKED),
            shortest: shortest
                .filter(|file| file.1 < TOO_LONG_TO_WARM_UP)
                .map(|file| file.0.clone()),
            files: found.into_iter().map(|(path, _)| path).collect(),
        })
    }

    pub fn task(
        &self,
        system: &System,
        workers: usize,
        channel: Option<usize>,
        job: Option<Job>,
    ) -> Task {
        match self {
            Self::Windows { models, .. } => Task::Calls {
                inputs: system
                    .models()
                    .into_iter()
                    .map(|model| ModelInputs::find(models, model).file.clone())
                    .collect(),
            },
            Self::Files { files, checked, shortest } => Task::Passes {
                files: files.clone(),
                warm_up: shortest.iter().cycle().take(workers).cloned().collect(),
                checked: *checked,
                channel,
                job,
            },
        }
    }
}
