"""Records from Confluent's serializers, each beside the row that it must become.

A scenario takes a registry client and a topic, and yields batches. A batch is a list of (record, row), where a record
is what Kafka.produce takes, and a row leaves out nulls and the metadata that every row has.
"""

from datetime import UTC, datetime

from confluent_kafka.serialization import MessageField, SerializationContext

INSTANT = datetime(2024, 2, 29, 23, 59, 58, 123456, UTC)
MICROS = 1709251198123456
MILLISECOND = INSTANT.replace(microsecond=123000)


def serialize(topic: str, serializer, value: object, key_serializer=None, key: object = None) -> dict:
    headers: list = []
    record = {"value": serializer(value, SerializationContext(topic, MessageField.VALUE, headers))}
    if key_serializer:
        record["key"] = key_serializer(key, SerializationContext(topic, MessageField.KEY, headers))
    return record | {"headers": headers}
