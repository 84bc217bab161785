//! Networks with further inputs, a state, other types, any length or frame-wise outputs. Each is a
//! formula, which `tests/reference/write_signatures.py` writes in both formats.
//!
//! The table in the manual says which of Chorus's backends takes which, and is what they are held to.

use chorus_core::Result;
use chorus_core::backend::{Batch, InputValue, Model, Output, Padding, State};

use crate::Case;
use crate::case::F32_ROUNDING;

const MANUAL: &str = include_str!("../../../docs/reference/engines.md");
const STEPS: usize = 16;

/// Values between -1 and 1, which differ with `seed`.
fn wave(seed: usize, steps: usize) -> Vec<f32> {
    (0..steps).map(|step| ((seed * 7 + step * step) as f32 * 0.37).sin() * 0.9).collect()
}

fn mean(values: impl IntoIterator<Item = f32>) -> f32 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f32>() / values.len() as f32
}

fn moments(wave: &[f32]) -> [f32; 2] {
    [mean(wave.iter().copied()), mean(wave.iter().map(|value| value * value))]
}

#[track_caller]
fn assert_near(actual: &[f32], expected: &[f32], tolerance: f32) {
    let is_near = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

fn run(model: &dyn Model, batch: Batch<'_>) -> Result<Output> {
    let mut output = Output::default();
    model.session()?.run_batch(batch, &mut output)?;
    Ok(output)
}

impl Case<'_> {
    fn formula(&self, stem: &str) -> Self {
        self.named(stem).with(|options| {
            options.input_shape = vec![STEPS];
            options.time_axis = Some(0);
        })
    }

    fn given(&self, name: &str, value: InputValue) -> Self {
        self.with(|options| _ = options.further.inputs.insert(name.into(), value))
    }

    fn with_constants(&self) -> Self {
        let case = self.formula("constants").given("rate", InputValue::Number(4.0));
        case.given("gains", InputValue::Numbers(vec![2.0, -3.0]))
    }

    fn carrying(&self, pairs: [(&str, &str); 2]) -> Self {
        let state = pairs.map(|(input, output)| (input.to_owned(), output.to_owned()));
        self.formula("stateful").with(|options| options.further.state = state.into())
    }

    /// The model, or `None` once it is seen to be refused with `cause`. The manual's `row` says which
    /// it must be; a backend that the manual does not list may do either.
    #[track_caller]
    fn load_as_listed(&self, row: &str, cause: &str) -> Option<Box<dyn Model>> {
        let table = MANUAL.lines().skip_while(|line| !line.starts_with("| the network has |"));
        let table: Vec<Vec<&str>> = table
            .take_while(|line| !line.is_empty())
            .map(|line| line.split('|').map(str::trim).collect())
            .collect();
        let cells = table.iter().find(|cells| cells[1].starts_with(row)).expect("a row for it");
        let name = format!("`{}`", self.backend.name());
        let is_taken = match table[0].iter().position(|heading| heading.contains(&name)) {
            Some(column) => cells[column] != "no",
            None => self.backend.feeds_further_inputs() && self.try_load().is_ok(),
        };
        if !is_taken && self.backend.feeds_further_inputs() {
            self.assert_refused(&[cause]);
        }
        is_taken.then(|| self.load())
    }
}

pub fn constants_fill_further_inputs(case: &Case) {
    let Some(model) = case.with_constants().batch(3).load_as_listed("Constants", "input") else {
        return;
    };
    let waves = [0, 1, 2].map(|seed| wave(seed, STEPS));
    let expected = waves.each_ref().map(|wave| moments(wave)).map(|[a, b]| [a * 0.5, b * -0.75]);
    let output = run(&*model, Batch::of(&waves.concat())).unwrap();
    assert_near(&output.values, expected.as_flattened(), F32_ROUNDING);
    assert_eq!(output.shape, Some(vec![2]));
}

pub fn a_wrong_or_missing_value_is_named(case: &Case) {
    case.formula("constants").assert_refused(&["`rate`", "`gains` [any, 2]", "inputs = {"]);
    let given = |name, value| case.with_constants().given(name, value);
    given("rat", InputValue::Number(1.0)).assert_refused(&["did you mean `rate`"]);
    given("rate", InputValue::Number(0.5)).assert_refused(&["`rate` is int64", "0.5"]);
    given("gains", InputValue::Numbers(vec![1.0; 3])).assert_refused(&["`gains`", "3 numbers"]);
    given("wave", InputValue::Number(0.0)).assert_refused(&["left for the audio"]);
    given("gains", InputValue::Padding(Padding::Mask)).assert_refused(&["`gains`", "[1, 16]"]);
    case.carrying([("level", "next_lever"), ("count", "next_count")])
        .assert_refused(&["did you mean `next_level`"]);
}

pub fn a_mask_covers_each_inputs_sound(case: &Case) {
    let real_steps = [5, STEPS, 1];
    let waves = [0, 1, 2].map(|seed| wave(seed, STEPS));
    let plain = case.formula("masked").batch(3);
    let inverse = plain.given("attention_mask", InputValue::Padding(Padding::PaddingMask));
    for (case, marks_sound) in [(plain, true), (inverse, false)] {
        let Some(model) = case.load_as_listed("A mask", "mask") else { return };
        let expected = waves.iter().zip(real_steps).flat_map(|(wave, real)| {
            let mask = || (0..STEPS).map(move |step| f32::from((step < real) == marks_sound));
            [mean(wave.iter().zip(mask()).map(|(value, mask)| (value + 1.0) * mask)), mean(mask())]
        });
        let values = waves.concat();
        let output = run(&*model, Batch { real_steps: &real_steps, ..Batch::of(&values) });
        assert_near(&output.unwrap().values, &Vec::from_iter(expected), F32_ROUNDING);
        // This is what a backend that wraps this one calls, if it knows nothing of masks.
        let error = model.session().unwrap().run(&values, &mut Vec::new()).unwrap_err();
        assert!(error.to_string().contains("`attention_mask`"), "{error}");
    }
}

