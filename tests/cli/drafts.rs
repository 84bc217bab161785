//! `bench init --model` on exports that describe themselves.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::exports::{assert_rows, expected, predict, project, sigmoid, softmax};
use crate::support::{Project, finish};

#[test]
fn hugging_face_exports_run_from_their_drafts_and_give_pythons_scores() {
    let project = project();
    for (folder, source) in
        [("hubert", "hubert/model.onnx"), ("whisper", "whisper"), ("ast", "ast")]
    {
        let shown = project.bench(&["init", "--model", source]).succeeds().stdout;
        assert!(shown.contains("labels.txt. The card is complete"), "{shown}");
        let activation = if folder == "ast" { sigmoid } else { softmax };
        assert_rows(&predict(&project, &[folder]), &[(0.0, 1.25, activation(&expected(folder)))]);
    }
}

#[test]
fn another_models_labels_are_kept_and_nameless_classes_get_a_stub() {
    let project = project();
    project.write("hubert/labels.txt", "rain\nwind\n");
    project.bench(&["init", "--model", "hubert"]).succeeds();
    assert!(project.read("hubert/model.toml").contains("labels = \"labels-2.txt\"\n"));
    assert_eq!(project.read("hubert/labels.txt"), "rain\nwind\n");
    assert_eq!(project.read("hubert/labels-2.txt"), "owl\nfrog\nbat\n");

    for file in ["config.json", "preprocessor_config.json"] {
        fs::remove_file(project.path(&format!("whisper/{file}"))).unwrap();
    }
    project.bench(&["init", "--model", "whisper/model.onnx"]).succeeds();
    assert_eq!(project.read("whisper/labels.txt"), "LABEL_0\nLABEL_1\nLABEL_2\n");
    // The shape alone shows Whisper's front end, but not the activation.
    project.bench(&["check", "whisper"]).is_refused(&["activation"]);
    project.edit("whisper/model.toml", "# activation", "activation");
    assert_rows(&predict(&project, &["whisper"]), &[(0.0, 1.25, softmax(&expected("whisper")))]);
}

#[test]
fn the_settings_of_another_model_are_not_taken() {
    let project = project();
    project
        .write("hubert/preprocessor_config.json", project.read("whisper/preprocessor_config.json"));
    project.bench(&["init", "--model", "hubert"]).succeeds();
    let card = project.read("hubert/model.toml");
    assert!(card.contains("# sample_rate") && !card.contains("whisper"), "{card}");

    project.write("ast/preprocessor_config.json", "{\"mean\": ");
    project.bench(&["init", "--model", "ast"]).is_refused(&["preprocessor_config.json"]);
    fs::remove_file(project.path("whisper/model.onnx")).unwrap();
    project.bench(&["init", "--model", "whisper"]).is_refused(&["optimum-cli export onnx"]);
}

#[test]
fn a_final_softmax_is_seen_in_a_tflite_file() {
    let project = project();
    project.bench(&["init", "--model", "frames.tflite", "--out", "frames.toml"]).succeeds();
    let card = project.read("frames.toml");
    let lines = "labels = \"labels.txt\"\nactivation = \"softmax\"\nemits = \"probabilities\"\n";
    assert!(card.contains(lines), "{card}");
}

/// Serves the project's `hubert` as a repository with its network in `onnx/`, and gives the address.
fn serve_repository(project: &Project) -> String {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), project.path("hubert"));
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let file =
                match head[0].split(' ').nth(1).unwrap().strip_prefix("/lab/owls/resolve/v2/") {
                    Some("onnx/model.onnx") => Some("model.onnx"),
                    name => name
                        .filter(|name| ["config.json", "preprocessor_config.json"].contains(name)),
                };
            let body = file.map(|name| fs::read(folder.join(name)).unwrap()).unwrap_or_default();
            let (status, length) = (if file.is_some() { 200 } else { 404 }, body.len());
            write!(
                stream,
                "HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    address
}

#[test]
fn a_repository_is_drafted_from_its_onnx_file_and_the_settings_at_its_root() {
    let project = project();
    let mut init =
        project.command(&["init", "--model", "hf:lab/owls@v2", "--out", "owls/model.toml"]);
    finish(init.env("HF_ENDPOINT", serve_repository(&project)).env_remove("HF_TOKEN")).succeeds();
    assert!(project.read("owls/model.toml").contains("\"hf:lab/owls/onnx/model.onnx@v2\""));
    let rows = predict(&project, &["owls", "--offline"]);
    assert_rows(&rows, &[(0.0, 1.25, softmax(&expected("hubert")))]);
}
