"""Runs Tarn's worker, and its fetcher alone."""

import functools
import json
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from harness.api import CATALOG, CLUSTER
from harness.kafka import Kafka
from harness.process import Process
from harness.readers import iceberg_table
from harness.tarn import Deployment, Service, go_program
from harness.tools import ROOT
from meter import Meter, Run
from workloads import Topic


@functools.cache
def profiled_worker(folder: Path) -> Path:
    """Builds cmd/worker with one more import, so that the product needs no profiling flag."""
    source, overlay, program = folder / "profile.go", folder / "overlay.json", folder / "profiled-worker"
    source.write_text('package main\nimport _ "tarn/test/bench/profiler"\n')
    overlay.write_text(json.dumps({"Replace": {str(ROOT / "cmd/worker/profile.go"): str(source)}}))
    subprocess.run(["go", "build", f"-overlay={overlay}", "-o", program, "./cmd/worker"], cwd=ROOT, check=True)
    return program


@contextmanager
def new_worker(tarn: Deployment, profile: Path | None = None) -> Iterator[Service]:
    program = profiled_worker(tarn.folder) if profile else "worker"
    with tarn.service(program, env={"BENCH_PROFILE": str(profile or "")}) as worker:
        yield worker
        if profile:
            worker.send(signal.SIGUSR1)
            worker.wait_until("the profile", lambda: "profile is written" in worker.output())
        worker.stop()  # after a kill, the next worker would wait for this one's shards


def run_tarn(tarn: Deployment, topic: Topic, config: dict, profile: Path | None) -> Run:
    """Measures a new worker from the request for a table to the table's last commit."""

    def caught_up() -> bool:
        progress = tarn.progress(topic.name)
        return progress.get("rows") == topic.totals["rows"] and progress["lag"] == 0

    with new_worker(tarn, profile) as worker:
        with Meter(worker.pid) as meter:
            tarn.enable_table(topic.name, config=config)
            worker.wait_until("the last commit", caught_up, timeout=3600)
        run = meter.whole_run(topic.records)
        run.stored_bytes = topic.check(iceberg_table(tarn, topic.name).metadata_location)
        tarn.delete_table(topic.name, purge="true")
    return run


def run_fetch_only(tarn: Deployment, topic: Topic) -> Run:
    log = tarn.folder / "fetchonly.log"
    log.unlink(missing_ok=True)
    flags = [f"--brokers={tarn.brokers}", f"--topic={topic.name}", f"--records={topic.records}"]
    with Process([go_program("./test/bench/fetchonly"), *flags], log) as process:
        with Meter(process.pid) as meter:
            process.wait_until("the last record", lambda: "done" in process.output(), every=0.05)
        return meter.whole_run(topic.records)


def delays(tarn: Deployment, kafka: Kafka, seconds: float, per_second: int = 1000) -> np.ndarray:
    """How long each record of a steady stream took from the producer to the catalog, at 1 s commits."""
    name = "freshness"
    route = f"{CATALOG}/v1/namespaces/{CLUSTER}/tables/{name}"
    total = int(seconds * per_second)
    producer = kafka.producer()
    sent, seen = [], []

    def step() -> bool:
        while len(sent) < min(total, (time.monotonic() - started) * per_second):
            sent.append(time.monotonic())
            producer.produce(name, b'{"n": %d}' % len(sent))
        producer.poll(0)
        # The topic has one partition, so the count of rows says which records are in.
        snapshots = tarn.get(route)["metadata"].get("snapshots", [])
        rows = max((int(snapshot["summary"]["total-records"]) for snapshot in snapshots), default=0)
        seen.extend([time.monotonic()] * (rows - len(seen)))
        return len(seen) >= total

    with new_worker(tarn) as worker:
        tarn.create_topic(name)
        tarn.enable_table(name, config={"commit_interval_ms": "1000"})
        tarn.wait_for_phase(name, "RUNNING")
        started = time.monotonic()
        worker.wait_until("the last record", step, timeout=seconds + 120, every=0.02)
        assert iceberg_table(tarn, name).scan().to_arrow().num_rows == total
        tarn.delete_table(name, purge="true")
    return np.array(seen) - np.array(sent)
