//! What a reviewer needs from CI: gates by class, the classes and slices that changed, the commit,
//! and runs on two copies of a dataset.

use std::process::Command;

use crate::support::{Project, matching, number};

const CLASSES: [&str; 4] = ["bat", "crow", "heron", "owl"];
const CLIPS: usize = 48;

/// Saved predictions for clips of each class in turn, which name the class that `answer` gives.
fn write_data(project: &Project, extension: &str, answer: fn(usize) -> usize) {
    let (mut manifest, mut scores) =
        ("file,label,site\n".to_owned(), format!("file,{}\n", CLASSES.join(",")));
    for clip in 0..CLIPS {
        let site = if clip % 4 == 2 { "marsh" } else { "wood" };
        manifest += &format!("{clip}.{extension},{},{site}\n", CLASSES[clip % 4]);
        let row = [0, 1, 2, 3].map(|class| if class == answer(clip) { "0.7" } else { "0.1" });
        scores += &format!("{clip}.{extension},{}\n", row.join(","));
    }
    project.write("manifest.csv", manifest);
    project.write("scores.csv", scores);
    project.write("data.toml", "task = 'multiclass'\nmanifest = 'manifest.csv'\n");
}

fn write_suite(project: &Project, gates: &str) {
    let suite = "dataset = 'data.toml'\nmodels = 'scores.csv'\nslices = ['site']\n";
    project.write("suite.toml", format!("{suite}{gates}"));
}

/// Every heron is taken for a bat.
fn without_herons(clip: usize) -> usize {
    if clip % 4 == 2 { 0 } else { clip % 4 }
}

/// With a baseline in `base` that is always right.
fn project(gates: &str) -> Project {
    let project = Project::empty();
    write_data(&project, "wav", |clip| clip % 4);
    write_suite(&project, gates);
    project.bench(&["run", "suite.toml", "--out", "base", "--no-gates"]).succeeds();
    project
}

#[test]
fn gates_judge_one_class_or_each_and_the_summary_names_what_fell() {
    let project = project(
        "[[gate]]\nclass = '*'\nmetric = 'recall'\nmax_drop = 0.1\n\
         [[gate]]\nclass = 'bat'\nmetric = 'precision'\nmin = 0.6\n\
         [[gate]]\nclass = 'owl'\nmetric = 'average_precision'\nmin = 0.9\n",
    );
    project.run(&["--baseline", "base"]).succeeds();
    write_data(&project, "wav", without_herons);
    assert_eq!(project.run(&["--baseline", "base"]).status, Some(1));
    let gates = project.table("gates");
    let found = gates.iter().map(|row| (&*row["class"], number(row, "value"), &*row["verdict"]));
    let expected = [
        ("bat", 0.0, "pass"),
        ("crow", 0.0, "pass"),
        ("heron", 1.0, "fail"),
        ("owl", 0.0, "pass"),
        ("bat", 0.5, "fail"),
        ("owl", 1.0, "pass"),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert!(project.read("out/junit.xml").contains("class heron"));

    let (classes, slices) =
        (project.table("class-differences"), project.table("slice-differences"));
    let worse = matching(&classes, &[("change", "worse"), ("metric", "recall")]);
    assert_eq!(worse.iter().map(|row| &*row["class"]).collect::<Vec<_>>(), ["heron"]);
    let worse = matching(&slices, &[("change", "worse"), ("metric", "accuracy")]);
    assert_eq!(worse.iter().map(|row| &*row["slice"]).collect::<Vec<_>>(), ["marsh"]);
    let summary = project.read("out/summary.md");
    let top = summary.split("\n## ").next().unwrap();
    assert!(top.contains("12 of 12") && top.contains("0 of 12") && top.contains("marsh"), "{top}");
}

#[test]
fn a_class_that_cannot_be_judged_is_refused_fails_or_is_named() {
    let project = project("");
    for (keys, part) in [
        ("class = 'herron'\nmetric = 'recall'", "did you mean `heron`"),
        ("class = 'heron'\nmetric = 'accuracy'", "no figure for each class"),
        ("metric = 'recall'", "name a `class`"),
    ] {
        write_suite(&project, &format!("[[gate]]\n{keys}\nmin = 0.5"));
        project.bench(&["check", "suite.toml"]).is_refused(&[part, "suite.toml:"]);
    }
    let classes = "classes = ['bat', 'crow', 'heron', 'owl', 'wren']\n";
    project.write("data.toml", project.read("data.toml") + classes);
    write_suite(&project, "[[gate]]\nclass = 'wren'\nmetric = 'recall'\nmin = 0");
    assert_eq!(project.run(&[]).status, Some(1));
    write_suite(&project, "[[gate]]\nclass = '*'\nmetric = 'recall'\nmin = 1");
    assert!(project.run(&[]).succeeds().stderr.contains("no scored clip or window has: wren"));
}

#[test]
fn copies_of_a_dataset_pair_only_when_asked_to_and_only_if_their_labels_agree() {
    let project = project("");
    let run = || project.bench(&["run", "suite.toml", "--out", "ogg"]).succeeds();
    let compare = || project.bench(&["compare", "base", "ogg", "--copies", "--out", "out"]);
    write_data(&project, "ogg", without_herons);
    run();
    project.bench(&["compare", "base", "ogg"]).is_refused(&["other data", "--copies"]);
    compare().succeeds();
    let changes = project.table("changes");
    assert!(changes.len() == 12 && changes.iter().all(|row| row["label"] == "heron"));
    assert_eq!(number(&project.table("differences")[0], "value"), -0.25);

    project.edit("manifest.csv", "\n0.ogg,bat", "\n0.ogg,owl");
    run();
    compare().is_refused(&["label 0.ogg differently"]);
    project.edit("manifest.csv", "\n0.ogg", "\nother.ogg");
    project.edit("scores.csv", "\n0.ogg", "\nother.ogg");
    run();
    compare().is_refused(&["no copy of 0.wav", "other.ogg"]);
}

#[test]
fn a_run_records_the_commit_of_its_suite_and_of_its_baseline() {
    let project = project("");
    let git = |arguments: &str| {
        let output = Command::new("git")
            .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(["-c", "commit.gpgsign=false"])
            .args(arguments.split(' '))
            .current_dir(project.path("."))
            .env_remove("GIT_DIR")
            .output()
            .expect("git is installed");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    for arguments in ["init -q", "add suite.toml", "commit -q -m first"] {
        git(arguments);
    }
    project.bench(&["run", "suite.toml", "--out", "base"]).succeeds();
    write_suite(&project, "seed = 1");
    project.run(&["--baseline", "base"]).succeeds();
    let (info, commit) = (project.info(), git("rev-parse HEAD"));
    assert_eq!(info["git"], serde_json::json!({ "commit": commit, "dirty": true }));
    assert_eq!(info["baseline_git"], serde_json::json!({ "commit": commit, "dirty": false }));
}
