"""MQTT: connecting, keeping what arrives until it is committed, and Home Assistant's entities."""

from wattprint.io.mqtt.settings import Mqtt

__all__ = ["Mqtt"]
