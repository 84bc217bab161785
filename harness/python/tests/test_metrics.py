"""`chorus.metrics` against scikit-learn."""

import chorus
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(4, size=300)
LOGITS = RANDOM.normal(size=(300, 4)) + np.eye(4)[CLASSES]
PROBABILITIES = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
PRESENT = LOGITS + RANDOM.normal(size=LOGITS.shape) > 1
NAMES = ["wren", "owl", "tit", "bat"]
FRAME = pd.DataFrame(PROBABILITIES, columns=NAMES)


def check(truth, scores, expected, **options):
    found = chorus.metrics(truth, scores, expected, **options)
    assert list(found.metric) == list(expected)
    np.testing.assert_allclose(found.value, list(expected.values()), rtol=1e-7)
    assert ((found.lo < found.value) & (found.value < found.hi)).all()


@pytest.mark.parametrize(
    "scores",
    [
        PROBABILITIES,
        PROBABILITIES.round(1).astype("float32"),
        np.asfortranarray(LOGITS.astype("float32")),
        0.3 + 1e-12 * LOGITS,
        LOGITS.round().astype(int),
    ],
    ids=["probabilities", "ties and zeros", "logits", "beyond 32 bits", "whole numbers"],
)
def test_ranking_metrics_take_any_scores(scores):
    expected = {
        "macro_ap": sk.average_precision_score(PRESENT, scores),
        "macro_auc": sk.roc_auc_score(PRESENT, scores),
    }
    check(PRESENT.astype(int), scores, expected)


def test_one_class_for_each_row_by_number_by_name_or_one_hot():
    expected = {
        "accuracy": sk.accuracy_score(CLASSES, LOGITS.argmax(1)),
        "macro_f1": sk.f1_score(CLASSES, LOGITS.argmax(1), average="macro"),
        "log_loss": sk.log_loss(CLASSES, PROBABILITIES),
        "macro_auc": sk.roc_auc_score(CLASSES, PROBABILITIES, multi_class="ovr"),
    }
    names, numbers = np.array(["wren", "owl", "NA", "bat"]), np.array([3, 1, 2, 10])
    frame = pd.DataFrame(PROBABILITIES, columns=names)
    check(CLASSES, PROBABILITIES, expected)
    check(names[CLASSES], frame, expected)
    check(numbers[CLASSES], PROBABILITIES, expected, classes=numbers)
    check(pd.get_dummies(names[CLASSES]), frame, expected, task="multiclass")


def test_a_binary_task_from_one_column_or_two():
    truth, scores = CLASSES == 0, PROBABILITIES[:, 0]
    expected = {
        "f1": sk.f1_score(truth, scores >= 0.5),
        "average_precision": sk.average_precision_score(truth, scores),
        "accuracy": sk.accuracy_score(truth, scores >= 0.5),
    }
    check(truth, scores, expected)
    check(truth, np.stack([1 - scores, scores], 1), expected)


@pytest.mark.parametrize("headings", [[True, False], ["True", "False"]])
def test_true_is_the_positive_class_wherever_its_column_is(headings):
    truth, scores = CLASSES == 0, PROBABILITIES[:, 0]
    expected = {
        "f1": sk.f1_score(truth, scores >= 0.5),
        "accuracy": sk.accuracy_score(truth, scores >= 0.5),
    }
    frame = pd.DataFrame(np.stack([scores, 1 - scores], 1), columns=headings)
    check(truth, frame, expected)
    check(truth.astype(int), frame.iloc[:, ::-1], expected)
    check(truth, frame.to_numpy(), expected, classes=headings)


def test_a_frame_of_truth_is_matched_to_the_classes_by_name():
    truth = pd.DataFrame(PRESENT, columns=NAMES).iloc[:, ::-1]
    expected = {"macro_ap": sk.average_precision_score(PRESENT, PROBABILITIES)}
    check(truth, PROBABILITIES, expected, classes=NAMES)
    check(truth.convert_dtypes(), FRAME.convert_dtypes(), expected)


def test_the_file_and_times_from_predict_are_no_classes():
    frame = pd.DataFrame({"file": "a.wav", "start_s": 0.0, "end_s": 1.0, **FRAME})
    expected = {"accuracy": sk.accuracy_score(CLASSES, LOGITS.argmax(1))}
    check(CLASSES, frame, expected)
    check(np.array(NAMES)[CLASSES], frame.drop(columns="file"), expected)


def test_copies_in_one_group_do_not_narrow_an_interval():
    def width(copies, **options):
        rows = np.repeat(np.arange(300), copies)
        groups = rows if options else None
        found = chorus.metrics(CLASSES[rows], PROBABILITIES[rows], "accuracy", groups=groups)
        return (found.hi - found.lo).item()

    assert width(9, grouped=True) == pytest.approx(width(1), rel=0.1)
    assert width(9) == pytest.approx(width(1) / 3, rel=0.1)


@pytest.mark.parametrize(
    ("truth", "scores", "options", "expected"),
    [
        (CLASSES, LOGITS, {}, "needs probabilities"),
        (CLASSES + 1, PROBABILITIES, {}, "holds 4"),
        (CLASSES[1:], PROBABILITIES, {}, "299 labels for 300 rows"),
        (CLASSES, PROBABILITIES * np.nan, {}, "a score is NaN"),
        (CLASSES.astype(str), PROBABILITIES, {}, "give `classes`"),
        (np.eye(4)[CLASSES], PROBABILITIES, {}, "the task is not clear"),
        (PRESENT.T, PROBABILITIES, {}, "shape"),
        (PROBABILITIES, PROBABILITIES, {}, "more than 0 and 1"),
        ([], [], {}, "no rows"),
        (CLASSES, PROBABILITIES, {"metrics": "macro_f2"}, "did you mean `macro_f1`"),
        (CLASSES, PROBABILITIES, {"metrics": "f1"}, "no meaning"),
        (CLASSES, PROBABILITIES, {"groups": [None] * 300}, "missing values"),
        (CLASSES, FRAME, {"classes": NAMES[::-1]}, "`wren` is `bat` by `classes`"),
        (CLASSES == 0, FRAME.wren, {"classes": ["wren", "other"]}, "`wren` is `other`"),
        (CLASSES, PROBABILITIES, {"classes": set(NAMES)}, "no order"),
        (pd.Series(CLASSES)[::-1], FRAME, {}, "different indexes"),
        (CLASSES, FRAME, {"groups": pd.Series(CLASSES)[::-1]}, "different indexes"),
        (FRAME > 0.3, PROBABILITIES, {"classes": list("abcd")}, "has the column `a`"),
        (CLASSES, FRAME.astype("Float64").mask(FRAME > 0.5), {}, "a score is NaN"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused(truth, scores, options, expected):
    with pytest.raises(chorus.InputError, match=expected):
        chorus.metrics(truth, scores, **options)
