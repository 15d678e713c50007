"""Where the topics are, and how to sign in to them."""

import contextlib
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import kafka
from kafka import errors

from wattprint.io.kafka.security import security_settings
from wattprint.schemas import WattprintError
from wattprint.schemas.messages import MAX_FRAME_BYTES
from wattprint.schemas.storage import LOCAL, Storage

PARTITIONS = 6
ROLES = "power", "waveforms", "estimates", "events", "alerts"
"""What the topics are for, which is also the end of each one's usual name."""

_CONNECT_MS = 10_000
_CLIENT_LOG = logging.getLogger("kafka")


class _FailedAttempts(logging.Handler):
    """kafka-python only logs why it cannot connect, and then raises a timeout."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection") and isinstance(record.args, tuple):
            error = record.args[1]
            # A broker that refuses a password also hangs up, and either may be seen first.
            if not self.cause or not getattr(error, "retriable", False):
                self.cause = str(error)


@dataclass(frozen=True)
class Kafka:
    """Where the brokers and topics are.

    It holds no secret, so it can travel in a job's graph. Each process that connects reads
    ``config_file``, and its own ``WATTPRINT_KAFKA_*`` variables, which take precedence.

    Attributes:
        brokers: ``host:port``, with commas between several.
        topic_prefix: The topics are ``PREFIX.power``, ``PREFIX.alerts`` and so on.
        config_file: A TOML file of settings for TLS and SASL.
        topics: Other names for any of the topics, such as ``{"power": "acme.readings"}``.
        consumer_group: The group under which lag monitors find a stream's offsets. The default is
            ``PREFIX.stream``.
    """

    brokers: str
    topic_prefix: str = "wattprint"
    config_file: str | None = None
    topics: Mapping[str, str] = field(default_factory=dict, hash=False)
    consumer_group: str | None = None

    def __post_init__(self) -> None:
        for host in self._hosts():
            parts = re.fullmatch(r"(?:[\w.-]+|\[[\w:.]+\])(?::(\d{1,5}))?", host)
            if not parts or int(parts[1] or 0) > 65_535:
                raise WattprintError("--brokers must be host:port, with commas between several")
        names = [("--topic-prefix", self.topic_prefix, 200), ("--consumer-group", self.group, 249)]
        for option, name, most in names + [("--topic", name, 249) for name in self.topics.values()]:
            if not re.fullmatch(rf"[A-Za-z0-9._-]{{1,{most}}}", name):
                raise WattprintError(
                    f"{option} may hold only letters, digits, '.', '_' and '-', and up to {most}"
                )
        if unknown := sorted(set(self.topics) - set(ROLES)):
            raise WattprintError(f"--topic: {unknown[0]} is none of {', '.join(ROLES)}")
        topics = [self.topic(role) for role in ROLES]
        if shared := [topic for topic in topics if topics.count(topic) > 1]:
            raise WattprintError(f"--topic: {shared[0]} cannot serve as two of the topics")

    @property
    def group(self) -> str:
        """The name of the consumer group."""
        return self.consumer_group or f"{self.topic_prefix}.stream"

    def topic(self, role: str) -> str:
        """Return the name of the topic for one of ``ROLES``."""
        return self.topics.get(role, f"{self.topic_prefix}.{role}")

    def settings(self, storage: Storage = LOCAL) -> dict[str, Any]:
        """Return the settings for any of kafka-python's clients."""
        if security := security_settings(self.config_file, storage):
            # At debug level, kafka-python logs its settings and all that it sends, secrets too.
            _CLIENT_LOG.setLevel(max(_CLIENT_LOG.level, logging.WARNING))
        return security | {
            "bootstrap_servers": self._hosts(),
            "client_id": "wattprint",
            "bootstrap_timeout_ms": _CONNECT_MS,
            "reconnect_backoff_max_ms": 2000,
        }

    @contextlib.contextmanager
    def admin(self, storage: Storage = LOCAL) -> Iterator[Any]:
        """Give an administrative client, whose errors become plain ones."""
        with (
            self.plain_errors(),
            contextlib.closing(kafka.KafkaAdminClient(**self.settings(storage))) as admin,
        ):
            yield admin

    def ensure_topics(
        self,
        topics: Sequence[str],
        storage: Storage = LOCAL,
        on_created: Callable[[str], None] = lambda topic: None,
    ) -> dict[str, str]:
        """Create those that are missing. Returns each topic's id."""
        # A broker's default limit leaves no room for a key beside the largest frame.
        configs = {self.topic("waveforms"): {"max.message.bytes": str(2 * MAX_FRAME_BYTES)}}
        with self.admin(storage) as admin:
            for topic in sorted(set(topics) - set(admin.list_topics())):
                settings = {"num_partitions": PARTITIONS, "configs": configs.get(topic, {})}
                try:
                    admin.create_topics({topic: settings})
                    on_created(topic)
                except errors.TopicAlreadyExistsError:
                    pass
                except errors.TopicAuthorizationFailedError:
                    raise WattprintError(
                        f"Kafka at {self.brokers}: this account sees no topic {topic}, and may not "
                        "create it; check the name, and the account's rights"
                    ) from None
            admin.wait_for_topics(topics, 30_000)
            return {t["name"]: str(t.get("topic_id")) for t in admin.describe_topics(topics)}

    @contextlib.contextmanager
    def plain_errors(self) -> Iterator[None]:
        _CLIENT_LOG.addHandler(attempts := _FailedAttempts())
        try:
            yield
        except errors.KafkaError as error:
            cause = str(error)
            if error.retriable:
                cause = attempts.cause or cause
                cause += (
                    "; check the address, that the broker is up, and any password or TLS setting"
                )
            raise WattprintError(f"Kafka at {self.brokers}: {cause}") from None
        finally:
            _CLIENT_LOG.removeHandler(attempts)

    def _hosts(self) -> list[str]:
        return [host.strip() for host in self.brokers.split(",")]
