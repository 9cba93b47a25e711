"""Exactly once, with separate api and worker processes on real Kafka."""

import json
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.readers import iceberg_table, read_iceberg, table_path
from harness.wait import TIMEOUT, wait_for

PARTITIONS = 4


def produce_numbers(kafka, topic, numbers):
    """Record n goes to offset n // PARTITIONS of partition n % PARTITIONS."""
    records = ({"value": b'{"n": %d, "padding": "%040d"}' % (n, n), "partition": n % PARTITIONS} for n in numbers)
    kafka.produce(topic, records, kafka.producer({"compression.type": "none", "batch.size": 100_000}))


def assert_each_offset_once(tarn, topic, total):
    rows = read_iceberg(tarn, topic, "n", "$$partition", "$$offset").sort_by("n")
    assert rows.num_rows == total
    assert rows["n"].equals(pa.chunked_array([range(total)]))
    assert rows["$$partition"].to_pylist() == [n % PARTITIONS for n in range(total)]
    assert rows["$$offset"].to_pylist() == [n // PARTITIONS for n in range(total)]


def committed_rows(tarn, topic):
    """Asks the catalog, which needs no worker."""
    snapshot = iceberg_table(tarn, topic).current_snapshot()
    return int(snapshot.summary["total-records"]) if snapshot else 0


def test_five_kills_in_a_million_records(deployment, kafka, topic):
    total = 1_000_000
    worker = deployment.service("worker").start()
    deployment.create_topic(topic, PARTITIONS)
    produce_numbers(kafka, topic, range(total))
    # Uncapped, the worker would finish before the second kill.
    deployment.enable_table(topic, config={"max_fetch_bytes_per_second": "4000000", "commit_interval_ms": "500"})
    deployment.wait_for_phase(topic, "RUNNING")
    data = Path(urlsplit(table_path(deployment, topic)).path) / "data"

    committed = 0
    for kill in range(5):
        wait_for("a new commit", lambda: committed_rows(deployment, topic), committed.__lt__, every=0.05)
        if kill % 2:  # these kills come as the next file appears, the others straight after the commit
            wait_for("a new file", lambda: set(data.rglob("*")), set(data.rglob("*")).__ne__, every=0.002)
        worker.kill()
        before, committed = committed, committed_rows(deployment, topic)
        assert before < committed < total
        worker.start()

    deployment.patch_table(topic, config={"max_fetch_bytes_per_second": "0"})
    deployment.wait_for_rows(topic, total)
    assert_each_offset_once(deployment, topic, total)


def test_frozen_worker_wakes_after_another_took_over(deployment, kafka, topic):
    total = 200_000
    frozen = deployment.service("worker").start()
    deployment.create_topic(topic, PARTITIONS)
    produce_numbers(kafka, topic, range(total))
    deployment.enable_table(topic, config={"max_fetch_bytes_per_second": "2000000"})
    deployment.wait_for_phase(topic, "RUNNING")
    wait_for("a commit", lambda: committed_rows(deployment, topic))

    frozen.send(signal.SIGSTOP)
    assert committed_rows(deployment, topic) < total
    other = deployment.service("worker").start()
    wait_for("the other worker to finish", lambda: committed_rows(deployment, topic) >= total)
    frozen.send(signal.SIGCONT)
    assert other.stop() == 0

    produce_numbers(kafka, topic, range(total, total + 1000))
    deployment.wait_for_rows(topic, total + 1000)
    assert_each_offset_once(deployment, topic, total + 1000)


def test_brokers_fail_while_a_table_reads(kafka3, start_tarn, topic):
    step = 20_000
    tarn = start_tarn(brokers=kafka3.bootstrap)
    tarn.create_topic(topic, PARTITIONS, replication_factor=3)
    tarn.enable_table(topic)

    for turn, broker in enumerate(kafka3.brokers):
        produce_numbers(kafka3, topic, range(2 * turn * step, (2 * turn + 1) * step))
        broker.stop(signal.SIGKILL if turn == 1 else signal.SIGTERM)
        produce_numbers(kafka3, topic, range((2 * turn + 1) * step, (2 * turn + 2) * step))
        tarn.wait_for_rows(topic, (2 * turn + 2) * step)
        broker.start()
        wait_for("all replicas to be in sync", lambda: all(len(p.isrs) == 3 for p in kafka3.partitions(topic)))

    assert_each_offset_once(tarn, topic, 6 * step)


def test_avro_transactions_while_leaders_die(kafka3, start_tarn, topic):
    """Each transaction spans the death of a broker. Every other one aborts, and each holds a truncated record."""
    step, keys = 20_000, 15_000
    tarn = start_tarn(brokers=kafka3.bootstrap)
    append, upsert = topic, f"{topic}_upsert"
    skip = {"error_handling": {"mode": "SKIP"}}
    tarn.create_topic(append, PARTITIONS, replication_factor=3)
    tarn.create_topic(upsert, PARTITIONS, replication_factor=3, cleanup_policy="compact")
    tarn.enable_table(append, config=skip)
    tarn.enable_table(upsert, config=skip | {"parquet_encodings": "V2"})
    schema = {"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}, {"name": "s", "type": "string"}]}
    serialize = AvroSerializer(SchemaRegistryClient({"url": tarn.registry_url}), json.dumps(schema))
    producer = kafka3.producer({"transactional.id": topic, "transaction.timeout.ms": 300_000, "log_level": 0})
    producer.init_transactions(TIMEOUT)

    def row(n):
        return {"n": n, "s": f"order {n % 97} für {n}"}

    def send(numbers):
        values = {n: serialize(row(n), SerializationContext(topic, MessageField.VALUE)) for n in numbers}
        records = [{"key": str(n % keys), "value": value} for n, value in values.items()]
        records.insert(len(records) // 2, {"key": "bad", "value": records[0]["value"][:-1]})
        for name in (append, upsert):
            kafka3.produce(name, records, producer)

    committed = []
    for turn, broker in enumerate(kafka3.brokers):
        numbers = range(turn * step, (turn + 1) * step)
        producer.begin_transaction()
        send(numbers[: step // 2])
        broker.stop(signal.SIGKILL if turn == 0 else signal.SIGTERM)
        send(numbers[step // 2 :])
        if turn % 2:
            producer.abort_transaction(TIMEOUT)
        else:
            producer.commit_transaction(TIMEOUT)
            committed += numbers
        broker.start()
        wait_for("all replicas to be in sync", lambda: all(len(p.isrs) == 3 for p in kafka3.partitions(topic)))

    for name, numbers in ((append, committed), (upsert, sorted({n % keys: n for n in committed}.values()))):
        wait_for(f"the last record in {name}", lambda name=name: tarn.progress(name).get("skipped_records") == 4)
        tarn.wait_for_rows(name, len(numbers))
        assert read_iceberg(tarn, name, "n", "s").sort_by("n").to_pylist() == [row(n) for n in numbers]
        files = [task.file.file_path for task in iceberg_table(tarn, name).scan().plan_files()]
        groups = [pq.read_metadata(urlsplit(file).path).row_group(0) for file in files]
        encodings = {e for group in groups for i in range(group.num_columns) for e in group.column(i).encodings}
        assert ("DELTA_BINARY_PACKED" in encodings) == (name == upsert)
