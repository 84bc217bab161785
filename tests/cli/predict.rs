//! `bench predict`, and saved predictions as a model.

use crate::support::{Project, Row, SUITE, finish, matching, number, read_csv, repository, value};

fn predict(project: &Project, arguments: &[&str]) {
    project.bench(&[&["predict"], arguments].concat()).succeeds();
}

fn score_saved(project: &Project, file: &str) -> crate::support::Finished {
    project.write("suite.toml", SUITE.replace("['small']", &format!("['small', '{file}']")));
    project.run(&[])
}

/// Whether the second system of the run in `out` answered as `small` did.
#[track_caller]
fn assert_same_as_small(project: &Project) {
    let predictions = project.table("predictions");
    let (live, saved) = predictions.split_at(24);
    assert_eq!(saved.len(), 24);
    for (live, saved) in live.iter().zip(saved) {
        assert_eq!((&saved["backend"][..], &saved["top_label"]), ("saved", &live["top_label"]));
        assert!((number(saved, "top_score") - number(live, "top_score")).abs() < 1e-5);
    }
}

#[test]
fn what_predict_writes_scores_like_the_model_itself() {
    let project = Project::new();
    for (file, flags) in [
        ("windows.csv", &["--flags"][..]),
        ("clips.csv", &["--per-clip"]),
        ("windows.parquet", &[]),
        ("list.csv", &["--top", "12"]),
    ] {
        predict(&project, &[&["small", "audio", "--out", file], flags].concat());
        project.write(
            "saved/model.toml",
            format!("predictions = '../{file}'\nactivation = 'softmax'\n"),
        );
        score_saved(&project, if file == "list.csv" { "saved" } else { file }).succeeds();
        assert_same_as_small(&project);
    }
    project.write(
        "sheet.csv",
        format!(
            "\u{feff}Predictions\r\n\r\n{}",
            project.read("clips.csv").replace(',', ";").replace("0.", "0,").replace('\n', "\r\n")
        ),
    );
    project.edit("sheet.csv", "0,wav", "0.wav");
    score_saved(&project, "sheet.csv").succeeds();
    assert_same_as_small(&project);
}

#[test]
fn saved_predictions_join_an_ensemble() {
    let project = Project::new();
    predict(&project, &["wide", "audio", "--out", "wide.parquet"]);
    project.write(
        "live.toml",
        "average = 'logits'\nmembers = [{ model = 'small' }, { model = 'wide' }]\n",
    );
    project.write(
        "half.toml",
        "average = 'logits'\nmembers = [{ model = 'small' }, { model = 'wide.parquet' }]\n",
    );
    project.run_with("ensembles = ['live.toml', 'half.toml']\nmetrics = ['log_loss']\n").succeeds();
    assert_eq!(project.table("comparisons").len(), 3, "systems on unlike engines are paired too");
    let results = project.table("results");
    assert!(
        (value(&results, &[("system", "live")])
            - value(&results, &[("system", "half"), ("backend", "ort+saved")]))
        .abs()
            < 1e-4
    );
}

#[test]
fn saved_predictions_that_cannot_be_trusted_are_refused() {
    let project = Project::new();
    predict(&project, &["small", "audio", "--per-clip", "--out", "clips.csv"]);
    let whole = project.read("clips.csv");
    let line = whole.lines().find(|line| line.contains("test-7.wav")).unwrap();
    for (text, cause) in [
        (whole.replace(&format!("{line}\n"), ""), "no prediction for 1 clips: test-7.wav"),
        (format!("{whole}{line}\n"), "a second row"),
        (whole.replacen("file,", "name,", 1), "`file`"),
        (
            whole.replace('\n', ",1\n").replacen(",1\n", ",correct\n", 1),
            "`correct` holds whole numbers",
        ),
        (whole.replace(line, &format!("{},-3.5", line.rsplit_once(',').unwrap().0)), "logits"),
    ] {
        project.write("bad.csv", text);
        score_saved(&project, "bad.csv").is_refused(&["bad.csv", cause]);
    }
    project.write(
        "suite.toml",
        SUITE.replace("small", "clips.csv") + "[noise]\nkinds = ['pink']\nsnr_db = [0]\n",
    );
    project.run(&[]).is_refused(&["cannot be scored with noise"]);
}

