//! Event metrics, from a suite to the report, with figures that can be counted by hand.

use std::fmt::Write;

use chorus_audio::{Audio, decode};

use crate::support::{Project, Row, matching, number, repository, value};

const RECORDINGS: usize = 8;
const METRICS: &str = "metrics = ['event_f1', 'event_precision', 'segment_f1', 'psds1', 'psds2', 'false_alarms_per_hour']";

/// A class's column, a start, an end and a score.
type Sound = (usize, f64, f64, f64);

/// Two owls in each recording, and a bat in every other.
fn truth(recording: usize) -> Vec<Sound> {
    let bat = recording.is_multiple_of(2).then_some((1, 6.0, 8.0, 0.9));
    [(0, 2.0, 5.0, 0.9), (0, 10.0, 12.0, 0.8)].into_iter().chain(bat).collect()
}

/// Late for each second owl, and with a false one in two recordings.
fn late(recording: usize) -> Vec<Sound> {
    let mut sounds = truth(recording);
    sounds[1].1 = 10.5;
    sounds.extend((recording < 2).then_some((0, 15.0, 16.0, 0.6)));
    sounds
}

/// Frames of half a second, for the test split and as many recordings to tune on.
fn write_scores(project: &Project, name: &str, sounds: impl Fn(usize) -> Vec<Sound>) {
    let mut table = "file,start_s,end_s,owl,bat\n".to_owned();
    for recording in 0..2 * RECORDINGS {
        let sounds = sounds(recording % RECORDINGS);
        for start in (0..40).map(|frame| f64::from(frame) / 2.0) {
            let [owl, bat] = [0, 1].map(|class| {
                let own =
                    sounds.iter().find(|own| own.0 == class && (own.1..own.2).contains(&start));
                own.map_or(0.01, |own| own.3)
            });
            _ = writeln!(table, "{recording}.wav,{start},{},{owl},{bat}", start + 0.5);
        }
    }
    project.write(name, table);
}

/// Recordings of 20 s, with `late.csv` and `exact.csv` as systems.
fn project() -> Project {
    let project = Project::empty();
    let mut labels = "file,start,end,label,split,half\n".to_owned();
    for recording in 0..2 * RECORDINGS {
        let pitch = 0.3 + 0.15 * recording as f32;
        let samples = (0..20 * 2000).map(|index| 0.1 * (pitch * index as f32).sin()).collect();
        project.write(
            &format!("audio/{recording}.wav"),
            decode::wav_bytes(&Audio { samples, rate: 2000 }),
        );
        let split = if recording < RECORDINGS { "test" } else { "tune" };
        for (class, start, end, _) in truth(recording) {
            let (label, half) = (["owl", "bat"][class], ["first", "second"][recording / 4 % 2]);
            _ = writeln!(labels, "{recording}.wav,{start},{end},{label},{split},{half}");
        }
    }
    project.write("audio/labels.csv", labels);
    project.write(
        "data.toml",
        "task = 'multilabel'\nroot = 'audio'\nmanifest = 'labels.csv'\ncolumns = { start = 'start', end = 'end' }\nwindows.seconds = 5\n",
    );
    write_scores(&project, "late.csv", late);
    write_scores(&project, "exact.csv", truth);
    project
}

fn write_suite(project: &Project, keys: &str) {
    project.write(
        "suite.toml",
        format!("dataset = 'data.toml'\nsplit = 'test'\nresamples = 200\n{keys}\n"),
    );
}

fn results(project: &Project, keys: &str) -> Vec<Row> {
    write_suite(project, keys);
    project.run(&[]).succeeds();
    project.table("results")
}

#[track_caller]
fn assert_value(rows: &[Row], cells: &[(&str, &str)], expected: f64) {
    let found = value(rows, cells);
    assert!((found - expected).abs() < 1e-6, "{cells:?}: {found}, not {expected}");
}

