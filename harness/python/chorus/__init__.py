"""Benchmarks for audio classifiers and their ensembles, with an interval on every figure.

    run = chorus.run("suites/noise.toml")       # or a dictionary with the same keys
    run.results                                 # a pandas frame
    chorus.load("models/owl").predict(samples, sample_rate=48000)
    chorus.metrics(truth, scores, ["macro_ap"], groups=sites)

`chorus.Model` makes any callable a model. docs/guides/python.md, which `bench init DIR` writes, has more.
"""

# The `bench` command starts through here, so NumPy and pandas are imported only where they are used.
from ._classifier import Classifier, load
from ._errors import Error, InputError, RunWarning
from ._metrics import metrics
from ._model import Model
from ._native import __version__
from ._run import Run, compare, open, run

__all__ = [
    "Classifier",
    "Error",
    "InputError",
    "Model",
    "Run",
    "RunWarning",
    "__version__",
    "compare",
    "load",
    "metrics",
    "open",
    "run",
]
