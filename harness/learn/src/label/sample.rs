//! The random sample that sets a detector's threshold.
//!
//! A search gathers almost only positives, so its answers cannot tell where the class ends. A uniform
//! sample cannot either, as it holds hardly any. This one is drawn at random along a ranking of the
//! windows, most densely near the top. The learners behind the ranking never see its answers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chorus_core::{Error, Result, Score};
use chorus_eval::thresholds::{CheckedFit, Example, Fit, fit_checked};
use chorus_infer::Env;
use rand::RngExt;

use super::committee::Committee;
use super::{Answer, Answered, Candidates, LabelSettings, Progress};
use crate::training::seeded_rng;

/// More answers than these move a threshold little.
pub const ADVISED_SAMPLE: usize = 30;
/// The windows to flag are counted from this chance of holding the class. An F1 of 0.7 is highest from
/// 0.35, but the detector ranks better than these learners, and that number left its recall low.
const CHANCE: f64 = 0.25;
/// Added to each rank, so that the first few windows do not take up the sample.
const RANK_OFFSET: f64 = 30.0;
/// Once there is a threshold, the sample keeps near it: this is a deviation in the log of the rank.
const SPREAD: f64 = 0.6;
/// Logits are scaled to within this, so that their probabilities stay apart.
const MAX_LOGIT: f32 = 8.0;

/// The windows that the search has left, by the scores of learners that know only the search's answers.
pub(super) struct Ranking {
    /// What the learners learned from.
    known: Vec<(usize, bool)>,
    /// From the highest score down.
    pub windows: Vec<usize>,
    scores: Vec<f32>,
}

pub(super) struct Sample {
    pub ranking: Arc<Ranking>,
    /// Those with a yes or a no.
    pub checked: Vec<Example>,
    /// The answers of the sample that are for none of the ranked windows.
    pub unplaced: usize,
    pub fit: CheckedFit,
}

impl Ranking {
    fn learn(candidates: &Candidates, searched: Progress, env: &Env) -> Result<Self> {
        let Candidates { setup, features, settings, .. } = candidates;
        let Progress { known, unlabelled, .. } = searched;
        if unlabelled.is_empty() {
            return Ok(Self { known, windows: Vec::new(), scores: Vec::new() });
        }
        let seed = settings.seed.derive("ranking");
        let logits = Committee::train((setup, features), &known, &unlabelled, seed, env)?
            .logits(&unlabelled)?;
        let scale = MAX_LOGIT / logits.iter().map(|logit| logit.abs()).fold(MAX_LOGIT, f32::max);
        let scores = logits.into_iter().map(|logit| Score::from_logit(scale * logit).to_f32());
        let mut ranked = Vec::from_iter(unlabelled.into_iter().zip(scores));
        ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
        let (windows, scores) = ranked.into_iter().unzip();
        Ok(Self { known, windows, scores })
    }

    /// How many windows have this `score` or a higher one.
    pub fn reaching(&self, score: f32) -> usize {
        self.scores.partition_point(|own| *own >= score)
    }
}

impl Candidates {
    /// The random sample among the `answers`.
    pub(super) fn sample(&self, answers: &[Answered], env: &Env) -> Result<Sample> {
        let ranking = self.ranking(answers, env)?;
        let mut by_window = BTreeMap::<usize, Answer>::new();
        let mut unplaced = 0;
        for Answered { stretch, answer, .. } in answers.iter().filter(|row| row.is_sampled) {
            let window = self.locate(stretch).and_then(|(recording, span)| {
                self.items_of(recording, span).find(|item| self.stretch(*item).matches(stretch))
            });
            match window {
                Some(window) => {
                    let known = by_window.entry(window).or_insert(*answer);
                    *known = *answer.min(known);
                }
                None => unplaced += 1,
            }
        }
        by_window.retain(|_, answer| *answer != Answer::Unsure);
        let check = |(window, &score): (&usize, &f32)| {
            let is_true = *by_window.get(window)? == Answer::Yes;
            Some(Example { score, is_true, group: self.features.items[*window].recording as u32 })
        };
        let checked = Vec::from_iter(ranking.windows.iter().zip(&ranking.scores).filter_map(check));
        unplaced += by_window.len() - checked.len();
        Ok(Sample { fit: fit_checked(&checked, CHANCE), ranking, checked, unplaced })
    }

