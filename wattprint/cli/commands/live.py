"""The commands stream, notify, replay and demo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from wattprint.cli.errors import plain_errors
from wattprint.cli.options import (
    Brokers,
    ConsumerGroup,
    KafkaConfig,
    MetricsHost,
    MetricsPort,
    ModelClasses,
    Models,
    Results,
    SitePath,
    TopicPrefix,
    Topics,
    chosen_models,
    topic_names,
)
from wattprint.cli.reading import reads_files
from wattprint.runners.memory import conserve_memory

if TYPE_CHECKING:
    from wattprint.data import ReadOptions

_NOTIFY = "WATTPRINT_NOTIFY"


def stream(
    context: typer.Context,
    out: Results,
    brokers: Annotated[
        str | None, Option(metavar="HOSTS", help="Kafka's host:port, with commas between several.")
    ] = None,
    mqtt: Annotated[
        str | None, Option(metavar="HOST", help="An MQTT broker: HOST[:PORT] or mqtts://HOST.")
    ] = None,
    model: Models = None,
    method: ModelClasses = None,
    site: SitePath = None,
    mapping: Annotated[
        str | None, Option(metavar="FILE", help="TOML: where your own messages have the power.")
    ] = None,
    notify: Annotated[
        list[str] | None,
        Option(metavar="URL", envvar=_NOTIFY, help="Where to push alerts. Repeatable."),
    ] = None,
    until_idle: Annotated[
        float | None, Option(metavar="SECONDS", help="Flush and end after this much quiet.")
    ] = None,
    lateness: Annotated[
        float, Option(metavar="SECONDS", help="How far a reading may lag its meter's latest.")
    ] = 600,
    waveform_lateness: Annotated[
        float, Option(metavar="SECONDS", help="How long to wait for a missing frame.")
    ] = 30,
    roll: Annotated[
        float | None,
        Option(metavar="SECONDS", help="How often files are written. Default: 120, for MQTT 600."),
    ] = None,
    early: Annotated[bool, Option(help="Send a first estimate before the final one.")] = True,
    readers: Annotated[int, Option(metavar="N", help="Kafka readers, on a cluster.")] = 2,
    topic_prefix: TopicPrefix = "wattprint",
    kafka_config: KafkaConfig = None,
    topic: Topics = None,
    consumer_group: ConsumerGroup = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
    mqtt_config: Annotated[
        str | None, Option(metavar="FILE", help="MQTT's account and certificates, as TOML.")
    ] = None,
    discovery_prefix: Annotated[
        str, Option(metavar="NAME", help="Home Assistant's prefix in MQTT, or '' for no entities.")
    ] = "homeassistant",
) -> None:
    """Run the pipeline on live messages, from Kafka (--brokers) or MQTT (--mqtt).

    With MQTT, it reads the topics that --mapping names, and watts on wattprint/power/METER. Home
    Assistant finds the results by itself.

    With Kafka, it reads wattprint.power and wattprint.waveforms, and sends to wattprint.estimates,
    .events and .alerts. Missing topics are created. A power message has the meter's name as its
    key, and a value such as:

    \b
    {"version": 1, "time": 1704067200, "mains": 312.5}

    Results also go as Parquet to DIR, which `wattprint report DIR` shows.

    A first estimate comes within a minute. The final one trails a meter by the model's look-ahead
    and the lateness, which by default is about 90 minutes.

    It runs here, on one core: Ctrl-C stops it, and the same command goes on from there. For a
    cluster, add Beam's own options, such as --runner.
    """
    if mqtt:
        conserve_memory()
    with plain_errors():
        from wattprint.cli.live import run_stream
        from wattprint.pipelines import Kafka, Mqtt, StreamOptions
        from wattprint.pipelines.live.job import MQTT_OPTIONS
        from wattprint.schemas import WattprintError

        if brokers and not (mqtt or mqtt_config):
            broker: Kafka | Mqtt = Kafka(
                brokers, topic_prefix, kafka_config, topic_names(topic), consumer_group
            )
        elif mqtt and not (brokers or kafka_config or topic or consumer_group):
            broker = Mqtt(mqtt, topic_prefix, mqtt_config, discovery_prefix)
        else:
            raise WattprintError("give either --mqtt or Kafka's --brokers, and only its options")
        roll_s = (MQTT_OPTIONS if mqtt else StreamOptions()).roll_s if roll is None else roll
        options = StreamOptions(
            until_idle,
            lateness,
            waveform_lateness,
            roll_s,
            readers,
            metrics_port,
            metrics_host,
            early,
        )
        models = chosen_models(model, method)
        run_stream(
            broker, models, out, options, context.args, site, mapping=mapping, notify=notify or []
        )


def notify(
    urls: Annotated[list[str], Argument(metavar="URL", envvar=_NOTIFY, hidden=True)],
    follow: Annotated[
        str | None,
        Option(metavar="DIR", help="Push the alerts of the stream into DIR, and no test."),
    ] = None,
) -> None:
    """Send a test message to each URL, as `stream --notify` would send an alert.

    An http or https URL gets JSON by POST. Any other is one of Apprise's, such as ntfys://TOPIC or
    mailtos://USER:PASSWORD@DOMAIN. The URLs may also be in WATTPRINT_NOTIFY, with spaces between.
    """
    with plain_errors():
        from wattprint.cli import notify as command

        command.follow(urls, follow) if follow else command.send_test(urls)


@reads_files
def replay(
    brokers: Brokers,
    data: Annotated[list[str] | None, Argument(metavar="DATA", hidden=True)] = None,
    speed: Annotated[
        float | None, Option(metavar="X", help="Times real time. Default: as fast as can be.")
    ] = None,
    simulate: Annotated[
        int, Option(min=0, metavar="HOMES", help="Publish a day of this many simulated homes.")
    ] = 0,
    topic_prefix: TopicPrefix = "wattprint",
    kafka_config: KafkaConfig = None,
    topic: Topics = None,
    *,
    options: ReadOptions,
) -> None:
    """Publish files or simulated homes to Kafka, for `stream`.

    DATA is files, folders or globs, as for `backfill`. With none, give --simulate.
    """
    from wattprint.cli.live import run_replay
    from wattprint.pipelines import Kafka

    kafka = Kafka(brokers, topic_prefix, kafka_config, topic_names(topic))
    run_replay(data or [], kafka, speed, options, simulate)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="For data, models and results.")] = Path(
        "wattprint-demo"
    ),
    live: Annotated[
        bool, Option("--live", help="Stream the home, with a report that keeps up.")
    ] = False,
) -> None:
    """Try it all on a simulated home with a battery."""
    with plain_errors():
        if live:
            from wattprint.cli.live_demo import run_live_demo

            run_live_demo(out)
        else:
            from wattprint.cli.demo import run_demo

            run_demo(out)
