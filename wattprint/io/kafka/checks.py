"""Checking, before a stream starts, that its topics will lose nothing and that it may use them."""

from collections.abc import Collection

from kafka.admin import ConfigResource

from wattprint.io.kafka import Kafka
from wattprint.schemas import WattprintError
from wattprint.schemas.messages import MAX_FRAME_BYTES, MAX_KEY_BYTES
from wattprint.schemas.storage import LOCAL, Storage

_RIGHTS = {
    "power": {"READ"},
    "waveforms": {"READ"},
    "estimates": {"WRITE"},
    "events": {"WRITE"},
    "alerts": {"READ", "WRITE"},  # It is read so that no alert is sent twice.
}
_COPIES = "estimates", "events"
"""These may be compacted on purpose, to hold each meter's latest result. The files have all."""


def check_topics(kafka: Kafka, roles: Collection[str], storage: Storage = LOCAL) -> list[str]:
    """Raise :class:`WattprintError` if a stream cannot safely use the topics of these roles.

    The topics must exist. Returns notes on what could not be checked, or may be unintended.
    """
    role_of = {kafka.topic(role): role for role in roles}
    with kafka.admin(storage) as admin:
        described = admin.describe_topics(list(role_of))
        resources = [ConfigResource("topic", topic) for topic in role_of]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    # Brokers before 2.3 do not say what is allowed.
    lacking = [
        f"{right} on {topic['name']}"
        for topic in described
        if topic.get("authorized_operations")
        for right in sorted(_RIGHTS[role_of[topic["name"]]] - set(topic["authorized_operations"]))
    ]
    if lacking:
        raise WattprintError(f"Kafka at {kafka.brokers}: this account lacks {', '.join(lacking)}")

    notes, unchecked = [], []
    for topic, role in role_of.items():
        settings = {name: entry["value"] for name, entry in configs.get(topic, {}).items()}
        if "cleanup.policy" not in settings:
            unchecked.append(topic)
        elif "compact" in settings["cleanup.policy"]:
            problem = f"{topic} is compacted, so the brokers keep only each meter's last message"
            if role not in _COPIES:
                raise WattprintError(f"{problem}; set its cleanup.policy to delete")
            notes.append(problem)
        limit = int(settings.get("max.message.bytes") or 1 << 30)
        if role == "waveforms" and limit < MAX_FRAME_BYTES + 2 * MAX_KEY_BYTES:
            notes.append(
                f"{topic} takes messages of {limit:,} bytes with their keys and headers; "
                f"for frames of 1 MiB, set its max.message.bytes to {2 * MAX_FRAME_BYTES}"
            )
    if unchecked:
        notes.append(
            f"without DESCRIBE_CONFIGS, this account cannot tell if {', '.join(unchecked)} "
            "are compacted, which would lose messages"
        )
    return notes