fn soundscapes(project: &Project) -> String {
    let dataset =
        chorus_dataset::Dataset::load(&repository("configs/datasets/synthetic-soundscapes.toml"))
            .unwrap();
    for (index, clip) in dataset.select(&["test"]).unwrap().iter().take(2).enumerate() {
        project.write(&format!("scapes/site_{index}.wav"), std::fs::read(&clip.path).unwrap());
    }
    repository("configs/ensembles/synth-scapes.toml").display().to_string()
}

#[test]
fn a_birdclef_submission_has_its_row_ids_and_reads_back() {
    let project = Project::empty();
    predict(
        &project,
        &[&soundscapes(&project), "scapes", "--format", "birdclef", "--out", "submission.csv"],
    );
    let rows = read_csv(&project.path("submission.csv"));
    assert_eq!(
        (&rows[0]["row_id"][..], &rows[1]["row_id"][..], &rows[rows.len() / 2]["row_id"][..]),
        ("site_0_5", "site_0_10", "site_1_5")
    );

    // Labels made from the submission itself give it a perfect score only if every window lines up.
    let mut labels = "file,start,end,label\n".to_owned();
    for row in &rows {
        let (stem, end) = row["row_id"].rsplit_once('_').unwrap();
        let end: u32 = end.parse().unwrap();
        for class in row.keys().filter(|class| *class != "row_id" && number(row, class) >= 0.5) {
            labels += &format!("{stem}.wav,{},{end},{class}\n", end - 5);
        }
    }
    project.write("scapes/labels.csv", labels);
    project.write("data.toml", "task = 'multilabel'\nroot = 'scapes'\nmanifest = ['labels.csv']\ncolumns = { start = 'start', end = 'end' }\nwindows.seconds = 5\n");
    project.write(
        "suite.toml",
        "dataset = 'data.toml'\nmodels = ['submission.csv']\nmetrics = ['average_precision']\n",
    );
    project.run(&[]).succeeds();
    assert_eq!(value(&project.table("results"), &[]), 1.0);
}

#[test]
fn raven_and_audacity_files_load_back_with_the_events_that_the_scores_hold() {
    let project = Project::empty();
    let system = soundscapes(&project);
    predict(&project, &[&system, "scapes", "--threshold", "0.5", "--out", "list.csv"]);
    let mut expected: Vec<(String, String, f64, f64)> = Vec::new();
    let mut detections: Vec<Row> = read_csv(&project.path("list.csv"));
    detections.sort_by_key(|row| (row["file"].clone(), row["label"].clone()));
    for row in &detections {
        let (file, start, end) =
            (row["file"].replace("scapes/", ""), number(row, "start_s"), number(row, "end_s"));
        match expected
            .last_mut()
            .filter(|last| last.0 == file && last.1 == row["label"] && start <= last.3)
        {
            Some(last) => last.3 = end,
            None => expected.push((file, row["label"].clone(), start, end)),
        }
    }
    assert!(expected.len() > 3 && expected.len() < detections.len());

    for format in ["raven", "audacity"] {
        predict(&project, &[&system, "scapes", "--format", format, "--out", format]);
        project.write("data.toml", format!("task = 'multilabel'\nroot = 'scapes'\ndetections_as_truth = true\nannotations = {{ format = '{format}', files = '../{format}' }}\n"));
        let dataset = chorus_dataset::Dataset::load(&project.path("data.toml")).unwrap();
        let events = dataset.clips.iter().flat_map(|clip| {
            clip.events.iter().map(|event| {
                (
                    clip.id.clone(),
                    dataset.classes[event.label.unwrap()].clone(),
                    event.span.start,
                    event.span.end,
                )
            })
        });
        let mut events: Vec<_> = events.collect();
        events.sort_by_key(|event| (event.0.clone(), event.1.clone()));
        assert_eq!(events, expected, "{format}");
        project
            .bench(&["predict", &system, "scapes", "--format", format, "--out", format])
            .is_refused(&["already there", "--overwrite"]);
    }
}

