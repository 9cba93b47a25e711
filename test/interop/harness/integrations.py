"""Provider and catalog integrations, through Tarn's API."""

from harness.api import BODY_SCOPE, ENVIRONMENT, Api
from harness.wait import wait_for

PROVIDERS = "/pim/v2/integrations"
CATALOGS = "/tableflow/v1/catalog-integrations"
IN_ENVIRONMENT = {"environment": {"id": ENVIRONMENT}}


def aws_config(s3) -> dict:
    keys = {"access_key_id": s3.access_key, "secret_access_key": s3.secret_key}
    return {"kind": "AwsIntegrationConfig", "endpoint": s3.endpoint, **keys}


def add_provider(tarn: Api, config: dict) -> str:
    return tarn.request("POST", PROVIDERS, {"config": config, **IN_ENVIRONMENT}, expect=201).json()["id"]


def validate(tarn: Api, provider: str, config: dict | None = None, expect: int = 204):
    body = {"id": provider, "config": config, **IN_ENVIRONMENT}
    return tarn.request("POST", f"{PROVIDERS}:validate", body, expect=expect)


def in_bucket(provider: str, bucket: str) -> dict:
    return {"kind": "ByobAws", "bucket_name": bucket, "provider_integration_id": provider}


def add_catalog(tarn: Api, config: dict) -> str:
    spec = {"display_name": "interop", "config": config, **BODY_SCOPE}
    return tarn.request("POST", CATALOGS, {"spec": spec}, expect=202).json()["id"]


def wait_for_sync(tarn: Api, topic: str, status: str) -> dict:
    """Waits for a table's status in its one catalog."""
    return wait_for(
        f"{topic} to be {status}",
        lambda: tarn.table(topic)["status"]["catalog_sync_statuses"][0],
        lambda sync: sync["sync_status"] == status,
    )
