//! The hashes in runs and models that Chorus 0.1.0 wrote, which every later version must give too.

use serde_json::{Value, json};

use crate::support::Project;

fn project() -> Project {
    let project = Project::empty();
    project.add_folder("tests/samples/project-1", ".");
    project
}

/// The hashes in a `run.json`, each with the name of what it covers.
fn hashes(info: &Value) -> Vec<Value> {
    let listed = ["systems", "conditions"].iter().flat_map(|key| info[key].as_array().unwrap());
    listed.chain([&info["dataset"]]).map(|part| json!([part["name"], part["hash"]])).collect()
}

/// Runs `suite` against its stored run, which has `count` hashes.
fn run_again(suite: &str, count: usize) -> Project {
    let (project, stored) = (project(), format!("runs/{suite}"));
    let suite = format!("suites/{suite}.toml");
    project.bench(&["run", &suite, "--baseline", &stored, "--out", "out"]).succeeds();
    let before = hashes(&project.read(&format!("{stored}/run.json")).parse().unwrap());
    assert_eq!(before.len(), count);
    assert_eq!(hashes(&project.info()), before);
    project.bench(&["compare", &stored, "out"]).succeeds();
    project.bench(&["report", &stored]).succeeds();
    project
}

fn passed_gates(project: &Project) -> usize {
    project.table("gates").iter().filter(|row| row["verdict"] == "pass").count()
}

#[test]
fn clips_front_ends_ensembles_and_saved_predictions_keep_their_hashes() {
    assert_eq!(passed_gates(&run_again("systems", 15)), 13);
}

#[test]
fn windows_noises_and_perturbations_keep_their_hashes() {
    assert_eq!(passed_gates(&run_again("conditions", 20)), 18);
}

#[test]
fn audio_that_is_only_timed_keeps_its_hash() {
    run_again("latency", 2);
}

#[test]
fn stored_models_are_up_to_date_until_their_recordings_change() {
    let project = project();
    let train = |name: &str| {
        let (recipe, folder) = (format!("recipes/{name}.toml"), format!("models/{name}"));
        project.bench(&["train", &recipe, "--out", &folder])
    };
    let recipes = [("cnn", 1), ("student", 1), ("head", 1), ("matcher", 2)];
    for (name, models) in recipes {
        assert_eq!(train(name).succeeds().stdout.matches("up to date").count(), models, "{name}");
    }
    std::fs::copy(project.path("hum/mains.wav"), project.path("audio/0.wav")).unwrap();
    for (name, _) in recipes {
        train(name).is_refused(&["--overwrite"]);
    }
}