pub fn lengths_count_each_inputs_sound(case: &Case) {
    let case = case.formula("lengths").given("length", InputValue::Padding(Padding::Length));
    let case = case.given("share", InputValue::Padding(Padding::RelativeLength)).batch(2);
    let Some(model) = case.load_as_listed("A mask", "length") else { return };
    let waves = [0, 1].map(|seed| wave(seed, STEPS));
    let output = run(&*model, Batch { real_steps: &[4, 8], ..Batch::of(&waves.concat()) });
    let expected = [moments(&waves[0])[0] * 4.0, 4.0, moments(&waves[1])[0] * 2.0, 8.0];
    assert_near(&output.unwrap().values, &expected, F32_ROUNDING);
}

pub fn state_follows_each_recording_from_session_to_session(case: &Case) {
    let carrying = case.carrying([("level", "next_level"), ("count", "next_count")]).batch(4);
    let Some(model) = carrying.load_as_listed("A state", "state") else { return };
    assert_eq!(model.batch(), 1);
    let mut sessions = [model.session().unwrap(), model.session().unwrap()];
    let mut recordings = [0, 1, 2].map(|_| (State::default(), 0.0, 0.0));
    let mut output = Output::default();
    for call in 0..12 {
        let ((state, level, count), wave) = (&mut recordings[call % 3], wave(call, STEPS));
        let batch = Batch { state: Some(state), ..Batch::of(&wave) };
        sessions[call % 2].run_batch(batch, &mut output).unwrap();
        (*level, *count) = (*level * 0.5 + moments(&wave)[1], *count + 1.0);
        assert_near(&output.values, &[*level, *count / -1024.0], F32_ROUNDING);
    }
    assert!(sessions[0].run(&wave(0, STEPS), &mut Vec::new()).is_err());
    case.carrying([("level", "scores"), ("count", "next_count")])
        .assert_refused(&["`level` is [1, 1]", "`scores` is [1, 2]"]);
}

pub fn f16_inputs_and_outputs_are_converted(case: &Case) {
    let Some(model) = case.formula("half").batch(2).load_as_listed("float16", "float16") else {
        return;
    };
    let waves = [0, 1].map(|seed| wave(seed, STEPS));
    let output = run(&*model, Batch::of(&waves.concat())).unwrap();
    assert_near(&output.values, waves.map(|wave| moments(&wave)).as_flattened(), 5e-4);
}

pub fn integer_inputs_and_outputs_are_converted(case: &Case) {
    let pcm = case.formula("integers");
    let scaled = pcm.with(|options| options.further.input_scale = Some(1000.0));
    for (case, scale) in [(pcm, 32768.0), (scaled, 1000.0)] {
        let Some(model) = case.load_as_listed("Integer", "integers") else { return };
        let wave = wave(3, STEPS);
        let level = mean(wave.iter().map(|value| (value * scale).round()));
        let output = run(&*model, Batch::of(&wave)).unwrap();
        assert_eq!(output.values, [level.trunc(), (2.0 * level).trunc()]);
    }
    let floats = case.formula("frames").with(|options| options.further.input_scale = Some(2.0));
    floats.assert_refused(&["float32", "`input_scale`"]);
}

pub fn frame_wise_outputs_come_with_their_shape(case: &Case) {
    let Some(model) = case.formula("frames").batch(2).load_as_listed("Scores for", "frames") else {
        return;
    };
    let values = [wave(0, STEPS), wave(1, STEPS)].concat();
    let output = run(&*model, Batch::of(&values)).unwrap();
    assert_eq!(output.shape, Some(vec![STEPS, 2]));
    let expected = values.iter().flat_map(|&value| [value, value * value]);
    assert_near(&output.values, &Vec::from_iter(expected), F32_ROUNDING);
}

pub fn each_call_may_have_its_own_length(case: &Case) {
    let varying = |case: Case| {
        let case = case.batch(4).with(|options| options.length_varies = true);
        case.load_as_listed("Any length", "length")
    };
    let Some(frames) = varying(case.formula("frames")) else { return };
    let constants = varying(case.with_constants()).unwrap();
    let masked = case.formula("masked");
    let masked = masked.load_as_listed("A mask", "mask").and_then(|_| varying(masked));
    for steps in [3, 40, STEPS, 40] {
        let (wave, shape) = (wave(steps, steps), [steps]);
        let answer = |model| run(model, Batch { shape: Some(&shape), ..Batch::of(&wave) }).unwrap();
        let (output, [level, energy]) = (answer(&*frames), moments(&wave));
        assert_eq!(output.shape, Some(vec![steps, 2]));
        assert_eq!(output.values[2 * steps - 2], wave[steps - 1]);
        assert_near(&answer(&*constants).values, &[level * 0.5, energy * -0.75], F32_ROUNDING);
        if let Some(masked) = &masked {
            assert_near(&answer(&**masked).values, &[level + 1.0, 1.0], F32_ROUNDING);
        }
    }
    let fixed = case.with(|options| (options.time_axis, options.length_varies) = (Some(1), true));
    fixed.assert_refused(&["plain.", "fixes its length"]);
}
