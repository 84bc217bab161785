//! What each of a network's inputs is given, and in which shape.

use std::iter::repeat;

use super::{Port, Signature, find_port};
use crate::backend::{ATTENTION_MASK, FurtherInputs, InputValue, LoadOptions, Padding};
use crate::tensor::{ElementType, Encoding, Quantisation, Tensor};
use crate::{Error, Result, list_some};

/// The full scale of 16-bit samples.
const PCM_SCALE: f64 = 32768.0;
/// Far above any real constant or state. More is a damaged file.
const MAX_FURTHER_VALUES: usize = 1 << 28;

/// How an engine is to be called.
#[derive(Debug, Clone)]
pub struct Call {
    pub batch: usize,
    /// One for each of [`Signature::inputs`], in that order.
    pub inputs: Vec<FedInput>,
    /// The outputs to read, each once. The first holds the scores.
    pub outputs: Vec<ReadOutput>,
    pub(super) has_batch_axis: bool,
    /// The length of the features' time axis.
    pub(super) steps: usize,
}

#[derive(Debug, Clone)]
pub struct FedInput {
    pub name: String,
    pub encoding: Encoding,
    /// With any batch axis.
    pub shape: Vec<usize>,
    /// The axis whose length changes from call to call.
    pub varying_axis: Option<usize>,
    pub source: Source,
}

/// Where an input's values come from.
#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    Features,
    /// An adapter may build it into the network.
    Constant(Tensor),
    Padding(Padding),
    /// What the call before gave for this one of [`Call::outputs`].
    State(usize),
}

#[derive(Debug, Clone)]
pub struct ReadOutput {
    /// Its place in [`Signature::outputs`].
    pub index: usize,
    pub name: String,
    pub encoding: Encoding,
}

impl FedInput {
    pub fn is_constant(&self) -> bool {
        matches!(self.source, Source::Constant(_))
    }
}

impl Call {
    /// The input that takes the features.
    pub fn features(&self) -> &FedInput {
        let features = self.inputs.iter().find(|input| input.source == Source::Features);
        features.expect("one input takes the features")
    }

    /// The same call, where the features' time axis has another length.
    pub(super) fn with_steps(&self, steps: usize) -> Self {
        let mut call = Self { steps, ..self.clone() };
        for input in &mut call.inputs {
            if let Some(axis) = input.varying_axis {
                input.shape[axis] = steps;
            }
        }
        call
    }

    /// The shape of one input's share of an output, if the output has a share for each.
    pub(super) fn share_of<'a>(&self, shape: &'a [usize]) -> Result<&'a [usize]> {
        let share = match shape {
            _ if shape.contains(&0) => None,
            [rows, rest @ ..] if *rows == self.batch && !rest.is_empty() => Some(rest),
            // A squeeze in the network has dropped a single class's axis, or the batch axis.
            [] if self.batch == 1 => Some(&[1][..]),
            [rows] if *rows == self.batch => Some(&[1][..]),
            [_] if self.batch == 1 => Some(shape),
            _ => (!self.has_batch_axis).then_some(shape),
        };
        share.ok_or_else(|| {
            let input = &self.features().shape;
            Error::input(format!("the network answers an input of {input:?} with an output of {shape:?}"))
                .help("the output needs one row of scores for each input; check the card's window length and `output`")
        })
    }
}

/// A signature that has been checked against a card, for any batch size.
pub(super) struct Plan<'a> {
    signature: &'a Signature,
    options: &'a LoadOptions,
    features: usize,
    has_batch_axis: bool,
    pub fixed_batch: Option<usize>,
}

impl<'a> Plan<'a> {
    pub fn new(signature: &'a Signature, options: &'a LoadOptions) -> Result<Self> {
        let features = signature.features_input(&options.further)?;
        for output in options.further.state.values() {
            find_port(&signature.outputs, output, "output", "state")?;
        }
        let port = &signature.inputs[features];
        let (has_batch_axis, fixed_batch) = check_shape(port, options)?;
        Ok(Self { signature, options, features, has_batch_axis, fixed_batch })
    }

