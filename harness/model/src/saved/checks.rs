//! Saved predictions held against the recordings that they are to score.

use std::collections::{BTreeSet, HashMap, HashSet};

use chorus_core::files::display_path;
use chorus_core::{Account, Error, Result, Score, Span, Task, list_some};
use chorus_dataset::{Dataset, Recording, TimeBase};
use chorus_ensemble::Pooling;

use super::Saved;
use super::names::{ambiguous, stem};

/// Decoders differ by this much on the length of a compressed file.
const LENGTH_TOLERANCE_SECONDS: f64 = 0.1;

impl Saved {
    /// Refuses a table that would be misread as the predictions for the `scored` recordings.
    pub fn check(&self, dataset: &Dataset, scored: &[Recording]) -> Result<()> {
        self.check_covers(scored)?;
        self.check_has_times(dataset, scored)
            .and_then(|()| self.check_names_are_known(dataset, scored))
            .and_then(|()| self.check_is_not_the_truth(dataset, scored))
            .and_then(|()| self.check_pooling_is_known(dataset, scored))
            .map_err(|error| error.in_file(&self.path))
    }

    /// Refuses clips that the table lacks, rows that fit more than one clip, and times that do not fit theirs.
    pub fn check_covers(&self, recordings: &[Recording]) -> Result<()> {
        self.check_names(recordings)
            .and_then(|()| self.check_times(recordings))
            .map_err(|error| error.in_file(&self.path))
    }

    fn check_names(&self, recordings: &[Recording]) -> Result<()> {
        let mut owners = HashMap::new();
        let mut missing = Vec::new();
        for Recording { clip, .. } in recordings {
            match self.names.of(clip)? {
                Some(name) if owners.get(name).is_some_and(|owner| *owner != &clip.id) => {
                    return Err(ambiguous(format!(
                        "`{name}` could be {} or {}",
                        owners[name], clip.id
                    )));
                }
                Some(name) => _ = owners.insert(name, &clip.id),
                None => missing.push(&clip.name),
            }
        }
        // A detector lists nothing for a recording in which it found nothing.
        let may_omit = self.scores.is_list && self.is_timed() && !owners.is_empty();
        if missing.is_empty() || may_omit {
            return Ok(());
        }
        let cause = format!(
            "there is no prediction for {} clips: {}",
            missing.len(),
            list_some(&missing, 10)
        );
        let unanswered = if self.scores.is_list { "an empty label" } else { "zeros" };
        Err(Error::input(cause).help(format!(
            "name each clip by its path or its file name (the table's first name is `{}`); a clip that got no answer needs a row too, with {unanswered}",
            self.scores.segments[0].0
        )))
    }

