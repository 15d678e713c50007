"""Users' names in pictures."""

from typing import Any

from matplotlib.axes import Axes


def label_row(panel: Axes, name: str, **style: Any) -> None:
    panel.set_ylabel("".join(filter(str.isprintable, name))[:24], parse_math=False, **style)
