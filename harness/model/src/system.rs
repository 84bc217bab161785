//! The systems that a suite compares: models, and ensembles of models and of other ensembles.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chorus_core::backend::Precision;
use chorus_core::{Activation, Error, Key, Probabilities, Result, Thresholds, TomlSource};
use chorus_ensemble::{
    Average, Cascade, Combiner, EnsembleSpec, LabelMap, Member, MemberSpec, Pooling, Rule, Track,
    drop_absent, merge_shifted, shared_step,
};
use chorus_record::SystemInfo;

use crate::by_split::BySplit;
use crate::model::Model;
use crate::saved::Saved;

/// Something that gives scores.
#[derive(Clone)]
pub struct System {
    pub name: String,
    /// Its card or its ensemble file.
    pub path: PathBuf,
    /// Set if that is a table in memory.
    pub in_memory: Option<TomlSource>,
    pub classes: Arc<[String]>,
    pub activation: Activation,
    /// As its file names it; see [`System::pooling`].
    pub(crate) named_pooling: Option<Pooling>,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    Model(Arc<ConfiguredModel>),
    Saved(Arc<Saved>),
    Ensemble(Box<Ensemble>),
}

#[derive(Clone)]
pub struct Ensemble {
    pub spec: EnsembleSpec,
    pub combiner: Combiner,
    /// For each member, the system itself and then a copy for each of its shifts.
    pub members: Vec<Vec<System>>,
    /// Set if it is a cascade.
    pub stages: Option<Stages>,
}

/// An ensemble's `[cascade]`, with what runs in it.
#[derive(Clone)]
pub struct Stages {
    pub cascade: Cascade,
    /// For each written stage, its system and then a copy for each of its member's shifts.
    pub systems: Vec<Vec<System>>,
}

impl Ensemble {
    /// The systems of its stages, if it has any, and then its members; with repeats.
    pub fn parts(&self) -> impl Iterator<Item = &System> {
        self.stages.iter().flat_map(|stages| &stages.systems).chain(&self.members).flatten()
    }

    /// A member's track for each recording, with those of its shifted `copies` merged in.
    pub(crate) fn merged_tracks<'a>(
        &self,
        copies: &[System],
        of_source: &impl Fn(Source<'_>) -> &'a [Track],
    ) -> Cow<'a, [Track]> {
        let mut copies: Vec<_> = copies.iter().map(|copy| copy.tracks(of_source)).collect();
        if copies.len() == 1 {
            return copies.remove(0);
        }
        let merged = |recording: usize| {
            let tracks: Vec<&Track> = copies.iter().map(|tracks| &tracks[recording]).collect();
            merge_shifted(&tracks, self.spec.average)
        };
        (0..copies[0].len()).map(merged).collect()
    }
}

/// Where a system's scores start from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Model(&'a Arc<ConfiguredModel>),
    Saved(&'a Arc<Saved>),
}

/// A model, with the engine and the shift that an ensemble file gives it. Systems that were read
/// together share equal ones.
pub struct ConfiguredModel {
    pub models: BySplit<Arc<Model>>,
    pub setting: Setting,
}

impl ConfiguredModel {
    /// Whether its own files settle its engine, whatever a suite or a command asks for.
    pub fn has_own_engine(&self) -> bool {
        let model = self.models.first();
        self.setting.backend.is_some() || model.card.backend.is_some() || model.python.is_some()
    }
}

/// The models that `systems` run, each once, in the order in which they are named.
pub fn distinct_models<'a>(
    systems: impl IntoIterator<Item = &'a System>,
) -> Vec<&'a Arc<ConfiguredModel>> {
    let mut seen = HashSet::new();
    let models = systems.into_iter().flat_map(System::models_with_repeats);
    models.filter(|model| seen.insert(Arc::as_ptr(model))).collect()
}

/// What an ensemble file says of how a member is run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Setting {
    pub backend: Option<String>,
    pub precision: Option<Precision>,
    /// The windows in each call of the engine, where a cascade decides that.
    pub batch: Option<usize>,
    /// Seconds by which the windows are moved.
    pub shift: f64,
}

