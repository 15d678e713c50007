"""A meter's own devices, found by leader clustering of its events' harmonics."""

from collections.abc import Collection
from itertools import count

import msgspec
import numpy as np

from wattprint.models.waveforms.harmonics.familiarity import coordinates, squared_distances
from wattprint.models.waveforms.harmonics.spectra import Spectra
from wattprint.models.waveforms.harmonics.sums import Library

_REACH, _RUNNING_REACH = 1.25, 2.5
"""How far an event may lie from its device, on the scale of ``familiarity``. A switch-off may lie
further from a device that is on, since a load changes as it runs."""
_MEMORY = 30
"""A device's signature is the mean of about this many of its latest events."""
_MAX_DEVICES = 300


class Device(msgspec.Struct, array_like=True):
    """A device's name, its number of events, and their mean row of ``Spectra.table``."""

    name: str
    events: int
    spectrum: list[float]


class Devices(msgspec.Struct, dict=True):
    """The devices that one meter has shown, in the order of their first events."""

    devices: list[Device] = []

    def name(
        self, spectrum: np.ndarray, kind: str, running: Collection[str], kept: Collection[str]
    ) -> str:
        """Return the name of an event's device, which is a new one if no other is like it.

        Args:
            spectrum: The event's row of ``Spectra.table``.
            kind: The name for a new device. A number is added if it is taken.
            running: The devices that are on, if the event is a switch-off.
            kept: The devices that the user has named, which are never forgotten.
        """
        if self.devices:
            squares = squared_distances(Spectra.from_table(spectrum[None]), self._places())[0]
            reach = [_RUNNING_REACH if d.name in running else _REACH for d in self.devices]
            if (distances := np.sqrt(squares) / reach).min() < 1:
                device = self.devices[nearest := int(distances.argmin())]
                device.events += 1
                if squares[nearest] < _REACH**2:
                    mean = np.array(device.spectrum)
                    mean += (spectrum - mean) / min(device.events, _MEMORY)
                    device.spectrum = mean.tolist()
                    self._places()[nearest] = coordinates(Spectra.from_table(mean[None]))
                return device.name
        names = {device.name for device in self.devices}
        if len(self.devices) >= _MAX_DEVICES:
            self.devices.remove(min(self.devices, key=lambda d: (d.name in kept, d.events)))
        name = next(n for k in count(1) if (n := f"{kind}_{k}" if k > 1 else kind) not in names)
        self.devices.append(Device(name, 1, spectrum.tolist()))
        self.__dict__.clear()
        return name

    def library(self) -> Library | None:
        """Return the devices that have switched more than once, if any have."""
        if not (repeated := [device for device in self.devices if device.events > 1]):
            return None
        return Library.of([(device.name, np.array([device.spectrum])) for device in repeated])

    def _places(self) -> np.ndarray:
        """Return the devices' coordinates, which are cached but not saved."""
        if "places" not in self.__dict__:
            table = np.array([device.spectrum for device in self.devices])
            self.__dict__["places"] = coordinates(Spectra.from_table(table))
        return self.__dict__["places"]
