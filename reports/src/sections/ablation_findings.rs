//! What an ablation opens with: which members and rules can go, by every metric and in every condition.

use chorus_eval::SIGNIFICANCE;
use chorus_record::{AblationRow, CLEAN, Cell, MetricInfo, PairedTest, VariantKind};

use crate::document::Section;
use crate::leads::{TestOutcome, size_of, tested_size};
use crate::text::{agree, alternatives, count, in_sentence, names, score, with_interval};
use crate::view::{Condition, View, distinct, grouped};

const FILE: &str = "ablation.csv";

/// One test of a system against another.
pub struct Test<'a> {
    pub cell: &'a Cell,
    pub metric: &'a str,
    pub test: &'a PairedTest,
}

/// All the ways in which one system is significantly better than another, or all those in which it is worse.
pub struct Effect {
    /// The place of its first metric among the suite's, which are in order of importance.
    rank: usize,
    size: f64,
    /// `accuracy on clean audio is lower by 0.2`.
    brief: String,
    /// `accuracy in pink noise at 0 dB SNR is lower by 0.2 (…). It is also significantly worse by macro F1`.
    pub words: String,
}

/// Gives the largest difference by the first metric that has `outcome`, and names the other metrics that do.
pub fn effect(view: &View, tests: &[Test], outcome: TestOutcome) -> Option<Effect> {
    let having = |metric: &MetricInfo| {
        let own = tests.iter().filter(|one| one.metric == metric.name);
        Vec::from_iter(own.filter(|one| TestOutcome::of(one.test, metric) == outcome))
    };
    let mut metrics = view.metrics.iter().filter(|metric| !having(metric).is_empty());
    let first = metrics.next()?;
    let (own, size) = (having(first), |one: &Test| one.test.difference.value.abs());
    let largest = own.iter().max_by(|a, b| size(a).total_cmp(&size(b)))?;
    let change = format!(
        "{} {} is {} by",
        in_sentence(&first.title),
        view.setting(Condition::of(largest.cell)),
        if largest.test.difference.value < 0.0 { "lower" } else { "higher" },
    );
    let mut words = format!("{change} {}", tested_size(largest.test));
    let titles: Vec<String> = metrics.map(|metric| in_sentence(&metric.title)).collect();
    let others = [
        (own.len() > 1).then(|| format!("in {}", count(own.len() - 1, "other condition"))),
        (!titles.is_empty()).then(|| format!("by {}", titles.join(", "))),
    ];
    let others: Vec<String> = others.into_iter().flatten().collect();
    if !others.is_empty() {
        words +=
            &format!(". It is also significantly {} {}", outcome.word(), others.join(", and "));
    }
    let rank = view.metrics.iter().position(|metric| metric.name == first.name)?;
    let brief = format!("{change} {}", score(size(largest)));
    Some(Effect { rank, size: size(largest), brief, words })
}

impl Effect {
    /// Whether the `opposite` effect is by a more important metric.
    pub fn is_outweighed_by(&self, opposite: Option<&Self>) -> bool {
        opposite.is_some_and(|opposite| opposite.rank < self.rank)
    }

    /// Its words, and then any `opposite` effect in brief.
    pub fn weighed_against(&self, opposite: Option<&Self>) -> String {
        let but = opposite.map(|opposite| format!(". But {}", opposite.brief));
        format!("{}{}", self.words, but.unwrap_or_default())
    }
}

struct Variant<'a> {
    /// Opens a sentence: `Without the rule smooth`.
    opening: String,
    /// The one member or rule that it lacks, in words.
    lacks: Option<String>,
    loss: Option<Effect>,
    gain: Option<Effect>,
    /// A loss on clean audio that would be significant but for the number of variants.
    possible_loss: Option<String>,
    /// By the first metric on clean audio.
    main_test: Option<&'a PairedTest>,
}

fn possible_loss(view: &View, Test { cell, metric, test }: &Test) -> Option<String> {
    let metric = view.metrics.iter().find(|own| own.name == *metric)?;
    let is_loss = metric.direction().merit(test.difference.value) < 0.0;
    (cell.condition == CLEAN && is_loss && test.p_value < SIGNIFICANCE).then(|| {
        let size = with_interval(&size_of(&test.difference));
        format!("{} on clean audio is worse by {size}", in_sentence(&metric.title))
    })
}

/// `members` are those that were scored alone.
fn variant<'a>(view: &View, rows: &[&'a AblationRow], members: &[&String]) -> Variant<'a> {
    let AblationRow { kind, part, variant: label, .. } = rows[0];
    let lacks = match (kind, members) {
        (VariantKind::LeftOut, _) => Some(part.clone()),
        // Of two members, one alone is the ensemble without the other.
        (VariantKind::Alone, &[one, other]) => Some(if part == one { other } else { one }.clone()),
        (VariantKind::RuleOff, _) if !part.is_empty() => Some(format!("the rule `{part}`")),
        _ => None,
    };
    let opening = match (&lacks, kind) {
        (Some(part), _) => format!("Without {part}"),
        (None, VariantKind::Average) => format!("When the members are {label}"),
        (None, _) => format!("With {label}"),
    };
    let test =
        |row: &&'a AblationRow| Test { cell: &row.cell, metric: &row.metric, test: &row.test };
    let tests: Vec<Test> = rows.iter().map(test).collect();
    let is_main = |one: &&Test| {
        one.cell.condition == CLEAN && view.metric().is_some_and(|main| main.name == one.metric)
    };
    Variant {
        opening,
        lacks,
        loss: effect(view, &tests, TestOutcome::Worse),
        gain: effect(view, &tests, TestOutcome::Better),
        possible_loss: tests.iter().find_map(|one| possible_loss(view, one)),
        main_test: tests.iter().find(is_main).map(|one| one.test),
    }
}

