"""Tables in users' own buckets, read back by outside readers."""

import json

from deltalake import DeltaTable
from deltalake.exceptions import TableNotFoundError

from harness import readers
from harness.integrations import add_provider, aws_config, in_bucket, validate
from harness.kafka import Kafka
from harness.wait import wait_for

ROWS = [{"n": n, "text": f"row {n}"} for n in range(500)]


def fill_and_read_back(tarn, topic, storage, store):
    """Returns the table's storage as Tarn shows it."""
    tarn.create_topic(topic, partitions=2)
    shown = tarn.enable_table(topic, storage=storage, table_formats=["ICEBERG", "DELTA"])["spec"]["storage"]
    for end in (200, len(ROWS)):
        done = int(tarn.progress(topic).get("rows", 0))
        Kafka(tarn.brokers).produce(topic, map(json.dumps, ROWS[done:end]))
        tarn.wait_for_rows(topic, end)

    def in_order(table):
        return table.select(["n", "text"]).sort_by("n").to_pylist()

    iceberg = readers.iceberg_table(tarn, topic, **store.iceberg_properties())
    assert iceberg.location() == shown["table_path"]
    assert in_order(iceberg.scan().to_arrow()) == ROWS
    wait_for(
        "Delta to catch up",
        lambda: in_order(DeltaTable(shown["table_path"], storage_options=store.delta_options()).to_pyarrow_table()),
        lambda rows: rows == ROWS,
        ignoring=TableNotFoundError,
    )
    return shown


def test_s3_with_an_integrations_keys(start_tarn, seaweedfs, topic):
    tarn = start_tarn()
    provider = add_provider(tarn, aws_config(seaweedfs))
    validate(tarn, provider)
    shown = fill_and_read_back(tarn, topic, in_bucket(provider, seaweedfs.bucket), seaweedfs)
    assert shown["table_path"].startswith(seaweedfs.url("local/env-local/lkc-local/"))
    assert shown["bucket_region"] == seaweedfs.region
    assert seaweedfs.secret_key not in tarn.process.output()


def test_managed_storage_on_s3_by_the_sdks_own_settings(start_tarn, seaweedfs, topic):
    tarn = start_tarn(f"--warehouse={seaweedfs.url('managed')}", env=seaweedfs.env())
    shown = fill_and_read_back(tarn, topic, {"kind": "Managed"}, seaweedfs)
    assert shown["table_path"].startswith(seaweedfs.url("managed/"))


def test_azure(start_tarn, azurite, topic):
    tarn = start_tarn()
    account = {"storage_account_name": azurite.account}
    config = {"kind": "AzureIntegrationConfig", "endpoint": azurite.endpoint, "region": "westeurope", **account}
    provider = add_provider(tarn, config | {"account_key": azurite.account_key})
    validate(tarn, provider)
    assert "403" in validate(tarn, provider, config | {"account_key": "d3Jvbmc="}, expect=422).text

    storage = {"kind": "AzureDataLakeStorageGen2", "provider_integration_id": provider, **account}
    shown = fill_and_read_back(tarn, topic, storage | {"container_name": azurite.container}, azurite)
    assert shown["storage_region"] == "westeurope"

    tarn.create_topic("lost")
    tarn.enable_table("lost", storage=storage | {"container_name": "missing"})
    assert "does not exist" in tarn.wait_for_phase("lost", "FAILED")["status"]["error_message"]


def test_wrong_keys_and_a_missing_bucket_fail_with_the_cause(start_tarn, seaweedfs):
    tarn = start_tarn()
    right = add_provider(tarn, aws_config(seaweedfs))
    wrong = add_provider(tarn, aws_config(seaweedfs) | {"secret_access_key": "not-the-secret"})
    assert "SignatureDoesNotMatch" in validate(tarn, wrong, expect=422).text
    cases = {"denied": in_bucket(wrong, seaweedfs.bucket), "not-exist": in_bucket(right, "absent")}
    for topic, storage in cases.items():
        tarn.create_topic(topic)
        tarn.enable_table(topic, storage=storage)
        assert topic.replace("-", " ") in tarn.wait_for_phase(topic, "FAILED")["status"]["error_message"]
    assert "not-the-secret" not in tarn.process.output()
