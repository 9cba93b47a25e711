"""Tables synced to Glue (moto) and to Apache Iceberg's REST servlet, and read through them by pyiceberg."""

import json

from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError

from harness.api import BODY_SCOPE, CLUSTER, SCOPE
from harness.integrations import CATALOGS, add_catalog, add_provider, aws_config, in_bucket, wait_for_sync
from harness.kafka import Kafka
from harness.wait import wait_for


def send(tarn, topic, *rows):
    Kafka(tarn.brokers).produce(topic, map(json.dumps, rows))


def wait_for_rows(catalog, name, count):
    return wait_for(
        f"{count} rows in {name}",
        lambda: sorted(catalog.load_table(name).scan().to_arrow().to_pylist(), key=lambda row: row["n"]),
        lambda rows: len(rows) == count,
        ignoring=NoSuchTableError,
    )


def follow_commits(tarn, catalog, name, topic, storage):
    tarn.create_topic(topic)
    tarn.enable_table(topic, storage=storage)
    sync = wait_for_sync(tarn, topic, "SYNCED")
    assert (sync["namespace"], sync["table_name"]) == name
    send(tarn, topic, {"n": 1}, {"n": 2})
    assert [row["n"] for row in wait_for_rows(catalog, name, 2)] == [1, 2]
    send(tarn, topic, {"n": 3, "added": {"tags": ["a"]}})
    assert [row["added"] for row in wait_for_rows(catalog, name, 3)] == [None, None, {"tags": ["a"]}]


def leave_anothers_commit_alone(tarn, catalog, name, topic, integration):
    def suspend(suspended):
        tarn.finish(
            tarn.request("PATCH", f"{CATALOGS}/{integration}", {"spec": {"suspended": suspended, **BODY_SCOPE}})
        )

    # moto takes a stale VersionId and the servlet has none, so the two writers must not race.
    suspend(True)
    catalog.load_table(name).transaction().set_properties(owner="someone else").commit_transaction()
    theirs = catalog.load_table(name).metadata_location
    suspend(False)
    send(tarn, topic, {"n": 4})
    assert f"moved {'.'.join(name)} to {theirs}" in wait_for_sync(tarn, topic, "FAILED")["error_message"]
    assert catalog.load_table(name).metadata_location == theirs

    catalog.drop_table(name)
    assert "error_message" not in wait_for_sync(tarn, topic, "SYNCED")
    wait_for_rows(catalog, name, 4)


def test_glue(start_tarn, moto):
    tarn, catalog, name = start_tarn(), moto.glue_catalog(), ("sales", "orders.eu")
    role = {"customer_iam_role_arn": "arn:aws:iam::123456789012:role/tarn", "region": moto.region}
    provider = add_provider(tarn, aws_config(moto) | role)
    integration = add_catalog(
        tarn, {"kind": "AwsGlue", "provider_integration_id": provider, "custom_database": "sales"}
    )
    follow_commits(tarn, catalog, name, "Orders.EU", in_bucket(add_provider(tarn, aws_config(moto)), moto.bucket))
    assert tarn.table("Orders.EU")["spec"]["storage"]["bucket_region"] == moto.region

    table = moto.client("glue").get_table(DatabaseName=name[0], Name=name[1])["Table"]
    types = {column["Name"]: column["Type"] for column in table["StorageDescriptor"]["Columns"]}
    assert (types["n"], types["added"]) == ("bigint", "struct<tags:array<string>>")
    status = tarn.get(f"{CATALOGS}/{integration}", params=SCOPE)["status"]
    assert status["phase"] == "CONNECTED"
    assert status["last_sync_at"]

    leave_anothers_commit_alone(tarn, catalog, name, "Orders.EU", integration)
    tarn.delete_table("Orders.EU", purge="true")
    wait_for("the table to be dropped", lambda: catalog.list_tables(name[0]) == [])


def test_iceberg_rest_servlet(start_tarn, iceberg_servlet, seaweedfs):
    tarn, name = start_tarn(), (CLUSTER, "orders.eu")
    catalog = RestCatalog("servlet", uri=iceberg_servlet, **seaweedfs.iceberg_properties())
    client = {"client_id": "tarn", "client_secret": "the-client-secret", "allowed_scope": "catalog"}
    integration = add_catalog(tarn, {"kind": "Snowflake", "endpoint": iceberg_servlet, "warehouse": "lake", **client})
    storage = in_bucket(add_provider(tarn, aws_config(seaweedfs)), seaweedfs.bucket)
    follow_commits(tarn, catalog, name, "orders.eu", storage)
    leave_anothers_commit_alone(tarn, catalog, name, "orders.eu", integration)

    # The servlet cannot load a table whose files are gone, and the next table must still get its name.
    route = f"{CATALOGS}/{integration}"
    tarn.finish(tarn.request("PATCH", route, {"spec": {"suspended": True, **BODY_SCOPE}}))
    tarn.delete_table("orders.eu", purge="true")
    path = tarn.enable_table("orders.eu", storage=storage)["spec"]["storage"]["table_path"]
    tarn.request("PATCH", route, {"spec": {"suspended": False, **BODY_SCOPE}})
    wait_for_sync(tarn, "orders.eu", "SYNCED")
    assert catalog.load_table(name).location() == path
    assert "the-client-secret" not in tarn.process.output()
