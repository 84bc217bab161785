//! Whether a network answers a window with one row of scores or with frames, and in which order.

use chorus_core::files::display_path;
use chorus_core::{Error, Matrix, Result, list_some};
use chorus_model::{Model, OutputAxis};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OutputLayout {
    OneRow,
    /// `[frames, classes]`.
    FramesFirst,
    /// `[classes, frames]`.
    ClassesFirst,
}

/// The two axes of a matrix, which may have further axes of size 1 about it.
fn as_matrix(shape: &[usize]) -> Option<[usize; 2]> {
    let mut axes = shape.to_vec();
    while axes.len() > 2 {
        axes.remove(axes.iter().position(|size| *size == 1)?);
    }
    axes.try_into().ok()
}

impl OutputLayout {
    /// From the `shape` of one window's output.
    pub fn of(model: &Model, shape: &[usize]) -> Result<Self> {
        let classes = model.classes.len();
        let is_one_row = shape.iter().product::<usize>() == classes;
        let layout = match (model.card.output_layout.as_deref(), as_matrix(shape)) {
            (Some([OutputAxis::Classes, _]), _) => Self::ClassesFirst,
            (Some(_), _) => Self::FramesFirst,
            // Where the length varies, a longer recording may have more frames than this one.
            (None, _) if is_one_row && (shape.len() != 2 || !model.front_end.is_whole()) => {
                Self::OneRow
            }
            (None, Some([rows, columns]))
                if rows == classes && columns == classes && classes > 1 =>
            {
                return Err(unfitting(model, shape, "either axis could be that of the classes")
                    .help("add `output_layout = [\"frames\", \"classes\"]` to the card, or the other order"));
            }
            (None, Some([_, columns])) if columns == classes => Self::FramesFirst,
            (None, Some([rows, _])) if rows == classes => Self::ClassesFirst,
            (None, _) => Self::OneRow,
        };
        layout.check(model, shape)?;
        if layout != Self::OneRow && model.front_end.has_context() {
            let cause =
                "Chorus cannot tell whether its frames also cover the context or only the window";
            return Err(unfitting(model, shape, cause).help(
                "remove `context_seconds` and lengthen `seconds`; `hop_seconds` makes windows overlap",
            ));
        }
        Ok(layout)
    }

    /// Refuses one window's output if it does not have the card's classes in this layout.
    pub fn check(self, model: &Model, shape: &[usize]) -> Result<()> {
        let (classes, values) = (model.classes.len(), shape.iter().product::<usize>());
        let is_stated = model.card.output_layout.is_some();
        let fits = match (self, model.card.output_layout.as_deref()) {
            (Self::OneRow, _) => values == classes,
            (_, Some([OutputAxis::Frames])) => shape.iter().filter(|size| **size > 1).count() <= 1,
            (Self::FramesFirst, _) => as_matrix(shape).is_some_and(|[_, size]| size == classes),
            (Self::ClassesFirst, _) => as_matrix(shape).is_some_and(|[size, _]| size == classes),
        };
        if fits && values > 0 {
            return Ok(());
        }
        let is_row = shape.iter().filter(|size| **size > 1).count() <= 1;
        let labels = model.label_source();
        Err(if is_stated {
            unfitting(model, shape, "that does not fit `output_layout`").help(format!(
                "check the order in `output_layout`, and that {labels} has one entry per class"
            ))
        } else if is_row && classes == 1 {
            model.wrong_width(values).help(format!(
                "{labels} needs one entry per output; if the outputs are one class's frames, add `output_layout = [\"frames\"]` to the card"
            ))
        } else if is_row {
            model.wrong_width(values)
        } else {
            unfitting(model, shape, "that is neither one score for each label nor one for each label and frame").help(format!(
                "Chorus reads [batch, classes], [batch, frames, classes] and [batch, classes, frames]; check `output`, and that {labels} has one entry per class"
            ))
        })
    }

    /// A row for each frame, from a row of raw outputs for each window.
    pub fn rows_of_frames(self, outputs: Matrix, classes: usize) -> Matrix {
        let frames = outputs.column_count() / classes;
        match self {
            Self::OneRow => outputs,
            Self::FramesFirst => Matrix::new(classes, outputs.values().to_vec()),
            Self::ClassesFirst => {
                let mut values = Vec::with_capacity(outputs.values().len());
                for window in outputs.rows() {
                    (0..frames)
                        .for_each(|frame| values.extend(window[frame..].iter().step_by(frames)));
                }
                Matrix::new(classes, values)
            }
        }
    }
}

fn unfitting(model: &Model, shape: &[usize], cause: &str) -> Error {
    Error::input(format!(
        "{} lists {} labels, and {} has an output of [batch, {}]: {cause}",
        display_path(&model.path),
        model.classes.len(),
        display_path(&model.network.path),
        list_some(shape, 8),
    ))
}
