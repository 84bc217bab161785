//! The rows of whole recordings. Embeddings are kept in the cache.

use std::path::Path;

use chorus_audio::{FrontEnd, Opened, Signal, decode};
use chorus_core::files::hash_file;
use chorus_core::{Error, Matrix, Result, Span};
use rayon::prelude::*;

use super::Backbone;
use crate::Context;
use crate::cache::{Cache, Key};
use crate::engines::Feeder;

/// All rows are held at once.
const MAX_BYTES: f64 = (8u64 << 30) as f64;

#[derive(Clone, Copy)]
pub(crate) enum Describer<'a> {
    Features(&'a FrontEnd),
    Embeddings(&'a Backbone),
}

/// A recording's windows in time order, with a row for each.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Described {
    pub seconds: f64,
    pub spans: Vec<Span>,
    pub rows: Matrix,
    /// What was wrong with the file.
    pub warnings: Vec<String>,
}

impl Describer<'_> {
    pub fn front_end(&self) -> &FrontEnd {
        match self {
            Self::Features(front_end) => front_end,
            Self::Embeddings(backbone) => &backbone.loaded.model.front_end,
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Features(front_end) => front_end.input_shape().iter().product(),
            Self::Embeddings(backbone) => backbone.width(),
        }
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

    /// Each recording's rows, or why it cannot be read. A fault of the network ends the work.
    pub fn describe(
        &self,
        paths: &[&Path],
        channel: Option<usize>,
        context: &Context<'_>,
    ) -> Result<Vec<Result<Described>>> {
        context.observer.begin("Listening", paths.len() as u64);
        let describe = |feeder: &mut _, path: &&Path| {
            context.observer.advance(1);
            match self {
                Self::Features(_) => {
                    let mut rows = Matrix::zeros(0, self.width());
                    let heard = self.listen(path, channel, |features| rows.extend(features));
                    Ok(heard.map(|heard| Described { rows, ..heard }))
                }
                Self::Embeddings(backbone) => {
                    self.embed(backbone, feeder, path, channel, context.cache)
                }
            }
        };
        let described = paths.par_iter().map_init(|| None, describe).collect();
        context.observer.end();
        described
    }

    fn embed<'a>(
        &self,
        backbone: &'a Backbone,
        feeder: &mut Option<Feeder<'a, ()>>,
        path: &Path,
        channel: Option<usize>,
        cache: Cache<'_>,
    ) -> Result<Result<Described>> {
        let hash = match hash_file(path) {
            Ok(hash) => hash,
            Err(fault) => return Ok(Err(fault)),
        };
        let key = Key::of((backbone.loaded.key(self.front_end()), decode::VERSION, hash, channel));
        let mut entry = cache.open(key);
        if let Some(described) =
            entry.get(key).and_then(|bytes| Described::from_bytes(bytes, self.width()))
        {
            return Ok(Ok(described));
        }
        let feeder = match feeder {
            Some(feeder) => feeder,
            None => feeder.insert(Feeder::new(&backbone.loaded)?),
        };
        let (mut rows, mut fed) = (Matrix::zeros(0, self.width()), Ok(()));
        let mut keep = |(), row: &[f32]| rows.extend(row);
        let heard = self.listen(path, channel, |features| {
            if fed.is_ok() {
                fed = feeder.push((), features, &mut keep);
            }
        });
        fed.and_then(|()| feeder.flush(&mut keep))?;
        if rows.values().iter().any(|value| !value.is_finite()) {
            let error = Error::input(format!(
                "{} embeds it as NaN or infinity",
                backbone.loaded.model.name
            ));
            return Err(error
                .in_file(path)
                .help("check that the card's front end is the one used in training"));
        }
        let described = heard.map(|heard| Described { rows, ..heard });
        // A damaged file is decoded each time, so that its warning is given each time.
        if let Some(described) =
            described.as_ref().ok().filter(|described| described.warnings.is_empty())
        {
            entry.put(key, described.to_bytes());
            // A cache that cannot be written only costs time.
            _ = entry.save();
        }
        Ok(described)
    }

    /// Hands over each window's features, and returns all but the rows.
    fn listen(
        &self,
        path: &Path,
        channel: Option<usize>,
        mut sink: impl FnMut(&[f32]),
    ) -> Result<Described> {
        let (front_end, Opened { signal, warnings }) =
            (self.front_end(), Signal::open_clean(path, channel, |_| ())?);
        let (seconds, mut spans) = (signal.seconds(), Vec::new());
        let mut features = vec![0.0; front_end.input_shape().iter().product()];
        let mut hear = |part: Signal| {
            let mut windows = front_end.windows(&part);
            for index in 0..windows.list().len() {
                spans.push(windows.list()[index].span);
                windows.features(index, &mut features);
                sink(&features);
            }
        };
        if signal.is_too_long_for(&[front_end]) && !front_end.needs_whole(&signal) {
            signal.sections(&[front_end], 1, 1)?.try_for_each(|section| section.map(&mut hear))?;
        } else {
            hear(signal.held()?);
        }
        Ok(Described { seconds, spans, rows: Matrix::zeros(0, 1), warnings })
    }
}

impl Described {
    /// The length, each window's start and end, and then the rows.
    fn to_bytes(&self) -> Vec<u8> {
        let times = self.spans.iter().flat_map(|span| [span.start, span.end]);
        let times = [self.seconds].into_iter().chain(times).flat_map(f64::to_le_bytes);
        times.chain(self.rows.values().iter().flat_map(|value| value.to_le_bytes())).collect()
    }

    fn from_bytes(bytes: &[u8], width: usize) -> Option<Self> {
        let (seconds, rest) = bytes.split_first_chunk()?;
        let window_bytes = 16 + 4 * width;
        let rest = Some(rest).filter(|rest| rest.len().is_multiple_of(window_bytes))?;
        let (times, rows) = rest.split_at(rest.len() / window_bytes * 16);
        let times: Vec<f64> = times.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        Some(Self {
            seconds: f64::from_le_bytes(*seconds),
            spans: times.as_chunks().0.iter().map(|&[start, end]| Span { start, end }).collect(),
            rows: Matrix::new(
                width,
                rows.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            ),
            warnings: Vec::new(),
        })
    }

    /// The windows that stand for `span`: those that share half of it or of themselves, or else the nearest.
    pub fn windows_of(&self, span: Span) -> std::ops::Range<usize> {
        let first =
            self.spans.partition_point(|window| window.end <= span.start).min(self.spans.len() - 1);
        let near =
            first..self.spans.partition_point(|window| window.start < span.end).max(first + 1);
        let mut covering = near.clone().filter(|&window| is_same_stretch(self.spans[window], span));
        match (covering.next(), covering.next_back()) {
            (Some(first), last) => first..last.unwrap_or(first) + 1,
            (None, _) => first..first + 1,
        }
    }
}

/// Whether two stretches share at least half of the shorter.
pub(crate) fn is_same_stretch(one: Span, other: Span) -> bool {
    let shared = one.overlap(other);
    shared > 0.0 && shared >= 0.5 * one.seconds().min(other.seconds())
}
