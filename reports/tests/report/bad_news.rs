//! No failure and no significant loss is missing from the top of the page or of `summary.md`, however
//! many there are.

use chorus_record::*;

use crate::made_up::{self, clean, numbered};
use crate::{assert_says, said, text, written};

const METRICS: [&str; 6] =
    ["accuracy", "macro_f1", "macro_precision", "macro_recall", "mcc", "macro_ap"];

/// A run of these systems and six metrics, on clean audio and with no further table.
fn plain(systems: &[String]) -> Run {
    let mut info = made_up::run(systems, &["ort"], &numbered("c", 2)).info;
    let metric = |name: &str| MetricInfo {
        name: name.into(),
        title: Metric::from_name(name).unwrap().title(),
        higher_is_better: true,
    };
    info.metrics = METRICS.map(metric).into();
    let mut run = Run { info, ..Run::default() };
    for system in systems {
        run.tables.results.extend(METRICS.map(|metric| ResultRow {
            cell: clean(system),
            metric: metric.into(),
            figure: made_up::figure(0.7),
            ..ResultRow::default()
        }));
    }
    run
}

fn in_sentence(metric: &str) -> String {
    let title = Metric::from_name(metric).unwrap().title();
    if metric == "mcc" { title } else { title[..1].to_lowercase() + &title[1..] }
}

/// Checks the findings of the page, of `summary.md` and of the job summary. `good_news` must follow all of `bad_news`.
#[track_caller]
fn assert_opens_with(run: &Run, bad_news: &[String], good_news: &str) {
    let folder = written(run);
    let tops = [("report.html", "<nav"), ("summary.md", "\n## "), ("ci/step-summary.md", "\n## ")];
    for (file, end) in tops {
        let whole = text(&folder, file);
        let top = whole.split(end).next().unwrap();
        let (before, _) = top.split_once(good_news).unwrap_or_else(|| panic!("{file}: {top}"));
        for news in bad_news {
            assert!(before.contains(news), "`{news}` is not at the top of {file}:\n{top}");
        }
    }
}

fn gate(number: usize, system: &str, metric: &str, value: f64, limit: f64) -> GateRow {
    GateRow {
        gate: number,
        cell: clean(system),
        metric: metric.into(),
        rule: GateRule::Min,
        limit,
        figure: made_up::figure(value),
        verdict: if value < limit { Verdict::Fail } else { Verdict::Pass },
        ..GateRow::default()
    }
}

#[test]
fn every_failed_check_of_every_gate_is_named_and_is_in_the_table() {
    let systems = numbered("model-", 30);
    let (mut run, mut failures) = (plain(&systems), Vec::new());
    for (number, metric) in (1..=12).zip(METRICS.iter().cycle()) {
        for (place, system) in systems.iter().enumerate() {
            // The first 60 rows pass.
            let fails = number > 2 && place % 3 == number % 3;
            let value = if fails { number as f64 / 100.0 } else { 0.7 };
            run.tables.gates.push(gate(number, system, metric, value, 0.5));
            let metric = in_sentence(metric);
            failures.extend(fails.then(|| format!("{system}'s {metric} is {value:.3}")));
        }
    }
    failures.push("10 of 12 gates failed".into());
    assert_opens_with(&run, &failures, "The data is synthetic");
    let page = text(&written(&run), "report.html");
    assert_eq!(page.matches("<span class=\"bad\">FAIL</span>").count(), 100);
    assert_says(&run, &["✗ Gate 12 failed in 10 of its 30 checks", "and 5 more in gates.csv"]);
}

#[test]
fn a_failure_shows_its_shortfall_and_an_improvement_is_not_called_worse() {
    let mut run = plain(&numbered("model-", 1));
    let better = Interval { value: -0.037, lo: -0.06, hi: -0.01 };
    run.tables.gates = vec![
        gate(1, "model-1", "accuracy", 0.80095, 0.801),
        GateRow { rule: GateRule::MaxDrop, figure: better, ..gate(2, "model-1", "mcc", 1.0, 0.02) },
    ];
    assert_says(
        &run,
        &["accuracy is 0.80095", "0.00005 below the minimum of 0.801", "better by 0.037"],
    );
    assert!(!said(&run).contains("worse by"));
}

#[test]
fn every_loss_since_an_earlier_run_comes_before_the_gains() {
    let systems = numbered("model-", 25);
    let (mut run, mut losses) = (plain(&systems), Vec::new());
    let paired = |change: FigureChange| {
        let value = if change == FigureChange::Worse { -0.1 } else { 0.1 };
        let PairedTest { difference, p_adjusted, .. } = made_up::test(value, true);
        PairedChange { before: 0.5, after: 0.5 + value, difference, p_adjusted, change }
    };
    for (place, row) in run.tables.results.iter().enumerate() {
        let (cell, metric) = (row.cell.clone(), row.metric.clone());
        let change = if place % 5 < 3 { FigureChange::Worse } else { FigureChange::Better };
        let (class, slice) = (format!("bird{place}"), format!("wood{place}"));
        if change == FigureChange::Worse {
            losses.push(format!("{}'s {} fell", cell.system, in_sentence(&metric)));
            losses.extend([format!("class {class},"), format!("site = {slice},")]);
        }
        let paired = paired(change);
        let PairedChange { before, after, difference, p_adjusted, .. } = paired;
        run.tables.differences.push(DifferenceRow {
            cell: cell.clone(),
            metric: metric.clone(),
            before,
            after,
            difference,
            p_adjusted,
            change,
            ..DifferenceRow::default()
        });
        run.tables.class_differences.push(ClassDifferenceRow {
            cell: cell.clone(),
            class,
            metric: "recall".into(),
            paired: paired.clone(),
            support: 200,
        });
        let column = "site".into();
        let row = SliceDifferenceRow { cell, column, slice, metric, paired, n: 200 };
        run.tables.slice_differences.push(row);
    }
    assert_opens_with(&run, &losses, "got significantly better");
}

