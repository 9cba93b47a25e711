"""Three NATS servers, two APIs and three workers, each a process, on real Kafka and S3."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import requests

from fixtures.object_stores import S3
from harness.api import Api
from harness.kafka import Kafka
from harness.process import HOST, Process, free_port
from harness.tarn import ADMIN_KEY, BIN, SECRET_KEY, Service, go_program
from harness.wait import TIMEOUT, wait_for
from proxy import Proxy

NODES, APIS, WORKERS = 3, 2, 3


def assert_running(process: Process) -> None:
    """Fails, with its log, if a process has ended by itself."""
    process.wait_until("anything stopped it", lambda: True)


class NatsNode(Process):
    def __init__(self, folder: Path, number: int, route_ports: list[int]):
        self.name, self.store = f"nats-{number}", folder / f"nats-{number}"
        port, monitor_port = free_port(), free_port()
        self.url, self.monitor = f"nats://{HOST}:{port}", f"http://{HOST}:{monitor_port}"
        routes = [f"nats://{HOST}:{route_port}" for route_port in route_ports]
        settings = {
            "server_name": self.name,
            "listen": f"{HOST}:{port}",
            "http": f"{HOST}:{monitor_port}",
            "jetstream": {"store_dir": str(self.store), "sync_interval": "always"},
            "cluster": {"name": "chaos", "listen": f"{HOST}:{route_ports[number]}", "routes": routes},
        }
        file = folder / f"{self.name}.conf"
        file.write_text(json.dumps(settings, indent=2))
        super().__init__([go_program("./test/chaos/natsnode"), file], folder / f"{self.name}.log")

    def streams(self) -> dict[str, dict]:
        accounts = requests.get(f"{self.monitor}/jsz?streams=true", timeout=10).json().get("account_details", [])
        return {stream["name"]: stream for account in accounts for stream in account.get("stream_detail", [])}


class Cluster:
    def __init__(self, folder: Path, kafka: Kafka, s3: S3, storage: Proxy):
        self.folder, self.kafka, self.s3, self.storage = folder, kafka, s3, storage
        route_ports = [free_port() for _ in range(NODES)]
        self.nodes = [NatsNode(folder, number, route_ports) for number in range(NODES)]
        self.nats_url = ",".join(node.url for node in self.nodes)
        self.apis: list[Service] = []
        self.workers: list[Service] = []

    def service(self, program: Path, name: str) -> Service:
        return Service([program], self.folder / f"{name}.log", self.settings())

    def run_tarn(self, *arguments: object) -> str:
        """Runs a command of the client with the services' settings, and returns what it printed."""
        with Process([BIN / "tarn", *arguments], self.folder / f"{arguments[0]}.log", self.settings()) as command:
            assert command.wait(TIMEOUT) == 0, command.output()
        return command.output()

    def settings(self) -> dict[str, str]:
        return replace(self.s3, endpoint=self.storage.url).env() | {
            "TARN_NATS_URL": self.nats_url,
            "TARN_NATS_REPLICAS": str(NODES),
            "TARN_KAFKA_BROKERS": self.kafka.bootstrap,
            "TARN_WAREHOUSE": self.s3.url(self.folder.name),
            "TARN_SECRET_KEY": SECRET_KEY,
            "TARN_ADMIN_KEY": ADMIN_KEY,
            "TARN_COMMIT_INTERVAL": "2s",
            # Short enough that the sweeper runs under faults, and fences off a worker that was paused.
            "TARN_SWEEP_GRACE": "30s",
        }

    def api(self, number: int = 0) -> Api:
        return Api(self.apis[number].url, ADMIN_KEY)

    def leader_of(self, stream: str) -> NatsNode:
        def look() -> list[NatsNode]:
            return [node for node in self.nodes if node.streams()[stream]["cluster"].get("leader") == node.name]

        return wait_for(f"a leader of {stream}", look, ignoring=(OSError, KeyError))[0]

    def wait_for_nats(self) -> None:
        """Waits until every node holds every stream, so that the next fault leaves a majority."""

        def is_current(node: NatsNode, stream: str) -> bool:
            group = node.streams()[stream]["cluster"]
            leader = next(other for other in self.nodes if other.name == group["leader"])
            return [peer["current"] for peer in leader.streams()[stream]["cluster"]["replicas"]] == [True, True]

        def look() -> bool:
            healthy = all(requests.get(f"{node.monitor}/healthz", timeout=10).ok for node in self.nodes)
            return healthy and all(is_current(node, name) for node in self.nodes for name in ("TARN_LOG", "TARN_HEADS"))

        wait_for("NATS to be whole", look, ignoring=(OSError, KeyError, StopIteration), every=0.5, timeout=240)


@contextmanager
def run_cluster(folder: Path, kafka: Kafka, s3: S3, worker: Path = BIN / "worker") -> Iterator[Cluster]:
    with ExitStack() as stack:
        cluster = Cluster(folder, kafka, s3, stack.enter_context(Proxy(urlsplit(s3.endpoint).port)))
        for node in cluster.nodes:
            stack.enter_context(node)
        cluster.apis = [stack.enter_context(cluster.service(BIN / "api", f"api-{n}")) for n in range(APIS)]
        cluster.workers = [stack.enter_context(cluster.service(worker, f"worker-{n}")) for n in range(WORKERS)]
        cluster.wait_for_nats()
        yield cluster
