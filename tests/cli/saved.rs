//! Saved predictions whose shape leaves room for misreading.

use chorus_core::{Account, Seed};

use crate::support::{Finished, Project, SUITE, number, value};

#[test]
fn a_column_of_true_labels_does_not_hide_the_class_columns() {
    let project = Project::new();
    project.bench(&["predict", "small", "audio", "--per-clip", "--out", "own.csv"]).succeeds();
    let own = project.read("own.csv");
    let (header, rows) = own.split_once('\n').unwrap();
    project.write(
        "own.csv",
        format!("{header},label\n{}", rows.replace('\n', ",Synthogryllus celer\n")),
    );
    project.write(
        "suite.toml",
        SUITE.replace("['small']", "['small', 'own.csv']") + "metrics = ['log_loss']",
    );
    project.run(&[]).succeeds();
    let loss = |system| value(&project.table("results"), &[("system", system)]);
    assert!((loss("own") - loss("small")).abs() < 1e-4);
}

/// Two recordings of 12 s, labelled in windows of 3 s: a frog for 9 s of `a`, with an owl in the middle.
fn pond() -> Project {
    let project = Project::empty();
    for (name, step) in [("a", 0.3), ("b", 0.4)] {
        let samples = (0..12_000).map(|index| 0.3 * (step * index as f32).sin()).collect();
        let audio = chorus_audio::Audio { samples, rate: 1000 };
        project.write(&format!("{name}.wav"), chorus_audio::decode::wav_bytes(&audio));
    }
    project.write(
        "labels.csv",
        "file,start,end,label\na.wav,0,9,frog\na.wav,3,6,owl\nb.wav,9,12,owl\n",
    );
    project.write("data.toml", "task = 'multilabel'\nmanifest = 'labels.csv'\ncolumns = { start = 'start', end = 'end' }\nwindows.seconds = 3\n");
    project
}

fn score(project: &Project, detections: &str, systems: &str) -> Finished {
    project.write("found.csv", format!("file,start,end,label,score\n{detections}"));
    project
        .write("suite.toml", format!("dataset = 'data.toml'\nmetrics = ['macro_f1']\n{systems}"));
    project.run(&[])
}

const FOUND: &str = "models = ['found.csv']";

#[test]
fn overlapping_detections_both_count() {
    let project = pond();
    score(&project, "a.wav,0,8.9,frog,0.9\na.wav,3,6,owl,0.8\nb.wav,9,12,owl,0.7\n", FOUND)
        .succeeds();
    assert_eq!(value(&project.table("results"), &[]), 1.0);
}

#[test]
fn a_list_of_detections_does_not_set_an_ensembles_windows() {
    let project = pond();
    let rows = [
        "a.wav,0,3,1,0",
        "a.wav,3,6,1,1",
        "a.wav,6,9,1,0",
        "a.wav,9,12,0,0",
        "b.wav,0,9,0,0",
        "b.wav,9,12,0,1",
    ];
    project.write("dense.csv", format!("file,start,end,frog,owl\n{}", rows.join("\n")));
    project.write(
        "both.toml",
        "average = 'max'\nmembers = [{ model = 'found.csv' }, { model = 'dense.csv' }]",
    );
    score(&project, "a.wav,0,3,frog,0.9\n", "ensembles = ['both.toml']").succeeds();
    assert_eq!(value(&project.table("results"), &[]), 1.0);
}

#[test]
fn detections_that_would_count_for_nothing_are_refused() {
    let project = pond();
    score(&project, "a.wav,0,9,frog,0.9\nbb.wav,9,12,owl,0.7\n", FOUND)
        .is_refused(&["fit no clip", "bb.wav"]);
    score(&project, "a.wav,3000,6000,frog,0.9\nb.wav,9000,12000,owl,0.7\n", FOUND)
        .is_refused(&["seconds from"]);
}

#[test]
fn timed_rows_that_are_the_truth_itself_are_refused() {
    let project = pond();
    score(&project, "a.wav,0,9,frog,1\na.wav,3,6,owl,1\nb.wav,9,12,owl,1\n", FOUND)
        .is_refused(&["probably not predictions", "label_column"]);
    let graded = "a.wav,0,9,frog,0.6\na.wav,3,6,owl,0.8\nb.wav,9,12,owl,0.7\n";
    assert_eq!(figure(&project, score(&project, graded, FOUND)), 1.0);
}

