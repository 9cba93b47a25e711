"""Under faults, nothing is lost or repeated. docs/faults.md says what is injected and what is checked."""

import json
import shutil
import subprocess
import time
from urllib.parse import unquote

import pytest
from deltalake import DeltaTable

import checks
import faults
from cluster import run_cluster
from harness.readers import table_path
from harness.tools import ROOT
from harness.wait import wait_for
from workload import Workload


def run(folder, kafka, s3, seed, lanes):
    with run_cluster(folder, kafka, s3) as cluster:
        workload = Workload(cluster, seed)
        workload.prepare()
        with workload.running():
            injected = faults.inject(cluster, seed, lanes)
        checks.check_everything(workload)
    print(f"seed {seed}: {injected.total()} faults: {dict(injected)}")


@pytest.mark.quick
def test_one_fault_of_each_kind(tmp_path_factory, kafka, seaweedfs):
    run(tmp_path_factory.mktemp("short"), kafka, seaweedfs, 0, faults.ONE_OF_EACH)


def test_many_faults(tmp_path_factory, kafka, seaweedfs, seed, pytestconfig):
    lanes = faults.plan(seed, pytestconfig.getoption("faults"))
    run(tmp_path_factory.mktemp(f"seed{seed}-"), kafka, seaweedfs, seed, lanes)


def test_an_old_backup_after_the_loss_of_every_nats_disk(tmp_path_factory, kafka, seaweedfs):
    with run_cluster(tmp_path_factory.mktemp("restore"), kafka, seaweedfs) as cluster:
        workload, file = Workload(cluster, 0), cluster.folder / "backup"
        workload.prepare()
        services, table = [*cluster.apis, *cluster.workers], next(iter(workload.tables))
        with workload.running():
            wait_for("a log that takes several windows to restore", lambda: len(checks.all_jobs(cluster.api())) > 100)
            cluster.run_tarn("backup", file)
        with workload.running(callers=0):
            bucket, metadata = seaweedfs.filesystem(), checks.open_iceberg(cluster, table).metadata_location
            path = metadata.removeprefix("s3://")
            wait_for("the backup's version to be swept", lambda: not bucket.get_file_info(path).is_file, timeout=240)
            for process in (*services, *cluster.nodes):
                process.kill()
            for node in cluster.nodes:
                shutil.rmtree(node.store)
                node.start()
            print(cluster.run_tarn("restore", file))
            for service in services:
                service.start()
        for topic in workload.tables:
            checks.check_table(workload, topic)
        checks.check_projection(cluster)


def repeat_a_delta_file(s3, url):
    bucket, folder = s3.filesystem(), url.removeprefix("s3://")
    delta = DeltaTable(url, storage_options=s3.delta_options())
    bucket.copy_file(unquote(delta.file_uris()[0]).removeprefix("s3://"), f"{folder}/again.parquet")
    size = bucket.get_file_info(f"{folder}/again.parquet").size
    add = {"path": "again.parquet", "size": size, "partitionValues": {}, "modificationTime": 0, "dataChange": True}
    with bucket.open_output_stream(f"{folder}/_delta_log/{delta.version() + 1:020}.json") as version:
        version.write(json.dumps({"add": add}).encode())


def test_the_checker_fails_on_a_wrong_delta_log_or_projection(tmp_path_factory, kafka, seaweedfs):
    with run_cluster(tmp_path_factory.mktemp("spoilt"), kafka, seaweedfs) as cluster:
        workload = Workload(cluster, 0)
        workload.prepare()
        with workload.running(callers=0):
            for topic in workload.tables:
                wait_for("rows", lambda t=topic: int(cluster.api().progress(t).get("rows", 0)) > 150)
        for topic in workload.tables:
            checks.check_table(workload, topic)
        for worker in cluster.workers:
            worker.kill()

        for topic in workload.tables:
            repeat_a_delta_file(seaweedfs, table_path(cluster.api(), topic))
            with pytest.raises(AssertionError, match=r"Delta to equal .*[1-9]\d* rows too many"):
                checks.check_table(workload, topic, delta_patience=0)

        # This API keeps each table's first spec, whatever the log says later.
        cluster.api().patch_table(topic, config={"retention_ms": "1234567"})
        forgetful = build_with_fault(
            cluster.folder, "api", "domain/table.go", "= c.Spec, stamp.", "= table.Spec, stamp."
        )
        with pytest.raises(AssertionError, match="differs from the live one"):
            checks.check_projection(cluster, forgetful)


def build_with_fault(folder, program, file, sound, faulty):
    """Builds a program with one piece of its source replaced. No such switch exists in Tarn itself."""
    source, changed = ROOT / file, folder / "changed.go"
    assert source.read_text().count(sound) == 1
    changed.write_text(source.read_text().replace(sound, faulty))
    (folder / "overlay.json").write_text(json.dumps({"Replace": {str(source): str(changed)}}))
    command = ["go", "build", "-overlay", folder / "overlay.json", "-o", folder / program, f"./cmd/{program}"]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder / program


def test_the_checker_fails_when_the_fence_is_off(tmp_path_factory, kafka, seaweedfs):
    folder = tmp_path_factory.mktemp("unfenced")
    fence = "if h.Offsets[partition] != c.From[partition] {"
    unfenced = build_with_fault(folder, "worker", "internal/lake/commit.go", fence, "if false {")
    with run_cluster(folder, kafka, seaweedfs, unfenced) as cluster:
        workload = Workload(cluster, 0)
        workload.prepare()
        with pytest.raises(checks.WrongRowsError, match=r"append has [1-9]\d* rows too many"):
            # A worker repeats rows only if it was paused with some in hand, so this may take a few rounds.
            for _ in range(5):
                with workload.running(callers=0):
                    for worker in cluster.workers:
                        time.sleep(3)
                        with faults.paused(worker):
                            time.sleep(12)
                checks.check_table(workload, next(iter(workload.tables)))
