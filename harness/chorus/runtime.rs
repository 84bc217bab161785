//! The engines' native libraries.

pub use chorus_runtime::{Library, Wheel, python, set_host_python};

use crate::{Observer, Result};

/// The package that holds a backend's library; `None` if the backend is built in.
pub fn wheel_of(backend: &str) -> Option<&'static Wheel> {
    chorus_runtime::WHEELS.into_iter().find(|wheel| wheel.backend == backend)
}

/// Installs a library into the cache with pip, unless it is present already.
pub fn install(wheel: &Wheel, observer: &dyn Observer) -> Result<Library> {
    if wheel.find().is_err() && std::env::var_os(wheel.variable).is_none() {
        observer.notice(&format!("installing {} {} with pip", wheel.engine, wheel.pinned));
    }
    wheel.install()
}
