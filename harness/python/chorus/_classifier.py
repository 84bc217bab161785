"""Scoring arrays and files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import to_numpy
from ._errors import InputError
from ._model import Model
from ._progress import Progress

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike


def load(
    system: str | os.PathLike[str] | Model | Mapping[str, Any],
    *,
    backend: str | None = None,
    threads: int | None = None,
    offline: bool = False,
) -> Classifier:
    """Loads a model's folder or card, an ensemble file, a dictionary for either, or a `Model`.

    `backend` is `auto`, `fastest` or an engine's name. `threads` is one for each core by default.
    With `offline`, nothing is installed or downloaded.
    """
    return Classifier(_native.Classifier(system, backend, threads, offline, Progress()))


def whole_hertz(sample_rate: Any) -> int:
    with contextlib.suppress(TypeError, ValueError):
        if 0 < sample_rate < 2**32 and not sample_rate % 1:
            return int(sample_rate)
    raise InputError(
        f"`sample_rate` is {sample_rate!r}",
        "give the samples' own rate, as a whole number of hertz",
    )


class Classifier:
    """A model or an ensemble that is ready to score. `chorus.load` makes one."""

    def __init__(self, native: _native.Classifier) -> None:
        import pandas as pd

        self._native = native
        self._headings = pd.Index(native.headings)

    @property
    def classes(self) -> list[str]:
        """The names of its scores, in their order."""
        return self._native.classes

    @property
    def backend(self) -> str:
        """The engines that it runs on, such as `ort`."""
        return self._native.backend

    def predict(
        self, audio: ArrayLike | str | os.PathLike[str], sample_rate: int | None = None
    ) -> pd.DataFrame:
        """A row for each window of one recording: `start_s`, `end_s`, and each class's probability.

        `audio` is a file, or floats from -1 to 1 with their `sample_rate`. Stereo, with its channels
        on either axis, is mixed as a file is. Windows cover the recording from end to end.
        """
        if isinstance(audio, (str, os.PathLike)):
            if sample_rate is not None:
                raise InputError("a file has its own sample rate", "leave out `sample_rate`")
            if os.path.isdir(audio):
                raise InputError(f"{os.fspath(audio)} is a folder", "use `predict_files`")
            return self.predict_files([audio]).drop(columns="file")
        rate = whole_hertz(sample_rate)
        samples = to_numpy(audio)
        if samples.dtype.kind != "f":
            raise InputError(
                f"the samples are {samples.dtype}",
                "give floats from -1 to 1; for 16-bit samples, divide by 32768",
            )
        floats = samples.astype("float32", order="C", copy=False)
        return self._frame(self._native.score(floats, rate))

    def predict_files(
        self,
        paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
        *,
        progress: bool = True,
    ) -> pd.DataFrame:
        """As `predict`, with a first column `file`, for files and folders, which are scored in parallel.

        A file that cannot be read is an error. For more rows than memory holds, use `bench predict`.
        """
        named = [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)
        with Progress(progress) as bar:
            files, values = self._native.score_files(named, bar)
        frame = self._frame(values)
        frame.insert(0, "file", files)
        return frame

    def _frame(self, values: Any) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(values, columns=self._headings, copy=False)

    def __repr__(self) -> str:
        native = self._native
        return (
            f"<chorus.Classifier {native.name}: {len(native.classes)} classes, on {native.backend}>"
        )
