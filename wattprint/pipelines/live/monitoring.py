"""A stream's figures, served for Prometheus."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from wattprint.pipelines.live.job import OnStatus, Status
from wattprint.schemas import WattprintError

Figures = Mapping[str, float]
"""Values by their names in ``_MEANINGS``."""

_MEANINGS = {
    "messages_total": "Messages read.",
    "estimates_total": "Intervals estimated, over all meters.",
    "events_total": "Switching events found.",
    "alerts_total": "Alerts raised.",
    "rejects_total": "Pieces of input that could not be used.",
    "model_seconds_total": "Time spent in the models.",
    "lag_messages": "Messages yet to be read.",
    "connected": "1 if the broker answers, or on a cluster if Flink is running the job.",
    "meters": "Meters in memory.",
    "last_poll_timestamp_seconds": "When the stream last asked for messages.",
    "restarts_total": "Times that Flink has restarted the job.",
    "last_checkpoint_timestamp_seconds": "When Flink last completed a checkpoint.",
}


class _Collector:
    def __init__(self, figures: Callable[[], Figures]) -> None:
        self.figures = figures

    def collect(self) -> Iterator[Metric]:
        for name, value in self.figures().items():
            family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            yield family(f"wattprint_{name}", _MEANINGS[name], value)


@contextlib.contextmanager
def serving(host: str, port: int | None, figures: Callable[[], Figures]) -> Iterator[None]:
    """Serve what ``figures`` returns at each request, if there is a port."""
    if port is None:
        yield
        return
    registry = prometheus_client.CollectorRegistry()
    registry.register(_Collector(figures))
    prometheus_client.ProcessCollector(registry=registry)
    try:
        server, _ = prometheus_client.start_http_server(port, host, registry)
    except (OSError, OverflowError, UnicodeError) as error:
        raise WattprintError(f"--metrics-port: cannot listen on {host}:{port}: {error}") from None
    with server:
        try:
            yield
        finally:
            server.shutdown()


@contextlib.contextmanager
def serving_status(host: str, port: int | None, on_status: OnStatus) -> Iterator[OnStatus]:
    """Serve a local stream's latest status. Gives a function to use for ``on_status``."""
    latest = [(Status(connected=False), time.time())]

    def take(status: Status) -> None:
        latest[0] = status, time.time()
        on_status(status)

    with serving(host, port, lambda: _figures_of(*latest[0])):
        yield take


def _figures_of(status: Status, time_s: float) -> Figures:
    return {
        "messages_total": status.messages,
        "estimates_total": status.estimates,
        "events_total": status.events,
        "alerts_total": status.alerts,
        "rejects_total": status.rejects,
        "model_seconds_total": status.metrics.get("model_microseconds", 0) / 1e6,
        "lag_messages": status.lag,
        "connected": int(status.connected),
        "meters": status.meters,
        "last_poll_timestamp_seconds": time_s,
    }
