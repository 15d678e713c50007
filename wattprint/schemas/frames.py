"""Frames: the binary messages that carry waveforms."""

import struct

import numpy as np

from wattprint.schemas.errors import InputError
from wattprint.schemas.messages import MAX_FRAME_BYTES, oversized
from wattprint.schemas.records import LAST_S, MAX_VALUE, SECOND_NS
from wattprint.schemas.waveforms import MAX_PHASES, Waveform, check_sample_rate

VERSION = 2
"""Version 1 has a single phase, and a zero where version 2 has the number of phases."""

_MAGIC = b"WPWF"
_HEADER = struct.Struct("<4sHHqdffII")
_SAMPLE_TYPES: dict[int, np.dtype] = {1: np.dtype("<i2"), 2: np.dtype("<f4"), 3: np.dtype("<i4")}


def encode_frame(block: Waveform) -> bytes:
    """Return the frame for a block of samples, as float32. A single phase gets version 1."""
    version, phases = (1, 0) if block.phases == 1 else (VERSION, block.phases)
    header = _HEADER.pack(
        _MAGIC, version, 2, block.start_ns, block.sample_rate, 1, 1, len(block), phases
    )
    return header + np.stack([block.voltage, block.current], axis=-2).astype("<f4").tobytes()


def decode_frame(meter: str, value: bytes) -> Waveform:
    """Return the samples in a frame, or raise :class:`InputError`."""
    if len(value) > MAX_FRAME_BYTES:
        raise oversized(value, MAX_FRAME_BYTES)
    if len(value) < _HEADER.size or not value.startswith(_MAGIC):
        raise InputError(f"malformed: a frame has a header of {_HEADER.size} bytes, from WPWF")
    _, version, code, start_ns, sample_rate, *scales, count, phases = _HEADER.unpack_from(value)
    if not 1 <= version <= VERSION:
        raise InputError(f"unknown version: this wattprint reads versions 1 and 2, not {version}")
    if not 1 <= (phases := 1 if version == 1 else phases) <= MAX_PHASES:
        raise InputError(f"unknown version: version 2 has 1, 2 or 3 phases, not {phases:,}")
    if code not in _SAMPLE_TYPES:
        raise InputError(f"malformed: the sample type is {code}, but must be 1, 2 or 3")
    size = _HEADER.size + 2 * phases * count * _SAMPLE_TYPES[code].itemsize
    if not count or len(value) != size:
        raise InputError(f"malformed: {len(value):,} bytes cannot hold {count:,} samples")
    if not 0 <= start_ns < LAST_S * SECOND_NS:
        raise InputError("malformed: the start must lie between 1970 and 2100")
    check_sample_rate(sample_rate, "malformed")
    stored = np.frombuffer(value, _SAMPLE_TYPES[code], offset=_HEADER.size).reshape(
        phases, 2, count
    )
    peak = max(-float(stored.min()), float(stored.max()))
    if not all(peak * abs(scale) <= MAX_VALUE for scale in scales):
        raise InputError("a sample is not a finite number between -1e9 and 1e9")
    samples = np.multiply(stored, np.array(scales)[:, None], dtype=np.float32)
    return Waveform(meter, sample_rate, samples[:, 0], samples[:, 1], start_ns)
