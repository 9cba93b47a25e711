"""The main job on real Kafka: a topic becomes a table that outside readers read."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.api import CLUSTER
from harness.readers import duckdb_connection, in_order, read_iceberg
from harness.wait import TIMEOUT, wait_for

pytestmark = pytest.mark.quick


def numbered(numbers):
    return [json.dumps({"n": n}) for n in numbers]


def numbers_in(tarn, topic):
    return sorted(read_iceberg(tarn, topic, "n")["n"].to_pylist())


@pytest.mark.parametrize("alone", [0, 1], ids=["backlog", "first record alone"])
def test_earthquakes(tarn, kafka, topic, shared_file, alone):
    lines = shared_file("data/earthquakes.jsonl").read_bytes().splitlines()
    tarn.create_topic(topic, partitions=3)
    if alone:  # its "mag" is 2, so the column starts as an integer
        tarn.enable_table(topic)
        kafka.produce(topic, lines[:1])
        tarn.wait_for_rows(topic, 1)
    kafka.produce(topic, lines[alone:])
    if not alone:
        tarn.enable_table(topic)
    tarn.wait_for_rows(topic, 1707)

    rows = read_iceberg(tarn, topic).to_pylist()
    magnitudes = [row["properties"]["mag"] for row in rows]
    assert len(rows) == len({row["id"] for row in rows}) == 1707
    assert sum(magnitudes) == pytest.approx(2616.39, abs=1e-6)
    assert sum(mag >= 4.5 for mag in magnitudes) == 85
    assert sum(row["properties"]["felt"] is None for row in rows) == 1580
    sent = {event["id"]: event for event in map(json.loads, lines)}
    for row in rows:
        assert {name: row[name] for name in sent[row["id"]]} == sent[row["id"]]
        assert row["$$rescued"] is None


ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "note", "type": ["null", "string"]},
        {"name": "paid", "type": "boolean"},
        {"name": "weight", "type": "double"},
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "SENT"]}},
        {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 3}},
        {"name": "due", "type": {"type": "int", "logicalType": "date"}},
        {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "label", "type": "bytes"},
        {
            "name": "items",
            "type": {
                "type": "array",
                "items": {"type": "record", "name": "Item", "fields": [{"name": "quantity", "type": "int"}]},
            },
        },
    ],
}


def order(n):
    return {
        "id": (n - 500) * 2**53 + 1,
        "note": None if n % 3 else f"naïve 注文 {n}",
        "paid": n % 2 == 0,
        "weight": n / 7,
        "state": "SENT" if n % 5 else "NEW",
        "total": Decimal(n * 1001 - 300_000).scaleb(-3),
        "due": date(1969, 1, 1) + timedelta(days=n),
        "placed": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(microseconds=n * 999_983),
        "label": bytes(range(n % 9)),
        "items": [{"quantity": n - i} for i in range(n % 4)],
    }


def test_avro_reads_back_equal_in_pyiceberg_and_duckdb(tarn, kafka, registry, topic):
    orders = [order(n) for n in range(1000)]
    sent_at = datetime.now(UTC).replace(microsecond=0)
    serialize = AvroSerializer(registry, json.dumps(ORDER))
    context = SerializationContext(topic, MessageField.VALUE)
    envelope = {"headers": {"from": b"shop"}, "timestamp": int(sent_at.timestamp()) * 1000}
    tarn.create_topic(topic)
    tarn.enable_table(topic)
    kafka.produce(
        topic, ({"key": b"k%d" % n, "value": serialize(o, context), **envelope} for n, o in enumerate(orders))
    )
    tarn.wait_for_rows(topic, len(orders))

    expected = [
        order
        | {"$$topic": topic, "$$partition": 0, "$$offset": n, "$$raw-key": b"k%d" % n}
        | {"$$timestamp": sent_at, "$$headers": [("from", b"shop")]}
        for n, order in enumerate(orders)
    ]
    duckdb_table = duckdb_connection(tarn).sql(f'FROM tarn."{CLUSTER}".{topic}').to_arrow_table()
    for table in (read_iceberg(tarn, topic), duckdb_table):
        assert in_order(table.select(list(expected[0]))) == expected


def test_aborted_records_are_absent_and_lag_reaches_zero(tarn, kafka, topic):
    tarn.create_topic(topic, partitions=2)
    tarn.enable_table(topic)
    first, second = (kafka.producer({"transactional.id": f"{topic}-{n}"}) for n in range(2))

    def begin(producer, numbers):
        producer.begin_transaction()
        kafka.produce(topic, ({"value": v, "partition": i % 2} for i, v in enumerate(numbered(numbers))), producer)

    first.init_transactions(TIMEOUT)
    second.init_transactions(TIMEOUT)
    begin(first, range(10))
    first.commit_transaction(TIMEOUT)
    begin(first, range(100, 110))
    begin(second, range(10, 20))
    second.commit_transaction(TIMEOUT)

    # The open transaction holds back the committed one behind it.
    wait_for("the first commit", lambda: int(tarn.progress(topic).get("rows", 0)) >= 10)
    assert numbers_in(tarn, topic) == list(range(10))

    first.abort_transaction(TIMEOUT)
    begin(first, range(20, 30))
    first.commit_transaction(TIMEOUT)
    begin(second, range(200, 210))
    second.abort_transaction(TIMEOUT)
    tarn.wait_for_rows(topic, 30)
    assert numbers_in(tarn, topic) == list(range(30))


@pytest.mark.parametrize("later", [3, 30], ids=["fewer records", "more records"])
def test_recreated_topic_fails_the_table_until_resumed(tarn, kafka, topic, later):
    tarn.create_topic(topic)
    tarn.enable_table(topic)
    kafka.produce(topic, numbered(range(10)))
    tarn.wait_for_rows(topic, 10)

    tarn.patch_table(topic, suspended=True)
    kafka.delete_topic(topic)
    kafka.create_topic(topic)
    kafka.produce(topic, numbered(range(10, 10 + later)))
    tarn.patch_table(topic, suspended=False)
    assert "again" in tarn.wait_for_phase(topic, "FAILED")["status"]["error_message"]
    assert numbers_in(tarn, topic) == list(range(10))

    tarn.patch_table(topic, suspended=False)
    tarn.wait_for_rows(topic, 10 + later)
    assert numbers_in(tarn, topic) == list(range(10 + later))
