"""Kafka's topics: connecting, reading and writing."""

from wattprint.data.topics.connection import Kafka

__all__ = ["Kafka"]
