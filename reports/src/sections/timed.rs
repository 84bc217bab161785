//! What the latency and throughput sections share: setups with their looks, figures and scaling.

use std::collections::HashMap;

use chorus_record::{Interval, Measure, Setup, SetupRow, SetupStatus, stored_name};

use crate::chart::{Axis, COLOURS, LegendKey, Look, Plot, Series, Trace, XyChart};
use crate::document::{Block, Entry, Section};
use crate::measured::{self, amount};
use crate::text;
use crate::view::{View, distinct, grouped};

/// The latency or the throughput table, with each setup's figures.
pub struct Timings<'a> {
    pub rows: &'a [SetupRow],
    pub systems: Vec<&'a str>,
    pub backends: Vec<&'a str>,
    /// `thread` or `worker`.
    unit: &'static str,
    view: &'a View<'a>,
    figures: HashMap<(&'a str, &'a str, usize, usize, &'a str), Interval>,
}

impl<'a> Timings<'a> {
    pub fn new(view: &'a View<'a>, rows: &'a [SetupRow], unit: &'static str) -> Self {
        let figures = view.run.tables.results.iter().filter_map(|row| {
            let key =
                (&*row.cell.system, &*row.cell.backend, row.batch?, row.threads?, &*row.metric);
            Some((key, measured::useful(&row.figure)))
        });
        Self {
            systems: distinct(rows.iter().map(|row| &*row.setup.system)),
            backends: distinct(rows.iter().map(|row| &*row.setup.backend)),
            figures: figures.collect(),
            rows,
            unit,
            view,
        }
    }

    pub fn figure(&self, setup: &'a Setup, measure: Measure) -> Option<Interval> {
        let key = (&*setup.system, &*setup.backend, setup.batch, setup.threads, measure.name());
        self.figures.get(&key).copied()
    }

    /// The setups that have `measure`, with their figures.
    pub fn with(&self, measure: Measure) -> Vec<(&'a Setup, Interval)> {
        let setups = self.rows.iter().map(|row| &row.setup);
        setups.filter_map(|setup| Some((setup, self.figure(setup, measure)?))).collect()
    }

    /// Colours tell the systems apart, as elsewhere in the report, or else the engines of one.
    pub fn look(&self, setup: &Setup) -> Look {
        let engine = self.backends.iter().position(|name| *name == setup.backend).unwrap_or(0);
        let scored =
            self.view.scored_systems.iter().find(|one| one.is(&setup.system, &setup.backend));
        match scored {
            _ if self.systems.len() == 1 => Look::new(engine, engine),
            Some(scored) => scored.look,
            None => Look::NEUTRAL,
        }
    }

    /// Names only what differs among the rows.
    pub fn label(&self, setup: &Setup) -> String {
        match (self.systems.len(), self.backends.len()) {
            (_, 1) => setup.system.clone(),
            (1, _) => setup.backend.clone(),
            _ => format!("{} on {}", setup.system, setup.backend),
        }
    }

    /// `batch 8, 2 threads`.
    pub fn setting(&self, setup: &Setup) -> String {
        format!("batch {}, {}", setup.batch, text::count(setup.threads, self.unit))
    }

    /// `with 2 threads at batch size 8`.
    pub fn with_setting(&self, setup: &Setup) -> String {
        format!("with {} at batch size {}", text::count(setup.threads, self.unit), setup.batch)
    }

    /// A table's header: what [`Self::row`] starts with, and then `rest`.
    pub fn header(&self, rest: &[&str]) -> Vec<String> {
        let first =
            if self.systems.len() == 1 && self.backends.len() > 1 { "Engine" } else { "System" };
        let threads = text::heading(self.unit) + "s";
        [first, "Batch", &threads].iter().chain(rest).map(|name| (*name).to_owned()).collect()
    }

    pub fn row(&self, setup: &Setup, rest: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
        let name = Entry { look: Some(self.look(setup)), ..Entry::text(self.label(setup)) };
        [name, Entry::count(setup.batch), Entry::count(setup.threads)]
            .into_iter()
            .chain(rest)
            .collect()
    }

    pub fn entry(&self, setup: &'a Setup, measure: Measure) -> Entry {
        measured::entry(self.figure(setup, measure).as_ref(), amount)
    }

    /// A row's headline figure, or why it has none.
    pub fn entry_or_status(&self, row: &'a SetupRow, measure: Measure) -> Entry {
        if row.is_timed() {
            self.entry(&row.setup, measure)
        } else {
            Entry::number(stored_name(row.status))
        }
    }

