//! The choice of stages and their order, by a local search on stored scores.

use std::collections::HashMap;
use std::sync::Arc;

use chorus_core::{Activation, Matrix, Result};
use chorus_ensemble::{Answer, Combiner, EnsembleSpec, StageSpec};
use rayon::prelude::*;

use crate::blend::{self, comparable};
use crate::forecast::{Forecast, Forecaster};
use crate::ladder::{Fitted, blended};
use crate::risk::{Question, Risk, leader};
use crate::{Ladder, Offer, Outputs, Target};

/// The search ends once it has fitted this many sets of forms, each of which is a pass over the rows.
const MAX_FITS: usize = 400;
/// A stage must save this share of the time to earn its files and its memory.
const WORTH_A_STAGE: f64 = 0.01;

/// Forms in the order in which they run.
type Chain = Vec<usize>;

struct Search<'a> {
    offer: &'a Offer<'a>,
    recordings: &'a [Outputs],
    classes: Vec<String>,
    activation: Activation,
    /// The original's, before its rules.
    logits: Matrix,
    margins: Matrix,
    question: Question,
    /// By the forms whose scores count, in ascending order of their members.
    fitted: HashMap<Chain, Arc<Fitted>>,
}

/// The ladder that is likely to be fastest once certified for `target`. The student's scores for
/// `recordings` must be ones that it gave without having learned from them.
pub fn choose(offer: &Offer<'_>, recordings: &[Outputs], target: Target) -> Result<Ladder> {
    let mut search = Search::new(offer, recordings)?;
    let forecaster = Forecaster::new(target, search.share_of_calls());
    let merit = |search: &mut Search<'_>, chain: &Chain| {
        let seconds = search.forecast(chain, &forecaster)?.0.seconds;
        let start_up: f64 = chain.iter().map(|form| offer.forms[*form].start_up).sum();
        Ok((seconds + start_up) * (1.0 + WORTH_A_STAGE).powi(chain.len() as i32))
    };
    let (mut best, mut least) = (Chain::new(), f64::INFINITY);
    let mut candidates = search.starts();
    while !candidates.is_empty() {
        let before = least;
        for chain in candidates {
            if search.fitted.len() > MAX_FITS {
                break;
            }
            let seconds: Result<f64> = merit(&mut search, &chain);
            if let Some(seconds) = Some(seconds?).filter(|own| best.is_empty() || *own < least) {
                (best, least) = (chain, seconds);
            }
        }
        candidates = if least < before { search.neighbours(&best) } else { Vec::new() };
    }
    let (forecast, fitted) = search.forecast(&best, &forecaster)?;
    let rungs = forecaster.rungs(&search.seconds(&best), &forecast);
    let candidates = forecast.candidates;
    Ok(Ladder { forms: best, candidates, fitted, rungs, classes: search.classes })
}

fn stacked(parts: Vec<Matrix>) -> Matrix {
    let mut all = Matrix::zeros(0, parts[0].column_count());
    parts.iter().for_each(|part| all.extend(part.values()));
    all
}

impl<'a> Search<'a> {
    fn new(offer: &'a Offer<'a>, recordings: &'a [Outputs]) -> Result<Self> {
        let combiner = Combiner::new(offer.spec, &offer.members)?;
        let mut search = Self {
            offer,
            recordings,
            classes: combiner.classes().to_vec(),
            activation: combiner.activation(),
            logits: Matrix::zeros(0, 1),
            margins: Matrix::zeros(0, 1),
            question: Question::Calls { only_class: offer.only_class },
            fitted: HashMap::new(),
        };
        let exact = search.by_time(|form| offer.is_exact(form));
        search.logits = search.logits_after(&exact)?;
        search.margins = search.margins_after(&exact, &StageSpec::default())?;
        let is_softmax = search.activation == Activation::Softmax;
        if offer.cascade.answer.map_or(is_softmax, |answer| answer == Answer::Top) {
            let mut wins = vec![0; search.classes.len()];
            search.margins.rows().for_each(|row| wins[leader(row)] += 1);
            let background = wins.iter().position(|wins| 2 * wins > search.margins.row_count());
            search.question = Question::Top { background };
        }
        Ok(search)
    }

    fn share_of_calls(&self) -> f64 {
        let is_call = |row: &&[f32]| match self.question {
            Question::Top { background } => Some(leader(row)) != background,
            Question::Calls { only_class: Some(class) } => row[class] > 0.0,
            Question::Calls { only_class: None } => row.iter().any(|margin| *margin > 0.0),
        };
        self.margins.rows().filter(is_call).count() as f64 / self.margins.row_count() as f64
    }

    fn by_time(&self, keep: impl Fn(usize) -> bool) -> Chain {
        let forms = &self.offer.forms;
        let mut chain = Vec::from_iter((0..forms.len()).filter(|form| keep(*form)));
        chain.sort_by(|a, b| forms[*a].seconds.total_cmp(&forms[*b].seconds));
        chain
    }

