"""The embedded broker beside real Kafka, and the embedded registry under Confluent's serializers."""

import json

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import ConfigResource, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.rpc.status_pb2 import Status

from harness.kafka import Kafka
from harness.process import free_addr
from harness.tarn import standalone
from harness.wait import TIMEOUT, wait_for

pytestmark = pytest.mark.quick


@pytest.fixture
def embedded(tmp_path):
    kafka_addr, registry_addr = free_addr(), free_addr()
    with standalone(tmp_path, f"--kafka-addr={kafka_addr}", f"--registry-addr={registry_addr}") as process:
        yield Kafka(kafka_addr, [process]), f"http://{registry_addr}"


def verdict(cluster, name="dry-run", partitions=1, replicas=1, config=None):
    topic = NewTopic(name, partitions, replicas, config=config or {})
    try:
        cluster.admin.create_topics([topic], validate_only=True)[name].result(TIMEOUT)
    except KafkaException as error:
        return error.args[0].name()
    return "accepted"


def test_broker_refuses_what_kafka_refuses(kafka, embedded, topic):
    kafka.create_topic(topic)
    (described,) = kafka.admin.describe_configs([ConfigResource("topic", topic)]).values()
    defaults = {name: entry.value or "" for name, entry in described.result(TIMEOUT).items()}
    values = ("-3", "-2", "-1", "0", "1", "10", "0.5", "2000000", "3000000000", "abc", "TRUE", "false", "")
    cases = [{"name": name} for name in ("a b", ".", "..", "é", "x" * 249, "x" * 250, "a/b")]
    cases += [{"partitions": 0}, {"partitions": 20_000}, {"replicas": 2}, {"config": {"property1": "1"}}]
    cases += [{"config": {name: value}} for name, default in defaults.items() for value in (default, *values)]

    verdicts = [(case, verdict(kafka, **case), verdict(embedded[0], **case)) for case in cases]

    differences = [f"{case}: Kafka {real}, embedded {ours}" for case, real, ours in verdicts if real != ours]
    assert not differences, "\n".join(differences)


def test_librdkafka_compresses_and_records_survive_a_kill(embedded, tmp_path):
    broker, _ = embedded
    values = [b"%d " % n + b"x" * 1000 for n in range(2000)]
    broker.create_topic("orders")
    broker.produce("orders", values)
    broker.brokers[0].kill()
    broker.brokers[0].start()

    consumer = broker.consumer("readers")
    consumer.subscribe(["orders"])
    read = []
    wait_for("the records", lambda: read.extend(consumer.consume(len(values), 0.2)) or len(read) >= len(values))
    consumer.close()

    assert [message.value() for message in read] == values
    stored = sum(file.stat().st_size for file in (tmp_path / "kafka").rglob("*") if file.is_file())
    assert stored < sum(map(len, values)) / 4


@pytest.mark.parametrize("config", [{}, {"schema.id.serializer": header_schema_id_serializer}], ids=["id", "guid"])
def test_serializers_register(embedded, config):
    writer, reader = (SchemaRegistryClient({"url": embedded[1]}) for _ in range(2))
    avro = json.dumps({"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]})
    json_schema = json.dumps({"title": "Order", "type": "object", "properties": {"id": {"type": "integer"}}})

    for name, serialize, deserialize in (
        ("avro", AvroSerializer(writer, avro, conf=config), AvroDeserializer(reader)),
        ("json", JSONSerializer(json_schema, writer, conf=config), JSONDeserializer(None, None, reader)),
    ):
        context = SerializationContext(name, MessageField.VALUE, [])
        assert deserialize(serialize({"id": 2**50}, context), context) == {"id": 2**50}

    serialize = ProtobufSerializer(Status, writer, config | {"skip.known.types": False})
    serialize(Status(code=7), SerializationContext("proto", MessageField.VALUE, []))
    stored = reader.get_latest_version("proto-value").schema
    assert (stored.schema_type, [ref.name for ref in stored.references]) == ("PROTOBUF", ["google/protobuf/any.proto"])
