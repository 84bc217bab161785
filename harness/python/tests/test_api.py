"""Runs, classifiers and models in memory."""

import ast
import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import chorus
import numpy as np
import pandas as pd
import pytest
from conftest import FRONT_END, RATE, bench, by_pitch, write_card, write_suite

NOISE = {"kinds": ["white"], "snr_db": [0, -25]}
SAMPLES = np.sin(np.arange(RATE) * 2.5)


def model(function=by_pitch, name="mine", **card):
    keys = {"labels": ["high", "low"], "activation": "softmax", **FRONT_END, **card}
    return chorus.Model(function, name=name, **keys)


def run(*models, out="run", **keys):
    return chorus.run({"dataset": "tones.toml", "models": list(models), **keys}, out, threads=2)


def test_a_function_a_card_and_the_command_give_the_same_tables():
    write_card()
    write_suite("[noise]\nkinds = ['white']\nsnr_db = [0, -25]")
    bench("run", "suite.toml", "--out", "command")
    stored = chorus.open("command")
    for other in [run(model(), noise=NOISE), chorus.run("suite.toml", "path")]:
        for table in ["results", "predictions", "per-class", "scores"]:
            pd.testing.assert_frame_equal(other.table(table), stored.table(table))
    pd.testing.assert_frame_equal(stored.results, pd.read_csv("command/results.csv"))
    assert "mine" in str(stored) and "&lt;html" in stored._repr_html_()
    with pytest.raises(chorus.InputError, match="did you mean `per-class`"):
        stored.table("perclass")


def test_dictionaries_stand_for_datasets_and_ensembles_and_take_numpys_values():
    good, bad = model(), model(lambda windows: -0.5 * by_pitch(windows), "bad")
    found = run(
        good,
        dataset={"task": "multiclass", "root": Path("tones")},
        ensembles=[
            {
                "name": "pair",
                "average": "logits",
                "members": [{"model": good}, {"model": bad, "weight": np.int64(9)}],
            }
        ],
        noise={"kinds": ("white",), "snr_db": np.arange(2.0)},
        title=None,
        ablation={},
    )
    clean = found.results.query("metric == 'accuracy' and condition == 'clean'")
    accuracy = dict(zip(clean.system, clean.value))
    assert (accuracy["mine"], accuracy["pair"], accuracy["pair: averaged by max"]) == (1, 0, 1)


def test_gates_judge_a_run_against_an_earlier_one():
    before = run(model(), out="before")
    suite = {
        "dataset": "tones.toml",
        "models": [model(lambda windows: -by_pitch(windows))],
        "gate": [{"metric": "accuracy", "max_drop": 0.1}],
    }
    after = chorus.run(suite, "after", baseline=before)
    assert before.passed and not after.passed and not chorus.open("after").passed
    differences = chorus.compare(before, after).table("differences")
    assert differences.query("metric == 'accuracy'").value.item() == -1


@pytest.mark.filterwarnings("ignore::chorus.RunWarning")
def test_a_function_is_timed_in_a_process_of_its_own():
    latency = {"batch": [1], "threads": [1], "seconds": 0.2, "launches": 2}
    timed = run(model(lambda windows: by_pitch(windows)), latency=latency)
    assert timed.results.query("metric == 'latency_p50_ms'").value.item() > 0
    lock = threading.Lock()
    with pytest.raises(chorus.InputError, match="cannot be pickled"):
        run(model(lambda windows: lock and by_pitch(windows)), latency=latency)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"noize": {}}, "did you mean `noise`"),
        ({"models": [by_pitch]}, "wrap it in chorus.Model"),
        ({"models": ["absent"]}, "no such file"),
        ({"metrics": {"accuracy"}}, "`metrics` holds a set"),
        ({"seed": 2**70}, "too large"),
    ],
)
def test_a_wrong_dictionary_gets_a_cause_and_a_remedy(keys, expected):
    with pytest.raises(chorus.InputError, match=expected) as caught:
        chorus.run({"dataset": "tones.toml", "models": [model()], **keys})
    assert caught.value.cause and caught.value.remedy
    assert not Path("runs").exists()


def test_a_wrong_model_is_refused():
    with pytest.raises(chorus.InputError, match="did you mean `seconds`"):
        model(windows={"second": 1})
    with pytest.raises(chorus.InputError, match="never cached"):
        model(depends_on=[])
    with pytest.raises(chorus.InputError, match="two different things are called `mine`"):
        run(model(), model(lambda windows: windows))
    with pytest.raises(chorus.InputError, match="ZeroDivisionError") as caught:
        run(model(lambda windows: 1 / 0))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    random = np.random.default_rng(0)
    with pytest.warns(chorus.RunWarning) as warned:
        run(model(lambda windows: random.normal(size=(len(windows), 2))))
    assert any("two different answers" in str(warning.message) for warning in warned)


