//! What `[optimize]` found: whether to ship the faster system, and what that costs.

mod forms;
mod trade_offs;

use chorus_record::{
    CHANGED, CHANGED_CALLS, CLEAN, Ending, Interval, LEAST_SPEEDUP, OptimizeOutcome, OptimizeRow,
    ResultRow, Run, SPEEDUP,
};

use crate::document::{Entry, Section, Table};
use crate::measured::{self, amount};
use crate::text::{self, count, thousands};
use crate::view::{Condition, View};

/// Whether this section shows that row of `results.csv`.
pub fn shows(run: &Run, row: &ResultRow) -> bool {
    !run.tables.optimize.is_empty()
        && [CHANGED, CHANGED_CALLS, SPEEDUP].contains(&row.metric.as_str())
}

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("What should I ship?");
    for row in &view.run.tables.optimize {
        let fast = Fast { view, row, name: Ending::Fast.system_name(&row.system) };
        section.answer(fast.advice());
        if row.outcome == OptimizeOutcome::Certified {
            fast.warn_of_broken_limits(&mut section);
        }
        if matches!(row.outcome, OptimizeOutcome::Certified | OptimizeOutcome::EnginesOnly) {
            section.add(fast.comparison());
        }
        if row.outcome == OptimizeOutcome::Certified {
            section.aside(fast.certificate());
            section.add(fast.conditions());
        }
        trade_offs::add(&mut section, view, row);
        forms::add(&mut section, view, row);
    }
    section
}

/// A small share as a percentage, with two significant digits, or three from 10%.
fn share(value: f64) -> String {
    let decimals = if value < 0.1 { 1 } else { 2 };
    format!("{}%", text::number(format!("{:.decimals$e}", 100.0 * value).parse().unwrap_or(value)))
}

fn times(speedup: f64) -> String {
    format!("{}×", text::fixed(speedup, 1))
}

/// One system's faster form.
struct Fast<'a> {
    view: &'a View<'a>,
    row: &'a OptimizeRow,
    name: String,
}

