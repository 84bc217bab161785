//! Loading a fixture on a backend, and comparing its outputs with PyTorch's.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::backend::{Backend, Format, LoadOptions, Model, Network};
use chorus_core::{ErrorKind, Result};
use safetensors::SafeTensors;

/// Rounding in f32, for outputs of the order of 1.
pub(crate) const F32_ROUNDING: f32 = 2e-5;

/// What eight bits cost the CNN, whose outputs for two inputs differ by 0.15 or more.
pub(crate) const INT8_ROUNDING: f32 = 0.03;

/// The number of reference inputs, a multiple of every batch size in the tests.
const ROWS: usize = 12;

/// A backend, a network for it and how to load it. It starts as the plain CNN at batch 1.
#[derive(Clone)]
pub struct Case<'a> {
    pub(crate) backend: &'a dyn Backend,
    pub(crate) network: Network,
    pub(crate) options: LoadOptions,
    inputs: &'static str,
}

impl<'a> Case<'a> {
    pub fn new(backend: &'a dyn Backend, format: Format) -> Self {
        backend.install().unwrap_or_else(|error| panic!("{error}"));
        assert!(backend.reads(format));
        assert!(!backend.version().unwrap().is_empty());
        let (file, shape) = match format {
            Format::Onnx => ("plain.onnx", vec![1, 8, 12]),
            Format::Tflite => ("plain.tflite", vec![8, 12, 1]),
            Format::Python => panic!("the suite has only networks"),
        };
        let network = Network { format, path: fixture(file), built: None };
        Self { backend, network, options: LoadOptions::new(shape), inputs: "images" }
    }

    /// Another fixture of the same format.
    pub(crate) fn named(&self, stem: &str) -> Self {
        self.at(fixture(stem))
    }

    /// The file at `stem` plus the format's extension.
    pub(crate) fn at(&self, stem: PathBuf) -> Self {
        let mut case = self.clone();
        case.network.path = stem.with_extension(self.network.path.extension().unwrap());
        case
    }

    pub(crate) fn with(&self, change: impl FnOnce(&mut LoadOptions)) -> Self {
        let mut case = self.clone();
        change(&mut case.options);
        case
    }

    pub(crate) fn batch(&self, batch: usize) -> Self {
        self.with(|options| options.batch = batch)
    }

    pub(crate) fn on_waveforms(&self) -> Self {
        Self { inputs: "waves", ..self.with(|options| options.input_shape = vec![64]) }
    }

    pub(crate) fn try_load(&self) -> Result<Box<dyn Model>> {
        self.backend.load(&self.network, &self.options)
    }

    #[track_caller]
    pub(crate) fn load(&self) -> Box<dyn Model> {
        self.try_load().unwrap_or_else(|error| panic!("{error}"))
    }

    /// The largest difference from PyTorch's tensor `expected`, over all the inputs.
    pub(crate) fn difference(&self, model: &dyn Model, expected: &str) -> f32 {
        let (inputs, expected) = (reference(self.inputs), reference(expected));
        let mut session = model.session().unwrap();
        let (mut all, mut output) = (Vec::new(), vec![f32::NAN; 3]);
        for batch in inputs.chunks(inputs.len() / ROWS * model.batch()) {
            session.run(batch, &mut output).unwrap();
            all.extend_from_slice(&output);
        }
        assert_eq!(all.len(), expected.len());
        all.iter().zip(&expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
    }

    /// Asserts that the outputs are PyTorch's, and gives the batch size that the model settled on.
    #[track_caller]
    pub(crate) fn assert_outputs(&self, expected: &str) -> usize {
        self.assert_outputs_within(expected, F32_ROUNDING)
    }

    #[track_caller]
    pub(crate) fn assert_outputs_within(&self, expected: &str, tolerance: f32) -> usize {
        let model = self.load();
        let difference = self.difference(model.as_ref(), expected);
        assert!(
            difference <= tolerance,
            "{:?} at batch {} is off by {difference}",
            self.network.path,
            model.batch()
        );
        model.batch()
    }

    /// Asserts that loading is an input error, with a remedy, that mentions each of `words`.
    #[track_caller]
    pub(crate) fn assert_refused(&self, words: &[&str]) {
        let Err(error) = self.try_load() else {
            panic!("{:?} loaded with {:?}", self.network.path, self.options)
        };
        assert_eq!(error.kind(), ErrorKind::Input, "{error}");
        assert!(error.remedy().is_some(), "no remedy in: {error}");
        for word in words {
            assert!(error.to_string().contains(word), "`{word}` is not in: {error}");
        }
    }
}

/// The path of a file in `networks`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("networks").join(name)
}

fn reference(name: &str) -> Vec<f32> {
    let bytes = fs::read(fixture("pytorch.safetensors")).unwrap();
    let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(name).unwrap();
    floats(tensor.data())
}

pub(crate) fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect()
}
