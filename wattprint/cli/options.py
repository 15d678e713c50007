"""The arguments and options that several commands share."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from collections.abc import Sequence

    from wattprint.models import Model

# Typer would list an argument with its Python type, so the commands' own texts describe them.
Data = Annotated[list[str], Argument(metavar="DATA", hidden=True)]
Interval = Annotated[
    int | None,
    Option(min=1, metavar="SECONDS", help="The grid for power. Default: 60, more for coarse data."),
]
LookAhead = Annotated[
    float | None,
    Option(min=0, max=1440, metavar="MINUTES", help="How long an estimate may wait. Default: 30."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the method. Repeatable."),
]
Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="MODEL",
        help="From `train`: one for power, one for waveforms, or both. Default: built-in models.",
    ),
]
ModelClasses = Annotated[
    list[str] | None,
    Option(
        "--method",
        metavar="MODULE:CLASS",
        help="The class of a --model that is neither built in nor installed. Repeatable.",
    ),
]
SitePath = Annotated[
    str | None, Option(metavar="FILE", help="TOML: battery limits, appliances, the tariff.")
]
Results = Annotated[str, Option(metavar="DIR", help="The folder for the results.")]
Brokers = Annotated[str, Option(metavar="HOSTS", help="host:port, with commas between several.")]
TopicPrefix = Annotated[str, Option(metavar="NAME", help="Topics are NAME.power and so on.")]
Topics = Annotated[
    list[str] | None,
    Option(metavar="ROLE=NAME", help="Another name for a topic, as in power=readings. Repeatable."),
]
ConsumerGroup = Annotated[
    str | None, Option(metavar="NAME", help="For lag monitors. Default: PREFIX.stream.")
]
MetricsPort = Annotated[
    int | None, Option(min=1, max=65_535, metavar="N", help="Serve metrics for Prometheus.")
]
MetricsHost = Annotated[str, Option(metavar="ADDRESS", help="Where to serve the metrics.")]
KafkaConfig = Annotated[str | None, Option(metavar="FILE", help="TLS and SASL settings, as TOML.")]


def chosen_models(folders: list[str] | None, methods: list[str] | None) -> Sequence[Model | str]:
    """Return the models for a pipeline. It loads folders itself, unless they need a named class."""
    if not methods:
        return folders or []
    from wattprint.cli.choice import MethodChoice

    return MethodChoice(methods).load(folders or [])


def topic_names(pairs: list[str] | None) -> dict[str, str]:
    """Return each topic's name by its role, given the values of ``--topic``."""
    from wattprint.schemas import WattprintError

    if unpaired := [pair for pair in pairs or () if "=" not in pair]:
        raise WattprintError(f"--topic must be ROLE=NAME, such as power={unpaired[0]}")
    split = (pair.split("=", 1) for pair in pairs or ())
    return {role.strip().lower(): name.strip() for role, name in split}
