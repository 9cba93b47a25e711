import json
from decimal import Decimal

from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.json_schema import JSONSerializer

from records import INSTANT, MICROS, MILLISECOND, serialize

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def object_of(properties: dict, **more: object) -> dict:
    return {"type": "object", "properties": properties, **more}


def connect(base: str, connect_type: str, name: str = "", **parameters: str) -> dict:
    title = {"title": f"org.apache.kafka.connect.data.{name}"} if name else {}
    return {"type": base, "connect.type": connect_type, "connect.parameters": parameters} | title


def pet(kind: str) -> dict:
    return object_of({"kind": {"const": kind}, "age": INTEGER}, title=kind)


# Each property's schema, its value, and its column's value where that differs.
FIELDS = {
    "flag": ({"type": "boolean"}, False),
    "id": (INTEGER, 2**53 + 1),
    "amount": ({"type": "number"}, 0.1),
    "text": ({"type": "string", "format": "date-time"}, "2024-02-29T00:00:00Z"),
    "state": ({"enum": ["new", "paid"]}, "paid"),
    "small": (connect("integer", "int16"), -7),
    "single": (connect("number", "float32"), 0.25),
    "blob": (connect("string", "bytes"), "AP8=", b"\x00\xff"),
    "price": (connect("number", "bytes", "Decimal", scale="3"), -1.001, Decimal("-1.001")),
    "day": (connect("integer", "int32", "Date"), 19782, INSTANT.date()),
    "clock": (connect("integer", "int32", "Time"), 3723004, "01:02:03.004"),
    "at": (connect("integer", "int64", "Timestamp"), MICROS // 1000, MILLISECOND),
    "absent": ({"type": ["string", "null"]}, None),
    "choice": ({"oneOf": [STRING, INTEGER]}, 7, {"integer": 7}),
    "pet": ({"oneOf": [pet("cat"), pet("dog")]}, {"kind": "dog", "age": 2}, {"dog": {"kind": "dog", "age": 2}}),
    "grid": ({"type": "array", "items": {"type": "array", "items": INTEGER}}, [[1], []]),
    "counts": ({"type": "object", "additionalProperties": INTEGER}, {"k": 1}, [("k", 1)]),
    "by_id": (
        {"type": "array", "connect.type": "map", "items": object_of({"key": INTEGER, "value": STRING})},
        [{"key": 1, "value": "v"}],
        [(1, "v")],
    ),
    "marker": (object_of({}), {}),
    "free": ({"type": "object"}, {"any": [1]}, '{"any":[1]}'),
    "next": ({"$ref": "#"}, {"id": 1}, '{"id":1}'),
    "address": ({"$ref": "address.json"}, {"city": "Oslo"}),
}

# Each name, and its column's.
NAMES = {
    "Name": "Name",
    "name": "name_2",
    "a.b": "a_b",
    "with space": "with space",
    "größe 尺": "größe 尺",
    "price (usd), {net}; a=b": "price (usd), {net}; a=b",
    "1st-`try`": "1st-_try_",
    "$$offset": "value_$$offset",
    "_file": "value__file",
}


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def write(registry, topic: str, schema: dict, value: dict, references: tuple = ()) -> dict:
    registered = Schema(json.dumps(schema), "JSON", list(references))
    return serialize(topic, JSONSerializer(registered, registry, json_encode=compact), value)


def types(registry, topic):
    address = f"{topic}-address"
    registry.register_schema(address, Schema(json.dumps(object_of({"city": STRING})), "JSON"))
    schema = object_of({name: field[0] for name, field in FIELDS.items()}, title="Everything")
    value = {name: field[1] for name, field in FIELDS.items()} | {"undeclared": [1]}
    row = {name: field[-1] for name, field in FIELDS.items()} | {"$$rescued": '{"undeclared":[1]}'}
    yield [(write(registry, topic, schema, value, (SchemaReference("address.json", address, 1),)), row)]


def names(registry, topic):
    flat = dict.fromkeys(NAMES, INTEGER)
    value = {name: n for n, name in enumerate(NAMES)}
    row = {column: value[name] for name, column in NAMES.items()}
    nested = {column.removeprefix("value_"): n for column, n in row.items()}
    record = write(registry, topic, object_of(flat | {"in": object_of(flat)}, title="Names"), value | {"in": value})
    yield [(record | {"key": b"text"}, row | {"in": nested, "key": b"text"})]


def changes(registry, topic):
    def version(properties: dict, value: dict, row: dict | None = None) -> tuple[dict, dict]:
        return write(registry, topic, object_of(properties, title="R"), value), row or value

    v1 = {"n": connect("integer", "int32"), "gone": STRING, "in": object_of({"a": STRING})}
    first = version(v1, {"n": 1, "gone": "g", "in": {"a": "x"}})
    yield [first]
    second = version({"n": INTEGER, "added": STRING, "in": object_of({"b": INTEGER})}, {"n": 2**40, "in": {"b": 2}})
    yield [first, second, first]
    yield [version({"n": STRING}, {"n": "one"}, {"n_string": "one"}), second]
