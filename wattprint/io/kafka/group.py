"""Telling a consumer group how far a stream has read, so that ordinary lag monitors see it."""

import contextlib
import logging
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import kafka
from kafka import errors

from wattprint.io.kafka.reader import Offsets, TopicReader
from wattprint.schemas.messages import MessageBatch

_COMMIT_S = 5
_LAST_COMMIT_S = 3


class MonitoredReader(TopicReader):
    """A reader that commits its offsets to ``group`` every few seconds, and when it closes.

    Nothing reads them back: a stream goes on from the offsets that were saved with its results.
    The commits have a thread and a connection of their own, so they never hold up the reading.
    """

    def __init__(
        self,
        group: str,
        settings: Mapping[str, Any],
        topics: Sequence[str],
        offsets: Offsets,
        share: int = 0,
        shares: int = 1,
    ) -> None:
        super().__init__(settings, topics, offsets, share, shares)
        self._group, self._settings = group, settings
        self._positions: dict[kafka.TopicPartition, int] = {}
        self._closing = threading.Event()
        self._committer = threading.Thread(target=self._keep_committing, daemon=True)
        self._committer.start()

    def poll(self, timeout_s: float) -> list[MessageBatch]:
        batches = super().poll(timeout_s)
        # The consumer's position, unlike the last message, lies past any transaction's marker.
        self._positions = {
            place: position
            for place, part in self.partitions.items()
            if (position := part.offset if part.held else self.consumer.position(place, 0))
            is not None
        }
        return batches

    def close(self) -> None:
        self._closing.set()
        self._committer.join(_LAST_COMMIT_S)
        super().close()

    def _keep_committing(self) -> None:
        admin, committed, refusals, is_last = None, None, set[Any](), False
        with contextlib.ExitStack() as stack:
            while not is_last:
                is_last = self._closing.wait(_COMMIT_S)
                # A reader that is no longer polled must not undo the commits of its successor.
                if (positions := self._positions) is committed or not positions:
                    continue
                try:
                    admin = admin or stack.enter_context(
                        contextlib.closing(kafka.KafkaAdminClient(**self._settings))
                    )
                    offsets = {p: kafka.OffsetAndMetadata(k, "", -1) for p, k in positions.items()}
                    outcomes = set(admin.alter_group_offsets(self._group, offsets).values())
                    committed = positions
                except errors.KafkaError as error:
                    outcomes = {type(error)}
                for outcome in outcomes - refusals - {errors.NoError}:
                    if not outcome.retriable:
                        refusals.add(outcome)
                        logging.getLogger(__name__).warning(
                            "lag monitors will not see this stream, because the consumer group %s "
                            "refuses its offsets (%s); the account needs READ on the group, which "
                            "must have no members",
                            self._group,
                            outcome.__name__,
                        )
