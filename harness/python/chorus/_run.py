"""Running suites, and reading runs."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InputError, RunWarning
from ._progress import Progress

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd


def run(
    suite: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    baseline: str | os.PathLike[str] | Run | None = None,
    gates: bool = True,
    backend: str | None = None,
    threads: int | None = None,
    cache: bool = True,
    offline: bool = False,
    progress: bool = True,
) -> Run:
    """Runs a suite, as `bench run` does, and writes its folder with a report.

        chorus.run({"dataset": "data.toml", "split": "test", "models": [mine, "models/owl"],
                    "noise": {"kinds": ["pink"], "snr_db": [10, 0]}}, out="runs/a")

    `suite` is a TOML file, or a dictionary with its keys, whose paths start in the current folder.
    There a `Model` or another dictionary may stand for the path of a model, ensemble or dataset.

    `out` is `runs/SUITE-DATE-TIME` by default. `baseline` is the run that `max_drop` gates compare
    with, and `backend` replaces the suite's. A gate that fails raises nothing: see `Run.passed`.
    """
    options = {
        "out": out,
        "baseline": None if baseline is None else folder_of(baseline),
        "gates": gates,
        "backend": backend,
        "threads": threads,
        "cache": cache,
        "offline": offline,
    }
    with Progress(progress) as bar:
        native = _native.run(suite, options, bar)
    return warn_of(Run(native))


def open(folder: str | os.PathLike[str]) -> Run:
    """Reads a run's folder, whether `chorus.run` or `bench run` wrote it."""
    return Run(_native.open(folder))


def compare(
    before: str | os.PathLike[str] | Run,
    after: str | os.PathLike[str] | Run,
    out: str | os.PathLike[str] | None = None,
    *,
    copies: bool = False,
) -> Run:
    """The paired differences between two runs, `after` minus `before`, in the table `differences`.

    With `copies`, the runs are on two copies of a dataset, and clips pair by name.
    """
    return warn_of(Run(_native.compare(folder_of(before), folder_of(after), out, copies)))


def folder_of(run: str | os.PathLike[str] | Run) -> str | os.PathLike[str]:
    """Runs are compared from their folders, so a `Run`'s must still hold it."""
    if isinstance(run, Run) and not run._is_in_its_folder():
        raise InputError(
            f"{run.folder} no longer holds this run: it has been replaced or removed",
            "give each run its own `out`, and run this one again",
        )
    return run


def warn_of(run: Run) -> Run:
    for warning in run.warnings:
        warnings.warn(warning, RunWarning, stacklevel=3)
    return run


class Run:
    """What a suite found. A notebook shows its report, and `print` its summary."""

    def __init__(self, native: _native.Run) -> None:
        self._native = native
        self._record = self._stored_record()

    def _stored_record(self) -> bytes | None:
        """`run.json`, whose times tell even two runs of one suite apart."""
        try:
            return (self.folder / "run.json").read_bytes()
        except OSError:
            return None

    def _is_in_its_folder(self) -> bool:
        return self._record is not None and self._record == self._stored_record()

    @property
    def results(self) -> pd.DataFrame:
        """`results.csv`: each system's headline figures in each condition, with their intervals."""
        return self.table("results")

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables`, such as `comparisons`. docs/reference/run-folder.md describes their columns."""
        import pandas as pd

        return pd.DataFrame(self._native.table(name), copy=False)

    @property
    def tables(self) -> list[str]:
        """The names of the tables that have rows."""
        return self._native.tables

    @property
    def passed(self) -> bool:
        """Whether every gate holds; true if there are none."""
        return self._native.passed

    @property
    def warnings(self) -> list[str]:
        """What bears on the figures, such as leakage or skipped clips."""
        return self._native.warnings

    @property
    def folder(self) -> Path:
        """Where it is stored. `report.html` there is the whole report."""
        return self._native.folder

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return self._native.summary()

    def __repr__(self) -> str:
        return f"<chorus.Run in {self.folder}>"

    def _repr_html_(self) -> str | None:
        import html

        if not self._is_in_its_folder():
            return None
        try:
            page = (self.folder / "report.html").read_text(encoding="utf-8")
        except OSError:
            return None
        # Otherwise the links of its contents would lead to the notebook's own page.
        page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        # In a frame of its own, the report's styles and the notebook's leave each other alone.
        style = "width: 100%; height: 80vh; min-height: 600px; border: 0; background: white"
        return (
            f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
        )
