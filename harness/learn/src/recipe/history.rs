//! A training's `history.csv` and `history.png`.

use chorus_core::files::folder_name;
use chorus_eval::{Direction, Metric};

use super::job::Job;
use crate::training::Epoch;

/// A training's history, as named lists of each epoch's number and value.
pub struct LearningCurves {
    pub title: String,
    pub is_synthetic: bool,
    pub losses: Vec<(String, Vec<(f64, f64)>)>,
    pub scores: Vec<(String, Vec<(f64, f64)>)>,
}

/// Each file's name and content.
pub(super) fn files(
    job: &Job<'_>,
    history: &[Epoch],
    metrics: &[Metric],
) -> [(&'static str, Vec<u8>); 2] {
    let curve = |value: &dyn Fn(&Epoch) -> Option<f64>| {
        let point = |(epoch, number): (_, u32)| Some((f64::from(number), value(epoch)?));
        history.iter().zip(1..).filter_map(point).collect()
    };
    let mut curves = LearningCurves {
        title: folder_name(job.folder.path),
        is_synthetic: job.recipe.dataset.synthetic,
        losses: vec![("Training loss".to_owned(), curve(&|epoch| Some(epoch.loss)))],
        scores: Vec::new(),
    };
    for (index, metric) in metrics.iter().enumerate() {
        let panel = match metric.direction() {
            Direction::HigherIsBetter => &mut curves.scores,
            Direction::LowerIsBetter => &mut curves.losses,
        };
        let name = format!("{} on validation", metric.title());
        panel.push((name, curve(&|epoch| epoch.score(index))));
    }
    [("history.csv", csv(history, metrics).into()), ("history.png", (job.options.plot)(&curves))]
}

fn csv(history: &[Epoch], metrics: &[Metric]) -> String {
    let headings: String =
        metrics.iter().map(|metric| format!(",validation_{}", metric.name())).collect();
    let mut text = format!("epoch,learning_rate,loss{headings}\n");
    for (epoch, number) in history.iter().zip(1..) {
        let cell = |index| epoch.score(index).map_or(",".into(), |score| format!(",{score:.6}"));
        let scores: String = (0..metrics.len()).map(cell).collect();
        text += &format!("{number},{:.4e},{:.6}{scores}\n", epoch.learning_rate, epoch.loss);
    }
    text
}
