"""Topics on a real broker, and the command that streams from them."""

import contextlib
import sys
import urllib.request
import uuid

import kafka as client
from prometheus_client.parser import text_string_to_metric_families

from wattprint.io.kafka.connection import PARTITIONS
from wattprint.pipelines import Kafka


@contextlib.contextmanager
def topics(brokers, frames_kept_s=3600):
    """New topics, whose results carry the time at which the broker took them."""
    kafka = Kafka(brokers, uuid.uuid4().hex)
    frames = {"retention.ms": str(frames_kept_s * 1000), "segment.bytes": str(64 << 20)}
    frames["max.message.bytes"] = str(2 << 20)
    outputs = {"message.timestamp.type": "LogAppendTime"}
    configs = {"power": {}, "waveforms": frames, "estimates": outputs, "events": outputs}
    configs["alerts"] = outputs
    new = {kafka.topic(n): {"num_partitions": PARTITIONS, "configs": c} for n, c in configs.items()}
    with contextlib.closing(client.KafkaAdminClient(**kafka.settings())) as admin:
        admin.create_topics(new, wait_for_metadata=True)
        yield kafka
        admin.delete_topics(list(new))


def stream_command(kafka, models, out):
    command = [sys.executable, "-m", "wattprint", "stream", f"--brokers={kafka.brokers}"]
    command += [f"--topic-prefix={kafka.topic_prefix}", f"--out={out}"]
    return command + [f"--model={model}" for model in models.values()]


def consumer_of(kafka, topic):
    consumer = client.KafkaConsumer(
        **kafka.settings(),
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        metrics_enabled=False,
    )
    consumer.assign([client.TopicPartition(topic, k) for k in range(PARTITIONS)])
    return consumer


def scrape(port):
    """The metrics that a stream serves on this port, by name."""
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        families = text_string_to_metric_families(answer.read().decode())
    return {sample.name: sample.value for family in families for sample in family.samples}
