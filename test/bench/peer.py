"""Runs the peer: Apache Iceberg's Kafka Connect sink."""

import itertools
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import requests

from harness import tools
from harness.kafka import QUIET, Kafka
from harness.process import Process, free_addr, write_properties
from meter import Meter, Run
from workloads import Topic

ICEBERG = "1.12.0"
CONNECT = "4.1.2"  # the sink does not start on 4.4
BEST_COMMITS = 3
WARM_CPU_SECONDS = 60


def newest_java() -> tuple[Path, int]:
    """The newest JDK of those that Linux packages install and the one on the PATH, and its version."""
    homes = {Path(shutil.which("java")).resolve().parents[1], *Path("/usr/lib/jvm").glob("*")}
    releases = {home: (home / "release").read_text() for home in homes if (home / "release").exists()}
    versions = {home: int(re.search(r'JAVA_VERSION="(\d+)', text)[1]) for home, text in releases.items()}
    home = max(versions, key=versions.get)
    return home / "bin" / "java", versions[home]


def classpath() -> str:
    jars = tools.jars(
        f"org.apache.iceberg:iceberg-kafka-connect:{ICEBERG}",
        f"org.apache.iceberg:iceberg-parquet:{ICEBERG}",
        f"org.apache.iceberg:iceberg-orc:{ICEBERG}",
        "org.apache.hadoop:hadoop-client-api:3.4.3",
        "org.apache.hadoop:hadoop-client-runtime:3.4.3",
        f"org.apache.kafka:connect-runtime:{CONNECT}",
        f"org.apache.kafka:connect-json:{CONNECT}",
        f"org.apache.kafka:connect-api:{CONNECT}",
        f"org.apache.kafka:kafka-clients:{CONNECT}",
        "com.fasterxml.jackson.core:jackson-annotations:2.22",  # Connect's is too old for Iceberg
        "org.slf4j:slf4j-api:2.0.17",
        "org.slf4j:slf4j-simple:2.0.17",
    )
    apicurio = tools.jars("io.apicurio:apicurio-registry-utils-converter:2.6.13.Final", transitive=False)
    libraries = f"{jars}/*:{apicurio}/*"
    source = Path(__file__).with_name("AvroConverter.java")
    converter = tools.install_once(
        "avro-converter",
        libraries + source.read_text(),
        lambda folder: subprocess.run(["javac", "-proc:none", "-cp", libraries, "-d", folder, source], check=True),
    )
    return f"{libraries}:{converter}"


def run_peer(kafka: Kafka, registry_url: str, topic: Topic, commit_ms: int, parent: Path) -> Run:
    """Credits the peer with its best commits in a row, which leaves out its start and its warm-up."""
    folder = Path(tempfile.mkdtemp(prefix="peer_", dir=parent))
    metadata = folder / "warehouse" / "bench" / "sink" / "metadata"
    with sink(kafka, registry_url, topic, commit_ms, folder) as process:
        with Meter(process.pid) as meter:
            while (rows := committed(metadata)) < topic.records:
                process.wait_until("the peer's next commit", lambda rows=rows: committed(metadata) > rows, every=0.5)
        history = commits(metadata)
        assert len(history) > 1, "the peer finished in one commit: raise --scale"
        span = min(BEST_COMMITS, len(history) - 1)
        if span < BEST_COMMITS or meter.whole_run(topic.records).cpu_seconds < WARM_CPU_SECONDS:
            print("The peer had too little time to warm up, which flatters Tarn: raise --scale.")
        stretches = [
            meter.stretch(rows - rows_before, start, end)
            for (start, rows_before), (end, rows) in zip(history, history[span:], strict=False)
        ]
    best = max(stretches, key=lambda run: run.records / run.cpu_seconds)
    best.stored_bytes = topic.check(str(newest_metadata(metadata)))
    shutil.rmtree(folder / "warehouse")
    return best


def newest_metadata(folder: Path) -> Path | None:
    versions = (folder / f"v{n}.metadata.json" for n in itertools.count(1))
    return [None, *itertools.takewhile(Path.exists, versions)][-1]


def commits(folder: Path) -> list[tuple[float, int]]:
    """The time of each commit, and the table's rows after it."""
    file = newest_metadata(folder)
    snapshots = json.loads(file.read_text()).get("snapshots", []) if file else []
    return sorted((s["timestamp-ms"] / 1000, int(s["summary"]["total-records"])) for s in snapshots)


def committed(folder: Path) -> int:
    return max((rows for _, rows in commits(folder)), default=0)


def sink(kafka: Kafka, registry_url: str, topic: Topic, commit_ms: int, folder: Path) -> Process:
    control_topic = f"{folder.name}_control"
    kafka.create_topic(control_topic)
    worker = {
        "bootstrap.servers": kafka.bootstrap,
        "listeners": f"http://{free_addr()}",
        "plugin.discovery": "service_load",
        "offset.storage.file.filename": folder / "offsets",
        # An idle task commits only when it is woken for this.
        "offset.flush.interval.ms": 2000,
        "consumer.max.poll.records": 2000,
        "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schemas.enable": "false",
    }
    if topic.workload.format != "json":
        schema = folder / "value.avsc"
        schema.write_text(requests.get(f"{registry_url}/subjects/{topic.name}-value/versions/1/schema").text)
        worker |= {"value.converter": "AvroConverter", "value.converter.schema.file": schema}
    connector = {
        "name": folder.name,
        "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
        "tasks.max": 2,
        "topics": topic.name,
        "iceberg.catalog.type": "hadoop",
        "iceberg.catalog.warehouse": folder / "warehouse",
        "iceberg.control.topic": control_topic,
        "iceberg.control.commit.interval-ms": commit_ms,
        "iceberg.tables": "bench.sink",
        "iceberg.tables.auto-create-enabled": "true",
        # JSON fields that start as null get their columns later.
        "iceberg.tables.evolve-schema-enabled": str(topic.workload.format == "json").lower(),
        "iceberg.tables.write-props.write.parquet.compression-codec": "zstd",
        "iceberg.tables.write-props.write.parquet.compression-level": 1,
        # Checksum files are Hadoop's habit on local disks, and no cost of the sink.
        "iceberg.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    }
    java, version = newest_java()
    flags = ["-Xmx1g", "-XX:+UseParallelGC", *QUIET] + ["-XX:+UseCompactObjectHeaders"] * (version >= 25)
    command = [
        *(java, *flags, "-cp", classpath(), "org.apache.kafka.connect.cli.ConnectStandalone"),
        write_properties(folder / "worker.properties", worker),
        write_properties(folder / "connector.properties", connector),
    ]
    return Process(command, folder / "connect.log")
