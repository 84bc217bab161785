"""Models in worker processes, through the `bench` command."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import chorus
import pandas as pd
import pytest
from conftest import bench, write_card, write_suite

NOISE = "[noise]\nkinds = ['white']\nsnr_db = [0, -25]\n"


def run_suite(*words):
    bench("run", "suite.toml", "--out", "run", *words)
    return chorus.open("run")


def windows_cached():
    run_suite()
    return json.loads(Path("run/run.json").read_text())["windows_cached"]


def test_a_model_that_prints_reads_and_forks_goes_through_a_sweep():
    write_card("""
        import os, sys
        print("\\0out on import")
        def load():
            assert sys.stdin.read() == ""
            def model(windows):
                os.write(1, b"\\0err from C\\n")
                return by_pitch(windows)
            return model
    """)
    # It must not hide the standard library from a worker that starts here.
    Path("json.py").write_text("raise SystemExit(9)")
    write_suite(NOISE)
    done = bench("run", "suite.toml", "--out", "run", "--json")
    assert "from C" in done.stderr
    results = pd.DataFrame(json.loads(done.stdout)["results"]).query("metric == 'accuracy'")
    assert set(results.backend) == {"python"}
    assert list(results.value[:2]) == [1, 1]


@pytest.mark.parametrize(
    ("body", "status", "expected"),
    [
        ("def load(): return lambda x: 1 / 0", 2, ["ZeroDivisionError", 'model.py", line']),
        ("import absent_package", 2, ["absent_package", "BENCH_PYTHON"]),
        ("def load(:", 2, ["SyntaxError"]),
        ("def other(): pass", 2, ["has no function `load`"]),
        ("def load(): return 3", 2, ["returns a int"]),
        ("def load(): return lambda x: None", 2, ["returns a NoneType"]),
        ("def load(): return lambda x: by_pitch(x)[0]", 2, ["[1, 2000]", "returned [2]"]),
        ("def load(): return lambda x: x[:, :3]", 2, ["lists 2 labels", "3"]),
        ("def load(): return lambda x: (x, x)", 2, ["several arrays", '"0", "1"']),
        (
            "import pandas\ndef load(): return lambda x: pandas.DataFrame({'low': [0], 'high': [1]})",
            2,
            ["headings (low, high)", "to_numpy"],
        ),
        ("import os\ndef load(): return lambda x: os._exit(7)", 3, ["ended", "7"]),
        ("import ctypes\ndef load(): ctypes.string_at(0)", 3, ["Segmentation fault", "in load"]),
    ],
)
def test_a_failure_is_an_error_that_says_where(body, status, expected):
    write_card(body)
    write_suite()
    printed = bench("run", "suite.toml", status=status).stderr
    assert all(part in printed for part in [*expected, "help:"]), printed


@pytest.mark.parametrize("written", ["hf:lab/owl/model.py:load", "https://example.org/m.py:load"])
def test_code_is_never_run_from_a_download(written):
    write_card()
    card = Path("mine/model.toml")
    card.write_text(card.read_text().replace("model.py:load", written))
    assert "no code from a download" in bench("check", "mine", status=2).stderr


def test_outputs_are_cached_only_by_what_the_card_says_they_depend_on():
    body = "def load(): return lambda x, sign=float(open('sign').read()): sign * by_pitch(x)"
    write_card(body)
    write_suite()
    Path("mine/sign").write_text("1")
    assert [windows_cached(), windows_cached()] == [0, 0]
    write_card(body, "depends_on = ['sign']")
    assert [windows_cached(), windows_cached()] == [0, 24]
    Path("mine/sign").write_text("-1")
    assert run_suite().results.value[0] == 0
    write_card(body.replace("sign *", "-sign *"), "depends_on = ['sign']")
    assert run_suite().results.value[0] == 1


def test_shards_of_an_uncached_model_are_scored_anew_and_only_once():
    body = "def load(): return lambda x, sign=float(open('sign').read()): sign * by_pitch(x)"
    write_card(body)
    write_suite()
    for sign, accuracy in [("1", 1), ("-1", 0)]:
        Path("mine/sign").write_text(sign)
        for shard in "12":
            bench("run", "suite.toml", "--shard", f"{shard}/2", "--out", shard)
        bench("merge", "1", "2", "--out", "run")
        assert json.loads(Path("run/run.json").read_text())["windows_inferred"] == 0
        assert chorus.open("run").results.value[0] == accuracy


def test_slurms_script_starts_this_wheel_without_its_environment():
    write_card()
    write_suite()
    script = bench("submit", "suite.toml", "--shards", "1", "--out", "run", "--dry-run").stdout
    bare = {
        "PATH": os.defpath,
        "BENCH_CACHE": os.environ["BENCH_CACHE"],
        "SLURM_ARRAY_TASK_ID": "1",
    }
    for job in script.split("<<'SCRIPT'\n")[1:]:
        subprocess.run(
            ["sh", "-c", job.split("SCRIPT\n")[0].removesuffix("SCRIPT")], env=bare, check=True
        )
    assert chorus.open("run").results.value[0] == 1


def with_its_export(starter, offset):
    shutil.copytree(starter / "models/synth-small", "mine", dirs_exist_ok=True)
    card = Path("mine/model.toml")
    card.write_text(card.read_text().replace("[weights]", "[weights]\npython = 'model.py:load'"))
    Path("mine/model.py").write_text(f"""
