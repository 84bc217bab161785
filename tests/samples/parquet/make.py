"""Writes the Parquet samples, with Hugging Face's `datasets` and PyArrow. The sounds are synthetic.

Sound N is a WAV file of 40 * N + 200 samples at 500 Hz, so its length tells which one it is.
"""

import datetime
import decimal
import io
import wave
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
LABEL = datasets.ClassLabel(names=["owl", "bat", 'frog, "green"'])


def sound(number, name):
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((1, 2, 500, 0, "NONE", ""))
        rng = np.random.default_rng(number)
        file.writeframes(rng.integers(-9000, 9000, 40 * number + 200, dtype=np.int16).tobytes())
    return {"bytes": stream.getvalue(), "path": name}


def save(path, columns, label=LABEL):
    data = datasets.Dataset.from_dict(columns)
    data = data.cast_column("audio", datasets.Audio()).cast_column("label", label)
    (HERE / path).parent.mkdir(parents=True, exist_ok=True)
    data.to_parquet(HERE / path, batch_size=2)


sounds = [sound(0, "a.wav"), sound(1, "b.wav"), sound(2, "c.wav")]
save("hub/data/train-00000-of-00001.parquet", {"audio": sounds, "label": [0, 1, 2]})
# As in many datasets on the Hub, these rows' names tell nothing apart.
sounds = [sound(3, "audio.wav"), sound(4, None)]
save("hub/data/test-00000-of-00002.parquet", {"audio": sounds, "label": [1, 0]})
save("hub/data/test-00001-of-00002.parquet", {"audio": [sound(5, "audio.wav")], "label": [2]})

columns = {"audio": [sound(0, "a.wav"), sound(1, "b.wav")], "label": [[2, 0], []]}
save("lists.parquet", columns, datasets.Sequence(LABEL))
save("withheld.parquet", {"audio": [sound(0, "a.wav")], "label": [-1]})

types = {
    "file": ["a.wav", "b.wav"],
    "owl": pa.array([1, 0], pa.int8()),
    "bat": pa.array([False, True]),
    "site": pa.array(["pond", "wood"]).dictionary_encode(),
    "day": [datetime.date(2020, 5, 17), None],
    "time": [datetime.datetime(2020, 5, 17, 4, 30), None],
    "gain": [decimal.Decimal("1.05"), decimal.Decimal("-0.050")],
    "length": [datetime.timedelta(seconds=0.5), datetime.timedelta(minutes=2)],
    "rating": pa.array(np.array([2.5, 4], np.float16)),
    "place": [{"lat": 1}, None],
    "notes": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32())),
    "empty": pa.nulls(2),
}
pq.write_table(pa.table(types), HERE / "types.parquet", row_group_size=1)
