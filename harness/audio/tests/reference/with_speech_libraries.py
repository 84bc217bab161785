"""Writes speech.safetensors: sound.wav's features for Whisper, TensorFlow and Kaldi, its MFCCs and
PCEN, and what resampy makes of it.

Each tensor's recipe, a model card or a list of settings, is in the file's metadata. TensorFlow is
not run: `tf_signal` follows the formulas of its source in NumPy.
"""

from pathlib import Path
from typing import Any

import kaldi_native_fbank as knf
import librosa
import numpy as np
import scipy.fft
import soundfile
import torch
import torchaudio
from safetensors.numpy import save_file
from transformers import WhisperFeatureExtractor

HERE = Path(__file__).parent
THINNING = 23

sound, _ = soundfile.read(HERE / "sound.wav", dtype="float32")
start = sound[:4000]
tensors: dict[str, np.ndarray] = {}
recipes: dict[str, str] = {}


def keep(name: str, recipe: str, values: Any) -> None:
    tensors[name], recipes[name] = np.ascontiguousarray(np.asarray(values), np.float32), recipe


def keep_features(name: str, features: str, values: Any, seconds: float = 0.25) -> None:
    card = f"""audio.sample_rate = 16000
windows = {{ seconds = {seconds}, count = 1 }}
features = {{ {features} }}"""
    keep(name, card, np.asarray(values)[None])


# From 44.1 to 16 kHz, and from 48 to 44.1, some of resampy's times fall a hair short of a sample.
for kind, pairs in [
    ("kaiser", [(32000, 48000), (22050, 48000), (44100, 16000), (48000, 44100), (96000, 16000)]),
    ("uneven kaiser", [(22051, 16000), (16000, 22051)]),
]:
    for old, new in pairs:
        for name in ("kaiser_fast", "kaiser_best"):
            values = librosa.resample(sound, orig_sr=old, target_sr=new, res_type=name)
            zeros = len(values) - len(np.trim_zeros(values, "b"))
            rates = f"from = {old}\nto = {new}\nresampler = '{name}'"
            recipe = f"{rates}\nlength = {len(values)}\nzeros = {zeros}"
            keep(f"resample/{kind} {name} {old} {new}", recipe, values[THINNING::THINNING])


def whisper(mels: int, samples: int) -> np.ndarray:
    extractor = WhisperFeatureExtractor(feature_size=mels)
    return extractor(sound, sampling_rate=16000, max_length=samples).input_features[0]


keep_features("whisper/defaults", "preset = 'whisper'", whisper(80, 4000))
keep_features("whisper/large", "preset = 'whisper', mels = 128", whisper(128, 1600), 0.1)
keep_features("whisper/short clip", "preset = 'whisper', mels = 8", whisper(8, 20000), 1.25)


def tf_signal(length: int, step: int, fft: int, pad_end: bool = False) -> np.ndarray:
    """`tf.abs(tf.signal.stft(start, length, step, fft, pad_end=pad_end))`."""
    count = -(-len(start) // step) if pad_end else 1 + (len(start) - length) // step
    padded = np.pad(start, (0, length))
    frames = np.stack([padded[at * step : at * step + length] for at in range(count)])
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / (length - length % 2))
    return abs(np.fft.rfft(frames * window, fft))


def tf_log_mel(magnitudes: np.ndarray, mels: int, low: float, high: float) -> np.ndarray:
    """The product with `linear_to_mel_weight_matrix`, and its logarithm."""
    bins = 1127 * np.log1p(np.linspace(0, 8000, magnitudes.shape[1]) / 700)
    edges = np.linspace(*(1127 * np.log1p(np.array([low, high]) / 700)), mels + 2)
    weights = [np.interp(bins, edges[at : at + 3], [0, 1, 0]) for at in range(mels)]
    return np.log(magnitudes @ np.transpose(weights) + 1e-6)


tensorflow = "preset = 'tensorflow'"
keep_features(
    "tensorflow/defaults", tensorflow, tf_log_mel(tf_signal(400, 160, 512), 20, 125, 3800)
)
keep_features(
    "tensorflow/magnitudes under an odd window",
    f"{tensorflow}, win_length = 63, hop = 300, mel_scale = 'none', log = 'none'",
    tf_signal(63, 300, 64),
)
log_mel = tf_log_mel(tf_signal(401, 150, 401, pad_end=True), 40, 80, 7600)
keep_features(
    "tensorflow/MFCCs with a padded end",
    f"{tensorflow}, win_length = 401, n_fft = 401, hop = 150, pad_end = true, "
    "mels = 40, fmin = 80, fmax = 7600, mfcc = 13",
    scipy.fft.dct(log_mel)[:, :13] / np.sqrt(2 * 40),
)


