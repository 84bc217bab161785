//! `[ablation]`: variants, the search, and the time budget.

use crate::support::{Project, Row, matching, number, repository, shared, value};

const PAIR: &str =
    "average = 'logits'\nmembers = [{ model = 'small' }, { model = 'wide', weight = 2 }]\n";
const SUITE: &str = "dataset = 'data.toml'\nsplit = 'test'\nensembles = ['pair.toml']\nresamples = 200\nmetrics = ['log_loss', 'accuracy']\n";

fn project(ensemble: &str, more: &str) -> Project {
    let project = Project::new();
    project.write("pair.toml", ensemble);
    project.write("suite.toml", format!("{SUITE}{more}"));
    project
}

fn loss(results: &[Row], system: &str, condition: &str) -> f64 {
    value(results, &[("system", system), ("condition", condition), ("metric", "log_loss")])
}

/// Runs the tuned file from a run's folder as an ensemble of its own.
fn loss_of_tuned_file(project: &Project) -> f64 {
    project.write("again.toml", SUITE.replace("pair.toml", "out/pair-tuned.toml"));
    project.bench(&["run", "again.toml", "--out", "again"]).succeeds();
    loss(&crate::support::read_csv(&project.path("again/results.csv")), "pair-tuned", "clean")
}

#[test]
fn variants_score_as_the_same_systems_do_when_written_out() {
    let more =
        "models = ['small']\n[noise]\nkinds = ['white']\nsnr_db = [0]\nrepeats = 2\n[ablation]\n";
    let project = project(PAIR, more);
    project.write("mean.toml", PAIR.replace("logits", "probabilities"));
    project.edit("suite.toml", "['pair.toml']", "['pair.toml', 'mean.toml']");
    project.run(&[]).succeeds();
    let (results, ablation) = (project.table("results"), project.table("ablation"));
    for condition in ["clean", "white"] {
        for (variant, same) in
            [("pair: small alone", "small"), ("pair: averaged by probabilities", "mean")]
        {
            assert!(
                (loss(&results, variant, condition) - loss(&results, same, condition)).abs() < 1e-5,
                "{variant}"
            );
            let gap = loss(&results, same, condition) - loss(&results, "pair", condition);
            assert!((loss(&ablation, variant, condition) - gap).abs() < 1e-4, "{variant}");
        }
    }
    assert_eq!(matching(&project.table("diversity"), &[("system", "pair")]).len(), 2);
    assert!(
        project.path("out/plots/ablation-pair.svg").is_file()
            && !project.path("out/pair-tuned.toml").exists()
    );
}

#[test]
fn the_tuned_file_gives_the_reported_score_and_a_second_run_infers_nothing() {
    let project = project(
        &PAIR.replace("weight = 2", "shifts = [0.25]"),
        "[ablation]\ntune_on = 'validation'\n",
    );
    project.run(&[]).succeeds();
    project.run(&[]).succeeds();
    assert_eq!(project.info()["windows_inferred"], 0);
    assert!(
        (loss(&project.table("results"), "pair: tuned", "clean") - loss_of_tuned_file(&project))
            .abs()
            < 1e-5
    );
}

#[test]
fn the_scored_labels_do_not_reach_the_search() {
    let project = project(PAIR, "[ablation]\ntune_on = 'validation'\n");
    project.run(&[]).succeeds();
    let (tuned, before) = (
        project.read("out/pair-tuned.toml"),
        loss(&project.table("results"), "pair: tuned", "clean"),
    );
    let relabel = |line: &str| match line.split_once(',') {
        Some((file, _)) if line.ends_with(",test") => format!("{file},Synthogryllus celer,test\n"),
        _ => format!("{line}\n"),
    };
    project.write(
        "audio/manifest.csv",
        project.read("audio/manifest.csv").lines().map(relabel).collect::<String>(),
    );
    project.run(&[]).succeeds();
    assert!(loss(&project.table("results"), "pair: tuned", "clean") > 2.0 * before);
    assert_eq!(project.read("out/pair-tuned.toml"), tuned);
}

