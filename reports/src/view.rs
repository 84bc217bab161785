//! A run as every section sees it: the systems in rank order, each with its look, and their figures.

use std::collections::HashMap;
use std::hash::Hash;

use chorus_record::{
    ALL_SWEEPS, CLEAN, Cell, ComparisonRow, ConditionInfo, Interval, MetricInfo, Run, SweepPoint,
};
use chorus_table::rounded;

use crate::chart::{COLOURS, LegendKey, Look, Row};
use crate::document::{Block, Entry};
use crate::text::{self, thread_word};

/// One system on one engine.
#[derive(Debug, PartialEq)]
pub struct ScoredSystem<'a> {
    pub system: &'a str,
    pub backend: &'a str,
    /// Names the engine too, if any system ran on several.
    pub label: String,
    pub look: Look,
}

impl ScoredSystem<'_> {
    pub fn owns(&self, cell: &Cell) -> bool {
        self.is(&cell.system, &cell.backend)
    }

    pub fn is(&self, system: &str, backend: &str) -> bool {
        self.system == system && self.backend == backend
    }

    pub fn owns_clean(&self, cell: &Cell) -> bool {
        cell.condition == CLEAN && self.owns(cell)
    }

    pub fn key(&self) -> LegendKey {
        LegendKey::new(self.label.clone(), self.look)
    }

    pub fn entry(&self) -> Entry {
        Entry { look: Some(self.look), ..Entry::text(&self.label) }
    }

    /// A table's row that starts with this system.
    pub fn row(&self, rest: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
        std::iter::once(self.entry()).chain(rest).collect()
    }
}

/// What the audio went through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Condition<'a> {
    name: &'a str,
    snr_bits: Option<u64>,
}

impl<'a> Condition<'a> {
    pub const CLEAN: Self = Self { name: CLEAN, snr_bits: None };

    /// The SNR is rounded as tables store it, so that `run.json`'s conditions match theirs.
    pub fn new(name: &'a str, snr_db: Option<f64>) -> Self {
        Self { name, snr_bits: snr_db.map(|snr_db| rounded(snr_db).to_bits()) }
    }

    pub fn of(cell: &'a Cell) -> Self {
        Self::new(&cell.condition, cell.snr_db)
    }

    pub fn label(self) -> String {
        self.snr_bits.map_or(self.name.into(), |bits| {
            format!("{}, {} dB", self.name, text::number(f64::from_bits(bits)))
        })
    }
}

/// The conditions that lie on one curve.
pub struct Sweep<'a> {
    pub name: &'a str,
    /// The axis's title, with its unit.
    pub axis: &'a str,
    unit: &'a str,
    pub is_noise: bool,
    /// From the highest SNR down, or else from the lowest level up.
    pub levels: Vec<(f64, Condition<'a>)>,
}

impl<'a> Sweep<'a> {
    fn new(points: Vec<(&'a SweepPoint, &'a ConditionInfo)>) -> Self {
        let (first, is_noise) = (points[0].0, points[0].1.snr_db.is_some());
        let mut levels: Vec<_> = points
            .iter()
            .map(|(point, info)| (point.level, Condition::new(&info.name, info.snr_db)))
            .collect();
        levels.sort_by(|a, b| if is_noise { b.0.total_cmp(&a.0) } else { a.0.total_cmp(&b.0) });
        Self { name: &first.sweep, axis: &first.axis, unit: &first.unit, is_noise, levels }
    }

    /// `pink noise`, `low pass`.
    pub fn phrase(&self) -> String {
        match self.is_noise {
            true if self.name.to_lowercase().contains("noise") => self.name.into(),
            true => format!("{} noise", self.name),
            false => self.name.replace('_', " "),
        }
    }

    /// `in pink noise`, `under low pass`.
    pub fn setting(&self) -> String {
        format!("{} {}", if self.is_noise { "in" } else { "under" }, self.phrase())
    }

