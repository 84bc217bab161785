//! The LPC detector: the matcher and the Bi-LSTM, from the recipes that Chorus ships.

use std::fs;

use super::calls_and_noise;
use crate::support::{Project, matching, number, repository, value};

fn project() -> Project {
    let project = calls_and_noise(40, 40);
    project.edit(
        "data.toml",
        "root",
        "draw.splits = { train = 0.5, validation = 0.25, test = 0.25 }\nroot",
    );
    for kind in ["matcher", "bilstm"] {
        let name = format!("{kind}.toml");
        project.write(
            &name,
            fs::read(repository(&format!("configs/recipes/lpc/whale-{name}"))).unwrap(),
        );
        project.edit(&name, "../../datasets/right-whale-balanced.toml", "data.toml");
        project.edit(&name, "../../../runs/models/whale-", "");
        project.edit(&name, "seconds = 2.0", "seconds = 1.0");
    }
    project
}

#[test]
fn every_engine_gives_the_matchers_similarities() {
    let project = project();
    project.write("suite.toml", "dataset = 'data.toml'\nsplit = 'test'\nmodels = 'matcher'\nbackends = ['ort', 'tract', 'candle']\nresamples = 200");
    let recipe = project.read("matcher.toml");
    let (start, end) = (recipe.find("[matcher]").unwrap(), recipe.find("[audio]").unwrap());
    for table in ["", "compare = 'nearest'\nstandardize = true\n"] {
        project.write(
            "matcher.toml",
            format!("{}[matcher]\n{table}{}", &recipe[..start], &recipe[end..]),
        );
        assert!(
            project
                .bench(&["train", "matcher.toml", "--overwrite"])
                .succeeds()
                .stdout
                .contains("threshold")
        );
        project.run(&[]).succeeds();
        let (similarities, predictions) =
            (project.table("similarity"), project.table("predictions"));
        assert_eq!((similarities.len(), predictions.len()), (20, 60));
        let mut slopes = Vec::new();
        for row in &similarities {
            let excess = number(row, "similarity") - number(row, "threshold");
            for answer in matching(&predictions, &[("file", &row["file"])]) {
                assert_eq!(answer["top_label"] == "call", excess >= 0.0, "{row:?} {answer:?}");
                let score = number(answer, "top_score");
                slopes.extend(
                    (0.6..0.999)
                        .contains(&score)
                        .then(|| (score / (1.0 - score)).ln() / excess.abs()),
                );
            }
        }
        assert!(
            slopes.len() > 20 && slopes.iter().all(|slope| (slope / slopes[0] - 1.0).abs() < 0.02),
            "{slopes:?}"
        );
        assert!(
            value(&project.table("results"), &[("backend", "ort"), ("metric", "accuracy")]) >= 0.85
        );
    }
}

#[test]
fn both_detectors_are_swept_and_ensembled_and_their_envelopes_show_the_call() {
    let project = project();
    project.bench(&["train", "matcher.toml", "bilstm.toml"]).succeeds();
    project.write("both.toml", "average = 'probabilities'\n[[members]]\nmodel = 'matcher'\n[[members]]\nmodel = 'bilstm'\n");
    project.write(
        "suite.toml",
        "dataset = 'data.toml'\nsplit = 'test'\nmodels = ['matcher', 'bilstm']\nensembles = 'both.toml'\nresamples = 200\n\
        metrics = ['accuracy', 'sensitivity', 'specificity']\nnoise = { kinds = 'white', snr_db = [-30] }",
    );
    project.run(&[]).succeeds();
    let results = project.table("results");
    for system in ["matcher", "bilstm", "both"] {
        let [clean, noisy] = ["clean", "white"].map(|condition| {
            value(&results, &[("system", system), ("condition", condition), ("metric", "accuracy")])
        });
        assert!(clean >= 0.85 && noisy < 0.8, "{system}: {clean} and {noisy}");
    }
    let envelopes = project.table("envelopes");
    let peak = matching(&envelopes, &[("class", "call")])
        .into_iter()
        .max_by(|a, b| number(a, "value").total_cmp(&number(b, "value")));
    assert!((150.0..290.0).contains(&number(peak.unwrap(), "hz")));
    for plot in ["similarity", "envelopes", "filtered"] {
        assert!(project.path(&format!("out/plots/{plot}-matcher.svg")).exists(), "{plot}");
    }
}

#[test]
fn a_matcher_that_cannot_be_made_is_refused() {
    let project = project();
    let recipe = project.read("matcher.toml");
    for (from, to, cause) in [
        ("validation = \"validation\"", "", "no validation split"),
        ("train = \"train\"", "train = \"test\"", "never reads the split `test`"),
        ("\"lpc\"", "\"librosa\"", "linear prediction"),
    ] {
        project.write("matcher.toml", recipe.replace(from, to));
        project.bench(&["check", "matcher.toml"]).is_refused(&["matcher.toml", cause]);
    }
}

#[test]
fn check_lists_the_folders_that_training_writes_for_each_fold() {
    let project = project();
    project.edit("matcher.toml", "train = \"train\"", "folds = ['train', 'validation']");
    project.edit("matcher.toml", "validation = \"validation\"", "");
    project.edit("matcher.toml", "[matcher]", "[matcher]\nthreshold = 0.5");
    let checked = project.bench(&["check", "matcher.toml"]).succeeds().stdout.clone();
    project.bench(&["train", "matcher.toml"]).succeeds();
    for fold in ["fold-train", "fold-validation"] {
        assert!(checked.contains(fold), "{checked}");
        assert!(project.path(&format!("matcher/{fold}/training.json")).is_file());
    }
}
