"""Measures Tarn beside Apache Iceberg's Kafka Connect sink, on one broker. docs/performance.md has the method."""

import argparse
import json
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from harness.kafka import Kafka, run_kafka
from harness.process import free_addr
from harness.tarn import Deployment, standalone
from meter import Run
from ours import delays, run_fetch_only, run_tarn
from peer import ICEBERG, newest_java, run_peer
from report import machine, print_table
from workloads import EARTHQUAKES, WORKLOADS, Topic, Workload, load


@dataclass
class Bench:
    options: argparse.Namespace
    kafka: Kafka
    tarn: Deployment

    @contextmanager
    def topic(self, workload: Workload, share: float = 1, partitions: int = 4) -> Iterator[Topic]:
        records = round(workload.records * self.options.scale * share)
        topic = load(self.kafka, self.tarn.registry_url, workload, records, partitions)
        yield topic
        self.kafka.delete_topic(topic.name)

    def run_tarn(self, topic: Topic, **config: object) -> Run:
        folder = self.options.profiles
        profile = folder.resolve() / f"{topic.name}.pprof" if folder and not config else None
        return run_tarn(self.tarn, topic, {"commit_interval_ms": str(self.options.commit_ms)} | config, profile)

    def in_turn(self, entries: dict[str, tuple[Topic, Callable[[Topic], Run]]]) -> dict[str, tuple[Topic, list[Run]]]:
        """Interleaves the runs, because a machine's speed drifts."""
        results = {name: (topic, []) for name, (topic, _) in entries.items()}
        for _ in range(self.options.runs):
            for name, (topic, measure) in entries.items():
                run = measure(topic)
                print(f"{name}: {run.records / run.cpu_seconds:,.0f} records per CPU-second", file=sys.stderr)
                results[name][1].append(run)
        return results

    def compare(self, workload: Workload) -> None:
        if workload.format == "json" and not EARTHQUAKES.exists():
            print(f"\n{workload.title} is left out: {EARTHQUAKES} is absent (see docs/testing.md).")
            return
        programs = {"Tarn": self.run_tarn}
        if workload.peer:
            programs["Tarn, V2 encodings"] = partial(self.run_tarn, parquet_encodings="V2")
        for config in self.options.also:
            programs[f"Tarn with {config}"] = partial(self.run_tarn, **json.loads(config))
        if workload.peer and not self.options.alone:
            programs["Peer"] = lambda topic: run_peer(
                self.kafka, self.tarn.registry_url, topic, self.options.commit_ms, self.tarn.folder
            )
        programs["Fetch only"] = partial(run_fetch_only, self.tarn)
        with self.topic(workload) as topic:
            results = self.in_turn({name: (topic, measure) for name, measure in programs.items()})
        title = f"{workload.title}: {topic.records:,} records of {topic.totals['bytes'] / topic.records:.0f} bytes"
        print_table(title, results, ("Tarn", "Peer" if "Peer" in programs else "Fetch only"))

    def one_partition(self) -> None:
        with self.topic(WORKLOADS["avro"], partitions=1) as topic:
            results = self.in_turn({"Tarn": (topic, self.run_tarn)})
        print_table(f"One partition: {topic.records:,} Avro records", results)

    def backlog(self) -> None:
        with self.topic(WORKLOADS["avro"], 0.25) as small, self.topic(WORKLOADS["avro"], 2.5) as large:
            names = f"{large.records:,}", f"{small.records:,}"
            results = self.in_turn({names[1]: (small, self.run_tarn), names[0]: (large, self.run_tarn)})
        print_table("Ten times the backlog, in Avro records", results, names)

    def freshness(self) -> None:
        seconds = delays(self.tarn, self.kafka, max(10, 60 * self.options.scale))
        middle, tail, worst = np.percentile(seconds, [50, 99, 100])
        print(f"\n## Freshness at 1 s commits: {len(seconds):,} records, 1,000 a second\n")
        print(f"Readable after {middle:.2f} s at the median, {tail:.2f} s for 99%, and {worst:.2f} s at worst.")


CASES = {name: partial(Bench.compare, workload=workload) for name, workload in WORKLOADS.items()} | {
    "one-partition": Bench.one_partition,
    "backlog": Bench.backlog,
    "freshness": Bench.freshness,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: all")
    parser.add_argument("--runs", type=int, default=3, help="runs of each program; default: 3")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of records")
    parser.add_argument("--commit-ms", type=int, default=5000, help="both programs' commit interval; default: 5000")
    parser.add_argument("--also", action="append", default=[], metavar="JSON", help="run Tarn with this config too")
    parser.add_argument("--alone", action="store_true", help="leave out the peer")
    parser.add_argument("--embedded", action="store_true", help="use Tarn's embedded broker, which needs no JVM")
    parser.add_argument("--profiles", type=Path, metavar="DIR", help="write a CPU profile of Tarn for each topic")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    options.alone |= options.embedded
    if options.profiles:
        options.profiles.mkdir(parents=True, exist_ok=True)
    return options


@contextmanager
def run_embedded(folder: Path) -> Iterator[Kafka]:
    addr = free_addr()
    with standalone(folder / "embedded", f"--kafka-addr={addr}"):
        yield Kafka(addr)


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    against = "no peer" if options.alone else f"Iceberg's sink {ICEBERG} on JDK {newest_java()[1]}"
    print(f"# {machine()}; {against}; commits every {options.commit_ms} ms; medians of {options.runs}", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="tarn-bench-") as folder,
        (run_embedded if options.embedded else run_kafka)(Path(folder)) as kafka,
    ):
        tarn = Deployment(Path(folder), kafka.bootstrap)
        with tarn.servers, tarn.api:
            for name in options.cases or CASES:
                CASES[name](Bench(options, kafka, tarn))


main()
