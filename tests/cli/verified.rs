//! What is stored or reported under a hash is what was hashed.

use std::fs;

use chorus::cache::{Cache, upkeep};
use chorus::{Plan, RunOptions};

use crate::support::{Project, SUITE};

/// Reads the suite, which hashes its files, and puts `other` in the place of `changed` before it runs.
fn change_after_hashing(changed: &str, other: &str) {
    let project = Project::new();
    project.write("rain/a.wav", fs::read(project.path("audio/validation-0.wav")).unwrap());
    let noise = "backend = 'tract'\n[noise]\nbackgrounds = ['rain']\nsnr_db = [0]\n";
    project.write("suite.toml", format!("{SUITE}metrics = ['log_loss']\n{noise}"));
    let plan = |cache| {
        let env = chorus::env().threads(1).cache(cache).build().unwrap();
        Plan::read(project.path("suite.toml"), &env).unwrap()
    };
    let cached = || plan(Cache::Shard(project.path("logits")));
    let results = |plan: Plan| plan.run(&RunOptions::default()).map(|run| run.tables.results);

    let (hashed, original) = (cached(), fs::read(project.path(changed)).unwrap());
    fs::copy(project.path(other), project.path(changed)).unwrap();
    let error = results(hashed).unwrap_err().to_string();
    assert!(error.contains(changed) && error.contains("changed while"), "{error}");
    assert!(upkeep::usage(&project.path("logits")).files < 24);

    project.write(changed, original);
    assert_eq!(results(cached()).unwrap(), results(plan(Cache::Off)).unwrap());
}

#[test]
fn a_clip_that_changes_during_a_run_is_not_scored_under_its_old_hash() {
    change_after_hashing("audio/test-20.wav", "audio/test-0.wav");
}

#[test]
fn nor_is_a_background() {
    change_after_hashing("rain/a.wav", "audio/test-0.wav");
}

#[test]
fn nor_are_weights() {
    change_after_hashing("small/model.onnx", "wide/model.onnx");
}

fn released_project() -> Project {
    let project = Project::empty();
    project.add_folder("tests/samples/project-1", ".");
    project
}

fn train(project: &Project, name: &str, flags: &[&str]) -> crate::support::Finished {
    let (recipe, folder) = (format!("recipes/{name}.toml"), format!("models/{name}"));
    project.bench(&[&["train", &recipe, "--out", &folder], flags].concat())
}

/// Each of these in turn makes `models/cnn` another model.
fn alterations(project: &Project) -> [(&'static str, Vec<u8>); 4] {
    let labels = project.read("models/cnn/labels.txt");
    [
        ("model.onnx", Vec::new()),
        ("model.onnx", fs::read(project.path("models/student/model.onnx")).unwrap()),
        ("labels.txt", Vec::from_iter(labels.lines().rev()).join("\n").into()),
        ("model.toml", project.read("models/cnn/model.toml").replace("0.25", "0.26").into()),
    ]
}

#[test]
fn a_model_is_not_up_to_date_over_other_weights_labels_or_card_with_or_without_digests() {
    let project = released_project();
    for has_digests in [false, true] {
        assert_eq!(project.read("models/cnn/training.json").contains("model_files"), has_digests);
        for (name, content) in alterations(&project) {
            let name = format!("models/cnn/{name}");
            let original = fs::read(project.path(&name)).unwrap();
            project.write(&name, content);
            train(&project, "cnn", &[]).is_refused(&["--overwrite"]);
            project.write(&name, original);
        }
        // As an editor or git on Windows would leave them.
        project.edit("models/cnn/model.toml", "[audio]", "# Mine\n[audio]");
        project.edit("models/cnn/model.toml", "\n", "\r\n");
        project.edit("models/cnn/labels.txt", "\n", "\r\n");
        assert!(train(&project, "cnn", &[]).succeeds().stdout.contains("up to date"));
        train(&project, "cnn", &["--overwrite"]).succeeds();
    }
}

#[test]
fn a_released_matcher_is_checked_by_fitting_it_again() {
    let project = released_project();
    let weights = |fold| project.path(&format!("models/matcher/fold-{fold}/model.onnx"));
    fs::copy(weights("validation"), weights("train")).unwrap();
    train(&project, "matcher", &[]).is_refused(&["its weights", "--overwrite"]);
}

#[test]
fn a_released_model_without_scores_is_left_but_not_called_up_to_date() {
    let project = released_project();
    project.edit("models/cnn/training.json", "\"log_loss\": ", "\"other\": ");
    let shown = train(&project, "cnn", &[]).succeeds().stdout;
    assert!(shown.contains("cannot be checked") && !shown.contains("up to date"));
}
