"""A small client of Tarn's HTTP API."""

from urllib.parse import quote

import requests

from harness.wait import TIMEOUT, wait_for

ENVIRONMENT = "env-local"
CLUSTER = "lkc-local"
SCOPE = {"environment": ENVIRONMENT, "spec.kafka_cluster": CLUSTER}
BODY_SCOPE = {"environment": {"id": ENVIRONMENT}, "kafka_cluster": {"id": CLUSTER}}
TABLES = "/tableflow/v1/tableflow-topics"
CATALOG = f"/iceberg/catalog/organizations/local/environments/{ENVIRONMENT}"


def table_route(topic: str) -> str:
    return f"{TABLES}/{quote(topic, safe='')}"


class Api:
    def __init__(self, url: str, key: str):
        self.url = url
        self.key = key
        self.catalog_url = url + CATALOG

    def request(self, method: str, path: str, json: object = None, *, expect: int | None = None, **options):
        """Returns the response, which must have the status expect, or else any below 400."""
        options.setdefault("auth", tuple(self.key.split(":", 1)))
        response = requests.request(method, self.url + path, json=json, timeout=TIMEOUT, **options)
        as_expected = response.status_code == expect if expect else response.ok
        assert as_expected, f"{method} {path} gave {response.status_code}: {response.text}"
        return response

    def get(self, path: str, **options) -> dict:
        return self.request("GET", path, **options).json()

    def finish(self, response: requests.Response) -> dict:
        """Waits until the job that a write started has succeeded, and returns it."""
        route = f"/tarn/v1/jobs/{response.headers['Tarn-Job']}?wait=5s"
        job = wait_for("a job", lambda: self.get(route), lambda j: j["state"] in ("succeeded", "failed", "superseded"))
        assert job["state"] == "succeeded", job
        return job

    def create_topic(self, name: str, partitions: int = 1, **fields: object) -> None:
        self.finish(self.request("POST", "/topics", {"topic_name": name, "num_partitions": partitions, **fields}))

    def enable_table(self, topic: str, **spec: object) -> dict:
        spec = {"display_name": topic, "storage": {"kind": "Managed"}, **BODY_SCOPE, **spec}
        return self.request("POST", TABLES, {"spec": spec}, expect=202).json()

    def patch_table(self, topic: str, **spec: object) -> dict:
        return self.request("PATCH", table_route(topic), {"spec": BODY_SCOPE | spec}, expect=200).json()

    def delete_table(self, topic: str, **query: str) -> None:
        self.finish(self.request("DELETE", table_route(topic), params=SCOPE | query, expect=204))

    def table(self, topic: str) -> dict:
        return self.get(table_route(topic), params=SCOPE)

    def wait_for_phase(self, topic: str, phase: str) -> dict:
        return wait_for(f"{topic} to be {phase}", lambda: self.table(topic), lambda t: t["status"]["phase"] == phase)

    def progress(self, topic: str) -> dict:
        """A table's status.progress. The table must not have failed."""
        status = self.table(topic)["status"]
        assert status["phase"] != "FAILED", status
        return status.get("progress") or {}

    def wait_for_rows(self, topic: str, rows: int) -> dict:
        """Waits until the table reports at least so many rows and no lag, and returns its progress."""
        return wait_for(
            f"{rows} rows in {topic}",
            lambda: self.progress(topic),
            lambda progress: int(progress.get("rows", -1)) >= rows and int(progress.get("lag", 0)) == 0,
        )
