//! A whole run, and its folder.

use crate::support::{Project, finish, matching, number, repository, value};

const NOISE: &str = "[noise]\nkinds = ['white', 'pink']\nsnr_db = [10, -20]\n";

#[test]
fn the_built_in_suite_runs_with_no_python_and_no_native_library() {
    let project = Project::empty();
    let suite = repository("suites/noise.toml");
    let mut command = project.command(&["run", suite.to_str().unwrap(), "--out", "out"]);
    let finished = finish(command.env_clear().env("BENCH_CACHE", project.path("cache"))).succeeds();
    assert_eq!(
        finished.stderr.matches("bench runtime install ort").count(),
        1,
        "{}",
        finished.stderr
    );
    assert!(project.read("out/report.html").contains("synthetic"));

    let results = project.table("results");
    let accuracy = |system, condition, snr_db| {
        value(
            &results,
            &[
                ("system", system),
                ("condition", condition),
                ("snr_db", snr_db),
                ("metric", "accuracy"),
            ],
        )
    };
    for system in ["synth-small", "synth-wide", "synth-robust", "synth-trio"] {
        let clean = accuracy(system, "clean", "");
        assert!((0.6..0.98).contains(&clean), "{system} scores {clean}");
        assert!(accuracy(system, "white", "-20") < clean - 0.1, "{system} does not fall");
    }
}

#[test]
fn the_run_folder_has_the_documented_files_and_columns() {
    let project = Project::new();
    let finished = project.run_with(NOISE).succeeds();
    assert!(finished.stdout.contains("small") && finished.stdout.contains("report.html"));
    assert!(
        project
            .read("out/results.csv")
            .starts_with("system,backend,condition,snr_db,batch,threads,metric,value,lo,hi,n\n")
    );
    assert!(
        project
            .read("out/predictions.csv")
            .starts_with("system,backend,condition,snr_db,file,label,top_label,top_score")
    );
    for file in [
        "report.html",
        "summary.md",
        "scores.parquet",
        "plots/sweep-accuracy.svg",
        "plots/sweep-accuracy.png",
    ] {
        assert!(project.path("out").join(file).is_file(), "{file}");
    }

    // The headline figures follow from the predictions.
    let (results, predictions) = (project.table("results"), project.table("predictions"));
    let clean = matching(&predictions, &[("condition", "clean")]);
    let noisy = matching(&predictions, &[("condition", "pink"), ("snr_db", "-20")]);
    let figure =
        |metric| value(&results, &[("condition", "pink"), ("snr_db", "-20"), ("metric", metric)]);
    let right = noisy.iter().filter(|row| row["label"] == row["top_label"]).count();
    let flipped = clean
        .iter()
        .zip(&noisy)
        .filter(|(clean, noisy)| clean["top_label"] != noisy["top_label"])
        .count();
    assert!(flipped > 0);
    assert!((figure("accuracy") - right as f64 / 24.0).abs() < 1e-6);
    assert!((figure("flip_rate") - flipped as f64 / 24.0).abs() < 1e-6);
    assert!(results.iter().all(|row| number(row, "lo") <= number(row, "value")
        && number(row, "value") <= number(row, "hi")));
}

#[test]
fn figures_do_not_depend_on_threads_the_cache_or_where_the_data_lies() {
    let project = Project::new();
    project.run_with(NOISE).succeeds();
    let outputs =
        |project: &Project| (project.read("out/results.csv"), project.read("out/predictions.csv"));
    let cold = outputs(&project);
    for flags in [&[][..], &["--no-cache", "--threads", "1"], &["--no-cache", "--threads", "3"]] {
        project.run(flags).succeeds();
        assert_eq!(outputs(&project), cold, "{flags:?}");
    }
    let moved = Project::new();
    moved.run_with(NOISE).succeeds();
    assert_eq!(outputs(&moved), cold);
}

#[test]
fn every_backend_and_batch_size_gives_the_same_answers() {
    let project = Project::new();
    project.run_with("").succeeds();
    let reference = project.table("predictions");
    project
        .run_with("backends = ['ort', 'tract', 'candle', 'candle-tuned']\nbatch = 3\n")
        .succeeds();
    let predictions = project.table("predictions");
    for backend in ["ort", "tract", "candle", "candle-tuned"] {
        let own = matching(&predictions, &[("backend", backend)]);
        assert_eq!(own.len(), reference.len());
        for (own, reference) in own.iter().zip(&reference) {
            assert_eq!(own["top_label"], reference["top_label"]);
            assert!((number(own, "top_score") - number(reference, "top_score")).abs() < 1e-4);
        }
    }
}

#[test]
fn fastest_records_its_choice() {
    let project = Project::new();
    let finished = project.run(&["--backend", "fastest"]).succeeds();
    let chosen = project.table("results")[0]["backend"].clone();
    assert_eq!(project.info()["engines"][0]["name"], chosen);
    assert!(finished.stderr.contains(&format!("small is fastest on {chosen} at batch")));
}

