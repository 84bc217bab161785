//! The members that a search or an ablation can choose from, and their scores on a split.

use std::borrow::Cow;

use chorus_core::files::{folder_name, folder_of};
use chorus_core::{Probabilities, Result};
use chorus_ensemble::{EnsembleSpec, Track};
use chorus_events::Criteria;
use chorus_infer::Classifiers;
use chorus_infer::columns::Columns;
use chorus_infer::engines::Request;
use chorus_infer::units::Units;
use chorus_model::{Ensemble, Kind, System};
use rayon::prelude::*;

use super::answers::Answers;
use super::cascades::as_rival;
use super::config::{EnsembleConfig, numbered};
use super::split::ScoredSplit;
use crate::evaluate::EvaluatedSystem;

pub struct Candidates<'a> {
    pub entry: &'a EvaluatedSystem<'a>,
    classifiers: &'a Classifiers,
    pub ensemble: &'a Ensemble,
    /// The members as written, followed by any copies that are tied to one engine.
    pub list: Vec<Candidate>,
    /// Further candidates, numbered after those in `list`. Each is only ever picked alone.
    cascades: Vec<(&'a EvaluatedSystem<'a>, EnsembleSpec)>,
    /// One for each candidate.
    pub names: Vec<String>,
}

pub struct Candidate {
    /// Its position among the ensemble file's members.
    pub member: usize,
    pub request: Request,
}

impl<'a> Candidates<'a> {
    /// `None` unless the system is an ensemble whose members score every window.
    pub fn new(entry: &'a EvaluatedSystem<'a>, classifiers: &'a Classifiers) -> Option<Self> {
        let Kind::Ensemble(ensemble) = &entry.system.kind else { return None };
        if ensemble.stages.is_some() {
            return None;
        }
        let list = (0..ensemble.members.len())
            .map(|member| Candidate { member, request: entry.request })
            .collect();
        let names = member_names(ensemble);
        Some(Self { entry, classifiers, ensemble, list, cascades: Vec::new(), names })
    }

    pub fn written(&self) -> EnsembleConfig {
        EnsembleConfig::as_written(&self.ensemble.spec)
    }

    /// Adds a candidate for each member on each engine and precision that can run it. Returns an
    /// ensemble of all the new candidates.
    pub fn offer_engines(&mut self, requests: &[Request]) -> EnsembleConfig {
        let mut offers = self.written().only([]);
        for (member, copies) in self.ensemble.members.iter().enumerate() {
            for &request in requests {
                let Some(classifier) = self.classifiers.get(&copies[0], request) else { continue };
                let label = classifier.backend();
                let name = format!("{} on {label}", self.names[member]);
                if self.names.contains(&name) {
                    continue;
                }
                // A nested ensemble may mix engines, and then the request's choice stands for them all.
                let loaded =
                    classifier.pipelines().next().expect("a budget takes only models").loaded();
                let (backend, precision) = match label == loaded.label() {
                    true => (loaded.backend.name(), loaded.runtime.precision),
                    false => (request.choice.name(), request.runtime.precision),
                };
                let mut spec = self.ensemble.spec.members[member].clone();
                spec.backend.get_or_insert(backend.to_owned());
                spec.precision.get_or_insert(precision);
                offers.spec.members.push(spec);
                offers.picks.push(self.list.len());
                self.list.push(Candidate { member, request });
                self.names.push(name);
            }
        }
        offers
    }