def test_a_function_is_called_on_the_callers_thread_and_never_cached():
    threads = []

    def spy(windows):
        threads.append(threading.current_thread())
        return by_pitch(windows)

    run(model(spy))
    first = len(threads)
    run(model(spy))
    assert first >= 24 and len(threads) == 2 * first
    assert set(threads) == {threading.current_thread()}


def test_ctrl_c_stops_a_function_and_frees_the_folder():
    calls = []

    def interrupted(windows):
        calls.append(None)
        if len(calls) == 10:
            signal.raise_signal(signal.SIGINT)
        return by_pitch(windows)

    with pytest.raises(KeyboardInterrupt):
        run(model(interrupted), noise=NOISE)
    assert len(calls) == 10
    assert run(model()).passed


def test_ctrl_c_stops_native_work_during_which_other_threads_run():
    write_card("""
        import time
        def load():
            def model(windows):
                with open("calls", "a") as file:
                    file.write(".")
                time.sleep(0.05)
                return by_pitch(windows)
            return model
    """)
    calls, has_ended = Path("mine/calls"), threading.Event()

    def interrupt_once_scoring():
        while not has_ended.wait(0.01):
            if calls.exists() and calls.stat().st_size > 5:
                return os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_scoring).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            run("mine", noise=NOISE, repeats=20)
    finally:
        has_ended.set()
    assert calls.stat().st_size < 24 * 41 / 2
    assert not Path("run/run.json").exists()


def test_predict_gives_the_softmax_of_each_window_for_any_layout():
    classifier = chorus.load(model())
    frame = classifier.predict(SAMPLES, sample_rate=RATE)
    weights = np.exp(by_pitch(SAMPLES.astype("float32").reshape(4, -1)))
    assert list(frame.columns) == ["start_s", "end_s", "high", "low"]
    assert list(frame.end_s) == [0.25, 0.5, 0.75, 1]
    np.testing.assert_allclose(frame[["high", "low"]], weights / weights.sum(1)[:, None], rtol=1e-4)
    stereo = np.stack([2 * SAMPLES, 0 * SAMPLES])
    opposed = np.stack([SAMPLES, -SAMPLES])
    for same in [
        stereo,
        stereo.T,
        opposed,
        SAMPLES[None],
        list(SAMPLES),
        np.repeat(SAMPLES, 2)[::2],
    ]:
        pd.testing.assert_frame_equal(classifier.predict(same, sample_rate=RATE), frame)
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda _: classifier.predict(SAMPLES, RATE).equals(frame), range(12)))


@pytest.mark.parametrize(
    ("samples", "rate", "expected"),
    [
        (SAMPLES, None, "`sample_rate` is None"),
        (SAMPLES, "8000", "`sample_rate` is '8000'"),
        (SAMPLES.astype("int16"), RATE, "divide by 32768"),
        (np.zeros((3, 100)), RATE, r"shape \[3, 100\]"),
        (np.zeros(0), RATE, "empty"),
        (np.full(100, np.nan), RATE, "NaN"),
        ("absent.wav", None, "no such file"),
    ],
)
def test_predict_refuses_what_it_would_have_to_guess(samples, rate, expected):
    with pytest.raises(chorus.InputError, match=expected):
        chorus.load(model()).predict(samples, sample_rate=rate)


