"""Keeping one odd header from stopping a reader.

kafka-python 3.0 takes each header's name for UTF-8. At one that is not, it drops the rest of the
fetch and then loops for ever. Brokers accept such names, and wattprint reads no headers.
"""

from functools import cache
from typing import Any

from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint


@cache
def tolerate_any_header() -> None:
    read = DefaultRecordBatch._read_msg

    def read_any(batch: Any) -> Any:
        while True:
            try:
                return read(batch)
            except UnicodeDecodeError as error:
                # Headers come last in a record, so its key and value stay as they are.
                name, (length, start) = error.object, decode_varint(batch._buffer, batch._pos)
                place = batch._buffer.rindex(name, start, start + length)
                batch._buffer[place : place + len(name)] = b"?" * len(name)

    DefaultRecordBatch._read_msg = read_any
