"""Readers for users' files, and the simulator. None of it needs Beam."""

from wattprint.data.discovery import discover
from wattprint.data.labelled import load_power
from wattprint.data.labelled_waveforms import Signatures, load_signatures
from wattprint.data.options import ReadOptions
from wattprint.data.simulator import Home
from wattprint.data.waveforms import read_waveform

__all__ = [
    "Home",
    "ReadOptions",
    "Signatures",
    "discover",
    "load_power",
    "load_signatures",
    "read_waveform",
]
