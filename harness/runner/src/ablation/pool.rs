//! An ensemble's members as candidates for recipes, and their scores on a set of recordings.

use std::path::Path;

use chorus_core::files::{display_path, folder_of, written_from};
use chorus_core::{Error, Matrix, Probabilities, Result};
use chorus_ensemble::Track;
use chorus_infer::Classifiers;
use chorus_infer::columns::Columns;
use chorus_infer::engines::Request;
use chorus_infer::units::Units;
use chorus_model::{Ensemble, Kind, System};
use rayon::prelude::*;

use super::recipe::{Recipe, numbered};
use super::sample::Sample;
use crate::evaluate::EvaluatedSystem;

pub struct Pool<'a> {
    pub entry: &'a EvaluatedSystem<'a>,
    classifiers: &'a Classifiers,
    pub ensemble: &'a Ensemble,
    /// The members as written, and then any offers of them on a named engine.
    pub candidates: Vec<Candidate>,
    /// One for each candidate.
    pub names: Vec<String>,
}

pub struct Candidate {
    /// Its place in the ensemble file.
    pub member: usize,
    pub request: Request,
}

impl<'a> Pool<'a> {
    /// `None` unless the system is an ensemble.
    pub fn new(entry: &'a EvaluatedSystem<'a>, classifiers: &'a Classifiers) -> Option<Self> {
        let Kind::Ensemble(ensemble) = &entry.system.kind else { return None };
        let candidates = (0..ensemble.members.len())
            .map(|member| Candidate { member, request: entry.request })
            .collect();
        let names = numbered(ensemble.members.iter().map(|copies| copies[0].name.as_str()));
        Some(Self { entry, classifiers, ensemble, candidates, names })
    }

    pub fn written(&self) -> Recipe {
        Recipe::as_written(&self.ensemble.spec)
    }

    /// Adds each member on each engine and precision that runs it, and gives a recipe of all those.
    pub fn offer_engines(&mut self, requests: &[Request]) -> Recipe {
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
                offers.picks.push(self.candidates.len());
                self.candidates.push(Candidate { member, request });
                self.names.push(name);
            }
        }
        offers
    }

    /// The candidate's system, and a copy for each of its shifts.
    pub fn copies(&self, pick: usize) -> &'a [System] {
        &self.ensemble.members[self.candidates[pick].member]
    }

    /// An error if the recipe has no meaning.
    pub fn system(&self, recipe: &Recipe) -> Result<System> {
        let System { name, path, .. } = self.entry.system;
        let members = recipe.picks.iter().map(|pick| self.copies(*pick).to_vec()).collect();
        System::ensemble(name.clone(), path.clone(), recipe.spec.clone(), members)
    }

    /// The candidates' tracks in one trial. They are copies, so that the
    /// probabilities which they come to hold are freed with the trial.
    pub fn hear<'s>(
        &'s self,
        Sample { units, tracks }: Sample<'s>,
        trial: usize,
        columns: &'s Columns,
    ) -> Heard<'s> {
        let member = |pick: usize| {
            let classifier =
                self.classifiers.get(&self.merged(pick), self.candidates[pick].request);
            classifier.expect("a candidate's engine runs it").tracks(tracks, trial).into_owned()
        };
        Heard {
            pool: self,
            members: (0..self.candidates.len()).into_par_iter().map(member).collect(),
            units,
            columns,
        }
    }

    /// The member with its shifted copies merged, as the written ensemble merges them.
    fn merged(&self, pick: usize) -> System {
        match self.copies(pick) {
            [member] => member.clone(),
            copies => System::mean_of(vec![copies.to_vec()], self.ensemble.spec.average)
                .expect("one member alone always has a meaning"),
        }
    }

    /// An ensemble file to be saved in `home`.
    pub fn file(&self, recipe: &Recipe, home: &Path) -> Result<String> {
        let source = &self.entry.system.path;
        let folder =
            folder_of(source).canonicalize().map_err(|cause| Error::reading(source, &cause))?;
        let mut spec = recipe.spec.clone();
        for path in spec
            .members
            .iter_mut()
            .flat_map(|member| member.model.iter_mut().chain(&mut member.ensemble))
        {
            *path =
                written_from(home, Path::new(&display_path(&folder.join(path.replace('\\', "/")))));
        }
        Ok(toml::to_string(&spec).expect("an ensemble is plain data"))
    }
}

/// What a pool's candidates made of one version of a set of recordings.
pub struct Heard<'a> {
    pool: &'a Pool<'a>,
    /// By candidate, then by recording.
    members: Vec<Vec<Track>>,
    /// By recording.
    units: &'a [Units],
    columns: &'a Columns,
}

impl Heard<'_> {
    /// A row for each unit, in the run's columns; `None` if the recipe has no meaning.
    pub fn scores(&self, recipe: &Recipe) -> Option<Probabilities> {
        let system = self.pool.system(recipe).ok()?;
        let Kind::Ensemble(ensemble) = &system.kind else { return None };
        let members: Vec<&[Track]> =
            recipe.picks.iter().map(|pick| &self.members[*pick][..]).collect();
        let (projection, width) =
            (self.columns.projection(&system.classes), self.columns.classes.len());
        let mut values = Vec::with_capacity(
            width * self.units.iter().map(|units| units.units.len()).sum::<usize>(),
        );
        for (units, track) in self.units.iter().zip(ensemble.combiner.combine_all(&members)) {
            units.score(&track, system.pooling(), &projection, &mut values);
        }
        Some(Probabilities(Matrix::new(width, values)))
    }
}
