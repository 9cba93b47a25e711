"""Under faults, nothing is lost or repeated. docs/faults.md says what is injected and what is checked."""

import json
import subprocess
import time

import pytest

import checks
import faults
from cluster import run_cluster
from harness.tools import ROOT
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


def build_unfenced_worker(folder):
    """A worker whose commits do not check where their partitions stand. No such switch exists in Tarn itself."""
    source, fence = ROOT / "internal/lake/commit.go", "if h.Offsets[partition] != c.From[partition] {"
    assert source.read_text().count(fence) == 1
    (folder / "commit.go").write_text(source.read_text().replace(fence, "if false {"))
    (folder / "overlay.json").write_text(json.dumps({"Replace": {str(source): str(folder / "commit.go")}}))
    command = ["go", "build", "-overlay", folder / "overlay.json", "-o", folder / "worker", "./cmd/worker"]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder / "worker"


def test_the_checker_fails_when_the_fence_is_off(tmp_path_factory, kafka, seaweedfs):
    folder = tmp_path_factory.mktemp("unfenced")
    with run_cluster(folder, kafka, seaweedfs, build_unfenced_worker(folder)) as cluster:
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
