//! `predict` goes on after a kill, and writes the bytes that it would have written anyway.

use std::fs;
use std::path::PathBuf;

use super::{Files, Obstacle, entries, finished_files, is_unfinished, start, wait};
use crate::support::{Finished, Project};

/// On one thread, the project's 48 clips are written in three parts.
fn predict(project: &Project, line: &str, folder: &str, obstacle: Obstacle) -> Finished {
    let line = format!("predict {line} --threads 1 --out {folder}/result");
    wait(start(project, &project.command(&Vec::from_iter(line.split(' '))), obstacle))
}

fn reused(finished: &Finished) -> usize {
    let note = finished.stderr.split_once("an interrupted command has scored ");
    note.map_or(0, |(_, rest)| rest.split(' ').next().unwrap().parse().unwrap())
}

/// Ends the command in a write, each time a little further on, until it has left some work to take up.
fn interrupt(project: &Project, line: &str, obstacle: fn(usize) -> Obstacle) {
    _ = fs::remove_dir_all(project.path("out"));
    for blocks in (2..).step_by(3) {
        let finished = predict(project, line, "out", obstacle(blocks));
        assert_ne!(finished.status, Some(0), "{line}: nothing was ever taken up");
        if reused(&finished) > 0 {
            return;
        }
    }
}

fn result(project: &Project, folder: &str) -> Files {
    let folder = project.path(folder);
    assert!(!entries(&folder).iter().any(|path| is_unfinished(path)));
    let mut files = finished_files(&folder);
    // It lists files in the order in which the threads wrote them.
    files.retain(|path, _| !path.ends_with(".chorus-empty-detections"));
    let within = |(path, bytes): (PathBuf, _)| (path.strip_prefix(&folder).unwrap().into(), bytes);
    files.into_iter().map(within).collect()
}

/// Finishes the work in `out`, compares it with an undisturbed command's, and returns how many
/// recordings were not scored again.
#[track_caller]
fn finish(project: &Project, line: &str) -> usize {
    _ = fs::remove_dir_all(project.path("undisturbed"));
    let expected = predict(project, line, "undisturbed", Obstacle::None).succeeds();
    let resumed = predict(project, line, "out", Obstacle::None).succeeds();
    assert!(result(project, "out") == result(project, "undisturbed"), "{line}");
    let totals =
        |finished: &Finished| finished.stderr.split_once("(recordings: ").unwrap().1.to_owned();
    assert_eq!(totals(&resumed), totals(&expected), "{line}");
    reused(&resumed)
}

#[test]
fn every_format_and_a_rank_average_go_on_to_the_same_bytes() {
    let project = Project::new();
    project.write(
        "ranked.toml",
        "average = 'rank'\nmembers = [{ model = 'small' }, { model = 'wide' }]",
    );
    for line in [
        "small audio --format csv --flags",
        "small audio --format csv --threshold 0.9",
        "small audio --format parquet",
        "small audio --format birdclef",
        "small audio --format raven",
        "small audio --format audacity --threshold 0.9",
    ] {
        interrupt(&project, line, Obstacle::KilledAt);
        assert!((1..48).contains(&finish(&project, line)), "{line}");
    }
    interrupt(&project, "small audio --format csv", Obstacle::FullDisk);
    assert!(finish(&project, "small audio --format csv") > 0);

    // It keeps its members' outputs, which take more room than its answers.
    let line = "ranked.toml audio --format csv --top 1";
    fs::remove_dir_all(project.path("out")).unwrap();
    assert_ne!(predict(&project, line, "out", Obstacle::KilledAt(8)).status, Some(0));
    fs::remove_file(project.path("audio/validation-9.wav")).unwrap();
    assert!(finish(&project, line) > 0);
}

#[test]
fn only_the_recordings_that_have_changed_are_scored_again() {
    let project = Project::new();
    for format in ["csv", "parquet", "raven"] {
        let line = format!("small audio --format {format}");
        interrupt(&project, &line, Obstacle::KilledAt);
        // Another sound of the same size, under the same time.
        let path = project.path("audio/test-0.wav");
        let (mut sound, modified) = (fs::read(&path).unwrap(), path.metadata().unwrap().modified());
        let half = sound.len() / 4 * 2;
        sound[half..].rotate_left(1);
        fs::write(&path, &sound).unwrap();
        fs::File::options()
            .write(true)
            .open(&path)
            .unwrap()
            .set_modified(modified.unwrap())
            .unwrap();
        project.write(&format!("audio/a-{format}.wav"), sound);
        assert!(finish(&project, &line) > 0, "{line}");
    }
}

#[test]
fn nothing_is_taken_up_once_a_model_a_list_or_an_option_has_changed() {
    let project = Project::new();
    project.add_folder("configs/datasets", "lists");
    project.write(
        "inner.toml",
        "average = 'logits'\nmembers = [{ model = 'small', temperature = 1 }]",
    );
    project.write("outer.toml", "average = 'logits'\nmembers = [{ ensemble = 'inner.toml' }]");
    let line = "outer.toml audio --format csv --taxonomy lists/synthetic-taxonomy.csv";
    let other_weights = || {
        let mut graph = chorus_graph::Graph::read(&project.path("small/model.onnx")).unwrap();
        graph.nodes.push(chorus_graph::Node::new("Neg", &[&graph.outputs[0].name], "negated"));
        graph.outputs[0].name = "negated".into();
        project.write("small/model.onnx", graph.to_bytes());
    };
    let taxonomy = "lists/synthetic-taxonomy.csv";
    let changes: [(&dyn Fn(), &str); 5] = [
        (&other_weights, ""),
        (&|| project.edit("inner.toml", "temperature = 1", "temperature = 2"), ""),
        (&|| project.write(taxonomy, project.read(taxonomy) + "\n"), ""),
        (&|| (), " --hierarchy-threshold 0.1"),
        (&|| (), " --window-seconds 0.7"),
    ];
    for (change, option) in changes {
        fs::remove_dir_all(project.path("out")).ok();
        let killed = || predict(&project, line, "out", Obstacle::KilledAt(24));
        assert!(killed().status != Some(0) && reused(&killed()) > 0);
        change();
        assert_eq!(finish(&project, &format!("{line}{option}")), 0);
    }
}

#[test]
fn a_table_that_a_person_has_edited_meanwhile_is_not_replaced() {
    let (project, line) = (Project::new(), "small audio --format audacity");
    interrupt(&project, line, Obstacle::KilledAt);
    project.write("out/result/test-0.txt", "0\t1\tmine\n");
    predict(&project, line, "out", Obstacle::None).is_refused(&["already there", "test-0.txt"]);
    assert_eq!(project.read("out/result/test-0.txt"), "0\t1\tmine\n");
    assert!(finish(&project, &format!("{line} --overwrite")) > 0);
}
