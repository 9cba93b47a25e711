"""What must hold after a run, whatever was injected."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.table import Table

from cluster import Cluster, assert_running
from harness.api import CLUSTER, SCOPE, TABLES, Api
from harness.readers import iceberg_table, table_path
from harness.tarn import ADMIN_KEY, BIN, go_program
from harness.wait import wait_for
from workload import Workload

COLUMNS = ("$$partition", "$$offset", "n")
# Far more than recovery needs, for a machine that is busy.
PATIENCE = 240


class WrongRowsError(AssertionError):
    """A table has lost or repeated rows."""


def check_everything(workload: Workload) -> None:
    cluster = workload.cluster
    for process in (*cluster.nodes, *cluster.apis, *cluster.workers):
        assert_running(process)
    for topic in workload.tables:
        check_table(workload, topic)
    check_history(workload)
    check_projection(cluster)


def model(cluster: Cluster, topic: str, upsert: bool) -> tuple[Counter, dict[str, int]]:
    """The rows that a topic's table must hold, and the offsets that it must reach."""
    rows, ends = {}, {}
    for record in cluster.kafka.read_all(topic):
        identity = (record.partition(), record.key() if upsert else record.offset())
        rows.pop(identity, None)
        if record.value() is not None:
            rows[identity] = (record.partition(), record.offset(), json.loads(record.value())["n"])
        ends[str(record.partition())] = record.offset() + 1
    return Counter(rows.values()), ends


def rows_of(table: pa.Table) -> Counter:
    return Counter(zip(*(table[name].to_pylist() for name in COLUMNS), strict=True))


def difference(got: Counter, want: Counter) -> str:
    extra, missing = sorted((got - want).elements()), sorted((want - got).elements())
    return f"{len(extra)} rows too many {extra[:5]}, and {len(missing)} missing {missing[:5]}" if got != want else ""


def open_iceberg(cluster: Cluster, topic: str) -> Table:
    return iceberg_table(cluster.api(), topic, **cluster.s3.iceberg_properties())


def check_table(workload: Workload, topic: str, delta_patience: float = PATIENCE) -> None:
    cluster, api = workload.cluster, workload.cluster.api()
    want, ends = model(cluster, topic, upsert=workload.tables[topic] is not None)
    assert len(want) > 100

    def offsets() -> tuple[dict, dict]:
        table = open_iceberg(cluster, topic)
        return json.loads(table.properties["tarn.offsets"]), api.table(topic)["status"]

    wait_for(f"{topic} to reach {ends}", offsets, lambda seen: seen[0] == ends, timeout=PATIENCE, every=1)
    table = open_iceberg(cluster, topic)
    if wrong := difference(rows_of(table.scan(selected_fields=COLUMNS).to_arrow()), want):
        raise WrongRowsError(f"{topic} has {wrong}")

    def delta_difference() -> str:
        delta = DeltaTable(table_path(api, topic), storage_options=cluster.s3.delta_options())
        query = QueryBuilder().register("t", delta).execute('SELECT "$$partition", "$$offset", n FROM t')
        return difference(rows_of(pa.table(query.read_all())), want)

    wait_for(f"Delta to equal {topic}", delta_difference, lambda wrong: not wrong, timeout=delta_patience, every=1)
    api.wait_for_phase(topic, "RUNNING")
    print(f"{topic}: {want.total()} rows of {sum(ends.values())} records, in both formats")


def check_history(workload: Workload) -> None:
    cluster = workload.cluster

    def open_jobs() -> list[dict]:
        return [job for job in all_jobs(cluster.api()) if job["state"] in ("queued", "running", "retrying")]

    wait_for("every job to end", open_jobs, lambda jobs: not jobs, timeout=PATIENCE, every=1)
    assert any(call.get("job") for call in workload.history)
    file = cluster.folder / "history.json"
    file.write_text(json.dumps(workload.history))
    command = [go_program("./test/chaos/audit"), f"-nats-url={cluster.nats_url}", f"-history={file}"]
    audit = subprocess.run(command, capture_output=True, text=True, check=False)
    assert audit.returncode == 0, audit.stderr
    print(audit.stdout.strip())


def all_jobs(api: Api) -> list[dict]:
    jobs, query = [], {"page_size": 100}
    while True:
        page = api.get("/tarn/v1/jobs", params=query)
        jobs += page["data"]
        if not page.get("next_page_token"):
            return jobs
        query["page_token"] = page["next_page_token"]


def projection_of(api: Api) -> object:
    """All that an API says of the run's jobs, tables and topics, less its own address."""
    tables = api.get(TABLES, params=SCOPE | {"page_size": 100})["data"]
    for table in tables:
        table["status"].pop("progress", None)  # it comes from the feed, not the log
    topics = api.get(f"/kafka/v3/clusters/{CLUSTER}/topics")["data"]
    return json.loads(json.dumps([all_jobs(api), tables, topics]).replace(api.url, ""))


def check_projection(cluster: Cluster, program: Path = BIN / "api") -> None:
    with cluster.service(program, "api-rebuilt") as rebuilt:

        def look() -> list[object]:
            return [projection_of(api) for api in (cluster.api(), Api(rebuilt.url, ADMIN_KEY), cluster.api())]

        live, fresh, _ = wait_for("the log to stand still", look, lambda views: views[0] == views[2])
    assert all(live), live
    assert fresh == live, "a new API differs from the live one"
