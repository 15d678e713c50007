import pytest

from wattprint.data import discover
from wattprint.schemas import InputError


@pytest.fixture
def root(tmp_path):
    for name in ("a/meter.csv", "b/meter.csv", "b/v1.2 [new].csv", "b/notes.md", "b/.hidden.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("time,mains\n0,1\n")
    return tmp_path


@pytest.mark.parametrize(
    ("paths", "meters"),
    [
        (["a/meter.csv"], ["meter"]),
        (["a", "a/../a/meter.csv"], ["meter"]),
        (["."], ["a/meter", "b/meter", "v1.2 [new]"]),
        (["*/m*.csv"], ["a/meter", "b/meter"]),
        (["[b]"], ["meter", "v1.2 [new]"]),
        (["b/v1.2 [new].csv"], ["v1.2 [new]"]),
    ],
)
def test_each_file_is_one_meter(root, paths, meters):
    assert [file.meter for file in discover([root / path for path in paths]).power] == meters


def test_nothing_to_read(root):
    with pytest.raises(InputError, match="no such file"):
        discover(root / "c")
    with pytest.raises(InputError, match="found no data"):
        discover(root / "b/*.md")