/// Scores `table`, saved as `name`, on the project's dataset.
pub fn score_table(project: &Project, name: &str, table: &str, metric: &str) -> Finished {
    project.write(name, table);
    score_system(project, name, metric)
}

pub fn score_system(project: &Project, system: &str, metric: &str) -> Finished {
    project.write(
        "suite.toml",
        format!(
            "dataset = 'data.toml'\nmodels = '{system}'\nmetrics = '{metric}'\nresamples = 200\n"
        ),
    );
    project.run(&[])
}

pub fn figure(project: &Project, finished: Finished) -> f64 {
    finished.succeeds();
    value(&project.table("results"), &[])
}

/// The account in `run.json` whose subject starts with `subject`.
pub fn account(project: &Project, subject: &str) -> Account {
    let accounts: Vec<Account> = serde_json::from_value(project.info()["inputs"].clone()).unwrap();
    let account =
        accounts.into_iter().find(|account| account.subject.starts_with(subject)).unwrap();
    assert!(account.adds_up(), "{account}");
    account
}

pub fn left_out(account: &Account) -> Vec<(&str, usize)> {
    account.left_out.iter().map(|rule| (rule.rule.as_str(), rule.count)).collect()
}

/// The pond's recordings as clips: `a` is a frog, and `b` an owl.
pub fn clips() -> Project {
    let project = pond();
    project.write("labels.csv", "file,label\na.wav,frog\nb.wav,owl\n");
    project.write("data.toml", "task = 'multiclass'\nmanifest = 'labels.csv'\n");
    project
}

#[test]
fn a_class_may_have_the_heading_of_something_else() {
    let project = clips();
    for class in ["birds", "species", "class", "label", "target", "answer", "fold", "id"] {
        for rows in ["a.wav,.9,.07,.03\nb.wav,.9,.03,.07", "a.wav,1,0,0\nb.wav,1,0,0"] {
            let table = format!("file,{class},frog,owl\n{rows}");
            assert_eq!(
                figure(&project, score_table(&project, "p.csv", &table, "accuracy")),
                0.0,
                "{table}"
            );
        }
    }
    for class in ["stop", "onset", "score", "species"] {
        project.write("labels.csv", format!("file,label\na.wav,frog\nb.wav,{class}\n"));
        let table = format!("file,target,frog,{class}\na.wav,0,.8,.3\nb.wav,1,.1,.6");
        assert_eq!(
            figure(&project, score_table(&project, "p.csv", &table, "accuracy")),
            1.0,
            "{table}"
        );
        assert_eq!(left_out(&account(&project, "columns of p.csv")), [("no class's scores", 1)]);
    }
}

#[test]
fn times_are_read_under_each_usual_heading() {
    let project = pond();
    // The owl in `b` is missed, and one is heard 3 s early: F1 is 1 for the frog, and 1/2 for the owl.
    let rows = [("a", 0, 9, "frog"), ("a", 3, 6, "owl"), ("b", 6, 9, "owl")];
    type Cells = fn(&str, u32, u32) -> String;
    let layouts: [(&str, Cells); 6] = [
        ("onset,offset", |_, start, end| format!("{start},{end}")),
        ("OFFSET,DURATION", |_, start, end| format!("{start},{}", end - start)),
        ("Start (s),Duration (s)", |_, start, end| format!("{start},{}", end - start)),
        ("start_ms,end_ms", |_, start, end| format!("{start}000,{end}000")),
        ("tmax,tmin", |_, start, end| format!("{end},{start}")),
        ("Begin Time (s),End Time (s),File Offset (s)", |file, start, end| {
            let before = if file == "b" { 12 } else { 0 };
            format!("{},{},{start}", before + start, before + end)
        }),
    ];
    for (times, cells) in layouts {
        let rows = rows.map(|(file, start, end, label)| {
            format!("{file}.wav,{},{label},0.9\n", cells(file, start, end))
        });
        let table = format!("file,{times},label,score\n{}", rows.concat());
        assert_eq!(
            figure(&project, score_table(&project, "p.csv", &table, "macro_f1")),
            0.75,
            "{table}"
        );
    }
    for (table, cause) in [
        ("file,von,bis,label,score\na.wav,0,9,frog,.9\nb.wav,6,9,owl,.9", "`von`, `bis`"),
        ("file,offset,label,score\na.wav,0,frog,.9", "`offset` may be"),
        ("file,start,onset,end,label,score\na.wav,0,1,3,frog,.9", "different times"),
    ] {
        score_table(&project, "p.csv", table, "macro_f1").is_refused(&["p.csv", cause]);
    }
}

