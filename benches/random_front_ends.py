"""Seeded random front ends, each run by the library that it belongs to. See front_end_search.py."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import kaldi_native_fbank as knf
import librosa
import numpy as np
import scipy.signal
import soundfile
import torch
import torchaudio
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Transform = Callable[[Array], Array]

RATES = [8000, 16000, 16000, 16000, 22050, 22050, 32000, 32000, 44100, 48000]
RESAMPLERS = ["soxr_hq", "soxr_hq", "kaiser_fast", "kaiser_best", "polyphase", "torchaudio"]


@dataclass
class Draw:
    """Draws settings, and remembers them by name."""

    rng: np.random.Generator
    truth: dict[str, Any] = field(default_factory=dict)

    def one(self, name: str, values: Sequence[Any]) -> Any:
        self.truth[name] = values[self.rng.integers(len(values))]
        return self.truth[name]


@dataclass
class Case:
    recording: Array
    recording_rate: int
    tensors: dict[str, Array]
    card_rate: int
    card_seconds: float
    truth: dict[str, Any]

    def write_recording(self, path: Path) -> None:
        soundfile.write(path, self.recording, self.recording_rate, subtype="FLOAT")


def synthetic_recording(rng: np.random.Generator, rate: int) -> Array:
    """Five seconds of coloured noise, with harmonic chirps and bursts up to 50 dB above it."""
    time = np.arange(5 * rate) / rate
    sound = scipy.signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.normal(size=time.size))
    sound *= 10 ** rng.uniform(-2.5, -0.5) / sound.std()
    for _ in range(rng.integers(3, 20)):
        envelope = np.exp(-(((time - rng.uniform(0, 5)) / rng.uniform(0.01, 0.4)) ** 2))
        pitch = rng.uniform(100, 4000) * (1 + 0.2 * np.sin(rng.uniform(1, 30) * time))
        phase = 2 * np.pi * np.cumsum(pitch) / rate
        call = sum(np.sin(k * phase) / k for k in range(1, 6) if 2.4 * k * pitch.mean() < rate)
        burst = rng.normal(size=time.size) / 3
        sound += rng.uniform(0.05, 1) * envelope * (call if rng.random() < 0.7 else burst)
    return np.asarray(sound * rng.uniform(0.05, 0.9) / np.abs(sound).max(), np.float32)


def resample(sound: Array, source: int, rate: int, resampler: str) -> Array:
    if resampler == "torchaudio":
        return np.asarray(torchaudio.functional.resample(torch.from_numpy(sound), source, rate))
    return np.asarray(librosa.resample(sound, orig_sr=source, target_sr=rate, res_type=resampler))


def framing(draw: Draw, rate: int) -> tuple[int, int, int]:
    n_fft = draw.one("n_fft", [256, 400, 512, 512, 800, 1024, 1024, 1200, 2048, 2048])
    lengths = [n_fft] * 4 + [n_fft // 2, rate // 40, rate // 50, n_fft * 25 // 32]
    win = draw.one("win", [length for length in lengths if length <= n_fft])
    hops = [win // 2, win // 4, rate // 100, 160, 256, 320, 512, int(draw.rng.integers(90, 700))]
    return n_fft, win, draw.one("hop", [hop for hop in hops if 60 <= hop <= win])


def band(draw: Draw, rate: int) -> tuple[float, float]:
    odd = draw.rng.integers([10, rate // 5], [900, rate // 2]).tolist()
    tops = [rate / 2] * 4 + [hz for hz in (3800, 7500, 8000, 14000, odd[1]) if hz < rate / 2]
    return draw.one("fmin", [0, 0, 0, 20, 50, 125, 300, odd[0]]), draw.one("fmax", tops)


def plain_logarithm(draw: Draw) -> Transform:
    small = draw.one("small", [1e-10, 1e-9, 1e-6, 1e-6, 1e-5, 1e-3, 1e-2])
    kinds: dict[str, Transform] = {
        "ln(x + small)": lambda x: np.log(x + small),
        "log10(x + small)": lambda x: np.log10(x + small),
        "ln(max(x, small))": lambda x: np.log(np.maximum(x, small)),
        "log1p": np.log1p,
        "none": lambda x: x,
    }
    return kinds[draw.one("log", list(kinds))]


def with_librosa(draw: Draw, rate: int) -> Transform:
    (n_fft, win, hop), (fmin, fmax) = framing(draw, rate), band(draw, rate)
    power = draw.one("power", [2.0, 2.0, 1.0])
    settings = {
        "window": draw.one("window", ["hann"] * 4 + ["hamming"]),
        "center": draw.one("center", [True, True, True, False]),
        "pad_mode": draw.one("pad_mode", ["constant", "reflect"]),
        "n_mels": draw.one("mels", [32, 40, 64, 64, 80, 96, 128, 128]),
        "htk": draw.one("htk", [False, False, True]),
        "norm": draw.one("norm", ["slaney", "slaney", None]),
    }
    settings.update(sr=rate, n_fft=n_fft, win_length=win, hop_length=hop, fmin=fmin, fmax=fmax)
    kind = draw.one("kind", ["db"] * 5 + ["plain"] * 3 + ["mfcc", "pcen"])
    compress: Transform
    if kind == "plain":
        compress = plain_logarithm(draw)
    elif kind == "mfcc":
        count = draw.one("mfcc", [13, 20, 30])
        compress = lambda x: librosa.feature.mfcc(S=librosa.power_to_db(x), n_mfcc=count)
    elif kind == "pcen":
        keys = draw.one(
            "pcen", [{}, {"gain": 0.8, "bias": 10, "power": 0.25, "time_constant": 0.06}]
        )
        compress = lambda x: librosa.pcen(x * 2.0**31, sr=rate, hop_length=hop, **keys)
    else:
        to_db = librosa.power_to_db if power == 2 else librosa.amplitude_to_db
        reference = np.max if draw.one("ref", ["one", "max"]) == "max" else 1.0
        top_db = draw.one("top_db", [80, 80, 80, 60, 100, None])
        compress = lambda x: to_db(x, ref=reference, top_db=top_db)
    return lambda y: compress(librosa.feature.melspectrogram(y=y, power=power, **settings))


def with_torchaudio(draw: Draw, rate: int) -> Transform:
    (n_fft, win, hop), (fmin, fmax) = framing(draw, rate), band(draw, rate)
    is_hann = draw.one("window", ["hann"] * 4 + ["hamming"]) == "hann"
    settings = {
        "window_fn": torch.hann_window if is_hann else torch.hamming_window,
        "power": draw.one("power", [2.0, 2.0, 1.0]),
        "center": draw.one("center", [True, True, True, False]),
        "pad_mode": draw.one("pad_mode", ["reflect", "reflect", "constant"]),
        "n_mels": draw.one("mels", [32, 40, 64, 64, 80, 96, 128, 128]),
        "mel_scale": draw.one("mel_scale", ["htk", "htk", "slaney"]),
        "norm": draw.one("norm", [None, None, "slaney"]),
    }
    settings.update(n_fft=n_fft, win_length=win, hop_length=hop, f_min=fmin, f_max=fmax)
    transforms = torchaudio.transforms
    kind = draw.one("kind", ["db"] * 5 + ["plain"] * 4 + ["mfcc"])
    compress: Transform = plain_logarithm(draw) if kind == "plain" else lambda x: x
    if kind == "mfcc":
        count, log_mels = draw.one("mfcc", [13, 20, 30]), draw.one("log_mels", [False, True])
        layers = [transforms.MFCC(rate, count, log_mels=log_mels, melkwargs=settings)]
    else:
        layers = [transforms.MelSpectrogram(rate, **settings)]
    if kind == "db":
        stype = draw.one("stype", ["power", "power", "magnitude"])
        layers.append(transforms.AmplitudeToDB(stype, draw.one("top_db", [None, None, 80])))
    return lambda y: compress(torch.nn.Sequential(*layers)(torch.from_numpy(y)).numpy())


def accepts(options: Any) -> bool:
    try:
        knf.MelBanks(options.mel_opts, options.frame_opts)
    except ValueError:
        return False
    return True


def with_kaldi(draw: Draw, rate: int) -> Transform:
    is_cepstral = draw.one("kind", ["fbank"] * 5 + ["mfcc"]) == "mfcc"
    options = knf.MfccOptions() if is_cepstral else knf.FbankOptions()
    frames, mels = options.frame_opts, options.mel_opts
    frames.samp_freq, frames.dither = rate, 0
    frames.frame_length_ms = draw.one("frame_ms", [25, 25, 25, 20, 32, 50])
    frames.frame_shift_ms = draw.one("hop_ms", [10, 10, 10, 12.5, 20])
    frames.window_type = draw.one("window", ["povey", "povey", "hanning", "hamming", "rectangular"])
    frames.preemph_coeff = draw.one("preemphasis", [0.97, 0.97, 0.97, 0.95, 0])
    frames.remove_dc_offset = draw.one("remove_dc", [True, True, True, False])
    mels.num_bins = draw.one("mels", [23, 40, 64, 80, 128])
    mels.low_freq = draw.one("fmin", [20, 20, 20, 0, 60, 125])
    mels.high_freq = draw.one("high_freq", [0, 0, 0, -200, -400])
    if is_cepstral:
        options.use_energy = draw.one("energy", [True, False])
    else:
        options.use_power = draw.one("use_power", [True, True, True, False])
    scale = draw.one("sample_scale", [1, 32768])
    # Kaldi refuses filters that are too narrow to hold a bin.
    while not accepts(options):
        draw.truth["mels"] = mels.num_bins = mels.num_bins * 3 // 4

    def transform(y: Array) -> Array:
        online = knf.OnlineMfcc(options) if is_cepstral else knf.OnlineFbank(options)
        online.accept_waveform(rate, (y * scale).tolist())
        online.input_finished()
        return np.stack([online.get_frame(at) for at in range(online.num_frames_ready)], axis=1)

    return transform


def normalisation(draw: Draw, example: Array) -> Transform:
    kinds: dict[str, Transform] = {
        "none": lambda x: x,
        "standardize": lambda x: (x - x.mean()) / x.std(),
        "min_max": lambda x: (x - x.min()) / (x.max() - x.min()),
        "fixed": lambda x: (x - mean) / std,
    }
    mean = float(example.mean() + example.std() * draw.rng.normal())
    std = float(example.std() * draw.rng.uniform(0.5, 2))
    return kinds[draw.one("scaling", ["none", "none", "standardize", "min_max", "fixed"])]


def draw_case(rng: np.random.Generator, recordings: Sequence[Path]) -> Case:
    warnings.simplefilter("ignore")  # Both libraries warn of empty filters, which users have too.
    draw = Draw(rng)
    rate, seconds = draw.one("rate", RATES), draw.one("seconds", [1.0, 1.5, 2.0, 3.0, 4.0, 5.0])
    if recordings:
        name = draw.one("recording", [str(path) for path in recordings])
        recording, source = librosa.load(name, sr=None, duration=5)
    else:
        source = draw.one("source_rate", [own for own in (rate, 44100, 48000) if own >= rate])
        recording = synthetic_recording(rng, int(source))
    resampler = draw.one("resampler", RESAMPLERS)
    audio = resample(recording, int(source), rate, resampler) if source != rate else recording

    size = round(seconds * rate)
    count = draw.one("windows", range(1, max(1, min(3, len(audio) // size)) + 1))
    windows = librosa.util.fix_length(audio, size=count * size).reshape(count, size)
    if draw.one("normalize", ["none", "none", "none", "peak"]) == "peak":
        windows = windows / np.maximum(np.abs(windows).max(axis=1, keepdims=True), 1e-9)
    libraries = {"librosa": with_librosa, "torchaudio": with_torchaudio, "kaldi": with_kaldi}
    transform = libraries[draw.one("library", list(libraries))](draw, rate)
    features = [transform(np.ascontiguousarray(window, np.float32)) for window in windows]
    normalise = normalisation(draw, features[0])
    stack = np.nan_to_num(np.stack([normalise(window) for window in features]))
    layouts = {
        "channels, mels, frames": stack[:, None],
        "mels, frames": stack,
        "frames, mels": stack.transpose(0, 2, 1),
        "mels, frames, channels": stack[..., None],
    }
    tensors = {"input": layouts[draw.one("layout", list(layouts))]}
    if draw.one("saves_audio", [False, False, True]):
        tensors["audio"] = audio
    return Case(
        recording,
        int(source),
        {name: np.ascontiguousarray(x, np.float32) for name, x in tensors.items()},
        card_rate=draw.one("card_rate", [rate] * 9 + [16000 if rate != 16000 else 22050]),
        card_seconds=draw.one("card_seconds", [seconds] * 9 + [2.5]),
        truth=draw.truth,
    )
