//! A card's `inputs`, `state` and `input_scale`, as far as they can be checked without an engine.

use chorus_audio::{Tail, WindowSpec};
use chorus_core::backend::{FurtherInputs, InputValue};
use chorus_core::written::within;
use chorus_core::{Error, Result};

use crate::card::Card;

impl Card {
    pub fn further_inputs(&self) -> FurtherInputs {
        FurtherInputs {
            inputs: self.inputs.clone(),
            state: self.state.clone(),
            input_scale: self.input_scale,
        }
    }

    pub fn has_state(&self) -> bool {
        !self.state.is_empty()
    }

    /// Checks those keys, and fits the windows to a state.
    pub(crate) fn settle_further_inputs(&mut self) -> Result<()> {
        if let Some(scale) = self.input_scale {
            within("input_scale", scale, 1e-12..=1e12)?;
        }
        for (name, value) in &self.inputs {
            let is_finite = match value {
                InputValue::Number(number) => number.is_finite(),
                InputValue::Numbers(numbers) => numbers.iter().all(|number| number.is_finite()),
                InputValue::Flag(_) | InputValue::Padding(_) => true,
            };
            let error = if !is_finite {
                Error::input(format!("the input `{name}` is not finite")).help("give it a number")
            } else if self.state.contains_key(name) {
                Error::input(format!("`{name}` is under both `inputs` and `state`"))
                    .help("keep one of them; a state starts at zero")
            } else {
                continue;
            };
            return Err(error.at("inputs"));
        }
        match &mut self.windows {
            Some(windows) if !self.state.is_empty() && windows.whole != Some(true) => {
                fit_to_state(windows).map_err(|error| error.at("windows"))
            }
            _ => Ok(()),
        }
    }
}

/// A network with a state expects each window one hop after the last.
fn fit_to_state(windows: &mut WindowSpec) -> Result<()> {
    let uneven = |key: &str, help: &str| {
        Err(Error::input(format!(
            "a model with `state` needs evenly spaced windows, which this `{key}` does not give"
        ))
        .help(help)
        .at(key))
    };
    if windows.count.is_some() {
        return uneven("count", "remove `count`");
    }
    if *windows.tail.get_or_insert(Tail::Pad) == Tail::Align {
        return uneven("tail", "use \"pad\", the default with `state`, or \"drop\"");
    }
    Ok(())
}