#[test]
fn one_late_detection_is_refused_and_a_padded_models_last_row_is_counted() {
    let project = pond();
    score(&project, "a.wav,0,9,frog,0.9\na.wav,3,6,owl,0.8\nb.wav,21,24,owl,0.7\n", FOUND)
        .is_refused(&["1 of 3", "21 s in b.wav"]);
    let table = "file,start,end,frog,owl\na.wav,0,12,.6,.4\na.wav,13,25,0,1\nb.wav,0,12,.2,.8";
    let project = clips();
    assert_eq!(figure(&project, score_table(&project, "p.csv", table, "accuracy")), 1.0);
    assert_eq!(left_out(&account(&project, "rows of p.csv")), [("past the recording's end", 1)]);
}

#[test]
fn two_spellings_of_a_label_are_one_class() {
    let project = pond();
    let rows = "a.wav,0,9,frog,0.9\na.wav,3,6,Owl,0.8\na.wav,3,6,owl,0.1\nb.wav,9,12,OWL,0.7\n";
    assert_eq!(figure(&project, score(&project, rows, FOUND)), 1.0);
    score_table(&project, "p.csv", "file,frog,owl,Owl\na.wav,.9,.1,.8\nb.wav,.1,.1,.8", "macro_f1")
        .is_refused(&["`owl` has a second column, `Owl`"]);
}

#[test]
fn a_class_that_a_list_never_names_scores_zero() {
    let project = pond();
    for more in ["", "b.wav,,,,\n", "b.wav,0,3,wind,0.9\n"] {
        let finished = score(&project, &format!("a.wav,0,9,frog,0.9\n{more}"), FOUND);
        assert_eq!(figure(&project, finished), 0.5, "{more}");
        assert!(project.info()["warnings"].to_string().contains("they score 0: `owl`"));
    }
    assert_eq!(
        left_out(&account(&project, "rows of found.csv")),
        [("of a class outside the dataset", 1)]
    );
    assert_eq!(account(&project, "classes of found").left_out[0].examples, ["`wind`"]);
}

#[test]
fn a_class_that_a_list_names_differently_does_not_score_zero() {
    let project = pond();
    score(&project, "a.wav,0,9,frog,0.9\nb.wav,0,3,Owls,0.9\n", FOUND)
        .is_refused(&["`owl` (is it `Owls`?)"]);
    score(&project, "a.wav,9,12,Rana,0.9\nb.wav,0,3,Strix,0.9\n", FOUND).is_refused(&["lacks 2"]);
    let rows =
        "a.wav,0,9,frog,0.9\na.wav,3,6,Strix,0.8\nb.wav,9,12,Tyto,0.7\nb.wav,9,12,Strix,0.2\n";
    score(&project, rows, FOUND).is_refused(&["`owl` (is it `Strix`?)", "label_map"]);

    let with_card = |keys: &str| {
        project.write("card/model.toml", format!("predictions = '../found.csv'\n{keys}"));
        figure(&project, score_system(&project, "card", "macro_f1"))
    };
    assert_eq!(with_card("label_map = { Strix = 'owl', Tyto = 'owl', Bubo = 'owl' }"), 1.0);
    project.write("card/labels.txt", "frog\nowl\nStrix\nTyto\n");
    assert_eq!(with_card("labels = 'labels.txt'"), 0.5);
}

#[test]
fn a_detector_that_never_finds_the_positive_class_has_no_recall() {
    let project = clips();
    project.write("data.toml", "task = 'binary'\npositive = 'owl'\nmanifest = 'labels.csv'\n");
    let table = "file,label\na.wav,frog\nb.wav,frog";
    assert_eq!(figure(&project, score_table(&project, "p.csv", table, "recall")), 0.0);
}