    pub fn call(&self, batch: usize) -> Result<Call> {
        let LoadOptions { input_shape, time_axis, output, further, .. } = self.options;
        let mut call = Call {
            batch,
            inputs: Vec::new(),
            outputs: Vec::new(),
            has_batch_axis: self.has_batch_axis,
            steps: time_axis.map_or(0, |axis| input_shape[axis]),
        };
        self.read(self.signature.choose_output(output.as_deref(), further)?, &mut call)?;
        for (index, port) in self.signature.inputs.iter().enumerate() {
            let input = match (further.state.get(&port.name), further.inputs.get(&port.name)) {
                _ if index == self.features => self.features(port, batch),
                (Some(output), _) => self.state(port, output, &mut call),
                (_, Some(InputValue::Number(number))) => constant(port, &[*number], batch),
                (_, Some(InputValue::Flag(flag))) => constant(port, &[f64::from(*flag)], batch),
                (_, Some(InputValue::Numbers(numbers))) => constant(port, numbers, batch),
                (_, Some(InputValue::Padding(padding))) => self.padding(port, *padding, &call),
                (None, None) => self.padding(port, Padding::Mask, &call),
            };
            call.inputs.push(input?);
        }
        Ok(call)
    }

    /// Has the call read an output, and gives its place among the call's.
    fn read(&self, index: usize, call: &mut Call) -> Result<usize> {
        if let Some(place) = call.outputs.iter().position(|output| output.index == index) {
            return Ok(place);
        }
        let port = &self.signature.outputs[index];
        let encoding = port.numbers("output")?;
        call.outputs.push(ReadOutput { index, name: port.name.clone(), encoding });
        Ok(call.outputs.len() - 1)
    }

    fn features(&self, port: &Port, batch: usize) -> Result<FedInput> {
        let LoadOptions { input_shape, time_axis, length_varies, .. } = self.options;
        let batch_axis = self.has_batch_axis.then_some(batch);
        let shape = batch_axis.into_iter().chain(input_shape.iter().copied()).collect();
        let varying_axis = time_axis.filter(|_| *length_varies);
        Ok(FedInput {
            encoding: features_encoding(port, self.options)?,
            varying_axis: varying_axis.map(|axis| axis + usize::from(self.has_batch_axis)),
            ..fed(port, shape, Source::Features)?
        })
    }

    fn state(&self, port: &Port, output: &str, call: &mut Call) -> Result<FedInput> {
        let output = find_port(&self.signature.outputs, output, "output", "state")?;
        let shape = port.shape.as_ref().and_then(|axes| with_batch(axes, call.batch));
        let shape = shape.ok_or_else(|| {
            Error::input(format!("the file leaves the size of the state {port} open"))
                .help("export the network with a state of a fixed size, apart from its batch axis")
        })?;
        fed(port, shape, Source::State(self.read(output, call)?))
    }

    fn padding(&self, port: &Port, padding: Padding, call: &Call) -> Result<FedInput> {
        let Call { batch, steps, .. } = *call;
        if self.options.time_axis.is_none() {
            return Err(Error::input(format!("the input {port} needs features with a time axis"))
                .help("give it a constant under `inputs` in the card"));
        }
        let is_mask = matches!(padding, Padding::Mask | Padding::PaddingMask);
        let wanted = if is_mask { vec![batch, steps] } else { vec![batch] };
        // The batch axis comes first and a mask's steps last, with axes of one between them.
        let shape = port.shape.as_ref().map_or(wanted.clone(), |axes| {
            let mut shape = vec![1; axes.len()];
            shape.iter_mut().take(1).for_each(|first| *first = batch);
            shape.iter_mut().rev().take(usize::from(is_mask)).for_each(|last| *last = steps);
            shape
        });
        let count = |shape: &[usize]| shape.iter().product::<usize>();
        if count(&shape) != count(&wanted)
            || port.shape.as_ref().is_some_and(|axes| !fits(axes, &shape))
        {
            let what = if is_mask { "a mask over the features" } else { "a length" };
            return Err(Error::input(format!("the input is {port}, but {what} is {wanted:?}"))
                .help(
                    "check the card's window length, or give the input a constant under `inputs`",
                ));
        }
        let varies = is_mask && self.options.length_varies;
        let varying_axis = varies.then(|| shape.len() - 1);
        let input = FedInput { varying_axis, ..fed(port, shape, Source::Padding(padding))? };
        match padding {
            Padding::Length => check_holds(&input, steps as f64)?,
            Padding::RelativeLength => check_holds(&input, 0.5)?,
            Padding::Mask | Padding::PaddingMask => {}
        }
        Ok(input)
    }
}

