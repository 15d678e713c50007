"""Pictures for people."""

from wattprint.report.atoms import plot_atoms
from wattprint.report.images import plot_images

__all__ = ["plot_atoms", "plot_images"]
