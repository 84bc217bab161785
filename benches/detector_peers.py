#!/usr/bin/env python3
"""The obvious Python scripts for the jobs in detector_races.py. They give no intervals.

usage: detector_peers.py events|thresholds FOLDER
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def events(scores: pd.DataFrame, truth: pd.DataFrame) -> None:
    """Event F1 and both PSDS scenarios, on all cores."""
    from events_peer import SCENARIOS
    from sed_scores_eval import collar_based, intersection_based

    scores = scores.rename(columns={"start_s": "onset", "end_s": "offset"})
    frames = {file: own.reset_index(drop=True) for file, own in scores.groupby("file")}
    seconds = {file: own["offset"].max() for file, own in frames.items()}
    calls = {
        file: list(own[["start", "end", "label"]].itertuples(index=False, name=None))
        for file, own in truth.groupby("file")
    }
    cores = {"num_jobs": os.cpu_count()}
    collars = {"onset_collar": 0.2, "offset_collar": 0.2, "offset_collar_rate": 0.2}
    print(collar_based.fscore(frames, calls, 0.5, **collars, **cores)[0]["micro_average"])
    for scenario in SCENARIOS.values():
        settings = {"alpha_st": 1.0, "max_efpr": 100.0, **scenario, **cores}
        print(intersection_based.psds(frames, calls, seconds, **settings)[0])


def thresholds(scores: pd.DataFrame, truth: pd.DataFrame) -> None:
    """Each class's lowest threshold with a precision of 0.9, and what it achieves on `test`."""
    from sklearn.metrics import precision_recall_curve

    is_true = truth["label"].str.get_dummies(";").astype(bool)
    tune, test = truth["split"] == "validation", truth["split"] == "test"
    for name, own in scores.items():
        precision, _, levels = precision_recall_curve(is_true[name][tune], own[tune])
        threshold = levels[np.argmax(precision[:-1] >= 0.9)]
        found, present = own[test] >= threshold, is_true[name][test]
        print(name, threshold, present[found].mean(), found[present].mean())


if __name__ == "__main__":
    job = {"events": events, "thresholds": thresholds}[sys.argv[1]]
    job(
        *(
            pd.read_csv(Path(sys.argv[2], f"{name}.csv"), index_col="file")
            for name in ("scores", "truth")
        )
    )
