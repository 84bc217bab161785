//! Checking a model before it is benchmarked: trying it on each engine, comparing its stages
//! with the user's Python, finding its front end, and drafting its card.

mod alternatives;
mod draft;
mod engine_trial;
mod reference;
mod search;
mod windows;

use std::path::PathBuf;
use std::sync::Arc;

use chorus_core::backend::Backend;
use chorus_core::{Error, Result};
use chorus_model::Model;
use serde::Serialize;

pub use self::alternatives::{Alternative, Tuning, TuningFindings};
pub use self::draft::{Draft, TO_DO, draft_card};
pub use self::engine_trial::{Batching, EngineTrial};
use self::reference::Reference;
pub use self::reference::Stage;
pub use self::search::FoundFrontEnd;
pub use self::windows::noises;
use crate::Env;
use crate::engines::{Choice, Request, Runtime};

/// What to try a model on.
pub struct Probe {
    /// Synthetic noises stand in where there is none.
    pub audio: Option<PathBuf>,
    /// The user's own `audio`, `input` and `logits` tensors, or some of them.
    pub reference: Option<PathBuf>,
    /// Empty for every engine that is present and reads the model.
    pub backends: Vec<String>,
    /// The batch size to compare with 1.
    pub batch: usize,
    /// The largest difference in an output that counts as agreement. Without one it is
    /// [`DEFAULT_TOLERANCE`], but engines agree on a quantised network if their decisions do.
    pub tolerance: Option<f32>,
}

/// Engines that compute in f32 agree within about 2e-5.
pub const DEFAULT_TOLERANCE: f32 = 1e-3;

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub windows: usize,
    /// Whose outputs the engines are compared with: `reference`, or the first engine's name.
    pub baseline: String,
    /// Empty if the card's front end does not even give the reference's shape.
    pub trials: Vec<EngineTrial>,
    /// Each engine that was not asked for by name and did not run, with the reason.
    pub refusals: Vec<(String, String)>,
    /// The stages that the reference covers, in the order in which they run.
    pub stages: Vec<Stage>,
    /// A front end that comes nearer to the reference than the card's.
    pub front_end: Option<FoundFrontEnd>,
    pub warnings: Vec<String>,
}

impl Findings {
    pub fn all_agree(&self) -> bool {
        self.trials.iter().all(|trial| trial.agrees) && self.stages.iter().all(|stage| stage.agrees)
    }
}

impl Probe {
    /// An error if no engine runs the model, or if one that was named does not.
    pub fn run(&self, model: &Arc<Model>, env: &Env) -> Result<Findings> {
        env.install(|| self.examine(model, env))
    }

    fn examine(&self, model: &Arc<Model>, env: &Env) -> Result<Findings> {
        let mut warnings = Vec::new();
        // Only a reference is compared with the whole of the recording.
        let recording = self
            .audio
            .as_deref()
            .filter(|_| self.reference.is_some())
            .map(|path| windows::read_audio(path, &mut warnings))
            .transpose()?;
        if let Some(audio) = &recording {
            model.front_end.check_length(audio.seconds())?;
        }
        let reference =
            self.reference.as_deref().map(|path| Reference::read(path, model, recording.is_some()));
        let reference = reference.transpose()?.unwrap_or_default();
        let mut stages =
            reference.front_end_stages(&search::tables_of(model), recording.as_ref())?;
        let front_end = search::front_end(model, &reference, recording.as_ref(), &stages, env)?;
        if let Some(misfit) = reference.misfit {
            let front_end = Some(front_end.ok_or(misfit)?);
            return Ok(Findings { stages, front_end, warnings, ..Findings::default() });
        }
        let real_steps = reference.real_steps(model, recording.as_ref());
        let (windows, mut expected) = match (&self.audio, &self.reference) {
            (Some(path), None) => {
                (windows::sample_file(&model.front_end, path, &mut warnings)?, None)
            }
            _ => reference.windows_and_logits(model, recording),
        };
        let mut baseline = expected.is_some().then(|| "reference".to_owned());

        let mut trials = Vec::new();
        let mut refusals = Vec::new();
        for choice in self.choices(model, env)? {
            let doing = format!("trying {} on {}", model.name, choice.name());
            let load = |batch| {
                Request { choice, runtime: Runtime { batch, ..Runtime::default() } }
                    .load(model, env)
            };
            let present = match choice {
                Choice::Named(backend) if self.backends.is_empty() => backend.version().map(drop),
                _ => Ok(()),
            };
            let observer = env.observer();
            observer.begin(&format!("Trying {}", choice.name()), EngineTrial::STEPS);
            let run =
                || EngineTrial::run(self, load, &windows, &real_steps, &mut expected, observer);
            let trial = present.and_then(|()| env.while_waiting(&doing, run));
            observer.end();
            match trial {
                Ok(trial) => {
                    baseline.get_or_insert_with(|| trial.backend.clone());
                    trials.push(trial);
                }
                Err(error) if self.backends.is_empty() || front_end.is_some() => {
                    refusals.push((choice.name(), error));
                }
                Err(error) => return Err(error),
            }
        }
        // A card with the right number of features in the wrong shape loads nowhere, and the search has mended it.
        if trials.is_empty() && front_end.is_some() {
            return Ok(Findings { stages, front_end, warnings, ..Findings::default() });
        }
        let Some(first) = trials.first() else {
            let reasons = Error::join(refusals.into_iter().map(|(_, error)| error));
            return Err(reasons.unwrap_or_else(|| Error::failure("no backend reads this model")));
        };
        if first.ignores_input {
            warnings.push(format!(
                "{} gives the same answer to every window: check its weights and its front end",
                model.name
            ));
        }
        stages.extend(reference.network_stage(&trials));
        let refusals = refusals
            .into_iter()
            .map(|(name, error)| (name.to_owned(), error.to_string()))
            .collect();
        Ok(Findings {
            windows: windows.len(),
            baseline: baseline.unwrap_or_default(),
            trials,
            refusals,
            stages,
            front_end,
            warnings,
        })
    }

    fn choices(&self, model: &Model, env: &Env) -> Result<Vec<Choice>> {
        if self.backends.is_empty() {
            let reads = |backend: &&dyn Backend| model.is_read_by(*backend);
            return Ok(env.backends().iter().copied().filter(reads).map(Choice::Named).collect());
        }
        self.backends.iter().map(|name| Choice::parse(name, env.backends())).collect()
    }
}