impl Signature {
    /// How the network is called for one input, or for the batch that its file fixes.
    pub fn call(&self, options: &LoadOptions) -> Result<Call> {
        let plan = Plan::new(self, options)?;
        plan.call(plan.fixed_batch.unwrap_or(1))
    }

    /// The place of the one input that the card gives nothing else.
    pub fn features_input(&self, further: &FurtherInputs) -> Result<usize> {
        for (name, key) in (further.inputs.keys().zip(repeat("inputs")))
            .chain(further.state.keys().zip(repeat("state")))
        {
            find_port(&self.inputs, name, "input", key)?;
        }
        let is_open = |port: &Port| {
            !further.inputs.contains_key(&port.name)
                && !further.state.contains_key(&port.name)
                && (port.name != ATTENTION_MASK || self.inputs.len() == 1)
        };
        let open: Vec<_> =
            self.inputs.iter().enumerate().filter(|(_, port)| is_open(port)).collect();
        match open[..] {
            [(index, _)] => Ok(index),
            [] => Err(Error::input("none of the network's inputs is left for the audio")
                .help("leave the one that takes the waveform or its features out of `inputs` and `state`")),
            _ => Err(Error::input(format!(
                "the network has {} inputs that the card gives no value: {}",
                open.len(),
                list_some(open.iter().map(|(_, port)| port), 12)
            ))
            .help(format!(
                "one takes the audio; give each other a value, as in `inputs = {{ NAME = 16000 }}` or `{{ NAME = \"length\" }}`, \
                 or the output that it takes from the window before, as in `state = {{ NAME = \"OUTPUT\" }}` (the outputs are {})",
                list_some(self.outputs.iter().map(|port| &port.name), 12)
            ))),
        }
    }
}

fn fed(port: &Port, shape: Vec<usize>, source: Source) -> Result<FedInput> {
    let count = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
    if source != Source::Features && count > MAX_FURTHER_VALUES {
        return Err(Error::input(format!("the input {port} has over {MAX_FURTHER_VALUES} values"))
            .help("use a smaller batch; if it is small, the file is damaged"));
    }
    let encoding = port.numbers("input")?;
    Ok(FedInput { name: port.name.clone(), encoding, shape, varying_axis: None, source })
}

/// A declared shape whose one open axis, if it has one, is the batch's.
fn with_batch(axes: &[Option<usize>], batch: usize) -> Option<Vec<usize>> {
    let open = axes.iter().filter(|axis| axis.is_none()).count();
    (open <= 1).then(|| axes.iter().map(|axis| axis.unwrap_or(batch)).collect())
}

/// `values` fill the input whole, or each of the batch's rows.
fn constant(port: &Port, values: &[f64], batch: usize) -> Result<FedInput> {
    let count = values.len();
    let shape = match port.shape.as_deref() {
        None if count == 1 => Some(Vec::new()),
        None | Some([None]) if count > 1 => Some(vec![count]),
        Some([rows, None]) => Some(vec![rows.unwrap_or(batch), count]),
        axes => axes.and_then(|axes| with_batch(axes, batch)),
    };
    let is_filled = |shape: &Vec<usize>| {
        let total = shape.iter().fold(1, |total: usize, &length| total.saturating_mul(length));
        count == 1 || total == count || (shape.first() == Some(&batch) && total == batch * count)
    };
    let shape = shape.filter(|shape| count > 0 && is_filled(shape)).ok_or_else(|| {
        Error::input(format!("the input is {port}, but the card gives it {count} numbers")).help(
            "under `inputs`, list its values for one window, or give one number for all of them",
        )
    })?;
    let input = fed(port, shape, Source::Constant(Tensor::default()))?;
    values.iter().try_for_each(|&value| check_holds(&input, value))?;
    let mut tensor = Tensor::default();
    input.encoding.write(values.iter().copied().cycle(), &input.shape, &mut tensor);
    Ok(FedInput { source: Source::Constant(tensor), ..input })
}

