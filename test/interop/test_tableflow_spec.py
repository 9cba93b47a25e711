"""Tableflow replies against Confluent's OpenAPI spec."""

import pytest

from harness.api import BODY_SCOPE, SCOPE, TABLES, table_route
from harness.openapi import OpenApi

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def spec(shared_file):
    return OpenApi(shared_file("specs/tableflow-v1.yaml"))


def new_table(topic, **fields):
    return {"spec": {"display_name": topic, "storage": {"kind": "Managed"}, **BODY_SCOPE, **fields}}


def test_life_of_a_table(spec, tarn, kafka, topic):
    def get():
        return spec.check(tarn.request("GET", table_route(topic), params=SCOPE))

    tarn.create_topic(topic)
    created = tarn.request("POST", TABLES, new_table(topic), expect=202)
    assert spec.check(created)["status"]["phase"] in ("PENDING", "RUNNING")
    assert get()["spec"]["storage"]["table_path"]
    assert spec.check(tarn.request("GET", created.headers["Location"].removeprefix(tarn.url)))

    kafka.produce(topic, ['{"n": 1}', "not JSON"])
    tarn.wait_for_phase(topic, "FAILED")
    assert get()["spec"]["suspended"]

    config = {"retention_ms": "86400000", "error_handling": {"mode": "SKIP"}}
    patch = {"spec": BODY_SCOPE | {"suspended": False, "config": config}}
    spec.check(tarn.request("PATCH", table_route(topic), patch, expect=200))
    tarn.wait_for_phase(topic, "RUNNING")
    assert get()["spec"]["config"].items() >= config.items()

    spec.check(tarn.request("DELETE", table_route(topic), params=SCOPE, expect=204))
    spec.check(tarn.request("GET", table_route(topic), params=SCOPE, expect=404))


def test_pages(spec, tarn, topic):
    names = [f"{topic}.{n}" for n in range(3)]
    for name in names:
        tarn.create_topic(name)
        tarn.enable_table(name)

    page = spec.check(tarn.request("GET", TABLES, params=SCOPE | {"page_size": 2}))
    listed = page["data"]
    while following := page["metadata"].get("next"):
        page = spec.check(tarn.request("GET", following.removeprefix(tarn.url)))
        listed += page["data"]

    assert len(listed) == page["metadata"]["total_size"]
    assert [name for table in listed if (name := table["spec"]["display_name"]).startswith(topic)] == names


def test_errors(spec, tarn, topic):
    tarn.create_topic(topic)
    tarn.enable_table(topic)
    unknown_format = {"spec": BODY_SCOPE | {"table_formats": ["HUDI"]}}

    for response, code in (
        (tarn.request("GET", TABLES, expect=400), "invalid_filter"),
        (tarn.request("GET", TABLES, params=SCOPE, auth=("no", "one"), expect=401), "user_unauthenticated"),
        (tarn.request("DELETE", table_route("absent"), params=SCOPE, expect=404), "resource_not_found"),
        (tarn.request("POST", TABLES, new_table(topic), expect=409), "resource_already_exists"),
        (tarn.request("PATCH", table_route(topic), unknown_format, expect=422), "invalid_configuration"),
    ):
        (error,) = spec.check(response)["errors"]
        assert (error["status"], error["code"]) == (str(response.status_code), code)
