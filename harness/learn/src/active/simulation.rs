//! Active learning with the true labels standing in for a person.

use std::collections::HashMap;

use chorus_core::{Error, Result, Seed, TomlSource, list_some};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_ensemble::ClassNames;
use chorus_infer::Env;
use chorus_infer::embed::FeatureSet;
use chorus_infer::hearing;
use chorus_infer::units::Units;
use chorus_model::{System, Windows};
use chorus_record::Run;
use rayon::prelude::*;

use super::labelling_loop::LabellingLoop;
use super::split::{LabelledItem, SimulationSplit};
use super::{ActiveLearner, ActiveLearningSpec, LearnerSetup, Strategy, tables};

/// The engine that trains, as tables name it.
const BACKEND: &str = "candle";
/// The length that checks assume for a file that does not state its own.
const UNSTATED_SECONDS: f64 = 3600.0;

/// What a simulation takes from its suite.
#[derive(Clone, Copy)]
pub struct SimulationData<'a> {
    pub source: &'a TomlSource,
    pub dataset: &'a Dataset,
    pub recordings: &'a Recordings,
    pub systems: &'a [System],
    pub seed: Seed,
    pub threshold: f32,
}

pub struct Simulation<'a> {
    data: SimulationData<'a>,
    spec: &'a ActiveLearningSpec,
    positive: usize,
    setup: LearnerSetup,
}

impl<'a> Simulation<'a> {
    /// Makes every check that needs no audio decoded.
    pub fn new(data: SimulationData<'a>, spec: &'a ActiveLearningSpec, env: &Env) -> Result<Self> {
        Self::check(data, spec, env).map_err(|error| locate(data, error))
    }

    fn check(data: SimulationData<'a>, spec: &'a ActiveLearningSpec, env: &Env) -> Result<Self> {
        spec.check()?;
        let is_strategy =
            |name: &&String| spec.strategies.iter().any(|own| own.to_string() == **name);
        if let Some(name) = data.systems.iter().map(|system| &system.name).find(is_strategy) {
            let error =
                Error::input(format!("a system of the suite is called `{name}`, as a strategy is"));
            return Err(error.help("rename its folder or file").at("strategies"));
        }
        let positive = positive_class(data.dataset, spec).map_err(|error| error.at("positive"))?;
        let lowest_rate = data.recordings.rates().first().copied().unwrap_or_default();
        let windows = Windows::for_dataset(data.dataset);
        let resolve = |written: &str| data.source.resolve(written);
        let setup = LearnerSetup::new(&spec.learner, lowest_rate, windows, resolve, env)
            .map_err(|error| error.at("learner"))?;
        let simulation = Self { data, spec, positive, setup };

        // The files' headers are enough to tell that there are too few clips.
        let mut items = Vec::new();
        for recording in &data.recordings.readable {
            let seconds = recording.header.seconds().unwrap_or(UNSTATED_SECONDS);
            for unit in Units::of(data.dataset, recording, seconds).units {
                let start = unit.window.map_or(0.0, |span| span.start);
                items.push(simulation.labelled_item(items.len(), recording, start, &unit.labels));
            }
        }
        simulation.splits(&items).map(|_| simulation)
    }

    pub fn run(&self, run: &mut Run, env: &Env) -> Result<()> {
        let Self { data, spec, ref setup, .. } = *self;
        let (mut features, recordings) =
            FeatureSet::of_dataset(setup.embedder(), data.dataset, data.recordings, env)?;
        run.info.warnings.append(&mut features.warnings);
        let learner = [("the learner", setup.embedder().front_end())];
        let heard = hearing::warnings(learner, data.recordings.readable.iter().map(hearing::named));
        // The suite's own models may have given one of them.
        let is_new = |warning: &String| !run.info.warnings.contains(warning);
        let heard: Vec<_> = heard.into_iter().filter(is_new).collect();
        run.info.warnings.extend(heard);
        let items = self.distinct_items(&features, &recordings);
        if let copies @ 1.. = features.items.len() - items.len() {
            run.info.warnings.push(format!(
                "active learning leaves out {copies} clips that sound exactly as another does"
            ));
        }
        setup.prepare(&mut features);
        let splits = self.splits(&items).map_err(|error| locate(data, error))?;

        let loops: Vec<(Strategy, usize)> = spec
            .strategies
            .iter()
            .flat_map(|strategy| (0..spec.seeds).map(move |seed| (*strategy, seed)))
            .collect();
        env.observer().begin("Labelling", (loops.len() * spec.rounds) as u64);
        let simulate = |&(strategy, seed): &(Strategy, usize)| {
            let learner_seed = self.seed(seed).derive("learner");
            let learner = ActiveLearner::new(strategy, setup, &features, learner_seed, env)?;
            LabellingLoop { spec, split: &splits[seed], seed: seed + 1, threshold: data.threshold }
                .run(learner, env.observer())
        };
        let rounds: Result<Vec<_>> = loops.par_iter().with_max_len(1).map(simulate).collect();
        env.observer().end();
        for seeds in rounds?.chunks(spec.seeds) {
            tables::summarise(seeds, BACKEND, &mut run.tables);
        }
        Ok(())
    }

    fn seed(&self, index: usize) -> Seed {
        self.data.seed.derive("active learning").nth(index)
    }

    fn splits(&self, items: &[LabelledItem<'_>]) -> Result<Vec<SimulationSplit>> {
        (0..self.spec.seeds)
            .map(|seed| SimulationSplit::draw(items, self.spec, self.seed(seed)))
            .collect()
    }

    fn labelled_item<'r>(
        &self,
        item: usize,
        Recording { clip, .. }: &'r Recording,
        start: f64,
        labels: &[usize],
    ) -> LabelledItem<'r> {
        LabelledItem {
            item,
            is_positive: labels.contains(&self.positive),
            name: format!("{} {start}", clip.id),
            group: &clip.group,
        }
    }

    /// Keeps one of each set of identical clips, or none if their labels differ. A copy of a clip
    /// that the learner was trained on would inflate both the finds and the test F1.
    fn distinct_items<'r>(
        &self,
        features: &FeatureSet,
        recordings: &[&'r Recording],
    ) -> Vec<LabelledItem<'r>> {
        let mut items: Vec<Option<LabelledItem<'r>>> = Vec::new();
        let mut positions = HashMap::new();
        for (index, item) in features.items.iter().enumerate() {
            let item = self.labelled_item(
                index,
                recordings[item.recording],
                item.span.start,
                &item.labels,
            );
            let position = *positions.entry(features.content_hash(index)).or_insert(items.len());
            match items.get_mut(position) {
                Some(first) => _ = first.take_if(|first| first.is_positive != item.is_positive),
                None => items.push(Some(item)),
            }
        }
        items.into_iter().flatten().collect()
    }
}

fn locate(data: SimulationData<'_>, error: Error) -> Error {
    data.source.locate(error.at("active_learning"))
}

fn positive_class(dataset: &Dataset, spec: &ActiveLearningSpec) -> Result<usize> {
    let classes = || format!("the classes are {}", list_some(&dataset.classes, 20));
    let Some(name) = &spec.positive else {
        let error = || {
            Error::input("[active_learning] does not say which class to look for")
                .help(format!("add `positive`; {}", classes()))
        };
        return dataset.positive.ok_or_else(error);
    };
    let names = ClassNames::new(&dataset.classes);
    names.find(name).ok_or_else(|| {
        let near = names.suggest(name).map(|near| format!("did you mean `{near}`?"));
        Error::input(format!("{} has no class `{name}`", dataset.name))
            .help(near.unwrap_or_else(classes))
    })
}
