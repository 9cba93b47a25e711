"""Exactly once, with separate api and worker processes on real Kafka."""

import signal
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa

from harness.readers import iceberg_table, read_iceberg, table_path
from harness.wait import wait_for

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
