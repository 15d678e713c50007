"""A picture of a disaggregator's atoms: the shapes by which it knows each appliance."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from wattprint.models import Disaggregator
from wattprint.report.labels import label_row
from wattprint.schemas import ModelError

_COLUMNS = 8


def plot_atoms(model: Disaggregator, *appliances: str) -> Figure:
    """Plot a fitted model's atoms, as watts over minutes, with eight in a row.

    Args:
        model: A fitted ``stepnet``, ``bats`` or ``ddsc`` model.
        appliances: The appliances for which to show all atoms. If none is named, every appliance
            gets one row with its first eight.

    Raises:
        ModelError: If the model has no atoms, or lacks one of the appliances.
    """
    check_is_fitted(model)
    atoms = dict(zip(model.appliances_, model.atoms(), strict=False))
    spellings = {name.casefold(): name for name in atoms}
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
    for (name, row_atoms), panels in zip(rows, grid, strict=True):
        label_row(panels[0], name)
        for panel, atom in zip(panels, row_atoms, strict=False):
            panel.stairs(atom, np.arange(len(atom) + 1) * model.interval_s / 60, fill=True)
            panel.spines[["top", "right"]].set_visible(False)
        for panel in panels[len(row_atoms) :]:
            panel.set_axis_off()
    figure.supxlabel("minutes")
    figure.supylabel("watts")
    return figure
