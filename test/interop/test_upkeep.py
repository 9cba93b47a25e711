"""Outside readers see the same rows in both formats, before and after compaction."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from deltalake import DeltaTable, QueryBuilder

from harness.api import CLUSTER
from harness.kafka import Kafka
from harness.readers import duckdb_connection, iceberg_table, read_delta, read_iceberg, table_path
from harness.wait import wait_for

# The first records take more than a row group, since their padding does not compress.
FIRST_RECORDS, PADDING = 2000, 16_000
ROUNDS, CHANGES = 10, 60
COLUMNS = ("id", "n", "$$offset")


class Source:
    """A topic of one partition, and the rows that its table should hold."""

    def __init__(self, tarn, topic, upsert):
        self.kafka, self.topic, self.upsert = Kafka(tarn.brokers), topic, upsert
        self.random = random.Random(1)
        self.offset = 0
        self.rows = {}
        self.kafka.create_topic(topic, config={"cleanup.policy": "compact" if upsert else "delete"})

    def put(self, key, padding=0):
        value = {"id": key, "n": self.random.randrange(1000), "padding": self.random.randbytes(padding).hex()}
        self.rows[key if self.upsert else self.offset] = (key, value["n"], self.offset)
        self.offset += 1
        return {"key": str(key), "value": json.dumps(value)}

    def delete(self, key):
        self.rows.pop(key, None)
        self.offset += 1
        return {"key": str(key), "value": None}

    def change(self):
        key = self.random.randrange(FIRST_RECORDS)
        return self.delete(key) if self.upsert and self.random.random() < 0.3 else self.put(key)

    def expected(self):
        return sorted(self.rows.values())


def tuples(table):
    return sorted(zip(*(table[name].to_pylist() for name in COLUMNS), strict=True))


def wait_for_offset(tarn, source):
    def offsets():
        return json.loads(iceberg_table(tarn, source.topic).properties["tarn.offsets"])

    wait_for("a commit", offsets, lambda committed: committed.get("0") == source.offset)


def files(tarn, topic):
    return list(iceberg_table(tarn, topic).scan().plan_files())


def wait_for_delta(tarn, topic):
    def behind():
        in_delta = {uri.rpartition("/")[2] for uri in DeltaTable(table_path(tarn, topic)).file_uris()}
        return in_delta ^ {task.file.file_path.rpartition("/")[2] for task in files(tarn, topic)}

    wait_for("Delta to catch up", behind, lambda difference: not difference)


def check_readers(tarn, spark, source, strategy):
    topic = source.topic
    wait_for_delta(tarn, topic)
    paths = [task.file.file_path.removeprefix("file://") for task in files(tarn, topic)]
    assert max(pq.read_metadata(path).num_row_groups for path in paths) > 1

    selection = 'SELECT id, n, "$$offset" FROM '
    delta = QueryBuilder().register("t", DeltaTable(table_path(tarn, topic)))
    duckdb = duckdb_connection(tarn)
    read = {
        "pyiceberg": read_iceberg(tarn, topic, *COLUMNS),
        "deltalake's query engine": pa.table(delta.execute(selection + "t").read_all()),
        "DuckDB on Iceberg": duckdb.sql(f'{selection} tarn."{CLUSTER}".{topic}').to_arrow_table(),
        "Spark on Iceberg": spark.iceberg(tarn, topic).select(*COLUMNS).toArrow(),
        "Spark on Delta": spark.delta(tarn, topic).select(*COLUMNS).toArrow(),
    }
    if strategy != "MERGE_ON_READ":
        read["deltalake"] = read_delta(tarn, topic)
    for reader, table in read.items():
        assert tuples(table) == source.expected(), reader


@pytest.mark.parametrize("strategy", [None, "MERGE_ON_READ", "COPY_ON_WRITE"], ids=["append", "mor", "cow"])
def test_readers_agree_before_and_after_compaction(start_tarn, spark, topic, strategy):
    tarn = start_tarn()
    source = Source(tarn, topic, upsert=strategy is not None)
    source.kafka.produce(topic, [source.put(key, PADDING) for key in range(FIRST_RECORDS)])
    config = {"enable_compaction": False, "commit_interval_ms": "10000"}
    config |= {"upsert_strategy": strategy} if strategy else {}
    tarn.enable_table(topic, table_formats=["ICEBERG", "DELTA"], config=config)
    tarn.wait_for_rows(topic, FIRST_RECORDS)
    first_snapshot, first_rows = iceberg_table(tarn, topic).current_snapshot().snapshot_id, source.expected()

    tarn.patch_table(topic, config={"commit_interval_ms": "100"})
    for _ in range(ROUNDS):
        source.kafka.produce(topic, [source.change() for _ in range(CHANGES)])
        wait_for_offset(tarn, source)
    before = files(tarn, topic)
    assert any(task.delete_files for task in before) == (strategy == "MERGE_ON_READ")
    check_readers(tarn, spark, source, strategy)

    tarn.patch_table(topic, config={"enable_compaction": True})
    wait_for("compaction", lambda: len(files(tarn, topic)), lambda count: count <= len(before) - 7)
    check_readers(tarn, spark, source, strategy)

    earlier = iceberg_table(tarn, topic).scan(selected_fields=COLUMNS, snapshot_id=first_snapshot)
    assert tuples(earlier.to_arrow()) == first_rows


def test_spark_reads_a_table_whose_columns_and_days_have_changed(start_tarn, spark, topic):
    tarn = start_tarn()
    kafka = Kafka(tarn.brokers)
    tarn.create_topic(topic)
    tarn.enable_table(topic)
    tarn.wait_for_phase(topic, "RUNNING")
    assert spark.iceberg(tarn, topic).count() == 0

    day = 86_400_000
    values = [{"n": 2}, {"n": 2.5}, {"n": 3, "_kafka_day": "the partition field's name"}]
    for i, value in enumerate(values):
        kafka.produce(topic, [{"value": json.dumps(value), "timestamp": (20_000 + i) * day}])
        tarn.wait_for_rows(topic, i + 1)

    frame = spark.iceberg(tarn, topic)
    assert [row.n for row in frame.orderBy("`$$offset`").collect()] == [2, 2.5, 3]
    assert [row.n for row in frame.where("`$$timestamp` >= '2024-10-06'").collect()] == [3]
    assert (
        len(list(iceberg_table(tarn, topic).scan("\"$$timestamp\" >= '2024-10-06T00:00:00+00:00'").plan_files())) == 1
    )


def test_readers_agree_on_widened_columns(start_tarn, spark, topic):
    tarn = start_tarn()
    kafka, registry = Kafka(tarn.brokers), SchemaRegistryClient({"url": tarn.registry_url})
    tarn.create_topic(topic)
    tarn.enable_table(topic, table_formats=["ICEBERG", "DELTA"])
    rows = [{"n": -7, "x": 0.5}, {"n": 2**40, "x": 0.1}]
    for count, (row, types) in enumerate(zip(rows, [("int", "float"), ("long", "double")], strict=True), 1):
        fields = [{"name": name, "type": kind} for name, kind in zip(row, types, strict=True)]
        serialize = AvroSerializer(registry, json.dumps({"type": "record", "name": "Row", "fields": fields}))
        kafka.produce(topic, [serialize(row, SerializationContext(topic, MessageField.VALUE))])
        tarn.wait_for_rows(topic, count)

    def stored_types():
        paths = [task.file.file_path.removeprefix("file://") for task in files(tarn, topic)]
        return {pq.read_schema(path).field("n").type for path in paths}

    wait_for("the narrow file to be rewritten", stored_types, lambda types: types == {pa.int64()})
    wait_for_delta(tarn, topic)
    in_spark = [spark.iceberg(tarn, topic).toArrow(), spark.delta(tarn, topic).toArrow()]
    for table in (read_iceberg(tarn, topic), read_delta(tarn, topic), *in_spark):
        assert table.select(["n", "x"]).sort_by("n").to_pylist() == rows