    /// Adds a candidate for each of the `evaluated` systems that is a cascade of its members. The
    /// engines must be offered first.
    pub fn offer_cascades(&mut self, evaluated: &'a [EvaluatedSystem<'a>]) {
        for cascade in evaluated {
            if let Some(spec) = as_rival(cascade, self.entry.system) {
                self.names.push(format!("{} on {}", cascade.system.name, cascade.backend));
                self.cascades.push((cascade, spec));
            }
        }
    }

    /// One for each cascade that was offered.
    pub fn cascade_configs(&self) -> Vec<EnsembleConfig> {
        let picks = self.cascades.iter().zip(self.list.len()..);
        picks
            .map(|((_, spec), pick)| EnsembleConfig { spec: spec.clone(), picks: vec![pick] })
            .collect()
    }

    /// The system from whose file the paths in `config` start.
    pub fn origin(&self, config: &EnsembleConfig) -> &'a EvaluatedSystem<'a> {
        if config.is_cascade() {
            self.cascades[config.picks[0] - self.list.len()].0
        } else {
            self.entry
        }
    }

    /// The candidate's system, and a copy for each of its shifts.
    pub fn copies(&self, pick: usize) -> &'a [System] {
        &self.ensemble.members[self.list[pick].member]
    }

    /// Fails if the ensemble is invalid, as when a rule names a class that no member has.
    pub fn system(&self, config: &EnsembleConfig) -> Result<System> {
        if config.is_cascade() {
            return Ok(self.origin(config).system.clone());
        }
        let System { name, path, .. } = self.entry.system;
        let members = config.picks.iter().map(|pick| self.copies(*pick).to_vec()).collect();
        System::ensemble(name.clone(), path.clone(), config.spec.clone(), members)
    }

    /// The candidates' tracks in one trial. They are copied, because a track caches its
    /// probabilities, and that memory should be freed with the trial.
    pub fn trial_scores<'s>(
        &'s self,
        ScoredSplit { units, tracks, criteria }: ScoredSplit<'s>,
        trial: usize,
        columns: &'s Columns,
    ) -> CandidateScores<'s> {
        let member = |pick: usize| {
            let classifier = self.classifiers.get(&self.merged(pick), self.list[pick].request);
            classifier.expect("a candidate's engine runs it").tracks(tracks, trial).into_owned()
        };
        let cascades = self.cascades.par_iter();
        let cascades = cascades.map(|(own, _)| own.classifier.tracks(tracks, trial).into_owned());
        CandidateScores {
            candidates: self,
            members: (0..self.list.len()).into_par_iter().map(member).chain(cascades).collect(),
            units,
            columns,
            criteria,
        }
    }

    /// The member with its shifted copies merged, as the written ensemble merges them.
    fn merged(&self, pick: usize) -> System {
        match self.copies(pick) {
            [member] => member.clone(),
            copies => System::mean_of(vec![copies.to_vec()], self.ensemble.spec.average)
                .expect("an ensemble of one member is valid"),
        }
    }
}

/// Every candidate's window scores on one split, in one trial.
pub struct CandidateScores<'a> {
    candidates: &'a Candidates<'a>,
    /// By candidate, then by recording.
    members: Vec<Vec<Track>>,
    /// By recording.
    units: &'a [Units],
    columns: &'a Columns,
    criteria: Option<Criteria>,
}

impl CandidateScores<'_> {
    /// `None` if the ensemble is invalid.
    pub fn answers(&self, config: &EnsembleConfig) -> Option<Answers> {
        let system = self.candidates.system(config).ok()?;
        let Kind::Ensemble(ensemble) = &system.kind else { return None };
        let members: Vec<&[Track]> =
            config.picks.iter().map(|pick| &self.members[*pick][..]).collect();
        let (projection, width) =
            (self.columns.projection(&system.classes), self.columns.classes.len());
        let mut values = Vec::with_capacity(
            width * self.units.iter().map(|units| units.units.len()).sum::<usize>(),
        );
        let (thresholds, mut timelines) = (projection.thresholds(&system), Vec::new());
        let tracks = match config.is_cascade() {
            true => Cow::Borrowed(members[0]),
            false => Cow::Owned(ensemble.combiner.combine_all(&members)),
        };
        for (units, track) in self.units.iter().zip(tracks.iter()) {
            units.score(track, system.pooling(), &projection, &mut values);
            if self.criteria.is_some() {
                timelines.push((
                    units.timeline(track, &projection, &thresholds),
                    units.reference.clone(),
                ));
            }
        }
        let mut rows = Probabilities::new(width, values);
        system.set_thresholds(&mut rows, &thresholds);
        Some(Answers { rows, timelines, criteria: self.criteria.unwrap_or_default() })
    }
}

/// Tables of one name, as in `runs/*/predictions.csv`, are told apart by their folders.
fn member_names(ensemble: &Ensemble) -> Vec<String> {
    let members = || ensemble.members.iter().map(|copies| &copies[0]);
    let name = |member: &System| {
        let has_namesake = members().any(|own| own.name == member.name && own.path != member.path);
        match member.kind {
            Kind::Saved(_) if has_namesake => folder_name(folder_of(&member.path)),
            _ => member.name.clone(),
        }
    };
    numbered(Vec::from_iter(members().map(name)).iter().map(String::as_str))
}
