//! A competition's full list of classes, in a score and in a submission.

use crate::support::{Project, number, read_csv, value};

#[test]
fn padded_cmap_counts_listed_classes_that_no_recording_has() {
    let project = Project::new();
    project.write("audio/two.csv", "file,label\ntest-0.wav,owl\ntest-1.wav,wren\n");
    project
        .write("saved.csv", "file,owl,wren,tit\ntest-0.wav,0.2,0.1,0.3\ntest-1.wav,0.6,0.9,0.4\n");
    project.write(
        "suite.toml",
        "dataset = 'data.toml'\nmodels = ['saved.csv']\nmetrics = ['padded_cmap']\n",
    );
    project.write("data.toml", "task = 'multilabel'\nroot = 'audio'\nmanifest = 'two.csv'\nclasses = ['owl', 'wren', 'tit']\n");
    project.run(&[]).succeeds();
    // After the five padded rows, the owl is found seventh. The wren and the tit are perfect.
    let expected = ((5.0 + 6.0 / 7.0) / 6.0 + 1.0 + 1.0) / 3.0;
    assert!(
        (value(&project.table("results"), &[("metric", "padded_cmap")]) - expected).abs() < 1e-6
    );
}

#[test]
fn a_submission_has_exactly_the_listed_columns() {
    let project = Project::new();
    let labels = project.read("small/labels.txt");
    let [first, last] = [labels.lines().next().unwrap(), labels.lines().last().unwrap()];
    let header = format!("row_id,{last},unheard,{first}");
    project.write("sample.csv", format!("{header}\nsite_5,0,0,0\n"));
    project.write("kaggle.toml", "task = 'multilabel'\nroot = 'absent'\nclasses = 'sample.csv'\n");
    let predict = |flags: &[&str]| {
        let command = ["predict", "small", "audio/test-0.wav", "--overwrite", "--out", "out.csv"];
        project.bench(&[&command, flags].concat())
    };
    predict(&["--format", "birdclef"]).succeeds();
    let own = read_csv(&project.path("out.csv")).remove(0);
    for list in ["sample.csv", "kaggle.toml"] {
        let told = predict(&["--format", "birdclef", "--classes", list]).succeeds().stderr;
        assert!(told.contains("score 0 (1): unheard") && told.contains("left out (10)"), "{told}");
        assert_eq!(project.read("out.csv").lines().next(), Some(&*header));
        let row = read_csv(&project.path("out.csv")).remove(0);
        assert_eq!(
            (&row[first], &row[last], number(&row, "unheard")),
            (&own[first], &own[last], 0.0)
        );
    }
    project.write("other.txt", "owl\n");
    predict(&["--format", "birdclef", "--classes", "other.txt"])
        .is_refused(&["none of these classes"]);
    predict(&["--classes", "sample.csv"]).is_refused(&["--format birdclef"]);
}