#[test]
fn a_runs_own_tables_give_its_figures_again() {
    let project = Project::new();
    let figures = |models: &str, system: &str| {
        let suite = SUITE.replace("['small']", models) + "metrics = ['accuracy', 'log_loss']";
        project.write("suite.toml", suite);
        project.run(&[]).succeeds();
        let results = project.table("results");
        ["accuracy", "log_loss"]
            .map(|metric| value(&results, &[("system", system), ("metric", metric)]))
    };
    let wide = figures("['small', 'wide']", "wide");
    for name in ["scores.parquet", "predictions.csv"] {
        std::fs::copy(project.path(&format!("out/{name}")), project.path(name)).unwrap();
    }
    project.write("suite.toml", SUITE.replace("small", "scores.parquet"));
    project.run(&[]).is_refused(&["a second row", "rows = { system"]);

    project
        .write("card/model.toml", "predictions = '../scores.parquet'\nrows = { system = 'wide' }");
    let again = figures("['card']", "card");
    assert!(again[0] == wide[0] && (again[1] - wide[1]).abs() < 1e-5, "{again:?}, {wide:?}");
    assert_eq!(
        left_out(&account(&project, "rows of scores")),
        [("not among the card's `rows`", 24)]
    );
    project.edit("card/model.toml", "scores.parquet", "predictions.csv");
    assert_eq!(figures("['card']", "card")[0], wide[0]);
}

#[test]
fn a_folder_may_hold_a_table_for_each_recording() {
    let project = pond();
    let header = "Start (s),End (s),Scientific name,Common name,Confidence\n";
    project.write(
        "found/a.BirdNET.results.csv",
        format!("{header}0,9,frog,Frog,0.9\n3,6,owl,Owl,0.8\n"),
    );
    project.write("found/b.BirdNET.results.csv", header);
    project.write(
        "found/BirdNET_analysis_params.csv",
        "File splitting duration,Sample rate\n600,48000\n",
    );
    let recall = figure(&project, score_system(&project, "found", "macro_recall"));
    assert_eq!(recall, 0.75);
    assert_eq!(left_out(&account(&project, "files of found")), [("BirdNET's settings", 1)]);
    project.write("found/b.BirdNET.results.csv", "start,end,frog,owl\n0,12,0.1,0.2\n");
    score_system(&project, "found", "macro_recall").is_refused(&["b.BirdNET", "one layout"]);
}

#[test]
fn classes_may_be_numbers_into_a_list_of_names() {
    let project = clips();
    project.write("card/labels.txt", "wind\nowl\nfrog\n");
    let with_card = |table: &str, keys: &str| {
        project.write("card/p.csv", table);
        project.write(
            "card/model.toml",
            format!("predictions = 'p.csv'\nlabels = 'labels.txt'\n{keys}"),
        );
        score_system(&project, "card", "accuracy")
    };
    assert_eq!(figure(&project, with_card("file,2,0,1\na.wav,.7,.2,.1\nb.wav,.1,.2,.7", "")), 1.0);
    assert_eq!(figure(&project, with_card("file,pred\na.wav,2\nb.wav,0", "")), 0.5);
    assert_eq!(figure(&project, with_card("file,pred\na.wav,3\nb.wav,2", "")), 1.0);
    with_card("file,pred\na.wav,2\nb.wav,1", "").is_refused(&["from 0 or from 1"]);
    assert_eq!(figure(&project, with_card("file,pred\na.wav,2\nb.wav,1", "first_index = 0")), 1.0);
}

/// The numbers up to `count`, in an order that `seed` decides.
fn shuffled(count: usize, seed: Seed) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|index| seed.nth(*index).0);
    order
}

