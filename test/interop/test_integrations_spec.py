"""Every route of Confluent's Tableflow and provider integration specs answers as they say."""

import pytest
import yaml

from harness.api import BODY_SCOPE, ENVIRONMENT, SCOPE, TABLES
from harness.integrations import CATALOGS, IN_ENVIRONMENT, add_provider, aws_config, in_bucket, wait_for_sync
from harness.openapi import OpenApi
from harness.wait import wait_for

QUERY = {"environment": ENVIRONMENT}


@pytest.fixture
def checked(shared_file, tmp_path):
    """checked(tarn, "spec") gives a function that makes a call and holds its reply to that spec."""

    def client(tarn, name):
        document = yaml.safe_load(shared_file(f"specs/{name}.yaml").read_text())
        # OpenApi closes open enums, and this one lists only GCP although the same spec has configs for all three.
        if integration := document["components"]["schemas"].get("pim.v2.Integration"):
            integration["properties"]["provider"]["x-extensible-enum"] += ["AWS", "AZURE"]
        (tmp_path / "spec.yaml").write_text(yaml.safe_dump(document))
        spec = OpenApi(tmp_path / "spec.yaml")

        def call(method, path, status, body=None, **options):
            return spec.check(tarn.request(method, path, body, expect=status, **options))

        return call

    return client


def check_refusals(tarn, call, route, query):
    call("GET", route, 400)
    call("GET", f"{route}/absent", 404, params=query)
    call("GET", route, 401, params=query, auth=("nobody", "wrong"))
    key = tarn.request("POST", "/tarn/v1/api-keys", {"role": "reader"}).json()
    call("POST", route, 403, {}, auth=(key["id"], key["secret"]))
    call("POST", route, 422, {})


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_provider_integrations(start_tarn, moto, checked, version):
    tarn, route = start_tarn(), f"/pim/{version}/integrations"
    call = checked(tarn, f"provider-integration-{version}")
    config = aws_config(moto) | {"customer_iam_role_arn": "arn:aws:iam::123456789012:role/tarn"}
    made = call("POST", route, 201, {"display_name": "aws", "provider": "AWS", "config": config, **IN_ENVIRONMENT})
    one = f"{route}/{made['id']}"
    if version == "v2":
        call("POST", f"{route}:validate", 204, {"id": made["id"], **IN_ENVIRONMENT})
        draft = call("POST", route, 201, {"provider": "AZURE", **IN_ENVIRONMENT})
        azure = {"kind": "AzureIntegrationConfig", "customer_azure_tenant_id": "tenant"}
        assert call("PATCH", f"{route}/{draft['id']}", 200, {"config": azure, **IN_ENVIRONMENT})["status"] == "CREATED"

    tarn.create_topic("orders")
    tarn.enable_table("orders", storage=in_bucket(made["id"], moto.bucket))
    assert len(call("GET", one, 200, params=QUERY)["usages"]) == 1
    assert made["id"] in [item["id"] for item in call("GET", route, 200, params=QUERY)["data"]]
    tarn.delete_table("orders")
    call("DELETE", one, 204, params=QUERY)
    check_refusals(tarn, call, route, QUERY)


def test_tables_catalogs_and_regions(start_tarn, moto, azurite, checked):
    tarn = start_tarn()
    call = checked(tarn, "tableflow-v1")
    aws = add_provider(tarn, aws_config(moto))
    account = {"storage_account_name": azurite.account}
    azure = {"kind": "AzureIntegrationConfig", "endpoint": azurite.endpoint, "account_key": azurite.account_key}
    container = {"container_name": azurite.container, "provider_integration_id": add_provider(tarn, azure | account)}
    storages = {
        "managed": {"kind": "Managed"},
        "s3": in_bucket(aws, moto.bucket),
        "azure": {"kind": "AzureDataLakeStorageGen2", **account, **container},
    }
    glue = {"kind": "AwsGlue", "provider_integration_id": aws}
    routes = [add_checked_catalog(call, glue)]
    for topic, storage in storages.items():
        tarn.create_topic(topic)
        spec = {"display_name": topic, "storage": storage, "table_formats": ["ICEBERG", "DELTA"], **BODY_SCOPE}
        call("POST", TABLES, 202, {"spec": spec})
        wait_for_sync(tarn, topic, "SYNCED")

    # Azurite is no catalog, so these two fail.
    client = {"client_id": "id", "client_secret": "secret"}
    rest = {"kind": "Snowflake", "endpoint": azurite.endpoint, "warehouse": "w", "allowed_scope": "s", **client}
    unity = {"kind": "Unity", "workspace_endpoint": azurite.endpoint, "catalog_name": "main", **client}
    routes += [add_checked_catalog(call, rest), add_checked_catalog(call, unity)]

    def statuses():
        syncs = call("GET", f"{TABLES}/s3", 200, params=SCOPE)["status"]["catalog_sync_statuses"]
        return {(sync["catalog_type"], sync["sync_status"], "error_message" in sync) for sync in syncs}

    expected = {("AWS_GLUE", "SYNCED", False), ("SNOWFLAKE", "FAILED", True), ("UNITY", "FAILED", True)}
    wait_for("every status", statuses, lambda seen: seen == expected)
    assert len(call("GET", CATALOGS, 200, params=SCOPE)["data"]) == 3
    assert len(call("GET", TABLES, 200, params=SCOPE | {"page_size": 2})["data"]) == 2
    assert moto.region in [region["region"] for region in call("GET", "/tableflow/v1/regions", 200)["data"]]
    for route in routes:
        call("GET", route, 200, params=SCOPE)
        call("PATCH", route, 200, {"spec": {"suspended": True, **BODY_SCOPE}})
    assert {status for _, status, _ in statuses()} == {"DISCONNECTED"}

    call("PATCH", f"{TABLES}/azure", 200, {"spec": {"config": {"catalog_table_name": "blobs"}, **BODY_SCOPE}})
    for route in [*routes, f"{TABLES}/azure"]:
        call("DELETE", route, 204, params=SCOPE)
    for route in (TABLES, CATALOGS):
        check_refusals(tarn, call, route, SCOPE)


def add_checked_catalog(call, config):
    made = call("POST", CATALOGS, 202, {"spec": {"display_name": config["kind"], "config": config, **BODY_SCOPE}})
    return f"{CATALOGS}/{made['id']}"
