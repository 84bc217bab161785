//! One recording's outputs in every condition, from the cache or from the engines.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use chorus_audio::decode::Header;
use chorus_audio::{DrawnNoise, Opened, Signal, decode};
use chorus_core::{Error, ErrorKind, HashedFile, Key, Result, Span};
use chorus_dataset::{Dataset, Recording};

use super::grid::OutputGrid;
use super::outputs::{self, Outputs};
use super::rounds::Rounds;
use super::{Facts, Fault, Scorer};
use crate::cache::{Cache, Entry};
use crate::engines::Pipeline;

pub(crate) struct AudioFile<'a> {
    pub path: &'a Path,
    /// Names it in errors, and seeds its noise.
    pub name: &'a str,
    /// Without a hash of its content, the cache is not used.
    pub hashed: Option<&'a HashedFile>,
    pub labels: Option<(&'a Dataset, &'a Recording)>,
}

impl<'a> AudioFile<'a> {
    pub fn of(dataset: &'a Dataset, recording: &'a Recording) -> Self {
        let Recording { clip, file, .. } = recording;
        Self {
            path: &clip.path,
            name: &clip.id,
            hashed: Some(file),
            labels: Some((dataset, recording)),
        }
    }

    pub fn labelled_windows(&self, seconds: f64) -> Arc<[Span]> {
        let windows =
            self.labels.and_then(|(dataset, recording)| dataset.windows(&recording.clip, seconds));
        windows.into_iter().flatten().map(|(span, _)| span).collect()
    }
}

/// A recording's facts with its full grid, or why it has none.
type Outcome<'a> = std::result::Result<(Facts, OutputGrid<'a>), Fault>;

/// Outputs with skipped windows have a key of their own, so that none is ever taken for the whole.
fn partial_key(whole: Key) -> Key {
    Key::of((whole, "some windows"))
}

