//! Without the user's tensors: scores the front ends that are often mistaken for the card's on
//! labelled clips, and tests each against the card's own.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use chorus_core::{Error, Probabilities, Result, Seed, list_some};
use chorus_dataset::{Dataset, Recordings};
use chorus_eval::{Estimate, Evaluation, Interval, Metric, Resamples, SIGNIFICANCE, Truth, holm};
use chorus_finder::{Tables, likely_alternatives};
use chorus_model::{BySplit, Catalogue, Folds, Windows};
use chorus_record::{RunInfo, Unit};
use serde::Serialize;

use super::search::tables_of;
use crate::columns::Columns;
use crate::conditions::Conditions;
use crate::engines::{Pipeline, Request};
use crate::scoring::{Scorer, Sources, Tracks};
use crate::units::{Units, no_units, rules_of};
use crate::{Classifier, Env};

/// The splits that are used unless one is named, in the order of preference.
const TUNING_SPLITS: [&str; 9] =
    ["validation", "valid", "val", "dev", "development", "tune", "tuning", "train", "training"];
/// Stands for every clip of a dataset that has no splits.
const ALL: &str = "all";
const RESAMPLES: usize = 1000;
const THRESHOLD: f32 = 0.5;

/// Where to try other front ends.
pub struct Tuning {
    pub dataset: PathBuf,
    /// Empty for the validation split, or else the training split.
    pub splits: Vec<String>,
    /// By default, the one that ranks the systems of a suite.
    pub metric: Option<String>,
    /// The most clips to score, evenly spaced over the splits.
    pub max_clips: usize,
}

#[derive(Debug, Serialize)]
pub struct TuningFindings {
    pub model: String,
    pub dataset: String,
    pub splits: Vec<String>,
    pub clips: usize,
    /// The clips that the splits hold.
    pub available_clips: usize,
    pub metric: String,
    /// The score with the card's own front end.
    pub score: Interval,
    /// The best first.
    pub alternatives: Vec<Alternative>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Alternative {
    /// What to do to the card, such as `features.power = 1.0`.
    pub changes: Vec<String>,
    pub score: f64,
    /// Its score minus the card's.
    pub difference: Interval,
    /// With Holm's correction for all the alternatives.
    pub p_adjusted: f64,
    /// Whether it is significantly better.
    pub is_better: bool,
}

impl TuningFindings {
    pub fn better(&self) -> impl Iterator<Item = &Alternative> {
        self.alternatives.iter().filter(|alternative| alternative.is_better)
    }
}

impl Tuning {
    /// `model` is a model's folder or card. It runs on the backend that `env` has chosen.
    pub fn run(&self, model: &Path, env: &Env) -> Result<TuningFindings> {
        env.install(|| self.examine(model, env))
    }

    fn examine(&self, path: &Path, env: &Env) -> Result<TuningFindings> {
        let dataset = Dataset::load(&self.dataset)?;
        let metric = self.metric(&dataset)?;
        let mut recordings = Recordings::select(&dataset, &self.splits(&dataset)?)?;
        let available_clips = recordings.readable.len();
        let count = self.max_clips.min(available_clips);
        let spread = (0..count).map(|index| (2 * index + 1) * available_clips / (2 * count));
        recordings.readable = spread.map(|index| recordings.readable[index].clone()).collect();

        let windows = Windows::for_dataset(&dataset);
        let system = Catalogue::new(windows, Folds::Averaged, env.is_offline()).system_at(path)?;
        let columns = Columns::new(&dataset, std::slice::from_ref(&system), [&recordings])?;
        let classifier = Classifier::load(system, Request::default_in(env)?, env)?;
        classifier.check_hears_new_audio()?;
        let skipped = OnceLock::new();
        let trial =
            Trial { dataset: &dataset, recordings: &recordings, columns, classifier, env, skipped };
        let model = &trial.own_pipeline().loaded().model;
        let card = tables_of(model);
        let is_resampled = recordings.rates().iter().any(|rate| *rate != card.audio.sample_rate);

        let mut info = RunInfo { warnings: dataset.warnings.clone(), ..RunInfo::default() };
        let own = trial.estimates(std::slice::from_ref(&card), metric, &mut info)?.remove(0);
        let others = likely_alternatives(&card, is_resampled);
        let others = trial.each_that_runs(others, &card, metric, &mut info.warnings);
        env.check_cancelled()?;
        if own.interval().lo.is_nan() {
            let error = Error::input(format!(
                "these clips give {metric} no interval, so nothing can be tested"
            ));
            return Err(error
                .in_file(&dataset.path)
                .help("name splits with several recording groups and classes"));
        }
        Ok(TuningFindings {
            model: model.name.clone(),
            dataset: dataset.name.clone(),
            splits: recordings.splits(),
            clips: count,
            available_clips,
            metric: metric.name(),
            score: own.interval(),
            alternatives: test(&others, &own, &card, metric),
            warnings: info.warnings,
        })
    }

