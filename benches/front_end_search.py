"""How often `bench check --reference` finds a front end, and how long it takes.

    python benches/front_end_search.py target/release/bench --seed 1 --cases 100 [--recordings DIR]

Each case is a seeded random front end, run by librosa, torchaudio or kaldi-native-fbank on a
synthetic recording, or on one of the WAV files under `--recordings`. The card that `bench` starts
from knows the window's length and the rate (each wrong in one case in ten) and nothing else. A case
counts if the printed lines, pasted into the card, then pass `bench check` on the same tensor.

Needs librosa, resampy, torchaudio, kaldi-native-fbank, onnx and safetensors.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper
from random_front_ends import Case, draw_case
from safetensors.numpy import save_file

CARD = 'weights.onnx = "model.onnx"\nclasses = 2\nactivation = "sigmoid"\nemits = "logits"\n\n'


def write_network(path: Path, shape: tuple[int, ...]) -> None:
    """A network that takes this shape and no other, so that a wrong layout fails the check."""
    nodes = [
        helper.make_node("Flatten", ["input"], ["flat"]),
        helper.make_node("ReduceMean", ["flat"], ["mean"], axes=[1]),
        helper.make_node("Concat", ["mean", "mean"], ["logits"], axis=1),
    ]
    ports = [("input", [1, *shape]), ("logits", [1, 2])]
    source, result = (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in ports)
    graph = helper.make_graph(nodes, "mean", [source], [result])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )


def write_case(folder: Path, case: Case) -> None:
    folder.mkdir(parents=True)
    case.write_recording(folder / "recording.wav")
    save_file(case.tensors, folder / "reference.safetensors")
    write_network(folder / "model.onnx", case.tensors["input"].shape[1:])
    (folder / "model.toml").write_text(
        f"{CARD}[audio]\nsample_rate = {case.card_rate}\n[windows]\nseconds = {case.card_seconds}\n"
        '[features]\npreset = "librosa"\nn_fft = 512\nhop = 256\nmels = 64\n'
    )
    (folder / "truth.json").write_text(json.dumps(case.truth))


def check(bench: Path, folder: Path, card: str) -> "subprocess.CompletedProcess[str]":
    flags = "--audio recording.wav --reference reference.safetensors --backend tract --batch 1"
    command = [str(bench), "-q", "check", card, *flags.split(), "--json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def score(bench: Path, folder: Path) -> tuple[bool, float, float]:
    """Whether the front end was found, and the search's wall and processor seconds."""
    started, processor = time.perf_counter(), children_seconds()
    result = check(bench, folder, "model.toml")
    seconds, processor = time.perf_counter() - started, children_seconds() - processor
    found = json.loads(result.stdout)["front_end"] if result.stdout else None
    if found is None:
        print(f"{folder.name}: nothing found; {result.stderr.strip()}")
        return False, seconds, processor
    (folder / "found.toml").write_text(CARD + found["lines"])
    passes = found["reproduces"] and check(bench, folder, "found.toml").returncode == 0
    error = max(stage["error"] for stage in found["stages"])
    print(f"{folder.name}: {'found' if passes else 'MISSED'}, error {error:.1e}, {seconds:.1f} s")
    if not passes:
        print("  ", (folder / "truth.json").read_text(), "\n  ", found["lines"].replace("\n", "; "))
    return passes, seconds, processor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--recordings", type=Path, help="a folder of WAV files")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the cases for the next run")
    arguments = parser.parse_args()
    recordings = sorted(arguments.recordings.rglob("*.wav")) if arguments.recordings else []

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(arguments.first, arguments.first + arguments.cases):
            folder = (arguments.keep or Path(scratch)) / f"{arguments.seed}-{number}"
            if not folder.exists():
                rng = np.random.default_rng([arguments.seed, number])
                write_case(folder, draw_case(rng, recordings))
            results.append(score(arguments.bench.resolve(), folder))
    passes, seconds, processor = zip(*results, strict=True)
    print(
        f"{sum(passes)} of {len(passes)} found; "
        f"median {np.median(seconds):.1f} s and at most {max(seconds):.1f} s; "
        f"processor time, median {np.median(processor):.1f} s and at most {max(processor):.1f} s"
    )


if __name__ == "__main__":
    main()
