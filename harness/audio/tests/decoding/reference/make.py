"""Writes small synthetic recordings in each format, and what FFmpeg decodes them to.

Run it in this folder. `expected.json` holds each file's rate, its length and every 53rd sample of
the mean of its channels.
"""

import json
import subprocess
from pathlib import Path

import numpy as np

STEP = 53
SECONDS = 0.4
PICTURE = "-f lavfi -i color=s=16x16:r=10:d=0.4 -map 1:v -map 0:a -c:v mpeg4"
# A name, the rate, the channels, and FFmpeg's options.
ENCODED = [
    ("aac.m4a", 44100, 2, "-c:a aac -b:a 64k -aac_pns 0"),
    ("aac-96k.m4a", 96000, 1, "-c:a aac -b:a 64k -aac_pns 0 -movflags faststart"),
    ("aac.aac", 16000, 1, "-c:a aac -b:a 32k -aac_pns 0"),
    ("aac.mka", 16000, 1, "-c:a aac -b:a 32k -aac_pns 0"),
    ("alac.m4a", 8000, 2, "-c:a alac -sample_fmt s16p"),
    ("video.mp4", 16000, 1, f"{PICTURE} -c:a aac -b:a 32k -aac_pns 0"),
    ("fragments.mp4", 16000, 1, "-c:a aac -aac_pns 0 -movflags empty_moov -frag_duration 100000"),
    ("video.mov", 8000, 1, f"{PICTURE} -c:a pcm_s16le"),
    ("opus.opus", 48000, 2, "-c:a libopus -b:a 64k"),
    ("speech.opus", 16000, 1, "-c:a libopus -b:a 12k -application voip -page_duration 100000"),
    ("opus.webm", 48000, 1, "-c:a libopus -b:a 32k"),
    ("live.webm", 48000, 1, "-c:a libopus -b:a 32k -live 1 -cluster_time_limit 100"),
    ("opus.mp4", 48000, 1, "-c:a libopus -b:a 32k"),
    ("vorbis.webm", 8000, 1, "-c:a libvorbis"),
    ("flac.oga", 8000, 1, "-c:a flac -sample_fmt s16"),
    ("pcm.aiff", 8000, 2, "-c:a pcm_s16be"),
    ("float.aifc", 4000, 1, "-c:a pcm_f32be -f aiff"),
    ("pcm.caf", 4000, 1, "-c:a pcm_s24le"),
    ("alac.caf", 8000, 1, "-c:a alac -sample_fmt s16p"),
    ("layer2.mp2", 16000, 2, "-c:a mp2 -b:a 64k"),
    ("ima.wav", 8000, 2, "-c:a adpcm_ima_wav"),
    ("ms.wav", 8000, 1, "-c:a adpcm_ms"),
    ("mp3.wav", 16000, 1, "-c:a libmp3lame -b:a 32k"),
]


def sound(rate: int, channels: int, frames: int | None = None) -> np.ndarray:
    time = np.arange(frames or round(SECONDS * rate))[:, None] / rate
    return 0.4 * np.sin(2 * np.pi * (300 + 200 * np.arange(channels) + 900 * time) * time)


def ffmpeg(arguments: str, given: bytes = b"") -> bytes:
    command = ["ffmpeg", "-v", "error", "-y", *arguments.split()]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def encode(samples: np.ndarray, rate: int, options: str) -> bytes:
    source = f"-f f32le -ar {rate} -ac {samples.shape[1]} -i -"
    plain, _, name = options.rpartition(" ")
    return ffmpeg(f"{source} {plain} -bitexact {name}", samples.astype("<f4").tobytes())


def bare_mp3(samples: np.ndarray, options: str = "-b:a 64k") -> bytes:
    return encode(samples, 32000, f"{options} -write_xing 0 -id3v2_version 0 -f mp3 -")


