"""Making sure that the names on rows and columns agree, before arrays are read by position."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ._arrays import to_numpy
from ._errors import InputError


def check_same_rows(inputs: Mapping[str, Any]) -> None:
    """Refuses indexes that differ.

    Aligning them would be a guess: a frame made from the scores of shuffled rows is numbered anew.
    """
    import pandas as pd

    indexed = [item for item in inputs.items() if isinstance(item[1], (pd.Series, pd.DataFrame))]
    for name, values in indexed[1:]:
        first_name, first = indexed[0]
        if len(values) == len(first) and not values.index.equals(first.index):
            raise InputError(
                f"`{name}` and `{first_name}` have different indexes, or one in another order",
                f"give `{name}.loc[{first_name}.index]` to match rows by their index, "
                f"or `{name}.to_numpy()` if they are in the same order already",
            )


def without_window_columns(scores: Any) -> Any:
    """The classes' columns of a frame from `predict` or `predict_files`."""
    import pandas as pd

    times = ["start_s", "end_s"]
    if not isinstance(scores, pd.DataFrame) or not set(times) <= set(scores.columns):
        return scores
    # A column of numbers is a class, even if it is called `file`.
    has_paths = "file" in scores.columns and not pd.api.types.is_numeric_dtype(scores["file"])
    return scores.drop(columns=[*times, "file"] if has_paths else times)


def class_names(scores: Any, classes: Iterable[object] | None) -> list[str] | None:
    """The names of the scores' columns. `classes` may rename a frame's, but not exchange them."""
    import pandas as pd

    if isinstance(classes, (set, frozenset)):
        raise InputError("`classes` is a set, which has no order", "give a list")
    given = None if classes is None else as_names(list(classes), "classes")
    if isinstance(scores, pd.Series) and isinstance(scores.name, str):
        scores = scores.to_frame()
    if not isinstance(scores, pd.DataFrame):
        return given
    if given is None:
        return headings_of(scores) if scores.shape[1] > 1 else None
    if isinstance(scores.columns, pd.RangeIndex):
        return given
    # A single column is the second class's.
    named = given[1:] if scores.shape[1] == 1 and len(given) == 2 else given
    names = set(given)
    for heading, name in zip(headings_of(scores), named):
        if heading != name and heading in names:
            raise InputError(
                f"the scores' column `{heading}` is `{name}` by `classes`",
                "give `classes` in the order of the columns; a single column is the second class's",
            )
    return given


def in_order_of(scores: Any, classes: list[str] | None, truth: Any) -> Any:
    """A frame of truth is matched to the classes by its headings, and never by its order alone."""
    import pandas as pd

    if not isinstance(truth, pd.DataFrame) or truth.shape[1] == 1 or classes is None:
        return truth
    headings = headings_of(truth)
    if isinstance(scores, pd.DataFrame):
        if set(headings) == set(headings_of(scores)):
            classes = headings_of(scores)
    elif isinstance(truth.columns, pd.RangeIndex):
        return truth
    if strays := set(headings) ^ set(classes):
        raise InputError(
            f"only one of the truth and the scores has the column `{min(strays)}`",
            "give both the same columns, or give arrays, which are matched by their order",
        )
    if headings == classes:
        return truth
    places = {heading: place for place, heading in enumerate(headings)}
    if len(places) != len(headings) or len(classes) != len(headings):
        raise InputError("two columns have the same name", "give each class one column")
    return truth.iloc[:, [places[name] for name in classes]]


def headings_of(frame: Any) -> list[str]:
    # A heading of several levels is a tuple.
    headings = [str(name) if isinstance(name, tuple) else name for name in frame.columns]
    return as_names(headings, "headings")


def as_names(values: Any, what: str) -> list[str]:
    import pandas as pd

    array = to_numpy(values)
    if array.ndim != 1 or pd.isna(array).any():
        raise InputError(f"the {what} have missing values, or are not a list", "give one for each")
    # 3.0 and 3 are one name.
    whole = array.astype("int64") if array.dtype.kind == "f" and (array % 1 == 0).all() else array
    return [str(value) for value in whole.tolist()]
