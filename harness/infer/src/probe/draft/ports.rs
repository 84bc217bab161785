//! What each of a network's inputs and outputs is for, by its name, type and shape.

use chorus_core::backend::ATTENTION_MASK;
use chorus_core::{Activation, Error, Result};

use super::{quoted, to_do};

/// The parts of a name that only tell a state's input from its output, as in `h_in` and `new_h`.
const DIRECTIONS: [&str; 12] =
    ["in", "input", "out", "output", "new", "next", "prev", "old", "past", "present", "n", "0"];
/// Parts of the names of inputs that take the sound.
const SOUND_NAMES: [&str; 7] = ["audio", "wav", "signal", "mel", "spec", "feat", "input"];

pub(super) struct Port {
    pub name: String,
    /// With the batch axis; `None` for an axis of any length.
    pub shape: Vec<Option<usize>>,
    /// False for integers, unless they are quantised real numbers.
    pub is_real: bool,
    /// An output's last computation, if that is an activation.
    pub activation: Option<Activation>,
}

pub(super) struct Ports {
    sound: Port,
    /// The names of an input, and of the output that feeds it.
    state: Vec<(String, String)>,
    /// Whether only the shapes, and not the names, suggest one of those pairs.
    is_state_guessed: bool,
    constants: Vec<Port>,
    /// The outputs that are not state.
    answers: Vec<Port>,
}

impl Port {
    /// The name without what marks its direction: `h` for `h_in`, `hn`, `h0` and `new_h`.
    fn stem(&self) -> String {
        let name = self.name.to_lowercase();
        let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
        words.iter().filter(|word| !DIRECTIONS.contains(word)).copied().collect()
    }

    fn is_named_like(&self, output: &Self) -> bool {
        let (own, other) = (self.stem(), output.stem());
        let bare = own.strip_suffix('0').unwrap_or(&own);
        !own.is_empty() && (own == other || other.strip_suffix('n') == Some(bare))
    }

    fn can_take(&self, output: &Self) -> bool {
        let agree = |(a, b): (&Option<usize>, &Option<usize>)| a.is_none() || b.is_none() || a == b;
        self.shape.len() == output.shape.len() && self.shape.iter().zip(&output.shape).all(agree)
    }

    fn has_one_value(&self) -> bool {
        self.shape.len() <= 1 && self.shape.iter().all(|axis| *axis == Some(1))
    }
}

impl Ports {
    pub fn sort(mut inputs: Vec<Port>, mut answers: Vec<Port>) -> Result<Self> {
        // The first of the best: exporters keep the order of the arguments.
        let merit = |port: &Port| {
            let name = port.name.to_lowercase();
            (
                !port.has_one_value() && !is_fed_unasked(port),
                !answers.iter().any(|output| port.is_named_like(output) && port.can_take(output)),
                port.is_real,
                SOUND_NAMES.iter().any(|part| name.contains(part)),
            )
        };
        let sound = (0..inputs.len()).rev().max_by_key(|&index| merit(&inputs[index]));
        let sound = inputs.remove(sound.ok_or_else(|| {
            Error::input("the network has no input")
                .help("export it with an input for the waveform or its features")
        })?);
        inputs.retain(|input| !is_fed_unasked(input));
        let mut state = Vec::new();
        pair_off(&mut inputs, &mut answers, &mut state, Port::is_named_like);
        let named = state.len();
        pair_off(&mut inputs, &mut answers, &mut state, |input, _| input.is_real);
        Ok(Self { sound, is_state_guessed: state.len() > named, state, constants: inputs, answers })
    }

    /// The axes of the input that takes the sound, without its batch axis.
    pub fn sound_shape(&self) -> &[Option<usize>] {
        let shape = &self.sound.shape;
        shape.get(1..).filter(|axes| !axes.is_empty()).unwrap_or(shape)
    }

    /// The output with the class scores, if there is no doubt of it.
    pub fn scores(&self) -> Option<&Port> {
        match &self.answers[..] {
            [only] => Some(only),
            several => several.iter().find(|output| output.name == "logits"),
        }
    }

    /// The numbers of classes that the scores' shape allows. With frames, either axis may be theirs.
    pub fn class_counts(&self) -> Vec<usize> {
        let Some(Port { shape, .. }) = self.scores() else { return Vec::new() };
        let axes = shape.get(1..).filter(|axes| !axes.is_empty()).unwrap_or(shape);
        let mut counts: Vec<usize> = axes.iter().flatten().copied().collect();
        if counts.iter().any(|count| *count > 1) {
            counts.retain(|count| *count > 1);
        }
        counts.dedup();
        counts
    }

