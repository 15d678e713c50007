"""Reading users' own messages, from Kafka or MQTT, by a mapping file or a decoding function."""

from wattprint.io.mapping.decoding import Decoder, MappingDecoder, Reading, translate
from wattprint.io.mapping.file import Mapping, load_mapping

__all__ = ["Decoder", "Mapping", "MappingDecoder", "Reading", "load_mapping", "translate"]