@pytest.mark.parametrize("batch", [1, 5])
def test_a_function_gets_exactly_the_batch_and_may_reuse_its_arrays(batch):
    answer = np.empty((batch, 2), "float32")

    def thrifty(windows):
        assert windows.shape == (batch, RATE // 4)
        answer[:] = by_pitch(windows)
        windows[:] = 0
        return {"logits": answer, "embedding": windows}

    found = run(model(thrifty, output="logits"), noise=NOISE, batch=batch).table("scores")
    pd.testing.assert_frame_equal(found, run(model(), noise=NOISE).table("scores"), rtol=1e-4)


def test_a_whole_recording_goes_in_at_its_length_and_frames_come_out_as_rows():
    def framewise(recordings):
        return np.stack([by_pitch(samples.reshape(-1, RATE // 4)) for samples in recordings])

    whole = chorus.load(model(framewise, windows={"whole": True}))
    samples = np.concatenate([SAMPLES, np.sin(np.arange(RATE // 4) / 4)])
    expected = chorus.load(model()).predict(samples, RATE)
    pd.testing.assert_frame_equal(whole.predict(samples, RATE), expected, rtol=1e-4)


def test_files_get_the_commands_scores(starter):
    ensemble = starter / "configs/ensembles/synth-trio.toml"
    bench("predict", ensemble, "tones", "--out", "scores.csv")
    expected, classifier = pd.read_csv("scores.csv"), chorus.load(ensemble)
    found = classifier.predict_files("tones")
    pd.testing.assert_frame_equal(found, expected[found.columns], check_dtype=False, rtol=1e-5)
    assert classifier.predict(found.file[0]).equals(found[:1].drop(columns="file"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_classifier_is_refused_and_does_not_hang():
    classifier = chorus.load(model())

    def child():
        with pytest.raises(chorus.InputError, match="before a fork"):
            classifier.predict(SAMPLES, RATE)
        assert len(chorus.load(model()).predict(SAMPLES, RATE)) == 4

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


def test_the_stubs_declare_what_the_native_module_has():
    def declared(body):
        return {node.name for node in body if hasattr(node, "name")} - {"__new__"}

    def public(value):
        return {name for name in vars(value) if not name.startswith("_")}

    stubs = ast.parse(Path(chorus.__file__).with_name("_native.pyi").read_text()).body
    assert declared(stubs) == public(chorus._native)
    for node in (node for node in stubs if isinstance(node, ast.ClassDef)):
        assert declared(node.body) == public(getattr(chorus._native, node.name))


def test_a_run_whose_folder_was_replaced_is_not_compared():
    first, second = run(model()), run(model(lambda windows: -by_pitch(windows)))
    with pytest.raises(chorus.InputError, match="no longer holds this run"):
        chorus.compare(first, second)
    with pytest.raises(chorus.InputError, match="no longer holds this run"):
        chorus.run({"dataset": "tones.toml", "models": [model()]}, "third", baseline=first)
    assert first._repr_html_() is None and second._repr_html_()


def test_a_models_frame_is_read_by_its_headings():
    def scores(headings, order):
        def framed(windows):
            return pd.DataFrame(by_pitch(windows), columns=headings, dtype="Float64")[order]

        return chorus.load(model(framed)).predict(SAMPLES, RATE)

    expected = chorus.load(model()).predict(SAMPLES, RATE)
    pd.testing.assert_frame_equal(scores(["high", "low"], ["low", "high"]), expected)
    pd.testing.assert_frame_equal(scores([0, 1], [0, 1]), expected)
    with pytest.raises(chorus.InputError, match="are not its labels"):
        scores(["high", "other"], ["other", "high"])


def test_an_exported_module_runs_though_it_refuses_a_change_of_mode(monkeypatch):
    class Exported:
        training = True

        def parameters(self):
            return iter([])

        buffers = parameters

        def modules(self):
            return [self]

        def eval(self):
            raise NotImplementedError("Calling eval() is not supported yet.")

        def __call__(self, batch):
            assert not self.training
            return by_pitch(batch)

    def from_numpy(array):
        tensor = SimpleNamespace(device="cpu", dtype=array.dtype, to=lambda *_: array)
        tensor.is_floating_point = lambda: True
        return tensor

    expected, module = chorus.load(model()).predict(SAMPLES, RATE), Exported()
    torch = SimpleNamespace(
        nn=SimpleNamespace(Module=Exported), no_grad=contextlib.nullcontext, from_numpy=from_numpy
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    pd.testing.assert_frame_equal(chorus.load(model(module)).predict(SAMPLES, RATE), expected)
    assert module.training


def test_a_cascade_calls_a_later_function_only_for_windows_in_doubt():
    seen = []

    def counted(windows):
        seen.append(len(windows))
        return by_pitch(windows)

    def exits(margin):
        seen.clear()
        members = [{"model": model()}, {"model": model(counted, "later")}]
        stages = {"stage": [{"member": 1, "margin": margin}]}
        fast = {"name": "fast", "average": "logits", "members": members, "cascade": stages}
        suite = {"dataset": "tones.toml", "ensembles": [fast]}
        return list(chorus.run(suite, f"run-{margin}").table("exits").left), sum(seen)

    (windows, none), at_loading = exits(0)
    assert windows > 0 and none == 0
    left, called = exits(1000)
    # The report's sounds of no class go through the cascade too.
    probes = len(chorus.open("run-1000").table("probes"))
    assert (left, called) == ([0, windows], at_loading + windows + probes)