#[test]
fn a_small_class_that_is_lost_whole_is_bad_news_without_a_significant_test() {
    let mut run = plain(&numbered("model-", 1));
    let (cell, change) = (clean("model-1"), FigureChange::Unclear);
    run.tables.differences.push(DifferenceRow { change, ..DifferenceRow::default() });
    for (class, support) in [("heron", 8), ("wren", 1)] {
        let difference = Interval::value_only(-1.0);
        run.tables.class_differences.push(ClassDifferenceRow {
            cell: cell.clone(),
            class: class.into(),
            metric: "recall".into(),
            paired: PairedChange { before: 1.0, after: 0.0, difference, p_adjusted: 0.1, change },
            support,
        });
    }
    assert_says(
        &run,
        &["✗ For the class heron, recall fell from 8 of 8 to 0 of 8 clips", "• For the class wren"],
    );
}

#[test]
fn an_ablation_weighs_every_metric_and_condition() {
    let mut run = plain(&["team".into()]);
    let members = numbered("member", 12).into_iter().map(|name| (VariantKind::LeftOut, name));
    for (kind, part) in members.chain([(VariantKind::RuleOff, "smooth".into())]) {
        for (metric, condition) in METRICS.iter().flat_map(|own| [(*own, CLEAN), (*own, "pink")]) {
            let test = match (&*part, metric, condition) {
                ("smooth", "macro_ap", CLEAN) => made_up::test(-0.05, true),
                ("member1", "macro_f1", CLEAN) => {
                    PairedTest { p_value: 0.01, ..made_up::test(-0.05, false) }
                }
                ("member1" | "member2" | "smooth", ..) => made_up::test(0.01, false),
                (_, _, condition) => {
                    PairedTest { p_adjusted: 0.002, ..made_up::test(0.2, condition == "pink") }
                }
            };
            let variant = format!("without {part}");
            let (condition, snr_db) = (condition.into(), (condition != CLEAN).then_some(0.0));
            run.tables.ablation.push(AblationRow {
                cell: Cell { condition, snr_db, ..clean(&variant) },
                ensemble: "team".into(),
                kind,
                variant,
                metric: metric.into(),
                test,
                part: part.clone(),
            });
        }
    }
    let losses = (3..=12).map(|member| {
        format!(
            "Without member{member}, accuracy in pink noise at 0 dB SNR is higher by 0.200 \
             (95% interval 0.100–0.300, p = 0.002). It is also significantly better by macro F1, \
             macro precision, macro recall, MCC, macro AP"
        )
    });
    assert_opens_with(&run, &losses.collect::<Vec<_>>(), "team needs the rule");
    assert_says(
        &run,
        &[
            "team needs the rule `smooth`. It may need member1.",
            "It can drop member2 with no significant loss.",
            "on clean audio is lower by 0.050",
        ],
    );
}

#[test]
fn every_system_that_misses_a_time_limit_comes_before_those_that_fit() {
    let systems = numbered("model-", 70);
    let mut run = plain(&systems);
    for (place, system) in systems.iter().enumerate() {
        let minutes = if place < 62 { 2.3 } else { 14.0 };
        run.tables.time_limit.push(TimeLimitRow {
            setup: Setup { system: system.clone(), backend: "ort".into(), batch: 1, threads: 2 },
            recordings: 100,
            recording_minutes: 10.0,
            cores: 2,
            limit_minutes: 10.0,
            start_up_seconds: 1.0,
            minutes: Interval::value_only(minutes),
            margin_minutes: 10.0 - minutes,
            verdict: if minutes < 10.0 {
                TimeLimitVerdict::Fits
            } else {
                TimeLimitVerdict::TooSlow
            },
        });
    }
    run.info.busy_cores = Some(1.5);
    let late = systems[62..].iter().map(|system| format!("{system} takes 14.0 minutes, 4.00 more"));
    assert_opens_with(&run, &late.collect::<Vec<_>>(), "62 of 70 systems would finish");
    assert_opens_with(&run, &["The machine was busy".into()], "would not finish");
    assert_says(&run, &["takes 2.30 of the 10 minutes allowed"]);
    assert_eq!(text(&written(&run), "report.html").matches("<span class=\"bad\">").count(), 8);
}

#[test]
fn what_every_model_says_of_a_tone_stays_out_of_the_summary() {
    let folder = written(&made_up::small());
    let remark = "given only “silence”";
    assert!(text(&folder, "report.html").split("<nav").nth(1).unwrap().contains(remark));
    assert!(!text(&folder, "summary.md").contains(remark));
}
