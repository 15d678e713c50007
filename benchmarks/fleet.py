"""Simulated fleets that load a broker, for the stream's benchmarks."""

import socket
import struct
import time

import crc32c
import numpy as np
from kafka.record.memory_records import MemoryRecordsBuilder

from wattprint.data import Home
from wattprint.data.topics.connection import PARTITIONS
from wattprint.data.topics.writer import TopicWriter
from wattprint.schemas.messages import encode_readings
from wattprint.schemas.records import SECOND_NS
from wattprint.signal.events import find_events
from wattprint.signal.windows import WaveformWindowing

START_S = 1_704_110_400  # noon, 2024-01-01
RATE = 30_000
LOOP_S = 60


class PowerFleet:
    """Meters that each send one reading a second.

    kafka-python's producer would need more processor than the stream that it is to load. So each
    partition's batch is built once, and only its digits are filled in.
    """

    def __init__(self, kafka, meters):
        self.kafka, self.topic = kafka, kafka.topic("power")
        self.names = [f"meter-{k:06}" for k in range(meters)]
        homes = [Home(100 + k).power(1, 10).mains for k in range(20)]
        self.mains = np.clip(np.concatenate(homes), -999, 9999)
        self.starts = np.random.default_rng(0).integers(len(self.mains), size=meters)
        self.digits = np.array([list(b"%6.1f" % (k / 10)) for k in range(-9990, 99991)], np.uint8)
        self.batches = [self._template(self.names[p::PARTITIONS]) for p in range(PARTITIONS)]
        host, port = kafka.brokers.split(":")
        self.socket = socket.create_connection((host, int(port)))

    def watts(self, meters, seconds):
        return self.mains[(self.starts[meters] + seconds // 10) % len(self.mains)]

    def send_history(self):
        """Readings from before the start, so that buffers are full and results flow at once."""
        seconds = np.r_[-4320:-660:60, -660:0]
        writer, time_ns = TopicWriter(self.kafka.settings(), 60), (START_S + seconds) * SECOND_NS
        for k, name in enumerate(self.names):
            value = encode_readings(time_ns, self.watts(k, seconds).round(1))
            writer.producer.send(self.topic, value, name.encode(), partition=k % PARTITIONS)
        writer.producer.flush()
        writer.close()

    def send(self, second):
        """Every meter's reading for one second, as a Produce request of version 7."""
        watts = self.digits[(self.watts(..., second) * 10).round().astype(int) + 9990]
        parts = [struct.pack(">hhihhhiih", 0, 7, 0, -1, -1, 1, 30_000, 1, len(self.topic))]
        parts += [self.topic.encode(), struct.pack(">i", PARTITIONS)]
        for partition, (batch, places) in enumerate(self.batches):
            batch[places + np.arange(10)] = list(b"%10d" % (START_S + second))
            batch[places + 19 + np.arange(6)] = watts[partition::PARTITIONS]
            struct.pack_into(">qq", batch, 27, *[time.time_ns() // 1_000_000] * 2)
            struct.pack_into(">I", batch, 17, crc32c.crc32c(batch[21:]))
            parts += [struct.pack(">ii", partition, len(batch)), batch.tobytes()]
        request = b"".join(parts)
        self.socket.sendall(struct.pack(">i", len(request)) + request)
        size = int.from_bytes(self.socket.recv(4, socket.MSG_WAITALL))
        answer = self.socket.recv(size, socket.MSG_WAITALL)
        if code := struct.unpack_from(">h", answer, 18 + len(self.topic))[0]:
            raise RuntimeError(f"the broker refused a batch with error {code}")

    def flush(self):
        pass

    def _template(self, names):
        builder = MemoryRecordsBuilder(2, 0, 1 << 30)
        for name in names:
            builder.append(0, name.encode(), b'{"version":1,"time":@@@@@@@@@@,"mains":......}')
        builder.close()
        batch = np.frombuffer(builder.buffer(), np.uint8).copy()
        marks = np.convolve(batch == ord("@"), np.ones(10), "valid") == 10
        return batch, np.flatnonzero(marks)[:, None]


class WaveformFleet:
    """Meters that each send a frame of 30,000 samples a second, with four events a minute."""

    def __init__(self, kafka, meters, sample_type):
        self.topic, self.writer = kafka.topic("waveforms"), TopicWriter(kafka.settings(), 60)
        self.names = [f"meter-{k:06}" for k in range(meters)]
        home = Home(100)
        uses = [replace_times(use, k) for k, use in enumerate(home.busy_spell(20)[:2])]
        self.loop = home.waveform(uses, LOOP_S, RATE)
        samples = np.stack([self.loop.voltage, self.loop.current])
        self.code, self.scales = (1, (0.02, 0.002)) if sample_type == "int16" else (2, (1, 1))
        stored = samples / np.array(self.scales)[:, None]
        stored = (stored.round() if sample_type == "int16" else stored).astype(sample_type)
        self.seconds = [part.tobytes() for part in np.split(stored, LOOP_S, axis=1)]

    def send(self, second, meters=slice(None)):
        for k in range(len(self.names))[meters]:
            start_ns = (START_S + second + k) * SECOND_NS
            head = struct.pack(
                "<4sHHqdffII", b"WPWF", 1, self.code, start_ns, RATE, *self.scales, RATE, 0
            )
            self.writer.send(self.topic, self.names[k], head + self.seconds[(second + k) % LOOP_S])

    def flush(self):
        self.writer.flush()

    def completing_second(self, meter, time_s):
        """The second whose frame completes the window that gives an event at this time."""
        if not hasattr(self, "completed"):
            windowing = WaveformWindowing(2)
            self.completed = {
                round(event_ns / SECOND_NS): window.span.stop_ns // SECOND_NS
                + windowing.after_s
                - 1
                for window in windowing.windows(self.loop)
                for event_ns in find_events(window).time_ns.tolist()
            }
        loops, within = divmod(round(time_s - START_S), LOOP_S)
        return loops * LOOP_S + self.completed[within] - self.names.index(meter)


def replace_times(use, k):
    return use._replace(on_s=10.1 + 11 * k, off_s=35.1 + 13 * k)
