//! The features or embeddings of a set of recordings, and the items in them that are labelled.

use std::ops::Range;

use chorus_core::{Result, Span};
use chorus_dataset::{Dataset, Recording, Recordings};

use super::{Embedded, Embedder, Standardizer};
use crate::Env;
use crate::units::Units;

/// A clip, or a stretch of a recording.
#[derive(Debug, Clone)]
pub struct Item {
    pub recording: usize,
    pub span: Span,
    /// Indices into the recording's windows.
    pub windows: Range<usize>,
    /// Empty for unlabelled audio.
    pub labels: Vec<usize>,
}

#[derive(Default)]
pub struct FeatureSet {
    pub recordings: Vec<Embedded>,
    pub items: Vec<Item>,
    pub warnings: Vec<String>,
}

impl FeatureSet {
    /// An item for each row that a suite would score, and the dataset's recording for each of [`FeatureSet::recordings`].
    pub fn of_dataset<'a>(
        embedder: &Embedder,
        dataset: &Dataset,
        recordings: &'a Recordings,
        env: &Env,
    ) -> Result<(Self, Vec<&'a Recording>)> {
        let readable = &recordings.readable;
        embedder.check_size(readable.iter().filter_map(|recording| recording.header.seconds()))?;
        let embedded = embedder.embed_dataset(dataset, recordings, env)?;
        let mut set = Self::default();
        let mut sources = Vec::new();
        for ((recording, _), rows) in embedded.recordings.into_iter().zip(embedded.kept) {
            let units = Units::of(dataset, recording, rows.seconds).units;
            set.add(rows, units.into_iter().map(|unit| (unit.window, unit.labels)));
            sources.push(recording);
        }
        set.warnings.extend(
            embedded.skipped.iter().map(|file| format!("skipped {}", file.cause.message())),
        );
        Ok((set, sources))
    }

    /// Adds a recording with its items' stretches and labels. `None` stands for the whole of it.
    pub fn add(
        &mut self,
        mut embedded: Embedded,
        items: impl IntoIterator<Item = (Option<Span>, Vec<usize>)>,
    ) {
        let recording = self.recordings.len();
        self.items.extend(items.into_iter().map(|(span, labels)| Item {
            recording,
            span: span.unwrap_or(Span { start: 0.0, end: embedded.seconds }),
            windows: span.map_or(0..embedded.windows.len(), |span| embedded.windows_of(span)),
            labels,
        }));
        self.warnings.append(&mut embedded.warnings);
        self.recordings.push(embedded);
    }

    /// Adds an unlabelled recording, with an item for each window.
    pub fn add_windows(&mut self, embedded: Embedded) {
        let recording = self.recordings.len();
        let item = |(window, span): (usize, &Span)| Item {
            recording,
            span: *span,
            windows: window..window + 1,
            labels: Vec::new(),
        };
        self.items.extend(embedded.windows.iter().map(|window| &window.span).enumerate().map(item));
        self.add(embedded, []);
    }

    /// The rows of an item's windows.
    pub fn rows(&self, item: usize) -> std::slice::ChunksExact<'_, f32> {
        let Item { recording, windows, .. } = &self.items[item];
        let rows = &self.recordings[*recording].rows;
        let width = rows.column_count();
        rows.values()[windows.start * width..windows.end * width].chunks_exact(width)
    }

    /// The row of one of an item's windows; a uniform `choice` makes them equally likely.
    pub fn row(&self, item: usize, choice: u32) -> &[f32] {
        let Item { recording, windows, .. } = &self.items[item];
        self.recordings[*recording].rows.row(windows.start + choice as usize % windows.len())
    }

    /// The same for copies of one sound, whatever their files' formats and metadata.
    pub fn content_hash(&self, item: usize) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        self.rows(item).for_each(|row| _ = hasher.update(bytemuck::cast_slice(row)));
        hasher.finalize()
    }

    pub fn standardizer(&self) -> Standardizer {
        let rows = self.recordings.iter().flat_map(|recording| recording.rows.rows());
        Standardizer::of(rows, self.recordings[0].rows.column_count())
    }

    pub fn standardize(&mut self, standardizer: &Standardizer) {
        let rows = self.recordings.iter_mut().flat_map(|recording| recording.rows.rows_mut());
        rows.for_each(|row| standardizer.apply(row));
    }
}