#[test]
fn a_fold_is_scored_by_the_member_that_won_on_the_other_fold() {
    // Each member is right on one clip alone, so an honest choice is wrong on both.
    let project = project(
        "average = 'probabilities'\nmembers = [{ model = 'x' }, { model = 'y' }]\n",
        "[ablation]\nfolds = 2\n",
    );
    project.write("audio/manifest.csv", "file,label,split\ntest-0.wav,a,test\ntest-1.wav,b,test\n");
    for (name, row) in [("x", "0.9,0.1"), ("y", "0.1,0.9")] {
        project.write(
            &format!("{name}/model.toml"),
            "predictions = 'scores.csv'\nactivation = 'softmax'\n",
        );
        project.write(
            &format!("{name}/scores.csv"),
            format!("file,a,b\ntest-0.wav,{row}\ntest-1.wav,{row}\n"),
        );
    }
    project.run(&[]).succeeds();
    let accuracy =
        |system| value(&project.table("results"), &[("system", system), ("metric", "accuracy")]);
    assert_eq!([accuracy("pair: x alone"), accuracy("pair: best member")], [0.5, 0.0]);
}

#[test]
fn a_budget_names_engines_and_times_the_winner() {
    let more = "backends = ['tract', 'ort']\n[ablation]\ntune_on = 'validation'\nbudget = { seconds = 1e6, audio_hours = 1 }\n";
    let project = project(PAIR, more);
    project.run(&[]).succeeds();
    let budget = project.table("budget");
    let (winner, frontier) = budget.split_last().unwrap();
    assert!(number(winner, "measured_seconds") > 0.0 && !frontier.is_empty());
    assert!(frontier.is_sorted_by(|a, b| number(a, "seconds") <= number(b, "seconds")
        && number(a, "tuning_value") >= number(b, "tuning_value")));
    assert!(project.read("out/pair-tuned.toml").contains("backend = "));
    assert!((number(winner, "value") - loss_of_tuned_file(&project)).abs() < 1e-4);

    project.edit(
        "suite.toml",
        "seconds = 1e6, audio_hours = 1",
        "seconds = 0.001, audio_hours = 1e6",
    );
    project.run(&[]).is_refused(&["suite.toml:9", "no member fits the budget"]);
}

#[test]
fn tuning_on_scored_clips_is_refused() {
    let project = project(PAIR, "[ablation]\ntune_on = 'test'\n");
    project.run(&[]).is_refused(&["suite.toml:7", "both fitted on and scored"]);

    project.edit("suite.toml", "tune_on = 'test'", "tune_on = 'validation'");
    let copy = |index: usize| {
        project.write(
            &format!("audio/validation-{index}.wav"),
            std::fs::read(project.path(&format!("audio/test-{index}.wav"))).unwrap(),
        )
    };
    (0..3).for_each(copy);
    assert!(project.run(&[]).succeeds().stderr.contains("fitted on 21 clips; it left out 3"));
    (3..24).for_each(copy);
    project.run(&[]).is_refused(&["every clip to fit on shares"]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let project = project(PAIR, "");
    for (settings, cause) in [
        ("folds = 1", "`folds` cannot be 1"),
        ("folds = 2\ntune_on = 'validation'", "keep one of them"),
        ("budget = { seconds = 1, audio_hours = 1 }", "a budget needs a split"),
    ] {
        project.write("suite.toml", format!("{SUITE}[ablation]\n{settings}\n"));
        project.run(&[]).is_refused(&["suite.toml:7", cause]);
    }
    project.run_with("[ablation]\n").is_refused(&["no ensemble to take apart"]);
}

#[test]
fn the_built_in_suites_run() {
    let project = Project::empty();
    for (suite, variant) in [("ablation", "without synth-robust"), ("soundscapes", "no smooth")] {
        project
            .bench(&[
                "run",
                repository(&format!("suites/{suite}.toml")).to_str().unwrap(),
                "--out",
                "out",
            ])
            .succeeds();
        assert!(!matching(&project.table("ablation"), &[("variant", variant)]).is_empty());
    }
}

#[test]
#[ignore = "needs the shared data"]
fn the_example_runs_unchanged_and_then_without_inference() {
    let (project, suite) = (Project::empty(), shared("examples/suites/ablation.toml"));
    for is_cached in [false, true] {
        project.bench(&["run", suite.to_str().unwrap(), "--out", "out"]).succeeds();
        assert_eq!(project.info()["windows_inferred"] == 0, is_cached);
    }
    assert!(project.path("out/trio-logits-tuned.toml").is_file());
}

#[test]
fn the_tuned_file_moves_with_the_project_and_outlasts_the_next_run() {
    let project = project(PAIR, "[ablation]\ntune_on = 'validation'\n");
    assert!(project.run(&[]).succeeds().stdout.contains("out/pair-tuned.toml"));
    assert!(project.read("out/pair-tuned.toml").contains("model = \"../"));
    project.write("suite.toml", SUITE.replace("pair.toml", "out/pair-tuned.toml"));
    project.run(&[]).succeeds();
    assert!(project.path("out/pair-tuned.toml").is_file());
}
