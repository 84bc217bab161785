//! Taking one recording through a cascade's stages.

use std::borrow::Cow;

use chorus_core::{Logits, Matrix, MatrixOf, Probabilities, Score, Span};

use super::{Answer, Cascade, Per, Stage, stop};
use crate::align::{joint_grid, source_rows};
use crate::combiner::around_added_rows;
use crate::{Average, Track};

/// One recording's tracks. Each has all its windows, but only the scores that
/// [`Cascade::run_asking`] asks for are read.
#[derive(Debug, Clone, Copy)]
pub struct StageTracks<'a> {
    pub members: &'a [&'a Track],
    /// One for each written stage. That of a stage which runs a member as written is not read.
    pub stages: &'a [&'a Track],
}

/// One of some [`StageTracks`], by its index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Member(usize),
    Stage(usize),
}

/// The scores that a stage is about to read, and that no earlier stage has read.
#[derive(Debug, Clone, Copy)]
pub struct Needed<'a> {
    pub stage: usize,
    pub input: Input,
    /// Some of that track's own windows, in order.
    pub windows: &'a [Span],
}

impl<'a> StageTracks<'a> {
    fn get(&self, input: Input) -> &'a Track {
        match input {
            Input::Member(index) => self.members[index],
            Input::Stage(index) => self.stages[index],
        }
    }
}

/// Every window's latest scores before the rules, in the form that the ensemble averages.
enum Running {
    Logits(Matrix),
    Scores(MatrixOf<Score>),
}

/// One recording on its way through the stages.
struct Passage<'a> {
    cascade: &'a Cascade,
    tracks: StageTracks<'a>,
    /// The windows that the whole ensemble answers.
    grid: Vec<Span>,
    running: Running,
    /// The rows that the next stage is to score, in order.
    open: Vec<usize>,
    /// For each term of the last stage, the rows among `open` that none of its windows overlaps.
    uncovered: Vec<Vec<usize>>,
}

impl Cascade {
    /// The cascade's track for one recording, with the stage at which each row
    /// [left](Track::left_after). It has the windows of the whole ensemble.
    pub fn run(&self, tracks: StageTracks<'_>) -> Track {
        self.run_asking(tracks, |_| true).expect("every score is there")
    }

