"""Metrics for the user's own arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._arrays import to_numpy
from ._errors import InputError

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

    Clips of one of `groups`, such as a site or a recording, are resampled together. Without it,
    clips count as independent. docs/metrics.md defines the metrics, and gives each task's defaults.
    """
    import pandas as pd

    truth = in_order_of(scores, truth)
    headings = list(scores.columns) if isinstance(scores, pd.DataFrame) else []
    if classes is None and len(headings) > 1:
        classes = headings
    options = {
        "names": [metrics] if isinstance(metrics, str) else list(metrics),
        "groups": None if groups is None else as_names(groups, "groups"),
        "task": task,
        "threshold": threshold,
        "resamples": resamples,
        "seed": seed,
        "threads": threads,
    }
    rows = _native.metrics(as_truth(truth, classes), as_scores(scores), options)
    return pd.DataFrame(rows, columns=["metric", "value", "lo", "hi"])


def in_order_of(scores: Any, truth: Any) -> Any:
    """Two frames are matched by their headings, and never by their order alone."""
    import pandas as pd

    if not (isinstance(truth, pd.DataFrame) and isinstance(scores, pd.DataFrame)):
        return truth
    if truth.shape[1] == 1 or truth.columns.equals(scores.columns):
        return truth
    if strays := set(truth.columns) ^ set(scores.columns):
        raise InputError(
            f"only one of the two frames has the column `{min(map(str, strays))}`",
            "give both the same columns, or give arrays, which are matched by their order",
        )
    return truth[scores.columns]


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


def as_truth(
    truth: Any, classes: Iterable[object] | None
) -> np.ndarray | tuple[list[str], list[str]]:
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
    known = None if classes is None else as_names(list(classes), "classes")
    # Numbers are places among classes whose names are words.
    if is_whole and array.ndim == 1 and not any(name.lstrip("-").isdigit() for name in known or ()):
        return array.astype("int64")
    names = as_names(array, "labels")
    if known is None:
        raise InputError(
            "the truth holds names, and the scores' columns have none",
            "give `classes`, in the order of the columns",
        )
    return names, known


def as_names(values: Any, what: str) -> list[str]:
    import pandas as pd

    array = to_numpy(values)
    if array.ndim != 1 or pd.isna(array).any():
        raise InputError(f"the {what} have gaps, or are no list", "give one for each")
    # 3.0 and 3 are one name.
    whole = array.astype("int64") if array.dtype.kind == "f" and (array % 1 == 0).all() else array
    return [str(value) for value in whole.tolist()]
