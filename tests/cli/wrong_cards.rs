//! Cards that run, but with the wrong labels or the wrong front end.

use crate::support::Project;

/// Puts an accurate model with its labels in another order in the place of `small`, and returns the right order.
fn shuffle_labels(project: &Project) -> Vec<String> {
    project.add_folder("models/synth-robust", "small");
    let labels: Vec<String> = project.read("small/labels.txt").lines().map(String::from).collect();
    let shuffled = (0..labels.len()).map(|line| labels[(5 * line + 3) % labels.len()].as_str());
    project.write("small/labels.txt", shuffled.collect::<Vec<_>>().join("\n"));
    labels
}

/// Scores both splits, which gives four clips of each class.
fn run_on_all_clips(project: &Project) -> String {
    project.edit("suite.toml", "split = 'test'", "split = ['test', 'validation']");
    project.run(&[]).succeeds().stdout
}

fn fitted_outputs(project: &Project) -> Vec<(usize, String)> {
    let info = project.info();
    let outputs = info["wrong_label_orders"][0]["outputs"].as_array().unwrap().iter();
    let fit = |output: &serde_json::Value| {
        let position = output["position"].as_u64().unwrap() as usize;
        (position - 1, output["fits"].as_str().unwrap().to_owned())
    };
    outputs.map(fit).collect()
}

#[test]
fn shuffled_labels_open_every_form_of_the_report_with_the_right_order() {
    let project = Project::new();
    let labels = shuffle_labels(&project);
    project.edit("suite.toml", "['small']", "['wide', 'small']");
    let terminal = run_on_all_clips(&project);
    assert_eq!(project.info()["wrong_label_orders"].as_array().unwrap().len(), 1);
    assert_eq!(fitted_outputs(&project), Vec::from_iter(labels.into_iter().enumerate()));
    project.bench(&["report", "out"]).succeeds();
    for text in [terminal, project.read("out/summary.md"), project.read("out/report.html")] {
        let place = |words: &str| text.find(words).unwrap_or_else(|| panic!("no `{words}`"));
        assert!(place("labels seem to be in the wrong order") < place("wide has the best"));
    }
}

#[test]
fn outputs_that_a_multi_label_dataset_does_not_name_are_candidates_too() {
    let project = Project::new();
    let labels = shuffle_labels(&project);
    let manifest = project.read("audio/manifest.csv");
    let is_kept = |line: &&str| {
        line.starts_with("file,") || labels[..6].iter().any(|label| line.contains(label))
    };
    project
        .write("audio/manifest.csv", Vec::from_iter(manifest.lines().filter(is_kept)).join("\n"));
    project.edit("data.toml", "multiclass", "multilabel");
    run_on_all_clips(&project);
    assert_eq!(fitted_outputs(&project), Vec::from_iter(labels.into_iter().enumerate().take(6)));
}

#[test]
fn a_wrong_band_is_found_on_the_validation_split_and_a_right_card_is_left_alone() {
    let project = Project::new();
    project.add_folder("models/synth-robust", "small");
    let check = || {
        let flags = ["--data", "data.toml", "--metric", "brier", "--json"];
        let finished = project.bench(&[&["check", "small"], &flags[..]].concat());
        let findings: serde_json::Value =
            serde_json::from_str(&finished.stdout).expect(&finished.stderr);
        (finished.status, findings)
    };
    let (status, right) = check();
    assert!(status == Some(0) && right["splits"][0] == "validation", "{right}");

    project.edit("small/model.toml", "[features]", "[features]\nfmin = 2500");
    let (status, wrong) = check();
    let best = &wrong["alternatives"][0];
    assert!(status == Some(1) && best["is_better"] == true, "{wrong}");
    assert!(best["changes"][0].as_str().unwrap().starts_with("features.fmin"), "{best}");
}

#[test]
fn front_ends_are_tried_on_the_test_split_only_if_it_is_named() {
    let project = Project::new();
    project.edit("audio/manifest.csv", ",validation", ",test");
    project.bench(&["check", "small", "--data", "data.toml"]).is_refused(&["--split", "test"]);
    let named = project.bench(&[
        "check",
        "small",
        "--data",
        "data.toml",
        "--split",
        "test",
        "--clips",
        "4",
    ]);
    assert!(named.stdout.contains("4 of the 48 clips"), "{named:?}");
}
