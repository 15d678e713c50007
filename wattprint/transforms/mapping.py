"""The transform that reads users' own Kafka messages."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import apache_beam as beam

from wattprint.io.mapping import Decoder, Mapping, MappingDecoder, translate
from wattprint.schemas.messages import Message, MessageBatch, reject_message
from wattprint.transforms.base import Transform, split_rejects, tagged
from wattprint.transforms.coders import typed


@dataclass(eq=False)
class TranslateMessages(Transform):
    """Rewrites ``MessageBatch``es of power in wattprint's format, and gives those and ``Reject``s.

    Args:
        mapping: A mapping, or a function from a message's key and value to its readings.
    """

    mapping: Mapping | Decoder

    def expand(self, batches: beam.PCollection) -> Any:
        translated, rejects = split_rejects(batches, beam.ParDo(_TranslateFn(self.mapping)))
        return typed(translated, MessageBatch), rejects


class _TranslateFn(beam.DoFn):
    def __init__(self, mapping: Mapping | Decoder) -> None:
        self.mapping = mapping
        terms = mapping.terms if isinstance(mapping, Mapping) else ()
        self.decoder = MappingDecoder(terms, remembers=False)

    def process(self, batch: MessageBatch) -> Iterator[Any]:
        translated, mapping = MessageBatch(batch.topic, [], batch.lost), self.mapping
        for message in batch.messages:
            key, value = message.key, message.value or b""
            arrival_s = message.timestamp / 1000 if message.timestamp > 0 else time.time()
            if isinstance(mapping, Mapping):
                decode = partial(self.decoder.decode, mapping.terms, key, value, arrival_s)
                keyed, problem = translate(decode, arrival_s)
            else:
                keyed, problem = translate(partial(mapping, key, value), arrival_s)
            place = message.partition, message.offset, message.timestamp
            translated.messages += (Message(*place, *pair) for pair in keyed)
            if problem:
                is_binary = not isinstance(mapping, Mapping)
                yield tagged(reject_message(batch.topic, message, problem, is_binary))
        yield translated