impl Fast<'_> {
    fn results(&self, system: &str, metric: &str) -> Vec<&ResultRow> {
        let all = self.view.run.tables.results.iter();
        let own =
            Vec::from_iter(all.filter(|own| own.cell.system == system && own.metric == metric));
        own.iter().copied().filter(|row| row.cell.backend == own[0].cell.backend).collect()
    }

    fn clean(&self, system: &str, metric: &str) -> Option<&ResultRow> {
        self.results(system, metric).into_iter().find(|row| row.cell.condition == CLEAN)
    }

    fn advice(&self) -> String {
        let OptimizeRow { system, backend, max_changed, groups, .. } = self.row;
        let (file, limit) = (Ending::Fast.file_name(system), share(*max_changed));
        let speedup = self.clean(&self.name, SPEEDUP).map_or(Interval::UNDEFINED, |row| row.figure);
        let speed =
            format!("{} times as fast as {system} on {backend}", text::fixed(speedup.value, 1));
        let faster = format!("Ship `{file}`: it is {speed}");
        match self.row.outcome {
            OptimizeOutcome::Certified | OptimizeOutcome::EnginesOnly
                if speedup.value < LEAST_SPEEDUP =>
            {
                format!(
                    "Keep {system} as it is: `{file}` was faster on the tuning split, but on the scored split it is only {speed}."
                )
            }
            OptimizeOutcome::Certified
                if self.broken_limits().iter().any(|(row, ..)| row.cell.condition == CLEAN) =>
            {
                format!(
                    "Do not ship `{file}` yet. It is {speed}, but changes too many answers on the scored split."
                )
            }
            OptimizeOutcome::Certified => {
                let changed = |metric: &str, noun: &str| {
                    let row = self.clean(&self.name, metric)?;
                    let changed = (row.figure.value * row.n as f64).round() as usize;
                    Some(format!("{} of {}", thousands(changed), count(row.n, noun)))
                };
                let seen = [changed(CHANGED, "answer"), changed(CHANGED_CALLS, "call")];
                let seen = Vec::from_iter(seen.into_iter().flatten()).join(", and ");
                format!(
                    "{faster}. On audio like the tuning split's it changes at most {limit} of the answers, with 95% confidence. On the scored split's clean audio it changed {seen}."
                )
            }
            OptimizeOutcome::EnginesOnly => {
                format!(
                    "{faster}. Only its engines differ, so its scores are the same but for rounding."
                )
            }
            OptimizeOutcome::NothingHelps => format!(
                "Ship {system} as it is: nothing that was tried is faster and changes at most {limit} of its answers. `{file}` is the original."
            ),
            OptimizeOutcome::TooLittleData => {
                // Rounded up, so that the limit which it names will do.
                let possible = self.row.possible_limit.map(|limit| (limit * 1e3).ceil() / 1e3);
                let other =
                    possible.map(|limit| format!(", or set `max_changed = {limit}` or more"));
                format!(
                    "There is too little data to make {system} faster: a limit of {limit} needs about {} to tune on, and there are {}. Add recordings, which need no labels{}. `{file}` is the original.",
                    count(self.row.groups_needed.unwrap_or(0), "recording group"),
                    thousands(*groups),
                    other.unwrap_or_default()
                )
            }
        }
    }

    /// Each share of changes, with its limit and what it counts.
    fn limits(&self) -> Vec<(&'static str, f64, &'static str)> {
        let limits = [
            (CHANGED, self.row.bound, "answers"),
            (CHANGED_CALLS, self.row.bound_for_calls, "calls"),
        ];
        limits
            .into_iter()
            .filter_map(|(metric, limit, noun)| Some((metric, limit?, noun)))
            .collect()
    }

    /// Each share that is significantly above its limit, with that limit and what it counts; the worst first.
    fn broken_limits(&self) -> Vec<(&ResultRow, f64, &'static str)> {
        let mut broken = Vec::new();
        for (metric, limit, noun) in self.limits() {
            let rows =
                self.results(&self.name, metric).into_iter().filter(|row| row.figure.lo > limit);
            broken.extend(rows.map(|row| (row, limit, noun)));
        }
        broken.sort_by(|a, b| (b.0.figure.value / b.1).total_cmp(&(a.0.figure.value / a.1)));
        broken
    }

    fn warn_of_broken_limits(&self, section: &mut Section) {
        let broken = self.broken_limits();
        let items = broken.iter().map(|(row, limit, noun)| {
            let (condition, changed) = (Condition::of(&row.cell).label(), share(row.figure.value));
            format!(
                "{condition}: {changed} of the {noun} changed, against a limit of {}",
                share(*limit)
            )
        });
        let name = &self.name;
        if broken.iter().any(|(row, ..)| row.cell.condition == CLEAN) {
            let text = format!(
                "{name} exceeds its limit on the scored split, whose audio must differ from the tuning split's. Tune on audio like that which it will score."
            );
            section.failure(text).list(items, "results.csv");
        } else if !broken.is_empty() {
            let text = format!(
                "The bound on {name} is for clean audio, and does not survive every condition."
            );
            section.caution(text).list(items, "results.csv");
        }
    }

    fn comparison(&self) -> Table {
        let metric = self.view.metric();
        let mut header = vec!["System".to_owned(), "Speed-up".to_owned(), "Start-up, s".to_owned()];
        header.extend(self.limits().iter().map(|(.., noun)| format!("Changed {noun}")));
        header.extend(metric.map(|metric| metric.title.clone()));
        let row = |(system, start_up): (&String, Option<f64>)| {
            let figure = |metric: &str| self.clean(system, metric).map(|row| &row.figure);
            let mut entries = vec![
                self.view.system_entry(system),
                measured::entry(figure(SPEEDUP).or(Some(&Interval::value_only(1.0))), times),
                Entry::number(amount(start_up.unwrap_or(f64::NAN))),
            ];
            entries.extend(
                self.limits().iter().map(|(metric, ..)| measured::entry(figure(metric), share)),
            );
            entries.extend(metric.map(|metric| Entry::figure(figure(&metric.name))));
            entries
        };
        let systems = [
            (&self.name, self.row.fast_start_up_seconds),
            (&self.row.system, self.row.start_up_seconds),
        ];
        Table::new(format!("{} against the original", self.name), header, systems.map(row), "results.csv")
            .caption("On the scored split's clean audio, with 95% intervals. The speed-up is measured from files to scores on this machine, after start-up.")
            .headline(true)
    }

    fn certificate(&self) -> String {
        let row = self.row;
        let number = |value: Option<usize>| thousands(value.unwrap_or(0));
        let mut text = format!(
            "The bound rests on {} that took no part in the choice. There {} of {} changed, which certifies {}.",
            count(row.certifying_groups, "recording group"),
            number(row.changed),
            count(row.rows.unwrap_or(0), "answer"),
            share(row.max_changed),
        );
        let call = match row.background.as_str() {
            "" => "an answer that names any class".to_owned(),
            background => format!("any answer but {background}"),
        };
        match row.bound_for_calls {
            Some(bound) if bound < 1.0 => {
                text += &format!(
                    " Of the original's {}, {} changed, which certifies {}. A call is {call}.",
                    count(row.calls.unwrap_or(0), "call"),
                    number(row.changed_calls),
                    share(bound)
                )
            }
            Some(_) => {
                text += &format!(
                    " The original made no call there, so nothing is known of its calls. A call is {call}."
                )
            }
            None => {}
        }
        text + &format!(" The search took {} s.", amount(row.search_seconds))
    }

    /// Empty if there is only clean audio.
    fn conditions(&self) -> Table {
        let (limits, all) = (self.limits(), self.results(&self.name, CHANGED));
        let row = |changed: &&ResultRow| {
            let figure = |metric: &str| {
                let rows = self.results(&self.name, metric).into_iter();
                rows.filter(|own| own.cell == changed.cell).map(|own| own.figure).next()
            };
            let judged =
                Vec::from_iter(limits.iter().map(|(metric, limit, _)| (figure(metric), *limit)));
            let any = |end: fn(Interval) -> f64| {
                judged.iter().any(|(figure, limit)| figure.is_some_and(|own| end(own) > *limit))
            };
            let verdict = match () {
                () if any(|figure| figure.lo) => Entry::text("broken").bad_if(true),
                () if any(|figure| figure.value) => Entry::text("exceeded, but not significantly"),
                () => Entry::text("kept"),
            };
            let figures = judged.iter().map(|(figure, _)| measured::entry(figure.as_ref(), share));
            let label = Entry::text(Condition::of(&changed.cell).label());
            [label].into_iter().chain(figures).chain([verdict]).collect()
        };
        let header = limits
            .iter()
            .map(|(_, limit, noun)| format!("Changed {noun} (limit {})", share(*limit)));
        let header =
            ["Condition".to_owned()].into_iter().chain(header).chain(["The limit is".to_owned()]);
        let rows = all.iter().filter(|_| all.len() > 1).map(row);
        Table::new(format!("{} in each condition", self.name), header, rows, "results.csv")
            .caption("Answers are compared with the original's on the same altered audio. A limit is broken if the whole interval is above it.")
    }
}
