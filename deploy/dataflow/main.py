"""The Flex Template's entry point: its parameters become the options of ``wattprint stream``."""

import sys
from collections.abc import Iterator

from wattprint import cli

_RENAMED = {
    "--power_model": "--model",
    "--waveform_model": "--model",
    "--topic_prefix": "--topic-prefix",
    "--topics": "--topic",
    "--consumer_group": "--consumer-group",
    "--kafka_config": "--kafka-config",
    "--waveform_lateness": "--waveform-lateness",
}


def command(parameters: list[str]) -> Iterator[str]:
    yield from ["stream", "--sdk_location=container"]
    for parameter in parameters:
        name, sign, value = parameter.partition("=")
        for part in value.split(";") if name == "--topics" else [value]:
            yield _RENAMED.get(name, name) + sign + part


if __name__ == "__main__":
    sys.argv[1:] = command(sys.argv[1:])
    cli.main()
