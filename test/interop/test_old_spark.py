"""Files written on default settings open in Spark 3.5 with Iceberg 1.9, on its default settings."""

import json
import random
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow.parquet as pq
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness import spark35
from harness.api import CLUSTER
from harness.readers import iceberg_table

ROWS = 150_000
START = datetime(2026, 1, 1, tzinfo=UTC)


def decimal(precision):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 2}


# Each shape of data leads the writer to another encoding.
FLAT = {
    "counter": ("long", lambda r, n: n),
    "noise": ("long", lambda r, n: r.getrandbits(64) - 2**63),
    "few_numbers": ("int", lambda r, n: r.randrange(7)),
    "sparse": (["null", "int"], lambda r, n: n if r.random() < 0.1 else None),
    "never": (["null", "string"], lambda r, n: None),
    "flag": ("boolean", lambda r, n: r.random() < 0.3),
    "single": ("float", lambda r, n: r.randrange(2**20) / 4),
    "measure": ("double", lambda r, n: r.random()),
    "few_words": ("string", lambda r, n: r.choice(("red", "grün", "青", ""))),
    "token": ("string", lambda r, n: str(uuid.UUID(int=r.getrandbits(128)))),
    "few_then_many": ("string", lambda r, n: f"https://shop.example/{n if n > ROWS // 2 else n % 5}"),
    "blob": ("bytes", lambda r, n: r.randbytes(r.randrange(200))),
    "day": ({"type": "int", "logicalType": "date"}, lambda r, n: date(2026, 1, 1) + timedelta(days=n // 999)),
    "moment": ({"type": "long", "logicalType": "timestamp-micros"}, lambda r, n: START + timedelta(seconds=n / 8)),
    "price": (decimal(9), lambda r, n: Decimal(r.randrange(-(10**8), 10**8)).scaleb(-2)),
    "revenue": (decimal(18), lambda r, n: Decimal(r.randrange(-(10**17), 10**17)).scaleb(-2)),
    "debt": (decimal(38), lambda r, n: Decimal(r.randrange(-(10**25), 10**25)).scaleb(-2)),
}
POINT = {"type": "record", "name": "Point", "fields": [{"name": "x", "type": "long"}, {"name": "y", "type": "string"}]}
NESTED = {"path": ({"type": "array", "items": POINT}, lambda r, n: [{"x": n + i, "y": f"y{n}"} for i in range(n % 3)])}
FIELDS = FLAT | NESTED
SCHEMA = {"type": "record", "name": "Row", "fields": [{"name": k, "type": kind} for k, (kind, _) in FIELDS.items()]}


def test_append_and_upsert_tables_read_back_equal(tarn, kafka, registry, topic, tmp_path):
    r = random.Random(35)
    rows = [{name: make(r, n) for name, (_, make) in FIELDS.items()} for n in range(ROWS)]
    serialize = AvroSerializer(registry, json.dumps(SCHEMA))
    values = [serialize(row, SerializationContext(topic, MessageField.VALUE)) for row in rows]

    append, upsert = topic, f"{topic}_upsert"
    tarn.create_topic(append)
    kafka.produce(append, values)
    tarn.enable_table(append, config={"commit_interval_ms": "5000"})
    tarn.create_topic(upsert, cleanup_policy="compact")
    tarn.enable_table(upsert)
    kafka.produce(upsert, ({"key": str(n), "value": values[n]} for n in range(5000)))
    tarn.wait_for_rows(upsert, 5000)
    kafka.produce(upsert, ({"key": str(n), "value": values[5000 + n]} for n in range(100)))
    kafka.produce(upsert, [{"key": "new", "value": values[5100]}])
    tarn.wait_for_rows(upsert, 5001)
    tarn.wait_for_rows(append, ROWS)
    assert any(task.delete_files for task in iceberg_table(tarn, upsert).scan().plan_files())

    # Iceberg takes its vectorized reader for flat columns, and its row reader once a nested one is asked for.
    flat = [*FLAT, "$$offset", "$$partition", "$$topic", "$$timestamp", "$$raw-key"]
    reads = [
        (table, columns, expected)
        for table, expected in ((append, rows), (upsert, rows[100:5101]))
        for columns in (", ".join(f"`{name}`" for name in flat), "*")
    ]
    spark35.run_sql(
        tarn,
        ["SET spark.sql.parquet.outputTimestampType = TIMESTAMP_MICROS"]
        + [
            f"INSERT OVERWRITE DIRECTORY '{tmp_path}/{n}' USING parquet SELECT {columns} FROM tarn.`{CLUSTER}`.{table}"
            for n, (table, columns, _) in enumerate(reads)
        ],
        tmp_path,
    )

    for n, (table, columns, expected) in enumerate(reads):
        read = pq.read_table(tmp_path / str(n)).sort_by("$$offset")
        for name in FIELDS if columns == "*" else FLAT:
            equal = read[name].to_pylist() == [row[name] for row in expected]
            assert equal, f"{name} differs in SELECT {columns} FROM {table}"
