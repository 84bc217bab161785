"""Writes a synthetic recording, and what librosa, torchaudio and Kaldi make of it."""

from pathlib import Path

import kaldi_native_fbank as knf
import librosa
import numpy as np
import torch
import torchaudio
from safetensors.numpy import save_file

RATE = 12_000
time = np.arange(RATE * 6 // 5) / RATE
noise = np.random.default_rng(0).normal(size=time.size)
burst, call = (np.exp(-(((time - centre) / 0.08) ** 2)) for centre in (0.3, 0.9))
chirp = np.sin(2 * np.pi * (500 * time + 900 * time**2))
recording = (0.003 * noise + 0.05 * burst * noise + 0.4 * call * chirp).astype(np.float32)
sound = librosa.resample(recording, orig_sr=RATE, target_sr=8000, res_type="kaiser_fast")
halves = sound.reshape(2, -1)


def mel(y: np.ndarray, power: float = 2.0) -> np.ndarray:
    return librosa.feature.melspectrogram(
        y=y, sr=8000, n_fft=256, hop_length=93, n_mels=24, fmin=125, fmax=3800, power=power
    )


def kaldi(y: np.ndarray) -> np.ndarray:
    options = knf.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither = 8000, 0
    online = knf.OnlineFbank(options)
    online.accept_waveform(8000, (32768 * y).tolist())
    online.input_finished()
    return np.stack([online.get_frame(frame) for frame in range(online.num_frames_ready)])


decibels = [librosa.power_to_db(mel(half), ref=np.max, top_db=45) for half in halves]
transform = torchaudio.transforms.MelSpectrogram(8000, 400, 300, 100, n_mels=20, power=1)
peaks = halves / np.abs(halves).max(axis=1, keepdims=True)
tensors = {
    "recording": recording,
    "decibels": np.stack(decibels)[:, None] / 45 + 1,
    "offset": (transform(torch.from_numpy(peaks)) + 0.01).log().transpose(1, 2).numpy(),
    "kaldi": kaldi(sound)[None],
    "mfcc": librosa.feature.mfcc(S=librosa.power_to_db(mel(sound)), n_mfcc=13)[None],
    "pcen": librosa.pcen(mel(sound, power=1) * 2.0**31, sr=8000, hop_length=93)[None],
    "bins": np.abs(librosa.stft(halves[0], n_fft=64, hop_length=80))[None],
    "samples": ((halves[0] - halves[0].mean()) / halves[0].std())[None],
}
save_file(
    {name: np.ascontiguousarray(x, np.float32) for name, x in tensors.items()},
    Path(__file__).with_name("tensors.safetensors"),
)
