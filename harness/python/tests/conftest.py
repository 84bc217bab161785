"""These tests take the installed wheel, in a copy of the starter project."""

import signal
import subprocess
import sys
import textwrap
import wave
from pathlib import Path

import numpy as np
import pytest

RATE = 8000
FRONT_END = {"audio": {"sample_rate": RATE}, "windows": {"seconds": 0.25}}
CARD = """
labels = ["high", "low"]
activation = "softmax"
weights.python = "model.py:load"
{keys}
[audio]
sample_rate = 8000
[windows]
seconds = 0.25
"""
SCRIPT = """
import numpy as np

def by_pitch(windows):
    spectrum = np.abs(np.fft.rfft(windows))
    return np.log(np.stack([spectrum[:, 500:].max(1), spectrum[:, :500].max(1)], 1) + 1e-3)
"""
NAMES = {}
exec(SCRIPT, NAMES)
by_pitch = NAMES["by_pitch"]


def bench(*words, status=0):
    command = [Path(sys.executable).with_name("bench"), *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def write_card(body="def load(): return by_pitch", keys="", name="mine"):
    Path(name).mkdir(exist_ok=True)
    Path(name, "model.toml").write_text(CARD.format(keys=keys))
    Path(name, "model.py").write_text(SCRIPT + textwrap.dedent(body))


def write_suite(keys=""):
    Path("suite.toml").write_text(f"dataset = 'tones.toml'\nmodels = ['mine']\n{keys}")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def hears_ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def starter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter")
    bench("init", folder)
    return folder


@pytest.fixture(autouse=True)
def tones(tmp_path, monkeypatch):
    """A new current folder, with `tones.toml`: twelve synthetic clips, `high` and `low`."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for label, pitch in [("high", 3000), ("low", 500)]:
        Path("tones", label).mkdir(parents=True)
        for number in range(6):
            tone = np.sin(2 * np.pi * (pitch + 70 * number) * np.arange(RATE // 2) / RATE)
            samples = 0.3 * tone + random.normal(0, 0.02, len(tone))
            with wave.open(f"tones/{label}/{label}-{number}.wav", "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes((samples * 32767).astype("<i2").tobytes())
    Path("tones.toml").write_text("task = 'multiclass'\nroot = 'tones'\n")
