"""Measures what the module `chorus` adds to the command and the engines.

    python benches/python_api.py target/release/bench

It needs `bench data fetch insectset32`, the wheel, onnx and scikit-learn. It prints the time of
`chorus.run` beside the command's, the cost of scoring one array, and macro AP's beside scikit-learn's.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import chorus
import insects
import numpy as np
import onnx
from metrics_peer import make_data, time_peer
from sklearn.metrics import average_precision_score

RATE, CLASSES = 16000, 32


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_run(bench: Path, suite: Path, folder: Path, rounds: int) -> None:
    flags = ["--no-cache", "--backend", "ort", "--out", str(folder / "command")]
    command = [str(bench), "run", str(suite), *flags]
    sides: list[Callable[[], object]] = [
        lambda: subprocess.run(command, check=True, capture_output=True),
        lambda: chorus.run(suite, folder / "module", cache=False, backend="ort", progress=False),
    ]
    times = np.median([[seconds(side) for side in sides] for _ in range(rounds)], axis=0)
    if not chorus.open(folder / "command").results.equals(chorus.open(folder / "module").results):
        sys.exit("the command and the module differ in their results")
    print(f"bench run     {times[0]:.3f} s")
    print(f"chorus.run    {times[1]:.3f} s ({times[1] / times[0] - 1:+.1%})")


def time_array(folder: Path) -> None:
    """The network only picks 32 samples, so the whole call is an upper bound on what is added."""
    graph = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17]>
        pick (float[N, {RATE}] samples) => (float[N, {CLASSES}] logits)
        <int64[1] start = {{0}}, int64[1] end = {{{CLASSES}}}, int64[1] axis = {{1}}>
        {{ logits = Slice(samples, start, end, axis) }}""")
    onnx.save(graph, folder / "pick.onnx")
    card = {
        "classes": CLASSES,
        "activation": "softmax",
        "weights": {"onnx": folder / "pick.onnx"},
        "audio": {"sample_rate": RATE},
        "windows": {"seconds": 1.0},
    }
    classifier = chorus.load(card, backend="ort")
    samples = np.random.default_rng(0).uniform(-1, 1, RATE).astype(np.float32)
    times = [seconds(lambda: classifier.predict(samples, RATE)) for _ in range(3000)]
    print(f"predict       {1e3 * statistics.median(times):.3f} ms for one array, all included")


def time_metrics(timed: int) -> None:
    random = np.random.default_rng(0)
    truth, scores = make_data(random)
    value = chorus.metrics(truth, scores, ["macro_ap"]).value.item()
    expected = average_precision_score(truth, scores, average="macro")
    if abs(value - expected) > 1e-9:
        sys.exit(f"macro AP is {value}, but scikit-learn gives {expected}")
    theirs = time_peer(truth, scores, timed, random)
    print(f"scikit-learn  {theirs:.0f} s for 1,000 resamples of macro AP, scaled from {timed}")
    for kind, array in [("float32", scores), ("float64", scores.astype(float).round(3))]:

        def measure(array: np.ndarray = array) -> object:
            return chorus.metrics(truth, array, ["macro_ap"], threads=1)

        ours = statistics.median(seconds(measure) for _ in range(5))
        print(
            f"metrics       {ours:.3f} s from {kind}, on one thread: {theirs / ours:.0f} times as fast"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures what the module adds.")
    parser.add_argument("bench", type=Path, help="the binary")
    parser.add_argument("--rounds", type=int, default=5, help="runs of the suite on each side")
    parser.add_argument("--timed", type=int, default=10, help="scikit-learn's resamples")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", chorus.RunWarning)
    with tempfile.TemporaryDirectory() as folder:
        suite = insects.write_project(Path(folder, "insects")) / "noise.toml"
        time_run(arguments.bench, suite, Path(folder), arguments.rounds)
        time_array(Path(folder))
    time_metrics(arguments.timed)


if __name__ == "__main__":
    main()