/// Refuses a value that an integer input would round or cut short.
fn check_holds(FedInput { name, encoding, .. }: &FedInput, value: f64) -> Result<()> {
    let mut tensor = Tensor::default();
    encoding.write(repeat(value), &[], &mut tensor);
    let held = encoding.read(tensor.view())[0];
    let is_near = match encoding.quantisation {
        Some(Quantisation { scale, .. }) => (held - value).abs() <= scale.into(),
        None if encoding.element.is_float() => held.is_finite(),
        None => held == value,
    };
    if is_near {
        return Ok(());
    }
    let element = encoding.element;
    Err(Error::input(format!("the input `{name}` is {element}, which cannot hold {value}"))
        .help("check its value under `inputs` in the card"))
}

/// Integers without a scale could stand for anything, except for a waveform's 16-bit samples.
fn features_encoding(port: &Port, options: &LoadOptions) -> Result<Encoding> {
    let encoding = port.numbers("input")?;
    let (name, element, shape) = (&port.name, encoding.element, &options.input_shape);
    let is_waveform = shape.iter().filter(|&&length| length > 1).count() == 1;
    let needs_scale = !element.is_float() && encoding.quantisation.is_none();
    let factor = match (needs_scale, options.further.input_scale) {
        (false, None) => return Ok(encoding),
        (false, Some(_)) => {
            let holds = if element.is_float() { "" } else { " with a scale of its own" };
            return Err(Error::input(format!("the input `{name}` is {element}{holds}")).help(
                "remove `input_scale`, which is for integers whose scale the file does not give",
            ));
        }
        (true, Some(factor)) => factor,
        (true, None) if element == ElementType::I16 && is_waveform => PCM_SCALE,
        (true, None) => {
            return Err(Error::input(format!(
                "the input `{name}` is {element}, and the file does not say what its integers stand for"
            ))
            .help("give the card `input_scale`, by which the features are multiplied: 32768 for 16-bit samples"));
        }
    };
    let quantisation = Some(Quantisation { scale: factor.recip() as f32, zero: 0.0 });
    Ok(Encoding { element, quantisation })
}

fn fits(declared: &[Option<usize>], shape: &[usize]) -> bool {
    declared.len() == shape.len()
        && declared.iter().zip(shape).all(|(axis, given)| axis.is_none_or(|n| n == *given))
}

/// Whether the input has a batch axis, and the batch size if the file fixes it.
fn check_shape(input: &Port, options: &LoadOptions) -> Result<(bool, Option<usize>)> {
    let Some(declared) = &input.shape else { return Ok((true, None)) };
    let given = &options.input_shape;
    let varying = options.time_axis.filter(|_| options.length_varies);
    if let Some(axis) = varying
        && let Some(place) = (declared.len() + axis).checked_sub(given.len())
        && let Some(length) = declared[place]
    {
        return Err(Error::input(format!(
            "the input is {input}, which fixes its length at {length}, so it cannot take whole recordings"
        ))
        .help("export the network with a dynamic time axis, or give [windows] `seconds` in place of `whole`"));
    }
    let fits = |axes| fits(axes, given);
    match declared.split_first() {
        Some((batch, axes)) if fits(axes) => Ok((true, batch.filter(|&batch| batch > 0))),
        _ if fits(declared) => Ok((false, Some(1))),
        _ => {
            let expected = declared.iter().enumerate().map(|(index, axis)| match axis {
                Some(length) => length.to_string(),
                None => if index == 0 { "batch" } else { "any" }.to_owned(),
            });
            let (expected, given) = (list_some(expected, 12), list_some(given, 12));
            Err(Error::input(format!(
                "the input `{}` has the shape [{expected}], but the card gives [batch, {given}]",
                input.name
            ))
            .help("make the card's sample rate, window length, features and layout those used in training"))
        }
    }
}
