//! Certifying the chosen ladder, and turning one of its rungs into an ensemble file.

use chorus_core::Result;
use chorus_dataset::Recording;
use chorus_ensemble::EnsembleSpec;
use chorus_optimize::{Answer, Certified, Judge, Ladder, Offer};
use chorus_record::RunInfo;

use super::answers::Reader;
use super::candidate::{Candidate, Setup};
use super::original::Original;
use super::parts::Parts;
use super::simulation::{Clock, Exits, Heard, hear};

/// A ladder, with all that it was made from.
pub struct Rungs<'a> {
    pub original: &'a Original<'a>,
    pub reader: &'a Reader<'a>,
    pub candidates: &'a [Candidate],
    pub offer: &'a Offer<'a>,
    pub ladder: &'a Ladder,
}

/// The certifying recordings' verdict on a ladder.
pub struct Verdict<'r> {
    pub recordings: Vec<&'r Recording>,
    pub judge: Judge,
    pub passed: Option<(Certified, Exits)>,
}

/// Something that is faster by estimate.
pub struct Proposal {
    pub spec: EnsembleSpec,
    /// Each stage's candidate and setup; empty if it is no cascade.
    pub stages: Vec<(usize, Setup)>,
    pub speedup: f64,
}

impl Rungs<'_> {
    pub fn certify<'r>(
        &self,
        parts: &'r Parts,
        background: Option<&Answer>,
        max_changed: f64,
        info: &mut RunInfo,
    ) -> Result<Verdict<'r>> {
        let Self { original, reader, candidates, offer, ladder } = self;
        let cascades =
            Vec::from_iter((0..ladder.candidates).map(|rung| ladder.cascade(offer, rung)));
        let each_rung = |heard: Heard| {
            let at_rung = |cascade| {
                let track = heard.through(cascade, &ladder.forms);
                (reader.bounded_answers(&heard, &track), Exits::of(&track, ladder.forms.len()))
            };
            (
                reader.bounded_answers(&heard, &heard.original),
                Vec::from_iter(cascades.iter().map(at_rung)),
            )
        };
        let (recordings, kept) =
            hear(original, (candidates, &ladder.forms), &parts.certifying, info, each_rung)?;
        let rows = recordings.iter().zip(&kept).flat_map(|(recording, (answers, _))| {
            answers.iter().map(|answer| (parts.group_of(recording), answer.clone()))
        });
        let judge = Judge::new(rows.collect(), background, max_changed);
        let at = |rung: usize| kept.iter().map(move |(_, rungs)| &rungs[rung]);
        let passed =
            judge.climb(cascades.len(), |rung| at(rung).flat_map(|own| own.0.clone()).collect());
        let passed = passed.map(|passed| {
            let exits = Exits::sum(at(passed.rung).map(|own| &own.1));
            (passed, exits)
        });
        Ok(Verdict { recordings, judge, passed })
    }

    /// The engines of members as written change no answer, so they are chosen once it is known how
    /// many windows reach each.
    pub fn proposal(&self, rung: usize, exits: &Exits, clock: Clock, job: usize) -> Proposal {
        let mut spec = self.ladder.file(self.offer, rung);
        let setups = self.setups(exits, job);
        let written = spec.cascade.iter_mut().flat_map(|cascade| &mut cascade.stages);
        written.zip(&setups).for_each(|(stage, (setup, _))| setup.apply(stage));
        let stages = self
            .ladder
            .forms
            .iter()
            .zip(&setups)
            .map(|(form, (setup, _))| (*form, (*setup).clone()));
        Proposal { spec, stages: stages.collect(), speedup: clock.speedup(setups.into_iter()) }
    }

    /// Each stage's best setup for a `job` of so many recordings, and the share of rows that reach it.
    pub fn setups(&self, exits: &Exits, job: usize) -> Vec<(&Setup, f64)> {
        let stages = self.ladder.forms.iter().zip(exits.reach());
        stages.map(|(form, reach)| (self.candidates[*form].best_setup(reach, job), reach)).collect()
    }
}
