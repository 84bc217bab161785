//! Scoring the held-out recordings on which something is fitted. They are heard without noise.

use chorus_core::Result;
use chorus_infer::conditions::Conditions;
use chorus_infer::scoring::Tracks;
use chorus_infer::units::Units;
use chorus_record::{Run, Scores};

use super::{Evaluation, Visitor};
use crate::held_out::HeldOut;

impl Evaluation<'_> {
    /// Every evaluated system's row for each unit.
    pub(crate) fn held_out_scores(
        &self,
        held_out: &HeldOut,
        run: &mut Run,
        visit: &Visitor<'_>,
    ) -> Result<Scores> {
        run.info.warnings.extend(held_out.warning.clone());
        let (collected, _) = self.score(&Conditions::clean(), &held_out.recordings, run, visit)?;
        warn_of_skipped(collected.scored.skipped.iter().map(|file| file.cause.message()), run);
        Ok(collected.scores)
    }

    /// Each recording's units, and every model's window scores.
    pub(crate) fn held_out_tracks(
        &self,
        HeldOut { recordings, warning }: &HeldOut,
        run: &mut Run,
    ) -> Result<(Vec<Units>, Tracks)> {
        run.info.warnings.extend(warning.clone());
        let (dataset, conditions) = (&self.plan.dataset, Conditions::clean());
        let scorer = self.classifiers.scorer(&conditions, dataset.channel);
        let scored = scorer.score_dataset(
            dataset,
            recordings,
            &mut run.info,
            |recording, facts, tracks| (Units::of(dataset, recording, facts.seconds), tracks),
        )?;
        warn_of_skipped(scored.skipped.iter().map(|file| file.cause.message()), run);
        let (units, tracks): (_, Vec<_>) = scored.kept.into_iter().unzip();
        Ok((units, Tracks::join(tracks)))
    }
}

fn warn_of_skipped<'a>(causes: impl Iterator<Item = &'a str>, run: &mut Run) {
    run.info.warnings.extend(causes.map(|cause| format!("skipped {cause}")));
}
