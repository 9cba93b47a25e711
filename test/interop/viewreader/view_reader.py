"""Reads a view with librdkafka, as harness/views.py describes."""

import sys
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition


def read(addr: str, user: str, password: str, topic: str, partitions: str, mode: str, group: str) -> None:
    unfinished = int(partitions)
    config = {
        "bootstrap.servers": addr,
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "PLAIN",
        "sasl.username": user,
        "sasl.password": password,
        "group.id": group,
        "group.protocol": "consumer" if mode == "consumer" else "classic",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "check.crcs": True,
    }
    with closing(Consumer(config)) as consumer:
        if mode == "alone":
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(unfinished)])
        else:
            consumer.subscribe([topic])
        while unfinished:
            if (message := consumer.poll(1)) is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            print(message.partition(), message.offset(), message.key().decode(), message.value().decode(), flush=True)
            unfinished -= message.key() == b"last"
        if mode != "alone":
            consumer.commit(asynchronous=False)


if __name__ == "__main__":
    read(*sys.argv[1:])
