//! Active learning with the true labels standing in for a person.

use std::collections::HashMap;

use chorus_core::{Error, Result, Seed, TomlSource, list_some, nearest};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_infer::Env;
use chorus_infer::embed::FeatureSet;
use chorus_infer::units::Units;
use chorus_model::{System, Windows};
use chorus_record::Run;
use rayon::prelude::*;

use super::cast::{Cast, Truth};
use super::trial::Trial;
use super::{ActiveLearningSpec, Design, Seeker, Strategy, tables};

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
    design: Design,
}

impl<'a> Simulation<'a> {
    /// Makes every check.
    pub fn new(data: SimulationData<'a>, spec: &'a ActiveLearningSpec, env: &Env) -> Result<Self> {
        Self::check(data, spec, env).map_err(|error| locate(data, error))
    }

    fn check(data: SimulationData<'a>, spec: &'a ActiveLearningSpec, env: &Env) -> Result<Self> {
        spec.check()?;
        if let Some(system) = data.systems.iter().find(|system| {
            spec.strategies.iter().any(|strategy| strategy.to_string() == system.name)
        }) {
            let error = Error::input(format!(
                "a system of the suite is called `{}`, as a strategy is",
                system.name
            ));
            return Err(error.help("rename its folder or file").at("strategies"));
        }
        let positive = positive(data.dataset, spec).map_err(|error| error.at("positive"))?;
        let lowest_rate = data.recordings.rates().first().copied().unwrap_or_default();
        let design = Design::new(
            &spec.learner,
            lowest_rate,
            Windows::for_dataset(data.dataset),
            |written| data.source.resolve(written),
            env,
        );
        let simulation =
            Self { data, spec, positive, design: design.map_err(|error| error.at("learner"))? };

        // The files' headers are enough to tell that there are too few clips.
        let mut truths = Vec::new();
        for recording in &data.recordings.readable {
            for unit in Units::of(
                data.dataset,
                recording,
                recording.header.seconds().unwrap_or(UNSTATED_SECONDS),
            )
            .units
            {
                truths.push(simulation.truth(
                    truths.len(),
                    recording,
                    unit.window.map_or(0.0, |span| span.start),
                    &unit.labels,
                ));
            }
        }
        simulation.casts(&truths).map(|_| simulation)
    }

    pub fn run(&self, run: &mut Run, env: &Env) -> Result<()> {
        let Self { data, spec, ref design, .. } = *self;
        let (mut pool, sources) =
            FeatureSet::of_dataset(design.embedder(), data.dataset, data.recordings, env)?;
        run.info.warnings.append(&mut pool.warnings);
        let truths = self.distinct_truths(&pool, &sources);
        if let copies @ 1.. = pool.items.len() - truths.len() {
            run.info.warnings.push(format!(
                "active learning leaves out {copies} clips that sound exactly as another does"
            ));
        }
        design.prepare(&mut pool);
        let casts = self.casts(&truths).map_err(|error| locate(data, error))?;

        let trials: Vec<(Strategy, usize)> = spec
            .strategies
            .iter()
            .flat_map(|strategy| (0..spec.seeds).map(move |seed| (*strategy, seed)))
            .collect();
        env.observer().begin("Labelling", (trials.len() * spec.rounds) as u64);
        let one = |&(strategy, seed): &(Strategy, usize)| {
            let seeker =
                Seeker::new(strategy, design, &pool, self.seed(seed).derive("learner"), env)?;
            Trial { spec, cast: &casts[seed], seed: seed + 1, threshold: data.threshold }
                .run(seeker, env.observer())
        };
        let rounds: Result<Vec<_>> = trials.par_iter().with_max_len(1).map(one).collect();
        env.observer().end();
        rounds?
            .chunks(spec.seeds)
            .for_each(|seeds| tables::summarise(seeds, BACKEND, &mut run.tables));
        Ok(())
    }

    fn seed(&self, index: usize) -> Seed {
        self.data.seed.derive("active learning").nth(index)
    }

    fn casts(&self, truths: &[Truth<'_>]) -> Result<Vec<Cast>> {
        (0..self.spec.seeds).map(|seed| Cast::draw(truths, self.spec, self.seed(seed))).collect()
    }

    fn truth<'r>(
        &self,
        item: usize,
        Recording { clip, .. }: &'r Recording,
        start: f64,
        labels: &[usize],
    ) -> Truth<'r> {
        Truth {
            item,
            is_positive: labels.contains(&self.positive),
            name: format!("{} {start}", clip.id),
            group: &clip.group,
        }
    }

    /// One of each set of copies, or none if their labels differ. A copy of a labelled clip would
    /// be a free find, and one in the test set a free answer.
    fn distinct_truths<'r>(&self, pool: &FeatureSet, sources: &[&'r Recording]) -> Vec<Truth<'r>> {
        let mut truths: Vec<Option<Truth<'r>>> = Vec::new();
        let mut places = HashMap::new();
        for (index, item) in pool.items.iter().enumerate() {
            let truth = self.truth(index, sources[item.recording], item.span.start, &item.labels);
            match *places.entry(pool.sound(index)).or_insert(truths.len()) {
                place if place == truths.len() => truths.push(Some(truth)),
                place => _ = truths[place].take_if(|first| first.is_positive != truth.is_positive),
            }
        }
        truths.into_iter().flatten().collect()
    }
}

fn locate(data: SimulationData<'_>, error: Error) -> Error {
    data.source.locate(error.at("active_learning"))
}

fn positive(dataset: &Dataset, spec: &ActiveLearningSpec) -> Result<usize> {
    let classes = || format!("the classes are {}", list_some(&dataset.classes, 20));
    let Some(name) = &spec.positive else {
        let error = || {
            Error::input("[active_learning] does not say which class to look for")
                .help(format!("add `positive`; {}", classes()))
        };
        return dataset.positive.ok_or_else(error);
    };
    dataset.classes.iter().position(|class| class == name).ok_or_else(|| {
        let near = nearest(name, dataset.classes.iter().map(String::as_str))
            .map(|near| format!("did you mean `{near}`?"));
        Error::input(format!("{} has no class `{name}`", dataset.name))
            .help(near.unwrap_or_else(classes))
    })
}
