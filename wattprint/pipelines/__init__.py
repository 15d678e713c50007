"""Whole jobs: from files to a model, from files or a broker to results, and from files to Kafka.

Each name is imported when it is first used, so that ``train`` does not wait for Beam to load.
"""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wattprint.io.kafka import Kafka as Kafka
    from wattprint.io.mapping import Reading as Reading
    from wattprint.io.mqtt import Mqtt as Mqtt
    from wattprint.pipelines.backfill import backfill as backfill
    from wattprint.pipelines.live.job import Status as Status
    from wattprint.pipelines.live.job import StreamOptions as StreamOptions
    from wattprint.pipelines.replay import Replayed as Replayed
    from wattprint.pipelines.replay import replay as replay
    from wattprint.pipelines.stream import stream as stream
    from wattprint.pipelines.summary import Summary as Summary
    from wattprint.pipelines.train import Trained as Trained
    from wattprint.pipelines.train import train as train

_MODULES = {
    "Kafka": "wattprint.io.kafka",
    "Mqtt": "wattprint.io.mqtt",
    "Reading": "wattprint.io.mapping",
    "Replayed": "wattprint.pipelines.replay",
    "Status": "wattprint.pipelines.live.job",
    "StreamOptions": "wattprint.pipelines.live.job",
    "Summary": "wattprint.pipelines.summary",
    "Trained": "wattprint.pipelines.train",
    "backfill": "wattprint.pipelines.backfill",
    "replay": "wattprint.pipelines.replay",
    "stream": "wattprint.pipelines.stream",
    "train": "wattprint.pipelines.train",
}
__all__ = list(_MODULES)


class _LazyPackage(ModuleType):
    # A module-level __getattr__ would not do: importing the submodule ``train`` sets the package's
    # attribute of that name, which would then hide the function.
    def __getattribute__(self, name: str) -> Any:
        if name in _MODULES:
            return getattr(importlib.import_module(_MODULES[name]), name)
        return super().__getattribute__(name)


sys.modules[__name__].__class__ = _LazyPackage