/// Scores a random table of 6 recordings and 4 classes, one of each outside the dataset. `content`
/// decides the truth and the scores, and `form` the names and the order of everything.
fn figures_of_random_table(content: Seed, form: Seed, is_list: bool) -> Vec<String> {
    const CLASSES: [&str; 6] = ["birds", "species", "target", "Grünspecht", "007", "NA"];
    let project = Project::empty();
    let classes: Vec<&str> =
        shuffled(6, form.derive("classes")).iter().map(|class| CLASSES[*class]).collect();
    let files: Vec<String> = shuffled(6, form.derive("files"))
        .iter()
        .map(|site| format!("site {site}/take.wav"))
        .collect();
    let draw = |what: &str, cell: [usize; 3]| {
        cell.into_iter().fold(content.derive(what), Seed::nth).0 % 1000
    };
    let (mut truth, mut rows) = ("file,start,end,label\n".to_owned(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        let samples = (0..9000).map(|at| 0.3 * (0.1 * (at * (index + 1)) as f32).sin()).collect();
        let audio = chorus_audio::Audio { samples, rate: 1000 };
        for window in 0..3 {
            let times = [3 * window, 3 * window + 3].map(|time| time.to_string());
            let mut dense = [std::slice::from_ref(file), &times[..]].concat();
            for (class, name) in classes[..4].iter().enumerate() {
                let cell = [index, window, class];
                if index < 5 && class < 3 && (window == class || draw("truth", cell) < 300) {
                    truth += &format!("{file},{},{name}\n", times.join(","));
                }
                let score = format!("0.{:03}5", draw("score", cell));
                if is_list && draw("listed", cell) < 700 {
                    rows.push([&dense[..3], &[name.to_string(), score.clone()]].concat());
                }
                dense.push(score);
            }
            rows.extend((!is_list).then_some(dense));
        }
        if index < 5 {
            project.write(file, chorus_audio::decode::wav_bytes(&audio));
        }
    }
    project.write("labels.csv", truth);
    project.write("data.toml", pond().read("data.toml"));

    let scores = if is_list { &["label", "score"] } else { &classes[..4] };
    let header: Vec<String> =
        ["file", "start", "end"].iter().chain(scores).map(|name| name.to_string()).collect();
    let columns = shuffled(header.len(), form.derive("columns"));
    let line = |row: &Vec<String>| {
        Vec::from_iter(columns.iter().map(|column| row[*column].as_str())).join(",") + "\n"
    };
    let body = shuffled(rows.len(), form.derive("rows")).into_iter().map(|row| line(&rows[row]));
    project.write("p.csv", line(&header) + &body.collect::<String>());
    project.write(
        "suite.toml",
        "dataset = 'data.toml'\nmodels = 'p.csv'\nmetrics = ['macro_f1', 'macro_ap', 'log_loss']\nresamples = 200",
    );
    project.run(&[]).succeeds();

    let is_used = |row: &&Vec<String>| row[0] != files[5] && row[3] != classes[3];
    let counted = account(&project, "rows of p.csv");
    assert_eq!((counted.given, counted.used), (rows.len(), rows.iter().filter(is_used).count()));
    assert_eq!(account(&project, "columns of p.csv").used, header.len());
    project.table("results").iter().map(|row| format!("{:.5}", number(row, "value"))).collect()
}

#[test]
fn no_name_and_no_order_changes_a_figure_and_the_rows_add_up() {
    for (content, is_list) in [(1, false), (2, false), (3, true), (4, true)] {
        let figures = |form| figures_of_random_table(Seed(content), Seed(form), is_list);
        let first = figures(0);
        assert_eq!(first.len(), 3);
        for form in 1..4 {
            assert_eq!(figures(form), first, "content {content}, form {form}");
        }
    }
}

#[test]
fn scores_that_32_bits_cannot_tell_apart_keep_their_order() {
    let project = clips();
    project.write("data.toml", "task = 'binary'\npositive = 'owl'\nmanifest = 'labels.csv'\n");
    project.write("logits/model.toml", "predictions = '../p.csv'\nactivation = 'sigmoid'");
    for (system, table) in [
        ("p.csv", "file,owl\na.wav,0.9999999991\nb.wav,0.9999999992"),
        ("p.csv", "file,label,score\na.wav,owl,0.9999999991\nb.wav,owl,0.9999999992"),
        ("logits", "file,owl\na.wav,18\nb.wav,25"),
    ] {
        project.write("p.csv", table);
        assert_eq!(figure(&project, score_system(&project, system, "roc_auc")), 1.0, "{table}");
        std::fs::copy(project.path("out/scores.parquet"), project.path("own.parquet")).unwrap();
        assert_eq!(
            figure(&project, score_system(&project, "own.parquet", "roc_auc")),
            1.0,
            "{table}"
        );
    }
}
