"""Writes events.jsonl: seeded random cases, with the figures of sed_eval and sed_scores_eval.

    pip install 'pandas<3' 'setuptools<80' sed_eval==0.2.1 sed_scores_eval==0.0.4
    python events.py [CASES [FILE]]

The cases have true events that overlap, recordings without any, classes that are never true or
never detected, tied scores, and windows that overlap.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import sed_eval
from sed_scores_eval import intersection_based
from sed_scores_eval.base_modules.scores import create_score_dataframe

Event = tuple[float, float, int]
Case = dict[str, Any]

SCENARIOS: dict[str, dict[str, float]] = {
    "psds1": {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_ct": 0.0},
    "psds2": {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5},
}


def draw_recording(rng: np.random.Generator, case: Case, is_first: bool) -> Case:
    hop, window, classes = case["hop"], case["window"], case["classes"]
    rows = int(rng.integers(1, 70) if rng.random() < 0.2 and not is_first else rng.integers(40, 70))
    seconds = round((rows - 1) * hop + window, 6)
    events: list[Event] = []
    is_empty = rng.random() < 0.25 and not is_first
    for label in range(0 if is_empty else case["true_classes"]):
        for _ in range(rng.poisson(1.5) + is_first):
            start = rng.uniform(0, 0.9 * seconds)
            length = rng.uniform(1, 12) * hop
            # Times on the windows' grid meet the criteria exactly, where rounding could decide.
            unit = hop if rng.random() < 0.5 else 0.001
            start, length = math.floor(start / unit) * unit, math.ceil(length / unit) * unit
            events.append((round(start, 3), min(round(start + length, 3), seconds), label))
    middles = np.arange(rows) * hop + window / 2
    logits = rng.normal(-2, case["noise"], (rows, classes))
    for start, end, label in events:
        heard = label if rng.random() < 0.85 else rng.integers(classes)
        late = rng.normal(0, 0.4 * hop, 2)
        logits[(middles > start + late[0]) & (middles < end + late[1]), heard] += rng.uniform(2, 6)
    # In 256ths, which 32-bit floats hold exactly. Zero would mean that a class is not named.
    scores = np.clip(np.round(256 / (1 + np.exp(-logits))), 1, 256).astype(int)
    if case["has_deaf_class"]:
        scores[:, 0] = np.minimum(scores[:, 0], 60)
    return {"seconds": seconds, "events": events, "scores": scores.ravel().tolist()}


def frames(case: Case, recording: Case) -> tuple[np.ndarray, np.ndarray]:
    """Frames, each with the highest score of the windows that hold it, and their edges."""
    scores = np.reshape(recording["scores"], (-1, case["classes"])) / 256
    reach = round(case["window"] / case["hop"])
    padded = np.pad(scores, ((reach - 1, reach - 1), (0, 0)))
    highest = np.lib.stride_tricks.sliding_window_view(padded, reach, axis=0).max(axis=-1)
    return highest, np.round(np.arange(len(highest) + 1) * case["hop"], 6)


def detections(case: Case, recording: Case) -> list[Event]:
    scores, edges = frames(case, recording)
    found = []
    for label, column in enumerate(scores.T):
        flips = np.flatnonzero(np.diff(np.concatenate([[0], column >= case["threshold"], [0]])))
        found += [
            (float(edges[first]), float(edges[last]), label) for first, last in flips.reshape(-1, 2)
        ]
    return found


def at_threshold(case: Case) -> Case:
    names, criteria = [f"c{label}" for label in range(case["classes"])], case["criteria"]
    metrics = {
        "event": sed_eval.sound_event.EventBasedMetrics(
            names,
            t_collar=criteria["collar_seconds"],
            percentage_of_length=criteria["offset_share"],
            evaluate_offset=criteria["match_offsets"],
        ),
        "segment": sed_eval.sound_event.SegmentBasedMetrics(
            names, time_resolution=criteria["segment_seconds"]
        ),
    }
    false_alarms, found = np.zeros(len(names)), np.zeros(len(names))
    for recording in case["recordings"]:
        true, detected = recording["events"], detections(case, recording)
        lists = [
            [{"onset": a, "offset": b, "event_label": names[c]} for a, b, c in own]
            for own in (true, detected)
        ]
        for metric in metrics.values():
            metric.evaluate(*lists)
        for start, end, label in detected:
            false_alarms[label] += not any(c == label and a < end and b > start for a, b, c in true)
        for start, end, label in true:
            found[label] += any(c == label and a < end and b > start for a, b, c in detected)

    expected: Case = {}
    for kind, metric in metrics.items():
        results = [metric.overall_f_measure()] + [
            metric.class_wise_f_measure(name) for name in names
        ]
        for ours, theirs in [("precision", "precision"), ("recall", "recall"), ("f1", "f_measure")]:
            expected[f"{kind}_{ours}"] = [result[theirs] for result in results]
    hours = sum(recording["seconds"] for recording in case["recordings"]) / 3600
    expected["false_alarms_per_hour"] = [false_alarms.sum() / hours, *(false_alarms / hours)]
    counts = [metrics["event"].class_wise[name]["Nref"] for name in names]
    pairs = zip([found.sum(), *found], [sum(counts), *counts], strict=True)
    expected["overlap_recall"] = [part / whole if whole else math.nan for part, whole in pairs]
    return expected


def joined(events: list[Event]) -> list[Event]:
    """sed_scores_eval refuses events of one class that touch or overlap."""
    apart: list[Event] = []
    for start, end, label in sorted(events, key=lambda event: (event[2], event[0])):
        if apart and apart[-1][2] == label and start <= apart[-1][1]:
            apart[-1] = (apart[-1][0], max(end, apart[-1][1]), label)
        else:
            apart.append((start, end, label))
    return apart


def over_thresholds(case: Case) -> Case:
    """sed_scores_eval refuses a class without a true event, which Chorus leaves out."""
    names = [f"c{label}" for label in range(case["true_classes"])]
    scores, truth, seconds = {}, {}, {}
    for index, recording in enumerate(case["recordings"]):
        values, edges = frames(case, recording)
        scores[str(index)] = create_score_dataframe(values[:, : len(names)], edges, names)
        truth[str(index)] = [
            (start, end, names[label]) for start, end, label in joined(recording["events"])
        ]
        seconds[str(index)] = recording["seconds"]
    expected = {}
    for name, scenario in SCENARIOS.items():
        overall, by_class, *_ = intersection_based.psds(
            scores, truth, seconds, alpha_st=1.0, max_efpr=100.0, **scenario
        )
        expected[name] = [overall] + [
            by_class.get(f"c{label}", math.nan) for label in range(case["classes"])
        ]
    return expected


def draw_case(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    hop, classes = float(rng.choice([0.1, 0.25, 0.64, 1.5])), int(rng.integers(2, 5))
    criteria = {
        "collar_seconds": 0.2,
        "offset_share": 0.2,
        "match_offsets": True,
        "segment_seconds": 1.0,
    }
    if seed % 2:
        criteria = {
            "collar_seconds": round(hop * int(rng.integers(1, 7)), 2),
            "offset_share": float(rng.choice([0.0, 0.5])),
            "match_offsets": bool(rng.random() < 0.6),
            "segment_seconds": float(rng.choice([0.1, 0.5, 3.0])),
        }
    case: Case = {
        "hop": hop,
        "window": round(hop * int(rng.choice([1, 1, 2, 3])), 6),
        "classes": classes,
        "true_classes": max(2, classes - int(rng.random() < 0.5)),
        "has_deaf_class": bool(rng.random() < 0.25),
        "noise": float(rng.uniform(0.4, 1.5)),
        "threshold": float(rng.choice([0.25, 0.5, 0.75])),
        "criteria": criteria,
    }
    case["recordings"] = [
        draw_recording(rng, case, index == 0) for index in range(rng.integers(2, 7))
    ]
    # Each metric has its overall value, and then one for each class.
    expected = at_threshold(case) | over_thresholds(case)
    case["expected"] = {
        name: [None if math.isnan(v) else round(v, 9) for v in own]
        for name, own in expected.items()
    }
    return case


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 24
    path = Path(sys.argv[2]) if len(sys.argv) > 2 else Path(__file__).with_name("events.jsonl")
    path.write_text(
        "".join(json.dumps(draw_case(seed), separators=(",", ":")) + "\n" for seed in range(count))
    )


if __name__ == "__main__":
    main()
