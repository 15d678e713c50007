"""Pictures for people."""

from wattprint.report.atoms import plot_atoms

__all__ = ["plot_atoms"]
