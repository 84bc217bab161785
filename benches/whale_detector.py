#!/usr/bin/env python3
"""Makes a right whale detector from 100 simulated answers, and scores it on clips that it never saw.

usage: whale_detector.py BENCH RIGHT_WHALE [--prevalence SHARE] [--develop]

There are no examples. The clips' true labels answer seven batches of `bench label`'s search and three
of its random sample. Clips with the same samples count once. Two fifths of the clips, chosen by
their hashes, served to develop the method, and only --develop uses them, with seeds of its own.
"""

import argparse
import csv
import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from scipy import stats
from sklearn.metrics import precision_recall_curve, precision_recall_fscore_support

SEEDS = [1, 2, 3, 4, 5]
DEVELOPMENT_SEEDS = [101, 102, 103]
BATCHES: list[list[str]] = [[] if number < 7 else ["--sample"] for number in range(10)]
SURVEY_SHARE = 0.6

Clips = dict[str, Path]


def read_clips(folder: Path, develop: bool) -> Clips:
    """By the hash of their samples, which is a name that tells nothing of the class."""
    clips = {}
    for path in sorted(folder.glob("*.flac")):
        digest = hashlib.sha256(soundfile.read(path, dtype="int16")[0].tobytes())
        if (digest.digest()[0] % 5 < 2) == develop:
            clips[f"{digest.hexdigest()[:16]}.flac"] = path
    return clips


def deal(calls: Clips, others: Clips, prevalence: float, seed: int, folder: Path) -> None:
    """Fills `survey` and `unseen`, each with this share of calls."""
    rng = np.random.default_rng(seed)
    count = int(len(others) * prevalence / (1 - prevalence))
    assert count <= len(calls) and not calls.keys() & others.keys()
    for clips, taken in [(calls, count), (others, len(others))]:
        for place, name in enumerate(rng.permutation(sorted(clips))[:taken]):
            part = folder / ("survey" if place < SURVEY_SHARE * taken else "unseen")
            part.mkdir(exist_ok=True)
            shutil.copy(clips[name], part / name)


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def trial(bench: Path, calls: Clips, seed: int, folder: Path) -> list[float]:
    """Precision, recall, F1, and the F1 of the best threshold in hindsight."""

    def run(*words: str) -> None:
        subprocess.run([bench, *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    label = ["label", "survey", "--class", "upcall", "--band", "50", "400", "--seed", str(seed)]
    answered: list[str] = []
    for number, flags in enumerate(BATCHES):
        batch = folder / f"batch-{number}.csv"
        run(*label, *answered, *flags, "--export", batch.name)
        rows = [row | {"answer": str(row["file"] in calls)} for row in read_rows(batch)]
        with batch.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        answered = ["--import", batch.name]
    run(*label, *answered, "--detector", "detector")
    assert len(read_rows(folder / "labels.csv")) == 100
    run("predict", "detector", "unseen", "--out", "scores.csv")
    rows = read_rows(folder / "scores.csv")
    truth = [Path(row["file"]).name in calls for row in rows]
    scores = np.array([float(row["upcall"]) for row in rows])
    figures = precision_recall_fscore_support(truth, scores >= 0.5, average="binary")[:3]
    precision, recall, _ = precision_recall_curve(truth, scores)
    return [*figures, max(2 * precision * recall / np.maximum(precision + recall, 1e-9))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path)
    parser.add_argument("whales", type=Path)
    parser.add_argument("--prevalence", type=float, default=0.1)
    parser.add_argument("--develop", action="store_true")
    given = parser.parse_args()
    calls, others = (
        read_clips(given.whales / name, given.develop) for name in ["RightWhale", "NoWhale"]
    )
    print("seed  precision  recall  F1     F1 in hindsight")
    trials = []
    for seed in DEVELOPMENT_SEEDS if given.develop else SEEDS:
        with tempfile.TemporaryDirectory() as name:
            deal(calls, others, given.prevalence, seed, Path(name))
            trials.append(trial(given.bench.resolve(), calls, seed, Path(name)))
        print("{:<4}  {:.3f}      {:.3f}   {:.3f}  {:.3f}".format(seed, *trials[-1]), flush=True)
    means = np.mean(trials, 0)
    print("mean  {:.3f}      {:.3f}   {:.3f}  {:.3f}".format(*means))
    low, high = stats.t.interval(0.95, len(trials) - 1, means[2], stats.sem(trials, 0)[2])
    print(f"The 95% interval of the mean F1 over seeds is {low:.3f} to {high:.3f}.")


if __name__ == "__main__":
    main()
