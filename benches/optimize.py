#!/usr/bin/env python3
"""Runs `[optimize]` on a task, and then measures the written file through `bench predict`.

usage: optimize.py BENCH TASK_DIR OUT_DIR [--precisions f32 ...] [--rounds N] [--seed N] [--measure]

TASK_DIR is from optimize_tasks.py. Both systems score the test split's files in turn, the original
on ONNX Runtime in f32. Times are whole commands', start-up included, and the best of the rounds.
Answers and macro AUC are worked out here, from the tables that `predict` wrote. The search starts
with an empty cache of logits; `--measure` takes the file that an earlier search left in OUT_DIR.
"""

import argparse
import csv
import json
import resource
import subprocess
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score


@dataclass(order=True)
class Took:
    wall: float
    cpu: float


def timed(command: list[str]) -> Took:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    wall, before = time.perf_counter(), cpu()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Took(time.perf_counter() - wall, cpu() - before)


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open() as table:
        return list(csv.DictReader(table))


class Task:
    def __init__(self, folder: Path) -> None:
        dataset = tomllib.loads((folder / "data.toml").read_text())
        self.folder = folder
        self.root = folder / dataset["root"]
        self.is_multilabel = dataset["task"] == "multilabel"
        self.clips = read_rows(folder / "clips.csv")
        self.classes = next(folder.glob("*/labels.txt")).read_text().splitlines()

    def split(self, name: str) -> list[dict[str, str]]:
        return [clip for clip in self.clips if clip["split"] == name]

    def predict(self, bench: str, system: Path, split: str, out: Path) -> Took:
        files = [str(self.root / clip["file"]) for clip in self.split(split)]
        flags = ["--backend", "ort", "--overwrite", "--out", str(out)]
        return timed([bench, "predict", str(system), *files, *flags])

    def scores(self, table: Path) -> np.ndarray:
        return np.array([[float(row[name]) for name in self.classes] for row in read_rows(table)])

    def answers(self, scores: np.ndarray) -> np.ndarray:
        return scores >= (0.5 if self.is_multilabel else scores.max(1, keepdims=True))

    def macro_auc(self, scores: np.ndarray) -> float:
        labels = [clip["label"].split(";") for clip in self.split("test")]
        truth = [[name in own for name in self.classes] for own in labels]
        return float(roc_auc_score(truth, scores, average="macro"))


def search(arguments: argparse.Namespace, task: Task, out: Path) -> None:
    precisions = arguments.precisions and f"precisions = {json.dumps(arguments.precisions)}"
    (out / "suite.toml").write_text(
        f"""dataset = {json.dumps(str(task.folder / "data.toml"))}
split = "test"
ensembles = [{json.dumps(str(task.folder / "four.toml"))}]
backends = ["ort", "openvino"]
seed = {arguments.seed}

[optimize]
tune_on = "tune"
{precisions or ""}
"""
    )
    once = task.predict(arguments.bench, task.folder / "four.toml", "tune", out / "tune.csv")
    run = [arguments.bench, "run", str(out / "suite.toml"), "--no-cache"]
    timed([*run, "--out", str(out / "run")])
    seconds = float(read_rows(out / "run/optimize.csv")[0]["search_seconds"])
    print(f"search: {seconds:.1f} s, {seconds / once.wall:.1f} times scoring the tuning split")


def measure(arguments: argparse.Namespace, task: Task, out: Path) -> None:
    systems = {"original": task.folder / "four.toml", "fast": out / "run/four-fast.toml"}
    times: dict[str, list[Took]] = {name: [] for name in systems}
    for _ in range(arguments.rounds):
        for name, system in systems.items():
            times[name].append(task.predict(arguments.bench, system, "test", out / f"{name}.csv"))
    slow, quick = (min(times[name]) for name in systems)
    print(f"wall: {slow.wall:.2f} s to {quick.wall:.2f} s, {slow.wall / quick.wall:.1f} times")
    print(f"CPU: {slow.cpu:.2f} s to {quick.cpu:.2f} s, {slow.cpu / quick.cpu:.1f} times")
    results = read_rows(out / "run/results.csv")
    reported = next(float(row["value"]) for row in results if row["metric"] == "speedup")
    print(f"the run's speedup, which leaves out start-up: {reported:.1f} times")

    original, fast = (task.scores(out / f"{name}.csv") for name in systems)
    before = task.answers(original)
    changed = (before != task.answers(fast)).any(1)
    print(f"changed: {changed.sum()} of {len(changed)} answers")
    background = before.mean(0) > 0.5
    if task.is_multilabel or background.any():
        calls = before[:, ~background].any(1)
        print(f"changed: {changed[calls].sum()} of the original's {calls.sum()} calls")
    print(f"macro AUC: {task.macro_auc(original):.4f} to {task.macro_auc(fast):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bench")
    parser.add_argument("task", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--precisions", nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--measure", action="store_true")
    arguments = parser.parse_args()
    task, out = Task(arguments.task.resolve()), arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    if not arguments.measure:
        search(arguments, task, out)
    measure(arguments, task, out)


if __name__ == "__main__":
    main()