    /// `−5 dB SNR`, `0.5×`.
    pub fn level(&self, level: String) -> String {
        self.with_unit(level) + if self.is_noise { " SNR" } else { "" }
    }

    /// Each level at which `system` has a figure of `metric`.
    pub fn figures(
        &self,
        view: &View,
        scored: &ScoredSystem,
        metric: &str,
    ) -> Vec<(f64, Interval)> {
        let figure = |&(level, condition)| Some((level, view.figure(scored, condition, metric)?));
        self.levels.iter().filter_map(figure).collect()
    }

    pub fn title(&self) -> String {
        text::heading(&self.phrase())
    }

    pub fn with_unit(&self, level: String) -> String {
        let space = if matches!(self.unit, "" | "×") { "" } else { " " };
        format!("{level}{space}{}", self.unit)
    }
}

pub struct View<'a> {
    pub run: &'a Run,
    /// Best first, by the first metric on clean audio.
    pub scored_systems: Vec<ScoredSystem<'a>>,
    /// The suite's metrics; any that is not defined on clean audio comes after those that are.
    pub metrics: Vec<&'a MetricInfo>,
    pub sweeps: Vec<Sweep<'a>>,
    figures: HashMap<(&'a str, &'a str, Condition<'a>, &'a str), &'a Interval>,
    comparisons: HashMap<(Condition<'a>, &'a str), Vec<&'a ComparisonRow>>,
}

impl<'a> View<'a> {
    pub fn new(run: &'a Run) -> Self {
        let quality =
            run.tables.results.iter().filter(|row| row.batch.is_none() && row.threads.is_none());
        let figures = quality
            .map(|row| {
                (
                    (&*row.cell.system, &*row.cell.backend, Condition::of(&row.cell), &*row.metric),
                    &row.figure,
                )
            })
            .collect();
        let points =
            run.info.conditions.iter().filter_map(|info| Some((info.point.as_ref()?, info)));
        let sweeps = grouped(points, |(point, _)| &point.sweep)
            .into_iter()
            .map(|(_, points)| Sweep::new(points))
            .collect();
        let comparisons =
            grouped(&run.tables.comparisons, |row| (Condition::of(&row.cell), &*row.metric));
        let mut view = Self {
            run,
            scored_systems: Vec::new(),
            metrics: Vec::new(),
            sweeps,
            figures,
            comparisons: comparisons.into_iter().collect(),
        };
        let clean = view
            .figures
            .iter()
            .filter(|(key, figure)| key.2 == Condition::CLEAN && !figure.value.is_nan());
        let defined = distinct(clean.map(|(key, _)| key.3));
        view.metrics.extend(&run.info.metrics);
        view.metrics.sort_by_key(|metric| !defined.contains(&metric.name.as_str()));
        view.scored_systems = view.rank();
        view
    }

