//! The library inside another program. This is a binary of its own with one test, since rayon's
//! global pool and the environment variables belong to the whole process.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use chorus::active::{LearnerSpec, Strategy};
use chorus::cache::Cache;
use chorus::label::{AnswerFile, Candidates, LabelSettings, Picking};
use chorus::models::Model;
use chorus::predict::Prediction;
use chorus::probe::Probe;
use chorus::runs::{self, RunFolder};
use chorus::{Classifier, Env, Plan, RunOptions, Seed, Windows, datasets};

const MODEL: &str = "models/synth-small";

#[test]
fn the_library_leaves_the_global_pool_and_the_environment_alone() {
    let variables = BTreeSet::from_iter(env::vars_os());
    let scratch = tempfile::tempdir().unwrap();
    // With one thread, work that waited for a second would never end.
    let env = chorus::env().threads(1).cache(Cache::Off).build().unwrap();

    let audio = copy_test_clips(&scratch.path().join("audio"), &env);
    run_and_report(&audio, scratch.path(), &env);
    predict(&audio, scratch.path(), &env);
    probe(&env);
    label(&audio, scratch.path(), &env);

    rayon::ThreadPoolBuilder::new().build_global().expect("the global pool has not started");
    // Only names are shown, since a value may be a secret.
    let now = BTreeSet::from_iter(env::vars_os());
    let changed = Vec::from_iter(now.symmetric_difference(&variables).map(|(name, _)| name));
    assert!(changed.is_empty(), "{changed:?}");
}

/// Two synthetic clips of each of the 12 classes, in a folder for each class.
fn copy_test_clips(folder: &Path, env: &Env) -> PathBuf {
    let dataset = datasets::load("configs/datasets/synthetic-insects.toml".as_ref(), env).unwrap();
    let clips = dataset.select(&["test"]).unwrap();
    for (class, name) in dataset.classes.iter().enumerate() {
        fs::create_dir_all(folder.join(name)).unwrap();
        for (index, clip) in clips.iter().filter(|clip| clip.labels == [class]).take(2).enumerate()
        {
            fs::copy(&clip.path, folder.join(name).join(format!("{class}-{index}.wav"))).unwrap();
        }
    }
    folder.to_owned()
}

fn run_and_report(audio: &Path, scratch: &Path, env: &Env) {
    let (file, _) = datasets::draft(audio, Some(scratch.join("data.toml"))).unwrap();
    let dataset = datasets::load(&file, env).unwrap();
    assert_eq!(datasets::audit(&dataset, env).clips.len(), 24);

    let (suite, out) = (scratch.join("suite.toml"), scratch.join("run"));
    let model = std::path::absolute(MODEL).unwrap();
    let noise = "[noise]\nkinds = ['pink']\nsnr_db = [0]";
    fs::write(&suite, format!("dataset = 'data.toml'\nmodels = [{model:?}]\n{noise}")).unwrap();
    let run = Plan::read(&suite, env).unwrap().run(&RunOptions::default()).unwrap();
    assert_eq!((run.info.dataset.clips, run.info.machine.threads), (24, 1));

    RunFolder::at(&out).unwrap().write(&run, env).unwrap();
    fs::remove_file(out.join("report.html")).unwrap();
    assert_eq!(runs::redraw(&out, env).unwrap().tables.results.len(), run.tables.results.len());
    assert!(out.join("report.html").is_file());
    let comparison = runs::compare(&out, &out, env).unwrap();
    assert!(!comparison.tables.differences.is_empty() && comparison.tables.changes.is_empty());
}

fn predict(audio: &Path, scratch: &Path, env: &Env) {
    let prediction = Prediction {
        system: MODEL.into(),
        audio: vec![audio.into()],
        out: Some(scratch.join("scores.csv")),
        ..Prediction::default()
    };
    assert_eq!(prediction.run(env).unwrap().files, 24);
    let endless = Prediction { window_seconds: Some(0.0), overwrite: true, ..prediction };
    assert!(endless.run(env).unwrap_err().message().contains("--window-seconds"));

    let trio = Classifier::open("configs/ensembles/synth-trio.toml", Windows::EndToEnd, env);
    let track = trio.unwrap().score_file(audio.join("Fictotrillus acutus/0-0.wav")).unwrap();
    assert_eq!(track.probabilities().column_count(), 12);
}

fn probe(env: &Env) {
    let model = Arc::new(Model::read(MODEL.as_ref(), Windows::AsCard, true).unwrap());
    let probe =
        Probe { audio: None, reference: None, backends: Vec::new(), batch: 2, tolerance: None };
    assert!(probe.run(&model, env).unwrap().all_agree());
}

fn label(audio: &Path, scratch: &Path, env: &Env) {
    let manifest = AnswerFile::open(&scratch.join("labels.csv"), audio, "trill", None).unwrap();
    let settings = LabelSettings {
        examples: vec![audio.join("Fictotrillus acutus")],
        learner: LearnerSpec { backbone: Some(MODEL.into()), ..LearnerSpec::default() },
        strategy: Strategy::RareCall,
        batch: 3,
        seed: Seed(0),
        skip_unreadable: false,
    };
    assert_eq!(
        Candidates::new(manifest, settings, env)
            .unwrap()
            .next_batch(Picking::Search, env)
            .unwrap()
            .clips
            .len(),
        3
    );
}
