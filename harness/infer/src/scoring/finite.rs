//! Outputs that are not numbers, which cost only the recording that they are for.

use chorus_core::Error;

use super::{Fault, OutputGrid};

impl OutputGrid<'_> {
    /// Some networks answer NaN to silence or to a loud sound, and are right about all else.
    pub(crate) fn check_finite(&self, recording: &str) -> Result<(), Fault> {
        for (pipeline, trials) in self.pipelines.iter().zip(&self.outputs) {
            let Some(network) = &pipeline.network else { continue };
            let values = || trials.iter().flatten().flat_map(|outputs| &outputs.values);
            // A loop that never stops early runs on vector instructions.
            if values().fold(true, |are_finite, value| are_finite & value.is_finite()) {
                continue;
            }
            let value = values().find(|value| !value.is_finite()).expect("there is one");
            let cause = format!(
                "{recording}: on {}, {} answers {value}",
                network.label(),
                network.model.name
            );
            return Err(Fault::Unreadable(Error::input(cause).help(
                "check that the card's front end is the one used in training, and that the weights are not damaged",
            )));
        }
        Ok(())
    }
}
