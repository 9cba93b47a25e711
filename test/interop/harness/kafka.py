"""Real Apache Kafka, and librdkafka clients for any broker."""

import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, PartitionMetadata

from harness import tools
from harness.process import HOST, Process, free_port, java, write_properties
from harness.wait import TIMEOUT, wait_for

VERSION = "4.4.0"
CLUSTER_ID = "dGFybi1pbnRlcm9wLXRlcw"
QUIET = ("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",)


def kafka_jars() -> Path:
    """The broker and the Java client."""
    return tools.jars(f"org.apache.kafka:kafka_2.13:{VERSION}", "org.slf4j:slf4j-simple:1.7.36")


class Kafka:
    """Clients of a cluster. brokers holds its processes, by node id, if the tests started them."""

    def __init__(self, bootstrap: str, brokers: Iterable[Process] = ()):
        self.bootstrap = bootstrap
        self.brokers = list(brokers)
        self.config = {"bootstrap.servers": bootstrap, "enable.metrics.push": False, "log_level": 2}
        self.admin = AdminClient(self.config)

    def create_topic(self, name: str, partitions: int = 1, config: Mapping[str, str] | None = None) -> None:
        topic = NewTopic(name, partitions, len(self.brokers) or 1, config=dict(config or {}))
        self.admin.create_topics([topic])[name].result(TIMEOUT)
        self.wait_for_topic(name)

    def wait_for_topic(self, name: str) -> None:
        wait_for(f"leaders of {name}", lambda: self.partitions(name), lambda ps: ps and all(p.leader >= 0 for p in ps))

    def delete_topic(self, name: str) -> None:
        self.admin.delete_topics([name])[name].result(TIMEOUT)
        wait_for(f"{name} to go", lambda: not self.partitions(name))

    def partitions(self, name: str) -> list[PartitionMetadata]:
        topic = self.admin.list_topics(timeout=TIMEOUT).topics.get(name)
        return list(topic.partitions.values()) if topic else []

    def producer(self, config: Mapping[str, object] | None = None) -> Producer:
        return Producer(self.config | {"enable.idempotence": True, "compression.type": "lz4"} | dict(config or {}))

    def consumer(self, group: str, config: Mapping[str, object] | None = None) -> Consumer:
        return Consumer(self.config | {"group.id": group, "auto.offset.reset": "earliest"} | dict(config or {}))

    def produce(self, topic: str, records: Iterable[bytes | str | dict | None], producer: Producer | None = None):
        """Sends records and waits for them. Each is a value, or a dict of key, value, headers, partition, timestamp."""
        producer = self.producer() if producer is None else producer
        errors = []
        for record in records:
            fields = record if isinstance(record, dict) else {"value": record}
            while True:
                try:
                    producer.produce(topic, on_delivery=lambda error, _: error and errors.append(error), **fields)
                    break
                except BufferError:
                    producer.poll(0.1)
        assert producer.flush(TIMEOUT) == 0, "records were left unsent"
        assert not errors, errors[0]

    def read_all(self, topic: str) -> list[Message]:
        """The committed records that a topic holds now."""
        unread = {partition.id for partition in self.partitions(topic)}
        records = []

        def finished() -> bool:
            for message in consumer.consume(10_000, 0.2):
                if error := message.error():
                    assert error.code() == KafkaError._PARTITION_EOF, error
                    unread.discard(message.partition())
                else:
                    records.append(message)
            return not unread

        with closing(
            self.consumer("read-all", {"enable.partition.eof": True, "enable.auto.commit": False})
        ) as consumer:
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
            wait_for(f"the end of {topic}", finished, every=0)
        return records


@contextmanager
def run_kafka(
    folder: Path, brokers: int = 1, properties: Mapping[str, object] | None = None, listener: str = ""
) -> Iterator[Kafka]:
    """Runs a cluster in which each broker is also a controller. A lone broker can have more listeners."""
    ports = [(free_port(), free_port()) for _ in range(brokers)]
    shared = {
        "process.roles": "broker,controller",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": ",".join(f"{node}@{HOST}:{port}" for node, (_, port) in enumerate(ports)),
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": brokers,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": brokers,
        "transaction.state.log.min.isr": 1,
        "log.cleaner.dedupe.buffer.size": 8 << 20,
        "log.index.size.max.bytes": 1 << 20,
    } | dict(properties or {})
    jars = [kafka_jars()]
    with ExitStack() as stack:
        processes = []
        for node, (port, controller_port) in enumerate(ports):
            advertised = ",".join(filter(None, (f"PLAINTEXT://{HOST}:{port}", listener)))
            own = {
                "node.id": node,
                "listeners": f"{advertised},CONTROLLER://{HOST}:{controller_port}",
                "advertised.listeners": advertised,
                "log.dirs": folder / f"kafka-{node}",
            }
            file = write_properties(folder / f"kafka-{node}.properties", shared | own)
            storage = java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", file, jars=jars, flags=QUIET)
            subprocess.run(storage, check=True, stdout=subprocess.DEVNULL)
            server = Process(java("kafka.Kafka", file, jars=jars, flags=QUIET), folder / f"kafka-{node}.log")
            processes.append(stack.enter_context(server))
        for process, (port, _) in zip(processes, ports, strict=True):
            process.wait_for_port(port)
        kafka = Kafka(",".join(f"{HOST}:{port}" for port, _ in ports), processes)
        processes[0].wait_until(
            "every broker joined", lambda: len(kafka.admin.list_topics(timeout=5).brokers) == brokers, KafkaException
        )
        yield kafka
