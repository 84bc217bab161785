"""Writes patches.safetensors: what librosa keeps of sound.wav, and patches of its spectrograms.

Each tensor's recipe, a model card or a list of settings, is in the file's metadata.
"""

from pathlib import Path
from typing import Any

import librosa
import numpy as np
import soundfile
from safetensors.numpy import save_file

HERE = Path(__file__).parent
THINNING = 23

sound, _ = soundfile.read(HERE / "sound.wav", dtype="float32")
tensors: dict[str, np.ndarray] = {}
recipes: dict[str, str] = {}


def keep(name: str, recipe: str, values: np.ndarray) -> None:
    tensors[name], recipes[name] = np.ascontiguousarray(values, np.float32), recipe


def trimmed(samples: np.ndarray, db: float, block: int) -> np.ndarray:
    loud = librosa.effects.split(samples, top_db=db, frame_length=block, hop_length=block)
    return np.concatenate([samples[start:end] for start, end in loud])


# Powers of two scale samples exactly.
bursts = [0, 0, 1, 2**-12, 0, 2**-12, 2**-12, 2**-8, 2**-8, 0, 0, 0, 1, 0, 0, 2**-4]
for name, gains, block in [
    ("even blocks that divide the sound", bursts, 800),
    ("odd blocks that divide the sound", bursts, 125),
    ("a last block that is short", bursts, 1501),
    ("sound near librosa's floor", [gain * 2**-10 for gain in bursts], 800),
]:
    values = trimmed(sound * np.repeat(gains, 1000).astype(np.float32), 60, block)
    audio = f"trim_db = 60, trim_method = 'librosa', trim_block_seconds = {block / 16000}"
    recipe = f"gains = {gains}\nlength = {len(values)}\naudio = {{ sample_rate = 16000, {audio} }}"
    keep(f"trim/{name}", recipe, values[THINNING::THINNING])


def mel(samples: np.ndarray, hop: int, **settings: Any) -> np.ndarray:
    return librosa.feature.melspectrogram(
        y=samples, sr=16000, n_fft=256, hop_length=hop, n_mels=6, **settings
    )


def keep_patches(
    name: str, card: tuple[str, str, str], whole: np.ndarray, frames: int, starts: Any
) -> None:
    audio, windows, features = card
    recipe = f"""audio = {{ sample_rate = 16000, {audio} }}
windows = {{ frames = {frames}, {windows} }}
features = {{ preset = "librosa", n_fft = 256, mels = 6, {features} }}"""
    keep(f"patches/{name}", recipe, np.stack([whole[None, :, at : at + frames] for at in starts]))


# As STMicroelectronics' models take them.
loud = trimmed(sound, 2, 400)
assert len(loud) < 0.9 * len(sound)
db = librosa.power_to_db(mel(np.tile(loud, -(-24000 // len(loud))), 80), ref=np.max, top_db=25)
keep_patches(
    "trimmed, repeated and relative to the maximum",
    (
        "trim_db = 2, trim_method = 'librosa', trim_block_seconds = 0.025, repeat_to_seconds = 1.5",
        "hop_frames = 38, tail = 'drop'",
        "hop = 80, db_ref = 'max', top_db = 25",
    ),
    db,
    50,
    range(0, db.shape[1] - 49, 38),
)

db = librosa.power_to_db(mel(sound, 50, pad_mode="reflect"), top_db=20)
keep_patches(
    "standardized, with an aligned tail",
    ("", "hop_frames = 110", "hop = 50, pad_mode = 'reflect', top_db = 20, standardize = true"),
    (db - db.mean()) / db.std(),
    40,
    [0, 110, 220, 281],
)

mfcc = librosa.feature.mfcc(S=librosa.power_to_db(mel(sound, 100, center=False)), n_mfcc=4)
keep_patches(
    "a count of MFCCs, stretched",
    ("", "count = 4", "hop = 100, center = false, mfcc = 4, min_max = true"),
    (mfcc - mfcc.min()) / np.ptp(mfcc),
    30,
    [0, 42, 85, 128],
)

pcen = librosa.pcen(mel(librosa.util.normalize(sound), 40, power=1), sr=16000, hop_length=40)
keep_patches(
    "PCEN remembers earlier patches",
    (
        "",
        "hop_frames = 120, tail = 'drop', normalize = 'peak'",
        "hop = 40, power = 1, log = 'pcen'",
    ),
    pcen,
    20,
    [0, 120, 240, 360],
)

power = mel((sound - sound.mean()) / sound.std(), 400)
keep_patches(
    "a tail of silence",
    ("", "tail = 'pad', normalize = 'standardize'", "hop = 400"),
    librosa.power_to_db(np.pad(power, [(0, 0), (0, 19)])),
    30,
    [0, 30],
)
keep_patches(
    "a short clip, then zero features",
    ("", "", "hop = 400, pad = 'frames'"),
    np.pad(librosa.power_to_db(mel(sound, 400)), [(0, 0), (0, 9)]),
    50,
    [0],
)

save_file(tensors, HERE / "patches.safetensors", recipes)
