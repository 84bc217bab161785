//! The rows of whole recordings, by the path that scores them. Embeddings are kept in the cache.

use std::path::Path;
use std::sync::Arc;

use chorus_audio::{FrontEnd, Window};
use chorus_core::{Error, HashedFile, Matrix, Result, Span};
use chorus_dataset::{Dataset, Recordings};
use chorus_ensemble::same_window;
use chorus_model::BySplit;
use rayon::prelude::*;

use crate::Env;
use crate::cache::Cache;
use crate::conditions::Conditions;
use crate::engines::Pipeline;
use crate::scoring::{AudioFile, Facts, Fault, OutputGrid, Scored, Scorer, Sources};

/// All rows are held at once.
const MAX_BYTES: f64 = (8u64 << 30) as f64;

/// Turns each window of a recording into a row: its features, or a network's embedding of them.
#[derive(Clone)]
pub struct Embedder(Sources);

/// A recording's distinct windows in time order, with a row for each.
#[derive(Debug, Clone, PartialEq)]
pub struct Embedded {
    pub seconds: f64,
    pub windows: Vec<Window>,
    pub rows: Matrix,
    /// What was wrong with the file.
    pub warnings: Vec<String>,
}

impl Embedder {
    pub fn features(front_end: Arc<FrontEnd>) -> Self {
        Self::of(Pipeline::features(front_end))
    }

    /// Gives the raw outputs of a classifier's pipeline.
    pub fn outputs(pipeline: &Pipeline) -> Self {
        Self::of(pipeline.clone())
    }

    pub(super) fn of(pipeline: Pipeline) -> Self {
        Self(Sources::of_models(vec![Arc::new(BySplit::for_all(pipeline))]))
    }

    pub fn pipeline(&self) -> &Pipeline {
        self.0.models[0].first()
    }

    pub fn front_end(&self) -> &FrontEnd {
        &self.pipeline().front_end
    }

    pub fn width(&self) -> usize {
        self.pipeline().width()
    }

    /// Refuses recordings of these lengths in seconds if their rows would not fit in memory.
    pub fn check_size(&self, lengths: impl Iterator<Item = f64>) -> Result<()> {
        let windows: f64 =
            lengths.map(|seconds| self.front_end().window_count(seconds) as f64).sum();
        if windows * (self.width() * size_of::<f32>()) as f64 <= MAX_BYTES {
            return Ok(());
        }
        Err(Error::input(format!(
            "{windows} windows of {} numbers each pass the limit of 8 GiB",
            self.width()
        ))
        .help("take a part of the recordings at a time, or use longer windows"))
    }

    /// Each recording's rows, with the windows that a suite would score.
    pub fn embed_dataset<'r>(
        &self,
        dataset: &Dataset,
        recordings: &'r Recordings,
        env: &Env,
    ) -> Result<Scored<'r, Embedded>> {
        let clean = Conditions::clean();
        let env = self.with_cache(env);
        let scorer = Scorer::new(&self.0, &clean, dataset.channel, &env);
        scorer.each_recording(dataset, recordings, "Listening", |_, facts, grid| {
            Ok(self.embedded(facts, grid))
        })
    }

    /// Each file's rows, or why it has none. A fault of the engine ends the work.
    pub fn embed_files(
        &self,
        paths: &[&Path],
        channel: Option<usize>,
        env: &Env,
    ) -> Result<Vec<Result<Embedded>>> {
        let clean = Conditions::clean();
        let env = self.with_cache(env);
        let scorer = Scorer::new(&self.0, &clean, channel, &env);
        let embed = |path: &&Path| {
            env.observer().advance(1);
            let hashed = self.pipeline().network.as_ref().and_then(|_| HashedFile::read(path).ok());
            let file = AudioFile {
                path,
                name: &path.to_string_lossy(),
                hashed: hashed.as_ref(),
                labels: None,
            };
            match scorer.outputs_of(&file, 1) {
                Ok((facts, grid)) => Ok(Ok(self.embedded(&facts, grid))),
                Err(Fault::Unreadable(cause)) => Ok(Err(cause)),
                Err(Fault::Fatal(error)) => Err(error),
            }
        };
        env.observer().begin("Listening", paths.len() as u64);
        let embedded = env.install(|| paths.par_iter().map(embed).collect());
        env.observer().end();
        embedded
    }

    /// Only embeddings are cached: features are larger than their audio, and quicker to compute than to read.
    fn with_cache(&self, env: &Env) -> Env {
        match self.pipeline().network {
            Some(_) => env.clone(),
            None => env.with(|settings| settings.cache(Cache::Off)),
        }
    }

    fn embedded(&self, facts: &Facts, mut grid: OutputGrid<'_>) -> Embedded {
        let mut outputs = grid.outputs[0][0].take().expect("the grid is full");
        outputs.values.shrink_to_fit();
        let rows = Matrix::new(self.width(), outputs.values);
        Embedded {
            seconds: facts.seconds,
            windows: outputs.windows,
            rows,
            warnings: facts.warnings.clone(),
        }
    }
}

impl Embedded {
    /// The windows that represent `span`: that very window if there is one, or else those that
    /// [`overlap_by_half`] with it, or else the nearest.
    pub fn windows_of(&self, span: Span) -> std::ops::Range<usize> {
        let windows = &self.windows;
        let first =
            windows.partition_point(|window| window.span.end <= span.start).min(windows.len() - 1);
        let near =
            first..windows.partition_point(|window| window.span.start < span.end).max(first + 1);
        let distance = |index: &usize| (windows[*index].span.start - span.start).abs();
        let same = near.clone().filter(|&index| same_window(windows[index].span, span));
        if let Some(index) = same.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            return index..index + 1;
        }
        let mut covering = near.filter(|&index| overlap_by_half(windows[index].span, span));
        match (covering.next(), covering.next_back()) {
            (Some(first), last) => first..last.unwrap_or(first) + 1,
            (None, _) => first..first + 1,
        }
    }
}

/// Whether two stretches share at least half of the shorter.
pub fn overlap_by_half(one: Span, other: Span) -> bool {
    let shared = one.overlap(other);
    shared > 0.0 && shared >= 0.5 * one.seconds().min(other.seconds())
}