def granules(frame: bytes) -> tuple[str, list[str], list[str]]:
    """As bits: a mono frame's reuse of scale factors, and each granule's description and data."""
    bits = "".join(f"{byte:08b}" for byte in frame[4:])
    sides, data = [bits[18:77], bits[77:136]], bits[136:]
    first, second = (int(side[:12], 2) for side in sides)
    return bits[14:18], sides, [data[:first], data[first : first + second]]


def unlike_block_types() -> bytes:
    """Joint stereo whose mid and side were encoded apart, so that only the side has short blocks."""
    steady, sudden = sound(32000, 1), sound(32000, 2)[:, 1:] / 2
    sudden[:6000] *= 0.01
    streams = [bare_mp3(samples, "-b:a 32k -reservoir 0") for samples in (steady, sudden)]
    data, unlike = b"", 0
    for start in range(0, len(streams[0]), 144):
        mid, side = (granules(stream[start : start + 144]) for stream in streams)
        unlike += start > 144 and mid[1][0][33] != side[1][0][33]
        parts = [channel[part][at] for part in (1, 2) for at in (0, 1) for channel in (mid, side)]
        bits = "0" * 12 + mid[0] + side[0] + "".join(parts)
        data += b"\xff\xfb\x58\x60" + int(bits.ljust(284 * 8, "0"), 2).to_bytes(284)
    assert unlike
    return data


def crc(data: bytes, polynomial: int, bits: int) -> bytes:
    value = 0
    for byte in data:
        value ^= byte << (bits - 8)
        for _ in range(8):
            value = (value << 1 ^ (polynomial if value >> (bits - 1) else 0)) % (1 << bits)
    return value.to_bytes(bits // 8)


def old_flac(sizes: list[int]) -> bytes:
    """Verbatim blocks of varying size, numbered by sample, without the flag that says so."""
    samples = (sound(8000, 1, sum(sizes))[:, 0] * 32767).astype(">i2")
    stream = (8000 << 44 | 15 << 36 | len(samples)).to_bytes(8)
    info = min(sizes).to_bytes(2) + max(sizes).to_bytes(2) + bytes(6) + stream + bytes(16)
    data, start = b"fLaC\x80\0\0\x22" + info, 0
    for size in sizes:
        header = b"\xff\xf8\x74\x08" + chr(start).encode() + (size - 1).to_bytes(2)
        frame = header + crc(header, 0x07, 8) + b"\x02" + samples[start : start + size].tobytes()
        data, start = data + frame + crc(frame, 0x8005, 16), start + size
    return data


def decoded(name: str) -> tuple[int, int, list[float]]:
    probe = "ffprobe -v error -select_streams a -show_entries stream=sample_rate -of csv=p=0"
    rate = int(subprocess.check_output([*probe.split(), name]).split(b",")[0])
    # FFmpeg's own Opus decoder resamples speech differently from the reference decoder.
    codec = "-request_sample_fmt flt -c:a libopus" if "opus" in name or "live" in name else ""
    mono = "-ac 1 -rematrix_maxval 1" if "then" in name else "-af aformat=flt,pan=mono|c0<c0+c1"
    samples = np.frombuffer(ffmpeg(f"{codec} -i {name} {mono} -f f32le -"), "<f4")
    return rate, len(samples), samples[::STEP].astype(float).round(6).tolist()


for name, rate, channels, options in ENCODED:
    encode(sound(rate, channels), rate, f"{options} {name}")
ffmpeg("-ss 0.15 -i aac.m4a -c copy -bitexact trimmed.m4a")
# Its last packet holds more padding than its first holds delay.
encode(sound(32000, 1, 5 * 1152 + 57), 32000, "-b:a 32k long-padding.mp3")
Path("mono-then-stereo.mp3").write_bytes(bare_mp3(sound(32000, 1)) + bare_mp3(sound(32000, 2)))
Path("block-types.mp3").write_bytes(unlike_block_types())
Path("old-blocks.flac").write_bytes(old_flac([300, 700, 200, 500]))

names = sorted(path.name for path in Path().iterdir() if path.suffix not in {".py", ".json"})
Path("expected.json").write_text(json.dumps({name: decoded(name) for name in names}) + "\n")