#[test]
fn hierarchical_answers_flags_and_bad_files() {
    let project = Project::new();
    let silence = chorus_audio::Audio { samples: vec![0.0; 32_000], rate: 16_000 };
    project.write("more/=quiet.wav", chorus_audio::decode::wav_bytes(&silence));
    project.write("more/broken.wav", "not audio");
    let taxonomy = repository("configs/datasets/synthetic-taxonomy.csv");
    let arguments = [
        "predict",
        "small",
        "more",
        "audio/test-0.wav",
        "--per-clip",
        "--flags",
        "--taxonomy",
        taxonomy.to_str().unwrap(),
        "--hierarchy-threshold",
        "0",
        "--out",
        "a.csv",
    ];
    project.bench(&arguments).is_refused(&["broken.wav", "--skip-unreadable"]);
    assert!(
        project
            .bench(&[&arguments[..], &["--skip-unreadable"]].concat())
            .succeeds()
            .stderr
            .contains("broken.wav")
    );
    let rows = read_csv(&project.path("a.csv"));
    assert!(rows[0]["flags"].starts_with("silent") && rows[1]["flags"].is_empty());
    assert_eq!(matching(&rows, &[("answer_level", "species")]).len(), 2);
    assert_eq!(rows[1]["answer"], rows[1]["top_label"]);
}

#[test]
fn true_labels_saved_beside_the_scores_are_not_taken_for_answers() {
    let project = Project::new();
    project.run(&[]).succeeds();
    let (own, accuracy) =
        (project.table("predictions"), value(&project.table("results"), &[("metric", "accuracy")]));
    assert!(accuracy < 1.0);
    project.write(
        "theirs.csv",
        project
            .read("out/predictions.csv")
            .lines()
            .map(|line| line.split(',').skip(4).take(4).collect::<Vec<_>>().join(",") + "\n")
            .collect::<String>(),
    );
    project.write(
        "theirs/model.toml",
        "predictions = '../theirs.csv'\nlabels = '../small/labels.txt'\n",
    );
    score_saved(&project, "theirs").succeeds();
    assert_eq!(
        value(&project.table("results"), &[("system", "theirs"), ("metric", "accuracy")]),
        accuracy
    );

    project.write(
        "truth.csv",
        own.iter().fold("file,label,score\n".to_owned(), |text, row| {
            text + &format!("{},{},0.7\n", row["file"], row["label"])
        }),
    );
    score_saved(&project, "truth.csv").is_refused(&["truth.csv", "probably not predictions"]);
}

#[test]
fn a_card_that_samples_a_few_windows_still_predicts_all_of_a_long_recording() {
    let project = Project::new();
    soundscapes(&project);
    predict(&project, &["small", "scapes/site_0.wav", "--out", "a.csv"]);
    let rows = read_csv(&project.path("a.csv"));
    assert!(
        rows.len() > 10
            && rows.windows(2).all(|pair| number(&pair[1], "start_s") <= number(&pair[0], "end_s"))
    );
}

#[test]
fn a_submission_has_no_row_for_a_short_tail_and_none_without_recordings() {
    let project = Project::new();
    let samples = (0..161_000).map(|index| (index as f32).sin()).collect();
    project.write(
        "tail/a.wav",
        chorus_audio::decode::wav_bytes(&chorus_audio::Audio { samples, rate: 16_000 }),
    );
    project.write("hidden/readme.txt", "The recordings come later.");
    for (folder, rows) in [("tail", 2), ("hidden", 0)] {
        let table =
            project.bench(&["predict", "small", folder, "--format", "birdclef"]).succeeds().stdout;
        assert!(table.starts_with("row_id,") && table.lines().count() == 1 + rows, "{table}");
    }
    project
        .bench(&["predict", "small", "tail", "--out", "hidden", "--overwrite"])
        .is_refused(&["names a folder"]);
}

#[test]
fn a_reader_that_has_gone_ends_the_work_without_an_error() {
    let project = Project::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let finished = finish(project.command(&["predict", "small", "audio"]).stdout(writer));
    assert_eq!(finished.succeeds().stderr, "");
}
