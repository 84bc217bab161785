//! The commands that write, and a project in which each has something to do.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::Project;

/// In the files of a new run or model, and not in those of the old.
pub const NEW_TITLE: &str = "Another title";

/// They print, or add to the cache or take from it, which `writing` and `shards` test. `submit`
/// leaves the writing to `run --shard` and `merge`.
pub const WRITE_NO_RESULT: [&str; 8] = [
    "cache clear",
    "cache prune",
    "cache show",
    "check",
    "completions",
    "data list",
    "runtime list",
    "submit",
];

pub enum Whole {
    /// Its files are all old or all new.
    Result,
    /// Each of its files stands alone, and is old or new.
    EachFile,
}

/// A command whose result goes under `out`.
pub struct Case {
    pub line: &'static str,
    /// Makes an old result.
    pub earlier: Option<&'static str>,
    /// Changes that.
    pub prepare: fn(&Project),
    pub whole: Whole,
}

const fn first(line: &'static str) -> Case {
    Case { line, earlier: None, prepare: |_| (), whole: Whole::Result }
}

const fn after(earlier: &'static str, line: &'static str) -> Case {
    Case { earlier: Some(earlier), ..first(line) }
}

/// As [`after`], in a folder where the user has put a file.
const fn in_folder(earlier: &'static str, line: &'static str) -> Case {
    Case {
        prepare: |project| project.write("out/result/notes.txt", "mine"),
        ..after(earlier, line)
    }
}

const fn file_by_file(case: Case) -> Case {
    Case { whole: Whole::EachFile, ..case }
}

const OLD_RUN: &str = "run old.toml --out out/result";
const LABEL: &str = "label audio --class owl --seconds 0.25 --band 100 900 --batch 4";
/// A linear layer is quicker to train than a network.
const ON_A_BACKBONE: &str = "label audio --class owl --backbone models/cnn --answers all.csv";

pub const CASES: [Case; 20] = [
    in_folder(OLD_RUN, "run new.toml --out out/result"),
    file_by_file(after(
        "run old.toml --shard 1/2 --out out/result",
        "run new.toml --shard 2/2 --out out/result",
    )),
    in_folder(OLD_RUN, "merge shard --out out/result"),
    in_folder(OLD_RUN, "compare runs/conditions runs/conditions --out out/result"),
    Case {
        prepare: |project| {
            project.write("out/result/summary.md", "");
            project.write("out/result/report.html", "");
        },
        ..after(OLD_RUN, "report out/result")
    },
    after(
        "predict models/student audio --out out/p.csv",
        "predict models/cnn audio --overwrite --out out/p.csv",
    ),
    first("predict models/cnn audio --out out/p.parquet"),
    file_by_file(in_folder(
        "predict models/cnn audio --format raven --out out/result",
        "predict models/cnn audio --format raven --threshold 0.01 --overwrite --out out/result",
    )),
    in_folder(
        "train recipes/old.toml --out out/result",
        "train recipes/new.toml --overwrite --out out/result",
    ),
    first("export models/cnn --out out/cnn.onnx"),
    first("export models/cnn --precision f16 --out out/result"),
    file_by_file(first("init out/result")),
    first("init --model models/cnn/model.onnx --out out/card.toml"),
    first("init --dataset clips.csv --out out/data.toml"),
    file_by_file(first("label --export out/batch.csv")),
    file_by_file(first("label --import answered.csv --answers out/labels.csv")),
    first("data fetch download.toml"),
    first("runtime install ort"),
    file_by_file(first(
        "predict models/cnn audio --format audacity --threshold 0.01 --out out/result",
    )),
    in_folder("label --detector out/result", "label --detector out/result --overwrite --seed 1"),
];

impl Case {
    pub fn command(&self, project: &Project, line: &str) -> Command {
        let label = if line.contains("--detector") { ON_A_BACKBONE } else { LABEL };
        let line = line.replacen("label ", &format!("{label} "), 1);
        let mut command =
            project.command(&Vec::from_iter(line.split(' ').chain(["--threads", "2"])));
        if self.line.starts_with("runtime") {
            command.env("BENCH_CACHE", project.path("out")).env("PATH", project.path("bin"));
            for variable in ["BENCH_ORT_LIBRARY", "BENCH_PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX"] {
                command.env_remove(variable);
            }
        }
        command
    }
}

pub fn project() -> Project {
    let project = Project::empty();
    project.add_folder("tests/samples/project-1", ".");
    let suite = "dataset = 'clips.toml'\nsplit = 'test'\nresamples = 200\n";
    project.write("old.toml", format!("{suite}models = 'cards/librosa.toml'"));
    project.write("new.toml", format!("{suite}models = 'models/cnn'\ntitle = '{NEW_TITLE}'"));
    project.bench(&["run", "new.toml", "--shard", "1/1", "--out", "shard"]).succeeds();

    let recipe = project.read("recipes/cnn.toml").replace("epochs = 4", "epochs = 1");
    let recipe = recipe.split("[augment]").next().unwrap();
    project.write("recipes/old.toml", recipe);
    let recipe = recipe.replace("Trained on synthetic tones", NEW_TITLE);
    project.write("recipes/new.toml", recipe.replace("seed = 3", "seed = 4"));

    project.bench(&Vec::from_iter(LABEL.split(' ').chain(["--export", "batch.csv"]))).succeeds();
    project.write("answered.csv", project.read("batch.csv").replace(",\n", ",no\n"));
    let on_a_backbone = |flags: &str| {
        project.bench(&Vec::from_iter(ON_A_BACKBONE.split(' ').chain(flags.split(' ')))).succeeds()
    };
    on_a_backbone("--batch 500 --export every.csv");
    let every = project.read("every.csv").replacen(",\n", ",yes\n", 5);
    project.write("every.csv", every.replace(",\n", ",no\n"));
    on_a_backbone("--import every.csv");
    serve_dataset(&project);
    stand_in_for_pip(&project);
    project
}

/// `download.toml`, whose two recordings come from a server on the loopback interface.
fn serve_dataset(project: &Project) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let download = |class: &str| {
        format!("[[download]]\nurl = 'http://{address}/{class}.wav'\ninto = '{class}'\n")
    };
    let dataset = "task = 'multiclass'\nroot = 'out/result'\n";
    project.write("download.toml", format!("{dataset}{}{}", download("owl"), download("frog")));
    let sound = fs::read(project.path("audio/0.wav")).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = BufReader::new(&stream).lines().map_while(Result::ok);
            request.take_while(|line| !line.is_empty()).for_each(drop);
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                sound.len()
            );
            // The client may have been killed.
            _ = stream.write_all(&[head.as_bytes(), &sound].concat());
        }
    });
}

/// `bin/python3`, which installs by copying a made-up wheel.
fn stand_in_for_pip(project: &Project) {
    let library = format!("libonnxruntime{}.1", std::env::consts::DLL_SUFFIX);
    project.write(&format!("wheel/onnxruntime/capi/{library}"), [7; 3000]);
    project.write("wheel/onnxruntime-1.32.0.dist-info/METADATA", "made up");
    let script =
        "#!/bin/sh\nwhile [ \"$1\" != --target ]; do shift; done\ncommand -p cp -R wheel \"$2\"\n";
    project.write("bin/python3", script);
    fs::set_permissions(project.path("bin/python3"), fs::Permissions::from_mode(0o755)).unwrap();
}
