//! The example suites on real recordings, against the Python peer's stored results.

use crate::support::{Project, Row, matching, number, read_csv, repository, shared, value};

fn run_example(project: &Project, suite: &str, backend: &str) {
    let suite = shared(&format!("examples/suites/{suite}.toml"));
    let arguments = ["run", suite.to_str().unwrap(), "--out", "out", "--backend", backend];
    // The user's own cache holds the engines, so that they are installed once.
    crate::support::finish(project.command(&arguments).arg("--no-cache").env_remove("BENCH_CACHE"))
        .succeeds();
}

#[test]
#[ignore = "needs the shared data"]
fn every_engine_gives_the_peers_predictions() {
    let (project, expected) =
        (Project::empty(), read_csv(&shared("examples/expected/accuracy/predictions.csv")));
    let mut labels = Vec::new();
    for backend in ["ort", "tract", "candle", "candle-tuned", "openvino"] {
        run_example(&project, "accuracy", backend);
        let ours = project.table("predictions");
        for system in
            ["insect-cnn", "insect-cnn-b", "insect-cnn-44k", "trio-logits", "trio-probabilities"]
        {
            let mut same = 0;
            for theirs in matching(&expected, &[("system", system)]) {
                let ours = matching(
                    &ours,
                    &[("system", system), ("backend", backend), ("file", &theirs["file"])],
                )[0];
                assert!(
                    (number(ours, "top_score") - number(theirs, "top_score")).abs() <= 0.02,
                    "{ours:?}"
                );
                same += usize::from(ours["top_label"] == theirs["top_label"]);
            }
            assert!(same >= 71, "{system} on {backend}: {same} of 72");
        }
        labels.push(ours.iter().map(|row| row["top_label"].clone()).collect::<Vec<_>>());
    }
    assert!(labels.iter().all(|own| *own == labels[0]));
}

#[test]
#[ignore = "needs the shared data"]
fn the_noise_curves_follow_the_peers() {
    let (project, expected) =
        (Project::empty(), read_csv(&shared("examples/expected/noise/results.csv")));
    run_example(&project, "noise", "ort");
    let ours = project.table("results");
    let gap = |theirs: &crate::support::Row| {
        let cells = ["system", "condition", "snr_db", "metric"]
            .map(|column| (column, theirs[column].as_str()));
        (value(&ours, &cells) - number(theirs, "value")).abs()
    };
    let mean = expected.iter().map(gap).sum::<f64>() / expected.len() as f64;
    println!("mean absolute difference from the peer: {mean:.4}");
    assert!(mean <= 0.03, "{mean}");
}

#[test]
#[ignore = "needs the shared data"]
fn a_miniresnet_on_patches_gives_pythons_answers() {
    let project = Project::empty();
    run_example(&project, "st-miniresnet", "litert");
    let ours = project.table("predictions");
    let expected = read_csv(&shared("examples/expected/st-miniresnet/answers.csv"));
    let agrees = |theirs: &&Row| {
        matching(&ours, &[("file", &theirs["file"])])[0]["top_label"] == theirs["top_label"]
    };
    let same = expected.iter().filter(agrees).count();
    let accuracy = value(&project.table("results"), &[("metric", "accuracy")]);
    println!("{same} answers agree, and the accuracy is {accuracy}");
    assert!(expected.len() == 400 && same >= 398 && (accuracy - 0.9775).abs() < 0.003);

    let card = |path: std::path::PathBuf| {
        let mut card: toml::Table = std::fs::read_to_string(path).unwrap().parse().unwrap();
        card.remove("weights");
        card
    };
    assert_eq!(
        card(repository("models/st-miniresnet/model.toml")),
        card(shared("examples/models/st-miniresnet/model.toml"))
    );
}

#[test]
#[ignore = "needs the shared data"]
fn a_quantised_yamnet_scores_esc10_from_a_card_alone() {
    let project = Project::empty();
    project.add_folder("models/st-yamnet", "yamnet");
    std::fs::copy(
        shared("data/st-yamnet/yamnet_256_64x96_tl_int8.tflite"),
        project.path("yamnet/yamnet_256_64x96_tl_int8.tflite"),
    )
    .unwrap();
    project.write(
        "suite.toml",
        format!(
            "dataset = {:?}\nsplit = [1, 2, 3, 4, 5]\nmodels = ['yamnet']\nbackend = 'litert'\n",
            shared("examples/datasets/esc10.toml")
        ),
    );
    crate::support::finish(
        project
            .command(&["run", "suite.toml", "--out", "out", "--no-cache"])
            .env_remove("BENCH_CACHE"),
    )
    .succeeds();
    let results = project.table("results");
    assert_eq!(results[0]["n"], "400");
    assert!(value(&results, &[("metric", "accuracy")]) >= 0.93);
}
