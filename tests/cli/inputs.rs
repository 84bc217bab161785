//! Every input is accounted for, and no command's output becomes the next one's input.

use crate::support::{Project, SUITE};

#[test]
fn check_and_the_run_folder_say_what_became_of_each_input() {
    let project = Project::new();
    project.write("audio/spare.wav", "");
    let files = "files under the root: 49 of 50 used\n  1 left out, in no manifest row that is used: spare.wav";
    assert!(project.bench(&["check", "data.toml"]).succeeds().stdout.contains(files));
    let suite = project.bench(&["check", "suite.toml"]).succeeds().stdout;
    assert!(suite.contains(files) && suite.contains("clips of data: 24 of 48 used"), "{suite}");
    project.run(&[]).succeeds();
    assert_eq!(project.info()["inputs"][0]["left_out"][0]["examples"][0], "spare.wav");
    assert!(project.read("out/report.html").contains("49 of 50 files under the root"));
}

#[test]
fn commands_that_write_among_the_recordings_change_nothing_for_the_next() {
    let project = Project::new();
    // The labels are wrong, so that the run keeps excerpts of its mistakes.
    let classes = project.read("small/labels.txt");
    for (index, class) in classes.lines().take(4).enumerate() {
        project.write(&format!("audio/test-{}.txt", 23 - index), format!("0\t1\t{class}\n"));
    }
    std::fs::remove_file(project.path("audio/manifest.csv")).unwrap();
    project
        .write("data.toml", "task = 'multiclass'\nroot = 'audio'\nannotations.format = 'audacity'");
    let suite = SUITE.lines().filter(|line| !line.starts_with("split"));
    project.write("suite.toml", Vec::from_iter(suite).join("\n"));

    let round = |name: &str| {
        let scores = project.bench(&["predict", "small", "audio"]).succeeds().stdout;
        project.bench(&["init", "--dataset", "audio", "--out", name]).succeeds();
        let draft = project.read(name);
        let keys = Vec::from_iter(draft.lines().filter(|line| !line.starts_with('#'))).join("\n");
        project.bench(&["run", "suite.toml", "--out", "audio/out"]).succeeds();
        (scores, keys, project.read("audio/out/results.csv"), project.read("audio/out/clips.csv"))
    };
    let first = round("first.toml");
    assert!(project.path("audio/out/media/mistake-1.wav").exists());
    for (out, format, threshold) in [
        ("audio/found", "audacity", "0.1"),
        ("audio/nothing", "audacity", "1"),
        ("audio/tables", "raven", "0.1"),
        ("audio/list.csv", "csv", "0.1"),
    ] {
        let flags = ["--out", out, "--format", format, "--threshold", threshold];
        project.bench(&[&["predict", "small", "audio"], &flags[..]].concat()).succeeds();
    }
    assert_eq!(round("second.toml"), first);
}
