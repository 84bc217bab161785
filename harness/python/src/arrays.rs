//! NumPy's arrays from and to the library's types.

use chorus::Audio;
use chorus::frames::{Frame, Series};
use numpy::ndarray::{Array2, Axis};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{raise, refuse};

/// Mono, or stereo with its channels on either axis. More rows could as well be a batch.
pub fn audio(samples: &PyReadonlyArrayDyn<'_, f32>, rate: u32) -> PyResult<Audio> {
    let (view, shape) = (samples.as_array(), samples.shape());
    let samples = match *shape {
        [_] | [1, _] | [_, 1] => {
            samples.as_slice().map_or_else(|_| view.iter().copied().collect(), <[f32]>::to_vec)
        }
        [2, frames] | [frames, 2] if frames != 2 => {
            let channels = Axis(usize::from(shape[1] == 2));
            let (left, right) = (view.index_axis(channels, 0), view.index_axis(channels, 1));
            let sample = |frame: usize, channel: usize| [&left, &right][channel][frame];
            return Audio::from_stereo(frames, rate, sample).map_err(raise);
        }
        _ => {
            let remedy =
                "give one recording, with one or two channels; choose among more, or average them";
            return Err(refuse(format!("the samples have the shape {shape:?}"), remedy));
        }
    };
    Ok(Audio { samples, rate })
}

/// The array takes over `values`, without a copy.
pub fn matrix(py: Python<'_>, values: Vec<f64>, columns: usize) -> Bound<'_, PyArray2<f64>> {
    let shape = (values.len() / columns, columns);
    Array2::from_shape_vec(shape, values).expect("the rows are whole").into_pyarray(py)
}

/// What `pandas.DataFrame` takes: an array or a list for each heading.
pub fn columns(py: Python<'_>, frame: Frame) -> PyResult<Bound<'_, PyDict>> {
    let columns = PyDict::new(py);
    for (heading, series) in frame {
        let cells = match series {
            Series::Text(cells) => cells.into_bound_py_any(py)?,
            Series::Flags(cells) => cells.into_bound_py_any(py)?,
            Series::Counts(cells) => {
                Vec::from_iter(cells.into_iter().map(u64::cast_signed)).into_pyarray(py).into_any()
            }
            Series::Numbers(cells) => cells.into_pyarray(py).into_any(),
        };
        columns.set_item(heading, cells)?;
    }
    Ok(columns)
}
