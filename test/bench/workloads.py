"""The topics that are measured, and the check of a table against its topic."""

import json
import os
import subprocess
from dataclasses import dataclass

from pyiceberg.table import StaticTable

from harness.kafka import Kafka
from harness.readers import duckdb_connection
from harness.tarn import go_program
from harness.tools import SHARED

EARTHQUAKES = SHARED / "data" / "earthquakes.jsonl"


@dataclass(frozen=True)
class Workload:
    title: str
    format: str
    records: int
    # SQL for an id, and for the number and the text whose totals the loader reports.
    id: str = "id"
    number: str = "epoch_ms(placed_at)"
    text: str = "page"
    peer: bool = False
    upserts: bool = False


WORKLOADS = {
    "avro": Workload("200-byte Avro", "avro", 12_000_000, peer=True),
    "nested": Workload(
        "1 KB nested Avro", "nested", 2_000_000, number="epoch_ms(purchase.placed_at)", text="purchase.page", peer=True
    ),
    "json": Workload("Earthquake JSON", "json", 3_000_000, number="properties.time", text="properties.url", peer=True),
    "protobuf": Workload("200-byte Protobuf", "protobuf", 8_000_000, number="placed_at"),
    "upserts": Workload("Upserts of 200-byte Avro, half of them updates", "avro", 8_000_000, upserts=True),
}


@dataclass(frozen=True)
class Topic:
    name: str
    workload: Workload
    records: int
    totals: dict[str, int]

    def check(self, metadata_location: str) -> int:
        """Fails unless DuckDB finds the topic's rows in an Iceberg table. Returns the size of its live files."""
        w = self.workload
        found = (
            duckdb_connection()
            .execute(
                f"SELECT count(*), count(DISTINCT {w.id}), sum({w.number}), sum(strlen({w.text})) FROM iceberg_scan(?)",
                [metadata_location],
            )
            .fetchone()
        )
        found = (*found[:2], found[2] % 2**64, found[3])
        expected = tuple(self.totals[name] for name in ("rows", "rows", "number", "text"))
        assert found == expected, f"{metadata_location}: rows, ids and totals are {found}, not {expected}"
        return int(StaticTable.from_metadata(metadata_location).current_snapshot().summary["total-files-size"])


def load(kafka: Kafka, registry_url: str, workload: Workload, records: int, partitions: int = 4) -> Topic:
    name = f"{workload.format}_{os.urandom(4).hex()}"
    # The broker must not compact a topic between runs.
    compacted = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(24 * 3600 * 1000)}
    kafka.create_topic(name, partitions, compacted if workload.upserts else None)
    flags = {
        "brokers": kafka.bootstrap,
        "registry": registry_url,
        "topic": name,
        "partitions": partitions,
        "records": records,
        "format": workload.format,
        "upserts": workload.upserts,
        "earthquakes": EARTHQUAKES,
    }
    command = [go_program("./test/bench/load"), *(f"--{flag}={value}" for flag, value in flags.items())]
    totals = json.loads(subprocess.check_output(command))
    os.sync()  # or the first run would share the machine with the write-back
    return Topic(name, workload, records, totals)
