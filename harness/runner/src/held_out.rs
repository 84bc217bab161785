//! The recordings on which a calibration or a search is fitted, which must be apart from the scored ones.

use chorus_core::{Error, Result};
use chorus_dataset::{Clip, Recordings};

use crate::plan::{Plan, select};
use crate::without_audio;

pub(crate) struct HeldOut {
    pub recordings: Recordings,
    /// Counts the clips that were left out, if any were.
    pub warning: Option<String>,
}

impl Plan {
    /// The recordings of the splits at `key`, without those that a model learned from or that share
    /// their group or their audio with a scored one.
    pub(crate) fn held_out(&self, splits: &[impl AsRef<str>], key: &str) -> Result<HeldOut> {
        let mut recordings = select(&self.dataset, splits, key, &self.source)?;
        without_audio::check(&self.suite, &self.dataset, &self.systems, &recordings)?;
        let scored = self.recordings.splits();
        let refuse = |cause: String, help: &str| {
            Err(self.source.locate(Error::input(cause).help(help).at(key)))
        };
        if let Some(both) = recordings.splits().into_iter().find(|split| scored.contains(split)) {
            return refuse(
                format!("the split `{both}` would be both fitted on and scored"),
                "fit on a validation split, and leave that out of `split`",
            );
        }
        if self.has_model_per_fold() {
            return refuse(
                "with one model for each fold, there is no split that all of them held out"
                    .to_owned(),
                "remove this key, or name one model",
            );
        }

        // A model's answers on what it learned from are too good to fit on.
        let all = recordings.readable.len();
        let learned: Vec<_> =
            recordings.readable.extract_if(.., |own| self.learner_of(own).is_some()).collect();
        let learner = learned.first().and_then(|first| self.learner_of(first));
        if let Some(model) = learner.filter(|_| 2 * learned.len() > all) {
            let cause = format!("{model} learned from {} of these {all} clips", learned.len());
            return refuse(cause, "fit on a validation split");
        }

        let mut leaks =
            self.dataset.leaks_from(&clips(&recordings), &clips(&self.recordings)).into_iter();
        recordings.readable.retain(|_| leaks.next().flatten().is_none());
        let kept = recordings.readable.len();
        if kept == 0 {
            return refuse(
                "every clip to fit on shares its group or its audio with a scored clip".to_owned(),
                "fit on other recordings; an ablation can also cross-validate by group, with `folds = 5`",
            );
        }

        let reasons = [
            (all - learned.len() - kept, "share a group or their audio with a scored clip"),
            (learned.len(), "a model learned from"),
        ];
        let reasons = reasons.iter().filter(|(count, _)| *count > 0);
        let left_out =
            Vec::from_iter(reasons.map(|(count, reason)| format!("{count} that {reason}")));
        let warning = (kept < all).then(|| {
            format!("`{key}` fitted on {kept} clips; it left out {}", left_out.join(", and "))
        });
        Ok(HeldOut { recordings, warning })
    }
}

fn clips(recordings: &Recordings) -> Vec<&Clip> {
    recordings.readable.iter().map(|recording| &recording.clip).collect()
}