/// Refuses lists of detections whose times show no windows for a `rule` to count.
fn check_have_windows(members: &[Vec<System>], rule: &str) -> Result<()> {
    const SHORTEST_WINDOW: Duration = Duration::from_millis(10);
    let systems = || members.iter().map(|copies| &copies[0]);
    let step = shared_step(systems().flat_map(System::saved).map(|saved| saved.step));
    if systems().any(|own| !own.models().is_empty())
        || step.is_none_or(|own| own >= SHORTEST_WINDOW)
    {
        return Ok(());
    }
    let cause =
        format!("`{rule}` counts windows, and these detections do not lie on evenly spaced ones");
    Err(Error::input(cause)
        .help("save every window's scores, or use `min_event` and `merge_gaps`")
        .at("rule"))
}

impl System {
    /// `members` are as in [`Ensemble::members`]. Errors name their key in `spec`.
    /// One with a cascade needs [its stages](Self::with_stages) next.
    pub fn ensemble(
        name: String,
        path: PathBuf,
        spec: EnsembleSpec,
        members: Vec<Vec<Self>>,
    ) -> Result<Self> {
        let described = Vec::from_iter(members.iter().map(|copies| copies[0].described()));
        let combiner = Combiner::new(&spec, &described)?;
        if let Some(rule) = combiner.rules().counting_windows() {
            check_have_windows(&members, rule)?;
        }
        Ok(Self {
            name,
            path,
            in_memory: None,
            classes: combiner.classes().into(),
            activation: combiner.activation(),
            named_pooling: Some(combiner.pooling())
                .filter(|pooling| *pooling != Pooling::default_for(combiner.activation())),
            kind: Kind::Ensemble(Box::new(Ensemble { spec, combiner, members, stages: None })),
        })
    }

    /// The plain mean of `members`, each with its shifted copies: of their logits if `like` is a
    /// logit average, and else of their probabilities.
    pub fn mean_of(members: Vec<Vec<Self>>, like: Average) -> Result<Self> {
        let average = if like == Average::Logits { like } else { Average::Probabilities };
        let spec = EnsembleSpec::of_members(average, vec![MemberSpec::default(); members.len()]);
        let Self { name, path, .. } = members[0][0].clone();
        Self::ensemble(name, path, spec, members)
    }