/// A variant's opening words, one of its effects, and any opposite one.
type Told<'a> = (&'a String, &'a Effect, Option<&'a Effect>);

/// A sentence for each effect: by the most important metric first, and then the largest first.
fn sentences(mut effects: Vec<Told<'_>>) -> Vec<String> {
    effects.sort_by(|a, b| a.1.rank.cmp(&b.1.rank).then(b.1.size.total_cmp(&a.1.size)));
    let sentence = |(opening, effect, opposite): Told<'_>| {
        format!("{opening}, {}.", effect.weighed_against(opposite))
    };
    effects.into_iter().map(sentence).collect()
}

pub fn add(section: &mut Section, view: &View, ensemble: &str, rows: &[&AblationRow]) {
    let members = rows.iter().filter(|row| row.kind == VariantKind::Alone).map(|row| &row.part);
    let members = distinct(members);
    let variants = grouped(rows.iter().copied(), |row| row.variant.as_str()).into_iter();
    let variants: Vec<Variant> = variants.map(|(_, own)| variant(view, &own, &members)).collect();

    let gains = variants
        .iter()
        .filter_map(|one| Some((&one.opening, one.gain.as_ref()?, one.loss.as_ref())));
    let (trades, gains): (Vec<_>, Vec<_>) =
        gains.partition(|(_, gain, loss)| gain.is_outweighed_by(*loss));
    if !gains.is_empty() {
        let text = format!(
            "{ensemble} is significantly worse than {} of its {}, by at least one measure:",
            gains.len(),
            count(variants.len(), "variant")
        );
        section.loss(text).list(sentences(gains), FILE);
    }
    if !trades.is_empty() {
        let text = format!(
            "{} {} {ensemble} by one metric, at the cost of another that the suite lists before it:",
            count(trades.len(), "variant"),
            agree(trades.len(), "beats", "beat")
        );
        section.caution(text).list(sentences(trades), FILE);
    }
    add_parts(section, view, ensemble, &variants);
    let others = variants.iter().filter(|variant| variant.lacks.is_none());
    let losses = others.filter_map(|one| Some((&one.opening, one.loss.as_ref()?, None)));
    let losses = sentences(losses.collect());
    if !losses.is_empty() {
        let text = format!(
            "{} {} significantly worse than {ensemble}:",
            count(losses.len(), "other variant"),
            agree(losses.len(), "is", "are")
        );
        section.detail(text).list(losses, FILE);
    }
}

/// What leaving out one member or rule shows of it.
#[derive(Clone, Copy, PartialEq)]
enum Worth {
    Needed,
    Mixed,
    Unsettled,
    Harmful,
    Spare,
}

impl Variant<'_> {
    fn worth(&self) -> Worth {
        match (&self.loss, &self.gain, &self.possible_loss) {
            (Some(_), None, _) => Worth::Needed,
            (Some(_), Some(_), _) => Worth::Mixed,
            (None, Some(_), _) => Worth::Harmful,
            (None, None, Some(_)) => Worth::Unsettled,
            (None, None, None) => Worth::Spare,
        }
    }

    /// What its lack costs. A gain is told among the bad news.
    fn cost(&self, view: &View) -> Option<String> {
        let cost = match (&self.loss, &self.possible_loss) {
            (Some(loss), _) => loss.words.clone(),
            (None, Some(loss)) => format!("{loss}. Among so many variants, that could be chance"),
            (None, None) if self.gain.is_some() => return None,
            (None, None) => format!(
                "{} on clean audio changes by {}",
                in_sentence(&view.metric()?.title),
                with_interval(&self.main_test?.difference)
            ),
        };
        Some(format!("{}, {cost}.", self.opening))
    }
}

fn add_parts(section: &mut Section, view: &View, ensemble: &str, variants: &[Variant]) {
    let (mut verdicts, mut costs) = (Vec::new(), Vec::new());
    for worth in [Worth::Needed, Worth::Mixed, Worth::Unsettled, Worth::Harmful, Worth::Spare] {
        let own = variants.iter().filter(|one| one.lacks.is_some() && one.worth() == worth);
        costs.extend(own.clone().filter_map(|one| one.cost(view)));
        let parts: Vec<&str> = own.filter_map(|one| one.lacks.as_deref()).collect();
        let subject = if verdicts.is_empty() { ensemble } else { "It" };
        verdicts.push(match worth {
            _ if parts.is_empty() => continue,
            Worth::Needed => format!("{subject} needs {}.", names(parts)),
            Worth::Mixed => {
                format!(
                    "{subject} gains by one measure and loses by another from {}.",
                    names(parts)
                )
            }
            Worth::Unsettled => format!("{subject} may need {}.", names(parts)),
            Worth::Harmful => format!("{subject} does better if it drops {}.", alternatives(parts)),
            Worth::Spare => {
                format!("{subject} can drop {} with no significant loss.", alternatives(parts))
            }
        });
    }
    if !verdicts.is_empty() {
        section.answer(verdicts.join(" ")).list(costs, FILE);
    }
}
