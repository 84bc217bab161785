"""Writes cases.json: synthetic scores with ties and absent classes, and scikit-learn's figures.

Scores are multiples of 1/32, so they are exact in f32 and many of them tie. Where
scikit-learn would settle a tie by the order of the classes, or credit a score of zero, it is given
input that says what Chorus means: a further class for "no answer", and only the named positives.
"""

import json
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

warnings.simplefilter("ignore")
random = np.random.default_rng(5)
STEPS = 32


def ece(outcome, confidence):
    accuracy, mean = calibration_curve(outcome, confidence, n_bins=10)
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], confidence))
    return np.average(np.abs(accuracy - mean), weights=counts[counts > 0])


def averaged(truth, answers, labels=None):
    figures = {}
    for average in ("macro", "weighted"):
        found = sk.precision_recall_fscore_support(
            truth, answers, labels=labels, average=average, zero_division=0
        )
        for name, value in zip(("precision", "recall", "f1"), found):
            figures[f"{average}_{name}"] = value
    return figures


def average_precision(truth, score):
    """Positives at zero were not found: they add to the positives, and nothing to the area."""
    named = score > 0
    if not truth[named].any():
        return 0.0
    return sk.average_precision_score(truth[named], score[named]) * truth[named].sum() / truth.sum()


def macro_ap(truth, scores):
    return np.mean([average_precision(*column) for column in zip(truth.T, scores.T)])


def ranked(truth, scores):
    has = truth.any(0)
    ones = np.ones((5, truth.shape[1]))
    return {
        "macro_ap": macro_ap(truth[:, has], scores[:, has]),
        "macro_auc": sk.roc_auc_score(truth[:, has], scores[:, has]),
        "padded_cmap": macro_ap(np.vstack([truth, ones]), np.vstack([scores, ones])),
    }


def single_label(labels, answers, classes=None):
    return averaged(labels, answers, classes) | {
        "accuracy": sk.accuracy_score(labels, answers),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, answers),
        "mcc": sk.matthews_corrcoef(labels, answers),
    }


def best_temperature(loss):
    return minimize_scalar(loss, bounds=(0.05, 20), options={"xatol": 1e-8}).x


def case(task, classes, truth, answers, scores, figures, **more):
    per_class = {}
    for column in np.flatnonzero(truth.any(0)):
        actual, said, score = truth[:, column], answers[:, column], scores[:, column]
        per_class[int(column)] = {
            "precision": sk.precision_score(actual, said, zero_division=0),
            "recall": sk.recall_score(actual, said),
            "f1": sk.f1_score(actual, said),
            "average_precision": average_precision(actual, score),
            "roc_auc": sk.roc_auc_score(actual, score),
        }
    return {
        "task": task,
        "classes": classes,
        "labels": [np.flatnonzero(row).tolist() for row in truth],
        "scores": scores.tolist(),
        "figures": figures,
        "per_class": per_class,
    } | more


def multiclass(rows, present, classes, columns, unanswered=0):
    labels = random.choice(present, rows)
    truth = np.eye(columns, dtype=bool)[labels]
    chances = softmax(1.5 * random.normal(size=truth.shape) + 2 * truth, axis=1)
    scores = np.array([random.multinomial(STEPS, row) for row in chances]) / STEPS
    scores[:unanswered] = 0
    answered = (scores == scores.max(1, keepdims=True)).sum(1) == 1
    top, every = np.where(answered, scores.argmax(1), columns), np.arange(columns)
    named = np.union1d(labels, top[answered])
    figures = single_label(labels, top, named) | ranked(truth[:, :classes], scores[:, :classes])
    figures |= {
        "micro_f1": sk.f1_score(labels, top, labels=every, average="micro"),
        "log_loss": sk.log_loss(labels, scores, labels=every),
        "brier": sk.brier_score_loss(labels, scores, labels=every),
        "ece": ece((top == labels)[answered], scores.max(1)[answered]),
    }
    possible = scores[truth] > 0
    losing_ties = scores - truth / (2 * STEPS)
    for k in (1, 2, 3) if columns > 2 else ():
        hits = sk.top_k_accuracy_score(
            labels[possible], losing_ties[possible], k=k, labels=every, normalize=False
        )
        figures[f"top_{k}_accuracy"] = hits / rows
    temperature = best_temperature(
        lambda t: sk.log_loss(
            labels[possible], softmax(np.log(scores[possible]) / t, axis=1), labels=every
        )
    )
    answers = np.eye(columns + 1, dtype=bool)[top]
    confusion = sk.confusion_matrix(labels, top, labels=np.arange(columns + 1)).tolist()
    more = {"confusion": confusion, "temperature": temperature}
    return case("multiclass", classes, truth, answers, scores, figures, **more)