impl Scorer<'_> {
    /// The file is decoded only if the cache lacks something. It is an error if the file or the
    /// weights are no longer what was hashed, and nothing is cached then.
    pub(crate) fn outputs_of(&self, file: &AudioFile<'_>, threads: usize) -> Outcome<'_> {
        let Some(audio) = file.hashed else {
            let (facts, grid) = self.look_up_or_infer(file, threads, &mut Vec::new())?;
            return grid.check_finite(file.name).map(|()| (facts, grid));
        };
        // An engine may map its weights, or read them again for a new session.
        let networks = self.sources.pipelines().filter_map(|pipeline| pipeline.network.as_ref());
        let hashed = networks.flat_map(|network| &network.model.network_files).chain([audio]);
        let mut entries = Vec::new();
        let work = || self.look_up_or_infer(file, threads, &mut entries);
        let outputs = HashedFile::while_all_unchanged(hashed, work)??;
        if let Err(error) = entries.iter().try_for_each(Entry::save) {
            _ = self.cache_failure.set(error);
        }
        outputs.1.check_finite(file.name)?;
        Ok(outputs)
    }

    /// Leaves the cache's `entries` with the new outputs in them, unsaved.
    fn look_up_or_infer(
        &self,
        file: &AudioFile<'_>,
        threads: usize,
        entries: &mut Vec<Entry>,
    ) -> Outcome<'_> {
        let split = file.labels.and_then(|(_, recording)| recording.clip.split.as_deref());
        let mut grid = self.empty_grid(split, threads);
        let hash = file.hashed.map(HashedFile::hash);
        let Some(hash) = hash.filter(|_| !matches!(self.env.cache(), Cache::Off)) else {
            let facts = self.fill(&mut grid, self.decode(file.path)?, file)?;
            self.inferred.fetch_add(grid.window_count(), Ordering::Relaxed);
            return Ok((facts, grid));
        };
        // The name keeps identical recordings, which hear different noise, from racing for one file.
        let sound = Key::of((hash, self.channel, (decode::VERSION, outputs::VERSION), file.name));
        let open = |key: Key| self.env.cache().open(Key::of((sound, key)));
        entries.extend(grid.pipelines.iter().map(|pipeline| match &pipeline.network {
            Some(network) if !network.is_cacheable() => {
                self.env.cache().open_for_this_run(Key::of((sound, pipeline.key)))
            }
            _ => open(pipeline.key),
        }));
        // The facts go with the first model's outputs, which saves a file for each recording.
        if entries.is_empty() {
            entries.push(open(Key::of("facts")));
        }
        let facts_key = self.facts_key(file);
        let known: Option<Facts> =
            entries[0].get(facts_key).and_then(|bytes| serde_json::from_slice(bytes).ok());

        // Which windows are labelled depends on the length, which only decoding tells for sure.
        let (seconds, opened) = match &known {
            Some(facts) => (facts.seconds, None),
            None => self.decode(file.path).map(|opened| (opened.signal.seconds(), Some(opened)))?,
        };
        let keys = self.output_keys(&grid, file, seconds);
        for (index, (outputs, keys)) in grid.outputs.iter_mut().zip(&keys).enumerate() {
            let stored = |key: &Key| {
                let partial = || {
                    entries[index].get(partial_key(*key)).filter(|_| grid.selection.lists(index))
                };
                let bytes = entries[index].get(*key).or_else(partial)?;
                Outputs::from_bytes(bytes, grid.pipelines[index].fixed_width())
            };
            *outputs = keys.iter().map(stored).collect();
        }
        let cached = grid.window_count();
        self.cached.fetch_add(cached, Ordering::Relaxed);
        let has_all =
            || grid.is_complete() && self.rounds(&grid, file, seconds).next(&grid).is_none();
        if let Some(facts) = known.filter(|_| has_all()) {
            return Ok((facts, grid));
        }

        let facts =
            self.fill(&mut grid, opened.map_or_else(|| self.decode(file.path), Ok)?, file)?;
        self.inferred.fetch_add(grid.window_count() - cached, Ordering::Relaxed);
        entries[0].put(facts_key, serde_json::to_vec(&facts).expect("facts are plain data"));
        for ((entry, outputs), keys) in entries.iter_mut().zip(&grid.outputs).zip(keys) {
            for (key, outputs) in keys.into_iter().zip(outputs.iter().flatten()) {
                entry.put(
                    if outputs.is_partial() { partial_key(key) } else { key },
                    outputs.to_bytes(),
                );
            }
        }
        Ok((facts, grid))
    }

    /// Decodes a long file once instead of twice, on clean audio, and so finds no quality flags.
    /// `None` if the file is short, or not just as its `header` says.
    pub(crate) fn outputs_unmeasured(&self, path: &Path, header: Header) -> Option<Outcome<'_>> {
        // Only a reader of sections finds a file that is longer than its header says.
        if self.takes_whole_recordings() {
            return None;
        }
        let signal = Signal::unmeasured(path, self.channel, header.rate, header.frames? as usize)?;
        let mut grid = self.empty_grid(None, 1);
        self.fill_unlabelled(&mut grid, &signal, "").ok()?;
        let facts = Facts { seconds: signal.seconds(), ..Facts::default() };
        Some(grid.check_finite(&path.to_string_lossy()).map(|()| (facts, grid)))
    }

    /// The outputs of short files on clean audio, whose windows share the engines' batches.
    pub(crate) fn outputs_together(&self, paths: &[&Path]) -> Result<Vec<Outcome<'_>>> {
        let mut shared = self.empty_grid(None, 1);
        shared.outputs.fill(vec![None; paths.len()]);
        let (mut feeders, mut facts, mut signals) = (shared.feeders(), Vec::new(), Vec::new());
        for (place, path) in paths.iter().enumerate() {
            let held = self.decode(path).and_then(|opened| {
                let facts = self.facts_of(&opened);
                let signal =
                    opened.signal.held().map_err(|cause| Fault::Unreadable(cause.in_file(path)))?;
                Ok((facts, signal))
            });
            facts.push(match held {
                Ok((facts, signal)) => {
                    shared.feed_clean(&signal, place, &mut feeders)?;
                    signals.extend((!self.sources.on_demand.is_empty()).then_some((place, signal)));
                    Ok(facts)
                }
                Err(fault) => Err(fault),
            });
        }
        shared.flush(feeders)?;
        Rounds::new(self, &shared, Vec::new()).finish(&mut shared, |round| {
            let mut feeders = round.feeders();
            for (place, signal) in &signals {
                round.feed_clean(signal, *place, &mut feeders)?;
            }
            round.flush(feeders)
        })?;
        let own = |(place, facts): (usize, std::result::Result<Facts, Fault>)| {
            let outputs =
                shared.outputs.iter_mut().map(|files| vec![files[place].take()]).collect();
            let (facts, grid) = (facts?, OutputGrid { outputs, ..self.empty_grid(None, 1) });
            grid.check_finite(&paths[place].to_string_lossy()).map(|()| (facts, grid))
        };
        Ok(facts.into_iter().enumerate().map(own).collect())
    }

    pub(super) fn decode(&self, path: &Path) -> std::result::Result<Opened, Fault> {
        let open = || match self.conditions.noises[..] {
            [] => Signal::open_clean(path, self.channel, |_| ()),
            _ => Signal::open(path, self.channel),
        };
        // A header can be a little out, but spares the decoding of hours that would be refused.
        if self.takes_whole_recordings()
            && let Some(seconds) = decode::probe(path).ok().and_then(|header| header.seconds())
            && self.check_length(path, 0.9 * seconds).is_err()
        {
            self.check_length(path, seconds)?;
        }
        let opened = self.clock.time(|costs| &mut costs.decode, open).map_err(Fault::Unreadable)?;
        self.check_length(path, opened.signal.seconds()).map(|()| opened)
    }

    fn takes_whole_recordings(&self) -> bool {
        self.sources.pipelines().any(|pipeline| pipeline.front_end.is_whole())
    }

    fn check_length(&self, path: &Path, seconds: f64) -> std::result::Result<(), Fault> {
        let check = |pipeline: &Pipeline| pipeline.front_end.check_length(seconds);
        let checked = self.sources.pipelines().try_for_each(check);
        checked.map_err(|error| Fault::Unreadable(error.in_file(path)))
    }

    /// A network that takes any length has answered at two of them, so a failure comes from this one.
    fn fault_of(&self, error: Error) -> Fault {
        let varies = |pipeline: &Pipeline| pipeline.fixed_width().is_none();
        if error.kind() == ErrorKind::Input && self.sources.pipelines().any(varies) {
            return Fault::Unreadable(error.help(
                "if the recording is too short for the network, add `repeat_to_seconds` under the card's [audio]",
            ));
        }
        Fault::Fatal(error)
    }

    fn facts_of(&self, opened: &Opened) -> Facts {
        self.clock.time(|costs| &mut costs.decode, || Facts::of(opened, self.shortest_window))
    }

    fn facts_key(&self, file: &AudioFile<'_>) -> Key {
        let noises: Vec<Key> = (0..self.conditions.noises.len())
            .map(|noise| self.conditions.noise_key(file.name, noise, 0))
            .collect();
        Key::of((
            env!("CARGO_PKG_VERSION"),
            file.path,
            self.shortest_window,
            noises,
            &self.bands_hz,
        ))
    }

    /// What names each of the grid's outputs within its pipeline's cache entry.
    fn output_keys(
        &self,
        grid: &OutputGrid<'_>,
        file: &AudioFile<'_>,
        seconds: f64,
    ) -> Vec<Vec<Key>> {
        let trials: Vec<Key> = self
            .conditions
            .trials
            .iter()
            .map(|trial| self.conditions.key(file.name, *trial))
            .collect();
        let labelled = file.labelled_windows(seconds);
        let keys = |pipeline: &&Pipeline| match &pipeline.front_end.labelled_starts(&labelled)[..] {
            [] => trials.clone(),
            starts => {
                let starts = Key::of(starts);
                trials.iter().map(|trial| Key::of((*trial, starts))).collect()
            }
        };
        grid.pipelines.iter().map(keys).collect()
    }

    fn rounds(&self, grid: &OutputGrid<'_>, file: &AudioFile<'_>, seconds: f64) -> Rounds<'_> {
        let recording = file.labels.filter(|_| !self.sources.cascades.is_empty());
        let saved = recording.into_iter().flat_map(|(_, recording)| {
            self.sources.saved.iter().map(move |saved| saved.track(recording, seconds))
        });
        Rounds::new(self, grid, saved.collect())
    }

    /// Runs the engines on what the grid lacks.
    fn fill(
        &self,
        grid: &mut OutputGrid<'_>,
        opened: Opened,
        file: &AudioFile<'_>,
    ) -> std::result::Result<Facts, Fault> {
        let named = |error: Error| error.context(format!("scoring {}", file.name));
        let mut facts = self.facts_of(&opened);
        let clean = opened.signal.with_labelled_windows(file.labelled_windows(facts.seconds));
        let offsets = |draw: Option<&DrawnNoise>| {
            draw.map(|draw| {
                self.bands_hz.iter().map(|band| draw.band_offset_db(&clean, *band)).collect()
            })
        };
        let mut measured = vec![None; self.conditions.noises.len()];
        grid.fill(&clean, file.name, self.conditions, |noise, draw| {
            measured[noise] = Some(offsets(draw))
        })
        .and_then(|()| {
            let fill = |round: &mut OutputGrid<'_>| {
                round.fill(&clean, file.name, self.conditions, |_, _| ())
            };
            self.rounds(grid, file, facts.seconds).finish(grid, fill)
        })
        .map_err(|error| self.fault_of(named(error)))?;
        for (noise, measured) in measured.into_iter().enumerate() {
            facts.band_offsets_db.push(match measured {
                Some(offsets) => offsets,
                None => offsets(self.conditions.draw(&clean, file.name, noise, 0)?.as_ref()),
            });
        }
        Ok(facts)
    }
}
