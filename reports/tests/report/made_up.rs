//! Runs whose figures come from formulas. Later systems score higher.

use chorus_core::{Matrix, Probabilities, Task};
use chorus_record::*;

pub const LEVELS: [f64; 7] = [30.0, 20.0, 15.0, 10.0, 5.0, 0.0, -5.0];
const CLIPS: usize = 72;

pub fn numbered(stem: &str, count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("{stem}{number}")).collect()
}

pub fn figure(value: f64) -> Interval {
    Interval { value, lo: value * 0.8, hi: value + (1.0 - value) * 0.15 }
}

pub fn test(value: f64, supported: bool) -> PairedTest {
    let (margin, p_value) = if supported { (value.abs() / 2.0, 1e-5) } else { (0.3, 0.3) };
    let difference = Interval { value, lo: value - margin, hi: value + margin };
    PairedTest { difference, p_value, p_adjusted: p_value * 2.0, supported }
}

pub fn clean(system: &str) -> Cell {
    Cell { system: system.into(), backend: "ort".into(), condition: CLEAN.into(), snr_db: None }
}

/// Three systems and five classes.
pub fn small() -> Run {
    run(&numbered("model-", 3), &["ort"], &numbered("class ", 5))
}

/// A run with rows in every table.
pub fn run(systems: &[String], backends: &[&str], classes: &[String]) -> Run {
    let mut run = Run {
        info: info(systems, backends, classes.len()),
        media: media(&systems[0], classes),
        ..Run::default()
    };
    let unit = |clip: usize| Unit {
        file: format!("clip {clip}.wav"),
        window: None,
        group: format!("g{}", clip / 2),
        labels: vec![clip % classes.len()],
    };
    run.scores = Scores {
        classes: classes.to_vec(),
        units: (0..CLIPS).map(unit).collect(),
        ..Scores::default()
    };
    let skill = |index: usize| 0.3 + 0.4 * (index + 1) as f64 / systems.len() as f64;
    for (index, system) in systems.iter().enumerate() {
        for backend in backends {
            let clean = Cell {
                system: system.clone(),
                backend: (*backend).into(),
                condition: CLEAN.into(),
                snr_db: None,
            };
            add_conditions(&mut run, &clean, skill(index));
            add_classes(&mut run.tables, &clean, skill(index), classes);
            add_diagnostics(&mut run.tables, &clean, skill(index), &classes[0]);
            run.tables.comparisons.extend(systems[..index].iter().enumerate().map(
                |(rival, name)| {
                    let (value, supported) = (skill(index) - skill(rival), index - rival > 1);
                    let (difference, p_value) = (
                        Interval { value, lo: value - 0.15, hi: value + 0.15 },
                        if supported { 0.0004 } else { 0.2 },
                    );
                    let (cell, other_system, other_backend) =
                        (clean.clone(), name.clone(), clean.backend.clone());
                    ComparisonRow {
                        cell,
                        other_system,
                        other_backend,
                        metric: "accuracy".into(),
                        test: PairedTest {
                            difference,
                            p_value,
                            p_adjusted: p_value * 3.0,
                            supported,
                        },
                    }
                },
            ));
        }
    }
    run.tables.clips.extend(run.scores.units.iter().enumerate().map(|(clip, unit)| ClipRow {
        file: unit.file.clone(),
        flags: if clip == 3 { "clipped: 2% of samples at full scale" } else { "" }.into(),
        leak: if clip < 31 { "shares its group with train" } else { "" }.into(),
        ..ClipRow::default()
    }));
    run
}

fn info(systems: &[String], backends: &[&str], classes: usize) -> RunInfo {
    let metric = |name: &str, title: &str| MetricInfo {
        name: name.into(),
        title: title.into(),
        higher_is_better: true,
    };
    let noisy = |name: &'static str| {
        LEVELS.map(|level| ConditionInfo {
            hash: String::new(),
            name: name.into(),
            snr_db: Some(level),
            point: Some(SweepPoint {
                sweep: name.into(),
                axis: "SNR (dB)".into(),
                unit: "dB".into(),
                level,
            }),
        })
    };
    let plain = |name: &str| ConditionInfo { name: name.into(), ..ConditionInfo::default() };
    let engine = |name: &&str| EngineInfo {
        name: (*name).into(),
        description: "A made-up engine.".into(),
        version: "1.0".into(),
        ..EngineInfo::default()
    };
    let (name, task) = ("made-up calls".into(), Some(Task::Multiclass));
    RunInfo {
        format_version: FORMAT_VERSION,
        title: "Made-up figures in white and pink noise".into(),
        started: "2026-01-02T03:04:05Z".into(),
        resamples: 1000,
        repeats: 1,
        dataset: DatasetInfo {
            name,
            task,
            synthetic: true,
            clips: CLIPS,
            groups: CLIPS / 2,
            classes,
            leaked_clips: 31,
            ..DatasetInfo::default()
        },
        systems: systems
            .iter()
            .map(|name| SystemInfo {
                name: name.clone(),
                summary: "16 kHz, 64 log-mels".into(),
                ..SystemInfo::default()
            })
            .collect(),
        engines: backends.iter().map(engine).collect(),
        metrics: vec![metric("accuracy", "Accuracy"), metric("macro_f1", "Macro F1")],
        conditions: [plain(CLEAN)]
            .into_iter()
            .chain(noisy("white"))
            .chain(noisy("pink"))
            .chain([plain("field chain")])
            .collect(),
        warnings: vec!["clip 7.wav is cut short".into()],
        ..RunInfo::default()
    }
}

