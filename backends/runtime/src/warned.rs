//! A loaded network that comes with a warning.

use std::time::Duration;

use chorus_core::Result;
use chorus_core::backend::{Model, Session};

/// Follows the name of a model whose int8 products are kept from overflowing.
pub const SLOWER_INT8: &str = "takes a slower path than the engine's default, whose int8 sums could overflow on this processor without VNNI; the int8 of `bench export` does not need it";

/// `model`, with this [`Model::warning`] if there is one.
pub fn with_warning(model: Box<dyn Model>, warning: Option<&'static str>) -> Box<dyn Model> {
    match warning {
        Some(warning) => Box::new(Warned { model, warning }),
        None => model,
    }
}

struct Warned {
    model: Box<dyn Model>,
    warning: &'static str,
}

impl Model for Warned {
    fn batch(&self) -> usize {
        self.model.batch()
    }

    fn batches_at_once(&self) -> usize {
        self.model.batches_at_once()
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        self.model.session()
    }

    fn trial_calls(&self) -> &[Duration] {
        self.model.trial_calls()
    }

    fn libraries(&self) -> &str {
        self.model.libraries()
    }

    fn warning(&self) -> Option<&str> {
        Some(self.warning)
    }
}
