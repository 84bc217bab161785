//! Datasets in Parquet. `tests/samples/parquet/make.py` wrote the samples.

use std::fs;

use crate::support::{Project, matching, number, repository, value};

const ANSWERS: &str =
    "file,prediction\n0-audio.wav,bat\n1,bat\n2-audio.wav,\"frog, \"\"green\"\"\"\n";

fn hub() -> Project {
    let project = Project::empty();
    project.add_folder("tests/samples/parquet/hub", "hub");
    project.write("data.toml", "task = 'multiclass'\nroot = 'hub'\n");
    project.write("answers.csv", ANSWERS);
    let suite =
        "dataset = 'data.toml'\nsplit = 'test'\nmodels = 'answers.csv'\nmetrics = 'accuracy'";
    project.write("suite.toml", suite);
    project
}

fn with_sample(name: &str, keys: &str) -> Project {
    let project = Project::empty();
    project.write(name, fs::read(repository("tests/samples/parquet").join(name)).unwrap());
    project.write("data.toml", format!("manifest = '{name}'\n{keys}"));
    project
}

/// Each scored clip as `NAME SAMPLES`.
fn lengths(project: &Project) -> Vec<String> {
    project.run(&[]).succeeds();
    let clips = project.table("clips");
    let length = |row| (number(row, "seconds") * 500.0).round();
    clips.iter().map(|row| format!("{} {}", row["file"], length(row))).collect()
}

const TEST_CLIPS: [&str; 3] = ["test/0-audio.wav 320", "test/1 360", "test/2-audio.wav 400"];

#[test]
fn a_dataset_from_the_hub_has_its_splits_its_class_names_and_each_rows_own_audio() {
    let project = hub();
    assert_eq!(lengths(&project), TEST_CLIPS);
    assert!((value(&project.table("results"), &[]) - 2.0 / 3.0).abs() < 1e-6);
    assert_eq!(matching(&project.table("predictions"), &[("file", "test/1")])[0]["label"], "owl");

    project.edit("suite.toml", "'test'", "'train'");
    project.write("answers.csv", "file,prediction\na,owl\nb,owl\nc,bat\n");
    assert_eq!(lengths(&project), ["train/a.wav 200", "train/b.wav 240", "train/c.wav 280"]);
}

#[test]
fn its_draft_and_a_manifest_with_a_star_read_the_same_clips() {
    let project = hub();
    fs::remove_file(project.path("data.toml")).unwrap();
    project.bench(&["init", "--dataset", "hub", "--out", "data.toml"]).succeeds();
    assert_eq!(lengths(&project), TEST_CLIPS);
    project.write("data.toml", "task = 'multiclass'\nmanifest = 'hub/data/test-*.parquet'\n");
    assert_eq!(lengths(&project), TEST_CLIPS);
}

#[test]
fn unpacked_audio_follows_its_source_is_mended_and_goes_with_cache_clear() {
    let project = hub();
    lengths(&project);
    let unpacked = || {
        let folders = fs::read_dir(project.path("cache/unpacked")).unwrap();
        let files = folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
        let files = files.map(|file| file.unwrap().path());
        Vec::from_iter(files.filter(|file| !file.ends_with(chorus_core::Seal::FILE)))
    };
    unpacked().iter().for_each(|file| fs::write(file, "torn").unwrap());
    assert_eq!(lengths(&project), TEST_CLIPS);

    let shard = |name: &str| project.path(&format!("hub/data/{name}.parquet"));
    fs::copy(shard("test-00001-of-00002"), shard("test-00000-of-00002")).unwrap();
    project.write("answers.csv", "file,prediction\n0-audio.wav,owl\n1-audio.wav,owl\n");
    assert_eq!(lengths(&project), ["test/0-audio.wav 400", "test/1-audio.wav 400"]);

    let mine = unpacked()[0].with_file_name("notes.txt");
    fs::write(&mine, "mine").unwrap();
    project.bench(&["cache", "clear"]).succeeds();
    assert_eq!(unpacked(), [mine]);
}

#[test]
fn a_missing_or_a_stale_shard_is_refused_unless_the_files_are_named() {
    let project = hub();
    let shard = |name: &str| project.path(&format!("hub/data/test-{name}.parquet"));
    fs::copy(shard("00000-of-00002"), shard("00000-of-00001")).unwrap();
    project.run(&[]).is_refused(&["`test`", "saved more than once"]);
    fs::remove_file(shard("00000-of-00001")).unwrap();
    fs::remove_file(shard("00000-of-00002")).unwrap();
    project.run(&[]).is_refused(&["1 of the 2 files", "`test`"]);
    project.write("data.toml", "task = 'multiclass'\nmanifest = 'hub/data/test-*.parquet'\n");
    project.run(&[]).is_refused(&["1 of the 2 files"]);
    project.edit("data.toml", "*", "00001-of-00002");
    project.bench(&["check", "data.toml"]).succeeds();
}

#[test]
fn a_list_of_zeros_and_ones_is_not_taken_for_two_classes() {
    let project = Project::empty();
    project.write("list.csv", "file,label\na.wav,\"[0, 1, 0]\"\n");
    project.write("data.toml", "task = 'multilabel'\nmanifest = 'list.csv'");
    project.bench(&["check", "data.toml"]).is_refused(&["[0, 1, 0]", "multi_hot"]);
}

#[test]
fn subsets_are_not_merged_unasked() {
    let project = hub();
    project.add_folder("tests/samples/parquet/hub/data", "hub/other");
    project.run(&[]).is_refused(&["hub/data", "hub/other", "subsets"]);
}

#[test]
fn lists_of_labels_get_their_names_and_a_withheld_label_is_no_class() {
    let project = with_sample("lists.parquet", "task = 'multilabel'");
    let audit = project.bench(&["check", "data.toml"]).succeeds().stdout;
    assert!(audit.contains("frog, \"green\"") && audit.contains("owl"), "{audit}");
    assert!(!audit.contains("bat"), "{audit}");
    with_sample("withheld.parquet", "task = 'multiclass'")
        .bench(&["check", "data.toml"])
        .is_refused(&["a.wav has no label"]);
}

#[test]
fn a_manifest_may_have_columns_of_any_type() {
    let keys = "task = 'multiclass'\ncolumns.multi_hot = ['owl', 'bat']";
    let project = with_sample("types.parquet", keys);
    let dataset = chorus_dataset::Dataset::load(&project.path("data.toml")).unwrap();
    let cells =
        |column| Vec::from_iter(dataset.clips.iter().map(|clip| clip.column(column).unwrap()));
    assert!(dataset.clips.iter().map(|clip| &dataset.classes[clip.labels[0]]).eq(["owl", "bat"]));
    assert_eq!(cells("site"), ["pond", "wood"]);
    assert_eq!(cells("day"), ["2020-05-17", ""]);
    assert_eq!(cells("time"), ["2020-05-17 04:30:00", ""]);
    assert_eq!(cells("gain"), ["1.05", "-0.05"]);
    assert_eq!(cells("length"), ["0.5", "120"]);
    assert_eq!(cells("rating"), ["2.5", "4"]);
    assert_eq!(cells("empty"), ["", ""]);
}

#[test]
fn a_damaged_file_is_refused_by_name() {
    let project = hub();
    let name = "hub/data/test-00001-of-00002.parquet";
    let mut bytes = fs::read(project.path(name)).unwrap();
    bytes[4..40].fill(0xff);
    project.write(name, &bytes);
    project.run(&[]).is_refused(&[name, "Parquet"]);
    project.write(name, &bytes[..bytes.len() / 2]);
    project.run(&[]).is_refused(&[name, "Parquet"]);
}