    /// As [`run`](Self::run), but first asks whether the scores that each stage reads are there.
    /// `None` if some are not: compute those and call again, and the answers so far stay the same.
    pub fn run_asking(
        &self,
        tracks: StageTracks<'_>,
        mut is_there: impl FnMut(Needed<'_>) -> bool,
    ) -> Option<Track> {
        let all = [tracks.members, tracks.stages].concat();
        let rules = self.combiner.rules();
        let is_row_by_row = rules.is_empty() && self.per == Per::Window;
        around_added_rows(&all, is_row_by_row, rules, |all| {
            let (members, stages) = all.split_at(tracks.members.len());
            self.run_every_row(StageTracks { members, stages }, &mut is_there)
        })
    }

    fn run_every_row(
        &self,
        tracks: StageTracks<'_>,
        is_there: &mut impl FnMut(Needed<'_>) -> bool,
    ) -> Option<Track> {
        let mut passage = Passage::new(self, tracks);
        let mut left_after = vec![0; passage.grid.len()];
        // Those of the open rows whose own answers are not yet safe. The others are their neighbours.
        let mut doubtful = passage.open.clone();
        let mut read = Vec::new();
        for (index, stage) in self.stages.iter().enumerate() {
            if passage.open.is_empty() {
                break;
            }
            // All are asked for, so that the last stage's members can be computed together.
            let mut are_there = true;
            for (input, _) in &stage.terms {
                if read.contains(input) {
                    continue;
                }
                read.push(*input);
                let track = tracks.get(*input);
                let rows = source_rows(track, &passage.grid, &passage.open);
                let windows: Vec<Span> = rows.iter().map(|row| track.windows()[*row]).collect();
                are_there &= is_there(Needed { stage: index, input: *input, windows: &windows });
            }
            if !are_there {
                return None;
            }
            let is_last = index == self.written_stages();
            if !is_last || self.last_members().next().is_some() {
                passage.open.iter().for_each(|row| left_after[*row] = index);
            }
            if is_last || stage.stop.can_be_met(self.answer) {
                passage.average(stage);
                if !is_last {
                    passage.let_leave(stage, &mut doubtful);
                }
            }
        }
        Some(passage.finished().with_left_after(left_after))
    }

    /// For each written stage, the margins of every window as if none had left: a row for each
    /// window, or one for the clip, in logits and by class. See [`StopRule`](super::StopRule).
    ///
    /// Where calls are the answer, a class has its distance from its threshold; otherwise its lead
    /// over the best of the others. Either is 0 if the members so far cannot tell.
    pub fn margins(&self, tracks: StageTracks<'_>) -> Vec<Matrix> {
        self.after_each_stage(tracks, |passage, stage| passage.margins(stage).0)
    }

    /// For each written stage, the track that the recording would have if it all left there.
    pub fn running_scores(&self, tracks: StageTracks<'_>) -> Vec<Track> {
        self.after_each_stage(tracks, |passage, _| passage.finished())
    }

    fn after_each_stage<T>(
        &self,
        tracks: StageTracks<'_>,
        look: impl Fn(&Passage<'_>, &Stage) -> T,
    ) -> Vec<T> {
        let mut passage = Passage::new(self, tracks);
        let after = |stage: &Stage| {
            passage.average(stage);
            look(&passage, stage)
        };
        self.stages[..self.written_stages()].iter().map(after).collect()
    }
}

impl<'a> Passage<'a> {
    fn new(cascade: &'a Cascade, tracks: StageTracks<'a>) -> Self {
        let grid = joint_grid(tracks.members);
        let (rows, classes) = (grid.len(), cascade.combiner.classes().len());
        let running = match cascade.combiner.average() {
            Average::Logits => Running::Logits(Matrix::zeros(rows, classes)),
            _ => Running::Scores(MatrixOf::zeros(rows, classes)),
        };
        Self { cascade, tracks, grid, running, open: (0..rows).collect(), uncovered: Vec::new() }
    }

    /// Gives the open rows the average of the stage's terms.
    fn average(&mut self, stage: &Stage) {
        let windows: Vec<Span> = self.open.iter().map(|row| self.grid[*row]).collect();
        let part = |(input, _): &(Input, _)| {
            let track = self.tracks.get(*input);
            match source_rows(track, &self.grid, &self.open) {
                rows if rows.len() == track.windows().len() => Cow::Borrowed(track),
                rows => Cow::Owned(track.only_rows(&rows)),
            }
        };
        let parts: Vec<Cow<'_, Track>> = stage.terms.iter().map(part).collect();
        let terms = stage.terms.iter().zip(&parts).map(|((_, member), part)| (member, &**part));
        let mut averaged;
        (averaged, self.uncovered) =
            self.cascade.combiner.average_onto(&terms.collect::<Vec<_>>(), windows);
        if let Some((input, model, share)) = &stage.stand_in {
            let (term, windows) = ((model, self.tracks.get(*input)), averaged.windows().to_vec());
            let (guess, uncovered) = self.cascade.combiner.average_onto(&[term], windows);
            averaged = mixed(&averaged, &guess, &uncovered[0], *share);
        }
        if let Some((temperature, offsets)) = &stage.calibration {
            averaged = calibrated(&averaged, *temperature, offsets);
        }
        match &mut self.running {
            Running::Logits(all) => copy_rows(averaged.logits(), &self.open, all),
            Running::Scores(all) => copy_rows(averaged.probabilities(), &self.open, all),
        }
    }

    /// The latest scores of these rows, before the rules.
    fn track_of(&self, rows: &[usize]) -> Track {
        fn pick<T: Copy + Default>(all: &MatrixOf<T>, rows: &[usize]) -> MatrixOf<T> {
            let mut picked = MatrixOf::zeros(0, all.column_count());
            rows.iter().for_each(|row| picked.extend(all.row(*row)));
            picked
        }
        let windows = rows.iter().map(|row| self.grid[*row]).collect();
        let activation = self.cascade.combiner.activation();
        match &self.running {
            Running::Logits(all) => {
                Track::from_logits(windows, Logits(pick(all, rows)), activation)
            }
            Running::Scores(all) => {
                Track::from_probabilities(windows, pick(all, rows).into(), activation)
            }
        }
    }

    fn whole(&self) -> Track {
        self.track_of(&Vec::from_iter(0..self.grid.len()))
    }

    fn finished(&self) -> Track {
        let track = self.cascade.combiner.rules().apply(self.whole());
        track.with_frames(self.tracks.members[0].has_frames())
    }

    /// The margins of the open rows, or of the clip. Where rules link windows, also the scores of
    /// all rows under them.
    fn margins(&self, stage: &Stage) -> (Matrix, Option<Track>) {
        let Cascade { combiner, per, answer, thresholds, graded_rules, .. } = self.cascade;
        let of = |track: &Track| stop::margins(track, *answer, thresholds);
        let (mut margins, linked) = if *per == Per::Clip {
            let pooled = combiner.pooling().pool(&graded_rules.apply(self.whole()));
            let (clip, pooled) =
                (vec![Span { start: 0.0, end: 1.0 }], Probabilities::new(pooled.len(), pooled));
            (of(&Track::from_probabilities(clip, pooled, combiner.activation())), None)
        } else if graded_rules.link_windows() {
            let whole = graded_rules.apply(self.whole());
            (of(&whole.only_rows(&self.open)), Some(whole))
        } else {
            (of(&graded_rules.apply(self.track_of(&self.open))), None)
        };
        for (place, row) in margins.rows_mut().enumerate() {
            let places = if *per == Per::Clip { 0..self.open.len() } else { place..place + 1 };
            self.zero_unknown(stage, places, row);
        }
        (margins, linked)
    }

    /// Sets to 0 the margin of each class that the ensemble can name, but that no term of `stage`
    /// has scored at these `places` among the open rows. Any such class may be the top one.
    fn zero_unknown(&self, stage: &Stage, places: std::ops::Range<usize>, margins: &mut [f32]) {
        let covers = |uncovered: &Vec<usize>| {
            places.clone().any(|place| uncovered.binary_search(&place).is_err())
        };
        let heard = stage.terms.iter().zip(&self.uncovered).filter(|(_, rows)| covers(rows));
        let heard: Vec<&[f64]> = heard.map(|((_, member), _)| &member.weights[..]).collect();
        let combiner = &self.cascade.combiner;
        for class in 0..margins.len() {
            if heard.iter().any(|weights| weights[class] > 0.0) || !combiner.can_name(class) {
                continue;
            }
            match self.cascade.answer {
                Answer::Calls => margins[class] = 0.0,
                Answer::Top => return margins.fill(0.0),
            }
        }
    }

    /// Keeps open only the rows that are still `doubtful`, and those that rules mix into them.
    fn let_leave(&mut self, stage: &Stage, doubtful: &mut Vec<usize>) {
        let (margins, linked) = self.margins(stage);
        // A row that no model has heard yet has no scores to leave with.
        let is_unheard =
            |place: &usize| self.uncovered.iter().all(|rows| rows.binary_search(place).is_ok());
        let unheard = self.uncovered[0].iter().copied().filter(is_unheard);
        let unheard = Vec::from_iter(unheard.map(|place| self.open[place]));
        if self.cascade.per == Per::Clip {
            if stage.stop.is_met(margins.row(0)) {
                self.open = unheard;
            }
            return;
        }
        let margins_of = |row: &usize| {
            margins.row(self.open.binary_search(row).expect("a doubtful row is open"))
        };
        doubtful.retain(|row| {
            unheard.binary_search(row).is_ok() || !stage.stop.is_met(margins_of(row))
        });
        let Some(scores) = linked else { return self.open.clone_from(doubtful) };
        let mut classes = vec![false; margins.column_count()];
        for row in doubtful.iter().map(margins_of) {
            stage.stop.doubtful_classes(row).for_each(|class| classes[class] = true);
            if self.cascade.answer == Answer::Top {
                let behind = (0..row.len()).filter(|class| row[*class] < 0.0);
                let rival = behind.max_by(|a, b| row[*a].total_cmp(&row[*b]));
                rival.into_iter().for_each(|class| classes[class] = true);
            }
        }
        let is_read = self.cascade.graded_rules.rows_read_for(doubtful, &classes, &scores);
        self.open.retain(|row| is_read[*row]);
    }
}

fn copy_rows<T: Copy + Default>(from: &MatrixOf<T>, rows: &[usize], into: &mut MatrixOf<T>) {
    rows.iter().zip(from.rows()).for_each(|(row, from)| into.row_mut(*row).copy_from_slice(from));
}

/// `track` with a `share` of the logits of `guess`, wherever both have one.
fn mixed(track: &Track, guess: &Track, uncovered: &[usize], share: f32) -> Track {
    let mut logits = track.logits().clone();
    let rows = logits.0.rows_mut().zip(guess.logits().rows()).enumerate();
    for (_, (row, guess)) in rows.filter(|(row, _)| uncovered.binary_search(row).is_err()) {
        for (logit, guess) in row.iter_mut().zip(guess) {
            if ![*logit, *guess].contains(&Logits::OF_ZERO) {
                *logit += share * (guess - *logit);
            }
        }
    }
    Track::from_logits(track.windows().to_vec(), logits, track.activation())
}

fn calibrated(track: &Track, temperature: f32, offsets: &[f32]) -> Track {
    let mut logits = track.logits().clone();
    logits.divide(temperature);
    for row in logits.0.rows_mut() {
        let named = row.iter_mut().zip(offsets).filter(|(logit, _)| **logit != Logits::OF_ZERO);
        named.for_each(|(logit, offset)| *logit += offset);
    }
    Track::from_logits(track.windows().to_vec(), logits, track.activation())
}
