import json
from datetime import time
from decimal import Decimal
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer

from records import INSTANT, MICROS, MILLISECOND, serialize

ID = "123e4567-e89b-12d3-a456-426614174000"
HUGE = "12345678901234567890123456789012345678901234.567"


def record(record_name: str, /, **fields: object) -> dict:
    return {"type": "record", "name": record_name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(base: str, name: str, **more: object) -> dict:
    return {"type": base, "logicalType": name, **more}


def named(base: str, name: str) -> dict:
    return {"type": base, "connect.name": name}


def array(items: object) -> dict:
    return {"type": "array", "items": items}


# Each field's type, its value, and its column's value where that differs.
FIELDS = {
    "flag": ("boolean", True),
    "small": ("int", -(2**31)),
    "large": ("long", 2**63 - 1),
    "single": ("float", 0.25),
    "precise": ("double", 0.1),
    "text": ("string", "é尺😀"),
    "blob": ("bytes", b"\x00\xff"),
    "pair": ({"type": "fixed", "name": "Pair", "size": 2}, b"ab"),
    "state": ({"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}, "PAID"),
    "uuid": (logical("string", "uuid"), UUID(ID), ID),
    "packed_uuid": (logical("fixed", "uuid", size=16) | {"name": "Packed"}, UUID(ID).bytes, ID),
    "prices": (
        array(logical("bytes", "decimal", precision=9, scale=3)),
        [Decimal(d) for d in ("0.001", "100", "-1.001")],
    ),
    "widest": (logical("fixed", "decimal", size=16, precision=38, scale=0) | {"name": "Widest"}, Decimal(1 - 10**38)),
    "huge": (logical("bytes", "decimal", precision=50, scale=3), Decimal(HUGE), HUGE),
    "any_scale": (logical("bytes", "big-decimal"), b"\x02\xff\x06", "-0.001"),
    "day": (logical("int", "date"), INSTANT.date()),
    "clock_ms": (logical("int", "time-millis"), time(1, 2, 3, 4000), "01:02:03.004"),
    "clock_us": (logical("long", "time-micros"), time(23, 59, 59, 999999), "23:59:59.999999"),
    "at_ms": (logical("long", "timestamp-millis"), MILLISECOND),
    "at_us": (logical("long", "timestamp-micros"), INSTANT),
    "at_ns": (logical("long", "timestamp-nanos"), MICROS * 1000 + 789, INSTANT),
    "local_ms": (logical("long", "local-timestamp-millis"), MILLISECOND.replace(tzinfo=None)),
    "local_us": (logical("long", "local-timestamp-micros"), INSTANT.replace(tzinfo=None)),
    "local_ns": (logical("long", "local-timestamp-nanos"), MICROS * 1000, INSTANT.replace(tzinfo=None)),
    "span": (
        logical("fixed", "duration", size=12) | {"name": "Span"},
        b"\x01\0\0\0\x02\0\0\0\x03\0\0\0",
        {"months": 1, "days": 2, "milliseconds": 3},
    ),
    "cdc_day": (named("int", "io.debezium.time.Date"), 19782, INSTANT.date()),
    "cdc_local": (named("long", "io.debezium.time.MicroTimestamp"), MICROS, INSTANT.replace(tzinfo=None)),
    "cdc_zoned": (named("string", "io.debezium.time.ZonedTimestamp"), INSTANT.isoformat(), INSTANT),
    "cdc_clock": (named("long", "io.debezium.time.NanoTime"), 1, "00:00:00.000000001"),
    "cdc_number": (
        record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes"),
        {"scale": 1, "value": b"\x0f"},
        "1.5",
    ),
    "absent": (["null", "string"], None),
    "choice": (["null", "int", "string"], "seven", {"string": "seven"}),
    "grid": (array(array(["null", "long"])), [[1, None], [], [2]]),
    "lines": (array(record("Line", sku="string")), [{"sku": "a"}, {"sku": "b"}]),
    "by_name": ({"type": "map", "values": "Line"}, {"k": {"sku": "c"}}, [("k", {"sku": "c"})]),
    "marker": (["null", record("Marker")], {}),
    "chain": (
        record("Link", n="int", next=["null", "Link"]),
        {"n": 1, "next": {"n": 2, "next": None}},
        {"n": 1, "next": '{"n":2,"next":null}'},
    ),
    "address": ("shop.Address", {"city": "Oslo"}),
}


def types(registry, topic):
    address = f"{topic}-address"
    registry.register_schema(address, Schema(json.dumps(record("shop.Address", city="string")), "AVRO"))
    text = json.dumps(record("Everything", **{name: field[0] for name, field in FIELDS.items()}))
    schema = Schema(text, "AVRO", [SchemaReference("shop.Address", address, 1)])
    value = {name: field[1] for name, field in FIELDS.items()}
    key, key_row = {"small": 1, "shop": "north"}, {"key_small": 1, "shop": "north"}
    row = {name: field[-1] for name, field in FIELDS.items()} | {"at_ns_nanos": 789, "local_ns_nanos": 0} | key_row
    for config in ({}, {"schema.id.serializer": header_schema_id_serializer}):
        values = AvroSerializer(registry, schema, conf=config)
        keys = AvroSerializer(registry, json.dumps(record("Key", small="int", shop="string")), conf=config)
        yield [(serialize(topic, values, value, keys, key), row), (serialize(topic, values, None, keys, key), key_row)]


def changes(registry, topic):
    def version(schema: dict, value: dict) -> dict:
        return serialize(topic, AvroSerializer(registry, json.dumps(schema)), value)

    def price(precision: int) -> dict:
        return logical("bytes", "decimal", precision=precision, scale=2)

    v1 = record("R", n="int", f="float", price=price(4), old="string", gone="string", u=["null", "int", "string"])
    value = {"n": 1, "f": 0.5, "price": Decimal("1.25"), "old": "a", "gone": "g", "u": 5}
    first = (version(v1, value), value | {"u": {"int": 5}})
    yield [first]

    v2 = record(
        "R", lines=array(record("L", a="int")), u=["string", "int", "null"], price=price(20), f="double", n="long"
    )
    v2["fields"].append({"name": "new", "type": "string", "aliases": ["old"]})
    value = {"lines": [{"a": 1}], "price": Decimal("123456789012345678.91"), "f": 0.1, "n": 2**40}
    second = (version(v2, value | {"new": "b", "u": 6}), value | {"old": "b", "u": {"int": 6}})
    yield [first, second, first]

    v3 = record("R", lines=array(record("L", b="string", a="long")), n="string")
    lines = [{"a": 2**41, "b": "deep"}]
    yield [(version(v3, {"lines": lines, "n": "one"}), {"lines": lines, "n_string": "one"}), second, first]