import onnxruntime
def load():
    session = onnxruntime.InferenceSession("model.onnx")
    return lambda x: session.run(None, {{session.get_inputs()[0].name: x}})[0] + {offset}
""")


def test_check_compares_a_model_with_its_export(starter):
    for offset, status in [(0, 0), (0.5, 1)]:
        with_its_export(starter, offset)
        done = bench("check", "mine", "--backend", "ort,python", "--json", status=status)
        trial = json.loads(done.stdout)["trials"][1]
        assert trial["backend"] == "python"
        assert trial["largest_difference"] == pytest.approx(offset, abs=1e-4)


def test_a_model_is_timed_beside_its_export(starter):
    with_its_export(starter, 0)
    write_suite(
        "backends = ['python', 'ort']\n[latency]\nbatch = [1]\nthreads = [1]\nseconds = 0.2\nlaunches = 2"
    )
    medians = run_suite().results.query("metric == 'latency_p50_ms'")
    assert list(medians.backend) == ["python", "ort"]
    assert (medians.value > 0).all()


def test_a_python_model_teaches_a_network():
    write_card()
    shutil.copytree("tones", "split/train")
    Path("split.toml").write_text("task = 'multiclass'\nroot = 'split'\n")
    Path("student.toml").write_text("""
        dataset = "split.toml"
        train = "train"
        architecture = "block-cnn"
        network.grid = [2, 1]
        audio.sample_rate = 8000
        windows.seconds = 0.25
        features = { preset = "librosa", n_fft = 256, hop = 128, mels = 16, standardize = true }
        distil = { teacher = "mine", weight = 0.5 }
        training = { epochs = 1, batch = 4, learning_rate = 0.01 }
    """)
    bench("train", "student.toml", "--out", "taught")
    write_card("def load(): return lambda windows: -by_pitch(windows)")
    bench("train", "student.toml", "--out", "misled")
    assert Path("taught/model.onnx").read_bytes() != Path("misled/model.onnx").read_bytes()


@pytest.mark.parametrize("edited", ["model.py", "sign"])
def test_a_loaded_model_never_mixes_old_files_with_new(edited, monkeypatch):
    body = "def load(): return lambda x, sign=float(open('sign').read()): sign * by_pitch(x)"
    write_card(body, "depends_on = ['sign']")
    Path("mine/sign").write_text("1")
    classifier = chorus.load("mine", threads=2)
    # Another current folder is no change to its files.
    monkeypatch.chdir("tones")
    assert (classifier.predict_files("high").high > 0.5).all()
    path = Path("../mine", edited)
    path.write_text("-1" if edited == "sign" else path.read_text().replace("sign *", "-sign *"))
    with pytest.raises(chorus.InputError, match="the file changed"):
        classifier.predict_files("high")
    assert (chorus.load("../mine").predict_files("high").high < 0.5).all()