    /// A row past its recording's end shows that the times count from elsewhere, or in another unit.
    /// The exception is a model that pads its input, and so has a few more rows than the audio fills.
    fn check_times(&self, recordings: &[Recording]) -> Result<()> {
        let (mut rows, mut late_rows, mut first, mut is_padding) =
            (0, 0, None, !self.scores.is_list);
        for recording @ Recording { clip, header, .. } in recordings {
            let base = self.time_base(recording)?;
            let seconds = header.seconds().unwrap_or(f64::INFINITY);
            let segments = self.segments_of(clip);
            let starts = segments
                .iter()
                .filter_map(|index| Some(self.real_window(*index, recording, base)?.start));
            let late: Vec<f64> =
                starts.filter(|start| *start > seconds + LENGTH_TOLERANCE_SECONDS).collect();
            rows += segments.len();
            late_rows += late.len();
            is_padding &= late.is_empty() || late.len() < segments.len();
            first = first.or(late.first().map(|start| (&clip.name, *start, seconds)));
        }
        match first {
            Some((name, start, seconds)) if !is_padding || 2 * late_rows > rows => {
                Err(Error::input(format!(
                    "{late_rows} of {rows} windows start after their recording ends, as at {start} s in {name}, which lasts {seconds:.1} s"
                ))
                .help("times are seconds from the start of the row's own recording; a Raven table of several files needs `File Offset (s)`"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses to give every window its recording's scores while a column may hold the times.
    fn check_has_times(&self, dataset: &Dataset, scored: &[Recording]) -> Result<()> {
        let has_windows = |Recording { clip, header, .. }: &Recording| {
            dataset.windows(clip, header.seconds().unwrap_or(0.0)).is_some()
        };
        if self.possible_times.is_empty() || !scored.iter().any(has_windows) {
            return Ok(());
        }
        Err(Error::input(format!(
            "{} is scored by window, and no column is known to hold times, but these may: {}",
            dataset.name,
            list_some(&self.possible_times, 10)
        ))
        .help("call the times `start_s` and `end_s`; if each row is for a whole recording, list those columns under `ignore` in a card"))
    }

    /// Refuses to guess the activation where the pooling that follows from it decides a clip's answer.
    fn check_pooling_is_known(&self, dataset: &Dataset, scored: &[Recording]) -> Result<()> {
        if !self.scores.may_be_softmax
            || self.card.pooling.is_some()
            || dataset.task != Task::Multiclass
        {
            return Ok(());
        }
        let depends_on_pooling = |recording: &&Recording| {
            let seconds = recording.header.seconds().unwrap_or(f64::INFINITY);
            if self.segments_of(&recording.clip).len() < 2 || dataset.has_windows() {
                return false;
            }
            let track = self.track(recording, seconds);
            let [by_mean, by_max] = [Pooling::Mean, Pooling::Max].map(|pooling| {
                let scores = pooling.pool(&track);
                let top = scores.iter().copied().fold(Score::ZERO, Score::max);
                Vec::from_iter(scores.iter().map(|score| *score == top))
            });
            by_mean != by_max
        };
        let Some(Recording { clip, .. }) = scored.iter().find(depends_on_pooling) else {
            return Ok(());
        };
        Err(Error::input(format!(
            "the scores could come from a sigmoid or be part of a softmax, and those two readings give {} different answers",
            clip.name
        ))
        .help("in a card, set `activation = \"softmax\"` to take the mean of a clip's rows, or \"sigmoid\" to take their maximum"))
    }

    /// Refuses detections that a slip in a name would keep from a scored clip.
    fn check_names_are_known(&self, dataset: &Dataset, scored: &[Recording]) -> Result<()> {
        if !(self.scores.is_list && self.is_timed()) {
            return Ok(());
        }
        let known = self.names_in(dataset);
        for Recording { clip, .. } in scored {
            let is_second =
                |name: &&String| !known.contains(name) && !dataset.root.join(name).is_file();
            if let Some((second, name)) =
                self.names.fitting(clip).into_iter().find(is_second).zip(self.names.of(clip)?)
            {
                return Err(ambiguous(format!(
                    "both `{name}` and `{second}` could be {}",
                    clip.id
                )));
            }
        }
        let without_rows =
            scored.iter().filter(|one| self.segments_of(&one.clip).is_empty()).count();
        if without_rows == 0 {
            return Ok(());
        }
        // The dataset's filters may have left some of the table's recordings out.
        let files = chorus_audio::files_under(&dataset.root)?;
        let present = files.iter().filter_map(|(path, _)| path.file_name()?.to_str()).map(stem);
        let known: HashSet<&str> =
            known.into_iter().map(|name| stem(name)).chain(present).collect();
        let unknown: BTreeSet<&String> =
            self.names.segments.keys().filter(|name| !known.contains(stem(name))).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let cause = format!(
            "{without_rows} scored clips have no row, and these names fit no clip of {}: {}",
            dataset.name,
            list_some(unknown, 5)
        );
        Err(Error::input(cause).help(
            "correct the names; remove only the rows of recordings that are not in the dataset",
        ))
    }

    fn names_in(&self, dataset: &Dataset) -> HashSet<&String> {
        dataset.clips.iter().filter_map(|clip| self.names.of(clip).ok()?).collect()
    }

    /// Refuses a list whose labels are the true ones for every clip: people save those beside their scores.
    fn check_is_not_the_truth(&self, dataset: &Dataset, scored: &[Recording]) -> Result<()> {
        let in_milliseconds = |span: Option<Span>| {
            span.map(|span| [span.start, span.end].map(|time| (time * 1e3).round() as i64))
        };
        // In a binary task only the positives are compared, since the negatives go by many names.
        let is_compared = |(_, class): &(Option<[i64; 2]>, &String)| {
            dataset.positive.is_none_or(|positive| **class == dataset.classes[positive])
        };
        let equals_the_truth = |Recording { clip, header, .. }: &Recording| {
            let rows = self.segments_of(clip);
            let predictions = |row: &usize| {
                let window = in_milliseconds(self.scores.segments[*row].1);
                self.scores.named(*row).map(move |class| (window, class))
            };
            let predictions = rows.iter().flat_map(predictions);
            let predictions = predictions.map(|(window, class)| (window, &self.classes[class]));
            let predictions: BTreeSet<_> = predictions.filter(is_compared).collect();
            let equals = |truth: Vec<(Option<Span>, usize)>| {
                let truth = truth
                    .into_iter()
                    .map(|(span, label)| (in_milliseconds(span), &dataset.classes[label]));
                truth.filter(is_compared).collect::<BTreeSet<_>>() == predictions
            };
            let events =
                clip.events.iter().filter_map(|event| Some((Some(event.span), event.label?)));
            let seconds = header.seconds().or((!dataset.tiles_windows()).then_some(f64::INFINITY));
            let windows =
                seconds.and_then(|seconds| dataset.windows(clip, seconds)).unwrap_or_default();
            let windows = windows
                .iter()
                .flat_map(|(span, labels)| labels.iter().map(|label| (Some(*span), *label)));
            equals(clip.labels.iter().map(|label| (None, *label)).collect())
                || (!clip.events.is_empty()
                    && (equals(events.collect()) || equals(windows.collect())))
        };
        if self.scores.may_be_the_truth && scored.iter().all(equals_the_truth) {
            let error = Error::input(
                "the table's labels are the true ones for every clip, so they are probably not predictions",
            );
            let remedy = if dataset.task != Task::Multilabel && dataset.classes.len() <= 2 {
                "name the score's column after its class"
            } else {
                "save the system's own answers under `prediction`"
            };
            return Err(error.help(format!("if they are predictions, name their column as `label_column` in a card; if not, {remedy}")));
        }
        Ok(())
    }

    /// What becomes of the files, columns and rows when the `scored` recordings are scored.
    /// `counts` tells whether a class's scores reach any figure.
    pub fn accounts<'a>(
        &self,
        dataset: &Dataset,
        scored: impl IntoIterator<Item = &'a Recording>,
        counts: impl Fn(&str) -> bool,
    ) -> Vec<Account> {
        // In the table's own time.
        let length = |recording @ Recording { clip, header, .. }: &Recording| {
            let is_slowed = self.time_base(recording).ok()? == TimeBase::File;
            let scale = if is_slowed { header.expansion() } else { 1.0 };
            Some((self.names.of(clip).ok()??, scale * header.seconds().unwrap_or(f64::INFINITY)))
        };
        let lengths: HashMap<&String, f64> = scored.into_iter().filter_map(length).collect();
        let known = self.names_in(dataset);
        let mut rows = Account::new("rows", self.row_count);
        self.unselected.iter().for_each(|name| rows.leave_out("not among the card's `rows`", name));
        for &(segment, class) in &self.scores.table_rows {
            let (name, window) = &self.scores.segments[segment];
            let class = class.map(|class| &self.classes[class]);
            match (lengths.get(name), window, class) {
                (None, ..) if known.contains(name) => {
                    rows.leave_out("of a clip that is not scored", name)
                }
                (None, ..) => rows.leave_out("of no clip in the dataset", name),
                (Some(seconds), Some(Span { start, .. }), _) if start >= seconds => {
                    rows.leave_out("past the recording's end", format_args!("{name} at {start} s"));
                }
                (.., Some(class)) if !counts(class) => {
                    rows.leave_out(
                        "of a class outside the dataset",
                        format_args!("`{class}` in {name}"),
                    );
                }
                _ => rows.used += 1,
            }
        }
        let of_table = |account: Account| Account {
            subject: format!("{} of {}", account.subject, display_path(&self.path)),
            ..account
        };
        self.accounts.iter().cloned().chain([rows]).map(of_table).collect()
    }

    /// Whether the detections of `label` lie where the dataset's `class` does: most of them on one of
    /// its calls, and most of its calls under one of them.
    pub fn coincides(&self, label: &str, class: usize, scored: &[&Recording]) -> bool {
        let Some(label) = self.classes.iter().position(|own| own == label) else { return false };
        let meet =
            |a: &Option<Span>, b: &Option<Span>| a.zip(*b).is_none_or(|(a, b)| a.overlap(b) > 0.0);
        let (mut detections, mut right, mut calls, mut found) = (0, 0, 0, 0);
        for Recording { clip, .. } in scored {
            let segments = self.segments_of(clip).iter();
            let detected: Vec<Option<Span>> = segments
                .filter(|index| self.scores.named(**index).any(|class| class == label))
                .map(|index| self.scores.segments[*index].1)
                .collect();
            let events = clip.events.iter().filter(|event| event.label == Some(class));
            let mut truth: Vec<Option<Span>> = events.map(|event| Some(event.span)).collect();
            if truth.is_empty() && clip.labels.contains(&class) {
                truth.push(None);
            }
            let met = |these: &[Option<Span>], those: &[Option<Span>]| {
                these.iter().filter(|one| those.iter().any(|other| meet(one, other))).count()
            };
            detections += detected.len();
            right += met(&detected, &truth);
            calls += truth.len();
            found += met(&truth, &detected);
        }
        2 * right > detections && 2 * found >= calls
    }
}