    fn ranking(&self, answers: &[Answered], env: &Env) -> Result<Arc<Ranking>> {
        let searched = self.progress(answers.iter().filter(|row| !row.is_sampled));
        if searched.known.iter().all(|(_, is_positive)| !is_positive) {
            let cause =
                format!("the search has found no `{}` to learn from", self.answer_file.class);
            return Err(Error::input(cause)
                .help("answer its batches until some clips are a yes, or pass --examples"));
        }
        let kept = || self.ranking.lock().expect("nothing panics under this lock");
        let is_current = |kept: &Arc<Ranking>| {
            kept.known == searched.known && kept.windows.len() == searched.unlabelled.len()
        };
        if let Some(ranking) = kept().clone().filter(is_current) {
            return Ok(ranking);
        }
        let ranking = Arc::new(Ranking::learn(self, searched, env)?);
        *kept() = Some(Arc::clone(&ranking));
        Ok(ranking)
    }
}

impl Sample {
    /// How many of the ranked windows should be flagged. `None` while there are too few answers.
    pub fn flagged(&self) -> Option<usize> {
        match self.fit.fit {
            Fit::At(threshold) => Some(self.ranking.reaching(threshold)),
            Fit::OutOfReach { .. } => Some(0),
            Fit::TooFew { .. } => None,
        }
    }

    /// The next batch of the windows that are still unlabelled.
    pub fn draw(&self, progress: &Progress, settings: &LabelSettings) -> Vec<usize> {
        let unlabelled = HashSet::<&usize>::from_iter(&progress.unlabelled);
        let ranked = self.ranking.windows.iter().enumerate();
        let (ranks, windows): (Vec<usize>, Vec<usize>) =
            ranked.filter(|(_, window)| unlabelled.contains(window)).unzip();
        let rng = &mut seeded_rng(settings.seed.derive("sample").nth(progress.answers));
        let places = draw_ranks(&ranks, self.flagged(), settings.batch, rng);
        places.into_iter().map(|place| windows[place]).collect()
    }
}

/// Up to `count` different places in `ranks`, spread evenly over the log of the rank, or around
/// `centre`. Each is drawn from its own equal part of the whole chance.
fn draw_ranks(
    ranks: &[usize],
    centre: Option<usize>,
    count: usize,
    rng: &mut impl RngExt,
) -> Vec<usize> {
    let mut total = 0.0;
    let totals = Vec::from_iter(ranks.iter().map(|rank| {
        let rank = *rank as f64 + RANK_OFFSET;
        let distance = centre.map_or(0.0, |centre| (rank / (centre as f64 + RANK_OFFSET)).ln());
        total += (-0.5 * (distance / SPREAD).powi(2)).exp() / rank;
        total
    }));
    let count = count.min(ranks.len());
    let mut first_free = 0;
    let draw = |part: usize| {
        let reached = total * (part as f64 + rng.random::<f64>()) / count as f64;
        let place = totals.partition_point(|total| *total <= reached);
        let place = place.clamp(first_free, ranks.len() - (count - part));
        first_free = place + 1;
        place
    };
    (0..count).map(draw).collect()
}

#[cfg(test)]
mod tests {
    use chorus_core::Seed;

    use super::*;

    fn draw(windows: usize, centre: Option<usize>, count: usize) -> Vec<usize> {
        draw_ranks(&Vec::from_iter(0..windows), centre, count, &mut seeded_rng(Seed(1)))
    }

    #[test]
    fn each_tenfold_of_the_ranks_gets_as_many_answers() {
        let places = draw(300_000 - 30, None, 40);
        let within = |end: usize| places.iter().filter(|place| **place + 30 < end).count();
        assert_eq!([300, 3000, 30_000, 300_000].map(within), [10, 20, 30, 40]);
    }

    #[test]
    fn later_batches_keep_near_the_threshold_and_no_window_comes_twice() {
        let places = draw(300_000, Some(1000), 20);
        assert!(places[1] > 300 && places[18] < 3000, "{places:?}");
        assert_eq!(draw(7, Some(0), 10), Vec::from_iter(0..7));
        assert!(draw(0, None, 10).is_empty());
    }
}
