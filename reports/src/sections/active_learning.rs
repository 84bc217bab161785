//! What each way of picking clips to label finds.

use chorus_record::{ENRICHMENT, Interval, ResultRow, RoundRow, Run};

use crate::chart::{Axis, LegendKey, Look, Plot, Series, Trace, XyChart};
use crate::document::{Block, Entry, Section, Table};
use crate::text::{self, fixed};
use crate::view::{View, grouped};

struct Strategy<'a> {
    key: LegendKey,
    rounds: Vec<&'a RoundRow>,
    results: Vec<&'a ResultRow>,
}

/// Whether this section shows a row of `results.csv`.
pub fn shows(run: &Run, row: &ResultRow) -> bool {
    run.tables.rounds.iter().any(|round| round.system == row.cell.system)
}

pub fn section(view: &View) -> Section {
    let (mut section, tables) = (Section::summarised("Active learning"), &view.run.tables);
    let strategies = grouped(&tables.rounds, |row| &*row.system).into_iter().enumerate().map(
        |(place, (name, rounds))| Strategy {
            key: LegendKey::new(name, Look::new(place, place)),
            rounds,
            results: tables.results.iter().filter(|row| row.cell.system == name).collect(),
        },
    );
    let strategies: Vec<Strategy> = strategies.collect();
    if strategies.is_empty() {
        return section;
    }
    let is_for_labels = view.run.info.suite["active_learning"]["mode"] == "label";
    section.answer(finding(&strategies, if is_for_labels { "f1" } else { ENRICHMENT }));
    section.add(Block::Paragraph(method(view.run)));
    section.add(table(&strategies));

    let measures = [
        ("found", "Positives found"),
        ("new_found", "Positives found in the round"),
        (ENRICHMENT, "Enrichment"),
        ("f1", "F1 on held-out clips"),
    ];
    let panels = measures
        .into_iter()
        .filter(|(measure, _)| strategies[0].last(measure).is_some())
        .map(|(measure, title)| {
            XyChart::new(
                "",
                Axis::linear("Round").including([0.0]),
                Axis::linear(title).including([0.0]),
                strategies.iter().map(|strategy| strategy.series(measure)),
            )
        });
    let caption = "Lines are means over the seeds, and bands one standard deviation either side. A seed that has stopped keeps its last figures.";
    section.add(
        Plot::new("active-learning", "Round by round", caption)
            .legend(strategies.iter().map(|strategy| strategy.key.clone()))
            .panels(panels),
    );
    section
}

impl Strategy<'_> {
    fn last(&self, measure: &str) -> Option<&RoundRow> {
        self.rounds.iter().rfind(|row| row.measure == measure).copied()
    }

    fn result(&self, metric: &str) -> Option<&Interval> {
        self.results.iter().find(|row| row.metric == metric).map(|row| &row.figure)
    }

    fn series(&self, measure: &str) -> Series {
        let rows = self
            .rounds
            .iter()
            .filter(|row| row.measure == measure && (row.round > 0 || measure != "new_found"));
        let point = |row: &&RoundRow| {
            (
                row.round as f64,
                Interval {
                    value: row.mean,
                    lo: (row.mean - row.sd).clamp(0.0, f64::MAX),
                    hi: row.mean + row.sd,
                },
            )
        };
        Series::new(self.key.look, Trace::Marked, rows.map(point))
    }

    /// Over the seeds, at the last round.
    fn mean(&self, measure: &str) -> String {
        self.last(measure).map_or(text::NO_VALUE.into(), |row| text::roughly(row.mean))
    }

    /// `mean ± SD` at the last round.
    fn spread(&self, measure: &str) -> String {
        match self.last(measure) {
            Some(row) if row.sd > 0.0 => format!("{} ± {}", fixed(row.mean, 1), fixed(row.sd, 1)),
            Some(row) => text::number(row.mean),
            None => text::NO_VALUE.into(),
        }
    }
}

fn finding(strategies: &[Strategy], metric: &str) -> String {
    let mut ranked: Vec<(&Strategy, &Interval)> = strategies
        .iter()
        .filter_map(|strategy| Some((strategy, strategy.result(metric)?)))
        .collect();
    ranked.sort_by(|one, other| other.1.value.total_cmp(&one.1.value));
    let Some(((best, figure), rest)) = ranked.split_first() else {
        return "No clip was labelled.".into();
    };
    let close = Vec::from_iter(
        rest.iter()
            .filter(|(_, other)| other.hi >= figure.lo)
            .map(|(strategy, _)| &*strategy.key.label),
    );
    let doubt = match (figure.lo.is_nan(), close.is_empty()) {
        (true, _) => " The seeds are too few or too alike to give an interval.".into(),
        (false, true) => String::new(),
        (false, false) => format!(
            " Its lead over {} is uncertain, as their intervals overlap.",
            text::names(close)
        ),
    };
    let (name, labelled, found) = (&best.key.label, best.mean("labelled"), best.mean("found"));
    let claim = if metric == ENRICHMENT {
        let interval = if figure.lo.is_nan() {
            String::new()
        } else {
            format!(" (95% interval {}–{})", fixed(figure.lo, 1), fixed(figure.hi, 1))
        };
        format!(
            "finds {found} positives among the {labelled} clips that it picks to label. That is {} times as many as random picking would find{interval}",
            fixed(figure.value, 1)
        )
    } else {
        format!("reaches an F1 of {} with {labelled} labels", text::with_interval(figure))
    };
    format!(
        "{} {claim}.{doubt}",
        if rest.is_empty() {
            format!("Picking by {name}")
        } else {
            format!("The best strategy, {name},")
        }
    )
}

fn method(run: &Run) -> String {
    let (suite, rows) = (&run.info.suite["active_learning"], &run.tables.seed_rounds);
    let Some(first) = rows.first() else { return String::new() };
    format!(
        "The true labels stand in for a person. Each of {} starts from {} positives and {} negatives, and labels {} clips a round. \
        The first seed's pool has {}, of which {} are positive. Enrichment is the positives found over those that random picking expects, \
        and the starting clips count in neither. F1 is given as it would be at the pool's share of positives.",
        text::count(rows.iter().map(|row| row.seed).max().unwrap_or(0), "seed"),
        suite["start_positives"],
        suite["start_negatives"],
        suite["batch"],
        text::count(first.pool, "clip"),
        text::percent(first.pool_positives as f64 / first.pool as f64),
    )
}

fn table(strategies: &[Strategy]) -> Table {
    let has_f1 = strategies[0].last("f1").is_some();
    let rows = strategies.iter().map(|strategy| {
        let enrichment =
            strategy.result(ENRICHMENT).map_or(Entry::number(text::NO_VALUE), |figure| Entry {
                detail: if figure.lo.is_nan() {
                    "no interval".into()
                } else {
                    format!("{}–{}", fixed(figure.lo, 1), fixed(figure.hi, 1))
                },
                ..Entry::number(fixed(figure.value, 1))
            });
        let name = Entry { look: Some(strategy.key.look), ..Entry::text(&strategy.key.label) };
        let counts = ["labelled", "found"].map(|measure| Entry::number(strategy.spread(measure)));
        [name]
            .into_iter()
            .chain(counts)
            .chain([enrichment])
            .chain(has_f1.then(|| Entry::figure(strategy.result("f1"))))
            .collect()
    });
    let header = ["Strategy", "Labelled", "Found", "Enrichment", "F1"]
        .into_iter()
        .take(4 + usize::from(has_f1));
    Table::new("After the last round", header, rows, "results.csv")
        .caption("Means over the seeds, ± the standard deviation or with the 95% interval.")
        .headline(true)
}