#[test]
fn events_are_counted_overall_by_class_and_by_slice_and_drawn() {
    let project = project();
    let rows = results(
        &project,
        &format!("models = ['late.csv', 'exact.csv']\nslices = 'half'\n{METRICS}"),
    );
    let late = |metric| [("system", "late"), ("metric", metric)];
    // Of 20 true events and 22 detections, 12 pair up. The audio lasts 160 s.
    assert_value(&rows, &late("event_f1"), 24.0 / 42.0);
    assert_value(&rows, &late("event_precision"), 12.0 / 22.0);
    assert_value(&rows, &late("segment_f1"), 96.0 / 98.0);
    assert_value(&rows, &late("false_alarms_per_hour"), 45.0);
    assert_value(&rows, &late("psds1"), 1.0);
    let rate = matching(&rows, &late("false_alarms_per_hour"))[0];
    assert!(
        number(rate, "lo") < 20.0 && number(rate, "hi") > 100.0 && rate["n"] == "8",
        "{rate:?}"
    );

    let part = |metric, cell| [("system", "late"), ("metric", metric), cell];
    let (classes, slices) = (project.table("per-class"), project.table("slices"));
    assert_value(&classes, &part("event_f1", ("class", "owl")), 16.0 / 34.0);
    assert_value(&classes, &part("event_f1", ("class", "bat")), 1.0);
    assert_value(&slices, &part("false_alarms_per_hour", ("slice", "first")), 90.0);
    assert_value(&slices, &part("false_alarms_per_hour", ("slice", "second")), 0.0);
    let tests = project.table("comparisons");
    let test = matching(&tests, &[("system", "exact"), ("metric", "event_f1")])[0];
    assert_eq!(test["supported"], "true");

    let curves = project.table("event-curves");
    let corners = matching(&curves, &[("system", "late"), ("class", "")]).into_iter();
    let corners = corners.map(|row| (number(row, "false_alarms_per_hour"), number(row, "recall")));
    assert_eq!(corners.take(1).collect::<Vec<_>>(), [(0.0, 1.0)]);

    results(&project, &format!("models = 'late.csv'\n{METRICS}"));
    let page = project.read("out/report.html");
    assert!(page.contains("late finds 20 of 20 true events, with 2 false alarms: 45.0 an hour"));
    assert!(
        page.contains("0.wav: 0 of 3 events missed, 1 false alarm") && !page.contains("2.wav: ")
    );
    project.bench(&["report", "out"]).succeeds();
    assert!(project.read("out/report.html") == page);
}

#[test]
fn the_events_table_sets_the_criteria_and_the_default_metrics() {
    let project = project();
    let rows = results(
        &project,
        "models = 'late.csv'\nevents = { collar_seconds = 0.5, segment_seconds = 0.5 }",
    );
    assert_eq!(rows.len(), 5);
    assert_value(&rows, &[("metric", "event_f1")], 40.0 / 42.0);
    assert_value(&rows, &[("metric", "segment_f1")], 2.0 * 88.0 / (96.0 + 92.0));
    assert!(!project.read("out/run.json").contains("too coarse"));
    results(&project, "models = 'late.csv'\nmetrics = 'event_f1'");
    assert!(
        project.read("out/run.json").contains("late answers every 0.50 s, which is too coarse")
    );
}

#[test]
fn what_has_no_times_is_refused() {
    let project = project();
    let run = |keys: &str| {
        write_suite(&project, keys);
        project.run(&[])
    };
    run("models = 'late.csv'\nmetrics = 'macro_ap'\n[events]")
        .is_refused(&["none of its `metrics`"]);
    run("models = 'late.csv'\nevents.collar_seconds = -1").is_refused(&["collar_seconds"]);
    let rows: String = (0..RECORDINGS).map(|clip| format!("{clip}.wav,0.9,0.{clip}\n")).collect();
    project.write("clips.csv", format!("file,owl,bat\n{rows}"));
    run("models = 'clips.csv'\n[events]").is_refused(&["clips have no times"]);
    project.edit(
        "data.toml",
        "columns = { start = 'start', end = 'end' }\nwindows.seconds = 5",
        "",
    );
    project.write("audio/labels.csv", "file,label,split\n0.wav,owl,test\n1.wav,bat,test\n");
    run("models = 'late.csv'\n[events]").is_refused(&["the labels of data have no times"]);
}