fn add_conditions(run: &mut Run, clean: &Cell, skill: f64) {
    let Run { info, tables, scores, .. } = run;
    for ConditionInfo { name, snr_db, .. } in &info.conditions {
        let cell = Cell { condition: name.clone(), snr_db: *snr_db, ..clean.clone() };
        let kept = snr_db.map_or(if name == CLEAN { 1.0 } else { 0.8 }, |snr_db| {
            1.0 / (1.0 + ((10.0 - snr_db) / 5.0).exp())
        });
        let flips = (name != CLEAN).then_some(("flip_rate", 1.0 - kept));
        for (metric, value) in
            [("accuracy", skill * kept), ("macro_f1", skill * kept * 0.9)].into_iter().chain(flips)
        {
            tables.results.push(ResultRow {
                cell: cell.clone(),
                metric: metric.into(),
                figure: figure(value),
                n: CLIPS,
                ..ResultRow::default()
            });
        }
        if let Some(snr_db) = *snr_db {
            let (model, condition, median_snr_db) =
                (cell.system.clone(), name.clone(), snr_db - 3.0);
            tables.band_snr.push(BandSnrRow {
                model,
                condition,
                snr_db,
                low_hz: 0.0,
                high_hz: 8000.0,
                median_snr_db,
                min_snr_db: snr_db - 20.0,
                max_snr_db: snr_db + 4.0,
            });
        }
        // Scores for every system and condition of the largest runs would only slow the tests.
        if scores.blocks.len() * scores.classes.len() < 3000 {
            tables.predictions.extend(scores.units.iter().map(|unit| {
                let (label, top_label) =
                    (scores.classes[unit.labels[0]].clone(), scores.classes[0].clone());
                PredictionRow {
                    cell: cell.clone(),
                    file: unit.file.clone(),
                    label,
                    top_label,
                    top_score: kept,
                    repeat: 1,
                    ..PredictionRow::default()
                }
            }));
            let values = (0..CLIPS * scores.classes.len())
                .map(|index| (index as f32 * kept as f32).fract())
                .collect();
            scores.blocks.push(ScoreBlock {
                cell,
                repeat: 1,
                scores: Probabilities::from(Matrix::new(scores.classes.len(), values)),
                tallies: Vec::new(),
            });
        }
    }
    for sweep in ["white", "pink"] {
        let (system, backend) = (clean.system.clone(), clean.backend.clone());
        tables.sweeps.push(SweepRow {
            system,
            backend,
            sweep: sweep.into(),
            metric: "accuracy".into(),
            area: figure(skill * 0.56),
            halves_at: Some(10.0),
        });
    }
}

/// Lengthens a sweep with copies of its results at 0 dB.
pub fn add_levels(run: &mut Run, noise: &str, levels: impl Iterator<Item = f64>) {
    let is_model = |name: &str, snr_db| name == noise && snr_db == Some(0.0);
    let Run { info, tables, .. } = run;
    for level in levels {
        let condition = info.conditions.iter().find(|own| is_model(&own.name, own.snr_db));
        let mut condition = ConditionInfo { snr_db: Some(level), ..condition.unwrap().clone() };
        condition.point.as_mut().unwrap().level = level;
        info.conditions.push(condition);
        let mut rows = tables.results.clone();
        rows.retain(|row| is_model(&row.cell.condition, row.cell.snr_db));
        rows.iter_mut().for_each(|row| row.cell.snr_db = Some(level));
        tables.results.extend(rows);
    }
}

fn add_classes(tables: &mut Tables, cell: &Cell, skill: f64, classes: &[String]) {
    for (index, class) in classes.iter().enumerate() {
        let (right, support) = ((index as f64 * 0.37 + skill).fract(), 1 + index * 7 % 40);
        for metric in ["precision", "recall", "f1"] {
            tables.per_class.push(ClassRow {
                cell: cell.clone(),
                class: class.clone(),
                metric: metric.into(),
                figure: figure(right),
                support,
            });
        }
        for (predicted, share) in [
            (class, right),
            (&classes[(index + 1 + index * 5 % (classes.len() - 1)) % classes.len()], 1.0 - right),
        ] {
            let count = (share * support as f64).ceil();
            tables.confusion.push(ConfusionRow {
                cell: cell.clone(),
                label: class.clone(),
                predicted: predicted.clone(),
                count,
                share: figure(share),
            });
        }
    }
}

