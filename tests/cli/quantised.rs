//! `bench export` to int8 and f16, and how quantised models are judged.

use std::fs;

use crate::support::{Project, matching, number, read_csv, value};

fn export(project: &Project, more: &str) -> crate::support::Finished {
    project.bench(&Vec::from_iter(["export", "wide"].into_iter().chain(more.split(' '))))
}

const INT8: &str = "--precision int8 --all-layers --audio audio";

#[test]
fn an_exported_folder_stands_alone_and_answers_like_the_original() {
    let project = Project::new();
    let first = project.read("wide/labels.txt").lines().next().unwrap().to_owned();
    let card = project.read("wide/model.toml") + &format!("[label_map]\n'{first}' = 'renamed'\n");
    project.write("wide/model.toml", card);
    let said = export(&project, INT8).succeeds().stdout;
    assert!(
        said.contains("48 windows") && said.contains("answers on other windows change"),
        "{said}"
    );
    export(&project, "--precision f16").succeeds();

    let bytes = |model: &str| project.path(model).join("model.onnx").metadata().unwrap().len();
    assert!(
        bytes("wide-int8") * 5 < bytes("wide") * 2 && bytes("wide-f16") * 5 < bytes("wide") * 3
    );
    let layers = read_csv(&project.path("wide-int8/layers.csv"));
    assert!(layers.len() > 2 && layers.iter().all(|row| row["treatment"].ends_with("int8")));
    assert!(
        layers.iter().all(|row| number(row, "error") > 0.0 && number(row, "multiply_adds") > 0.0)
    );

    let scores = |model: &str| {
        let out = format!("{model}.csv");
        project.bench(&["predict", model, "audio", "--per-clip", "--out", &out]).succeeds();
        Vec::from_iter(read_csv(&project.path(&out)).iter().map(|row| number(row, "renamed")))
    };
    let exact = scores("wide");
    fs::remove_dir_all(project.path("wide")).unwrap();
    for (model, limit) in [("wide-int8", 0.05), ("wide-f16", 0.003)] {
        let gaps = scores(model).into_iter().zip(&exact).map(|(own, exact)| (own - exact).abs());
        let gap = gaps.fold(0.0, f64::max);
        assert!(gap > 0.0 && gap < limit, "{model}: {gap}");
    }
}

#[test]
fn an_export_keeps_the_record_of_what_the_original_learned_from() {
    let project = Project::new();
    export(&project, "--precision f16").succeeds();
    let record = |model: &str| -> serde_json::Value {
        serde_json::from_str(&project.read(&format!("{model}/training.json"))).unwrap()
    };
    let (original, copy) = (record("wide"), record("wide-f16"));
    assert!(original["learned_from"].as_array().is_some_and(|splits| !splits.is_empty()));
    assert_eq!(original["learned_from"], copy["learned_from"]);
    assert_eq!(original["learned_files"], copy["learned_files"]);
    assert_ne!(original["key"], copy["key"]);
}

#[test]
fn an_export_that_cannot_be_right_is_refused_and_leaves_nothing() {
    let project = Project::new();
    export(&project, "--precision int8").is_refused(&["needs audio", "--audio"]);
    export(&project, "--audio audio").is_refused(&["--precision"]);
    export(&project, "--precision f16 --all-layers").is_refused(&["for int8"]);
    export(&project, "--precision int8 --audio audio --max-error 5").is_refused(&["at most 1"]);
    export(&project, "--precision int8 --audio audio --max-error 1e-9")
        .is_refused(&["too little time"]);
    export(&project, "--precision int8 --all-layers --audio audio/test-0.wav")
        .is_refused(&["too few"]);
    export(&project, &format!("{INT8} --out small")).is_refused(&["there already"]);
    project.write("audio/broken.wav", "RIFF");
    export(&project, INT8).is_refused(&["broken.wav", "--skip-unreadable"]);
    let names = fs::read_dir(project.path(".")).unwrap().map(|entry| entry.unwrap().file_name());
    let is_left = |name: &std::ffi::OsString| {
        ["int8", ".chorus"].iter().any(|part| name.to_string_lossy().contains(part))
    };
    assert_eq!(names.filter(is_left).count(), 0);

    let skipped = export(&project, &format!("{INT8} --skip-unreadable --out one.onnx")).succeeds();
    assert!(skipped.stderr.contains("broken.wav") && project.path("one.onnx").is_file());
}

#[test]
fn a_second_engine_is_judged_by_a_quantised_networks_decisions() {
    let project = Project::new();
    export(&project, INT8).succeeds();
    let suite = |tolerance: &str| {
        let keys = format!("seconds = 0.02\nlaunches = 2\n{tolerance}");
        let top = "dataset = 'data.toml'\nsplit = 'test'\nmodels = 'wide-int8'\nbackends = ['ort', 'candle']";
        project.write("suite.toml", format!("{top}\n[latency]\n{keys}\n[throughput]\n{keys}"));
        project.run(&[]).succeeds();
        ["latency", "throughput"]
            .map(|table| matching(&project.table(table), &[("backend", "candle")])[0].clone())
    };
    for row in suite("") {
        assert_eq!(row["status"], "timed");
        assert!(row["note"].contains("judged by its decisions"), "{row:?}");
    }
    let difference = [("backend", "candle"), ("metric", "max_logit_diff"), ("threads", "1")];
    assert!(value(&project.table("results"), &difference) > 1e-3);
    assert!(suite("tolerance = 1e-3").iter().all(|row| row["status"] == "wrong answer"));

    let check = [
        "check",
        "wide-int8",
        "--audio",
        "audio/test-0.wav",
        "--backend",
        "ort",
        "--backend",
        "candle",
    ];
    project.bench(&check).succeeds();
    let strict = project.bench(&[&check[..], &["--tolerance", "1e-6"]].concat());
    assert!(strict.stdout.contains("Some logits differ"), "{}", strict.stdout);
}