    fn rank(&self) -> Vec<ScoredSystem<'a>> {
        let mut pairs = distinct(
            self.run.tables.results.iter().map(|row| (&*row.cell.system, &*row.cell.backend)),
        );
        // An ablation's variants are not ranked: picking the best of them on the scored clips is biased.
        let suite = &self.run.info.systems;
        pairs.retain(|(name, _)| {
            suite.is_empty() || suite.iter().any(|system| system.name == *name)
        });
        let listed = suite.iter().map(|system| &*system.name);
        let mut systems = distinct(listed.chain(pairs.iter().map(|(system, _)| *system)));
        let backends = distinct(pairs.iter().map(|(_, backend)| *backend));
        let several = distinct(pairs.iter().map(|(system, _)| *system)).len() < pairs.len();
        if let Some(metric) = self.metric() {
            let merit = |(system, backend): &(&str, &str)| {
                merit(
                    metric,
                    self.figures
                        .get(&(*system, *backend, Condition::CLEAN, &*metric.name))
                        .copied(),
                )
            };
            pairs.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
        }
        // Colours follow the suite's order, so they are stable from run to run. With more systems than
        // colours, the best get them.
        if systems.len() > COLOURS.len() {
            systems = distinct(pairs.iter().map(|(system, _)| *system));
        }
        let place =
            |names: &[&str], name: &str| names.iter().position(|known| *known == name).unwrap_or(0);
        let scored_systems = pairs.into_iter().map(|(system, backend)| {
            let colour = place(&systems, system);
            let (label, marker) = if several {
                (format!("{system} on {backend}"), place(&backends, backend))
            } else {
                (system.into(), colour)
            };
            ScoredSystem { system, backend, label, look: Look::new(colour, marker) }
        });
        scored_systems.collect()
    }

    /// The metric that ranks the systems.
    pub fn metric(&self) -> Option<&'a MetricInfo> {
        self.metrics.first().copied()
    }

    /// Any table's `metric` for people.
    pub fn title_of(&self, metric: &str) -> String {
        self.run
            .info
            .metrics
            .iter()
            .find(|info| info.name == metric)
            .map_or_else(|| text::heading(metric), |info| info.title.clone())
    }

    /// A figure of quality, if it was measured and is defined.
    pub fn figure(
        &self,
        scored: &ScoredSystem,
        condition: Condition,
        metric: &str,
    ) -> Option<Interval> {
        self.figures
            .get(&(scored.system, scored.backend, condition, metric))
            .map(|figure| **figure)
            .filter(|figure| !figure.value.is_nan())
    }

    /// The system that ranks first, with the ranking metric and its clean figure.
    pub fn best(&self) -> Option<(&ScoredSystem<'a>, &'a MetricInfo, Interval)> {
        let (best, metric) = (self.scored_systems.first()?, self.metric()?);
        Some((best, metric, self.figure(best, Condition::CLEAN, &metric.name)?))
    }

    /// A table's entry for a system on whichever engine.
    pub fn system_entry(&self, system: &str) -> Entry {
        Entry {
            look: self
                .scored_systems
                .iter()
                .find(|scored| scored.system == system)
                .map(|scored| scored.look),
            ..Entry::text(system)
        }
    }

    /// A table's entry for any system, whether it has results or not.
    pub fn entry(&self, system: &str, backend: &str) -> Entry {
        self.scored_systems
            .iter()
            .find(|scored| scored.is(system, backend))
            .map_or_else(|| Entry::text(system), ScoredSystem::entry)
    }

    /// The best, up to the number of colours. Every system gets a place before any second engine does.
    pub fn shown(&self) -> Vec<&ScoredSystem<'a>> {
        let is_first = |scored: &ScoredSystem| {
            self.scored_systems.iter().find(|other| other.system == scored.system) == Some(scored)
        };
        let mut shown: Vec<_> = self.scored_systems.iter().enumerate().collect();
        let in_sweeps = self.metric().map(|metric| self.rank_in_sweep(ALL_SWEEPS, metric));
        let sturdiest = in_sweeps.and_then(|ranking| Some(ranking.first()?.0));
        shown.sort_by_key(|(_, scored)| (Some(*scored) != sturdiest, !is_first(scored)));
        shown.truncate(COLOURS.len());
        shown.sort_by_key(|(rank, _)| *rank);
        shown.into_iter().map(|(_, scored)| scored).collect()
    }

    pub fn legend(&self) -> Vec<LegendKey> {
        self.shown().into_iter().map(ScoredSystem::key).collect()
    }

    /// Says that plots leave systems out; empty if they do not.
    pub fn shown_note(&self) -> Block {
        let (shown, all) = (COLOURS.len(), self.scored_systems.len());
        Block::Note(if all > shown {
            format!("The plots show the best {shown} of {all} systems.")
        } else {
            String::new()
        })
    }

    /// A chart's row with a mark for each shown system that has a figure.
    pub fn marks(
        &self,
        label: impl Into<String>,
        figure: impl Fn(&ScoredSystem) -> Option<Interval>,
    ) -> Row {
        let marks =
            self.shown().into_iter().filter_map(|scored| Some((scored.look, figure(scored)?)));
        Row { label: label.into(), marks: marks.collect(), note: String::new() }
    }

    /// The paired tests of one metric in one condition.
    pub fn comparisons(&self, condition: Condition, metric: &str) -> Vec<&'a ComparisonRow> {
        let all: &HashMap<(Condition<'_>, &str), Vec<&'a ComparisonRow>> = &self.comparisons;
        all.get(&(condition, metric)).cloned().unwrap_or_default()
    }

    /// Each system with its mean score across a sweep, or across [`ALL_SWEEPS`]; the best first.
    pub fn rank_in_sweep(&self, sweep: &str, metric: &MetricInfo) -> Vec<(&ScoredSystem<'a>, f64)> {
        let mut rows: Vec<_> = self.run.tables.sweeps.iter().collect();
        rows.retain(|row| row.metric == metric.name && (sweep == ALL_SWEEPS || row.sweep == sweep));
        let count = distinct(rows.iter().map(|row| &row.sweep)).len();
        let means = self.scored_systems.iter().filter_map(|scored| {
            let own = rows.iter().filter(|row| scored.is(&row.system, &row.backend));
            let areas: Vec<f64> = own.map(|row| row.area.value).collect();
            let mean = areas.iter().sum::<f64>() / count as f64;
            (areas.len() == count && !mean.is_nan()).then_some((scored, mean))
        });
        let mut means: Vec<_> = means.collect();
        let merit = |mean: f64| metric.direction().merit(mean);
        means.sort_by(|a, b| merit(b.1).total_cmp(&merit(a.1)));
        means
    }

    /// `on clean audio`, `in pink noise at 0 dB SNR`, `under “field chain”`.
    pub fn setting(&self, condition: Condition) -> String {
        let on_curve = self.sweeps.iter().find_map(|sweep| {
            let (level, _) = sweep.levels.iter().find(|(_, own)| *own == condition)?;
            Some(format!("{} at {}", sweep.setting(), sweep.level(text::number(*level))))
        });
        match on_curve {
            Some(setting) => setting,
            None if condition == Condition::CLEAN => "on clean audio".into(),
            None => format!("under “{}”", condition.label()),
        }
    }

    /// A row of `results.csv` as a sentence's subject: `cnn's accuracy in pink noise at 0 dB SNR`.
    /// It names the engine only if the run has several.
    pub fn subject(
        &self,
        cell: &Cell,
        batch: Option<usize>,
        threads: Option<usize>,
        metric: &str,
    ) -> String {
        let threads = threads.map(|threads| text::count(threads, thread_word(metric)));
        let parts = [
            Some(format!("{}'s {}", cell.system, text::metric_in_sentence(metric))),
            (self.run.info.engines.len() > 1).then(|| format!("on {}", cell.backend)),
            (cell.condition != CLEAN).then(|| self.setting(Condition::of(cell))),
            batch
                .zip(threads)
                .map(|(batch, threads)| format!("with {threads} at batch size {batch}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// What gets one answer: `clip` or `window`.
    pub fn unit(&self) -> &'static str {
        if self.run.info.dataset.windows.is_some() { "window" } else { "clip" }
    }
}

/// Higher is better, whichever way the metric points; a missing figure is the worst.
pub fn merit(metric: &MetricInfo, figure: Option<&Interval>) -> f64 {
    figure
        .map(|figure| metric.direction().merit(figure.value))
        .filter(|merit| !merit.is_nan())
        .unwrap_or(f64::NEG_INFINITY)
}

/// Items by their key, in the order in which the keys first appear.
pub fn grouped<T, K: Eq + Hash + Copy>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<(K, Vec<T>)>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key(&item), Vec::new()));
        }
        groups[place].1.push(item);
    }
    groups
}

/// Each value once, in the order of first appearance.
pub fn distinct<T: Eq + Hash + Copy>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|value| seen.insert(*value)).collect()
}
