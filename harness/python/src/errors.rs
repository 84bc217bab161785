//! The library's errors as exceptions.

use chorus::ErrorKind;
use pyo3::PyErr;

mod classes {
    pyo3::import_exception!(chorus._errors, Error);
    pyo3::import_exception!(chorus._errors, InputError);
}

pub fn raise(error: chorus::Error) -> PyErr {
    let arguments = (error.message().to_owned(), error.remedy().map(str::to_owned));
    match error.kind() {
        ErrorKind::Input => classes::InputError::new_err(arguments),
        _ => classes::Error::new_err(arguments),
    }
}

pub fn refuse(cause: impl std::fmt::Display, remedy: &str) -> PyErr {
    raise(chorus::Error::input(cause).help(remedy))
}
