"""Metrics for the user's own arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._arrays import to_numpy
from ._errors import InputError
from ._frames import as_names, check_same_rows, class_names, in_order_of, without_window_columns

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import ArrayLike


def metrics(
    truth: ArrayLike,
    scores: ArrayLike,
    metrics: Iterable[str] | str = (),
    *,
    groups: ArrayLike | None = None,
    classes: Iterable[object] | None = None,
    task: Literal["binary", "multiclass", "multilabel"] | None = None,
    threshold: float = 0.5,
    resamples: int = 1000,
    seed: int = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Metrics with their 95% intervals, as the columns `metric`, `value`, `lo` and `hi`.

        chorus.metrics(truth, scores, ["macro_ap"], groups=sites)

    `scores` has a row for each clip and a column for each class; or, for a binary task, one score
    for each clip. They are probabilities, but AP and AUC take any numbers.

    `truth` has each clip's class: its column's number, or its name. `classes` names the columns,
    unless `scores` is a frame that does. For a multi-label task, `truth` is a table of 0 and 1.

    Pandas objects must share one index. The `file`, `start_s` and `end_s` of a frame from `predict`
    are no classes.

    Clips of one of `groups`, such as a site or a recording, are resampled together. Without it,
    clips count as independent. docs/reference/metrics.md gives the metrics and their defaults.
    """
    import pandas as pd

    check_same_rows({"scores": scores, "truth": truth, "groups": groups})
    scores = without_window_columns(scores)
    known = class_names(scores, classes)
    labels, table = as_truth(in_order_of(scores, known, truth), known), as_scores(scores)
    if isinstance(labels, tuple) and table.shape[1] == 2 and is_true_first(labels[1]):
        # The second column is the positive class.
        labels, table = (labels[0], labels[1][::-1]), table[:, ::-1].copy()
    options = {
        "names": [metrics] if isinstance(metrics, str) else list(metrics),
        "groups": None if groups is None else as_names(groups, "groups"),
        "task": task,
        "threshold": threshold,
        "resamples": resamples,
        "seed": seed,
        "threads": threads,
    }
    rows = _native.metrics(labels, table, options)
    return pd.DataFrame(rows, columns=["metric", "value", "lo", "hi"])


def is_true_first(classes: list[str]) -> bool:
    return [name.lower() for name in classes] == ["true", "false"]


def as_scores(scores: Any) -> np.ndarray:
    import numpy as np

    array = to_numpy(scores)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiub":
        raise InputError(
            f"the scores are {array.dtype} of the shape {array.shape}",
            "give numbers, with a row for each clip and a column for each class",
        )
    table = array[:, None] if array.ndim == 1 else array
    return np.ascontiguousarray(table, "float32" if array.dtype == "float32" else "float64")


def as_truth(truth: Any, known: list[str] | None) -> np.ndarray | tuple[list[str], list[str]]:
    import numpy as np

    array = to_numpy(truth)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 2:
        present = array if array.dtype == bool else array == 1
        if array.dtype != bool and not (present | (array == 0)).all():
            raise InputError("the truth holds more than 0 and 1", "round soft labels first")
        return np.ascontiguousarray(present)
    is_whole = array.dtype.kind in "iub" or (array.dtype.kind == "f" and (array % 1 == 0).all())
    if is_whole and known is not None and {name.lower() for name in known} == {"true", "false"}:
        # 1 is True, wherever its column is.
        name_of = {str(int(name.lower() == "true")): name for name in known}
        return [
            name_of.get(name, name) for name in as_names(array.astype("int64"), "labels")
        ], known
    # Numbers are places among classes whose names are words.
    if is_whole and array.ndim == 1 and not any(name.lstrip("-").isdigit() for name in known or ()):
        return array.astype("int64")
    # Among classes that are numbers, True is 1.
    names = as_names(array.astype("int64") if array.dtype == bool else array, "labels")
    if known is None:
        raise InputError(
            "the truth holds names, and the scores' columns have none",
            "give `classes`, in the order of the columns",
        )
    return names, known
