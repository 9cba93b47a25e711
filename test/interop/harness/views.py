"""Views, and three Kafka clients that read them.

Each reader in viewreader/ takes ADDR USER PASSWORD TOPIC PARTITIONS MODE GROUP, where MODE is alone, classic or
consumer (the two group protocols). It reads committed records and prints "partition offset key value" for each,
until every partition has given one with the key "last". Then it commits, unless it is alone. A fetch error ends it.
"""

import subprocess
import sys
from pathlib import Path

from confluent_kafka.admin import AdminClient

from harness.api import Api
from harness.kafka import QUIET, Kafka, kafka_jars
from harness.process import java
from harness.tarn import go_program
from harness.tools import INTEROP
from harness.wait import TIMEOUT, wait_for

CLIENTS = ("java", "librdkafka", "franz-go")


def put(api: Api, route: str, kind: str, metadata: dict, spec: dict) -> None:
    body = {"kind": kind, "apiVersion": "gateway/v2", "metadata": metadata, "spec": spec}
    api.finish(api.request("PUT", f"/gateway/v2/{route}", body))


def put_view(api: Api, name: str, statement: str, vcluster: str = "passthrough", on_error: str = "DROP", **spec: str):
    spec = {"transformation": {"type": "sql", "statement": statement}, "onError": {"type": on_error}, **spec}
    put(api, "topic-view", "TopicView", {"name": name, "vCluster": vcluster}, spec)


def new_tenant(api: Api, vcluster: str) -> tuple[str, str]:
    """Makes a virtual cluster with a service account, and returns its user name and token."""
    put(api, "virtual-cluster", "VirtualCluster", {"name": vcluster}, {})
    put(api, "service-account", "GatewayServiceAccount", {"name": "app", "vCluster": vcluster}, {"type": "LOCAL"})
    request = {"username": "app", "vCluster": vcluster, "lifeTimeSeconds": 3600}
    return "app", api.request("POST", "/gateway/v2/token", request).json()["token"]


class Gateway(Kafka):
    """librdkafka clients that log in to a gateway."""

    def __init__(self, addr: str, user: str, password: str):
        self.bootstrap, self.brokers = addr, []
        self.config = {
            "bootstrap.servers": addr,
            "log_level": 2,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": user,
            "sasl.password": password,
        }
        self.admin = AdminClient(self.config)


def reader_command(client: str) -> list:
    if client == "java":
        return java(str(INTEROP / "viewreader/ViewReader.java"), jars=[kafka_jars()], heap="128m", flags=QUIET)
    if client == "librdkafka":
        return [sys.executable, INTEROP / "viewreader/view_reader.py"]
    return [go_program("./test/interop/viewreader")]


class Reader:
    """A running reader. As a context manager it is killed at the end of the block."""

    def __init__(self, folder: Path, client: str, addr: str, login: tuple[str, str], view: str, count: int, mode: str):
        self.name = f"{client}-{mode}"
        self._out, self._err = folder / f"{self.name}.out", folder / f"{self.name}.err"
        command = [*reader_command(client), addr, *login, view, str(count), mode, f"{view}-{self.name}"]
        with self._out.open("w") as out, self._err.open("w") as err:
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err)

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()

    def lines(self) -> list[str]:
        return sorted(self._out.read_text().splitlines())

    def errors(self) -> str:
        return self._err.read_text()

    def wait_for_lines(self, count: int) -> None:
        wait_for(
            f"{count} records in {self.name}", lambda: len(set(self.lines())) >= count or self._child.poll() is not None
        )
        assert len(set(self.lines())) >= count, f"{self.name}: {self.errors()}"

    def finish(self, code: int = 0) -> list[str]:
        assert self._child.wait(TIMEOUT) == code, f"{self.name}: {self.errors()}"
        return self.lines()
