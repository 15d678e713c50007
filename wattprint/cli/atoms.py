"""``atoms``."""

from collections.abc import Sequence
from pathlib import Path

from wattprint.cli.storage import storage_for
from wattprint.cli.terminal import say
from wattprint.models import Disaggregator, load_model
from wattprint.report import plot_atoms
from wattprint.schemas import InputError, ModelError


def run_atoms(folder: str, out: Path, appliances: Sequence[str]) -> None:
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{out}: the picture's name must end in .png, .svg or .pdf")
    model = load_model(folder, storage_for(folder))
    if not isinstance(model, Disaggregator):
        raise ModelError(f"{folder} is for waveforms, and only models for power have atoms")
    figure = plot_atoms(model, *appliances)
    out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(out)
    say(f"Wrote {out}")
