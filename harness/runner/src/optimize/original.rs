//! The system to make faster, as an ensemble whose members can be run in other ways.

use std::collections::HashSet;
use std::time::Instant;

use chorus_core::files::folder_of;
use chorus_core::{Result, TomlSource};
use chorus_dataset::Recording;
use chorus_ensemble::{Average, EnsembleSpec, MemberSpec, StageSpec};
use chorus_infer::engines::Request;
use chorus_infer::inputs::Input;
use chorus_infer::{Classifier, Classifiers};
use chorus_model::{Catalogue, Kind, Setting, System};

use crate::{Plan, ensemble_file};

/// So many windows show what share of the time is not the engines'.
const WINDOWS_TO_TIME: usize = 48;

pub struct Original<'a> {
    pub plan: &'a Plan,
    pub classifier: Classifier,
    /// The first of the suite's that runs it.
    pub request: Request,
    /// A model is an ensemble of one. Paths start at the system's own file.
    pub spec: EnsembleSpec,
    /// Each member, and then a copy for each of its shifts.
    pub members: Vec<Vec<Classifier>>,
    source: TomlSource,
    catalogue: Catalogue,
}

/// The time that is spent outside the engines, as shares of the original's time in them.
#[derive(Debug, Clone, Copy)]
pub struct Overhead {
    /// Decoding, resampling and averaging, which every recording needs.
    pub fixed: f64,
    /// One front end's features, which each stage works out for the windows that reach it.
    pub features: f64,
    pub front_ends: usize,
}

impl<'a> Original<'a> {
    pub fn load(plan: &'a Plan, system: &System) -> Result<Self> {
        let load = |request: &Request| {
            Classifiers::load(std::slice::from_ref(system), &[*request], &plan.env)
                .map(|loaded| (loaded, *request))
        };
        let (first, others) = plan.requests.split_first().expect("there is a request");
        let (loaded, request) = load(first)
            .or_else(|error| others.iter().find_map(|other| load(other).ok()).ok_or(error))?;
        let get = |system: &System| loaded.get(system, request).expect("its models are loaded");
        let (spec, members) = match &system.kind {
            Kind::Ensemble(ensemble) => {
                let copies = |copies: &Vec<System>| copies.iter().map(get).collect();
                (ensemble.spec.clone(), ensemble.members.iter().map(copies).collect())
            }
            _ => {
                (ensemble_file::spec_of(system, folder_of(&system.path))?, vec![vec![get(system)]])
            }
        };
        Ok(Self {
            plan,
            classifier: get(system),
            request,
            spec,
            members,
            source: system.source()?,
            catalogue: plan.catalogue.clone(),
        })
    }

    pub fn system(&self) -> &System {
        &self.classifier.system
    }

    /// The indices of the members that have a say.
    pub fn weighted_members(&self) -> Vec<usize> {
        match &self.system().kind {
            Kind::Ensemble(ensemble) => ensemble.combiner.weighted_members().collect(),
            _ => vec![0],
        }
    }

    /// Reads a changed [`spec`](Self::spec).
    pub fn read(&self, spec: EnsembleSpec) -> Result<System> {
        self.catalogue.clone().ensemble_of(spec, &self.source, &Setting::default())
    }

    /// Loads what `stage` runs, and a copy for each of its member's shifts.
    pub fn load_stage(&self, stage: &StageSpec) -> Result<Vec<Classifier>> {
        let member = stage.member_index(&self.spec.members).map(|index| &self.spec.members[index]);
        let member = member.cloned().unwrap_or_default();
        let mut alone = MemberSpec { shifts: member.shifts.clone(), ..MemberSpec::default() };
        if stage.model.is_some() {
            alone.model.clone_from(&stage.model);
        } else {
            (alone.model, alone.ensemble) = (member.model, member.ensemble);
            (alone.backend, alone.precision) = (member.backend, member.precision);
        }
        alone.backend = stage.backend.clone().or(alone.backend);
        alone.precision = stage.precision.or(alone.precision);
        let spec = EnsembleSpec::of_members(Average::Probabilities, vec![alone]);
        let setting = Setting { batch: stage.batch.or(Some(1)), ..Setting::default() };
        let system = self.catalogue.clone().ensemble_of(spec, &self.source, &setting)?;
        let Kind::Ensemble(ensemble) = &system.kind else { unreachable!("it has members") };
        let loaded = Classifiers::load(&ensemble.members[0], &[self.request], &self.plan.env)?;
        let get = |copy: &System| loaded.get(copy, self.request).expect("its models are loaded");
        Ok(ensemble.members[0].iter().map(get).collect())
    }

    /// Loads a system as `predict` would, and gives the seconds that this took.
    pub fn load_timed(&self, system: &System) -> Result<(Classifier, f64)> {
        let (started, systems) = (Instant::now(), std::slice::from_ref(system));
        let loaded = Classifiers::load(systems, &[self.request], &self.plan.env)?;
        let classifier = loaded.get(system, self.request).expect("its models are loaded");
        classifier.prepare_sessions()?;
        Ok((classifier, started.elapsed().as_secs_f64()))
    }

    /// Measured on the first of `recordings`.
    pub fn overhead(&self, recordings: &[&Recording]) -> Result<Overhead> {
        let first = &self.classifier.pipelines().next().expect("there is a model").front_end;
        let (mut inputs, mut windows) = (Vec::new(), 0);
        for recording in recordings {
            inputs.push(Input::probe(&recording.clip.path));
            windows += first.window_count(recording.header.seconds().unwrap_or(0.0));
            if windows >= WINDOWS_TO_TIME {
                break;
            }
        }
        self.classifier.prepare_sessions()?;
        let (costs, _) =
            self.classifier.time_files(&inputs, self.plan.dataset.channel, |_, _| ())?;
        let features: f64 = costs.members.iter().map(|member| member.features).sum();
        let resampling: f64 = costs.members.iter().map(|member| member.resample).sum();
        let inference: f64 = costs.members.iter().map(|member| member.inference).sum();
        let inference = inference.max(f64::MIN_POSITIVE);
        let front_ends = distinct_front_ends([&self.classifier]);
        Ok(Overhead {
            fixed: (costs.decode + resampling + costs.post_processing) / inference,
            features: features / inference / front_ends as f64,
            front_ends,
        })
    }
}

pub fn distinct_front_ends<'a>(classifiers: impl IntoIterator<Item = &'a Classifier>) -> usize {
    let pipelines = classifiers.into_iter().flat_map(Classifier::pipelines);
    HashSet::<_>::from_iter(pipelines.map(|pipeline| pipeline.front_end.fingerprint())).len()
}