    /// The members from the quickest up: alone or after their quickest forms, with or without the student.
    fn starts(&self) -> Vec<Chain> {
        let offer = self.offer;
        let quickest = |member: Option<usize>| self.by_time(|f| offer.member_of(f) == member)[0];
        let first_forms = self.by_time(|form| {
            offer.member_of(form).is_some() && quickest(offer.member_of(form)) == form
        });
        let later = self.by_time(|form| offer.is_exact(form) && !first_forms.contains(&form));
        let student = self.by_time(|form| offer.member_of(form).is_none());
        let plain = [self.by_time(|form| offer.is_exact(form)), [first_forms, later].concat()];
        let with_student = plain.clone().map(|chain| [student.clone(), chain].concat());
        [plain, with_student].concat()
    }

    /// The chains with one form added, dropped, replaced by another of its member's, or moved by up
    /// to three places or to the end.
    fn neighbours(&self, chain: &Chain) -> Vec<Chain> {
        const REACH: usize = 3;
        let mut found = Vec::new();
        for form in 0..self.offer.forms.len() {
            let now = chain.iter().position(|own| *own == form);
            let without = Vec::from_iter(chain.iter().copied().filter(|own| *own != form));
            let is_near = |place: &usize| {
                *place == without.len() || now.is_none_or(|now| now.abs_diff(*place) <= REACH)
            };
            for place in (0..=without.len()).filter(is_near) {
                found.push([&without[..place], &[form], &without[place..]].concat());
            }
            // An engine that loads sooner pays only in place of the other, never beside it.
            let is_rival = |other: usize| {
                !self.offer.is_exact(other)
                    && self.offer.member_of(other) == self.offer.member_of(form)
            };
            for place in (0..chain.len()).filter(|place| now.is_none() && is_rival(chain[*place])) {
                found.push([&chain[..place], &[form], &chain[place + 1..]].concat());
            }
            if !self.offer.is_exact(form) {
                found.push(without);
            }
        }
        found.retain(|other| other != chain && self.is_valid(other));
        found
    }

    /// The student comes first, and a member's exact form after its others.
    fn is_valid(&self, chain: &Chain) -> bool {
        let offer = self.offer;
        chain.iter().enumerate().all(|(place, form)| match offer.member_of(*form) {
            None => place == 0,
            member => !chain[..place]
                .iter()
                .any(|earlier| offer.is_exact(*earlier) && offer.member_of(*earlier) == member),
        })
    }

    fn forecast(
        &mut self,
        chain: &Chain,
        forecaster: &Forecaster,
    ) -> Result<(Forecast, Vec<Arc<Fitted>>)> {
        let fitted = (1..chain.len()).map(|stages| self.fit(&chain[..stages]));
        let fitted = fitted.collect::<Result<Vec<_>>>()?;
        let risks = Vec::from_iter(fitted.iter().map(|fitted| &fitted.risk));
        Ok((forecaster.best(&self.seconds(chain), &risks), fitted))
    }

    fn seconds(&self, chain: &Chain) -> Vec<f64> {
        chain.iter().map(|form| self.offer.forms[*form].seconds).collect()
    }

    fn fit(&mut self, so_far: &[usize]) -> Result<Arc<Fitted>> {
        // A later form of a member replaces an earlier one, and the order of the rest is no matter.
        let mut forms = Vec::from_iter(so_far.iter().rev().copied());
        forms.sort_by_key(|form| self.offer.member_of(*form));
        forms.dedup_by_key(|form| self.offer.member_of(*form));
        if let Some(known) = self.fitted.get(&forms) {
            return Ok(Arc::clone(known));
        }
        let has_student = forms.len() > 1 && self.offer.member_of(forms[0]).is_none();
        let student = has_student.then(|| self.logits_after(&forms[..1])).transpose()?;
        let running = self.logits_after(&forms[usize::from(has_student)..])?;
        let mut blend = StageSpec::default();
        blend::fit(&mut blend, &running, student.as_ref(), &self.logits, &self.classes);
        let risk = Risk::fit(self.question, &self.margins_after(&forms, &blend)?, &self.margins);
        let fitted = Arc::new(Fitted { blend, risk });
        self.fitted.insert(forms, Arc::clone(&fitted));
        Ok(fitted)
    }

    fn stages(&self, forms: &[usize]) -> Vec<StageSpec> {
        forms.iter().map(|form| self.offer.forms[*form].stage.clone()).collect()
    }

    /// Every window's logits once `forms` have run, before the rules.
    fn logits_after(&self, forms: &[usize]) -> Result<Matrix> {
        let file = EnsembleSpec { rules: Vec::new(), ..self.offer.file(self.stages(forms)) };
        let cascade = self.offer.resolve(&file, forms)?;
        let of_recording = |outputs: &Outputs| {
            let tracks = outputs.with_stages(forms, |all| cascade.running_scores(all));
            comparable(tracks.last().expect("there is a stage").logits(), self.activation)
        };
        Ok(stacked(self.recordings.par_iter().map(of_recording).collect()))
    }

    fn margins_after(&self, forms: &[usize], blend: &StageSpec) -> Result<Matrix> {
        let mut stages = self.stages(forms);
        if let Some(last) = stages.last_mut() {
            *last = blended(last, blend);
        }
        let cascade = self.offer.resolve(&self.offer.file(stages), forms)?;
        let of_recording = |outputs: &Outputs| {
            outputs.with_stages(forms, |all| cascade.margins(all)).pop().expect("there is a stage")
        };
        Ok(stacked(self.recordings.par_iter().map(of_recording).collect()))
    }
}