fn add_diagnostics(tables: &mut Tables, cell: &Cell, skill: f64, class: &str) {
    for (slice, value, n) in [("clean", skill - 0.1, 41), ("leaked", skill + 0.13, 31)] {
        tables.slices.push(SliceRow {
            cell: cell.clone(),
            column: LEAKAGE.into(),
            slice: slice.into(),
            metric: "accuracy".into(),
            figure: figure(value),
            n,
        });
    }
    for x in (0..=10).map(|step| f64::from(step) / 10.0) {
        let falling = 1.0 - x.powf(3.0 * skill);
        let curves = [
            ("roc", x.powf(0.8 - skill)),
            ("precision_recall", falling),
            ("threshold_recall", falling),
            ("threshold_precision", x * skill),
            ("reliability", x * skill),
        ];
        tables.curves.extend(curves.map(|(curve, y)| CurveRow {
            cell: cell.clone(),
            curve: curve.into(),
            x,
            y,
            n: (curve == "reliability").then_some(7),
        }));
    }
    tables.calibration.push(CalibrationRow {
        cell: cell.clone(),
        setting: "temperature".into(),
        fitted: 1.7,
        metric: "ece".into(),
        before: 0.2,
        after: figure(0.1),
    });
    for (level, share) in [("species", skill), ("genus", 0.2), ("unknown", 0.8 - skill)] {
        tables.hierarchy.push(HierarchyRow {
            cell: cell.clone(),
            level: level.into(),
            coverage: figure(share),
            accuracy: 0.8,
            accuracy_lo: 0.7,
            accuracy_hi: 0.9,
            n: 20,
        });
    }
    for (probe, top_score) in [("silence", skill), ("white noise", 0.25)] {
        tables.probes.push(ProbeRow {
            system: cell.system.clone(),
            backend: cell.backend.clone(),
            probe: probe.into(),
            top_label: class.into(),
            top_score,
        });
    }
}

fn media(system: &str, classes: &[String]) -> Media {
    let spectrogram = |floor: usize| {
        let level = |cell: usize| {
            if (cell / 200).abs_diff(30) < 4 && cell % 200 % 25 < 12 {
                250
            } else {
                (floor + cell * cell % 47) as u8
            }
        };
        Spectrogram {
            start_s: 1.5,
            seconds: 2.0,
            top_hz: 22050.0,
            range_db: 80.0,
            width: 200,
            levels: (0..200 * 80).map(level).collect(),
        }
    };
    let conditions = info(&[], &[], 0).conditions.into_iter().enumerate();
    let examples = conditions.map(|(index, ConditionInfo { name, snr_db, .. })| Example {
        file: "clip 0.wav".into(),
        label: classes[0].clone(),
        condition: name,
        snr_db,
        spectrogram: spectrogram(index * 12),
    });
    let (label, predicted) = (classes[0].clone(), classes[1].clone());
    let mistake = Mistake {
        system: system.into(),
        file: "clip 0.wav".into(),
        label,
        predicted,
        score: 0.97,
        spectrogram: spectrogram(30),
        wav: silent_second(),
        speed: 0.25,
    };
    Media { examples: examples.collect(), mistakes: vec![mistake; 4], ..Media::default() }
}

/// 8-bit mono at 8 kHz.
fn silent_second() -> Vec<u8> {
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    [
        &b"RIFF"[..],
        &words(&[8036]),
        b"WAVEfmt ",
        &words(&[16, 0x0001_0001, 8000, 8000, 0x0008_0001]),
        b"data",
        &words(&[8000]),
        &[128; 8000],
    ]
    .concat()
}

/// Names that mean something to HTML, Markdown, a spreadsheet, a CSV parser or a terminal.
pub fn awkward() -> Run {
    let systems = [
        "<script>alert(1)</script>",
        "a|b *c*",
        "=SUM(A1:A9)",
        "モデル・ディープ",
        "a-very-long-name-for-an-efficientnet-b0-trained-on-all-of-xeno-canto-fold-3",
    ];
    let classes = [
        "007",
        "NA",
        "null",
        "true",
        "=1+1",
        "'=1+1",
        "'tis",
        "-5",
        "@home",
        "file",
        "a;b",
        "say \"hi\", twice\nor not",
        "\u{1b}[31mred",
        " padded ",
        "ミンミンゼミ",
        "Кузнечик зелёный",
        "</svg><img src=x onerror=alert(1)>",
        "Pseudochorthippus parallelus erythropus_Iberian Meadow Grasshopper",
    ];
    let mut run = run(&systems.map(String::from), &["ort"], &classes.map(String::from));
    run.info.title = "</title><script>alert(1)</script> | & co".into();
    run
}
