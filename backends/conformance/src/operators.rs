//! A tiny network for each attribute of each listed operator, with the output that it must give.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use chorus_core::backend::Model;
use chorus_core::{ErrorKind, Result};
use safetensors::SafeTensors;

use crate::case::{Case, fixture, floats};

const TOLERANCE: f32 = 1e-4;

/// Forms that exporters commonly write and that some engine mistakes: a refusal will not do.
const MUST_RUN: [&str; 5] = [
    "MaxPool(x,kernel_shape=[2],strides=[2],pads=[1,1],ceil_mode=1)",
    "AveragePool(x,pads=[1,1,1,1],kernel_shape=[3,3],strides=[2,2],count_include_pad=1,ceil_mode=1)",
    "AveragePool(x,kernel_shape=[2],strides=[2],pads=[0,0],count_include_pad=0,ceil_mode=1)",
    "Pad(x,[2,1],1.5,[-1],mode=reflect)",
    "Mul(x,[40])>ReduceLogSumExp(last,[1])",
];

struct Example {
    operator: String,
    description: String,
    network: Vec<u8>,
    shape: Vec<usize>,
    input: Vec<f32>,
    expected: Vec<f32>,
}

fn examples() -> Vec<Example> {
    let bytes = fs::read(fixture("operators.safetensors")).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let [index, mut networks, input, mut outputs] =
        ["index", "networks", "input", "outputs"].map(|name| file.tensor(name).unwrap().data());
    let number = |text: &str| text.parse::<usize>().unwrap();
    let example = |line: &str| {
        let fields: Vec<&str> = line.splitn(5, ' ').collect();
        let shape: Vec<usize> = fields[2].split(',').map(number).collect();
        Example {
            operator: fields[3].to_owned(),
            description: fields[4].to_owned(),
            network: networks.split_off(..number(fields[0])).unwrap().to_vec(),
            input: floats(&input[..4 * shape.iter().product::<usize>()]),
            expected: floats(outputs.split_off(..4 * number(fields[1])).unwrap()),
            shape,
        }
    };
    str::from_utf8(index).unwrap().lines().map(example).collect()
}

impl Example {
    fn load(&self, case: &Case) -> Result<Box<dyn Model>> {
        let mut case = case.with(|options| options.input_shape.clone_from(&self.shape));
        case.network.built = Some(Arc::new(self.network.clone()));
        case.try_load()
    }

    fn is_answered_by(&self, output: &[f32]) -> bool {
        let close = |(a, b): (&f32, &f32)| (a - b).abs() <= TOLERANCE * (1.0 + b.abs());
        output.len() == self.expected.len() && output.iter().zip(&self.expected).all(close)
    }
}

pub fn every_attribute_is_honoured_or_refused(case: &Case) {
    let (examples, mut faults) = (examples(), Vec::new());
    let mut has_run: BTreeMap<&str, bool> = MUST_RUN.map(|form| (form, false)).into();
    for example in &examples {
        let (name, loaded) = (&example.description, example.load(case));
        *has_run.entry(&example.operator).or_default() |= loaded.is_ok();
        match loaded {
            Ok(model) => {
                has_run.entry(name.split(' ').next().unwrap()).and_modify(|ran| *ran = true);
                let mut output = Vec::new();
                model.session().unwrap().run(&example.input, &mut output).unwrap();
                if !example.is_answered_by(&output) {
                    faults.push(format!("{name} gives {output:?}, not {:?}", example.expected));
                }
            }
            Err(error) if error.kind() == ErrorKind::Input && error.remedy().is_some() => {}
            Err(error) => faults.push(format!("{name} fails without a remedy: {error}")),
        }
    }
    let never_run = has_run.iter().filter(|(_, ran)| !**ran);
    faults.extend(never_run.map(|(name, _)| format!("{name} is always refused")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Asserts that each example whose description holds `form` is refused with all of `words`.
#[track_caller]
pub fn assert_refused(case: &Case, form: &str, words: &[&str]) {
    let mut examples = examples();
    examples.retain(|example| example.description.contains(form));
    assert!(!examples.is_empty(), "no example has `{form}`");
    for example in examples {
        let Err(error) = example.load(case) else { panic!("{} loaded", example.description) };
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    }
}
