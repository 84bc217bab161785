"""A model in memory, saved for the fresh processes in which it is timed."""

import sys
import tempfile
from pathlib import Path

import cloudpickle

SCRIPT = """\
import pathlib, pickle, sys

def load():
    with pathlib.Path(__file__).with_suffix(".pickle").open("rb") as file:
        sys.path[:] = pickle.load(file)
        return pickle.load(file)
"""


class Copy:
    """`script`'s function `load` returns the model, for as long as this object lives."""

    def __init__(self, model: object) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="chorus-")
        self.script = Path(self._folder.name, "chorus_model.py")
        self.script.write_text(SCRIPT)
        with self.script.with_suffix(".pickle").open("wb") as file:
            cloudpickle.dump(sys.path, file)
            cloudpickle.dump(model, file)