    fn metric(&self, dataset: &Dataset) -> Result<Metric> {
        let Some(name) = &self.metric else { return Ok(Metric::defaults(dataset.task)[0]) };
        let metric = Metric::from_name(name).filter(|metric| *metric != Metric::FlipRate);
        let metric = metric.ok_or_else(|| {
            Error::input(format!("`{name}` is not a metric of clean audio"))
                .help("docs/reference/metrics.md lists them")
        })?;
        metric.check(dataset.task).map(|()| metric)
    }

    /// A card that is chosen on the test split scores too well there, so that is never the default.
    fn splits(&self, dataset: &Dataset) -> Result<Vec<String>> {
        let known = dataset.splits();
        if known.is_empty() && self.splits == [ALL] {
            return Ok(Vec::new());
        }
        if !self.splits.is_empty() {
            return Ok(self.splits.clone());
        }
        let called = |name: &&str| known.iter().find(|split| split.eq_ignore_ascii_case(name));
        let help = match known[..] {
            [] => format!(
                "draw some in the dataset file, or give `--split {ALL}` if you report no scores on these clips"
            ),
            _ => format!(
                "with `--split`, name a split that you will not report scores on: {}",
                list_some(&known, 20)
            ),
        };
        let error = Error::input(format!(
            "{} has no validation or training split to tune on",
            dataset.name
        ));
        let found = TUNING_SPLITS.iter().find_map(called);
        found.map(|split| vec![(*split).to_owned()]).ok_or(error.in_file(&dataset.path).help(help))
    }
}

/// The alternatives were fixed before any was scored, so Holm's correction holds the chance of
/// calling any of them better by mistake to [`SIGNIFICANCE`].
fn test(
    others: &[(Tables, Estimate)],
    own: &Estimate,
    card: &Tables,
    metric: Metric,
) -> Vec<Alternative> {
    let differences: Vec<_> = others.iter().map(|(_, estimate)| estimate.minus(own)).collect();
    let adjusted = holm(&Vec::from_iter(differences.iter().map(|difference| difference.p_value)));
    let merit = |value: f64| metric.direction().merit(value);
    let mut alternatives = Vec::new();
    for (((tables, estimate), difference), p_adjusted) in
        others.iter().zip(differences).zip(adjusted)
    {
        alternatives.push(Alternative {
            changes: tables.changes_from(card),
            score: estimate.value(),
            difference: difference.interval,
            p_adjusted,
            is_better: p_adjusted < SIGNIFICANCE && merit(difference.interval.value) > 0.0,
        });
    }
    alternatives.sort_by(|a, b| merit(b.score).total_cmp(&merit(a.score)));
    alternatives
}

/// One loaded network, and the clips that it is scored on behind any front end.
struct Trial<'a> {
    dataset: &'a Dataset,
    recordings: &'a Recordings,
    columns: Columns,
    classifier: Classifier,
    env: &'a Env,
    /// How many recordings the card's own front end, which is scored first, could not score.
    skipped: OnceLock<usize>,
}

