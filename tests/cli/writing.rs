//! Chorus replaces only what it made, and only with something whole.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::{FolderLock, StagedFile};

use crate::support::Project;

const TRAIN: [&str; 3] = ["train", "recipes/cnn.toml", "--out"];

fn project() -> Project {
    let project = Project::empty();
    project.add_folder("tests/samples/project-1", ".");
    project.write("suite.toml", "dataset = 'clips.toml'\nsplit = 'test'\nmodels = 'models/cnn'");
    project
}

/// Each command that writes, less the value of its `--out`.
fn commands() -> [&'static [&'static str]; 5] {
    [
        &TRAIN,
        &["run", "suite.toml", "--out"],
        &["run", "suite.toml", "--shard", "1/2", "--out"],
        &["predict", "models/cnn", "audio", "--format", "csv", "--out"],
        &["export", "models/cnn", "--out"],
    ]
}

/// Every file at any depth, hidden ones too.
fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| contents(&entry.unwrap().path())).collect(),
        Err(_) => [(path.to_owned(), fs::read(path).unwrap())].into(),
    }
}

#[test]
fn a_path_through_a_missing_folder_is_checked_like_any_other() {
    let project = project();
    project.write("mine/model.onnx", "mine");
    let before = contents(&project.path("mine"));
    for command in commands() {
        let is_file = ["predict", "export"].contains(&command[0]);
        let out = if is_file { "missing/../mine/model.onnx" } else { "missing/../mine" };
        project.bench(&[command, &[out]].concat()).is_refused(&["mine"]);
        assert!(contents(&project.path("mine")) == before, "{command:?}");
        assert!(!project.path("missing").exists(), "{command:?}");
    }
}

#[test]
fn a_second_command_with_the_same_out_is_refused_until_the_first_has_ended() {
    let project = project();
    for (command, number) in commands().into_iter().zip(0..) {
        let out = format!("out-{number}");
        let second = || project.bench(&[command, &[&out]].concat());
        let first = match command[0] {
            "predict" | "export" => (StagedFile::create(&project.path(&out)).ok(), None),
            _ => (None, FolderLock::take(&project.path(&out)).ok()),
        };
        second().is_refused(&["another command is writing"]);
        drop(first);
        second().succeeds();
    }
    let written = contents(&project.path(""));
    let mut paths = written.keys().filter(|path| !path.starts_with(project.path("cache")));
    assert_eq!(paths.find(|path| path.to_string_lossy().contains(".chorus-")), None);
}

/// `bench`, with every write past a file's first 512 or 1,024 bytes failing.
#[cfg(unix)]
fn on_a_full_disk(project: &Project, arguments: &[&str]) {
    let bench = project.command(arguments);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" \"$@\""]);
    shell.arg(bench.get_program()).args(arguments).current_dir(project.path(""));
    shell.envs(bench.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let finished = crate::support::finish(&mut shell);
    assert!(finished.status != Some(0) && finished.stderr.contains("cannot write"), "{finished:?}");
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_earlier_run_table_model_and_checkpoint() {
    let project = project();
    let run = ["run", "suite.toml", "--out", "out/run"];
    let predict = ["predict", "models/cnn", "audio", "--overwrite", "--out", "out/p.csv"];
    let train = [&TRAIN[..], &["out/model", "--overwrite"]].concat();
    let pause = [&train[..], &["--pause-after", "1"]].concat();
    for command in [&run[..], &predict, &train, &pause] {
        project.bench(command).succeeds();
    }
    let before = contents(&project.path("out"));
    assert!(before.contains_key(&project.path("out/model/checkpoint.safetensors")));
    for command in [&run[..], &predict, &train] {
        on_a_full_disk(&project, command);
        assert!(contents(&project.path("out")) == before, "{command:?}");
    }
    assert!(project.bench(&train).succeeds().stderr.contains("going on after epoch 1"));
}

#[test]
fn clearing_and_pruning_the_cache_spare_the_users_files() {
    let project = project();
    project.write("cache/logits/size", "mine");
    project.write("cache/logits/experiment/teacher.npy", [7; 4000]);
    let before = contents(&project.path("cache/logits"));
    let mut run = project.command(&["run", "suite.toml", "--out", "out"]);
    crate::support::finish(run.env("BENCH_CACHE_LIMIT", "3KB")).succeeds();
    assert!(!project.bench(&["cache", "clear"]).succeeds().stdout.contains("Removed 0 "));
    let mut after = contents(&project.path("cache/logits"));
    after.remove(&project.path("cache/logits/.chorus-size"));
    assert!(after == before);
}