#[test]
fn gates_judge_events_with_and_without_a_baseline() {
    let project = project();
    let gated = |gate: &str, flags: &[&str]| {
        write_suite(&project, &format!("models = 'system.csv'\n{METRICS}\n[[gate]]\n{gate}"));
        project.run(flags)
    };
    // One false owl outscores the second true ones, so that PSDS has something to lose.
    let confident = |recording| {
        let mut sounds = late(recording);
        sounds.extend((recording == 3).then_some((0, 17.0, 18.0, 0.85)));
        sounds
    };
    write_scores(&project, "system.csv", confident);
    gated("metric = 'false_alarms_per_hour'\nmax = 70", &[]).succeeds();
    assert_eq!(gated("metric = 'false_alarms_per_hour'\nmax = 60", &[]).status, Some(1));
    project.bench(&["run", "suite.toml", "--no-gates", "--out", "base"]).succeeds();

    // The stored counts give the very figures, on the very resamples.
    let baseline = ["--baseline", "base"];
    gated("metric = 'psds1'\nmax_drop = 0", &baseline).succeeds();
    let same = project.table("differences");
    assert!(same.len() == 6 && same.iter().all(|row| row["change"] == "same"), "{same:?}");
    assert!(number(matching(&same, &[("metric", "psds1")])[0], "before") < 0.95);

    write_scores(&project, "system.csv", |recording| late(recording)[1..].to_vec());
    assert_eq!(gated("metric = 'event_f1'\nmax_drop = 0.1", &baseline).status, Some(1));
    let changed = project.table("differences");
    assert_eq!(matching(&changed, &[("metric", "event_f1")])[0]["change"], "worse");
    assert_value(&changed, &[("metric", "false_alarms_per_hour")], -22.5);

    gated("metric = 'event_f1'\nmax_drop = 0.1\n[events]\ncollar_seconds = 1", &baseline)
        .is_refused(&["did not score the same events"]);
    write_suite(&project, "models = 'system.csv'\nmetrics = 'event_f1'");
    project.bench(&["run", "suite.toml", "--out", "base"]).succeeds();
    gated("metric = 'psds1'\nmax_drop = 0.1", &baseline)
        .is_refused(&["the baseline has no `psds1`"]);
}

#[test]
fn gates_judge_each_class_and_comparisons_name_the_one_that_changed() {
    let project = project();
    let gated = |gate: &str, flags: &[&str]| {
        let keys =
            "models = 'system.csv'\nmetrics = ['psds2', 'event_f1', 'false_alarms_per_hour']";
        write_suite(&project, &format!("{keys}\nslices = 'half'\n[[gate]]\n{gate}"));
        let finished = project.run(flags);
        let verdict = |row: &Row| format!("{} {}", row["class"], row["verdict"]);
        assert_ne!(finished.status, Some(2), "{}", finished.stderr);
        project.table("gates").iter().map(verdict).collect::<Vec<_>>()
    };
    write_scores(&project, "system.csv", late);
    assert_eq!(gated("metric = 'event_f1'\nclass = '*'\nmin = 0.9", &[]), ["bat pass", "owl fail"]);
    project.bench(&["run", "suite.toml", "--no-gates", "--out", "base"]).succeeds();

    let false_bats = [(1, 0.0, 1.0, 0.95), (1, 18.0, 19.0, 0.95)];
    write_scores(&project, "system.csv", |recording| [&late(recording)[..], &false_bats].concat());
    let gate = "metric = 'false_alarms_per_hour'\nclass = '*'\nmax_drop = 10";
    assert_eq!(gated(gate, &["--baseline", "base"]), ["bat fail", "owl pass"]);
    assert!(project.read("out/summary.md").contains("on its 4 recordings"));
    let bats = [("class", "bat"), ("metric", "false_alarms_per_hour")];
    assert_value(&project.table("class-differences"), &bats, 360.0);
    assert_eq!(matching(&project.table("slice-differences"), &[("metric", "psds2")]).len(), 2);

    // False alarms need no true event of their class.
    let labels = project.read("audio/labels.csv");
    let kept = labels.lines().filter(|line| !line.contains(",bat,") || line.starts_with("8."));
    project.write("audio/labels.csv", kept.collect::<Vec<_>>().join("\n"));
    assert_eq!(
        gated("metric = 'false_alarms_per_hour'\nclass = 'bat'\nmax = 500", &[]),
        ["bat pass"]
    );

    write_suite(
        &project,
        "models = 'late.csv'\n[[gate]]\nmetric = 'psds1'\nclass = '*'\nmin = 0.5",
    );
    project.run(&[]).is_refused(&["add it to `metrics`"]);
}