def detector(truth, lowest=0):
    scores = np.round(expit(2.5 * random.normal(size=truth.shape) + 4 * truth - 2) * STEPS)
    return np.clip(scores, lowest, STEPS - lowest) / STEPS


def best_f1(truth, scores):
    precision, recall, thresholds = sk.precision_recall_curve(truth, scores)
    return np.nanmax((2 * precision * recall / (precision + recall))[:-1][thresholds > 0])


def binary(rows):
    labels = random.random(rows) < 0.3
    score = detector(labels, lowest=1)
    said = score >= 0.5
    truth, answers = np.c_[~labels, labels], np.c_[~said, said]
    scores = np.c_[1 - score, score]
    figures = single_label(labels, said) | ranked(truth, scores)
    del figures["padded_cmap"]
    figures |= {
        "precision": sk.precision_score(labels, said),
        "recall": sk.recall_score(labels, said),
        "f1": sk.f1_score(labels, said),
        "sensitivity": sk.recall_score(labels, said),
        "specificity": sk.recall_score(labels, said, pos_label=0),
        "roc_auc": sk.roc_auc_score(labels, score),
        "average_precision": sk.average_precision_score(labels, score),
        "log_loss": sk.log_loss(labels, score),
        "brier": sk.brier_score_loss(labels, score),
        "ece": ece(labels, score),
    }
    more = {
        "confusion": sk.confusion_matrix(labels, said).tolist(),
        "temperature": best_temperature(lambda t: sk.log_loss(labels, expit(logit(score) / t))),
        "best_f1": best_f1(labels, score),
    }
    return case("binary", 2, truth, answers, scores, figures, **more)


def multilabel(rows):
    """Class 2 is only predicted, class 4 is neither true nor predicted, and column 6 is foreign."""
    truth = random.random((rows, 7)) < [0.3, 0.2, 0, 0.1, 0, 0.05, 0]
    scores = detector(truth)
    scores[:, 4] = np.minimum(scores[:, 4], 0.25)
    scores[0, [0, 2]] = 1
    answers = scores >= 0.5
    own_truth, own_scores = truth[:, :6].ravel(), scores[:, :6].ravel()
    with_nocall = [np.c_[sets, ~sets.any(1)] for sets in (truth, answers)]
    figures = averaged(truth, answers, [0, 1, 2, 3, 5]) | ranked(truth[:, :6], scores[:, :6])
    figures |= {
        "accuracy": sk.accuracy_score(truth, answers),
        "micro_f1": sk.f1_score(truth, answers, average="micro"),
        "row_f1": sk.f1_score(*with_nocall, average="samples"),
        "log_loss": sk.log_loss(own_truth, own_scores),
        "brier": sk.brier_score_loss(own_truth, own_scores),
        "ece": ece(own_truth, own_scores),
    }
    best = best_f1(own_truth, own_scores)
    return case("multilabel", 6, truth, answers, scores, figures, best_f1=best)


cases = [
    multiclass(40, [0, 1, 1, 3, 4], classes=6, columns=8),
    multiclass(20, [0, 1], classes=2, columns=2),
    binary(50),
    multilabel(40),
    multiclass(40, [0, 1, 2, 3], classes=4, columns=4, unanswered=15),
]
lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
Path(__file__).with_name("cases.json").write_text(f"[\n{lines}\n]\n")
