"""Writing a figure where the user asks."""

from pathlib import Path
from typing import Any

from wattprint.schemas import InputError


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: the picture's name must end in .png, .svg or .pdf")


def save_picture(figure: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
