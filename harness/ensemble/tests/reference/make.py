"""Writes cases.jsonl: what NumPy and SciPy make of each average, rule and pooling.

The first line holds the members' logits. Each other line holds an ensemble file's text and the
scores that it must give, for the windows of both recordings or for the two clips.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage, special, stats

CLASSES = list("abcd")
# Members 0 to 2 share their classes, in different orders; member 3 lacks one.
LABELS = ["abcd", "dcba", "badc", "cab"]
# The first recording ends with a window that overlaps the one before.
STARTS = [[0, 5, 10, 15, 20, 25, 30, 35, 37], [0, 5, 10]]
SECONDS = 5
SPLIT = [len(STARTS[0])]

rng = np.random.default_rng(7)
# Halves make ties, which ranks must share.
LOGITS = [np.round(rng.normal(0, 2.2, (12, len(labels))) * 2) / 2 for labels in LABELS]

Case = tuple[str, str, list[int], np.ndarray]


def activate(logits: np.ndarray, activation: str) -> np.ndarray:
    return special.softmax(logits, -1) if activation == "softmax" else special.expit(logits)


def rescale(scores: np.ndarray, activation: str) -> np.ndarray:
    return scores / scores.sum(1, keepdims=True) if activation == "softmax" else scores


def by_name(values: np.ndarray, member: int) -> np.ndarray:
    """In the order of CLASSES; a class that the member lacks holds filler, to get no weight."""
    return values[:, [LABELS[member].find(name) for name in CLASSES]]


def averages(activation: str, members: list[int], class_weight: float) -> Iterator[Case]:
    raw = [LOGITS[m] / t for m, t in zip(members, [1, 2, 1], strict=True)]
    logits = np.stack([by_name(z, m) for z, m in zip(raw, members, strict=True)])
    p = np.stack([by_name(activate(z, activation), m) for z, m in zip(raw, members, strict=True)])
    knows = np.array([[[name in LABELS[m] for name in CLASSES]] for m in members])
    w = np.broadcast_to(knows * np.array([1.0, 3, 2])[:, None, None], p.shape).copy()
    w[0, :, 1] *= class_weight
    if activation == "softmax":
        tops = knows & (p == p.max(2, keepdims=True))
        votes = tops / tops.sum(2, keepdims=True)
    else:
        votes = p >= 0.5
    weighted = {
        '"probabilities"': np.average(p, 0, w),
        '"geometric"': stats.gmean(p, 0, weights=w),
        '"vote"': 0.9999 * np.average(votes, 0, w) + 0.0001 * np.average(p, 0, w),
    } | {f"{{ power = {r} }}": stats.pmean(p, r, axis=0, weights=w) for r in (2, 0.5, -3)}
    expected = {name: rescale(scores, activation) for name, scores in weighted.items()}
    expected['"rank"'] = np.average(stats.rankdata(p, axis=1) / 12, 0, w)
    if activation == "sigmoid" or class_weight == 1:
        mean = np.average(logits, 0, w)
        expected['"logits"'] = activate(mean, activation)
        other = "sigmoid" if activation == "softmax" else "softmax"
        expected[f'"logits"\nactivation = "{other}"'] = activate(mean, other)
    listed = f"[{{ class_weights.b = {class_weight} }}, {{ weight = 3, temperature = 2 }}, {{ weight = 2 }}]"
    for name, scores in expected.items():
        yield f"average = {name}\nmembers = {listed}", activation, members, scores
    for name, scores in [("min", p.min(0, where=knows, initial=1)), ("max", (p * knows).max(0))]:
        text = f'average = "{name}"\nmembers = [{{}}, {{ temperature = 2 }}, {{}}]'
        yield text, activation, members, rescale(scores, activation)


def boost(p: np.ndarray, above: float, factor: float) -> np.ndarray:
    boosted = np.interp(p * factor, [0, above, factor], [0, above, 1])
    return np.where(p.max(0) > above, boosted, p)


def smooth(p: np.ndarray, kernel: list[float]) -> np.ndarray:
    def spread(values: np.ndarray) -> np.ndarray:
        return ndimage.correlate1d(values, kernel, axis=0, mode="constant")

    return spread(p) / spread(np.ones_like(p))


def top_mean(p: np.ndarray, count: int) -> np.ndarray:
    return np.sort(p, 0)[-count:].mean(0)


def at_every_level(p: np.ndarray, edit: Callable[[np.ndarray, list[int]], None]) -> np.ndarray:
    """The highest threshold at which each window is on, once `edit` has had the on/off track."""
    starts = next(starts for starts in STARTS if len(starts) == len(p))
    result = np.zeros_like(p)
    for column, scores in enumerate(p.T):
        for level in np.sort(scores):
            on = scores >= level
            edit(on, starts)
            result[on, column] = level
    return result


def runs(on: np.ndarray) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(on)[0])]


def min_event(p: np.ndarray, seconds: float) -> np.ndarray:
    def edit(on: np.ndarray, starts: list[int]) -> None:
        for run in runs(on):
            on[run] = starts[run.stop - 1] + SECONDS - starts[run.start] >= seconds

    return at_every_level(p, edit)


def merge_gaps(p: np.ndarray, seconds: float) -> np.ndarray:
    def edit(on: np.ndarray, starts: list[int]) -> None:
        for gap in runs(~on):
            if gap.start > 0 and gap.stop < len(on):
                on[gap] = starts[gap.stop] - starts[gap.start - 1] - SECONDS <= seconds

    return at_every_level(p, edit)


def median(p: np.ndarray, sizes: list[int]) -> np.ndarray:
    return np.column_stack([ndimage.median_filter(c, n) for c, n in zip(p.T, sizes, strict=True)])


def hysteresis(p: np.ndarray, low: float) -> np.ndarray:
    result = np.zeros_like(p)
    for column, scores in enumerate(p.T):
        for run in runs(scores >= low):
            result[run, column] = scores[run].max()
    return result


def rules_and_poolings(activation: str) -> Iterator[Case]:
    def shares(p: np.ndarray) -> np.ndarray:
        return rescale(p, activation)

    def prior(p: np.ndarray) -> np.ndarray:
        shift = np.log([3, 1, 0.25, 1])
        return activate(
            (np.log(p) if activation == "softmax" else special.logit(p)) + shift, activation
        )

    rules: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "boost = {}": lambda p: shares(boost(p, 0.96, 1.5)),
        "boost = { above = 0.7, factor = 3 }": lambda p: shares(boost(p, 0.7, 3)),
        "smooth = [0.1, 0.2, 0.4, 0.2, 0.1]": lambda p: smooth(p, [0.1, 0.2, 0.4, 0.2, 0.1]),
        "smooth = [1, 2, 0]": lambda p: smooth(p, [1, 2, 0]),
        "scale = {}": lambda p: shares(p * p.max(0)),
        "scale = { top_k = 4, power = 0.5 }": lambda p: shares(p * top_mean(p, 4) ** 0.5),
        "pull = { strength = 0.3 }": lambda p: shares(0.7 * p + 0.3 * p.max(0)),
        "prior = { a = 3, c = 0.25 }": prior,
        'allow = ["d", "b"]': lambda p: shares(p * [0, 1, 0, 1]),
        "threshold = { default = 0.3, classes.b = 0.8 }": lambda p: p * (p >= [0.3, 0.8, 0.3, 0.3]),
        "top_k = 2": lambda p: p * (stats.rankdata(-p, "min", axis=1) <= 2),
        "min_event = { seconds = 10 }": lambda p: min_event(p, 10),
        "min_event = { seconds = 16 }": lambda p: min_event(p, 16),
        "merge_gaps = { seconds = 2 }": lambda p: merge_gaps(p, 2),
        "merge_gaps = { seconds = 10 }": lambda p: merge_gaps(p, 10),
        "median = { seconds = 15, classes = { b = 24, c = 5 } }": lambda p: median(p, [3, 5, 1, 3]),
        "hysteresis = { low = 0.2, high = 0.75 }": lambda p: hysteresis(p, 0.2),
        "smooth = [1, 1, 1]\n[[rule]]\nscale = {}": lambda p: shares(
            smooth(p, [1, 1, 1]) * smooth(p, [1, 1, 1]).max(0)
        ),
    }
    poolings: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        '"mean"': lambda p: p.mean(0),
        '"max"': lambda p: p.max(0),
        "{ top_k = 4 }": lambda p: top_mean(p, 4),
        "{ log_sum_exp = 5 }": lambda p: special.logsumexp(5 * p, 0, 1 / len(p)) / 5,
    }
    recordings = np.split(activate(LOGITS[0], activation), SPLIT)
    for prefix, steps in [("[[rule]]\n", rules), ("pooling = ", poolings)]:
        for text, step in steps.items():
            scores = np.vstack([step(p) for p in recordings])
            yield f'average = "logits"\nmembers = [{{}}]\n{prefix}{text}', activation, [0], scores


def main() -> None:
    logits = [z.ravel().tolist() for z in LOGITS]
    lines: list[dict] = [{"labels": LABELS, "starts": STARTS, "seconds": SECONDS, "logits": logits}]
    for kind in ("softmax", "sigmoid"):
        cases = [*averages(kind, [0, 1, 2], 1), *averages(kind, [0, 1, 3], 0.5)]
        for file, activation, members, scores in [*cases, *rules_and_poolings(kind)]:
            expected = np.round(scores, 7).ravel().tolist()
            lines.append(
                {"file": file, "activation": activation, "members": members, "expected": expected}
            )
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    Path(__file__).with_name("cases.jsonl").write_text(text)


if __name__ == "__main__":
    main()
