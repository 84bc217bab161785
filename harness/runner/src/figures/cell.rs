//! The tables that need only one cell's scores: results, per-class figures, confusion and slices.

use chorus_eval::{Evaluation, Metric, Truth};
use chorus_record::{CLEAN, Cell, ClassRow, ConfusionRow, ResultRow, SliceRow, Tables};
use rayon::prelude::*;

use super::{CellEstimates, Estimator, MAX_CLASS_ROWS, Settings, curves, events};

const CLASS_METRICS: [Metric; 5] =
    [Metric::Precision, Metric::Recall, Metric::F1, Metric::AveragePrecision, Metric::RocAuc];

pub struct Tabulator<'a> {
    estimator: &'a Estimator<'a>,
    metrics: &'a [Metric],
    /// Each slice's column, its value there, and the truth of its rows.
    slices: Vec<(&'a str, &'a str, Truth)>,
    per_class_everywhere: bool,
    confusion_everywhere: bool,
}

impl<'a> Tabulator<'a> {
    pub fn new(estimator: &'a Estimator<'a>, settings: &Settings<'a>) -> Self {
        let mut slices = Vec::new();
        for slicing in settings.slices {
            let parts = estimator.truth.split_by(|unit| slicing.values[unit].as_str());
            slices.extend(
                parts.into_iter().map(|(value, truth)| (slicing.column.as_str(), value, truth)),
            );
        }
        let (cells, classes, rows) =
            (estimator.cells.len(), estimator.truth.rules().classes, estimator.truth.row_count());
        let of_events = settings.metrics.iter().filter(|metric| metric.judges_events());
        let class_metrics = CLASS_METRICS.len() + of_events.count();
        let most_confusions = (estimator.scores.blocks.len() * rows)
            .min(cells * classes * estimator.scores.classes.len());
        Self {
            estimator,
            metrics: settings.metrics,
            slices,
            per_class_everywhere: cells * classes * class_metrics <= MAX_CLASS_ROWS,
            confusion_everywhere: most_confusions <= MAX_CLASS_ROWS,
        }
    }

    pub fn measure(&self, cell: &'a Cell) -> (CellEstimates<'a>, Tables) {
        let (truth, clean) = (&self.estimator.truth, cell.condition == CLEAN);
        let evaluation = self.estimator.evaluate(cell, truth);
        let estimates: Vec<_> =
            self.metrics.iter().map(|metric| evaluation.estimate(*metric)).collect();
        let flips = (!clean && !self.metrics.contains(&Metric::FlipRate))
            .then(|| evaluation.estimate(Metric::FlipRate));
        let flips = flips
            .iter()
            .filter(|flips| !flips.value().is_nan())
            .map(|flips| (&Metric::FlipRate, flips));

        let mut tables = Tables { slices: self.slice_rows(cell), ..Tables::default() };
        for (metric, estimate) in self.metrics.iter().zip(&estimates).chain(flips) {
            tables.results.push(ResultRow {
                cell: cell.clone(),
                batch: None,
                threads: None,
                metric: metric.name(),
                figure: estimate.interval(),
                n: truth.count_behind(*metric),
            });
        }
        if clean || self.per_class_everywhere {
            tables.per_class = self.class_rows(cell, &evaluation);
            tables.per_class.extend(events::class_rows(
                self.estimator,
                cell,
                &evaluation,
                self.metrics,
            ));
        }
        if clean || self.confusion_everywhere {
            tables.confusion = self.confusion_rows(cell, &evaluation);
        }
        if clean {
            tables.curves = curves::rows(cell, truth, self.estimator.repeats(cell)[0]);
            tables.events = events::count_rows(self.estimator, cell, &evaluation);
        }
        (CellEstimates { cell, estimates }, tables)
    }

    fn class_rows(&self, cell: &Cell, evaluation: &Evaluation<'_>) -> Vec<ClassRow> {
        // Ranking each class's scores costs more than all the rest, so noisy conditions do it only if
        // the suite lists a ranking metric.
        let ranked =
            cell.condition == CLEAN || self.metrics.iter().any(|metric| metric.ranks_scores());
        let of_class = |class: usize| {
            let support = self.estimator.truth.support(class);
            CLASS_METRICS
                .into_iter()
                .filter(move |metric| !metric.ranks_scores() || (ranked && support > 0))
                .map(move |metric| ClassRow {
                    cell: cell.clone(),
                    class: self.estimator.class_name(class).to_owned(),
                    metric: metric.name(),
                    figure: evaluation.of_class(class, metric).interval(),
                    support,
                })
        };
        // The first class fills a cache that all classes use. In parallel, each thread would fill it.
        let classes = evaluation.classes();
        let (first, rest) = classes.split_at(classes.len().min(1));
        let mut rows: Vec<ClassRow> = first.iter().copied().flat_map(&of_class).collect();
        rows.par_extend(rest.par_iter().copied().flat_map_iter(&of_class));
        rows
    }

    fn confusion_rows(&self, cell: &Cell, evaluation: &Evaluation<'_>) -> Vec<ConfusionRow> {
        let row = |entry: chorus_eval::Confusion| ConfusionRow {
            cell: cell.clone(),
            label: self.estimator.class_name(entry.label).to_owned(),
            predicted: self.estimator.answer_name(entry.predicted).to_owned(),
            count: entry.count,
            share: entry.share,
        };
        evaluation.confusion().into_iter().map(row).collect()
    }

    fn slice_rows(&self, cell: &Cell) -> Vec<SliceRow> {
        let mut rows = Vec::new();
        for (column, value, truth) in &self.slices {
            let evaluation = self.estimator.evaluate(cell, truth);
            rows.extend(self.metrics.iter().map(|metric| SliceRow {
                cell: cell.clone(),
                column: (*column).to_owned(),
                slice: (*value).to_owned(),
                metric: metric.name(),
                figure: evaluation.estimate(*metric).interval(),
                n: truth.count_behind(*metric),
            }));
        }
        rows
    }
}
