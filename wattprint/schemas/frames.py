"""Frames: the binary messages that carry waveforms."""

import struct

import numpy as np

from wattprint.schemas.errors import InputError
from wattprint.schemas.messages import MAX_FRAME_BYTES, oversized
from wattprint.schemas.records import LAST_S, MAX_VALUE, SECOND_NS
from wattprint.schemas.waveforms import Waveform, check_sample_rate

VERSION = 1

_MAGIC = b"WPWF"
_HEADER = struct.Struct("<4sHHqdffII")
_SAMPLE_TYPES: dict[int, np.dtype] = {1: np.dtype("<i2"), 2: np.dtype("<f4"), 3: np.dtype("<i4")}


def encode_frame(block: Waveform) -> bytes:
    """Return the frame for a block of samples, as float32."""
    header = _HEADER.pack(
        _MAGIC, VERSION, 2, block.start_ns, block.sample_rate, 1, 1, len(block), 0
    )
    return header + np.concatenate([block.voltage, block.current]).astype("<f4").tobytes()


def decode_frame(meter: str, value: bytes) -> Waveform:
    """Return the samples in a frame, or raise :class:`InputError`."""
    if len(value) > MAX_FRAME_BYTES:
        raise oversized(value, MAX_FRAME_BYTES)
    if len(value) < _HEADER.size or not value.startswith(_MAGIC):
        raise InputError(f"malformed: a frame has a header of {_HEADER.size} bytes, from WPWF")
    _, version, code, start_ns, sample_rate, *scales, count, _ = _HEADER.unpack_from(value)
    if version != VERSION:
        raise InputError(f"unknown version: this wattprint reads version {VERSION}, not {version}")
    if code not in _SAMPLE_TYPES:
        raise InputError(f"malformed: the sample type is {code}, but must be 1, 2 or 3")
    size = _HEADER.size + 2 * count * _SAMPLE_TYPES[code].itemsize
    if not count or len(value) != size:
        raise InputError(f"malformed: {len(value):,} bytes cannot hold {count:,} samples")
    if not 0 <= start_ns < LAST_S * SECOND_NS:
        raise InputError("malformed: the start must lie between 1970 and 2100")
    check_sample_rate(sample_rate, "malformed")
    stored = np.frombuffer(value, _SAMPLE_TYPES[code], offset=_HEADER.size).reshape(2, count)
    peak = max(-float(stored.min()), float(stored.max()))
    if not all(peak * abs(scale) <= MAX_VALUE for scale in scales):
        raise InputError("a sample is not a finite number between -1e9 and 1e9")
    voltage, current = np.multiply(stored, np.array(scales)[:, None], dtype=np.float32)
    return Waveform(meter, sample_rate, voltage, current, start_ns)
