//! Closed-set probes: what each system says of sounds that hold none of its classes.

use chorus_audio::probes;
use chorus_core::Probabilities;
use chorus_infer::conditions::Conditions;
use chorus_record::ProbeRow;
use rayon::prelude::*;

use super::Evaluation;

impl Evaluation<'_> {
    pub(super) fn probe_rows(&self) -> Vec<ProbeRow> {
        let front_ends = || self.classifiers.pipelines().map(|pipeline| &pipeline.front_end);
        let Some(rate) = front_ends().map(|front_end| front_end.sample_rate()).min() else {
            return Vec::new();
        };
        let seconds = front_ends().map(|front_end| front_end.window_seconds()).fold(0.0, f64::max);
        let clean = Conditions::clean();
        let scorer = self.classifiers.scorer(&clean, None);
        // At the lowest rate, every model can hear every tone.
        let heard = probes(rate, seconds).into_par_iter().map(|(name, audio)| {
            let tracks = scorer.score_audio(&name, audio);
            (name, tracks)
        });
        let mut rows = Vec::new();
        // A network may answer digital silence with NaN and still score recordings well.
        let heard: Vec<_> = heard.filter_map(|(name, tracks)| Some((name, tracks.ok()?))).collect();
        // A rank among a probe's own windows says nothing about confidence.
        for entry in self
            .evaluated
            .iter()
            .filter(|entry| !entry.system.needs_all_recordings() && entry.system.saved().is_empty())
        {
            for (probe, tracks) in &heard {
                let system = entry.system;
                let pooled = system.pooling().pool(&entry.classifier.tracks(tracks, 0)[0]);
                let mut scores = Vec::new();
                entry.projection.append(&pooled, &mut scores);
                // In a binary task every other answer is right for a probe, so only the positive's score tells.
                let positive = self.plan.dataset.positive.map(|class| (Some(class), scores[class]));
                let (class, score) =
                    positive.unwrap_or_else(|| Probabilities::new(scores.len(), scores).winner(0));
                rows.push(ProbeRow {
                    system: system.name.clone(),
                    backend: entry.backend.clone(),
                    probe: probe.clone(),
                    top_label: class
                        .map(|class| self.columns.classes[class].clone())
                        .unwrap_or_default(),
                    top_score: score.value(),
                });
            }
        }
        rows
    }
}
