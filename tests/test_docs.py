import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["estimates"].shape == (7200, 8)
    assert sum(names["summary"].events.values()) == 64
