"""The job of performance.py for the module `chorus`, against the same peers as the commands."""

import importlib.util
import sys
import time

import insects
import numpy as np
from command_races import PEER, esc10_clips
from races import Command, Races, not_run
from scoring_races import sweep_peer

# These run in a fresh Python, as the peers do, so that their imports count.
RUN = """
import sys, warnings, chorus
warnings.simplefilter("ignore", chorus.RunWarning)
chorus.run(sys.argv[1], sys.argv[2], backend="ort", cache=False, progress=False).results
"""
PREDICT = """
import sys, chorus
chorus.load(sys.argv[1], backend="ort").predict_files(sys.argv[2]).to_csv(sys.argv[3])
"""
TIMED_RESAMPLES = 5


def race(races: Races) -> None:
    if not importlib.util.find_spec("chorus"):
        return not_run("the module `chorus`", "Install its wheel")
    suite, out = races.project / "noise.toml", races.made / "out"
    in_python = insects.write_in_python(races.scratch / "in-python", insects.ON_ONNX_RUNTIME)
    suites = {"ort": suite, "Python models that call ONNX Runtime": in_python}
    runs: dict[str, list[Command]] = {
        setting: [[sys.executable, "-c", RUN, path, out]] for setting, path in suites.items()
    }
    races.race_programs("`chorus.run` on `noise.toml`", sweep_peer(races, suite), runs)

    files = [races.project / "insect-cnn", esc10_clips(races), out]
    predict: Command = [sys.executable, "-c", PREDICT, *files]
    races.race_programs(
        "`predict_files` on 400 files", [PEER, "predict", *files], {"ort": [predict]}
    )
    race_metrics(races)


def race_metrics(races: Races) -> None:
    """Both sides run in this process, on one thread."""
    import chorus
    from metrics_peer import make_data, time_peer

    random = np.random.default_rng(0)
    truth, scores = make_data(random)
    theirs, ours = [], []
    for _ in range(races.rounds):
        theirs.append(time_peer(truth, scores, TIMED_RESAMPLES, random))
        start = time.perf_counter()
        chorus.metrics(truth, scores, ["macro_ap"], threads=1)
        ours.append(time.perf_counter() - start)
    setting = f"scikit-learn scaled from {TIMED_RESAMPLES}"
    races.row("`chorus.metrics`: 1,000 resamples of macro AP", setting, theirs, ours)
