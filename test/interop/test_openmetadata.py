"""The catalog under OpenMetadata's own Python SDK, its Kafka connector and its JSON Schemas."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from urllib.parse import urljoin

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from jsonschema import Draft7Validator
from referencing import Registry
from referencing.jsonschema import DRAFT7

from harness import tools
from harness.kafka import Kafka
from harness.wait import wait_for

TOPICS = "/api/v1/topics"
SERVICES = "/api/v1/services/messagingServices"

LINE = {"type": "record", "name": "Line", "doc": "One item.", "fields": [{"name": "sku", "type": "string"}]}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}, "doc": "When."},
        {"name": "lines", "type": ["null", {"type": "array", "items": LINE}]},
        {"name": "first", "type": "Line"},
        {"name": "codes", "type": {"type": "map", "values": "int"}},
        {"name": "either", "type": ["null", "int", "string"]},
        {"name": "previous", "type": ["null", "Order"]},
    ],
}
CLICK = {
    "title": "Click",
    "type": "object",
    "properties": {
        "url": {"type": "string", "title": "Address", "description": "Where."},
        "spots": {"type": "array", "items": {"type": "object", "properties": {"x": {"type": "number"}}}},
        "user": {"oneOf": [{"type": "null"}, {"type": "object", "properties": {"id": {"type": "integer"}}}]},
    },
}
ADDRESS_BOOK = """syntax = "proto3";
message Person { enum Kind { HOME = 0; } string name = 1; Kind kind = 2; sfixed64 code = 3; }
message AddressBook { repeated Person people = 1; map<string, uint64> counts = 2; }
"""
SCHEMAS = {
    "orders.v1": Schema(json.dumps(ORDER), "AVRO"),
    "clicks": Schema(json.dumps(CLICK), "JSON"),
    "address_book": Schema(ADDRESS_BOOK, "PROTOBUF"),
}


def run_sdk(*calls):
    python = tools.python_env("openmetadata") / "bin" / "python"
    script = Path(tools.__file__).with_name("openmetadata_client.py")
    # -P keeps the script's neighbours from hiding the SDK's imports.
    result = subprocess.run([python, "-P", script, json.dumps(calls)], capture_output=True, text=True, timeout=480)
    print(result.stderr, file=sys.stderr)
    assert result.returncode == 0


def entries(tarn, route=TOPICS):
    page = tarn.get(route, params={"limit": 1000, "fields": "*", "include": "all"})
    return {entity["fullyQualifiedName"]: entity for entity in page["data"]}


def versions(tarn):
    return {name: entity["version"] for name, entity in (entries(tarn) | entries(tarn, SERVICES)).items()}


def outline(fields):
    keys = ("name", "dataType", "dataTypeDisplay", "displayName", "description")
    return [([field.get(key) for key in keys], outline(field.get("children", []))) for field in fields]


def test_sdk_and_kafka_workflow_change_nothing_the_second_time(start_tarn):
    tarn = start_tarn()
    broker, registry = Kafka(tarn.brokers), SchemaRegistryClient({"url": tarn.registry_url})
    for name, schema in SCHEMAS.items():
        registry.register_schema(f"{name}-value", schema)
        tarn.create_topic(name, 2)
    tarn.create_topic("plain")
    broker.produce("plain", [b'{"n": 1}'])
    wait_for("the synced entries", lambda: entries(tarn), lambda found: len(found) == 4)
    tarn.request("PATCH", f"{TOPICS}/name/main.clicks", [{"op": "add", "path": "/description", "value": "Ours."}])
    tarn.request("PUT", TOPICS, {"name": "stale", "service": "main"})
    access = (tarn.url, tarn.key)
    calls = [["ingest", *access, service, tarn.brokers, tarn.registry_url] for service in ("ingested", "main")]
    calls += [["describe", *access], ["life_cycle", *access]]

    run_sdk(*calls)
    first = versions(tarn)
    run_sdk(*calls)

    assert versions(tarn) == first
    found = entries(tarn)
    for name in ('"orders.v1"', "clicks", "address_book"):
        theirs, ours = (
            found[f"ingested.{name}"],
            tarn.get(found[f"main.{name}"]["href"][len(tarn.url) :] + "/versions/0.1"),
        )
        assert outline(theirs["messageSchema"]["schemaFields"]) == outline(ours["messageSchema"]["schemaFields"]) != []
        for fact in ("partitions", "replicationFactor", "retentionTime", "maximumMessageSize", "cleanupPolicies"):
            assert theirs[fact] == ours[fact]
    assert tarn.get(f"{TOPICS}/{found['ingested.plain']['id']}/sampleData")["sampleData"]["messages"] == ['{"n": 1}']
    assert found["main.clicks"]["description"] == "Ours."
    assert found["main.stale"]["deleted"]
    described = found['sdk."orders.v1"']
    assert described["description"] == "What customers have ordered."
    assert (described["owners"][0]["name"], described["tags"][0]["tagFQN"]) == ("ada", "Tier.Gold")


@pytest.fixture
def conform(shared_file):
    """Fails unless a reply passes one of OpenMetadata's JSON Schemas."""

    def load(uri):
        # Decimals, because 0.3 is no multiple of 0.1 in binary.
        schema = json.loads(Path(uri.removeprefix("file://")).read_text(), parse_float=Decimal)
        return DRAFT7.create_resource(schema | {"$id": uri})

    base = shared_file("specs/openmetadata").resolve().as_uri() + "/"

    def check(name, text):
        validator = Draft7Validator({"$ref": urljoin(base, f"{name}.json")}, registry=Registry(retrieve=load))
        reply = json.loads(text, parse_float=Decimal)
        assert not [f"{error.json_path}: {error.message}" for error in validator.iter_errors(reply)]
        return reply

    return check