    pub fn legend<'s>(&self, setups: impl IntoIterator<Item = &'s Setup>) -> Vec<LegendKey> {
        let scored_systems = grouped(setups, |setup| (&setup.system, &setup.backend));
        let key = |setup: &Setup| LegendKey::new(self.label(setup), self.look(setup));
        scored_systems.into_iter().map(|(_, setups)| key(setups[0])).collect()
    }

    /// Says why setups were not timed, and what else to know of them.
    pub fn add_notes(&self, section: &mut Section) {
        let wrong = self.rows.iter().filter(|row| row.status == SetupStatus::WrongAnswer);
        let wrong = grouped(wrong, |row| (&row.setup.system, &row.setup.backend, &row.reference));
        let wrong = wrong.into_iter().map(|((system, backend, reference), _)| {
            format!("{system} gives other outputs on {backend} than on {reference}, so it was not timed there.")
        });
        let wrong: Vec<String> = wrong.collect();
        if !wrong.is_empty() {
            section.failure("The engines disagree:").list_or_say(wrong, "run.json");
        }
        let noted = self.rows.iter().filter(|row| !row.note.is_empty());
        let notes = grouped(noted, |row| (&row.setup.system, &row.setup.backend, &row.note));
        let note = |((system, backend, note), rows): (_, Vec<&SetupRow>)| {
            let settings: Vec<String> = rows.iter().map(|row| self.setting(&row.setup)).collect();
            format!("{system} on {backend} ({}): {note}.", settings.join("; "))
        };
        section.add(Block::List(notes.into_iter().take(20).map(note).collect()));
    }

    /// Says that the engines agree, if there are several and all do.
    pub fn agreement(&self) -> Option<String> {
        let others: Vec<&SetupRow> = self
            .rows
            .iter()
            .filter(|row| row.is_timed() && row.setup.backend != row.reference)
            .collect();
        let all_agree = self.rows.iter().all(|row| row.status != SetupStatus::WrongAnswer);
        let largest = others.iter().map(|row| row.max_logit_diff).reduce(f64::max);
        let largest = largest.filter(|largest| all_agree && !largest.is_nan())?;
        let references = text::names(distinct(others.iter().map(|row| &*row.reference)));
        Some(format!(
            "The engines agree: no raw output (logit) differs from that of {references} by more than {}.",
            text::roughly(largest)
        ))
    }

    /// `rate` against batch size and against threads, wherever the suite varies them.
    pub fn scaling(&self, name: &str, title: &str, rate: &[(&'a Setup, Interval)]) -> Plot {
        let scored_systems = grouped(rate, |(setup, _)| (&setup.system, &setup.backend));
        let shown: Vec<_> =
            scored_systems.iter().take(COLOURS.len()).map(|(_, points)| points).collect();
        let panel = |x_title: String,
                     x: fn(&Setup) -> usize,
                     other: fn(&Setup) -> usize,
                     held: &dyn Fn(usize) -> String| {
            let least = rate.iter().map(|(setup, _)| other(setup)).min()?;
            let mut ticks = distinct(rate.iter().map(|(setup, _)| x(setup)));
            ticks.sort_unstable();
            let series = shown.iter().map(|points| {
                let own = points.iter().filter(|(setup, _)| other(setup) == least);
                let mut own: Vec<_> =
                    own.map(|(setup, figure)| (x(setup) as f64, *figure)).collect();
                own.sort_by(|a, b| a.0.total_cmp(&b.0));
                Series::new(self.look(points[0].0), Trace::Marked, own)
            });
            (ticks.len() > 1).then(|| {
                XyChart::new(
                    held(least),
                    Axis::log(x_title).ticks(ticks.iter().map(|tick| *tick as f64).collect()),
                    Axis::log(title),
                    series,
                )
            })
        };
        let panels = [
            panel("Batch size".into(), |setup| setup.batch, |setup| setup.threads, &|threads| {
                format!("By batch size, with {}", text::count(threads, self.unit))
            }),
            panel(
                text::heading(self.unit) + "s",
                |setup| setup.threads,
                |setup| setup.batch,
                &|batch| format!("By {}s, at batch {batch}", self.unit),
            ),
        ];
        let first = if scored_systems.len() > shown.len() {
            format!(" The first {} are shown.", shown.len())
        } else {
            String::new()
        };
        Plot::new(name, "Scaling", format!("Higher is faster. Bands are 95% intervals.{first}"))
            .panels(panels.into_iter().flatten())
            .legend(self.legend(shown.iter().map(|points| points[0].0)))
    }
}
