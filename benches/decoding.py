#!/usr/bin/env python3
"""Compares the CPU time that Chorus, ffmpeg and libsndfile take to decode each format.

usage: decoding.py BENCH [MINUTES [FORMAT...]]

Each turns a synthetic 48 kHz recording (2.5 minutes unless given) into one channel of floats, on one
thread. Chorus does so inside `bench predict`, with a model that takes one short window a day.
What a program takes on a one-second file is subtracted. The three take turns, and each figure is
the least of three rounds.

From 175 s on Chorus streams the file, and decodes it twice if its header lacks the exact length.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import soundfile
from onnx import TensorProto, helper

RATE = 48000
ROUNDS = 3
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-threads", "1", "-filter_threads", "1"]
# Each file's name, and how ffmpeg writes it. All but the first are stereo.
FORMATS = {
    "mono-16.wav": "-ac 1 -c:a pcm_s16le",
    "16.wav": "-c:a pcm_s16le",
    "24.wav": "-c:a pcm_s24le",
    "float.wav": "-c:a pcm_f32le",
    "adpcm.wav": "-c:a adpcm_ima_wav",
    "16.aiff": "-c:a pcm_s16be",
    "16.caf": "-c:a pcm_s16le",
    "16.flac": "-c:a flac",
    "alac.m4a": "-c:a alac",
    "aac.m4a": "-c:a aac -aac_coder fast",
    "layer3.mp3": "-c:a libmp3lame -compression_level 9",
    "layer2.mp2": "-c:a mp2",
    "vorbis.ogg": "-c:a libvorbis",
    "opus.opus": "-c:a libopus -compression_level 0",
    "opus.webm": "-c:a libopus -compression_level 0",
}
CARD = f"""labels = "labels.txt"
activation = "sigmoid"
weights.onnx = "model.onnx"
audio.sample_rate = {RATE}
windows = {{ seconds = 0.01, hop_seconds = 86400 }}
"""


def write_model(folder: Path) -> None:
    graph = helper.make_graph(
        [helper.make_node("ReduceMean", ["x"], ["y"], axes=[1])],
        "mean",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", RATE // 100])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 1])],
    )
    folder.mkdir()
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    (folder / "labels.txt").write_text("sound\n")
    (folder / "model.toml").write_text(CARD)


def write_sound(path: Path, seconds: float) -> None:
    """A warble that both channels share, over hiss that they do not."""
    times = np.arange(int(seconds * RATE)) / RATE
    warble = 0.2 * np.sin(2 * np.pi * 3000 * times + 200 * np.sin(2 * np.pi * 3 * times))
    hiss = 0.01 * np.random.default_rng(0).standard_normal((len(times), 2), np.float32)
    soundfile.write(path, warble[:, None] + hiss, RATE, "PCM_16")


def cpu_seconds(command: list[str | Path]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def with_chorus(bench: str, model: Path, file: Path) -> float:
    return cpu_seconds(
        [bench, "-q", "--threads", "1", "predict", model, file, "--backend", "candle"]
    )


def with_ffmpeg(file: Path) -> float:
    return cpu_seconds([*FFMPEG, "-i", file, "-ac", "1", "-c:a", "pcm_f32le", "-f", "null", "-"])


def with_libsndfile(file: Path) -> float:
    """Leaves the channels apart, so that no time of NumPy's is counted. NaN if it cannot read the file."""
    started = time.process_time()
    try:
        with soundfile.SoundFile(file) as sound:
            block = np.empty((1 << 14, sound.channels), np.float32)
            while sound.buffer_read_into(block, "float32"):
                pass
    except soundfile.LibsndfileError:
        return float("nan")
    return time.process_time() - started


def main() -> None:
    bench = os.path.abspath(sys.argv[1])
    minutes = float(sys.argv[2]) if len(sys.argv) > 2 else 2.5
    print("Milliseconds of CPU for a minute of sound\n")
    print("| file | Chorus | ffmpeg | libsndfile |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["BENCH_CACHE"] = str(folder / "cache")
        write_model(folder / "model")
        sources = [folder / "long.wav", folder / "short.wav"]
        for source, seconds in zip(sources, [60 * minutes + 1, 1], strict=True):
            write_sound(source, seconds)
        chorus = partial(with_chorus, bench, folder / "model")
        decoders: list[Callable[[Path], float]] = [chorus, with_ffmpeg, with_libsndfile]
        for name in sys.argv[3:] or FORMATS:
            files = [folder / f"{source.stem}-{name}" for source in sources]
            for source, file in zip(sources, files, strict=True):
                subprocess.run(
                    [*FFMPEG, "-i", str(source), *FORMATS[name].split(), str(file)], check=True
                )
            rounds = [
                [[decode(file) for file in files] for decode in decoders] for _ in range(ROUNDS)
            ]
            figures = [1000 * (long - short) / minutes for long, short in np.min(rounds, axis=0)]
            cells = ["" if np.isnan(figure) else f"{figure:.1f}" for figure in figures]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            files[0].unlink()


if __name__ == "__main__":
    main()