CONNECTIONS = [
    ("Kafka", {"bootstrapServers": "b:1", "saslPassword": "x", "consumerConfigSSL": {"sslKey": "x"}}),
    ("Redpanda", {"bootstrapServers": "b:1", "consumerConfig": {"a": 1}, "supportsProfiler": True}),
    ("Kinesis", {"awsConfig": {"awsRegion": "eu-west-1", "awsSecretAccessKey": "x", "profileName": None}}),
    ("PubSub", {"gcpConfig": {"gcpConfig": {"privateKey": "x"}}}),
    ("PubSub", {"gcpConfig": {"gcpConfig": {"path": "key.json"}}}),
    ("CustomMessaging", {"connectionOptions": {"token": "x"}, "other": [1]}),
]


@pytest.mark.quick
def test_replies_pass_the_closed_schemas(conform, start_tarn):
    tarn = start_tarn()

    def call(schema, method, path, body=None):
        return conform(schema, tarn.request(method, path, body).text)

    service, topic, bulk = "entity/services/messagingService", "entity/data/topic", "type/bulkOperationResult"
    call(service, "GET", f"{SERVICES}/name/main?fields=*")
    for number, (kind, config) in enumerate(CONNECTIONS):
        call(service, "PUT", SERVICES, {"name": f"s{number}", "serviceType": kind, "connection": {"config": config}})
    team = tarn.request("PUT", "/api/v1/teams", {"name": "data"}).json()
    owner = {"id": team["id"], "type": "team"}
    request = {
        "name": "orders.v1",
        "service": "s0",
        "owners": [owner],
        "tags": [{"tagFQN": "Tier.Gold"}],
        "domain": "Sales",
        "dataProducts": ["Shop"],
        "extension": {"a": 1},
        "retentionTime": "1000",
        "topicConfig": {"a": "b"},
        "lifeCycle": {"created": {"timestamp": 1, "accessedBy": owner}},
        "messageSchema": {"schemaType": "Avro", "schemaText": json.dumps(ORDER)},
    }
    path = f"{TOPICS}/{call(topic, 'POST', TOPICS, request)['id']}"
    call(topic, "PATCH", path, [{"op": "remove", "path": "/messageSchema/schemaFields/0/children/0"}])
    call(topic, "PUT", f"{path}/sampleData", {"messages": ["a"]})
    call(topic, "PUT", f"{TOPICS}/restore", {"id": call(topic, "DELETE", path)["id"]})
    history = call("type/entityHistory", "GET", f"{path}/versions")["versions"]
    assert [str(conform(topic, text)["version"]) for text in history] == ["1.3", "1.2", "1.1", "0.1"]
    call(bulk, "PUT", f"{TOPICS}/bulk", [request | {"name": "more"}, {}])
    call(bulk, "DELETE", f"{TOPICS}/deleteStale", {"scopeFqn": "s0", "scopeEntityType": "service", "seenFqns": []})
    call(topic, "DELETE", f"{path}?hardDelete=true")
    tarn.create_topic("synced")
    wait_for("the synced entry", lambda: entries(tarn), lambda found: "main.synced" in found)
    call(topic, "GET", f"{TOPICS}/name/main.synced")
    conform("type/paging", json.dumps(tarn.get(f"{SERVICES}?limit=1")["paging"]))
    call("api/openMetadataServerVersion", "GET", "/api/v1/system/version")
    call(
        "entity/services/connections/testConnectionDefinition",
        "GET",
        "/api/v1/services/testConnectionDefinitions/name/Kafka.testConnectionDefinition",
    )