def kaldi(computer: Any, options: Any) -> np.ndarray:
    options.frame_opts.dither = 0
    online = computer(options)
    online.accept_waveform(16000, (start * 32768).tolist())
    return np.stack([online.get_frame(index) for index in range(online.num_frames_ready)])


sixteen_bits = "preset = 'kaldi', sample_scale = 32768"
keep_features(
    "kaldi/fbank",
    f"{sixteen_bits}, window = 'povey', mels = 23, frames = 0, mean = 0, std = 1, scale = 1",
    kaldi(knf.OnlineFbank, knf.FbankOptions()),
)
keep_features(
    "kaldi/MFCCs",
    f"{sixteen_bits}, mfcc = 13, energy = true",
    kaldi(knf.OnlineMfcc, knf.MfccOptions()),
)

tensor = torch.from_numpy(start)
keep_features(
    "mfcc/torchaudio's Kaldi",
    "preset = 'kaldi', mfcc = 13",
    torchaudio.compliance.kaldi.mfcc(tensor[None]),
)
keep_features(
    "mfcc/torchaudio's Kaldi with energy, after silence",
    "preset = 'kaldi', mfcc = 4, energy = true, energy_floor = 1, pad = 'audio'",
    torchaudio.compliance.kaldi.mfcc(
        torch.from_numpy(np.pad(sound, (0, 4000)))[None], num_ceps=4, use_energy=True
    ),
    1.25,
)
keep_features(
    "mfcc/torchaudio",
    "preset = 'torchaudio', mfcc = 40",
    torchaudio.transforms.MFCC()(tensor)[None],
)
keep_features(
    "mfcc/torchaudio with logarithms",
    "preset = 'torchaudio', mfcc = 13, mels = 23, log = 'ln', log_offset = 1e-6",
    torchaudio.transforms.MFCC(n_mfcc=13, log_mels=True, melkwargs={"n_mels": 23})(tensor)[None],
)
keep_features(
    "mfcc/librosa", "preset = 'librosa', mfcc = 20", librosa.feature.mfcc(y=start, sr=16000)[None]
)
liftered = librosa.feature.mfcc(y=start, sr=16000, n_mfcc=13, n_mels=40, lifter=26)
keep_features(
    "mfcc/librosa, liftered and standardized",
    "preset = 'librosa', mfcc = 13, mels = 40, lifter = 26, standardize = true",
    ((liftered - liftered.mean()) / liftered.std())[None],
)

settings: dict[str, Any] = {"sr": 16000, "n_fft": 512, "hop_length": 400, "n_mels": 8, "power": 1}
magnitudes = librosa.feature.melspectrogram(y=np.pad(sound, (0, 4000)), **settings)
small = "preset = 'librosa', n_fft = 512, hop = 400, mels = 8, power = 1"
pcen_cases: list[tuple[str, str, int, dict[str, Any]]] = [
    ("defaults", "", 2**31, {}),
    (
        "for birds",
        "gain = 0.8, bias = 10, power = 0.25, time_constant = 0.06",
        2**31,
        {"gain": 0.8, "bias": 10, "power": 0.25, "time_constant": 0.06},
    ),
    ("no power", "power = 0, eps = 1e-3", 1, {"power": 0, "eps": 1e-3}),
    ("no bias", "bias = 0", 1, {"bias": 0}),
    (
        "from the first frame",
        "b = 0.025, start = 'first_frame'",
        1,
        {"b": 0.025, "zi": 0.975 * magnitudes[:, :1]},
    ),
]
for name, keys, scale, arguments in pcen_cases:
    keep_features(
        f"pcen/{name}",
        f"{small}, sample_scale = {scale}, log = 'pcen', pcen = {{ {keys} }}",
        librosa.pcen(magnitudes * scale, sr=16000, hop_length=400, **arguments)[None],
        1.25,
    )

keep_features(
    "decibels/power_to_db",
    f"{small}, db_multiplier = 10, top_db = inf",
    librosa.power_to_db(magnitudes, top_db=None)[None],
    1.25,
)
spectrogram = torchaudio.transforms.MelSpectrogram(n_mels=16, power=1)(tensor)[None]
for kind, keys in [("power", ""), ("magnitude", ", db_multiplier = 20")]:
    keep_features(
        f"decibels/AmplitudeToDB for {kind}",
        f"preset = 'torchaudio', mels = 16, power = 1{keys}",
        torchaudio.transforms.AmplitudeToDB(kind)(spectrogram),
    )

save_file(tensors, HERE / "speech.safetensors", recipes)