    /// The card's lines for `output`, `inputs` and `state`.
    pub fn keys(&self) -> String {
        let output = |port: &Port| format!("output = {}", quoted(&port.name));
        let mut keys = match self.scores() {
            Some(_) if self.answers.len() + self.state.len() == 1 => String::new(),
            Some(scores) => output(scores) + "\n",
            None => {
                let choice = |port| to_do(&output(port), "keep the one with the class scores");
                self.answers.iter().map(choice).collect()
            }
        };
        if !self.constants.is_empty() {
            let value = |port: &Port| (port.name.clone(), likely_value(port).to_owned());
            let line = inline_table("inputs", self.constants.iter().map(value));
            keys +=
                &to_do(&line, "what each of these inputs gets; see docs/reference/model-cards.md");
        }
        if !self.state.is_empty() {
            let pairs = self.state.iter().map(|(input, output)| (input.clone(), quoted(output)));
            let line = inline_table("state", pairs);
            keys += &if self.is_state_guessed {
                to_do(
                    &line,
                    "check that each of these inputs takes that output from the previous window",
                )
            } else {
                line + "\n"
            };
        }
        keys
    }
}

/// What an input's name and type suggest for its value in the card.
fn likely_value(input: &Port) -> &'static str {
    match input.name.to_lowercase() {
        name if name.contains("padding_mask") => "\"padding_mask\"",
        name if name.contains("mask") => "\"mask\"",
        name if name.contains("len") && input.is_real => "\"relative_length\"",
        name if name.contains("len") => "\"length\"",
        name if name == "sr" || name.ends_with("rate") => "16000",
        _ => "0",
    }
}

/// Whether Chorus fills this input without a line in the card.
fn is_fed_unasked(input: &Port) -> bool {
    input.name == ATTENTION_MASK
}

/// Moves each input that can take an output, where `belong` allows, to `state`. One output stays.
fn pair_off(
    inputs: &mut Vec<Port>,
    outputs: &mut Vec<Port>,
    state: &mut Vec<(String, String)>,
    belong: fn(&Port, &Port) -> bool,
) {
    inputs.retain(|input| {
        let fits = |output: &Port| input.can_take(output) && belong(input, output);
        let Some(place) = outputs.iter().position(fits).filter(|_| outputs.len() > 1) else {
            return true;
        };
        state.push((input.name.clone(), outputs.remove(place).name));
        false
    });
}

fn inline_table(key: &str, entries: impl Iterator<Item = (String, String)>) -> String {
    let entry = |(name, value): (String, String)| {
        let is_bare =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        format!("{} = {value}", if is_bare { name } else { quoted(&name) })
    };
    format!("{key} = {{ {} }}", Vec::from_iter(entries.map(entry)).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An axis of 0 is free. Inputs called `sr` hold integers.
    fn sorted(inputs: &[(&str, &[usize])], outputs: &[(&str, &[usize])]) -> Ports {
        let port = |(name, shape): &(&str, &[usize])| Port {
            name: (*name).to_owned(),
            shape: shape.iter().map(|size| (*size > 0).then_some(*size)).collect(),
            is_real: *name != "sr",
            activation: None,
        };
        Ports::sort(inputs.iter().map(port).collect(), outputs.iter().map(port).collect()).unwrap()
    }

    #[test]
    fn state_that_the_names_show_is_settled_and_constants_are_left_open() {
        let (state, any) = (&[2, 0, 64][..], &[0, 0][..]);
        let ports = sorted(
            &[("c0", state), ("h_in", state), ("sr", &[]), ("x", any), ("state", &[2, 0, 128])],
            &[("new_h", state), ("output", &[0, 1]), ("cn", state), ("stateN", &[0, 0, 0])],
        );
        assert_eq!((ports.sound.name.as_str(), ports.class_counts()), ("x", vec![1]));
        let keys = ports.keys();
        assert!(keys.starts_with("output = \"output\"\n# inputs = { sr = 16000 }"), "{keys}");
        assert!(
            keys.ends_with("\nstate = { c0 = \"cn\", h_in = \"new_h\", state = \"stateN\" }\n")
        );
    }

    #[test]
    fn state_that_only_the_shapes_suggest_is_left_open() {
        let ports = sorted(
            &[("input:0", &[1, 320]), ("input:1", &[1, 8])],
            &[("call:0", &[1, 8]), ("call:1", &[1, 12])],
        );
        assert!(
            ports.keys().contains("# state = { \"input:1\" = \"call:0\" }"),
            "{}",
            ports.keys()
        );
    }

    #[test]
    fn a_mask_needs_no_line_and_frames_leave_two_counts_of_classes() {
        let any = &[0, 0][..];
        let ports =
            sorted(&[("attention_mask", any), ("input_values", any)], &[("logits", &[0, 50, 7])]);
        assert_eq!(ports.sound.name, "input_values");
        assert_eq!((ports.keys(), ports.class_counts()), (String::new(), vec![50, 7]));
    }
}
