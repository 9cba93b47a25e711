from decimal import Decimal
from functools import cache

from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import (
    descriptor_pool,
    duration_pb2,
    empty_pb2,
    struct_pb2,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass
from google.type import date_pb2, timeofday_pb2

from records import INSTANT, MICROS, serialize

IMPORTS = (
    meta_pb2,
    decimal_pb2,
    duration_pb2,
    empty_pb2,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
    date_pb2,
    timeofday_pb2,
)
REPEATED = "label: LABEL_REPEATED"
SCALED = 'options { [confluent.field_meta] { params {key: "precision" value: "9"} params {key: "scale" value: "3"} } }'


def field(name: str, number: int, kind: str, more: str = "") -> str:
    typed = f"type: TYPE_{kind.upper()}" if kind.islower() else f'type_name: "{kind}"'
    return f'field {{ name: "{name}" number: {number} {typed} {more} }}'


def message(name: str, *parts: str, nested: bool = False) -> str:
    return f'{"nested_type" if nested else "message_type"} {{ name: "{name}" {" ".join(parts)} }}'


@cache
def build(package: str, *parts: str, imports: tuple[str, ...] = (), syntax: str = "proto3", apart: bool = False):
    """Does what protoc would, from a descriptor in text form."""
    file = text_format.Parse(" ".join(parts), FileDescriptorProto(name=f"{package}.proto", package=package))
    file.syntax = syntax
    file.dependency.extend(imports)
    # Versions of one message share a full name, which a pool holds only once.
    pool = descriptor_pool.DescriptorPool() if apart else descriptor_pool.Default()
    return pool.AddSerializedFile(file.SerializeToString()).message_types_by_name


def write(registry, topic: str, descriptor, text: str) -> dict:
    message_class = GetMessageClass(descriptor)
    return serialize(topic, ProtobufSerializer(message_class, registry), text_format.Parse(text, message_class()))


# Each field's type and modifiers, its value in text format, and its column's value.
FIELDS = {
    "i32": ("int32", "", "-1", -1),
    "s32": ("sint32", "", "-2", -2),
    "sf32": ("sfixed32", "", "-3", -3),
    "u32": ("uint32", "", "4294967295", 2**32 - 1),
    "f32": ("fixed32", "", "4294967294", 2**32 - 2),
    "i64": ("int64", "", "-9223372036854775808", -(2**63)),
    "s64": ("sint64", "", "-5", -5),
    "sf64": ("sfixed64", "", "-6", -6),
    "u64": ("uint64", "", "18446744073709551615", Decimal(2**64 - 1)),
    "f64": ("fixed64", "", "9223372036854775808", Decimal(2**63)),
    "single": ("float", "", "0.25", 0.25),
    "precise": ("double", "", "0.1", 0.1),
    "flag": ("bool", "", "true", True),
    "text": ("string", "", '"é尺"', "é尺"),
    "blob": ("bytes", "", r'"\000\377"', b"\x00\xff"),
    "states": ("State", REPEATED, "[PAID, 7]", ["PAID", "7"]),
    "at": (".google.protobuf.Timestamp", "", f"{{seconds: {MICROS // 10**6} nanos: 123456789}}", INSTANT),
    "span": (".google.protobuf.Duration", "", "{seconds: 1 nanos: 2}", {"seconds": 1, "nanos": 2}),
    "wrapped": (".google.protobuf.Int64Value", "", "{}", 0),
    "marker": (".google.protobuf.Empty", "", "{}", {}),
    "free": (".google.protobuf.Struct", "", '{fields {key: "a" value {number_value: 1.5}}}', '{"a":1.5}'),
    "day": (".google.type.Date", "", "{year: 2024 month: 2 day: 29}", INSTANT.date()),
    "clock": (".google.type.TimeOfDay", "", "{hours: 9 nanos: 1}", "09:00:00.000000001"),
    "price": (".confluent.type.Decimal", SCALED, r'{value: "\374\027" scale: 3}', Decimal("-1.001")),
    "any_scale": (".confluent.type.Decimal", "", r'{value: "\017" scale: 1}', "1.5"),
    "by_id": ("ByIdEntry", REPEATED, '{key: 4 value {city: "Oslo"}}', [(4, {"city": "Oslo"})]),
    "next": ("Everything", "", "{i32: 1}", '{"i32":1}'),
}


def types(registry, topic):
    address = f"address_{topic}"
    build(address, message("Address", field("city", 1, "string"), field("zip", 2, "int32")), syntax="proto2")
    entry = field("key", 1, "int32"), field("value", 2, f".{address}.Address"), "options {map_entry: true}"
    everything = message(
        "Everything",
        *(field(name, number, *FIELDS[name][:2]) for number, name in enumerate(FIELDS, 1)),
        field("card", 101, "string", "oneof_index: 0"),
        field("cash", 102, "int32", "oneof_index: 0"),
        field("maybe", 103, "int32", "oneof_index: 1 proto3_optional: true"),
        'oneof_decl {name: "payment"} oneof_decl {name: "_maybe"}',
        message("ByIdEntry", *entry, nested=True),
        message("Inner", field("inner", 1, "string"), nested=True),
        'enum_type { name: "State" value {name: "NEW" number: 0} value {name: "PAID" number: 1} }',
    )
    imports = (f"{address}.proto", *(module.DESCRIPTOR.name for module in IMPORTS))
    descriptor = build(topic, message("First"), everything, imports=imports)["Everything"]

    text = " ".join(f"{name}: {spec[2]}" for name, spec in FIELDS.items()) + " cash: 0 maybe: 0"
    row = {name: spec[3] for name, spec in FIELDS.items()} | {"at_nanos": 789, "payment": {"cash": 0}, "maybe": 0}
    zeros = {name: type(spec[3])() for name, spec in FIELDS.items() if spec[0].islower() or spec[1] == REPEATED}
    yield [(write(registry, topic, descriptor, text), row), (write(registry, topic, descriptor, ""), zeros)]
    yield [(write(registry, topic, descriptor.nested_types_by_name["Inner"], 'inner: "x"'), {"inner": "x"})]


def changes(registry, topic):
    def version(fields: list[str], extra: list[str], text: str) -> dict:
        file = build(topic, message("M", field("extra", 9, "Extra"), *fields), message("Extra", *extra), apart=True)
        return write(registry, topic, file["M"], text)

    v1 = [field("n", 1, "int32"), field("old", 2, "string"), field("gone", 3, "bool")]
    first = (version(v1, [], 'n: 1 old: "a" extra {}'), {"n": 1, "old": "a", "gone": False, "extra": {}})
    unset = (version(v1, [], ""), {"n": 0, "old": "", "gone": False})
    yield [first, unset]

    v2 = [field("added", 4, "double"), field("renamed", 2, "string"), field("n", 1, "int64")]
    text = 'n: 1099511627776 renamed: "b" added: 0.5 extra {more: 2}'
    row = {"n": 2**40, "old": "b", "added": 0.5, "extra": {"more": 2}}
    yield [first, (version(v2, [field("more", 1, "int32")], text), row), unset]
    yield [(version([field("n", 1, "string")], [], 'n: "one"'), {"n_string": "one"}), first]
