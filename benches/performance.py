#!/usr/bin/env python3
"""Times whole `bench` commands and the module `chorus` beside Python peers on the same cores.

    pip install -r benches/requirements.txt torch onnxscript .
    bench data fetch insectset32 && bench data fetch esc10
    python3 benches/performance.py

It prints a Markdown table, and then the three lowest ratios. The contestants take turns, so drift in
the machine's speed hits all alike, and a ratio is the median of the rounds' ratios.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import command_races
import detector_races
import insects
import module_races
import scoring_races
from races import HERE, Races, not_run

# To cover a new command, write a function that calls `Races.race`, and list it here.
JOBS: dict[str, Callable[[Races], None]] = {
    "sweeps": scoring_races.sweeps,
    "shards": scoring_races.shards,
    "short": scoring_races.short_clips,
    "long": scoring_races.long_files,
    "birdnet": scoring_races.birdnet,
    "seven": scoring_races.seven_models,
    "check": command_races.checks,
    "predict": command_races.predict,
    "stored-runs": command_races.stored_runs,
    "setup": command_races.setup,
    "fetch": command_races.fetch,
    "export": command_races.export,
    "int8": command_races.int8,
    "optimize": scoring_races.optimize,
    "train": command_races.train,
    "label": command_races.label,
    "events": detector_races.events,
    "thresholds": detector_races.thresholds,
    "detector": detector_races.detector,
    "module": module_races.race,
}


def built_bench() -> Path:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=HERE.parent, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")) / "release" / "bench"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--birdnet", type=Path, help="the folder of BirdNET 2.4's two files")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--bench", type=Path, help="a built binary; else cargo builds one")
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    bench = arguments.bench or built_bench()
    print("| job | setting | Python | Chorus | times as fast |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        races = Races(bench, arguments.rounds, Path(scratch), arguments.birdnet)
        for job in arguments.only:
            try:
                JOBS[job](races)
            except insects.NotFetched as missing:
                not_run(job, str(missing))
    print("\nThe lowest ratios:\n")
    for ratio, job in sorted(races.ratios)[:3]:
        print(f"- {ratio:.1f}: {job}")


if __name__ == "__main__":
    main()
