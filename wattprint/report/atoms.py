"""A sheet of a disaggregator's atoms."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from wattprint.models import Disaggregator
from wattprint.report.labels import label_row
from wattprint.schemas import ModelError

_COLUMNS = 8


def plot_atoms(model: Disaggregator, *appliances: str) -> Figure:
    """A row with the first eight atoms of each appliance, or all atoms of those that are named."""
    check_is_fitted(model)
    atoms = dict(zip(model.appliances_, model.atoms(), strict=True))
    spellings = model.spellings()
    for name in appliances:
        if name.casefold() not in spellings:
            raise ModelError(f"the model has no {name}; it knows: {', '.join(atoms)}")
    rows = [
        (name, atoms[name][first : first + _COLUMNS])
        for name in [spellings[name.casefold()] for name in appliances] or atoms
        for first in range(0, len(atoms[name]), _COLUMNS)[: None if appliances else 1]
    ]
    if not rows:
        raise ModelError("the model was trained with no atoms")
    figure = Figure(figsize=(12, 0.6 + 1.2 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), _COLUMNS, sharex=True, sharey="row", squeeze=False)
    for (name, own), panels in zip(rows, grid, strict=True):
        label_row(panels[0], name)
        for panel, atom in zip(panels, own, strict=False):
            panel.stairs(atom, np.arange(len(atom) + 1) * model.interval_s / 60, fill=True)
            panel.spines[["top", "right"]].set_visible(False)
        for panel in panels[len(own) :]:
            panel.set_axis_off()
    figure.supxlabel("minutes")
    figure.supylabel("watts")
    return figure
