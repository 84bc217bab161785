"""Writes a synthetic recording, and each stage's result for it in librosa and ONNX Runtime."""

from pathlib import Path

import librosa
import numpy as np
import onnxruntime
import soundfile
from safetensors.numpy import save_file

HERE = Path(__file__).parent
NETWORK = HERE.parents[2] / "harness/graph/tests/reference/current.onnx"

soundfile.write(HERE / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 4410), 22050)
audio, rate = librosa.load(HERE / "hiss.wav", sr=8000)
windows = audio.reshape(2, 1, 800)
mels = librosa.feature.melspectrogram(y=windows, sr=rate, n_fft=128, hop_length=70, n_mels=9)
features = np.stack([librosa.power_to_db(window) for window in mels])
(logits,) = onnxruntime.InferenceSession(NETWORK).run(None, {"input": features})
tensors = {"audio": audio, "input": features, "logits": logits}
save_file(
    {name: np.ascontiguousarray(x) for name, x in tensors.items()}, HERE / "stages.safetensors"
)
save_file({"input": np.ascontiguousarray(features)}, HERE / "input.safetensors")