#[test]
fn an_ablation_and_a_search_find_the_member_that_spoils_the_events() {
    let project = project();
    let flicker = |recording: usize| {
        let starts = (0..6).map(|place| (3 * place + recording % 3) as f64 + 0.5);
        starts.map(|start| (0, start, start + 0.5, 0.999_999)).collect()
    };
    write_scores(&project, "flicker.csv", flicker);
    project.write("both.toml", "average = 'probabilities'\nmembers = [{ model = 'exact.csv', weight = 1 }, { model = 'flicker.csv', weight = 1 }]");
    for search in ["tune_on = 'tune'", "folds = 2"] {
        let keys = format!(
            "ensembles = 'both.toml'\nmetrics = ['event_f1', 'psds1']\n[ablation]\n{search}"
        );
        let rows = results(&project, &keys);
        let f1 = |system| value(&rows, &[("system", system), ("metric", "event_f1")]);
        assert!(f1("both") < 0.5, "{rows:?}");
        assert_eq!((f1("both: exact alone"), f1("both: tuned")), (1.0, 1.0));
        assert!(!project.read("out/both-tuned.toml").contains("flicker"));
    }
}

#[test]
fn a_detector_scores_the_same_in_shards_and_from_its_saved_predictions() {
    let project = Project::empty();
    project.add_folder("models/synth-frames", "frames");
    let dataset = repository("configs/datasets/synthetic-soundscapes.toml");
    let dataset = chorus_dataset::Dataset::load(&dataset).unwrap();
    let mut labels = "file,start,end,label,split\n".to_owned();
    for (index, clip) in dataset.select(&["test"]).unwrap().iter().take(4).enumerate() {
        project.write(&format!("audio/{index}.wav"), std::fs::read(&clip.path).unwrap());
        for event in &clip.events {
            let label = event.label.map_or("", |class| &dataset.classes[class]);
            _ = writeln!(
                labels,
                "{index}.wav,{},{},{label},test",
                event.span.start, event.span.end
            );
        }
    }
    project.write("audio/labels.csv", labels);
    // Without windows of its own, and with a card that would sample two of each recording.
    project.write("data.toml", "task = 'multilabel'\nroot = 'audio'\nmanifest = 'labels.csv'\ncolumns = { start = 'start', end = 'end' }\n");
    project.edit("frames/model.toml", "hop_seconds = 4.0", "count = 2");

    let noise = "noise = { kinds = ['pink'], snr_db = [0, -30] }";
    let rows = results(&project, &format!("models = 'frames'\n{METRICS}\n{noise}"));
    let f1 = |snr_db| value(&rows, &[("snr_db", snr_db), ("metric", "segment_f1")]);
    assert!(f1("") > 0.5 && f1("-30") < f1("") / 2.0, "{rows:?}");
    assert_eq!(matching(&project.table("sweeps"), &[("metric", "psds2")]).len(), 1);

    for shard in ["1", "2"] {
        let part = format!("{shard}/2");
        project.bench(&["run", "suite.toml", "--shard", &part, "--out", shard]).succeeds();
    }
    project.bench(&["merge", "1", "2", "--out", "merged"]).succeeds();
    for table in ["results.csv", "event-curves.csv"] {
        assert!(project.read(&format!("merged/{table}")) == project.read(&format!("out/{table}")));
    }

    project.bench(&["predict", "frames", "audio", "--out", "saved.csv"]).succeeds();
    for row in results(&project, &format!("models = 'saved.csv'\n{METRICS}")) {
        assert_value(
            &rows,
            &[("condition", "clean"), ("metric", &row["metric"])],
            number(&row, "value"),
        );
    }
}
