//! Saved predictions where only the labels are at hand, and many tables named by one path.

use std::fs;

use crate::support::{Project, SUITE, matching};

/// Has the tables of `small` and `wide`, by window, in `runs/NAME/predictions.csv`.
fn with_tables() -> Project {
    let project = Project::new();
    for name in ["small", "wide"] {
        let out = format!("runs/{name}/predictions.csv");
        project.bench(&["predict", name, "audio", "--out", &out]).succeeds();
    }
    let members = "average = 'probabilities'\nmembers = [{ model = 'runs/small/predictions.csv' }, { model = 'runs/wide/predictions.csv' }]";
    project.write("both.toml", members);
    let systems = "'runs/*/predictions.csv'\nensembles = 'bo*.toml'";
    project
        .write("suite.toml", SUITE.replace("['small']", systems) + "calibrate_on = 'validation'");
    project
}

fn remove_audio(project: &Project, folder: &str, spared: &str) {
    for file in fs::read_dir(project.path(folder)).unwrap().map(|file| file.unwrap().path()) {
        if file.extension().is_some_and(|own| own == "wav") && !file.ends_with(spared) {
            fs::remove_file(file).unwrap();
        }
    }
}

#[test]
fn tables_that_a_star_fits_are_named_after_their_folders_and_score_alike_without_audio() {
    let project = with_tables();
    project.run(&[]).succeeds();
    for system in ["small", "wide", "both"] {
        assert!(!matching(&project.table("results"), &[("system", system)]).is_empty());
    }
    let tables =
        || ["results", "comparisons", "predictions", "calibration"].map(|own| project.table(own));
    let with_audio = tables();

    remove_audio(&project, "audio", "test-0.wav");
    project.run(&[]).is_refused(&["recordings are missing"]);
    remove_audio(&project, "audio", "none");
    assert!(project.run(&[]).succeeds().stderr.contains("by group alone"));
    assert_eq!(tables(), with_audio);
    assert_eq!(project.table("clips")[0]["seconds"], "");
    assert!(project.read("out/report.html").contains("without their audio"));

    project.write("suite.toml", SUITE);
    project.run(&[]).is_refused(&["recordings are missing"]);
    project.write("suite.toml", SUITE.replace("small", "runs/*/absent.csv"));
    project.run(&[]).is_refused(&["nothing fits runs/*/absent.csv"]);
}

#[test]
fn listed_windows_need_no_audio_but_whatever_depends_on_a_length_does() {
    let project = Project::empty();
    project.write(
        "labels.csv",
        "file,start,end,label\na.wav,0,5,owl\na.wav,5,10,\nb.wav,0,5,owl\nb.wav,5,10,owl\n",
    );
    project
        .write("found.csv", "file,start,end,label,score\na.wav,0,10,owl,0.9\nb.wav,0,5,owl,0.8\n");
    let dataset = "task = 'multilabel'\nmanifest = 'labels.csv'\ncolumns = { start = 'start', end = 'end' }\n";
    project.write("data.toml", format!("{dataset}windows.listed = true"));
    project
        .write("suite.toml", "dataset = 'data.toml'\nmodels = 'found.csv'\nmetrics = 'macro_f1'");
    project.run(&[]).succeeds();
    // Two windows are found, one is missed and one is false.
    assert!((crate::support::value(&project.table("results"), &[]) - 2.0 / 3.0).abs() < 1e-6);

    project.write("mean/model.toml", "predictions = '../found.csv'\npooling = 'mean'");
    project.edit("data.toml", "listed = true", "seconds = 5");
    project.run(&[]).is_refused(&["need the recordings' lengths", "windows"]);
    project.write("data.toml", format!("{dataset}labels.ignore = ['']"));
    project.edit("suite.toml", "found.csv", "mean");
    project.run(&[]).is_refused(&["need the recordings' lengths", "last detection"]);
}
