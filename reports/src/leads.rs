//! Which leads the paired tests support, and the words for them.

use chorus_record::{Interval, MetricInfo, PairedTest, StandingRow, SweepComparisonRow};

use crate::findings::Importance;
use crate::text::{self, names, p_phrase, score};
use crate::view::{Condition, ScoredSystem, View, distinct};

/// The test of one system against another.
#[derive(Clone, Copy)]
pub struct Lead<'a> {
    pub rival: &'a str,
    pub test: &'a PairedTest,
    /// Whether the rival is the one behind.
    pub is_ahead: bool,
}

impl Lead<'_> {
    pub fn is_supported(&self) -> bool {
        self.is_ahead && self.test.supported
    }
}

/// A pair's systems with their engines, the one ahead first.
type Pair<'a> = ([(&'a str, &'a str); 2], &'a PairedTest);

fn leads_of<'a>(scored: &ScoredSystem, pairs: impl Iterator<Item = Pair<'a>>) -> Vec<Lead<'a>> {
    let lead = |(sides, test): Pair<'a>| {
        let own = sides.iter().position(|(system, backend)| scored.is(system, backend))?;
        Some(Lead { rival: sides[1 - own].0, test, is_ahead: own == 0 })
    };
    pairs.filter_map(lead).collect()
}

impl<'a> View<'a> {
    /// A system's tests against each of the others in one condition.
    pub fn leads(
        &self,
        scored: &ScoredSystem,
        condition: Condition,
        metric: &str,
    ) -> Vec<Lead<'a>> {
        let pairs = self.comparisons(condition, metric).into_iter().map(|row| {
            let ahead = (&*row.cell.system, &*row.cell.backend);
            ([ahead, (&*row.other_system, &*row.other_backend)], &row.test)
        });
        leads_of(scored, pairs)
    }

    pub fn sweep_comparisons(&self, sweep: &str, metric: &str) -> Vec<&'a SweepComparisonRow> {
        // The mean of a run's only sweep is tested under that sweep's name.
        let sweep = if let [only] = &self.sweeps[..] { only.name } else { sweep };
        let rows = self.run.tables.sweep_comparisons.iter();
        rows.filter(|row| row.sweep == sweep && row.metric == metric).collect()
    }

    /// The same as [`leads`](Self::leads) for the mean score across a sweep.
    pub fn sweep_leads(&self, scored: &ScoredSystem, sweep: &str, metric: &str) -> Vec<Lead<'a>> {
        let pairs = self.sweep_comparisons(sweep, metric).into_iter().map(|row| {
            ([(&*row.system, &*row.backend), (&*row.other_system, &*row.other_backend)], &row.test)
        });
        leads_of(scored, pairs)
    }

    /// Whether tests rule `system` out as the best on clean audio. A run without standings has only its pairs.
    pub fn is_ruled_out(&self, scored: &ScoredSystem, metric: &str) -> bool {
        let by_standing =
            |row: &StandingRow| row.ruled_out && row.metric == metric && scored.owns(&row.cell);
        let by_pair = |lead: &Lead| !lead.is_ahead && lead.test.supported;
        match &self.run.tables.standings[..] {
            [] => self.leads(scored, Condition::CLEAN, metric).iter().any(by_pair),
            standings => standings.iter().any(by_standing),
        }
    }

    /// Which system is best answers a suite's question, unless the suite asks a narrower one.
    pub fn ranking_importance(&self) -> Importance {
        let tables = &self.run.tables;
        let others = [
            tables.gates.len(),
            tables.differences.len(),
            tables.ablation.len(),
            tables.optimize.len(),
            tables.latency.len(),
            tables.throughput.len(),
        ];
        if others.iter().all(|rows| *rows == 0) { Importance::Answer } else { Importance::Detail }
    }
}

/// Whether a system's lead over every other is supported, which is what bold type means.
pub fn leads_all(leads: &[Lead]) -> bool {
    !leads.is_empty() && leads.iter().all(Lead::is_supported)
}

/// A sentence on how far the tests support a lead. `whose` is `Its` or a name's possessive.
/// `is_whole` tells that `leads` cover every other system.
pub fn significance(whose: &str, leads: &[Lead], is_whole: bool) -> String {
    let (clear, close): (Vec<&Lead>, Vec<&Lead>) =
        leads.iter().partition(|lead| lead.is_supported());
    let rivals = |leads: &[&Lead]| names(distinct(leads.iter().map(|lead| lead.rival)));
    // The p-value that lies nearest to the other verdict speaks for its group.
    let p = |leads: &[&Lead], pick: fn(f64, f64) -> f64, rest: &str| {
        let p = leads.iter().map(|lead| lead.test.p_adjusted).fold(f64::NAN, pick);
        let is_bound = leads.len() > 1 && (0.001..0.995).contains(&p);
        p_phrase(p) + if is_bound { rest } else { "" }
    };
    let (highest, lowest) = (p(&clear, f64::max, " or less"), p(&close, f64::min, " or more"));
    match (&clear[..], &close[..]) {
        ([], []) => "No paired test backs this ranking.".into(),
        ([_, _, ..], []) if is_whole => {
            format!("{whose} lead over every other system is significant ({highest}).")
        }
        (_, []) => format!("{whose} lead over {} is significant ({highest}).", rivals(&clear)),
        ([], _) => format!("{whose} lead over {} is not significant ({lowest}).", rivals(&close)),
        _ => format!(
            "{whose} lead is significant over {}, but not over {} ({lowest}).",
            rivals(&clear),
            rivals(&close)
        ),
    }
}

/// A difference without its sign, with the interval's ends to match.
pub fn size_of(&Interval { value, lo, hi }: &Interval) -> Interval {
    if value < 0.0 {
        Interval { value: -value, lo: -hi, hi: -lo }
    } else {
        Interval { value, lo, hi }
    }
}

/// `0.052 (95% interval 0.021–0.083, p = 0.001)`, without the difference's sign.
pub fn tested_size(test: &PairedTest) -> String {
    let size = size_of(&test.difference);
    match text::interval(&size).as_str() {
        "" => score(size.value),
        interval => {
            format!(
                "{} (95% interval {interval}, {})",
                score(size.value),
                p_phrase(test.p_adjusted)
            )
        }
    }
}

/// What a paired test says of its first system.
#[derive(Clone, Copy, PartialEq)]
pub enum TestOutcome {
    Better,
    Worse,
    Unclear,
}

impl TestOutcome {
    pub fn of(test: &PairedTest, metric: &MetricInfo) -> Self {
        match (test.supported, metric.direction().merit(test.difference.value) > 0.0) {
            (false, _) => Self::Unclear,
            (true, true) => Self::Better,
            (true, false) => Self::Worse,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Unclear => "not significant",
        }
    }
}