#[test]
fn a_report_drawn_again_is_the_same() {
    let project = Project::new();
    project.run_with(NOISE).succeeds();
    let first = project.read("out/report.html");
    std::fs::remove_file(project.path("out/report.html")).unwrap();
    project.bench(&["report", "out"]).succeeds();
    assert!(project.read("out/report.html") == first);
}

#[test]
fn leakage_is_found_and_the_clean_subset_is_scored() {
    let project = Project::new();
    std::fs::copy(project.path("audio/test-0.wav"), project.path("audio/validation-0.wav"))
        .unwrap();
    project.run(&[]).succeeds();
    assert_eq!(project.info()["dataset"]["leaked_clips"], 1);
    let slices = project.table("slices");
    assert_eq!(
        matching(&slices, &[("column", "leakage"), ("slice", "clean"), ("metric", "accuracy")])[0]
            ["n"],
        "23"
    );
}

#[test]
fn a_drawn_split_is_written_beside_each_clip() {
    let project = Project::new();
    project.edit("audio/manifest.csv", "label,split", "label,origin");
    project
        .write("data.toml", project.read("data.toml") + "draw.splits = { a = 0.75, b = 0.25 }\n");
    project.edit("suite.toml", "'test'", "['a', 'b']");
    project.run(&[]).succeeds();
    let clips = project.table("clips");
    assert_eq!(["a", "b"].map(|split| matching(&clips, &[("split", split)]).len()), [36, 12]);
}

#[test]
fn calibration_is_fitted_on_another_split_only() {
    let project = Project::new();
    project.run_with("calibrate_on = 'validation'\n").succeeds();
    let fitted = |project: &Project| number(&project.table("calibration")[0], "fitted");
    let first = fitted(&project);
    std::fs::copy(project.path("audio/test-23.wav"), project.path("audio/test-0.wav")).unwrap();
    project.run(&[]).succeeds();
    assert_eq!(fitted(&project), first);
    project
        .run_with("calibrate_on = 'test'\n")
        .is_refused(&["suite.toml:5", "both fitted on and scored"]);
}

#[test]
fn every_shipped_suite_on_built_in_data_is_valid() {
    let project = Project::empty();
    for entry in std::fs::read_dir(repository("suites"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        project.bench(&["check", entry.to_str().unwrap()]).succeeds();
    }
}

#[test]
fn a_starter_project_runs_and_is_never_overwritten() {
    let project = Project::empty();
    project.bench(&["init", "demo"]).succeeds();
    let finished =
        project.bench(&["run", "demo/suites/accuracy.toml", "--json", "--quiet"]).succeeds();
    let printed: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
    let results = crate::support::read_csv(
        &project.path(printed["folder"].as_str().unwrap()).join("results.csv"),
    );
    assert!(
        (printed["results"][0]["value"].as_f64().unwrap() - number(&results[0], "value")).abs()
            < 1e-6
    );

    project.write("demo/suites/noise.toml", "# my own");
    project.bench(&["init", "demo"]).is_refused(&["noise.toml"]);
    assert_eq!(project.read("demo/suites/noise.toml"), "# my own");
    assert!(project.bench(&["completions", "bash"]).succeeds().stdout.contains("--no-cache"));
}

/// `tests/samples/run-1` is a run folder of format version 1, less what is drawn from the rest.
/// It is never written again: every later Chorus must open it.
#[test]
fn a_stored_run_of_each_format_version_opens_whole() {
    let project = Project::empty();
    project.add_folder("tests/samples/run-1", "old");
    let run = chorus_reports::read(&project.path("old")).unwrap();
    assert_eq!(run.info.format_version, 1);
    for (name, table) in run.tables.each() {
        let file = format!("old/{}.csv", name.replace('_', "-"));
        assert_eq!(table.row_count() > 0, project.path(&file).exists(), "{name}");
    }
    let stored = crate::support::read_csv(&project.path("old/results.csv"));
    assert!(
        run.tables
            .results
            .iter()
            .zip(&stored)
            .all(|(read, stored)| read.figure.value == number(stored, "value"))
    );
    assert_eq!(
        (run.tables.results.len(), run.scores.units.len()),
        (stored.len(), run.info.dataset.clips)
    );
    assert!(!run.media.examples.is_empty());
    assert_eq!(run.info.conditions[1].point.as_ref().unwrap().unit, "dB");
    assert!(project.bench(&["report", "old"]).succeeds().stdout.contains("synth-small"));
    project.bench(&["compare", "old", "old"]).succeeds();
}

#[test]
fn runs_that_start_together_get_folders_of_their_own() {
    let project = Project::new();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| project.bench(&["run", "suite.toml"]).succeeds());
        }
    });
    project.bench(&["run", "missing.toml"]).is_refused(&["missing.toml"]);
    let folders: Vec<_> =
        project.path("runs").read_dir().unwrap().map(|run| run.unwrap().path()).collect();
    assert!(folders.len() == 3 && folders.iter().all(|run| run.join("run.json").is_file()));
}