    /// What an ensemble needs to know of it.
    pub fn described(&self) -> Member<'_> {
        Member {
            name: &self.name,
            classes: &self.classes,
            activation: self.activation,
            pooling: self.named_pooling,
            thresholds: self.thresholds().map_or(&[], |thresholds| thresholds),
        }
    }

    /// The names in its lists and tables that stand for none of its classes.
    pub fn name_warnings(&self) -> Vec<String> {
        let of_map = |map: &LabelMap| map.warning.clone();
        let (own, members): (Vec<String>, &[Vec<Self>]) = match &self.kind {
            Kind::Model(model) => {
                (Vec::from_iter(of_map(&model.models.first().card.label_map)), &[])
            }
            Kind::Saved(saved) => (Vec::from_iter(of_map(&saved.card.label_map)), &[]),
            Kind::Ensemble(ensemble) => {
                let maps = ensemble.spec.members.iter().filter_map(|one| of_map(&one.label_map));
                (maps.chain(ensemble.combiner.warnings().to_vec()).collect(), &ensemble.members)
            }
        };
        let own = own.into_iter().map(|warning| format!("{}: {warning}", self.name));
        own.chain(members.iter().flat_map(|copies| copies[0].name_warnings())).collect()
    }

    /// The text of its card or its ensemble file.
    pub fn source(&self) -> Result<TomlSource> {
        self.in_memory.clone().map_or_else(|| TomlSource::read(&self.path), Ok)
    }

    pub fn pooling(&self) -> Pooling {
        self.named_pooling.unwrap_or(Pooling::default_for(self.activation))
    }

    /// The thresholds that its rules set. A class without one takes the suite's or the command's.
    pub fn thresholds(&self) -> Option<&Thresholds> {
        match &self.kind {
            Kind::Ensemble(ensemble) => Some(ensemble.combiner.thresholds()),
            Kind::Model(_) | Kind::Saved(_) => None,
        }
    }

    /// Gives pooled or aligned `answers` this system's `thresholds`, which are in their columns.
    pub fn set_thresholds(&self, answers: &mut Probabilities, thresholds: &Thresholds) {
        answers.set_thresholds(thresholds);
        if self.has_thresholds_after_pooling() {
            drop_absent(answers);
        }
    }

    fn has_thresholds_after_pooling(&self) -> bool {
        let Kind::Ensemble(ensemble) = &self.kind else { return false };
        let is_late = |rule: &Rule| matches!(rule, Rule::Threshold(rule) if rule.after_pooling);
        ensemble.spec.rules.iter().any(is_late)
            || ensemble.members.iter().flatten().any(Self::has_thresholds_after_pooling)
    }

    fn sources(&self) -> Vec<Source<'_>> {
        match &self.kind {
            Kind::Model(model) => vec![Source::Model(model)],
            Kind::Saved(saved) => vec![Source::Saved(saved)],
            Kind::Ensemble(ensemble) => ensemble.parts().flat_map(Self::sources).collect(),
        }
    }

    fn models_with_repeats(&self) -> impl Iterator<Item = &Arc<ConfiguredModel>> {
        self.sources().into_iter().filter_map(|source| match source {
            Source::Model(model) => Some(model),
            Source::Saved(_) => None,
        })
    }

    /// The models that it runs, each once.
    pub fn models(&self) -> Vec<&Arc<ConfiguredModel>> {
        distinct_models([self])
    }

    /// The saved predictions that it reads, with repeats.
    pub fn saved(&self) -> Vec<&Arc<Saved>> {
        let saved = self.sources().into_iter().filter_map(|source| match source {
            Source::Saved(saved) => Some(saved),
            Source::Model(_) => None,
        });
        saved.collect()
    }

    /// True if one recording's scores depend on the other recordings, as a rank average's do.
    pub fn needs_all_recordings(&self) -> bool {
        matches!(&self.kind, Kind::Ensemble(ensemble) if ensemble.combiner.needs_all_recordings() || ensemble.members.iter().flatten().any(Self::needs_all_recordings))
    }

    /// Its track for each recording, given each source's.
    pub fn tracks<'a>(&self, of_source: &impl Fn(Source<'_>) -> &'a [Track]) -> Cow<'a, [Track]> {
        let ensemble = match &self.kind {
            Kind::Model(model) => return Cow::Borrowed(of_source(Source::Model(model))),
            Kind::Saved(saved) => return Cow::Borrowed(of_source(Source::Saved(saved))),
            Kind::Ensemble(ensemble) => ensemble,
        };
        if let Some(stages) = &ensemble.stages {
            return Cow::Owned(ensemble.run_stages(stages, of_source));
        }
        let member = |copies: &Vec<Self>| ensemble.merged_tracks(copies, of_source);
        let members: Vec<Cow<'a, [Track]>> = ensemble.members.iter().map(member).collect();
        Cow::Owned(
            ensemble.combiner.combine_all(&members.iter().map(AsRef::as_ref).collect::<Vec<_>>()),
        )
    }

    pub fn describe(&self) -> SystemInfo {
        let models: Vec<&Arc<Model>> =
            self.models_with_repeats().flat_map(|model| model.models.values()).collect();
        let (members, summary, definition) = match &self.kind {
            Kind::Saved(saved) => {
                (Vec::new(), saved.summary(), chorus_core::written::to_json(&saved.card))
            }
            Kind::Model(_) => {
                (Vec::new(), models[0].summary(), chorus_core::written::to_json(&models[0].card))
            }
            Kind::Ensemble(ensemble) => {
                let members: Vec<String> =
                    ensemble.members.iter().map(|copies| copies[0].name.clone()).collect();
                let rules = ensemble
                    .spec
                    .rules
                    .iter()
                    .map(|rule| format!(", {}", rule.name()))
                    .collect::<String>();
                let stages = if ensemble.stages.is_some() { ", as a cascade" } else { "" };
                let summary = format!(
                    "{} members, averaged by {}{rules}{stages}",
                    members.len(),
                    ensemble.spec.average
                );
                (members, summary, chorus_core::written::to_json(&ensemble.spec))
            }
        };
        let contents: Vec<Key> = models
            .iter()
            .map(|model| model.content_key())
            .chain(self.saved().iter().map(|saved| Key::of(saved.hash)))
            .collect();
        SystemInfo {
            name: self.name.clone(),
            members,
            summary,
            hash: Key::of((contents, definition.to_string())).hex(),
            definition,
            random_weights: models.iter().any(|model| model.card.weights.random.is_some()),
        }
    }
}
