"""Checks `bench run`'s event metrics against sed_eval and sed_scores_eval on `bench predict`'s output.

    python benches/events_agreement.py target/release/bench

It scores the built-in frame-wise detector, its median filter, and a model with windows of 2 s on
the synthetic soundscapes. Needs sed_eval, sed_scores_eval, a pandas before 3 and a setuptools before 80.
"""

import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import sed_eval
from events_peer import SCENARIOS
from sed_scores_eval import intersection_based
from sed_scores_eval.base_modules.scores import create_score_dataframe

ROOT = Path(__file__).resolve().parent.parent
SYSTEMS = {
    "synth-frames": ROOT / "models/synth-frames",
    "synth-scape-a": ROOT / "models/synth-scape-a",
    "synth-frames-median": ROOT / "configs/ensembles/synth-frames-median.toml",
}
COLLAR_SECONDS = 1.0
RATIOS = {"precision": "precision", "recall": "recall", "f1": "f_measure"}
METRICS = [f"{kind}_{ratio}" for kind in ("event", "segment") for ratio in RATIOS]
METRICS += [*SCENARIOS, "false_alarms_per_hour"]

# By file: each event's start, end and class.
Events = dict[str, list[tuple[float, float, str]]]
# By metric and class, where an empty class stands for all.
Figures = dict[tuple[str, str], float]


def run_suite(bench: str, work: Path) -> pd.DataFrame:
    *models, ensemble = map(str, SYSTEMS.values())
    (work / "suite.toml").write_text(
        f"dataset = '{ROOT}/configs/datasets/synthetic-soundscapes.toml'\nsplit = 'test'\n"
        f"models = {models}\nensembles = ['{ensemble}']\nmetrics = {METRICS}\n"
        f"events.collar_seconds = {COLLAR_SECONDS}\n"
    )
    command = [bench, "run", f"{work}/suite.toml", "--out", f"{work}/run"]
    subprocess.run(command, check=True, capture_output=True)
    tables = [pd.read_csv(work / "run" / name) for name in ("results.csv", "per-class.csv")]
    return pd.concat(tables).fillna({"class": ""})


def at_threshold(truth: Events, found: Events, classes: list[str], hours: float) -> Figures:
    metrics = {
        "event": sed_eval.sound_event.EventBasedMetrics(
            classes, t_collar=COLLAR_SECONDS, percentage_of_length=0.2
        ),
        "segment": sed_eval.sound_event.SegmentBasedMetrics(classes, time_resolution=1.0),
    }
    figures = {("false_alarms_per_hour", name): 0.0 for name in ["", *classes]}
    for file, true in truth.items():
        lists = [
            [{"onset": a, "offset": b, "event_label": name} for a, b, name in own]
            for own in (true, found[file])
        ]
        for metric in metrics.values():
            metric.evaluate(*lists)
        for start, end, label in found[file]:
            if not any(name == label and a < end and b > start for a, b, name in true):
                figures["false_alarms_per_hour", label] += 1 / hours
                figures["false_alarms_per_hour", ""] += 1 / hours
    for kind, metric in metrics.items():
        for name in ["", *classes]:
            result = metric.class_wise_f_measure(name) if name else metric.overall_f_measure()
            figures |= {(f"{kind}_{ours}", name): result[theirs] for ours, theirs in RATIOS.items()}
    return figures


def joined(events: list[tuple[float, float, str]]) -> list[tuple[float, float, str]]:
    """sed_scores_eval refuses events of one class that touch or overlap."""
    apart: list[tuple[float, float, str]] = []
    for start, end, name in sorted(events, key=lambda event: (event[2], event[0])):
        if apart and apart[-1][2] == name and start <= apart[-1][1]:
            apart[-1] = (apart[-1][0], max(end, apart[-1][1]), name)
        else:
            apart.append((start, end, name))
    return apart


def over_thresholds(truth: Events, table: pd.DataFrame, classes: list[str]) -> Figures:
    scores, seconds = {}, {}
    for path, rows in table.groupby("file"):
        file, edges = Path(str(path)).name, np.append(rows.start_s, rows.end_s.iloc[-1])
        scores[file] = create_score_dataframe(rows[classes].to_numpy(), edges, classes)
        seconds[file] = edges[-1]
    apart = {file: joined(events) for file, events in truth.items()}
    figures: Figures = {}
    for metric, scenario in SCENARIOS.items():
        overall, by_class, *_ = intersection_based.psds(
            scores, apart, seconds, alpha_st=1.0, max_efpr=100.0, **scenario
        )
        figures |= {(metric, name): value for name, value in {"": overall, **by_class}.items()}
    return figures


def peers(bench: str, system: Path, audio: Path, work: Path) -> Figures:
    manifest = pd.read_csv(audio / "manifest.csv").query("split == 'test'")
    truth: Events = {
        Path(str(file)).name: list(
            rows.dropna(subset="label")[["start", "end", "label"]].itertuples(False, None)
        )
        for file, rows in manifest.groupby("file")
    }
    predict = [bench, "predict", str(system), *(str(audio / file) for file in set(manifest.file))]
    for flags in (["--out", f"{work}.csv"], ["--format", "raven", "--out", str(work)]):
        subprocess.run(predict + flags, check=True, capture_output=True)
    found: Events = {file: [] for file in truth}
    for path in work.rglob("*.txt"):
        columns = ["Begin File", "Begin Time (s)", "End Time (s)", "Species"]
        for file, start, end, name in pd.read_csv(path, sep="\t")[columns].itertuples(False):
            found[Path(file).name].append((start, end, name))
    table = pd.read_csv(f"{work}.csv", float_precision="round_trip")
    classes, hours = (
        sorted(manifest.label.dropna().unique()),
        table.groupby("file").end_s.max().sum() / 3600,
    )
    return at_threshold(truth, found, classes, hours) | over_thresholds(truth, table, classes)


def main() -> None:
    bench = sys.argv[1]
    with tempfile.TemporaryDirectory() as folder:
        ours = run_suite(bench, Path(folder)).set_index(["system", "metric", "class"]).value
        cache = Path(os.environ.get("BENCH_CACHE", Path.home() / ".cache/chorus"))
        audio = max((cache / "synthetic").glob("soundscapes-v*"))
        for name, system in SYSTEMS.items():
            theirs = peers(bench, system, audio, Path(folder, name))
            # sed_eval has no precision or F1 without a detection, where Chorus gives 0.
            gaps = [
                abs(ours[(name, *key)] - (0 if math.isnan(value) else value))
                for key, value in theirs.items()
            ]
            print(f"{name}: {len(gaps)} figures, which differ by at most {np.max(gaps):.1e}")
            if not np.max(gaps) <= 1e-6:
                sys.exit("the figures differ")


if __name__ == "__main__":
    main()
