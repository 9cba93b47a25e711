"""Every type and a run of schema changes, from Confluent's three serializers to outside readers."""

import pyarrow as pa
import pytest

from harness import readers
from harness.wait import wait_for
from records import avro, json_schema, protobuf

SCENARIOS = {
    "avro_types": avro.types,
    "avro_changes": avro.changes,
    "protobuf_types": protobuf.types,
    "protobuf_changes": protobuf.changes,
    "json_types": json_schema.types,
    "json_names": json_schema.names,
    "json_changes": json_schema.changes,
}


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(member) for name, member in value.items() if member is not None}
    if isinstance(value, list | tuple):
        return type(value)(map(without_nulls, value))
    return value


def holds_structs(kind):
    if pa.types.is_map(kind):
        return pa.types.is_struct(kind.item_type)
    return (pa.types.is_list(kind) or pa.types.is_large_list(kind)) and pa.types.is_struct(kind.value_type)


def rows_of(table):
    def is_shown(name):
        return not name.startswith("$$") or name in ("$$rescued", "$$raw-value")

    return without_nulls([{n: v for n, v in row.items() if is_shown(n)} for row in readers.in_order(table)])


@pytest.fixture(scope="module", params=SCENARIOS)
def filled(request, kafka, tarn, registry):
    """A table in which each batch of a scenario is a commit of its own, and the rows that it must hold."""
    topic = f"records_{request.param}"
    kafka.create_topic(topic)
    tarn.enable_table(topic, table_formats=["ICEBERG", "DELTA"], config={"on_incompatible_type": "NEW_COLUMN"})
    rows = []
    for batch in SCENARIOS[request.param](registry, topic):
        kafka.produce(topic, [record for record, _ in batch])
        rows += [row for _, row in batch]
        tarn.wait_for_rows(topic, len(rows))
    return topic, without_nulls(rows)


@pytest.mark.quick
def test_pyiceberg_reads_what_was_sent(tarn, filled):
    topic, rows = filled
    table = readers.read_iceberg(tarn, topic)
    # pyiceberg rebuilds a list or map of structs without its nulls, so they read as empty. Spark reads null.
    emptied = {field.name: [] for field in table.schema if holds_structs(field.type)}
    assert rows_of(table) == [emptied | row for row in rows]


def test_spark_reads_what_was_sent_from_iceberg(tarn, spark, filled):
    topic, rows = filled
    assert rows_of(spark.iceberg(tarn, topic).toArrow()) == rows


def test_spark_reads_what_was_sent_from_delta(tarn, spark, filled):
    topic, rows = filled
    wait_for("Delta to catch up", lambda: spark.delta(tarn, topic).count(), lambda n: n == len(rows))
    assert rows_of(spark.delta(tarn, topic).toArrow()) == rows
