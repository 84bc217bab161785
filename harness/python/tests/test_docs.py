"""The page for Python users and the notebook, as `bench init` writes them."""

import re
import shutil
from pathlib import Path

import chorus
import nbclient
import nbformat
import numpy as np
import pytest


@pytest.mark.filterwarnings("ignore::chorus.RunWarning")
def test_the_page_runs(starter):
    shutil.copytree(starter, ".", dirs_exist_ok=True)
    page = Path("docs/guides/python.md").read_text()
    *examples, script = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    for example in examples:
        exec(example, names)
    assert len(names["run"].results) > 10

    Path("card").mkdir()
    Path("card/model.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0])
    Path("card/model.py").write_text(script)
    np.save(
        "card/weights.npy", np.stack([np.arange(8001) < 4000, np.arange(8001) >= 4000], 1) / 1e3
    )
    for system in ["card", names["mine"]]:
        scores = chorus.load(system).predict(np.sin(np.arange(16000) / 10), sample_rate=16000)
        assert scores.low.item() > 0.99


def test_the_notebook_runs_and_shows_the_report(starter):
    notebook = nbformat.read(starter / "docs/guides/python.ipynb", as_version=4)
    slow = "import time\ndef slow(x):\n time.sleep(0.2)\n return x[:, :2]\n"
    slow += "chorus.load(chorus.Model(slow, labels=['a', 'b'], activation='sigmoid', "
    slow += "audio={'sample_rate': 8000}, windows={'seconds': 1})).predict_files('tones')"
    notebook.cells.append(nbformat.v4.new_code_cell(slow))
    shown = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, *rest):
            shown.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *rest)

    Client(notebook, timeout=300).execute()
    assert any(html.startswith("<iframe") and "Synthetic calls in noise" in html for html in shown)
    assert any("<progress" in html for html in shown)
    assert chorus.open("chorus-tour/run").results.value[0] > 0.8
