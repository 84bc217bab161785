mod accounts;
mod annotations;
mod audit;
mod class_lists;
mod detections;
mod drafts;
mod draws;
mod fetch;
mod folders;
mod invariance;
mod label_files;
mod label_tracks;
mod layouts;
mod manifests;
mod near_copies;
mod public_data;

use std::fs;
use std::path::PathBuf;

use chorus_audio::{Audio, decode};
use chorus_core::{Result, Seed};
use chorus_dataset::{Clip, Dataset};

const ALL: &[&str] = &[];
const RAVEN: &str = "task = 'multilabel'\n[annotations]\nformat = 'raven'\n";
const AUDACITY: &str = "task = 'multilabel'\n[annotations]\nformat = 'audacity'\n";
const HEADER: &str = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)";

/// A temporary folder with a dataset in it.
struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds one second of different noise under each name.
    fn with_audio(names: &[&str]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for name in names {
            folder.write(name, noise(name, 1.0));
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn try_load(&self, toml: &str) -> Result<Dataset> {
        Dataset::load(&self.write("set.toml", toml))
    }

    #[track_caller]
    fn load(&self, toml: &str) -> Dataset {
        self.try_load(toml).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Checks that loading fails with a remedy, and with each of `parts` in the message.
    #[track_caller]
    fn refuses(&self, toml: &str, parts: &[&str]) {
        mentions(self.try_load(toml), parts);
    }
}

#[track_caller]
fn mentions<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains("help: ") && parts.iter().all(|part| message.contains(part)),
        "{message}"
    );
}

/// A WAV file of noise that depends on `seed`.
fn noise(seed: &str, seconds: f64) -> Vec<u8> {
    let samples = (0..(seconds * 500.0) as usize)
        .map(|index| (Seed(0).derive(seed).nth(index).0 % 1000) as f32 / 1000.0 - 0.5)
        .collect();
    decode::wav_bytes(&Audio { samples, rate: 500 })
}

fn class_names(dataset: &Dataset, labels: &[usize]) -> String {
    labels.iter().map(|&label| dataset.classes[label].as_str()).collect::<Vec<_>>().join("+")
}

/// Each clip as `id labels split`.
fn summary(dataset: &Dataset) -> Vec<String> {
    let line = |clip: &Clip| {
        format!(
            "{} {} {}",
            clip.id,
            class_names(dataset, &clip.labels),
            clip.split.as_deref().unwrap_or_default()
        )
        .trim()
        .to_owned()
    };
    dataset.clips.iter().map(line).collect()
}

/// Each event as `clip start-end label`.
fn events(dataset: &Dataset) -> Vec<String> {
    let events =
        dataset.clips.iter().flat_map(|clip| clip.events.iter().map(move |event| (clip, event)));
    events
        .map(|(clip, event)| {
            format!(
                "{} {}-{} {}",
                clip.id,
                event.span.start,
                event.span.end,
                class_names(dataset, event.label.as_slice())
            )
        })
        .collect()
}

/// `a.wav` with a label file.
fn track(labels: &str) -> Folder {
    let folder = Folder::with_audio(&["a.wav"]);
    folder.write("a_labels.txt", labels);
    folder
}

/// Each rule of the account whose subject starts so, as `COUNT RULE`, after `USED of GIVEN`.
#[track_caller]
fn account(dataset: &Dataset, subject: &str) -> Vec<String> {
    let account =
        dataset.inputs.iter().find(|account| account.subject.starts_with(subject)).unwrap();
    let mut rules =
        Vec::from_iter(account.left_out.iter().map(|rule| format!("{} {}", rule.count, rule.rule)));
    rules.sort();
    [vec![format!("{} of {}", account.used, account.given)], rules].concat()
}
