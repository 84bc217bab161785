//! The runner's side of the backend seam, with a scripted engine.

use std::fs;
use std::sync::{Arc, Mutex};

use chorus_conformance::fixture;
use chorus_core::backend::{self, Backend, Format, LoadOptions, Network, Precision, Session};
use chorus_core::{Error, Result};
use chorus_model::{Model, Windows};
use tempfile::TempDir;

use super::{Choice, LoadedModel, Request, Runtime};
use crate::{Env, Observer};

/// Gives every input the same answer.
#[derive(Clone, Copy)]
struct Scripted {
    name: &'static str,
    version: Option<&'static str>,
    answer: [f32; 2],
}

const PLAIN: Scripted = Scripted { name: "plain", version: Some("1"), answer: [2.0, -1.0] };

impl Backend for Scripted {
    fn name(&self) -> &'static str {
        self.name
    }

    fn description(&self) -> &'static str {
        ""
    }

    fn reads(&self, _: Format) -> bool {
        true
    }

    fn version(&self) -> Result<String> {
        self.version.map(str::to_owned).ok_or_else(|| Error::input("absent"))
    }

    fn install(&self) -> Result<()> {
        Err(Error::failure("installing"))
    }

    fn load(&self, _: &Network, _: &LoadOptions) -> Result<Box<dyn backend::Model>> {
        Ok(Box::new(*self))
    }
}

impl backend::Model for Scripted {
    fn batch(&self) -> usize {
        1
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(*self))
    }
}

impl Session for Scripted {
    fn run(&mut self, _: &[f32], output: &mut Vec<f32>) -> Result<()> {
        *output = self.answer.to_vec();
        Ok(())
    }
}

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in ["external.onnx", "external.onnx.data"] {
        fs::copy(fixture(file), folder.path().join(file)).unwrap();
    }
    folder
}

fn model(folder: &TempDir, more: &str) -> Arc<Model> {
    let card = folder.path().join("model.toml");
    fs::write(&card, format!("{more}\nclasses = 2\nactivation = 'softmax'\nweights.onnx = 'external.onnx'\naudio.sample_rate = 1000\nwindows.seconds = 1")).unwrap();
    Arc::new(Model::read(&card, Windows::AsCard, true).unwrap())
}

#[test]
fn the_cache_key_covers_the_version_the_precision_the_output_and_external_weights() {
    let folder = folder();
    let key = |more, backend, runtime| {
        let model = model(&folder, more);
        LoadedModel::new(&model, backend, runtime).unwrap().key(&model.front_end)
    };
    let plain = key("", &PLAIN, Runtime::default());
    assert_eq!(plain, key("pooling = 'max'", &PLAIN, Runtime::default()));
    assert_ne!(plain, key("", &Scripted { version: Some("2"), ..PLAIN }, Runtime::default()));
    assert_ne!(
        plain,
        key("", &PLAIN, Runtime { precision: Precision::Bf16, ..Runtime::default() })
    );
    assert_ne!(plain, key("output = 'other'", &PLAIN, Runtime::default()));

    let data = folder.path().join("external.onnx.data");
    let mut weights = fs::read(&data).unwrap();
    weights[0] ^= 1;
    fs::write(data, weights).unwrap();
    assert_ne!(plain, key("", &PLAIN, Runtime::default()));
}

#[test]
fn a_backend_that_knows_nothing_of_further_inputs_is_not_given_a_card_with_any() {
    let folder = folder();
    for keys in ["inputs.sr = 16000", "state.h = 'hn'", "input_scale = 2"] {
        let refusal = LoadedModel::new(&model(&folder, keys), &PLAIN, Runtime::default()).err();
        assert!(refusal.unwrap().message().contains("plain gives a network only its features"));
    }
}

#[test]
fn probabilities_under_a_card_that_says_logits_are_refused_and_otherwise_come_through_unchanged() {
    const SOFTMAXED: Scripted = Scripted { answer: [0.2, 0.8], ..PLAIN };
    let folder = folder();
    let refusal =
        LoadedModel::new(&model(&folder, ""), &SOFTMAXED, Runtime::default()).err().unwrap();
    assert!(refusal.to_string().contains("emits = \"probabilities\""), "{refusal}");

    let model = model(&folder, "emits = 'probabilities'");
    let logits = |backend| {
        let loaded = LoadedModel::new(&model, backend, Runtime::default()).unwrap();
        loaded.logits(loaded.outputs(&[vec![0.0; 1000]]).unwrap())
    };
    assert!(
        (model.activation.apply(&logits(&SOFTMAXED).unwrap()).row(0)[1].value() - 0.8).abs() < 1e-6
    );
    assert!(logits(&PLAIN).unwrap_err().message().contains("not a probability"));
}

#[test]
fn only_a_named_backend_is_installed_and_never_offline() {
    const ABSENT: Scripted = Scripted { name: "absent", version: None, ..PLAIN };
    let folder = folder();
    let load = |choice, offline| {
        let env = Env::builder(&[&ABSENT, &PLAIN]).offline(offline).threads(1).build().unwrap();
        Request { choice, runtime: Runtime::default() }
            .load(&model(&folder, ""), &env)
            .map(|loaded| loaded.label())
            .unwrap_or_else(|error| error.to_string())
    };
    assert_eq!(load(Choice::Auto, false), "plain");
    assert_eq!(load(Choice::Named(&ABSENT), false), "installing");
    assert_eq!(load(Choice::Named(&ABSENT), true), "absent");
}

#[test]
fn auto_says_which_engine_it_uses_and_why_the_first_would_not_do() {
    #[derive(Default)]
    struct Notices(Mutex<Vec<String>>);
    impl Observer for Notices {
        fn notice(&self, line: &str) {
            self.0.lock().unwrap().push(line.to_owned());
        }
    }
    const REFUSING: Scripted = Scripted { name: "first", answer: [0.2, 0.8], ..PLAIN };
    let folder = folder();
    let notices = |backends: &[&'static dyn Backend]| {
        let notices = Arc::new(Notices::default());
        let env = Env::builder(backends).observer(notices.clone()).threads(1).build().unwrap();
        let request = Request { choice: Choice::Auto, runtime: Runtime::default() };
        assert_eq!(request.load(&model(&folder, ""), &env).unwrap().label(), "plain");
        notices.0.lock().unwrap().join("\n")
    };
    let notice = notices(&[&REFUSING, &PLAIN]);
    assert!(notice.starts_with("using plain, since first refuses "), "{notice}");
    assert!(notice.contains("model.toml") && notice.contains("probabilities"), "{notice}");
    assert_eq!(notices(&[&PLAIN, &REFUSING]), "");
}