impl Trial<'_> {
    fn own_pipeline(&self) -> &Pipeline {
        self.classifier.pipelines().next().expect("a model has a pipeline")
    }

    /// All are scored in one pass, which decodes each file once. If that fails, as when a front end
    /// drives the network to NaN, each is scored alone, and those that fail are named in `warnings`.
    fn each_that_runs(
        &self,
        all: Vec<Tables>,
        card: &Tables,
        metric: Metric,
        warnings: &mut Vec<String>,
    ) -> Vec<(Tables, Estimate)> {
        // That a wrong front end gives odd outputs is no news, so those warnings are dropped.
        let estimates = |tables: &[Tables]| self.estimates(tables, metric, &mut RunInfo::default());
        if let Ok(estimates) = estimates(&all) {
            return all.into_iter().zip(estimates).collect();
        }
        let alone = |tables: Tables| match estimates(std::slice::from_ref(&tables)) {
            Ok(mut estimates) => Some((tables, estimates.remove(0))),
            Err(error) => {
                let changes = tables.changes_from(card).join(", ");
                warnings.push(format!("`{changes}` was not tried: {}", error.message()));
                None
            }
        };
        all.into_iter().filter_map(alone).collect()
    }

    fn estimates(
        &self,
        all: &[Tables],
        metric: Metric,
        info: &mut RunInfo,
    ) -> Result<Vec<Estimate>> {
        let Self { dataset, recordings, columns, classifier, env, skipped } = self;
        let network = self.own_pipeline().network.as_ref().expect("a model has a network");
        let pipeline = |tables: &Tables| {
            let pipeline =
                Pipeline::new(Arc::new(tables.checked_front_end()?), Arc::clone(network));
            Ok(Arc::new(BySplit::for_all(pipeline)))
        };
        let sources = Sources::of_models(all.iter().map(pipeline).collect::<Result<_>>()?);
        let (projection, pooling) =
            (columns.projection(classifier.classes()), classifier.system.pooling());
        let rows = |units: &Units, tracks: &Tracks, model| {
            let mut rows = Vec::new();
            units.score(&tracks.of_model(model, 0)[0], pooling, &projection, &mut rows);
            rows
        };
        let clean = Conditions::clean();
        let scorer = Scorer::new(&sources, &clean, dataset.channel, env);
        let scored =
            scorer.score_dataset(dataset, recordings, info, |recording, facts, tracks| {
                let units = Units::of(dataset, recording, facts.seconds);
                let rows: Vec<_> =
                    sources.models.iter().map(|model| rows(&units, &tracks, model)).collect();
                (units.units, rows)
            })?;
        if *skipped.get_or_init(|| scored.skipped.len()) != scored.skipped.len() {
            return Err(Error::input("it fails on other recordings than the card's own front end"));
        }
        if !scored.skipped.is_empty() {
            let names = list_some(scored.skipped.iter().map(|file| &file.clip.name), 20);
            info.warnings.push(format!("recordings that cannot be read were left out: {names}"));
        }

        let units: Vec<&Unit> = scored.kept.iter().flat_map(|(units, _)| units).collect();
        if units.is_empty() {
            return Err(no_units(dataset, "to tune on"));
        }
        // The same groups and seed in every pass make the estimates paired.
        let resamples =
            Resamples::new(units.iter().map(|unit| unit.group.as_str()), RESAMPLES, Seed(0));
        let labels = units.iter().map(|unit| unit.labels.as_slice());
        let truth = Truth::new(rules_of(dataset, THRESHOLD), labels, resamples);
        let estimate = |index: usize| {
            let scores = scored.kept.iter().flat_map(|(_, rows)| &rows[index]).copied().collect();
            Evaluation::new(&truth, [&Probabilities::new(columns.classes.len(), scores)])
                .estimate(metric)
        };
        Ok((0..all.len()).map(estimate).collect())
    }
}
