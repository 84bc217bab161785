#!/usr/bin/env python3
"""Compares the time and memory of `bench predict` to CSV and to Parquet.

usage: predict_formats.py BENCH [FILES:CLASSES...]

The files are 0.5 s of synthetic noise and the model is one random matrix, so that writing is much
of the work. Each figure is that of the quickest of three rounds, in which the formats take turns.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from many_clips import RATE, write_model

ROUNDS = 3
FORMATS = ["csv", "parquet"]


def write_project(files: int, classes: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    write_model(folder / "model", rng, classes)
    for index in range(files):
        path = folder / "audio" / str(index // 1000) / f"{index}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, rng.integers(-3000, 3000, RATE // 2, np.int16), RATE)
    os.sync()
    # A recording that is only seconds old is hashed, in case it is still being written.
    time.sleep(2)


def measure(bench: Path, folder: Path, ending: str) -> tuple[float, float, float, float]:
    """Wall seconds, CPU seconds, peak megabytes and the table's megabytes."""
    out = folder / f"scores.{ending}"
    arguments = [bench, "--quiet", "predict", folder / "model", folder / "audio", "--out", out]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(bench, list(map(str, arguments)), os.environ), 0)
    wall = time.perf_counter() - start
    if status != 0:
        raise RuntimeError("the prediction failed")
    size = out.stat().st_size
    out.unlink()
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3, size / 1e6


def main() -> None:
    print("| files | classes | format | wall | CPU | peak memory | table |")
    print("| --- " * 7 + "|")
    bench = Path(sys.argv[1]).resolve()
    for size in sys.argv[2:] or ["100000:264", "5000:10000"]:
        files, classes = map(int, size.split(":"))
        with tempfile.TemporaryDirectory() as scratch:
            write_project(files, classes, Path(scratch))
            rounds = [
                [measure(bench, Path(scratch), end) for end in FORMATS] for _ in range(ROUNDS)
            ]
        for ending, figures in zip(FORMATS, zip(*rounds, strict=True), strict=True):
            wall, cpu, memory, table = min(figures)
            print(
                f"| {files:,} | {classes:,} | {ending} | {wall:.2f} s | {cpu:.1f} s"
                f" | {memory:.0f} MB | {table:.0f} MB |"
            )


if __name__ == "__main__":
    main()
